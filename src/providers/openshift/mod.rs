//! The provider for OpenShift and plain Kubernetes. `docs/openshift.md` is its manual.
//!
//! `offers` renders objects, and `compare` and `health` judge them, all without I/O. `observe` reads
//! through `cache`, which `watch` fills. `write` carries out what it planned.

mod adoption;
mod api;
mod bounds;
mod cache;
mod compare;
mod config;
mod discovery;
mod examine;
mod fault;
mod fields;
mod health;
pub mod home;
mod kind;
mod leave;
mod marks;
mod object;
mod observe;
mod offers;
mod packed;
mod read;
pub mod rights;
mod watch;
mod write;

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use self::{api::Api, bounds::Bounds, cache::Cache, discovery::Apis, kind::Kind, watch::Watches, write::Plan};
pub use self::{
    bounds::is_name,
    config::{Config, Connection, Credentials, is_the_clusters},
    examine::examine,
    fault::cause,
};
use crate::{
    agent::provider::{Changed, Fault, Job, Marked, Observed, Provider, Site, Step},
    catalog::{custom, openshift::node_pool},
    model::{
        adoption::Unowned,
        names::ComponentId,
        offer::{KindName, Supply},
        problem::Problem,
    },
};

/// How long a starting agent waits to learn which Offers it has, before it first tells the server.
const FIRST_DISCOVERY: Duration = Duration::from_secs(3);

pub struct OpenShift {
    site: Site,
    namespace_prefix: String,
    bounds: Bounds,
    api: Arc<Api>,
    cache: Arc<Cache>,
    watches: Watches,
    apis: Mutex<Option<Arc<Apis>>>,
    /// Held through a discovery, so that an older answer cannot replace a newer one.
    discovering: tokio::sync::Mutex<()>,
}

impl OpenShift {
    /// Paths in `config` are relative to `base`. The cluster need not be reachable yet.
    pub async fn new(config: Config, base: &Path, site: Site) -> Result<Self, Problem> {
        let (namespace_prefix, bounds) = (config.checked_prefix()?, config.bounds()?);
        let api = Arc::new(Api::new(config.credentials(base)?).await?.keeping_out_of(bounds.home.clone()));
        let cache = Arc::new(Cache::default());
        let watches = Watches::start(&api, &cache, &marks::selector(&site));
        let (apis, discovering) = Default::default();
        let provider = Self { site, namespace_prefix, bounds, api, cache, watches, apis, discovering };
        // The first survey asks again, and reports a failure.
        let _ = tokio::time::timeout(FIRST_DISCOVERY, provider.discover_apis()).await;
        Ok(provider)
    }

    fn known_apis(&self) -> Option<Arc<Apis>> {
        self.apis.lock().expect("no holder of this lock panics").clone()
    }

    async fn discover_apis(&self) -> Result<Arc<Apis>, Fault> {
        let _alone = self.discovering.lock().await;
        let (before, wanted) =
            (self.known_apis(), Kind::declared().map(Kind::qualified).chain(self.bounds.kinds.clone()).collect());
        let apis = Arc::new(Apis::discover(&self.api, &wanted, before.as_deref()).await?);
        self.watches.keep_to(&apis.to_watch()).await;
        *self.apis.lock().expect("no holder of this lock panics") = Some(apis.clone());
        if before.is_some_and(|before| before != apis) {
            self.cache.signal_everything();
        }
        Ok(apis)
    }
}

impl Provider for OpenShift {
    type Seen = Plan;

    const SURVEY_SIGNALS: bool = true;

    fn offers(&self) -> Vec<&'static str> {
        let apis = self.known_apis();
        let served = |kind: &Kind| apis.as_ref().is_some_and(|apis| apis.serves(*kind));
        let coded = offers::ALL.iter().filter(|it| it.needs.iter().all(served)).map(|renderer| renderer.offer);
        let coded = coded.filter(|name| *name != node_pool::NAME || self.bounds.node_pools.is_some());
        let supply = self.supply();
        let shipped = custom::shipped().iter().filter(|(name, spec)| supply.obstacle(name, &spec.kinds()).is_none());
        coded.chain(shipped.map(|(name, _)| name.as_str())).collect()
    }

    fn supply(&self) -> Supply {
        let apis = self.known_apis();
        let served = apis.iter().flat_map(|apis| apis.all_namespaced());
        let served = served.map(|kind| KindName { api_version: kind.api_version().into(), kind: kind.name().into() });
        Supply {
            allowed_kinds: self.bounds.kinds.iter().cloned().collect(),
            served_kinds: served.filter(|kind| self.bounds.kinds.contains(&kind.qualified())).collect(),
            ..Supply::default()
        }
    }

    async fn survey(&self) -> Result<Vec<Marked>, Fault> {
        self.discover_apis().await?;
        self.watches.list_again().await?;
        Ok(self.cache.marked())
    }

    async fn changed(&self) -> Changed {
        self.cache.changed().await
    }

    async fn observe(&self, job: &Job) -> Result<(Observed, Plan), Fault> {
        self.cache.in_step(Kind::CORE).await?;
        let apis = match self.known_apis() {
            Some(apis) => apis,
            None => self.discover_apis().await?,
        };
        let component = offers::Component::new(job, &self.site, &self.namespace_prefix, apis)?.within(&self.bounds);
        if job.intent.adopts.iter().chain(&job.intent.host_adopts).any(|name| !self.may_adopt(name)) {
            // Under a tombstone, one that was never ours must be able to go.
            if !job.intent.is_live() && self.cache.written_for(&job.intent.id).is_empty() {
                return Ok((Observed::Absent, Plan::default()));
            }
            return Err(Fault::Refused(format!(
                "namespace {} is not one that this agent may adopt; see `namespacePrefix` and `adoptFrom` in its config",
                component.namespace
            )));
        }
        observe::observe(&self.api, &self.cache, &component).await
    }

    async fn apply(&self, job: &Job, step: Step, seen: Plan) -> Result<String, Fault> {
        // The plan follows from the job, so a step that contradicts the job must not carry it out.
        if matches!(step, Step::Delete | Step::Release) == job.intent.is_live()
            || (step == Step::Release) != job.intent.released
        {
            return Err(Fault::Stale);
        }
        seen.carry_out(&self.api, &self.cache, &job.intent.id).await
    }

    async fn discover(&self) -> Result<Vec<Unowned>, Fault> {
        self.unowned().await
    }

    async fn prune(&self, id: &ComponentId) -> Result<Option<String>, Fault> {
        self.prune_step(id).await
    }

    async fn close(&self) {
        self.watches.stop();
    }
}
