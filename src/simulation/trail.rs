//! The audit trail under floods and retention.

use std::{net::IpAddr, num::NonZeroU32};

use super::*;
use crate::{
    control::{self, Attempt, AuditSettings},
    model::{
        api::Reason,
        audit::{AuditEntry, Query, chain::Verifier},
        json,
        signin::PasswordSignIn,
    },
    pki::authority::DAY,
};

impl Simulation {
    async fn keep_entries(&self, count: u32) {
        self.restart_with(AuditSettings { max_entries: NonZeroU32::new(count).unwrap(), ..Default::default() }).await;
    }

    async fn restart_with(&self, audit: AuditSettings) {
        let settings = control::Settings { audit, ..Default::default() };
        let control = Control::open(self.store.clone(), self.clock.clone(), self.random(), settings).await.unwrap();
        self.world.lock().control = Some(Arc::new(control));
    }

    /// All of it, which must verify.
    async fn trail(&self) -> Vec<AuditEntry> {
        let entries = self.control().audit(ADMIN, &Query::default()).await.unwrap().items;
        let mut verifier = Verifier::new(vec![self.control().audit_head(ADMIN).await.unwrap()]);
        entries.iter().try_for_each(|entry| verifier.take(json(entry))).unwrap();
        verifier.finish().unwrap();
        entries
    }

    async fn refuse(&self, principal: &Principal, reason: Reason) {
        let subject = Some((Kind::LiveSystem, "shop/a".to_owned()));
        let attempt = Attempt { request: format!("POST /{}", "x".repeat(9_000)), subject, is_change: true };
        self.control().record_refusal(principal, &attempt, &reason.because(r#"not "hunter2""#)).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_anonymous_flood_neither_fills_the_store_nor_pushes_out_or_hides_other_entries() {
    let simulation = Simulation::start(1).await;
    let real = simulation.trail().await;
    simulation.keep_entries(real.len() as u32 + 1).await;
    for number in 0..2_500u32 {
        // One address is the loudest, and the others never repeat.
        let source = IpAddr::from((if number < 500 { 0 } else { number } + (192 << 24)).to_be_bytes());
        simulation.refuse(&Principal { source: Some(source), ..Principal::ANONYMOUS }, Reason::Unauthenticated).await;
    }
    simulation.refuse(ADMIN, Reason::Invalid).await;
    simulation.control().sum_up_refusals(ADMIN).await.unwrap();
    simulation.control().prune_audit(ADMIN).await.unwrap();

    let trail = simulation.trail().await;
    let (kept, [flood @ .., known, summary]) = trail.split_at(real.len()) else { panic!() };
    assert_eq!((kept, flood.len()), (&real[..], 60));
    assert_eq!(flood.iter().filter(|entry| entry.source == flood[0].source).count(), 15);
    assert!(flood.iter().all(|entry| entry.group.is_none() && entry.detail.len() < 1_000));
    assert!(known.name == "shop/a" && known.detail.ends_with(r#"not "…""#), "{known:?}");
    assert!(summary.detail.starts_with("2440 more") && summary.detail.contains("485 from 192.0.0.0"), "{summary:?}");

    simulation.refuse(&Principal::ANONYMOUS, Reason::Unauthenticated).await;
    assert_eq!(simulation.trail().await.len(), trail.len() + 1);
}

#[tokio::test(start_paused = true)]
async fn wrong_passwords_for_the_names_of_real_users_have_a_budget_too_and_push_nothing_out() {
    let simulation = Simulation::start(1).await;
    let user = |name| format!("{{apiVersion: fractal/v1, kind: User, metadata: {{name: {name}}}}}\n---\n");
    simulation.apply(&["a", "b"].map(user).concat(), &[]).await.unwrap();
    let real = simulation.trail().await;
    let max_entries = NonZeroU32::new(real.len() as u32).unwrap();
    simulation.restart_with(AuditSettings { max_entries, refusals_per_hour: 1, ..Default::default() }).await;
    for name in ["a", "b"].repeat(3) {
        let guess = PasswordSignIn { user: name.to_owned(), password: "a wrong password".to_owned().into() };
        assert!(simulation.control().sign_in(&Principal::ANONYMOUS, &guess).await.is_err());
    }
    simulation.control().prune_audit(ADMIN).await.unwrap();
    let trail = simulation.trail().await;
    assert_eq!((&trail[..real.len()], trail.len() - real.len()), (&real[..], 4));
}

#[tokio::test(start_paused = true)]
async fn retention_bounds_the_trail_by_count_and_by_age_and_what_is_left_verifies() {
    let simulation = Simulation::start(1).await;
    simulation.keep_entries(5).await;
    for replicas in [1, 2, 3, 4, 5, 6] {
        simulation.apply(&shop("a", replicas), &[]).await.unwrap();
    }
    simulation.control().bound_audit(ADMIN).await.unwrap();
    let actions = async || Vec::from_iter(simulation.trail().await.into_iter().map(|entry| entry.action));
    assert_eq!(actions().await, ["configured", "configured", "configured", "configured", "configured", "pruned"]);
    assert_eq!(simulation.control().events(ADMIN, "shop/a").await.unwrap().len(), 5);

    simulation.keep_entries(1_000).await;
    sleep(DAY * 399).await;
    simulation.apply(&shop("a", 1), &[]).await.unwrap();
    simulation.control().prune_audit(ADMIN).await.unwrap();
    assert_eq!(actions().await.len(), 7);
    sleep(DAY * 2).await;
    simulation.control().bound_audit(ADMIN).await.unwrap();
    assert_eq!(actions().await.len(), 7);
    simulation.control().prune_audit(ADMIN).await.unwrap();
    assert_eq!(actions().await, ["configured", "pruned"]);
}

#[tokio::test(start_paused = true)]
async fn a_systems_events_are_found_behind_any_number_of_other_entries_and_a_long_search_goes_on() {
    let simulation = Simulation::start(1).await;
    simulation.apply(&shop("a", 1), &[]).await.unwrap();
    let other = AuditEntry::new((simulation.clock)(), "x".into(), "x", Kind::Agent, "x".into(), String::new());
    simulation.store.commit(Commit { audit: vec![other; 20_001], ..Commit::default() }).await.unwrap();
    assert_eq!(simulation.control().events(ADMIN, "shop/a").await.unwrap()[0].action, "created");

    let query = Query { name: Some("a".to_owned()), ..Query::default() };
    let first = simulation.control().audit(ADMIN, &query).await.unwrap();
    let second = simulation.control().audit(ADMIN, &Query { before: first.next, ..query }).await.unwrap();
    assert_eq!((first.items.len(), second.items.len(), second.next), (0, 1, None));
}

#[tokio::test(start_paused = true)]
async fn a_viewer_sees_its_groups_entries_but_not_those_of_an_earlier_group_of_that_name() {
    let simulation = Simulation::start(1).await;
    let document = |kind, name, spec| {
        format!("{{apiVersion: fractal/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {{{spec}}}}}\n---\n")
    };
    simulation.apply(&document("ResourceGroup", "lab", "description: earlier"), &[]).await.unwrap();
    simulation.control().delete(ADMIN, Kind::ResourceGroup, "lab", &Options::default()).await.unwrap();
    sleep(Duration::from_secs(1)).await;
    let members = "members: [{role: viewer, users: [vi]}]";
    simulation.apply(&(document("User", "vi", "") + &document("ResourceGroup", "lab", members)), &[]).await.unwrap();
    simulation.apply(&shop("a", 1), &[]).await.unwrap();

    let viewer = control::Proof::Token(simulation.control().vouch_for("user:vi").await).into();
    let seen = simulation.control().audit(&viewer, &Query::default()).await.unwrap().items;
    assert_eq!(Vec::from_iter(seen.iter().map(|it| [&it.action, &it.name, &it.hash])), [["created", "lab", ""]]);
    assert_eq!(simulation.control().feed(&viewer, None).await.unwrap().audit, seen);
}
