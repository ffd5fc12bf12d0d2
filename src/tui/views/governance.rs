//! Resource Groups with their quotas, and Policies with their violations.

use std::sync::Arc;

use ratatui::text::Span;

use super::{Spec, Subject, cells};
use crate::{
    model::{
        api::Kind,
        group::{Dimension, Share},
        status::{GroupView, PolicyView},
    },
    tui::{
        dialogs::Next,
        estate::Estate,
        sheet::{Sheet, gauge, joined, one_line, pad},
        table::{Cell, Row},
        theme::Tone,
    },
};

pub static GROUPS: Spec = Spec {
    title: "Groups",
    kind: Kind::ResourceGroup,
    columns: &[
        ("NAME", 0),
        ("CPU", 0),
        ("MEMORY", 0),
        ("STORAGE", 0),
        ("SYSTEMS", 0),
        ("SHARES WITH", 1),
        ("DESCRIPTION", 2),
    ],
    sort: Some(0),
    rows: |estate| estate.groups.iter().map(|(name, group)| group_row(name, group)).collect(),
    empty: "No Resource Groups yet. One owns a team's Fractals and systems; press n to write it.",
    new: Some(|_| Next::Edit(NEW_GROUP.to_owned())),
};

pub static POLICIES: Spec = Spec {
    title: "Policies",
    kind: Kind::Policy,
    columns: &[
        ("NAME", 0),
        ("MODE", 0),
        ("VIOLATIONS", 0),
        ("GROUPS", 1),
        ("ENV", 1),
        ("RULES", 2),
        ("DESCRIPTION", 3),
    ],
    sort: Some(0),
    rows: |estate| estate.policies.iter().map(|(name, policy)| policy_row(name, policy)).collect(),
    empty: "No Policies yet. One holds rules for every system in its scope; press n to write it.",
    new: Some(|_| Next::Edit(NEW_POLICY.to_owned())),
};

pub static VIOLATIONS: Spec = Spec {
    title: "Violations",
    kind: Kind::Policy,
    columns: &[("SYSTEM", 0), ("COMPONENT", 1), ("POLICY", 0), ("MODE", 2), ("RULE", 0)],
    sort: Some(0),
    rows: violation_rows,
    empty: "No system breaks a Policy. One that was there before its Policy, or only got a warning, shows here.",
    new: None,
};

const NEW_GROUP: &str = "\
apiVersion: fractal/v1
kind: ResourceGroup
metadata:
  name: my-group
spec:
  # members: [{role: owner, teams: [my-team]}]
  # quota: {cpu: 32, memory: 128Gi, storage: 1Ti, systems: 20}
  # share: [{with: [another-group]}]
";

const NEW_POLICY: &str = "\
apiVersion: fractal/v1
kind: Policy
metadata:
  name: my-policy
spec:
  mode: warn # `enforce` refuses a change that breaks a rule.
  rules:
    - forEach: CustomWorkloads.CaaS.KubernetesWorkload
      check: component.parameters.image.startsWith('registry.example.com/')
      message: Images come from our own registry.
";

pub fn dimensions(group: &GroupView) -> [Dimension; 4] {
    group.status.used.against(&group.document.spec.quota)
}

pub fn is_nearly_full(dimension: &Dimension) -> bool {
    dimension.used > 0 && dimension.limit.is_some_and(|limit| dimension.used as f64 >= 0.9 * limit as f64)
}

fn tone(dimension: &Dimension) -> Tone {
    match dimension {
        it if it.is_exceeded() => Tone::Bad,
        it if is_nearly_full(it) => Tone::Warn,
        _ => Tone::Plain,
    }
}

fn usage(dimension: &Dimension) -> Span<'static> {
    match tone(dimension) {
        Tone::Plain => Tone::Plain.on(dimension),
        tone => tone.marked(dimension),
    }
}

fn shared_with(shares: &[Share]) -> String {
    if shares.iter().any(|share| share.everyone) {
        "everyone".to_owned()
    } else {
        joined(shares.iter().flat_map(|share| &share.with))
    }
}

fn group_row(name: &str, group: &GroupView) -> Arc<Row> {
    let spec = &group.document.spec;
    let mut cells = cells![Tone::Plain.on(name)];
    cells.extend(dimensions(group).map(|it| Cell::ranked(-i64::try_from(it.used).unwrap_or(i64::MAX), usage(&it))));
    cells.extend(cells![Tone::Plain.on(shared_with(&spec.share)), Tone::Faint.on(one_line(&spec.description))]);
    Row::new(name, Subject::Named(Kind::ResourceGroup, name.to_owned()), cells, "")
}

pub fn group(sheet: &mut Sheet, estate: &Estate, group: &GroupView) {
    let (name, spec) = (&group.document.metadata.name, &group.document.spec);
    sheet.prose(Tone::Plain, &spec.description);
    sheet.heading("Quota");
    for it in dimensions(group) {
        let percent = it.limit.and_then(|limit| it.used.saturating_mul(100).checked_div(limit));
        let share = percent.map(|percent| format!("  {percent}%")).unwrap_or_default();
        let bar = match it.limit {
            Some(limit) => {
                gauge(if tone(&it) == Tone::Plain { Tone::Good } else { tone(&it) }, it.used as f64, limit as f64, 24)
            }
            None => [pad(Tone::Faint.on("no limit"), 24), Span::default()],
        };
        sheet.line([pad(Tone::Faint.on(it.name), 9)].into_iter().chain(bar).chain([
            Span::raw("  "),
            usage(&it),
            Tone::Faint.on(share),
        ]));
    }
    let sites = estate.environments.iter().filter(|(_, site)| site.document.spec.groups.contains(name));
    let own = estate.fractals.values().map(|it| &it.document.metadata).filter(|it| it.group == *name);
    sheet.gap();
    sheet.facts(
        "",
        [
            ("May deploy to", joined(sites.map(|(name, _)| name))),
            ("Its Fractals", joined(std::collections::BTreeSet::from_iter(own.map(|it| &it.name)))),
            ("Inline Blueprints", if spec.inline_blueprints { "allowed" } else { "" }.to_owned()),
        ],
    );
    let shares = spec.share.iter().map(|share| {
        (shared_with(std::slice::from_ref(share)), share.fractals.as_ref().map_or("every Fractal".to_owned(), joined))
    });
    sheet.facts("Shares with", shares);
    super::access::members(sheet, &spec.members);
}

fn scope(names: Option<&Vec<impl std::fmt::Display>>) -> String {
    names.map_or("all".to_owned(), joined)
}

fn policy_row(name: &str, PolicyView { document, status }: &PolicyView) -> Arc<Row> {
    let (spec, broken) = (&document.spec, status.violations.len());
    let cells = cells![
        Tone::Plain.on(name),
        Tone::Plain.on(spec.mode),
        Cell::ranked(-(broken as i64), if broken > 0 { Tone::Warn.marked(broken) } else { Tone::Good.marked("none") }),
        Tone::Plain.on(scope(spec.groups.as_ref())),
        Tone::Plain.on(scope(spec.environments.as_ref())),
        Cell::count(spec.rules.len()),
        Tone::Faint.on(one_line(&spec.description)),
    ];
    Row::new(name, Subject::Named(Kind::Policy, name.to_owned()), cells, "")
}

fn violation_rows(estate: &Estate) -> Vec<Arc<Row>> {
    let rows = estate.policies.values().flat_map(|policy| &policy.status.violations).map(|it| {
        let cells = cells![
            Tone::Plain.on(&it.system),
            Tone::Plain.on(it.component.as_ref().map_or("-", |name| name.as_str())),
            Tone::Warn.marked(&it.policy),
            Tone::Plain.on(it.mode),
            Tone::Plain.on(&it.message),
        ];
        Row::new(
            it.to_string(),
            Subject::Named(Kind::LiveSystem, it.system.clone()),
            cells,
            &format!("policy={}", it.policy),
        )
    });
    rows.collect()
}

pub fn policy(sheet: &mut Sheet, PolicyView { document, status }: &PolicyView) {
    const SHOWN: usize = 10;
    let spec = &document.spec;
    sheet.prose(Tone::Plain, &spec.description);
    let (groups, sites) = (scope(spec.groups.as_ref()), scope(spec.environments.as_ref()));
    sheet.facts("", [("Mode", spec.mode.to_string()), ("Groups", groups), ("Environments", sites)]);
    sheet.heading("Rules");
    for rule in &spec.rules {
        sheet.prose(Tone::Plain, &rule.message);
        let each = rule.for_each.as_ref().map(|kind| format!("for each {kind}: ")).unwrap_or_default();
        sheet.prose(Tone::Faint, &(each + &rule.check));
    }
    let broken = status.violations.iter().take(SHOWN).map(|it| {
        vec![Tone::Warn.marked(&it.system), Tone::Plain.on(joined(&it.component)), Tone::Plain.on(&it.message)]
    });
    sheet.section("Violations", &[], broken);
    if status.violations.len() > SHOWN {
        sheet.prose(Tone::Faint, &format!("and {} more; s lists them", status.violations.len() - SHOWN));
    }
}
