//! What nobody owns: finding and adopting it, releasing a system, and pruning orphans.

use super::{Client, Result, path};
use crate::model::{
    adoption::{Discover, Discovery, Import, Prune, Pruned, Release},
    api::{Kind, List, Options, Outcome},
    documents::LiveSystem,
    names::EnvironmentName,
};

impl Client {
    pub async fn discover(&self, environment: &EnvironmentName, request: &Discover) -> Result<Discovery> {
        self.call_environment(environment, "discover", request).await
    }

    pub async fn draft_import(&self, environment: &EnvironmentName, request: &Import) -> Result<LiveSystem> {
        self.call_environment(environment, "import", request).await
    }

    pub async fn release(&self, system: &str, options: Options) -> Result<Outcome> {
        self.post(path(Kind::LiveSystem, system).chain(["release"]), &Release { options }).await
    }

    pub async fn prune(&self, environment: &EnvironmentName, request: &Prune) -> Result<Vec<Pruned>> {
        self.call_environment(environment, "prune", request).await.map(|list: List<Pruned>| list.items)
    }
}
