//! Ranges, in a system and nested in a Fractal.

use super::*;

/// `platform/site`, which contains `platform/web@^1`.
fn site() -> String {
    let spec = "blueprint: {components: {front: {fractal: 'platform/web@^1'}}}";
    document("Fractal", "group: platform, name: site, version: 1.0.0", spec)
}

#[tokio::test(start_paused = true)]
async fn a_nested_version_reaches_followers_by_itself_and_pinned_systems_when_asked() {
    let systems =
        (system("shop/a", "^1", "") + &system("shop/b", "1.0.0", "")).replace("platform/web", "platform/site");
    let fleet = Fleet::of("", &(site() + &systems)).await;
    fleet.reaches(&fleet.publish(&web("1.1.0", "app:2", "", "soak: 1s")).await, RolloutState::Completed).await;
    assert_eq!(fleet.images(), [on("app:1", 1), on("app:2", 1)]);
    fleet.apply(&systems, &[]).await.unwrap();
    refused(fleet.control().delete(ADMIN, Kind::Fractal, "platform/web@1.0.0", &Options::default()).await, "`shop/b`");

    let name = fleet.start_as(ADMIN, "web@1.1.0", Scope::default()).await.unwrap().name;
    assert_eq!(fleet.reaches(&name, RolloutState::Completed).await.size(), 1);
    assert_eq!(fleet.images(), [on("app:2", 2)]);
    fleet.steer(&name, Order::Undo).await;
    fleet.reaches(&name, RolloutState::RolledBack).await;
    fleet.expect(10, "b", Phase::Ready).await;
    assert_eq!(fleet.images(), [on("app:1", 1), on("app:2", 1)]);
}

#[tokio::test(start_paused = true)]
async fn a_range_takes_neither_a_new_major_nor_a_deprecated_version_and_must_fit_one() {
    let fleet = Fleet::of("", "").await;
    fleet.apply(&["1.1.0", "1.2.0", "2.0.0"].map(|it| web(it, "app", "", "")).concat(), &[]).await.unwrap();
    let advice = crate::model::api::Deprecate { message: Some("it leaks".to_owned()) };
    fleet.control().deprecate(ADMIN, "platform/web@1.2.0", &advice).await.unwrap();
    fleet.apply(&followers(1), &[]).await.unwrap();
    assert_eq!(fleet.versions().await, ["1.1.0"]);
    assert_eq!(fleet.apply(&web("2.1.0", "app", "", ""), &[]).await.unwrap().len(), 1, "no Rollout");
    refused(fleet.apply(&system("shop/t", "^3", ""), &[]).await, "no published version fits `platform/web@^3`");
    refused(fleet.start_as(ADMIN, "web@1.2.0", Scope::default()).await, "it leaks");
}

#[tokio::test(start_paused = true)]
async fn a_version_that_would_contain_itself_through_a_range_is_refused() {
    let fleet = Fleet::of("", &site()).await;
    let circular = web("1.1.0", "app", "back: {fractal: platform/site@1.0.0}", "");
    refused(fleet.apply(&circular, &[]).await, "platform/web@1.1.0 -> platform/site@1.0.0 -> platform/web@1.1.0");
}

#[tokio::test(start_paused = true)]
async fn a_follower_made_meanwhile_starts_on_the_proven_version_and_gets_a_last_wave() {
    let fleet = Fleet::of("", &followers(1)).await;
    let name = fleet.publish(&web("1.1.0", "app:2", "", "")).await;
    fleet.apply(&system("shop/t", "^1", ""), &[]).await.unwrap();
    assert_eq!(fleet.versions().await, ["1.0.0"; 2]);
    assert_eq!(fleet.reaches(&name, RolloutState::Completed).await.plan(), "1 (canary), 1");
    fleet.apply(&system("shop/u", "^1", ""), &[]).await.unwrap();
    assert_eq!(fleet.versions().await, ["1.1.0"; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_policy_sees_the_version_that_a_range_stands_for() {
    let rules = "rules: [{check: 'system.version == \"1.0.0\"', message: not certified}]";
    let fleet = Fleet::of("", &(document("Policy", "name: certified", rules) + &followers(1))).await;
    let rollout = fleet.rollout(&fleet.publish(&web("1.1.0", "app:2", "", "")).await).await;
    assert!(rollout.systems[0].message.contains("not certified"), "{rollout:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_version_that_drops_a_run_from_the_list_raises_the_generation() {
    let fleet = Fleet::of("", &followers(1)).await;
    fleet.scale(ADMIN, "shop/s0", 2).await.unwrap();
    let step = "{modify: {component: web, parameters: {replicas: '${args.to}'}}}";
    let without_effect = web("1.1.0", "app:1", "", "soak: 1s").replace(step, "");
    fleet.reaches(&fleet.publish(&without_effect).await, RolloutState::Completed).await;
    let system: SystemView = fleet.read(ADMIN, Kind::LiveSystem, "shop/s0").await.unwrap();
    assert_eq!((system.document.spec.operations, system.document.metadata.generation), (None, Some(3)));
}
