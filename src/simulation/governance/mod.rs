//! Random operations, specialisations and version changes. Whatever is accepted keeps every rule.

mod oracle;

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use self::oracle::{Promise, QUOTA_GIB, QUOTA_SYSTEMS, REGISTRY};
use super::*;
use crate::model::api::{Run, Undo};

const STEPS: usize = 120;
const OPERATIONS: [&str; 8] = ["scale", "resize", "tune", "add", "remove", "grow", "connect", "disconnect"];

/// Its steps compute their names, so that publishing cannot tell what they will touch.
const APP: &str = r#"
interface:
  inputs: {replicas: {type: integer, default: 1}, image: {type: string}}
  operations:
    scale: {arguments: {to: {}}, steps: [{modify: {component: server, parameters: {replicas: "${args.to}"}}}]}
    tune: {arguments: {of: {}}, steps: [{modify: {component: "${args.of}", parameters: {env: {MODE: fast}}}}]}
blueprint:
  components:
    server:
      type: CustomWorkloads.Workload
      parameters: {image: "${inputs.image}", replicas: "${inputs.replicas}", env: {MODE: safe}}
      locked: [env]
  rules: [{check: components.server.parameters.replicas <= BOUND, message: Too many replicas.}]
"#;
const DATABASE: &str = r#"
interface:
  inputs: {gib: {type: integer, default: 1}}
  operations:
    grow: {arguments: {to: {}}, steps: [{modify: {component: server, parameters: {storage: "${args.to}Gi"}}}]}
  exports: {reports: {component: server, access: read}}
blueprint:
  components: {server: {type: Storage.RelationalDbms, parameters: {storage: "${inputs.gib}Gi"}}}
  rules: [{check: 'quantity(components.server.parameters.storage) <= quantity("BOUNDGi")', message: Too large.}]
"#;
const SHOP: &str = r#"
interface:
  inputs:
    replicas: {type: integer, default: 1, maximum: 9}
    image: {type: string}
    gib: {type: integer, default: 1}
    pool: {type: array, default: []}
  operations:
    scale: {arguments: {of: {}, to: {}}, steps: [{run: {component: "${args.of}", operation: scale, arguments: {to: "${args.to}"}}}]}
    resize: {arguments: {of: {}, to: {}}, steps: [{modify: {component: "${args.of}", inputs: {replicas: "${args.to}"}}}]}
    tune: {arguments: {of: {}}, steps: [{run: {component: "${args.of}", operation: tune, arguments: {of: server}}}]}
    add:
      arguments: {of: {}, to: {}, image: {}}
      steps: [{add: {component: "x-${args.of}", spec: {fractal: APP, inputs: {image: "${args.image}", replicas: "${args.to}"}}}}]
    remove: {arguments: {of: {}}, steps: [{remove: {component: "${args.of}"}}]}
    grow: {arguments: {to: {}}, steps: [{run: {component: db, operation: grow, arguments: {to: "${args.to}"}}}]}
    connect: {arguments: {access: {}}, steps: [{link: {from: viewer, to: db, kind: storage, access: "${args.access}"}}]}
    disconnect: {steps: [{unlink: {from: viewer, to: db}}]}
blueprint:
  components:
    db: {fractal: DATABASE, inputs: {gib: "${inputs.gib}"}}
    web: {fractal: APP, inputs: {image: "${inputs.image}", replicas: "${inputs.replicas}"}}
    pool: {fractal: APP, forEach: "${inputs.pool}", inputs: {image: "${inputs.image}"}}
    viewer: {type: CustomWorkloads.Workload, parameters: {image: "${inputs.image}"}}
  rules: [{check: 'COUNT', message: Too many workloads.}]
"#;

fn at_most(workloads: usize) -> String {
    format!("resources.filter(r, r.type == \"CustomWorkloads.Workload\").size() <= {workloads}")
}

fn document(kind: &str, metadata: Value, spec: Value) -> String {
    json!({"apiVersion": "fractal/v1", "kind": kind, "metadata": metadata, "spec": spec}).to_string()
}

struct Game {
    simulation: Simulation,
    random: StdRng,
    published: u64,
    /// The latest Atoms' names and bounds.
    app: (String, u64),
    database: (String, u64),
    fractals: BTreeMap<String, Promise>,
    /// For systems with a Blueprint of their own.
    inline: BTreeMap<String, Promise>,
}

impl Game {
    async fn start(seed: u64) -> Self {
        let simulation = Simulation::start(seed).await;
        let quota = json!({"storage": format!("{QUOTA_GIB}Gi"), "systems": QUOTA_SYSTEMS});
        let check = format!("component.parameters.image.startsWith('{REGISTRY}')");
        let rule = json!({"forEach": "CustomWorkloads.Workload", "check": check, "message": "Foreign image."});
        for text in [
            document("ResourceGroup", json!({"name": "shop"}), json!({"inlineBlueprints": true, "quota": quota})),
            document("Policy", json!({"name": "images"}), json!({"rules": [rule]})),
        ] {
            simulation.apply(&text, &[]).await.unwrap();
        }
        let (random, (app, database, fractals, inline)) = (StdRng::seed_from_u64(seed), Default::default());
        let mut game = Self { simulation, random, published: 0, app, database, fractals, inline };
        game.new_versions().await.unwrap();
        game
    }

    async fn publish(&mut self, name: &str, spec: Value) -> Result<String, Refusal> {
        self.published += 1;
        let version = format!("{}.0.0", self.published);
        let metadata = json!({"group": "platform", "name": name, "version": version});
        self.simulation.apply(&document("Fractal", metadata, spec), &[]).await?;
        Ok(format!("platform/{name}@{version}"))
    }

    async fn new_versions(&mut self) -> Result<(), Refusal> {
        let yaml = |text: String| SourceFile { name: String::new(), text }.value().unwrap();
        let (replicas, gib, workloads) =
            (self.random.random_range(2..6), self.random.random_range(5..9), self.random.random_range(3..6));
        self.app = (self.publish("app", yaml(APP.replace("BOUND", &format!("{replicas}")))).await?, replicas);
        self.database = (self.publish("db", yaml(DATABASE.replace("BOUND", &format!("{gib}")))).await?, gib);
        let shop = SHOP
            .replace("APP", &self.app.0)
            .replace("DATABASE", &self.database.0)
            .replace("COUNT", &at_most(workloads));
        let name = self.publish("shop", yaml(shop)).await?;
        self.fractals.insert(name, Promise { replicas, gib, workloads, most_input_replicas: 9, ..Promise::default() });
        Ok(())
    }

    /// It tries to widen as often as to narrow. The promise only ever narrows.
    async fn specialise(&mut self) -> Result<(), Refusal> {
        let (parent, mut promise) = self.any_fractal();
        let (mut spec, number) = (json!({"extends": {"fractal": parent}}), self.random.random_range(1..6));
        match self.random.random_range(0..6) {
            0 | 1 => {
                spec["extends"]["inputs"] = json!({"replicas": number.min(2)});
                promise.fixed_replicas = promise.fixed_replicas.or(Some(number.min(2)));
            }
            2 => {
                spec["interface"] = json!({"inputs": {"replicas": {"maximum": number}}});
                promise.most_input_replicas = promise.most_input_replicas.min(number);
            }
            3 => {
                spec["blueprint"] =
                    json!({"rules": [{"check": at_most(number as usize + 1), "message": "Too many workloads."}]});
                promise.workloads = promise.workloads.min(number as usize + 1);
            }
            4 => {
                let open = OPERATIONS.into_iter().filter(|name| !promise.withheld.contains(name));
                let withheld = Vec::from_iter(open.filter(|_| self.random.random_bool(0.6)));
                spec["extends"]["withoutOperations"] = json!(withheld);
                promise.withheld.extend(withheld);
            }
            _ => spec["extends"]["operations"] = json!([self.operation()]),
        }
        let name = self.publish("special", spec).await?;
        self.fractals.insert(name, promise);
        Ok(())
    }

    fn any_fractal(&mut self) -> (String, Promise) {
        let recent = self.fractals.iter().filter(|(name, _)| name.contains(&format!("@{}.", self.published)));
        let (name, promise) =
            self.fractals.iter().chain(recent.cycle().take(self.fractals.len())).choose(&mut self.random).unwrap();
        (name.clone(), promise.clone())
    }

    fn image(&mut self) -> String {
        format!("{}app", if self.random.random_bool(0.85) { REGISTRY } else { "elsewhere/" })
    }

    fn operation(&mut self) -> Value {
        let (name, image) = (*OPERATIONS.choose(&mut self.random).unwrap(), self.image());
        let of =
            ["web", "web", "web", "web", "pool", "pool.a", "x-web", "x-pool", "web.server"].choose(&mut self.random);
        let (to, access) = (self.random.random_range(1..7), ["read", "write", "readWrite"].choose(&mut self.random));
        let arguments = match name {
            "scale" | "resize" => json!({"of": of, "to": to}),
            "add" => json!({"of": of, "to": to, "image": image}),
            "tune" | "remove" => json!({"of": of}),
            "grow" => json!({"to": to + 3}),
            "connect" => json!({"access": access}),
            _ => json!({}),
        };
        json!({"name": name, "arguments": arguments})
    }

    /// A new system, or a new version, new inputs or a new list for one that exists.
    async fn instantiate(&mut self, name: &str) -> Result<(), Refusal> {
        let (fractal, promise) = self.any_fractal();
        let pool = &["a", "b", "c"][..self.random.random_range(0..3)];
        let mut inputs = json!({"image": self.image(), "gib": self.random.random_range(3..7), "pool": pool});
        if promise.fixed_replicas.is_none() || self.random.random_bool(0.2) {
            inputs["replicas"] = json!(self.random.random_range(1..5));
        }
        let mut spec = json!({"fractal": fractal, "environment": "ocp", "inputs": inputs});
        if self.random.random_bool(0.5) {
            spec["operations"] = Value::from_iter((0..self.random.random_range(0..2)).map(|_| self.operation()));
        }
        self.simulation
            .apply(&document("LiveSystem", json!({"group": "shop", "name": name}), spec), &["db.server"])
            .await
            .map(drop)
    }

    /// A Blueprint of its own that nests the Atom, and runs its operations.
    async fn improvise(&mut self, name: &str) -> Result<(), Refusal> {
        let runs = [
            json!({"name": "scale", "arguments": {"to": self.random.random_range(1..7)}}),
            json!({"name": "tune", "arguments": {"of": "server"}}),
        ];
        let web = json!({"fractal": self.app.0, "inputs": {"image": self.image()}, "operations": [runs.choose(&mut self.random)]});
        let spec = json!({"blueprint": {"components": {"web": web}}, "environment": "ocp", "operations": []});
        self.simulation
            .apply(&document("LiveSystem", json!({"group": "shop", "name": name}), spec), &["db.server"])
            .await?;
        self.inline.insert(name.to_owned(), Promise { replicas: self.app.1, workloads: 1, ..Promise::default() });
        Ok(())
    }

    async fn step(&mut self) -> Result<(), Refusal> {
        let (control, options) = (self.simulation.control(), confirming(&["db.server"]));
        let name = format!("s{}", self.random.random_range(0..QUOTA_SYSTEMS + 1));
        let full_name = format!("shop/{name}");
        match self.random.random_range(0..40) {
            0 => self.new_versions().await,
            1..=3 => self.specialise().await,
            4..=15 => self.instantiate(&name).await,
            16 => self.improvise(&name).await,
            17 => control.delete(ADMIN, Kind::LiveSystem, &full_name, &options).await.map(drop),
            18 | 19 => control.undo(ADMIN, &full_name, &Undo { operation: None, options }).await.map(drop),
            _ => {
                let run = self.operation();
                let (operation, arguments) =
                    (run["name"].as_str().unwrap().to_owned(), run["arguments"].as_object().unwrap().clone());
                control.run(ADMIN, &full_name, &Run { operation, arguments, options }).await.map(drop)
            }
        }
    }

    async fn records(&self) -> Vec<Value> {
        let stored = self.simulation.store.snapshot().await.unwrap().scan("system/").await.unwrap();
        stored.iter().map(|entry| serde_json::from_slice(&entry.value).unwrap()).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_that_is_accepted_breaks_a_rule() {
    const GUARDS: [&str; 10] = [
        "Too many replicas",
        "Too large",
        "Too many workloads",
        "Foreign image",
        "`env` of",
        "`replicas` of `web",
        "gives only `read`",
        "has no operation",
        "quota of storage",
        "quota of systems",
    ];
    let (mut accepted, mut met) = (0, BTreeSet::new());
    let seeds = variable("FRACTAL_SEEDS").unwrap_or(10);
    for seed in 0..seeds {
        let mut game = Game::start(seed).await;
        for step in 0..STEPS {
            let before = game.records().await;
            let outcome = game.step().await;
            let records = game.records().await;
            if let Err(refusal) = outcome {
                assert_eq!(records, before, "seed {seed}, step {step}");
                met.extend(
                    GUARDS
                        .iter()
                        .filter(|guard| refusal.diagnostics.iter().any(|error| error.message.contains(**guard))),
                );
                continue;
            }
            accepted += usize::from(records != before);
            assert!(oracle::is_within_quota(&records), "seed {seed}, step {step} broke the quota");
            for record in &records {
                let document = &record["document"];
                let promise = match document["spec"]["fractal"].as_str() {
                    Some(fractal) => &game.fractals[fractal],
                    None => &game.inline[document["metadata"]["name"].as_str().unwrap()],
                };
                let broken = oracle::broken(record, promise);
                assert!(broken.is_empty(), "seed {seed}, step {step} broke {broken:?}\n{promise:?}\n{document:#}");
            }
        }
    }
    // Else the game has stopped reaching what it is about.
    assert!(accepted >= seeds as usize * 10, "only {accepted} changes were accepted");
    assert_eq!(met, BTreeSet::from_iter(&GUARDS));
}
