//! PostgreSQL in a container, on a volume of its own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{backup::Backup, claim, only_in_cluster};
use crate::catalog::{
    Context, Offer, Peer, components,
    parameters::{Parameters, require},
    postgres::is_plain,
};
use crate::model::{
    environment::ProviderKind,
    keyword::keywords,
    problem::{Path, Problem},
    quantity::{Cpu, Size, Usage},
};

pub const NAME: &str = "Storage.PaaS.OpenshiftPostgreSQL";
/// What is reserved for a pod that runs a client program beside the server.
pub const TOOL_REQUESTS: (Cpu, Size) = (Cpu { millis: 10 }, Size { mib: 32 });

pub(super) fn offer() -> Offer {
    let description =
        "One PostgreSQL server: a StatefulSet with its claim and Service, a role for each Link, and backups.";
    Offer::new::<Postgres>(NAME, "Storage.PaaS.PostgreSQL", components::DATABASE, ProviderKind::OpenShift, description)
        .holding_data()
        .in_namespace()
        .output("host", "The Service's DNS name.")
        .output("port", "The Service's port.")
        .output("database", "The database's name.")
        .output("username", "The role that owns the database.")
        .output("namespace", "The namespace that it runs in.")
}

keywords!(Major { V15 = "15", V16 = "16" });

pub fn default_image(version: Major) -> String {
    format!("quay.io/sclorg/postgresql-{version}-c9s:c9s")
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct Postgres {
    /// The major version. The Environment's image `postgresql-VERSION` replaces the default image.
    #[schemars(extend("x-impact" = "destructive"))]
    pub version: Major,
    /// The database to create.
    #[schemars(extend("x-impact" = "destructive"))]
    pub database: String,
    /// The volume's size. It can grow, and never shrinks.
    #[schemars(extend("x-impact" = "in-place"))]
    pub storage: Size,
    /// One of the Environment's `storageClasses`. Left out: its `default`, else the cluster's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-impact" = "destructive"))]
    pub storage_class: Option<String>,
    /// The CPU reserved for the server.
    #[schemars(extend("x-impact" = "restart"))]
    pub cpu_request: Cpu,
    /// The memory reserved for the server.
    #[schemars(extend("x-impact" = "restart"))]
    pub memory_request: Size,
    /// Dumps to a claim of their own, as in `{schedule: "30 2 * * *", keep: 7, storage: 20Gi, storageClass: slow}`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-impact" = "in-place"))]
    pub backup: Option<Backup>,
}

impl Default for Postgres {
    fn default() -> Self {
        Self {
            version: Major::V16,
            database: "app".to_owned(),
            storage: Size::gib(10),
            storage_class: None,
            cpu_request: Cpu { millis: 250 },
            memory_request: Size { mib: 512 },
            backup: None,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostgresFacts {
    #[schemars(extend("x-impact" = "restart"))]
    pub image: String,
    /// Pinned at creation, since a claim cannot change its class.
    #[schemars(extend("x-impact" = "destructive"))]
    pub storage_class_name: Option<String>,
    /// Pinned once there are backups.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-impact" = "in-place"))]
    pub backup_class_name: Option<String>,
}

pub(in crate::catalog) fn check_database(name: &str) -> Vec<Problem> {
    let reserved = ["postgres", "template0", "template1"].contains(&name);
    let rules = [
        require(is_plain(name), "database", "must start with a letter, and have at most 63 of a-z, 0-9 and `_`"),
        require(!reserved, "database", "names one of PostgreSQL's own databases; choose another"),
    ];
    rules.into_iter().flatten().collect()
}

impl Parameters for Postgres {
    type Facts = PostgresFacts;

    fn check(&self) -> Vec<Problem> {
        let backup = self.backup.as_ref().and_then(Backup::check).map(|problem| problem.under(&Path::of("backup")));
        check_database(&self.database).into_iter().chain(backup).collect()
    }

    fn usage(&self) -> Usage {
        // Its pod, the one that keeps the roles, and the one that makes a backup.
        let (cpu, memory) = TOOL_REQUESTS;
        let server = Usage::of(1, self.cpu_request, self.memory_request);
        let tools = Usage::of(1 + u16::from(self.backup.is_some()), cpu, memory);
        Usage {
            cpu_millis: server.cpu_millis + tools.cpu_millis,
            memory_mib: server.memory_mib + tools.memory_mib,
            storage_mib: self.storage.mib + self.backup.as_ref().map_or(0, |backup| backup.storage.mib),
        }
    }

    fn place(&self, context: &Context, before: Option<(Self, PostgresFacts)>) -> Result<PostgresFacts, Problem> {
        let same_volume = |(old, _): &(Self, _)| {
            (old.version, &old.database, &old.storage_class) == (self.version, &self.database, &self.storage_class)
        };
        let (old, pinned) = before.filter(same_volume).unzip();
        let storage_class_name = match old.as_ref().zip(pinned.as_ref()) {
            Some((old, pinned)) => {
                claim::only_grows(old.storage, self.storage).map(|()| pinned.storage_class_name.clone())?
            }
            None => claim::class(context, self.storage_class.as_ref())?,
        };
        let backup_class_name = match (old.and_then(|old| old.backup), &self.backup) {
            (None, None) => Ok(None),
            (None, Some(backup)) => claim::class(context, backup.storage_class.as_ref()),
            (Some(old), now) => old.continues_as(now.as_ref()).map(|()| pinned.and_then(|it| it.backup_class_name)),
        };
        let backup_class_name = backup_class_name.map_err(|problem| problem.under(&Path::of("backup")))?;
        let name = format!("postgresql-{}", self.version);
        let image = context.environment.spec.images.get(&name).cloned();
        let image = context.mirrored(&image.unwrap_or_else(|| default_image(self.version)));
        Ok(PostgresFacts { image, storage_class_name, backup_class_name })
    }

    fn admit(&self, _: &PostgresFacts, consumer: &Peer) -> Result<(), String> {
        only_in_cluster(consumer)
    }
}
