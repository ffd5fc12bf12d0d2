//! Naming a Fractal by one version or by a range of them, and what the ranges of one system stand for.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

use super::{
    keyword::written_as_text,
    names::{FractalName, FractalRef, GroupName},
};

/// `group/name@1.2.3`, or `group/name@^1`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Selector {
    pub group: GroupName,
    pub name: FractalName,
    pub versions: Versions,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Versions {
    Exact(Version),
    /// A valid requirement, in its usual spelling.
    Range(String),
}

impl FromStr for Versions {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(version) = text.parse() {
            return Ok(Self::Exact(version));
        }
        // A bare `1.2` would be read as `^1.2`, though its author may have meant to pin.
        let is_explicit = |text: &str| text.starts_with(['^', '~', '>', '<']) || text.ends_with('*');
        // The usual spelling is what is stored and read again, and that of `=1.2.*` has no `*`.
        let usual = text.parse::<VersionReq>().ok().map(|range| range.to_string());
        usual
            .filter(|usual| is_explicit(text) && is_explicit(usual))
            .map(Self::Range)
            .ok_or_else(|| format!("`{text}` is neither a version such as `1.0.0` nor a range such as `^1`"))
    }
}

impl Selector {
    /// The one version that it names, unless it is a range.
    pub fn exact(&self) -> Option<FractalRef> {
        match &self.versions {
            Versions::Exact(version) => Some(self.at(version)),
            Versions::Range(_) => None,
        }
    }

    pub fn is_range(&self) -> bool {
        matches!(self.versions, Versions::Range(_))
    }

    pub fn at(&self, version: &Version) -> FractalRef {
        FractalRef { group: self.group.clone(), name: self.name.clone(), version: version.clone() }
    }

    /// Whether it names the Fractal of which this is a version.
    pub fn is_of(&self, fractal: &FractalRef) -> bool {
        (&self.group, &self.name) == (&fractal.group, &fractal.name)
    }

    pub fn admits(&self, fractal: &FractalRef) -> bool {
        self.is_of(fractal)
            && match &self.versions {
                Versions::Exact(version) => *version == fractal.version,
                Versions::Range(range) => range.parse::<VersionReq>().is_ok_and(|it| it.matches(&fractal.version)),
            }
    }
}

impl From<FractalRef> for Selector {
    fn from(FractalRef { group, name, version }: FractalRef) -> Self {
        Self { group, name, versions: Versions::Exact(version) }
    }
}

impl TryFrom<String> for Selector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let shape = || {
            format!("`{text}` does not name a Fractal: write `group/name@1.0.0`, or `group/name@^1` to follow a range")
        };
        let (group, rest) = text.split_once('/').ok_or_else(shape)?;
        let (name, versions) = rest.split_once('@').ok_or_else(shape)?;
        Ok(Self { group: group.parse()?, name: name.parse()?, versions: versions.parse().map_err(|_| shape())? })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}@", self.group, self.name)?;
        match &self.versions {
            Versions::Exact(version) => write!(f, "{version}"),
            Versions::Range(range) => f.write_str(range),
        }
    }
}

written_as_text!(Selector: "fractal-selector");

/// The version that each range in a system stands for, at any depth. It never changes by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lock(pub BTreeMap<Selector, Version>);

impl Lock {
    pub fn resolve(&self, selector: &Selector) -> Option<FractalRef> {
        selector.exact().or_else(|| Some(selector.at(self.0.get(selector)?)))
    }

    pub fn fractals(&self) -> impl Iterator<Item = FractalRef> {
        self.0.iter().map(|(range, version)| range.at(version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(versions: &str, version: &str) -> Result<bool, String> {
        Ok(Selector::try_from(format!("g/f@{versions}"))?.admits(&format!("g/f@{version}").try_into()?))
    }

    #[test]
    fn a_range_must_look_like_one_and_takes_no_pre_release() {
        for (range, inside, outside) in [
            ("1.2.0", "1.2.0", "1.2.1"),
            ("^1", "1.9.0", "2.0.0"),
            ("^1", "1.0.0", "1.1.0-rc.1"),
            ("^0.2", "0.2.5", "0.3.0"),
            ("~1.2", "1.2.9", "1.3.0"),
            (">=1.2, <3", "2.5.0", "1.1.0"),
            ("1.*", "1.4.0", "2.0.0"),
        ] {
            assert_eq!((admits(range, inside), admits(range, outside)), (Ok(true), Ok(false)), "{range}");
        }
        for vague in ["1", "1.2", "latest", "", "^", "=1.0.0", "=1.2.*", "1.*, >1.2.*"] {
            assert!(admits(vague, "1.0.0").unwrap_err().contains("to follow a range"), "{vague}");
        }
    }
}
