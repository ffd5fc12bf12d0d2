//! `fractald catalogue import`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use clap::Args;
use serde_json::{Value, json};

use super::bundle;
use crate::{
    cli::{
        Failure,
        args::Change,
        change,
        output::{note, yaml},
        signed::{self, Purpose},
    },
    client::Client,
    model::{
        api::{Apply, Kind, Reason},
        documents::Fractal,
        group::{GroupSpec, Share},
        names::{FractalName, GroupName},
        problem::printable,
        source::SourceFile,
    },
    pki::signing::VerifyingKey,
};

#[derive(Args)]
pub struct Options {
    /// What `fractald catalogue export` wrote
    bundle: PathBuf,
    /// The public key of whoever signed it
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    #[command(flatten)]
    change: Change,
}

pub async fn run(client: &Client, Options { bundle, key, change }: Options) -> Result<(), Failure> {
    let key = signed::key(&key, VerifyingKey::from_pem)?;
    let verified = signed::open(&bundle, &key, Purpose::Load)?;
    let bundle = bundle::read(verified.files)?;

    let (mut files, mut created) = (vec![bundle.documents], Vec::new());
    for (name, spec) in groups(&bundle.fractals) {
        match client.get::<Value>(Kind::ResourceGroup, name.as_str()).await {
            Ok(_) => continue,
            Err(refusal) if refusal.reason == Reason::NotFound => created.push(name.clone()),
            Err(refusal) => return Err(refusal.into()),
        }
        let group =
            json!({"apiVersion": "fractal/v1", "kind": "ResourceGroup", "metadata": {"name": name}, "spec": spec});
        files.push(SourceFile { name: format!("the new group {name}"), text: yaml(&group)? });
    }
    let mut options = change.options();
    if options.reason.is_empty() {
        options.reason = format!("imported the bundle {}, signed by the key {}", verified.digest, key.fingerprint());
    }
    change::submit(client, Apply { files, options }, &change).await?;

    for group in created {
        note(&format!("note: the group {group} is new; add teams' groups to its `share` to let them use its Fractals"));
    }
    bundle.images.iter().for_each(|image| note(&printable(&format!("note: mirror the image {image}"))));
    Ok(())
}

/// The Fractals' groups, each sharing just what the others build on. Who else may use them is for this side to say.
pub(super) fn groups(fractals: &[Fractal]) -> BTreeMap<GroupName, GroupSpec> {
    let mut used: BTreeMap<GroupName, BTreeMap<GroupName, BTreeSet<FractalName>>> =
        fractals.iter().map(|fractal| (fractal.metadata.group.clone(), BTreeMap::new())).collect();
    for fractal in fractals {
        let user = &fractal.metadata.group;
        for inner in fractal.spec.selectors().into_iter().filter(|inner| inner.group != *user) {
            used.entry(inner.group).or_default().entry(user.clone()).or_default().insert(inner.name);
        }
    }
    let share = |(user, names): (GroupName, BTreeSet<FractalName>)| Share {
        with: vec![user],
        everyone: false,
        fractals: Some(names.into_iter().collect()),
    };
    let spec =
        |users: BTreeMap<_, _>| GroupSpec { share: users.into_iter().map(share).collect(), ..GroupSpec::default() };
    used.into_iter().map(|(group, users)| (group, spec(users))).collect()
}
