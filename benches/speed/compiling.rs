//! How compiling grows with the number of components.

use std::time::Duration;

use crate::{
    support::{
        document,
        site::{fractald, run},
    },
    systems::timed,
    table::{Table, percentiles, shown},
};

const ROUNDS: usize = 9;
/// In one request, so that compiling outweighs starting the process.
const SYSTEMS: usize = 19;

/// One database, and workloads that each link to it and to the one before.
fn flat(components: usize) -> String {
    let workload = |n: usize| {
        let before = if n > 1 { format!(", {{to: w{}, kind: network}}", n - 1) } else { String::new() };
        format!(
            ", w{n}: {{type: CustomWorkloads.Workload, parameters: {{image: a, port: 80}}, links: [{{to: db, kind: storage}}{before}]}}"
        )
    };
    format!("db: {{type: Storage.RelationalDbms}}{}", String::from_iter((1..components).map(workload)))
}

/// One database, and a repeated Molecule around an Atom that has rules.
fn nested(components: usize) -> String {
    let keys = Vec::from_iter((1..components).map(|n| format!("k{n}"))).join(", ");
    format!(
        "db: {{fractal: starter/postgresql@1.0.0}}, web: {{fractal: starter/web-tier@1.0.0, forEach: [{keys}], \
         inputs: {{image: 'a:${{each.key}}'}}, imports: {{database: db}}}}"
    )
}

fn median(components: &str) -> Duration {
    let system = |n| document("LiveSystem", &format!("group: g, name: s{n}"), "fractal: g/f@1.0.0, environment: e");
    let text = document("Environment", "name: e", "provider: OpenShift, groups: [g]")
        + &document(
            "Fractal",
            "group: g, name: f, version: 1.0.0",
            &format!("blueprint: {{components: {{{components}}}}}"),
        )
        + &String::from_iter((0..SYSTEMS).map(system));
    let validate = || drop(run(fractald(&std::env::temp_dir()).args(["validate", "-f", "-"]), text.as_bytes()).ok());
    percentiles((0..ROUNDS).map(|_| timed(validate)).collect(), [50])[0]
}

pub fn measure(table: &mut Table) {
    for (what, shape) in [("Linked resources", flat as fn(usize) -> String), ("Nested Fractals", nested)] {
        // What does not grow is taken off, since it would flatter the ratio.
        let fixed = median(&shape(1));
        let [small, large] = [100, 1_000].map(|size| median(&shape(size)).saturating_sub(fixed) / SYSTEMS as u32);
        table.note(format!("{what}: 100 and 1,000 components"), format!("{}, {}", shown(small), shown(large)));
        table.ratio(format!("{what}: growth"), large.div_duration_f64(small), 15.0);
    }
}
