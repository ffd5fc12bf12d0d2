//! `pause`, `freeze` and `accept-drift`. The comments on the command are its `--help`.

use std::time::Duration;

use clap::Subcommand;
use jiff::SignedDuration;
use serde_json::Value;

use super::{
    Failure,
    args::{Change, Group, duration},
    change, get,
    output::{joined, print, row},
};
use crate::{
    client::Client,
    model::{
        drift::{AcceptDrift, FreezeRequest, PauseRequest, PauseView, Unpause},
        names::{ComponentPath, EnvironmentName},
        problem::printable,
    },
};

#[derive(Subcommand)]
pub enum Command {
    /// Keep agents from writing to a Live System for a while, so that a change by hand stays
    #[command(after_help = "Example: fractald pause storefront web --for 2h --reason 'INC-1042: scaled by hand'")]
    Pause {
        /// NAME or GROUP/NAME
        system: String,
        /// Only this component, with all that is in it
        component: Option<ComponentPath>,
        #[command(flatten)]
        group: Group,
        /// When it ends by itself; at most 7d
        #[arg(long = "for", value_name = "TIME", default_value = "1h", value_parser = duration)]
        duration: Duration,
        /// Why; it is shown with the system, and audited
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// End a Live System's pauses early
    Unpause {
        /// NAME or GROUP/NAME
        system: String,
        /// Only this component's pause
        component: Option<ComponentPath>,
        #[command(flatten)]
        group: Group,
    },
    /// Keep an Environment's agent from writing anything; changes are accepted, and wait
    #[command(after_help = "Example: fractald freeze dc1 --for 3d --reason 'year-end close'")]
    Freeze {
        /// The Environment to freeze
        environment: EnvironmentName,
        /// When it ends by itself; left out, it lasts until `unfreeze`
        #[arg(long = "for", value_name = "TIME", value_parser = duration)]
        duration: Option<Duration>,
        /// Why; it is shown with the Environment, and audited
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// End an Environment's freeze
    Unfreeze {
        /// The Environment that is frozen
        environment: EnvironmentName,
    },
    /// Make a Live System's open drift its intent, through an input or an operation
    #[command(after_help = "Example: fractald accept-drift storefront web spec.replicas --dry-run")]
    AcceptDrift {
        /// NAME or GROUP/NAME
        system: String,
        /// Only this component's drift
        component: Option<ComponentPath>,
        /// Only this field, as `fractald get drift` shows it
        field: Option<String>,
        #[command(flatten)]
        group: Group,
        #[command(flatten)]
        change: Change,
    },
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or_default()
}

pub async fn run(client: &Client, command: Command) -> Result<(), Failure> {
    let named = |system: &str, component: Option<&ComponentPath>| match component {
        Some(component) => format!("Component {component} of LiveSystem {system}"),
        None => format!("LiveSystem {system}"),
    };
    match command {
        Command::Pause { system, component, group, duration, reason } => {
            let system = change::system(client, &system, group).await?;
            let pause = client.pause(&system, &PauseRequest { component, reason, duration: signed(duration) }).await?;
            print(printable(&format!("{} paused {}", named(&system, pause.component.as_ref()), pause.terms())))
        }
        Command::Unpause { system, component, group } => {
            let system = change::system(client, &system, group).await?;
            client.unpause(&system, &Unpause { component: component.clone() }).await?;
            print(format!("{} unpaused", named(&system, component.as_ref())))
        }
        Command::Freeze { environment, duration, reason } => {
            let freeze = client.freeze(&environment, &FreezeRequest { reason, duration: duration.map(signed) }).await?;
            print(printable(&format!("Environment {environment} frozen {}", freeze.terms())))
        }
        Command::Unfreeze { environment } => {
            client.unfreeze(&environment).await?;
            print(format!("Environment {environment} unfrozen"))
        }
        Command::AcceptDrift { system, component, field, group, change } => {
            let (system, options) = (change::system(client, &system, group).await?, change.options());
            let answer = client.accept_drift(&system, &AcceptDrift { component, field, options }).await;
            change::conclude_one(client, answer, &change).await
        }
    }
}

pub fn tabulate(items: Vec<Value>) -> Result<String, String> {
    get::rows(&["SYSTEM", "COMPONENT", "BY", "SINCE", "UNTIL", "REASON"], items, |view: PauseView| {
        let (owner, pause) = (view.owner(), view.pause);
        let (since, until) = (format!("{:.0}", pause.since), pause.until.map(|until| format!("{until:.0}")));
        row![owner, joined(pause.component), pause.by, since, joined(until), pause.reason]
    })
}
