//! Time and randomness, injected so that a seed can replay a run.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;

#[async_trait]
pub trait Environment: Send + Sync {
    /// Milliseconds since 1970. No promise rests on it: it may jump, and differ between machines.
    fn now_ms(&self) -> i64;

    fn random(&self) -> u64;

    async fn sleep_ms(&self, ms: u64);
}

pub struct SystemEnvironment;

#[async_trait]
#[expect(clippy::disallowed_methods, reason = "this is the one place that reads the real clock")]
impl Environment for SystemEnvironment {
    fn now_ms(&self) -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
    }

    /// Each `RandomState` has new keys, which start from the operating system's entropy.
    fn random(&self) -> u64 {
        RandomState::new().hash_one(0u8)
    }

    async fn sleep_ms(&self, ms: u64) {
        tokio::time::sleep(Duration::from_millis(ms)).await;
    }
}

/// Waits a random time that doubles with each attempt, up to about a second, so that rivals drift apart.
pub async fn back_off(environment: &dyn Environment, attempt: u32) {
    environment.sleep_ms(environment.random() % (8 << attempt.min(7))).await;
}
