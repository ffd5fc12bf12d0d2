//! What people ask of the server, and the model of what it has acknowledged.

use super::{stage::prepared, *};
use crate::model::api::Reason;

/// By the system's name: its replicas and its database.
pub type Model = BTreeMap<&'static str, (u64, &'static str)>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Stateless,
    /// The workload depends on a database.
    Ordered,
    /// It has a login there too.
    Linked,
}

pub const SHAPES: [Shape; 3] = [Shape::Stateless, Shape::Ordered, Shape::Linked];

impl Shape {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn fractal(self, minor: u64) -> String {
        let db = "db: {type: Storage.PaaS.PostgreSQL, parameters: {database: '${inputs.database}'}}";
        let (db, tie) = match self {
            Self::Stateless => ("", ""),
            Self::Ordered => (db, "dependsOn: [db]"),
            Self::Linked => (db, "links: [{to: db, kind: storage}]"),
        };
        format!(
            "{{apiVersion: fractal/v1, kind: Fractal, metadata: {{group: shop, name: {}, version: 1.{minor}.0}}, spec: \
             {{interface: {{inputs: {{replicas: {{type: integer}}, database: {{type: string}}}}}}, rollout: {{soak: 1s}}, \
             blueprint: {{components: {{web: {{type: CustomWorkloads.Workload, \
             parameters: {{image: 'app:{minor}', replicas: '${{inputs.replicas}}'}}, {tie}}}, {db}}}}}}}}}",
            self.name()
        )
    }

    pub fn system(self, name: &str, replicas: u64, database: &str) -> String {
        format!(
            "{{apiVersion: fractal/v1, kind: LiveSystem, metadata: {{group: shop, name: {name}}}, spec: {{fractal: \
             'shop/{}@^1', environment: ocp, inputs: {{replicas: {replicas}, database: {database}}}}}}}",
            self.name()
        )
    }
}

fn request(text: String, options: Options) -> Apply {
    Apply { files: vec![SourceFile { name: "f.yaml".to_owned(), text }], options }
}

impl Stage {
    async fn change<T>(
        &mut self,
        consents: bool,
        call: impl AsyncFn(&Control, Options) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.world().chaos.judge.is_consenting = consents;
        let answer =
            self.ask(async |control| call(control, confirming(if consents { &["db"] } else { &[] })).await).await;
        let mut world = self.world();
        world.chaos.judge.is_consenting = false;
        if answer.as_ref().is_err_and(|refusal| format!("{refusal:?}").contains("--confirm")) {
            world.count(Hazard::ConsentRefused);
        }
        answer
    }

    /// Whether it was acknowledged.
    pub async fn apply(&mut self, name: &'static str, wanted: (u64, &'static str), consents: bool) -> bool {
        let text = self.shape.system(name, wanted.0, wanted.1);
        let call = async |control: &Control, options| control.apply(ADMIN, &request(text.clone(), options)).await;
        let is_taken = self.change(consents, call).await.is_ok();
        self.model.extend(is_taken.then_some((name, wanted)));
        is_taken
    }

    /// Whether it was acknowledged, or the system is gone: an attempt without an answer may have done that.
    pub async fn delete(&mut self, name: &str, consents: bool) -> bool {
        let full = format!("shop/{name}");
        let call = async |control: &Control, options| control.delete(ADMIN, Kind::LiveSystem, &full, &options).await;
        let refusal = self.change(consents, call).await.err();
        refusal.is_none_or(|refusal| refusal.reason == Reason::NotFound) && self.model.remove(name).is_some()
    }

    /// The next version, which starts a Rollout.
    pub async fn publish(&mut self) -> bool {
        self.published += 1;
        let request = request(self.shape.fractal(self.published), Options::default());
        self.ask(async |control| control.apply(ADMIN, &request).await).await.is_ok()
    }

    pub async fn list<T: serde::de::DeserializeOwned>(&mut self, kind: Kind) -> Vec<T> {
        let all = self.ask(async |control| control.list(ADMIN, kind, &Filter::default()).await).await;
        serde_json::from_value(all.unwrap().into()).unwrap()
    }

    /// Accepts whatever the review shows. It is refused until the agent has looked at everything.
    pub async fn resume(&mut self) {
        if self.world().chaos.judge.hold.is_none() {
            return;
        }
        let resume = async |control: &Control| {
            let accept = control.review(ADMIN).await?.environments.pop().map(|held| held.digest);
            control.resume(ADMIN, &prepared().site, &Resume { accept, force: false }).await
        };
        if self.ask(resume).await.is_ok() {
            self.world().count(Hazard::Resumed);
        }
    }
}
