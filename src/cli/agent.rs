//! `fractald agent`: its configuration, and the choice of provider.

mod examine;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

pub use self::examine::{examine, is_well_formed};
use super::{Failure, files, probes};
use crate::{
    agent::{
        self, Settings, directory::Directory, identity::Shelf, provider::Provider, session::Session, vitals::Vitals,
    },
    catalog,
    client::ServerUrl,
    model::{
        api::Refusal,
        clock::{Random, system_clock},
        environment::ProviderKind,
        period::Period,
        problem::{self, Problem},
        secret::Secret,
        source::Origin,
    },
    pki::{escrow, seed::Seed},
    providers::{openshift, postgres, secrets, vsphere},
};

const RESYNC: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Config {
    server: ServerUrl,
    identity_dir: Option<PathBuf>,
    identity_secret: Option<openshift::home::Home>,
    /// Only this file says whom the seed is sealed to, so that a server cannot name a key of its own.
    #[serde(default)]
    seed_escrow: escrow::Recipients,
    /// For probes and metrics.
    listen: Option<String>,
    offers: Option<Vec<AllowedOffer>>,
    resync_interval: Option<Period>,
    /// A bare `openshift:` is the in-cluster configuration.
    #[serde(default, deserialize_with = "present")]
    pub openshift: Option<openshift::Config>,
    pub vsphere: Option<vsphere::Config>,
    pub postgresql: Option<postgres::Config>,
    secrets: Option<secrets::Config>,
}

/// Where an agent keeps its identity and seed.
pub(super) enum Place {
    Directory(PathBuf),
    Secret(openshift::home::IdentitySecret),
}

impl Config {
    /// Someone may have put a password into the file, so an error never quotes its lines.
    pub fn read(path: &Path) -> Result<(Self, Origin), Failure> {
        Ok(files::read_one(path)?.config().map_err(Refusal::from)?)
    }

    pub async fn place(&self, base: &Path) -> Result<Place, Problem> {
        let refuse = |key: &str, message: &str| Err(problem::Path::of(key).problem(message));
        match (&self.identity_dir, &self.identity_secret, &self.openshift) {
            (Some(directory), None, _) => Ok(Place::Directory(base.join(directory))),
            (None, Some(home), Some(cluster)) => {
                let secret = home.open(cluster, base).await;
                secret.map(Place::Secret).map_err(|problem| problem.under(&problem::Path::of("openshift")))
            }
            (None, Some(_), None) => refuse("identitySecret", "`identitySecret` needs `openshift`; use `identityDir`"),
            (Some(_), Some(_), _) => refuse("identitySecret", "give `identityDir` or `identitySecret`, not both"),
            (None, None, _) => {
                refuse("identityDir", "`identityDir` is missing; say where to keep the agent's identity")
            }
        }
    }
}

fn present<'de, D: serde::Deserializer<'de>>(section: D) -> Result<Option<openshift::Config>, D::Error> {
    Option::deserialize(section).map(|config| Some(config.unwrap_or_default()))
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct AllowedOffer(String);

impl TryFrom<String> for AllowedOffer {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let built_in = catalog::Catalog::default().offer(&name).map(|offer| Self(offer.name.to_owned()));
        built_in.or_else(|cause| if catalog::custom::may_be_a_sites(&name) { Ok(Self(name)) } else { Err(cause) })
    }
}

pub async fn run(path: &Path, stop: CancellationToken) -> Result<(), Failure> {
    let (mut config, origin) = Config::read(path)?;
    let refuse = |section: &str, problem: Problem| {
        Refusal::from(vec![origin.diagnose(problem.under(&problem::Path::of(section)))])
    };
    let base = path.parent().unwrap_or(Path::new("."));
    let place = config.place(base).await.map_err(|problem| Refusal::from(vec![origin.diagnose(problem)]))?;
    if let Some(cluster) = &mut config.openshift {
        cluster.home = config.identity_secret.as_ref().map(|home| home.namespace.to_string());
    }
    let stores = secrets::Stores::new(config.secrets.take().unwrap_or_default(), base, config.openshift.as_ref()).await;
    let stores = stores.map_err(|problem| refuse("secrets", problem))?;
    match (config.openshift.take(), config.vsphere.take(), config.postgresql.take()) {
        (Some(section), None, None) => {
            let provider = async |site| {
                openshift::OpenShift::new(section, base, site).await.map_err(|problem| refuse("openshift", problem))
            };
            serve(config, stores, place, ProviderKind::OpenShift, provider, stop).await
        }
        (None, Some(section), None) => {
            let provider =
                async |site| vsphere::Vsphere::new(section, base, site).map_err(|problem| refuse("vsphere", problem));
            serve(config, stores, place, ProviderKind::Vsphere, provider, stop).await
        }
        (None, None, Some(section)) => {
            let provider = async |site| {
                postgres::Postgres::new(section, base, site).map_err(|problem| refuse("postgresql", problem))
            };
            serve(config, stores, place, ProviderKind::Postgres, provider, stop).await
        }
        _ => Err(Refusal::from(vec![origin.diagnose(not_one_provider())]).into()),
    }
}

pub(super) fn not_one_provider() -> Problem {
    problem::Path::of("vsphere")
        .problem("an agent needs exactly one of the sections `openshift`, `vsphere` and `postgresql`")
}

pub(super) fn join_token() -> Option<Secret> {
    std::env::var("FRACTAL_TOKEN").ok().filter(|token| !token.trim().is_empty()).map(Into::into)
}

async fn serve<P: Provider>(
    config: Config,
    stores: secrets::Stores,
    place: Place,
    kind: ProviderKind,
    provider: impl AsyncFnOnce(agent::provider::Site) -> Result<P, Refusal>,
    stop: CancellationToken,
) -> Result<(), Failure> {
    let vitals = Arc::new(Vitals::new(jiff::Timestamp::now()));
    if let Some(address) = &config.listen {
        probes::listen(address, vitals.clone(), stop.clone())?;
    }
    let Some(started) = stop.run_until_cancelled(start(config, stores, place, kind, vitals)).await else {
        return Ok(());
    };
    let (session, settings) = started?;
    let provider = provider(session.site()).await?;
    settings.vitals.serves(session.site().environment);
    probes::notify_ready(&format!("serving Environment {}", session.site().environment));
    agent::run(session, provider, settings, stop)
        .await
        .map_err(|refusal| format!("{refusal}; to enroll again, start with a new FRACTAL_TOKEN").into())
}

async fn start(
    config: Config,
    mut stores: secrets::Stores,
    place: Place,
    kind: ProviderKind,
    vitals: Arc<Vitals>,
) -> Result<(Session, Settings), Failure> {
    let shelf: Box<dyn Shelf> = match place {
        Place::Secret(secret) => Box::new(secret),
        Place::Directory(path) => {
            let unusable = |cause| format!("cannot use the identity directory {}: {cause}", path.display());
            stores.keep_out_of(&path);
            let directory = Directory::open(&path).map_err(unusable)?;
            Box::new(probes::as_standby(&vitals, directory.lock()).await.map_err(unusable)?)
        }
    };
    let (random, unusable) = (Random::from_os(), |cause: std::io::Error| format!("cannot use {shelf}: {cause}"));
    let seed_text = shelf.seed(&random).await.map_err(unusable)?;
    let seed = Seed::parse(&seed_text)
        .ok_or_else(|| format!("cannot use {shelf}: `seed` is not 64 hexadecimal digits; restore it from a copy"))?;
    tracing::info!("{shelf} has seed {}", seed.fingerprint());
    let settings = Settings {
        process: random.uuid(),
        seat: shelf.seat().await.map_err(unusable)?,
        seed,
        sealed_seed: config
            .seed_escrow
            .seal(&seed_text)
            .map_err(|cause| format!("cannot use `seedEscrow`: {cause}"))?,
        secrets: Arc::new(stores),
        clock: system_clock(),
        offers: config.offers.map(|offers| offers.into_iter().map(|offer| offer.0).collect()),
        resync: config.resync_interval.map_or(RESYNC, |interval| interval.0),
        paused: shelf.pause_switch().await.map_err(unusable)?,
        vitals,
    };
    Ok((Session::open(config.server, shelf, seed_text, join_token(), kind).await?, settings))
}
