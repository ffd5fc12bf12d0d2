//! What PostgreSQL stores in place of a password: a SCRAM-SHA-256 verifier (RFC 5802, RFC 7677).

use std::{collections::BTreeMap, num::NonZeroU32, sync::Mutex};

use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::{Engine, engine::general_purpose::STANDARD};

use crate::model::secret::Secret;

/// PostgreSQL's own default.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).unwrap();
const MOST_REMEMBERED: usize = 20_000;

/// The text for `ALTER ROLE … PASSWORD`. Nobody can log in with it.
///
/// `password` must be a generated one. That is ASCII, which SASLprep leaves as it is, and is too long to
/// guess, so the salt can derive from it: the same password always gives the same text.
pub fn verifier(password: &Secret) -> String {
    // Deriving is slow by design, and every look at a database needs its verifiers.
    static KNOWN: Mutex<BTreeMap<Vec<u8>, String>> = Mutex::new(BTreeMap::new());
    let salt = sign(password.expose().as_bytes(), "fractald scram salt");
    let mut known = KNOWN.lock().expect("no holder of this lock panics");
    if known.len() >= MOST_REMEMBERED {
        known.clear();
    }
    known.entry(salt.as_ref().to_vec()).or_insert_with(|| derive(password, &salt.as_ref()[..16])).clone()
}

fn derive(password: &Secret, salt: &[u8]) -> String {
    let mut key = [0; 32];
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ITERATIONS, salt, password.expose().as_bytes(), &mut key);
    let stored = STANDARD.encode(digest::digest(&digest::SHA256, sign(&key, "Client Key").as_ref()));
    let server = STANDARD.encode(sign(&key, "Server Key"));
    format!("SCRAM-SHA-256${ITERATIONS}:{}${stored}:{server}", STANDARD.encode(salt))
}

fn sign(key: &[u8], text: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_password_always_gives_the_same_verifier() {
        // The value is from Python's hashlib.
        let expected = "SCRAM-SHA-256$4096:4WIk+P1Ime7apkpuLhghKg==$Q7y5al7dvDFX3oHcIQg28Cme0E2y9sfeRPLuDnUqLY4=:fTM4GC3XGaczmdFrYCIBd4uOdtzWawl2SEluoAO3lCw=";
        assert_eq!(verifier(&"b9ccada43b1d7f6ed1b5645c4748b003".to_owned().into()), expected);
    }
}
