//! `doctor`'s look at an agent. It takes no lock, spends no token and sends no heartbeat.

use std::path::Path;

use jiff::SignedDuration;

use super::{Config, Place, join_token, not_one_provider};
use crate::{
    agent::{
        directory::Directory,
        identity::{Identity, SEED, Shelf},
        provider::{Provider, Site},
    },
    cli::{
        Failure,
        doctor::{disk, misconfigured, remote},
    },
    client::{Client, ServerUrl},
    model::{
        api::Refusal,
        finding::Finding,
        problem::{self, Problem},
    },
    pki::{seed::Seed, tls, token::Token},
    providers::{openshift, postgres, secrets, vsphere},
};

const NEW_TOKEN: &str = "start it with FRACTAL_TOKEN set to what `fractald token create --environment NAME` prints";

/// Whether it has only known fields, each of its type.
pub fn is_well_formed(path: &Path) -> bool {
    Config::read(path).is_ok()
}

/// `images` and `port_groups` are for vSphere.
pub async fn examine(path: &Path, images: &[String], port_groups: &[String]) -> Vec<Finding> {
    look(path, images, port_groups).await.unwrap_or_else(|failure| vec![misconfigured(&failure)])
}

async fn look(path: &Path, images: &[String], port_groups: &[String]) -> Result<Vec<Finding>, Failure> {
    let ((config, origin), base) = (Config::read(path)?, path.parent().unwrap_or(Path::new(".")));
    let refuse = |problem: Problem| Refusal::from(vec![origin.diagnose(problem)]);
    let within = |section: &'static str| move |problem: Problem| refuse(problem.under(&problem::Path::of(section)));
    let place = config.place(base).await.map_err(refuse)?;
    let stores = secrets::Stores::new(config.secrets.unwrap_or_default(), base, config.openshift.as_ref()).await;
    let stores = stores.map_err(within("secrets"))?;
    if config.vsphere.is_none() && !(images.is_empty() && port_groups.is_empty()) {
        return Err("--image and --port-group are for a vSphere agent; leave them out".to_owned().into());
    }
    let infrastructure = match (config.openshift, config.vsphere, config.postgresql) {
        (Some(section), None, None) => openshift::examine(section, base).await.map_err(within("openshift"))?,
        (None, None, Some(section)) => postgres::examine(section, base).await.map_err(within("postgresql"))?,
        (None, Some(section), None) => {
            // No resource has this mark, and none needs to be known as the agent's.
            let nobody = Site { install: uuid::Uuid::nil(), environment: "doctor".parse().expect("it is a label") };
            let provider = vsphere::Vsphere::new(section, base, nobody).map_err(within("vsphere"))?;
            let findings = provider.examine(images, port_groups).await;
            provider.close().await;
            findings
        }
        _ => return Err(refuse(not_one_provider()).into()),
    };
    let mut findings = vec![Finding::ok("config", "it is valid, and the files that it names can be read")];
    let shelf: Option<Box<dyn Shelf>> = match place {
        Place::Secret(secret) => Some(Box::new(secret)),
        Place::Directory(path) => {
            findings.extend(disk::examine(&path, &["identity.json", SEED], 0));
            // Opening one that is missing would create it.
            path.exists().then(|| Directory::open(&path).ok()).flatten().map(|it| Box::new(it) as _)
        }
    };
    match of_shelf(shelf.as_deref(), &mut findings).await {
        Ok(Some(identity)) => findings.extend(as_enrolled(config.server, &identity).await?),
        Ok(None) => findings.extend(as_new(config.server).await?),
        Err(cause) => findings.push(Finding::of_error("identity", cause, "let the agent's user read it")),
    }
    findings.extend(stores.examine().await);
    findings.extend(infrastructure);
    Ok(findings)
}

async fn of_shelf(
    shelf: Option<&(dyn Shelf + 'static)>,
    findings: &mut Vec<Finding>,
) -> std::io::Result<Option<Identity>> {
    let Some(shelf) = shelf else { return Ok(None) };
    let (identity, restore) = (shelf.identity().await?, "restore it from a copy, or from its escrow");
    match shelf.read(SEED).await?.map(|text| Seed::parse(&text)) {
        Some(Some(seed)) => findings.push(Finding::ok("identity", format!("{shelf} has seed {}", seed.fingerprint()))),
        Some(None) => findings.push(Finding::failure("identity", format!("the seed in {shelf} is damaged"), restore)),
        None if identity.is_some() => {
            findings.push(Finding::failure("identity", format!("{shelf} has no seed"), restore))
        }
        None => {}
    }
    let pause = shelf.pause_switch().await?();
    findings.extend(pause.map(|reason| Finding::warning("pause", reason, "remove that to let it write again")));
    Ok(identity)
}

async fn as_enrolled(server: ServerUrl, identity: &Identity) -> Result<Vec<Finding>, Refusal> {
    let enrolled = &identity.enrolled;
    let client = Client::new(server, tls::client(&enrolled.ca, &identity.credential())?)?;
    let (own, renewal) =
        (&enrolled.certificate, "start it, and it recovers within the server's `agents.recoveryGrace`");
    let mut findings = vec![
        Finding::ok("identity", format!("it is agent `{}` of Environment `{}`", enrolled.agent, enrolled.environment)),
        remote::expiry("its certificate", own, SignedDuration::ZERO, renewal),
        remote::expiry("the CA", &enrolled.ca, remote::MONTH * 3, "replace it with `fractald ca rotate`"),
    ];
    let (reached, is_ready) = remote::reach(&client).await;
    findings.extend(reached);
    if is_ready {
        findings.extend(remote::standing(&client, NEW_TOKEN).await);
    }
    Ok(findings)
}

/// Only a join token says how to know the server.
async fn as_new(server: ServerUrl) -> Result<Vec<Finding>, Refusal> {
    Ok(match join_token().map(|text| Token::parse(&text)) {
        None => vec![Finding::warning("identity", "it has not enrolled, so the server was not asked", NEW_TOKEN)],
        Some(None) => vec![Finding::failure("identity", "FRACTAL_TOKEN is not a join token", NEW_TOKEN)],
        Some(Some(token)) => {
            let (reached, _) = remote::reach(&Client::new(server, tls::enrolling_client(&token.ca_hash))?).await;
            [vec![Finding::ok("identity", "it will enroll with FRACTAL_TOKEN, which was not tried")], reached].concat()
        }
    })
}
