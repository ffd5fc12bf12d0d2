//! From an intent and its peers to a job, or to what it must wait for. Pure.

use std::collections::BTreeMap;

use super::{
    credentials,
    ledger::{Entry, Ledger},
    provider::{Job, Leeway, Wire},
};
use crate::{
    model::{
        intent::{Intent, Link, Tombstone},
        json,
        names::ComponentId,
        peer::Peer,
        report::Phase,
    },
    pki::seed::Seed,
};

#[derive(Clone)]
pub(super) struct Wired {
    pub job: Job,
    /// The keys that its consumers' passwords are sealed to.
    pub recipients: BTreeMap<ComponentId, String>,
    /// Why the component is not ready, whatever the job finds.
    pub awaiting: Option<String>,
    /// The job is that of an earlier intent, good only for putting back what has drifted.
    pub outdated: bool,
}

impl Wired {
    /// Stands for everything that the wanted state is made from. It is keyed, since secrets are part of that.
    pub fn digest(&self, key: &Seed) -> String {
        let Job { intent, wires, consumers, secrets, seed, .. } = &self.job;
        let passwords = wires.iter().chain(consumers).map(|wire| wire.password.as_ref());
        let clear = Vec::from_iter(passwords.chain(secrets.values().map(Some)).map(|it| it.map(|it| it.expose())));
        key.version(&json((intent, wires, consumers, clear, seed.is_some())).to_string())[..16].to_owned()
    }

    /// A digest of each thing that others give it, and may have stopped honouring the earlier value of.
    pub fn supplies(&self, key: &Seed) -> BTreeMap<String, String> {
        let of = |value: serde_json::Value| key.version(&value.to_string())[..16].to_owned();
        let wire = |wire: &Wire| {
            let password = wire.password.as_ref().map(|it| it.expose());
            (format!("{} {}", wire.link.kind, wire.link.peer), of(json((&wire.outputs, &wire.username, password))))
        };
        let secrets = self.job.secrets.iter().map(|(name, value)| (name.to_string(), of(json(value.expose()))));
        self.job.wires.iter().map(wire).chain(secrets).collect()
    }
}

/// One component's view of the ledger.
pub(super) struct Wiring<'a> {
    pub ledger: &'a Ledger,
    pub entry: &'a Entry,
    /// `None` while this agent's seed is not the Environment's.
    pub seed: Option<&'a Seed>,
}

impl Wiring<'_> {
    /// The error is what it waits for. The job still lacks the users' secrets.
    pub fn wire(&self) -> Result<Wired, (Phase, String)> {
        let intent = &self.entry.intent;
        if let Some(tombstone) = &intent.tombstone {
            return self.in_use(tombstone).map_or_else(|| Ok(self.unwired(intent)), |why| Err((Phase::Deleting, why)));
        }
        self.live(intent).or_else(|why| match self.entry.earlier.as_ref().map(|earlier| self.live(earlier)) {
            Some(Ok(earlier)) => Ok(Wired { awaiting: Some(why), outdated: true, ..earlier }),
            _ => Err((Phase::Pending, why)),
        })
    }

    fn unwired(&self, intent: &Intent) -> Wired {
        let job = Job {
            system: self.entry.system.clone(),
            intent: intent.clone(),
            wires: Vec::new(),
            consumers: Vec::new(),
            secrets: BTreeMap::new(),
            seed: self.seed.cloned(),
            leeway: Leeway::default(),
        };
        Wired { job, recipients: BTreeMap::new(), awaiting: None, outdated: false }
    }

    fn peer(&self, id: &ComponentId) -> Option<Peer> {
        self.ledger.peer(self.entry, id)
    }

    /// As in "waiting for `db` of `data/orders` in Environment `dc1` to be ready".
    fn waiting_for(&self, peer: &Peer, what: &str) -> String {
        let system = (peer.system != self.entry.system).then(|| format!(" of `{}`", peer.system));
        let elsewhere = peer.environment != self.entry.intent.environment;
        let place = elsewhere.then(|| format!(" in Environment `{}`", peer.environment));
        let trouble = peer.trouble.as_ref().map(|trouble| format!(": {trouble}"));
        let [system, place, trouble] = [system, place, trouble].map(Option::unwrap_or_default);
        format!("waiting for `{}`{system}{place} to {what}{trouble}", peer.name)
    }

    fn live(&self, intent: &Intent) -> Result<Wired, String> {
        // A peer that was ready once stays usable, so its troubles do not stop repairs elsewhere. But
        // nothing can be written into a host that is being made or remade.
        let host = intent.host.as_ref().and_then(|id| self.ledger.get(id));
        let remade = host.filter(|host| host.report.phase == Phase::Progressing).map(|host| &host.intent.id);
        let mut peers = BTreeMap::new();
        for (id, peer) in intent.depends_on.iter().filter_map(|id| Some((id, self.peer(id)?))) {
            if !peer.established || remade == Some(id) {
                return Err(self.waiting_for(&peer, "be ready"));
            }
            peers.insert(id, peer);
        }
        let mut wired = self.unwired(intent);
        for link in &intent.links {
            let gone = || format!("waiting for `{}`, which does not exist any more", link.peer_name);
            let (wire, awaiting) = self.to_target(link, peers.get(&link.peer).ok_or_else(gone)?)?;
            wired.job.wires.push(wire);
            wired.awaiting = wired.awaiting.or(awaiting);
        }
        // A consumer waits for its target, so a target never waits for a consumer.
        for link in &intent.consumers {
            let (offer, outputs, recipient) =
                self.peer(&link.peer).map(|peer| (peer.offer, peer.outputs, peer.recipient)).unwrap_or_default();
            let username = credentials::username(&link.peer, &intent.id);
            let seed = self.seed.filter(|_| link.has_login());
            let password = seed.map(|seed| seed.password(&intent.id, &username, link.rotation));
            wired.job.consumers.push(Wire { link: link.clone(), offer, outputs, username, password });
            wired.recipients.extend(recipient.map(|key| (link.peer.clone(), key)));
        }
        Ok(wired)
    }

    /// The wire, and why its login is not the final one.
    fn to_target(&self, link: &Link, target: &Peer) -> Result<(Wire, Option<String>), String> {
        let id = &self.entry.intent.id;
        let (offer, outputs, username) =
            (target.offer.clone(), target.outputs.clone(), credentials::username(id, &link.peer));
        let mut wire = Wire { link: link.clone(), offer, outputs, username, password: None };
        let credential = target.credentials.get(id);
        if let Some(credential) = credential {
            wire.username.clone_from(&credential.username);
        }
        // Without the seed nothing can be opened, and the provider keeps what is there or says why it cannot.
        let Some(seed) = self.seed.filter(|_| link.has_login()) else { return Ok((wire, None)) };
        let missing = || self.waiting_for(target, "give it a login");
        let credential = credential.ok_or_else(missing)?;
        wire.password = credentials::open(credential, seed, id, &link.peer);
        if wire.password.is_none() && !self.entry.report.established {
            return Err(missing());
        }
        let current = wire.password.is_some() && credential.rotation == link.rotation;
        Ok((wire, (!current).then(|| self.waiting_for(target, "give it a new password"))))
    }

    /// What must happen before it can be deleted.
    fn in_use(&self, tombstone: &Tombstone) -> Option<String> {
        let Entry { intent, system, .. } = self.entry;
        if let Some(peer) = self.ledger.dependents(self.entry).next() {
            return Some(self.waiting_for(&peer, if peer.live { "stop using it" } else { "be deleted" }));
        }
        let unready = |peer: Peer| (peer.live && !peer.ready).then(|| self.waiting_for(&peer, "be ready"));
        let foreign = intent.consumers.iter().filter(|link| link.foreign_system(system.uid).is_some());
        let foreign = Vec::from_iter(foreign.map(|link| &link.peer));
        let own = tombstone.after.iter().filter(|id| !foreign.contains(id)).find_map(|id| match self.peer(id) {
            Some(peer) => unready(peer),
            None => Some("waiting for its replacement in another Environment to be ready".to_owned()),
        });
        // If it has a replacement, other systems' components must be ready on that too. They may go at any time.
        own.or_else(|| foreign.iter().filter(|_| intent.is_awaiting()).filter_map(|id| self.peer(id)).find_map(unready))
    }
}
