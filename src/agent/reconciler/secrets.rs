//! Reading each user's secret again for as long as a component uses it.

use std::time::Duration;

use futures::FutureExt;
use tokio::time::sleep;

use super::{Event, Reconciler};
use crate::{
    agent::{
        ControlPlane,
        provider::{Fault, Provider},
        secrets::Key,
    },
    model::{names::ComponentId, problem::printable, secret::Secret},
};

/// So that one that was missing is found soon.
const RETRY: Duration = Duration::from_secs(5);

impl<C: ControlPlane, P: Provider> Reconciler<C, P> {
    pub(super) fn read_secret(&self, key: Key) {
        let source = self.settings.secrets.clone();
        self.call(async move {
            let answer = source.read(&key.0, &key.1).await;
            Event::Secret(key, answer)
        });
    }

    pub(super) fn secret_read(&mut self, key: Key, answer: Result<Secret, Fault>) {
        let pause = if answer.is_ok() { self.settings.resync } else { self.settings.resync.min(RETRY) };
        if let Err(Fault::Unreachable(cause)) = &answer
            && !self.secrets.was_away(&key)
        {
            tracing::warn!("{}", printable(cause));
        }
        let users = self.secrets.note(&key, answer);
        self.look_soon(&users);
        self.call(sleep(pause).map(|()| Event::SecretDue(key)));
    }

    pub(super) fn secret_due(&mut self, key: Key) {
        let uses = |id: &ComponentId| {
            let intents = self
                .ledger
                .get(id)
                .into_iter()
                .flat_map(|entry| entry.earlier.as_deref().into_iter().chain([&entry.intent]));
            intents.filter(|intent| intent.is_live()).any(|intent| intent.secrets.contains(&key.1))
        };
        if self.secrets.keep(&key, uses) {
            self.read_secret(key);
        }
    }
}
