//! Time and randomness are handed in, so that a whole install can run on virtual time from a seed.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use rand::{Rng, rngs::StdRng};

/// The calendar time. Waiting uses tokio's timer, which a test can pause.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub fn system_clock() -> Clock {
    Arc::new(Timestamp::now)
}

/// A cryptographic generator.
pub struct Random(Mutex<StdRng>);

impl Random {
    pub fn from_os() -> Self {
        Self(Mutex::new(rand::make_rng()))
    }

    #[cfg(test)]
    pub fn seeded(seed: u64) -> Self {
        Self(Mutex::new(rand::SeedableRng::seed_from_u64(seed)))
    }

    pub fn bytes<const N: usize>(&self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.lock().expect("filling bytes does not panic").fill_bytes(&mut bytes);
        bytes
    }

    pub fn uuid(&self) -> uuid::Uuid {
        uuid::Builder::from_random_bytes(self.bytes()).into_uuid()
    }
}
