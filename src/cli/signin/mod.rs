//! Signing in, contexts, passwords, and the secrets of service accounts.

mod args;
mod browser;
mod contexts;
mod login;
mod prompt;
pub mod service;
mod trust;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use self::args::{ContextCommand, PasswordCommand, SecretCommand, ServiceAccount};
pub use self::{args::Command, contexts::Contexts, trust::Trust};
use super::{
    Failure,
    config::{self, connect},
    connected,
    get::{self, Versions},
    output::{emit_rows, note, print, row},
};
use crate::{
    client::Client,
    model::{
        api::{Kind, List},
        period::Period,
        signin::{ChangePassword, NewSecret},
    },
};

/// `context` is the one that was asked for, if any.
pub async fn run(command: Command, context: Option<&str>) -> Result<(), Failure> {
    match command {
        Command::Login(options) => login::login(options, context).await,
        Command::Logout => {
            let name = context.map(str::to_owned).or(Contexts::load()?.current);
            let name = name.ok_or("there is no current context to sign out of".to_owned())?;
            login::logout(&name).await??;
            note(&format!("Signed out of `{name}`."));
            Ok(())
        }
        Command::Context(command) => manage_contexts(command).await,
        Command::Password(PasswordCommand::Set { user, password_stdin }) => {
            let client = connect(context)?;
            client.set_password(user.as_str(), prompt::new_password(password_stdin)?).await?;
            print(format!("User {user} has a new password, and no session"))
        }
        Command::Password(PasswordCommand::Change { password_stdin }) => {
            let client = connect(context)?;
            let old = prompt::password("Old password", password_stdin)?;
            client.change_password(&ChangePassword { old, new: prompt::new_password(password_stdin)? }).await?;
            print("Your password is changed, and your sessions have ended; sign in again with `fractald login`")
        }
        Command::EndSessions { user } => {
            let ended = connect(context)?.end_sessions(user.as_str()).await?;
            print(format!("User {user} is signed out; sessions ended: {ended}"))
        }
        Command::Secret(command) => connected(context, async |client| manage_secrets(client, command).await).await,
    }
}

fn ending(at: Timestamp) -> String {
    format!("{} {at:.0}", if at > Timestamp::now() { "until" } else { "expired" })
}

async fn manage_contexts(command: ContextCommand) -> Result<(), Failure> {
    let Contexts { current, contexts } = &Contexts::load()?;
    match command {
        ContextCommand::List { output } => {
            let (mut items, mut rows) = (Vec::new(), Vec::new());
            for (name, context) in contexts {
                let (is_current, server) = (current.as_ref() == Some(name), &context.server);
                let (user, ends) = context.session.as_ref().map(|it| (it.user.as_str(), it.expires_at)).unzip();
                items.push(
                    json!({"name": name, "current": is_current, "server": server, "user": user, "expiresAt": ends}),
                );
                let session = ends.map_or("signed out".to_owned(), ending);
                rows.push(row![if is_current { "*" } else { "" }, name, server, user.unwrap_or("-"), session]);
            }
            let header = ["CURRENT", "NAME", "SERVER", "USER", "SESSION"];
            emit_rows(output, List { items }, &header, rows, "No contexts found.")
        }
        ContextCommand::Use { name } => {
            Contexts::load()?.named(&name)?;
            Contexts::edit(|all| all.current = Some(name.clone()))?;
            config::note_what_overrides_contexts()?;
            print(format!("Context {name} is current"))
        }
        ContextCommand::Delete { name } => {
            login::logout(&name).await?.unwrap_or_else(|warning| note(&warning));
            Contexts::edit(|all| {
                all.contexts.remove(&name);
                all.current.take_if(|current| *current == name);
            })?;
            print(format!("Context {name} deleted"))
        }
    }
}

async fn manage_secrets(client: &Client, command: SecretCommand) -> Result<(), Failure> {
    let full_name = async |given: ServiceAccount| {
        get::full_name(client, Kind::ServiceAccount, &given.account, given.group.name, Versions::Only).await
    };
    let (account, ttl, overlap) = match command {
        SecretCommand::Create { account, ttl } => (account, ttl, None),
        SecretCommand::Rotate { account, ttl, overlap } => (account, ttl, Some(overlap)),
        SecretCommand::List { account, output } => {
            let items = client.secrets(&full_name(account).await?).await?;
            let rows =
                items.iter().map(|it| row![it.id, format!("{:.0}", it.created_at), ending(it.expires_at)]).collect();
            return emit_rows(output, List { items }, &["ID", "CREATED", "VALID"], rows, "No secrets found.");
        }
        SecretCommand::Revoke { account, id } => {
            // Given the whole secret, only its id goes into the request's path.
            let (account, id) = (full_name(account).await?, id.split('.').nth(1).unwrap_or(&id));
            client.revoke_secret(&account, id).await?;
            return print(format!("Secret {id} of {account} revoked"));
        }
    };
    let signed = |Period(time)| SignedDuration::try_from(time).unwrap_or_default();
    let request = NewSecret { ttl: signed(ttl), overlap: overlap.map(signed) };
    let issued = client.create_secret(&full_name(account).await?, &request).await?;
    note(&format!("Secret {} lasts until {:.0}. It is not shown again.", issued.view.id, issued.view.expires_at));
    print(issued.secret.expose())
}
