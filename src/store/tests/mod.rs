mod embedded;
#[allow(dead_code, reason = "the integration tests use the rest")]
#[path = "../../../tests/it/support/lab.rs"]
mod lab;
mod postgres;
mod suite;

use super::*;

#[tokio::test]
async fn the_store_of_the_simulation_passes_the_suite() {
    suite::run(async || Memory::default()).await;
}

fn put(key: &str, reads: Vec<Read>) -> Commit {
    Commit { reads, writes: vec![(key.to_owned(), Some(b"1".to_vec()))], ..Commit::default() }
}
