//! The disks that a VM has besides its template's.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::{Context, parameters::require},
    model::{
        names::ComponentName,
        problem::{Path, Problem},
        quantity::Size,
    },
};

/// One SCSI controller has 15 places, and the template takes at least one.
const MOST_DISKS: usize = 14;
/// An empty file system on one of these would hide the operating system.
const SYSTEM_DIRECTORIES: [&str; 13] =
    ["bin", "boot", "dev", "etc", "lib", "lib64", "proc", "root", "run", "sbin", "sys", "usr", "tmp"];

pub type Disks = BTreeMap<String, Disk>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(inline)]
pub struct Disk {
    /// It can grow, and never shrinks.
    pub size: Size,
    /// Where the guest mounts it, as ext4. Left out, the disk stays blank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mount: Option<String>,
    /// One of the Environment's `storageClasses`. Left out, it is the VM's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub storage_class: Option<String>,
}

pub(super) fn check(disks: &Disks) -> Vec<Problem> {
    let mut problems = Vec::from_iter(require(disks.len() <= MOST_DISKS, "disks", "may have at most 14 entries"));
    for (name, disk) in disks {
        let at = Path::of("disks").key(name);
        problems.extend(name.parse::<ComponentName>().err().map(|cause| at.problem(cause)));
        let Some(mount) = &disk.mount else { continue };
        let overlaps = |(other, theirs): (&String, &Disk)| {
            other != name && theirs.mount.as_ref().is_some_and(|theirs| std::path::Path::new(mount).starts_with(theirs))
        };
        if !is_mount_point(mount) {
            problems.push(at.key("mount").problem(format!(
                "a disk cannot be mounted at `{mount}`; write a path of letters, digits and `._-` that the operating \
                 system does not need, as in `/srv/data`"
            )));
        } else if disks.iter().any(overlaps) {
            problems
                .push(at.key("mount").problem(format!("`{mount}` is on another disk; give each its own directory")));
        }
    }
    problems
}

fn is_mount_point(path: &str) -> bool {
    let plain = |name: &&str| {
        !name.trim_matches('.').is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    let names = Vec::from_iter(path.split('/').skip(1));
    path.starts_with('/')
        && path.len() <= 255
        && names.iter().all(plain)
        && !SYSTEM_DIRECTORIES.contains(&names[0])
        && !["/var", "/var/lib", "/var/lib/cloud", "/var/lib/fractald", "/home"].contains(&path)
}

/// Data is given up only with its VM.
pub(super) fn only_grow(before: &Disks, now: &Disks) -> Result<(), Problem> {
    for (name, old) in before {
        let at = Path::of("disks").key(name);
        let disk = now.get(name).ok_or_else(|| {
            Path::of("disks").problem(format!("removing disk `{name}` would lose its data; keep it, or replace the VM"))
        })?;
        never_shrinks(old.size, disk.size, &at.key("size"))?;
        if let Some(mount) = old.mount.as_ref().filter(|_| disk.mount != old.mount) {
            return Err(at.key("mount").problem(format!("disk `{name}` is in use at `{mount}`; keep it there")));
        }
    }
    Ok(())
}

pub(super) fn never_shrinks(before: Size, now: Size, at: &Path) -> Result<(), Problem> {
    let message = || format!("a disk cannot shrink from {before} to {now}; keep at least {before}");
    if now < before { Err(at.problem(message())) } else { Ok(()) }
}

/// The storage policy of each disk that has a class of its own.
pub(super) fn policies(context: &Context, disks: &Disks) -> Result<BTreeMap<String, String>, Problem> {
    let classes = disks.iter().filter_map(|(name, disk)| Some((name, disk.storage_class.as_ref()?)));
    classes.map(|(name, class)| Ok((name.clone(), context.storage_class(class)?))).collect()
}
