//! A signed archive, damaged at each of its layers. None may open to anything but what was signed.

use std::io::Read;

use super::{
    tests::{keys, open_bytes, sample},
    *,
};
use crate::fuzz::{self, gzipped};

const WORDS: [&str; 9] = ["../", "/", "top", "77777777777", "ustar", "L", "x", "  ", "a.txt"];

fn tar_of(files: &Files) -> Vec<u8> {
    let mut tar = Vec::new();
    flate2::read::GzDecoder::new(&pack("top", files).unwrap()[..]).read_to_end(&mut tar).unwrap();
    tar
}

#[test]
fn archives() {
    let (private, public) = keys();
    let signed = with_signature(sample(), &private).unwrap();
    fuzz::run(400, &[pack("top", &signed).unwrap(), tar_of(&signed)], &WORDS, |input| {
        let mut archive = input.to_vec();
        if !archive.starts_with(&[0x1f, 0x8b]) {
            // With its checksum put right, a damaged header is read on.
            for block in archive.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
                let mut header = tar::Header::from_byte_slice(block).clone();
                header.set_cksum();
                block.copy_from_slice(header.as_bytes());
            }
            archive = gzipped(&archive);
        }
        open_bytes(&archive, &public, Purpose::Load).inspect(|files| assert_eq!(*files, sample())).is_ok()
    });
}

#[test]
fn lists_of_sums_past_their_signature() {
    let (private, public) = keys();
    let signed = with_signature(sample(), &private).unwrap();
    fuzz::run(200, &[&signed[SUMS]], &WORDS, |input| {
        let mut files = signed.clone();
        files.extend([(SUMS.to_owned(), input.to_vec()), (SIGNATURE.to_owned(), private.sign(input).unwrap())]);
        let opened = open_bytes(&pack("top", &files).unwrap(), &public, Purpose::Load);
        opened.inspect(|files| assert_eq!(*files, sample())).is_ok()
    });
}
