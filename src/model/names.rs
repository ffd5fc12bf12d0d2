//! Names, checked once at the edge. Each kind has its own type, so a group cannot pass as a system.

use std::{fmt, str::FromStr};

use semver::Version;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::keyword::written_as_text;

const LABEL_LENGTH: usize = 63;

fn dns_label(text: &str) -> Result<(), String> {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if text.len() > LABEL_LENGTH {
        return Err(format!("a name has at most {LABEL_LENGTH} characters, and this one has {}", text.len()));
    }
    if !text.is_empty() && text.chars().all(allowed) && text.trim_matches('-') == text {
        return Ok(());
    }
    let mended = text.to_lowercase().replace(|c| !allowed(c), "-");
    let example = Some(mended.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("my-app");
    Err(format!("`{text}` is not a valid name: use a-z, 0-9 and inner `-`, as in `{example}`"))
}

macro_rules! names {
    ($check:ident: $($(#[$doc:meta])* $name:ident),+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str { &self.0 }
        }
        impl TryFrom<String> for $name {
            type Error = String;
            fn try_from(text: String) -> Result<Self, String> { $check(&text).map(|()| Self(text)) }
        }
        impl FromStr for $name {
            type Err = String;
            fn from_str(text: &str) -> Result<Self, String> { text.to_owned().try_into() }
        }
        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str { self.as_str() }
        }
        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str { &self.0 }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result { f.pad(&self.0) }
        }
    )+};
}

fn dotted_labels(text: &str) -> Result<(), String> {
    text.split('.').try_for_each(dns_label)
}

names!(dns_label: GroupName, EnvironmentName, FractalName, PolicyName, SystemName, TeamName, ComponentName, ComponentId, DnsLabel);
names!(dotted_labels:
    /// A component's name within its system: nested names, `forEach` keys and replica numbers, joined by dots.
    ComponentPath,
    DnsName
);

names!(user_name:
    /// `alice` is a local user, and `alice@corp` is one of the directory `corp`.
    UserName
);

/// One letter case and ASCII only, so that no two names look alike.
fn user_name(text: &str) -> Result<(), String> {
    const LENGTH: usize = 128;
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "._-+@".contains(c);
    if text.len() > LENGTH || !text.starts_with(|c: char| c.is_ascii_alphanumeric()) || !text.chars().all(allowed) {
        return Err(format!(
            "`{text:.LENGTH$}` is not a valid user name: use up to {LENGTH} of a-z, 0-9 and inner `._-+`, then \
             `@PROVIDER` for a directory's user"
        ));
    }
    let provider = text.rsplit_once('@').map_or(Ok(()), |(_, provider)| dns_label(provider));
    provider.map_err(|cause| format!("in a user name, what follows the last `@` names a sign-in provider: {cause}"))
}

impl UserName {
    pub fn provider(&self) -> Option<&str> {
        self.0.rsplit_once('@').map(|(_, provider)| provider)
    }
}

impl From<ComponentName> for ComponentPath {
    fn from(name: ComponentName) -> Self {
        Self(name.0)
    }
}

impl ComponentPath {
    pub fn join(&self, inner: &Self) -> Self {
        Self(format!("{self}.{inner}"))
    }

    /// Itself, then each path that it is within.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        std::iter::successors(Some(self.as_str()), |path| Some(path.rsplit_once('.')?.0))
    }

    /// Whether it is `outer`, or inside that.
    pub fn is_within(&self, outer: &Self) -> bool {
        self.ancestors().any(|path| path == outer.as_str())
    }

    /// The first replica has the component's own path, so that adding a second moves nothing.
    pub fn replica(&self, number: u64) -> Self {
        if number == 1 { self.clone() } else { Self(format!("{self}.{number}")) }
    }

    /// Cut to fit the value of a Kubernetes label.
    pub fn label(&self) -> &str {
        self.0[..self.0.len().min(LABEL_LENGTH)].trim_end_matches(['.', '-'])
    }
}

impl ComponentId {
    pub fn derive(system: Uuid, path: &ComponentPath) -> Self {
        Self::hash(&format!("{system}/{path}"))
    }

    /// A default host keeps its identity under any name, so it is known by its environment.
    pub fn of_default_host(system: Uuid, environment: &EnvironmentName) -> Self {
        Self::hash(&format!("{system}/@{environment}"))
    }

    /// The identity of what replaces it, so that the two can exist side by side.
    pub fn successor(&self) -> Self {
        Self::hash(&format!("{self}/successor"))
    }

    fn hash(identity: &str) -> Self {
        Self(super::digest(identity)[..12].to_owned())
    }

    /// `stem`, cut to fit, then this identity: a DNS label that no other component shares.
    pub fn resource_name(&self, stem: &str, max_length: usize) -> String {
        let stem: String = stem.chars().take(max_length - self.0.len() - 1).collect();
        format!("{}-{self}", stem.trim_end_matches('-'))
    }
}

/// One creation of a Live System.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SystemRef {
    pub group: GroupName,
    pub name: SystemName,
    pub uid: Uuid,
}

impl SystemRef {
    /// From the texts of a mark: `group/name`, and the uid.
    pub fn marked(full_name: &str, uid: &str) -> Option<Self> {
        let (group, name) = full_name.split_once('/')?;
        Some(Self { group: group.parse().ok()?, name: name.parse().ok()?, uid: uid.parse().ok()? })
    }
}

impl fmt::Display for SystemRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.group, self.name)
    }
}

/// What stands before the `/` of a full name, or all of a group's own name.
pub fn group_part(full_name: &str) -> &str {
    full_name.split_once('/').map_or(full_name, |(group, _)| group)
}

/// `group/name@version`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FractalRef {
    pub group: GroupName,
    pub name: FractalName,
    pub version: Version,
}

impl TryFrom<String> for FractalRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let shape = || format!("`{text}` does not name a Fractal: write `group/name@1.0.0`, with an exact version");
        let (group, rest) = text.split_once('/').ok_or_else(shape)?;
        let (name, version) = rest.split_once('@').ok_or_else(shape)?;
        Ok(Self { group: group.parse()?, name: name.parse()?, version: version.parse().map_err(|_| shape())? })
    }
}

impl fmt::Display for FractalRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}@{}", self.group, self.name, self.version)
    }
}

/// `group/system/export`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ExportRef {
    pub group: GroupName,
    pub system: SystemName,
    pub export: ComponentName,
}

impl ExportRef {
    /// The full name of the system that has it.
    pub fn owner(&self) -> String {
        format!("{}/{}", self.group, self.system)
    }
}

impl TryFrom<String> for ExportRef {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [group, system, export] => {
                Ok(Self { group: group.parse()?, system: system.parse()?, export: export.parse()? })
            }
            _ => Err(format!("`{text}` does not name an export: write `group/system/export`")),
        }
    }
}

impl fmt::Display for ExportRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner(), self.export)
    }
}

written_as_text!(FractalRef: "fractal-reference", ExportRef: "export-reference");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_name_comes_back_mended() {
        let error = "My_App".parse::<SystemName>().unwrap_err();
        assert!(error.ends_with("as in `my-app`"), "{error}");
        for bad in ["", "-a", "a-", "a/b", "é", &"a".repeat(64)] {
            assert!(bad.parse::<SystemName>().is_err(), "{bad}");
        }
    }

    #[test]
    fn resource_names_fit_and_differ() {
        let path = "web".parse().unwrap();
        let [a, b] = [1, 2].map(|n| ComponentId::derive(Uuid::from_u128(n), &path));
        for stem in ["a-b-c".to_owned(), "x".repeat(127), "x-".repeat(60)] {
            assert_ne!(a.resource_name(&stem, 63), b.resource_name(&stem, 63));
            assert_eq!(dns_label(&a.resource_name(&stem, 63)), Ok(()));
        }
    }
}
