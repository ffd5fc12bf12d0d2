use super::*;

fn put(key: &str, reads: Vec<Read>) -> Commit {
    Commit { reads, writes: vec![(key.to_owned(), Some(b"1".to_vec()))], audit: Vec::new() }
}

#[tokio::test]
async fn of_concurrent_commits_on_one_read_exactly_one_wins_and_it_lasts() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let store = Embedded::open(&path).unwrap();
    let racers = (0..20).map(|_| store.commit(put("a", vec![Read::Key { key: "a".into(), revision: None }])));
    let won: Vec<_> = futures::future::join_all(racers).await.into_iter().filter_map(Result::unwrap).collect();
    assert_eq!(won, [1]);
    assert!(matches!(Embedded::open(&path), Err(StoreError::InUse)));
    drop(store);
    let reopened = Embedded::open(&path).unwrap();
    assert_eq!(reopened.snapshot().await.unwrap().get("a").await.unwrap().unwrap().revision, 1);
}

#[tokio::test]
async fn a_scan_conflicts_with_any_change_under_its_prefix_and_no_other() {
    let store = Embedded::in_memory().unwrap();
    let delete = Commit { writes: vec![("p/a".to_owned(), None)], ..Commit::default() };
    for (meanwhile, conflicts) in
        [(put("p/a", vec![]), true), (put("p/b", vec![]), true), (delete, true), (put("q", vec![]), false)]
    {
        let snapshot = store.snapshot().await.unwrap();
        store.commit(meanwhile).await.unwrap();
        let read = Read::prefix("p/", &snapshot.scan("p/").await.unwrap());
        assert_eq!(store.commit(put("x", vec![read])).await.unwrap().is_none(), conflicts);
    }
}

#[tokio::test]
async fn the_log_gives_changes_in_order_or_says_that_it_cannot() {
    let store = Embedded::in_memory().unwrap();
    let last = tables::LOG_LENGTH + 5;
    for revision in 1..=last {
        store.commit(put(&revision.to_string(), vec![])).await.unwrap();
    }
    let snapshot = store.snapshot().await.unwrap();
    assert_eq!(snapshot.changes(5).await.unwrap(), Some((6..=last).map(|revision| revision.to_string()).collect()));
    assert_eq!(snapshot.changes(4).await.unwrap(), None);
    assert_eq!(snapshot.changes(last + 1).await.unwrap(), None);
}

#[test]
fn a_store_of_a_later_format_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let database = redb::Database::create(&path).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(tables::META).unwrap().insert("format", tables::FORMAT + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    assert!(matches!(Embedded::open(&path), Err(StoreError::Newer { .. })));
}
