//! State that instances share through Redis. Everything that uses it falls back to local state when Redis is down.

mod stash;

use std::{
    num::NonZeroU32,
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, Instant},
};

use redis::{
    AsyncCommands, RedisResult, Script,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
pub(crate) use stash::Stash;

use tokio::time::{sleep, timeout};

use crate::{breaker::Breaker, config, sync::lock, text::hex};

const HEALTH_INTERVAL: Duration = Duration::from_millis(500);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// The generic cell rate algorithm on Redis's clock. Gives 0, or the microseconds to wait.
static THROTTLE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time = redis.call('TIME')
         local now = time[1] * 1e6 + time[2]
         local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + math.floor(6e7 / ARGV[1])
         if full_at - now > 6e7 then return full_at - now - 6e7 end
         redis.call('SET', KEYS[1], string.format('%.0f', full_at), 'PX', 60000)
         return 0",
    )
});

pub(crate) struct Redis {
    pub breaker: Arc<Breaker>,
    client: redis::Client,
    /// The connection, and when it was made.
    connection: Mutex<(ConnectionManager, Instant)>,
    prefix: String,
    timeout: Duration,
}

/// Redis is down or late. The cause has been logged.
#[derive(Debug)]
pub(crate) struct RedisDown;

impl Redis {
    /// `None` if no Redis is configured. Connects on first use, and again after each failure.
    pub(crate) fn new(settings: &config::Redis) -> RedisResult<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let client = redis::Client::open(url.expose())?;
        Ok(Some(Self {
            breaker: Breaker::new("redis"),
            connection: Mutex::new((connect(&client)?, Instant::now())),
            client,
            prefix: settings.prefix.clone(),
            timeout: settings.timeout_ms.duration(),
        }))
    }

    /// A value that another version wrote in another shape counts as absent.
    pub(crate) async fn get<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<Option<T>, RedisDown> {
        let stored: Option<Vec<u8>> = self.call(self.connection().get(self.key(kind, name))).await?;
        Ok(stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    pub(crate) async fn put(
        &self,
        kind: &str,
        name: &str,
        value: &impl Serialize,
        life: Duration,
    ) -> Result<(), RedisDown> {
        let bytes = serde_json::to_vec(value).map_err(|_| RedisDown)?;
        self.call(self.connection().pset_ex(self.key(kind, name), bytes, life.as_millis() as u64)).await
    }

    /// Counts a request against a rate that all replicas share. Gives the time to wait if it is over it.
    pub(crate) async fn throttle(&self, name: &str, per_minute: NonZeroU32) -> Result<Option<Duration>, RedisDown> {
        let mut script = THROTTLE.key(self.key("rate", name));
        let wait = self.call(script.arg(per_minute.get()).invoke_async(&mut self.connection())).await?;
        Ok(Some(Duration::from_micros(wait)).filter(|wait| !wait.is_zero()))
    }

    /// Writes under several keys. A replica refuses them all, and a cluster's node those that are not its own.
    pub(crate) async fn check(&self) -> RedisResult<()> {
        for name in ["a", "b", "c", "d", "e", "f", "g", "h"] {
            self.connection().pset_ex::<_, _, ()>(self.key("check", name), "", 1000).await?;
        }
        Ok(())
    }

    /// Publishes this instance's outages and applies those of other instances. Never returns.
    pub(crate) async fn share_health(&self, breakers: &[Arc<Breaker>]) {
        loop {
            // A failed connection stays cached until the next command, so the breaker's one trial would fail too.
            if self.breaker.outage().is_some() {
                match timeout(CONNECT_TIMEOUT, self.check()).await {
                    Ok(Ok(())) => self.breaker.succeed(),
                    _ => self.reconnect(),
                }
            }
            for breaker in breakers.iter().filter(|breaker| !Arc::ptr_eq(breaker, &self.breaker)) {
                if let Some(outage) = breaker.outage() {
                    let _ = self.put("outage", &breaker.name, &outage, HEALTH_INTERVAL * 3).await;
                } else if let Ok(Some(outage)) = self.get("outage", &breaker.name).await {
                    breaker.hear_of(outage);
                }
            }
            sleep(HEALTH_INTERVAL).await;
        }
    }

    async fn call<T>(&self, command: impl Future<Output = RedisResult<T>>) -> Result<T, RedisDown> {
        self.breaker.call(self.timeout, command).await.ok_or(RedisDown).inspect_err(|_| self.reconnect())
    }

    fn connection(&self) -> ConnectionManager {
        lock(&self.connection).0.clone()
    }

    /// After a failover the old server is silent or read-only, and the manager would keep its connection to it.
    fn reconnect(&self) {
        let mut current = lock(&self.connection);
        // A recent connection is kept, since it may still be connecting.
        if current.1.elapsed() > CONNECT_TIMEOUT
            && let Ok(fresh) = connect(&self.client)
        {
            *current = (fresh, Instant::now());
        }
    }

    /// The Redis key for a name. It is hashed, since a name may be long and may hold a user's words.
    fn key(&self, kind: &str, name: &str) -> String {
        format!("{}:{kind}:{}", self.prefix, hex(&Sha256::digest(name)))
    }
}

fn connect(client: &redis::Client) -> RedisResult<ConnectionManager> {
    let retries = ConnectionManagerConfig::new().set_number_of_retries(0);
    let options = retries.set_connection_timeout(Some(CONNECT_TIMEOUT)).set_response_timeout(None);
    ConnectionManager::new_lazy_with_config(client.clone(), options)
}
