//! How fast input past a limit is refused.

use std::time::Duration;

use crate::{
    support::{Site, past_limits},
    systems::timed,
    table::Table,
};

pub fn measure(table: &mut Table) {
    let site = Site::start();
    for (limit, text, expected) in past_limits() {
        let sample = |_| timed(|| assert!(site.try_apply(&text, "").refused().contains(expected)));
        table.time(format!("Past the limit on {limit}"), (0..20).map(sample).max().unwrap(), Duration::from_secs(1));
    }
}
