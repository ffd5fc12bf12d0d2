use std::io::Write;

use tar::{EntryType, Header};

use super::*;
use crate::fuzz::gzipped;

pub(super) fn keys() -> (SigningKey, VerifyingKey) {
    let pair = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    (SigningKey::from_pem(&pair.serialize_pem()).unwrap(), VerifyingKey::from_pem(&pair.public_key_pem()).unwrap())
}

pub(super) fn sample() -> Files {
    Files::from([("a.txt".to_owned(), b"one".to_vec()), ("deep/b.txt".to_owned(), b"two".to_vec())])
}

pub(super) fn open_bytes(archive: &[u8], key: &VerifyingKey, purpose: Purpose) -> Result<Files, String> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(archive).unwrap();
    open(file.path(), key, purpose).map(|verified| verified.files)
}

/// A header alone, which a careful writer would not write.
fn header(path: &str, kind: EntryType, mode: u32, size: u64) -> Vec<u8> {
    let mut header = Header::new_ustar();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn what_was_signed_opens_with_its_key_alone() {
    let ((private, public), (_, other)) = (keys(), keys());
    let archive = seal("top", sample(), &private).unwrap();
    assert_eq!(open_bytes(&archive, &public, Purpose::Load).unwrap(), sample());
    assert!(open_bytes(&archive, &public, Purpose::Check).unwrap().values().all(Vec::is_empty));
    assert!(open_bytes(&archive, &other, Purpose::Load).unwrap_err().contains("did not sign it"));
}

#[test]
fn any_change_after_signing_is_refused() {
    let (private, public) = keys();
    let forged = with_signature(Files::from([("a.txt".to_owned(), b"1".to_vec())]), &keys().0).unwrap();
    for (name, content, refusal) in [
        ("a.txt", Some(&b"1"[..]), "a.txt was changed"),
        ("deep/c.txt", Some(&b""[..]), "deep/c.txt was added"),
        ("deep/b.txt", None, "deep/b.txt is missing"),
        (SUMS, Some(&forged[SUMS][..]), "did not sign it"),
        (SIGNATURE, Some(&b""[..]), "did not sign it"),
        (SIGNATURE, None, "it is not signed"),
        (SUMS, None, "neither a release nor a bundle"),
    ] {
        let mut files = with_signature(sample(), &private).unwrap();
        files.remove(name);
        files.extend(content.map(|content| (name.to_owned(), content.to_vec())));
        for purpose in [Purpose::Check, Purpose::Load] {
            let found = open_bytes(&pack("top", &files).unwrap(), &public, purpose).unwrap_err();
            assert!(found.contains(refusal), "{found}");
        }
    }
}

#[test]
fn a_good_archive_with_a_hostile_entry_is_refused() {
    let (private, public) = keys();
    let good = seal("top", sample(), &private).unwrap();
    let file = |path| header(path, EntryType::Regular, 0o644, 0);
    let special = |kind| header("top/x", kind, 0o644, 0);
    for (hostile, refusal) in [
        (file("top/../../etc/passwd"), "not a plain relative path"),
        (file("/etc/passwd"), "not a plain relative path"),
        (file("top/\x1b[2J"), "not a plain relative path"),
        (file("top/./a.txt"), "not a plain relative path"),
        (file("other/a"), "outside the archive's one directory"),
        (file("top"), "outside the archive's one directory"),
        (file("top/a.txt"), "a.txt is in it twice"),
        (special(EntryType::Symlink), "not a plain file"),
        (special(EntryType::Link), "not a plain file"),
        (special(EntryType::Char), "not a plain file"),
        (header("top/x", EntryType::XHeader, 0o644, 1 << 32), "not a plain file"),
        (header("top/x", EntryType::GNULongName, 0o644, 1 << 32), "not a plain file"),
        (header("top/x/", EntryType::Directory, 0o755, 512), "not a plain"),
        (header("top/x", EntryType::Regular, 0o4755, 0), "at most mode 755"),
        (header("top/x", EntryType::Regular, 0o644, 9 << 20), "limit of 8 MiB"),
        (header("top/x/", EntryType::Directory, 0o755, 0).repeat(10_001), "limit of 10000 entries"),
    ] {
        let found = open_bytes(&[gzipped(&hostile), good.clone()].concat(), &public, Purpose::Load).unwrap_err();
        assert!(found.contains(refusal), "wanted `{refusal}`, found `{found}`");
    }
    for (archive, refusal) in [
        ([good.clone(), gzipped(&file("top/late"))].concat(), "follows the end"),
        (gzipped(&header("top/x", EntryType::Regular, 0o644, 5 << 30)), "limit of 4096 MiB"),
        (gzipped(&header("top/x", EntryType::Regular, 0o644, 5)), "x is cut short"),
        (good[..good.len() - 4].to_vec(), "cut short"),
        (b"kind: Fractal, and no archive".to_vec(), "no gzipped tar archive"),
    ] {
        let found = open_bytes(&archive, &public, Purpose::Check).unwrap_err();
        assert!(found.contains(refusal), "wanted `{refusal}`, found `{found}`");
    }
}

#[test]
fn an_unpacked_directory_is_checked_as_its_archive_is() {
    let ((private, public), directory) = (keys(), tempfile::tempdir().unwrap());
    let top = directory.path();
    std::fs::create_dir(top.join("deep")).unwrap();
    for (name, content) in with_signature(sample(), &private).unwrap() {
        std::fs::write(top.join(name), content).unwrap();
    }
    let check = || open(top, &public, Purpose::Load).map(|verified| verified.files);
    assert_eq!(check().unwrap(), sample());
    std::fs::write(top.join("deep/b.txt"), "2").unwrap();
    assert!(check().unwrap_err().contains("deep/b.txt was changed"));
    std::os::unix::fs::symlink("a.txt", top.join("link")).unwrap();
    assert!(check().unwrap_err().contains("link is not a plain file"));
}

#[test]
fn a_key_of_another_kind_is_refused_with_the_way_to_a_right_one() {
    let right = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    assert!(VerifyingKey::from_pem(&right.serialize_pem()).is_err());
    assert!(SigningKey::from_pem(&right.public_key_pem()).is_err());
    for algorithm in [&rcgen::PKCS_ED25519, &rcgen::PKCS_ECDSA_P384_SHA384] {
        let wrong = rcgen::KeyPair::generate_for(algorithm).unwrap();
        assert!(SigningKey::from_pem(&wrong.serialize_pem()).err().unwrap().to_string().contains("openssl genpkey"));
        assert!(VerifyingKey::from_pem(&wrong.public_key_pem()).err().unwrap().to_string().contains("-pubout"));
    }
}
