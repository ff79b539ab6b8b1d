//! Short-lived text that a later request picks up, perhaps through another replica.

use std::{sync::Arc, time::Duration};

use moka::future::Cache;
use sha2::{Digest, Sha256};

use super::{Redis, RedisDown};

const MAX_BYTES: u64 = 64 << 20;

pub(crate) struct Stash {
    kind: &'static str,
    life: Duration,
    /// Each text, and whether Redis has it too.
    local: Cache<[u8; 32], (String, bool)>,
    redis: Option<Arc<Redis>>,
}

impl Stash {
    pub(crate) fn new(kind: &'static str, life: Duration, redis: Option<Arc<Redis>>) -> Self {
        let weigh = |_: &[u8; 32], (text, _): &(String, bool)| u32::try_from(text.len() + 256).unwrap_or(u32::MAX);
        // LRU admits every new entry, and the newest is the one that will be asked for.
        let local = Cache::builder().eviction_policy(moka::policy::EvictionPolicy::lru());
        Self { kind, life, local: local.max_capacity(MAX_BYTES).weigher(weigh).time_to_live(life).build(), redis }
    }

    /// An error means that only this instance has the text.
    pub(crate) async fn put(&self, name: &str, text: String) -> Result<(), RedisDown> {
        let shared = match &self.redis {
            Some(redis) => redis.put(self.kind, name, &text, self.life).await,
            None => Ok(()),
        };
        self.local.insert(Sha256::digest(name).into(), (text, shared.is_ok())).await;
        shared
    }

    /// Redis may have a later text from another replica, or an earlier one if this instance's never reached it.
    pub(crate) async fn get(&self, name: &str) -> Option<String> {
        let local = self.local.get::<[u8; 32]>(&Sha256::digest(name).into()).await;
        if let Some(redis) = self.redis.as_ref().filter(|_| !matches!(local, Some((_, false))))
            && let Ok(Some(text)) = redis.get(self.kind, name).await
        {
            return Some(text);
        }
        local.map(|(text, _)| text)
    }
}
