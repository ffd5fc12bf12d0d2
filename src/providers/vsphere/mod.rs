//! The vSphere provider: port groups, and VMs with what runs on them. `docs/vsphere.md` is its manual.
//!
//! From the wire up: `xml`, `soap`, `session`, `rest` and `collector` make calls; `vcenter` and `watch` keep
//! the `inventory`; `port_group` and `vm` compare it with a job and choose a write; `ledger` sends that
//! write and follows its task. `guest` says what is wanted inside a VM.

mod account;
mod adoption;
mod collector;
mod config;
mod entity;
mod error;
mod events;
mod examine;
#[cfg(test)]
mod fuzz;
mod guest;
mod inventory;
mod ledger;
mod machine;
mod mark;
mod port_group;
mod privileges;
mod rest;
mod session;
mod shape;
mod soap;
mod tasks;
mod tls;
mod vcenter;
mod vm;
mod watch;
mod xml;

use std::{sync::Arc, time::Duration};

pub use config::Config;

use self::{
    account::Account, entity::Entity, error::Error, ledger::Ledger, rest::Rest, session::Session, shape::Shape,
    soap::Endpoint, vcenter::Vcenter, watch::Watch,
};
use crate::{
    agent::provider::{Changed, Fault, Job, Marked, Observed, Provider, Site, Step},
    catalog::vsphere as offers,
    model::{
        adoption::Unowned,
        names::ComponentId,
        problem::{Path, Problem},
    },
};

/// Long enough for the agent to look at every component after a survey, watch or no watch.
const SURVEY_IS_CURRENT: Duration = Duration::from_secs(5);

pub struct Vsphere {
    vcenter: Vcenter,
    rest: Rest,
    ledger: Ledger,
    surroundings: vm::Surroundings,
    watch: tokio::sync::Mutex<Watch>,
}

/// The resource, as it was read for the step that may follow.
pub struct Seen(Option<Arc<Entity>>);

enum Offer {
    PortGroup,
    Vm,
}

impl Offer {
    fn of(job: &Job) -> Result<Self, Fault> {
        match job.intent.offer.as_str() {
            offers::port_group::NAME | offers::subnet::NAME => Ok(Self::PortGroup),
            offers::vm::NAME | offers::postgres::NAME | offers::load_balancer::NAME => Ok(Self::Vm),
            name => {
                Err(Fault::Refused(format!("this agent does not supply {name}; upgrade it to the server's version")))
            }
        }
    }
}

impl Vsphere {
    /// Checks the config and its files, and does not contact vCenter. Paths are relative to `base`.
    pub fn new(config: Config, base: &std::path::Path, site: Site) -> Result<Self, Problem> {
        let (url, placement) = (config.endpoint()?, config.placement()?);
        let endpoint = Arc::new(Endpoint::new(url, tls::client_config(&config, base)?)?);
        let account = Account::new(config.username, base.join(&config.password_file));
        let account = Arc::new(account.map_err(|cause| Path::of("passwordFile").problem(cause))?);
        let vcenter = Vcenter::new(Session::new(endpoint.clone(), account.clone()), site, placement);
        let (ledger, surroundings, watch) = Default::default();
        Ok(Self { vcenter, rest: Rest::new(endpoint, account), ledger, surroundings, watch })
    }

    fn may_use_cache(&self, job: &Job) -> bool {
        job.intent.is_live() && self.vcenter.is_current() && self.ledger.is_settled(job)
    }

    /// After one call has gone unanswered, the cache is not believed until vCenter answers again.
    fn fault(&self, error: Error) -> Fault {
        if matches!(error, Error::Unanswered(_)) {
            self.vcenter.distrust();
        }
        self.vcenter.read_fault(error)
    }
}

impl Provider for Vsphere {
    type Seen = Seen;

    fn offers(&self) -> Vec<&'static str> {
        use offers::{load_balancer, port_group, postgres, subnet, vm};
        vec![port_group::NAME, subnet::NAME, vm::NAME, postgres::NAME, load_balancer::NAME]
    }

    fn needs_of_consumers(&self, job: &Job) -> &'static [&'static str] {
        let serves = || Shape::of(job).is_ok_and(|shape| !shape.ports().is_empty());
        if matches!(Offer::of(job), Ok(Offer::Vm)) && serves() { &guest::ADDRESS_OUTPUTS } else { &[] }
    }

    async fn survey(&self) -> Result<Vec<Marked>, Fault> {
        if let Err(error) = self.vcenter.survey().await {
            self.vcenter.distrust();
            return Err(self.fault(error));
        }
        self.surroundings.forget();
        self.vcenter.trust_for(SURVEY_IS_CURRENT);
        Ok(self.vcenter.inventory().marked())
    }

    async fn changed(&self) -> Changed {
        self.watch.lock().await.next(&self.vcenter).await
    }

    async fn observe(&self, job: &Job) -> Result<(Observed, Seen), Fault> {
        let observed = async {
            self.vcenter.load().await?;
            match Offer::of(job)? {
                Offer::PortGroup => port_group::observe(self, job).await,
                Offer::Vm => vm::observe(self, job).await,
            }
        };
        observed.await.map_err(|error| self.fault(error))
    }

    async fn apply(&self, job: &Job, step: Step, seen: Seen) -> Result<String, Fault> {
        let applied = async {
            match Offer::of(job)? {
                Offer::PortGroup => {
                    self.ledger.send(&self.vcenter, job, port_group::write(self, job, step, seen).await?).await
                }
                Offer::Vm => vm::apply(self, job, step, seen).await,
            }
        };
        applied.await.map_err(|error| self.fault(error))
    }

    async fn discover(&self) -> Result<Vec<Unowned>, Fault> {
        adoption::unowned(&self.vcenter).await.map_err(|error| self.fault(error))
    }

    async fn prune(&self, id: &ComponentId) -> Result<Option<String>, Fault> {
        adoption::prune(self, id).await.map_err(|error| self.fault(error))
    }

    async fn close(&self) {
        tokio::join!(self.vcenter.session.close(), self.rest.close());
    }
}
