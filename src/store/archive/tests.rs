use futures::{TryStreamExt, stream};

use super::*;
use crate::{
    model::api::Kind,
    store::{Commit, Embedded, Store, contents},
};

/// With `count` records and as many audit entries, of which the first is pruned.
async fn store(count: usize) -> Embedded {
    let store = Embedded::in_memory().unwrap();
    let entry =
        |n| AuditEntry::new(Timestamp::UNIX_EPOCH, "a".into(), "created", Kind::Policy, format!("p{n}"), "é".into());
    let writes = (0..count).map(|n| (format!("key/{n}"), Some(format!("\"é\\n{n}\"").into_bytes()))).collect();
    store.commit(Commit { writes, audit: (0..count).map(entry).collect(), ..Commit::default() }).await.unwrap();
    store.commit(Commit { forget_audit_through: Some(1), ..Commit::default() }).await.unwrap();
    store
}

async fn pieces(store: &Embedded) -> Vec<Piece> {
    contents(store.snapshot().await.unwrap()).try_collect().await.unwrap()
}

async fn backup(store: &Embedded) -> Vec<u8> {
    let header = Header::new(Uuid::nil(), Timestamp::UNIX_EPOCH);
    write(header, contents(store.snapshot().await.unwrap())).try_concat().await.unwrap()
}

async fn restore(bytes: &[u8], store: &Embedded) -> Result<(), StoreError> {
    store.fill(stream::iter(Reader::open(bytes)?).boxed()).await
}

fn edited(backup: &[u8], edit: impl FnOnce(String) -> String) -> Vec<u8> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(edit(std::io::read_to_string(MultiGzDecoder::new(backup)).unwrap()).as_bytes()).unwrap();
    gzip.finish().unwrap()
}

#[tokio::test]
async fn a_backup_holds_its_snapshot_whatever_is_committed_while_it_is_read() {
    let (original, copy) = (store(2 * PAGE + 3).await, Embedded::in_memory().unwrap());
    let before = pieces(&original).await;
    let header = Header::new(Uuid::nil(), Timestamp::UNIX_EPOCH);
    let (mut chunks, mut bytes) = (write(header, contents(original.snapshot().await.unwrap())), Vec::new());
    while let Some(chunk) = chunks.try_next().await.unwrap() {
        bytes.extend(chunk);
        let writes = vec![("key/99".to_owned(), None), ("later".to_owned(), Some(b"1".to_vec()))];
        original.commit(Commit { writes, ..Commit::default() }).await.unwrap();
    }
    let summary = Reader::open(&bytes[..]).unwrap().verify().unwrap();
    assert_eq!((summary.records, summary.audit_entries), (2 * PAGE + 3, 2 * PAGE + 2));
    restore(&bytes, &copy).await.unwrap();
    assert_eq!(pieces(&copy).await, before);
    assert_eq!(copy.snapshot().await.unwrap().changes(1).await.unwrap(), None);
    assert!(matches!(restore(&bytes, &copy).await, Err(StoreError::NotEmpty)));
}

#[tokio::test]
async fn a_backup_that_is_cut_short_or_edited_anywhere_restores_nothing() {
    let (whole, copy) = (backup(&store(3).await).await, Embedded::in_memory().unwrap());
    let flipped =
        |at: usize| Vec::from_iter(whole.iter().enumerate().map(|(n, byte)| if n == at { !byte } else { *byte }));
    let without = |at: usize| {
        edited(&whole, |text| text.split_inclusive('\n').enumerate().filter(|it| it.0 != at).map(|it| it.1).collect())
    };
    let mut broken = vec![edited(&whole, |text| text.replace("key/1", "key/7")), [&whole[..], &whole].concat()];
    broken.extend((0..whole.len()).map(|length| whole[..length].to_vec()));
    // The first ten bytes are gzip's header, most of which means nothing.
    broken.extend((10..whole.len()).step_by(7).map(flipped));
    broken.extend((0..8).map(without));
    for bytes in broken {
        assert!(matches!(restore(&bytes, &copy).await, Err(StoreError::Contents(_))), "{bytes:?}");
    }
    assert_eq!(pieces(&copy).await, [Piece::End { revision: 0, head: Head::default() }]);
    restore(&whole, &copy).await.unwrap();
}

#[tokio::test]
async fn a_backup_of_a_later_format_names_the_release_to_use() {
    let whole = backup(&store(2).await).await;
    for field in ["format", "storeFormat"] {
        let later = edited(&whole, |text| text.replacen(&format!("\"{field}\":"), &format!("\"{field}\":9"), 1));
        let refusal = Reader::open(&later[..]).err().unwrap().to_string();
        assert!(
            refusal.contains(&format!("`{field}` is 9")) && refusal.contains(env!("CARGO_PKG_VERSION")),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_backup_that_unpacks_to_much_is_read_a_little_at_a_time() {
    let store = Embedded::in_memory().unwrap();
    let writes = (0..6).map(|n| (n.to_string(), Some(vec![b'1'; 1 << 20]))).collect();
    store.commit(Commit { writes, ..Commit::default() }).await.unwrap();
    let bytes = backup(&store).await;
    let records = |piece| if let Ok(Piece::Entries(entries)) = piece { entries.len() } else { 0 };
    assert_eq!(Vec::from_iter(Reader::open(&bytes[..]).unwrap().map(records)), [4, 2, 0]);
    let padded = edited(&backup(&self::store(1).await).await, |text| " ".repeat(1 << 17) + &text);
    assert!(Reader::open(&padded[..]).is_err());
}

#[tokio::test]
async fn a_revision_that_cannot_be_counted_on_from_is_refused() {
    let end = Piece::End { revision: u64::MAX, head: Head::default() };
    let header = Header::new(Uuid::nil(), Timestamp::UNIX_EPOCH);
    let bytes: Vec<u8> = write(header, stream::iter([Ok(end)]).boxed()).try_concat().await.unwrap();
    let refusal = restore(&bytes, &Embedded::in_memory().unwrap()).await.unwrap_err();
    assert!(refusal.to_string().contains("no store reaches"), "{refusal}");
}
