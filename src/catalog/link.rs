//! Which Links an Offer can honour.

use super::Offer;
use crate::model::{
    Object,
    link::LinkKind,
    problem::{Path, Problem},
};

pub struct LinkRule {
    pub kind: LinkKind,
    /// The Component at the other end.
    pub to: String,
    /// The variables that it injects, each after the Link's prefix and `_`.
    pub injects: Vec<String>,
    /// The prefix of a Link that names none. Left out, it is the target's name.
    pub prefix: Option<String>,
    /// The settings that such a Link may have. Any other is refused.
    pub settings: Vec<String>,
    /// A parameter that the other end must have.
    pub needs: Option<String>,
    /// Whether the other end may be in another system or Environment.
    pub remote: bool,
    /// Whether both ends must run in the same host, such as one namespace.
    pub one_host: bool,
    /// Whether the target restarts when such a Link comes or goes.
    pub restarts_target: bool,
}

pub(super) fn texts(items: &[&str]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

/// Whether a Link's `format` is one that a database has.
pub(super) fn is_sql(format: &str) -> bool {
    ["sql", "postgresql"].iter().any(|known| format.eq_ignore_ascii_case(known))
}

impl LinkRule {
    pub(super) fn new(kind: LinkKind, to: &str) -> Self {
        let (to, injects, settings) = (to.to_owned(), Vec::new(), Vec::new());
        Self {
            kind,
            to,
            injects,
            prefix: None,
            settings,
            needs: None,
            remote: false,
            one_host: false,
            restarts_target: false,
        }
    }

    pub(super) fn injects(self, suffixes: &[&str]) -> Self {
        Self { injects: texts(suffixes), ..self }
    }

    pub(super) fn prefix(self, prefix: &str) -> Self {
        Self { prefix: Some(prefix.to_owned()), ..self }
    }

    pub(super) fn settings(self, names: &[&str]) -> Self {
        Self { settings: texts(names), ..self }
    }

    pub(super) fn needs(self, parameter: &str) -> Self {
        Self { needs: Some(parameter.to_owned()), ..self }
    }

    pub(super) fn remote(self) -> Self {
        Self { remote: true, ..self }
    }

    pub(super) fn on_one_host(self) -> Self {
        Self { one_host: true, ..self }
    }

    /// The rule for a Link between two Offers, whichever of them declares it.
    pub fn between<'a>(from: &'a Offer, kind: LinkKind, to: &'a Offer) -> Option<&'a Self> {
        let own = from.links.iter().find(|rule| rule.kind == kind && rule.to == to.component);
        own.or_else(|| to.accepts.iter().find(|rule| rule.kind == kind && rule.to == from.component))
    }

    /// Checks the parameters at both ends. The problem's path is relative to `own`.
    pub fn check(&self, prefix: &str, own: &Object, target: &str, theirs: &Object) -> Result<(), Problem> {
        if let Some(needed) = self.needs.as_ref().filter(|needed| !theirs.contains_key(*needed)) {
            return Err(Path::default()
                .problem(format!("`{target}` has no `{needed}`, which a `{}` Link to it needs; add one", self.kind)));
        }
        let is_given = |name: &String| own.get("env").is_some_and(|env| env.get(name).is_some());
        match self.injects.iter().map(|suffix| format!("{prefix}_{suffix}")).find(is_given) {
            Some(name) => Err(Path::of("env")
                .key(&name)
                .problem(format!("`{name}` is set by the Link to `{target}`; remove it from `env`"))),
            None => Ok(()),
        }
    }
}
