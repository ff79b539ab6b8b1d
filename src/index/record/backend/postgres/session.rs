//! The one connection that an instance always keeps. It hears notifications, holds the instance's claims, and shows
//! whether the server is there. When it is lost the others are given up too, so nothing waits on a dead server.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, executor::block_on, stream};
use sha2::{Digest, Sha256};
use tokio::{
    runtime::{Builder, Handle},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_postgres::{AsyncMessage, Client, SimpleQueryMessage};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::settings::{Address, CHANNEL, cause};
use crate::{
    index::{
        StoreError,
        record::{
            backend::{Claim, Held},
            sql::Result,
        },
    },
    sync::lock,
};

const PING_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(250);

/// Keeps a session open, on a thread of its own, until it is dropped.
pub(super) struct Link {
    state: Arc<State>,
    _stop: DropGuard,
}

struct State {
    /// The open session, or why there is none.
    session: Mutex<std::result::Result<Arc<Session>, String>>,
    generation: AtomicU64,
    notified: watch::Sender<()>,
}

pub(super) struct Session {
    pub address: Address,
    /// Drives every connection, so that a caller may block on any thread.
    runtime: Handle,
    client: Client,
    lost: CancellationToken,
    /// The jobs that this instance has claimed. PostgreSQL would grant a session its own lock again.
    claims: Mutex<HashSet<i64>>,
}

impl Link {
    pub(super) fn open(address: Address) -> Result<Self> {
        let failed = |error: std::io::Error| StoreError::Record(error.to_string());
        let (runtime, stop) =
            (Builder::new_current_thread().enable_all().build().map_err(failed)?, CancellationToken::new());
        let (handle, stopped) = (runtime.handle().clone(), stop.clone().cancelled_owned());
        let stop = stop.drop_guard();
        std::thread::Builder::new().name("postgres".into()).spawn(move || runtime.block_on(stopped)).map_err(failed)?;
        let notified = watch::Sender::new(());
        let opening = handle.spawn(Session::open(address, notified.clone()));
        let session = wait(opening).map_err(|_| StoreError::Interrupted)??;
        let state =
            Arc::new(State { session: Mutex::new(Ok(Arc::clone(&session))), generation: AtomicU64::new(0), notified });
        handle.spawn(Arc::clone(&state).keep(session));
        Ok(Self { state, _stop: stop })
    }

    pub(super) fn session(&self) -> Result<Arc<Session>> {
        lock(&self.state.session).clone().map_err(StoreError::Unavailable)
    }

    pub(super) fn generation(&self) -> u64 {
        self.state.generation.load(Ordering::Acquire)
    }

    pub(super) fn notifications(&self) -> watch::Receiver<()> {
        self.state.notified.subscribe()
    }
}

impl State {
    async fn keep(self: Arc<Self>, mut session: Arc<Session>) {
        loop {
            let cause = session
                .lost
                .run_until_cancelled(session.ping())
                .await
                .unwrap_or_else(|| "the connection was closed".into());
            tracing::error!(cause, "lost the database");
            *lock(&self.session) = Err(cause);
            session.lost.cancel();
            session = loop {
                match Session::open(session.address.clone(), self.notified.clone()).await {
                    Ok(session) => break session,
                    Err(StoreError::Unavailable(cause) | StoreError::Record(cause)) => {
                        *lock(&self.session) = Err(cause)
                    }
                    Err(_) => {}
                }
                sleep(RETRY_INTERVAL).await;
            };
            tracing::info!("the database is back");
            self.generation.fetch_add(1, Ordering::AcqRel);
            *lock(&self.session) = Ok(Arc::clone(&session));
            // Wakes the followers, since notifications were missed while there was no session.
            self.notified.send_replace(());
        }
    }
}

impl Session {
    async fn open(address: Address, notified: watch::Sender<()>) -> Result<Arc<Self>> {
        let lost = CancellationToken::new();
        let opening = async {
            let (client, mut connection) = address.config.connect(address.tls.clone()).await?;
            let lost = lost.clone();
            tokio::spawn(async move {
                let mut messages = stream::poll_fn(|context| connection.poll_message(context));
                while let Some(Some(Ok(message))) = lost.run_until_cancelled(messages.next()).await {
                    notified.send_if_modified(|()| matches!(message, AsyncMessage::Notification(_)));
                }
                lost.cancel();
            });
            // The server ends a silent session, so an instance that freezes or vanishes loses its claims.
            let silence = (3 * address.timeout + PING_INTERVAL).as_millis().min(i32::MAX as u128);
            client
                .batch_execute(&format!("SET idle_session_timeout = {silence}; LISTEN {CHANNEL}"))
                .await
                .map(|()| client)
        };
        let client = timeout(address.timeout, opening).await.map_err(|_| silent())?.map_err(classify)?;
        Ok(Arc::new(Self { address, runtime: Handle::current(), client, lost, claims: Mutex::default() }))
    }

    /// Returns the cause once a ping has failed.
    async fn ping(&self) -> String {
        loop {
            sleep(PING_INTERVAL).await;
            match timeout(self.address.timeout, self.client.batch_execute("SELECT")).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return cause(&error),
                Err(_) => return SILENT.into(),
            }
        }
    }

    /// Makes another connection, which ends with this session.
    pub(super) fn connect(&self) -> Result<Client> {
        let (address, lost) = (self.address.clone(), self.lost.clone());
        let connecting = self.runtime.spawn(async move {
            let connecting = timeout(address.timeout, address.config.connect(address.tls.clone()));
            let (client, connection) = connecting.await.map_err(|_| silent())?.map_err(classify)?;
            tokio::spawn(lost.run_until_cancelled_owned(connection));
            Ok(client)
        });
        wait(connecting).map_err(|_| StoreError::Interrupted)?
    }

    pub(super) fn is_lost(&self) -> bool {
        self.lost.is_cancelled()
    }

    /// Blocks until a call on any of its connections has ended.
    pub(super) fn wait<T>(
        &self,
        call: impl Future<Output = std::result::Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        wait(call).map_err(|error| {
            // After a failover, the old primary may come back as a standby.
            if error.code() == Some(&tokio_postgres::error::SqlState::READ_ONLY_SQL_TRANSACTION) {
                self.lost.cancel();
            }
            classify(error)
        })
    }

    pub(super) fn claim(self: &Arc<Self>, job: &str) -> Result<Option<Claim>> {
        let digest = Sha256::digest(format!("ragsplice {job}"));
        let key = i64::from_le_bytes(std::array::from_fn(|at| digest[at]));
        if !lock(&self.claims).insert(key) {
            return Ok(None);
        }
        let reply = self.wait(self.client.simple_query(&format!("SELECT pg_try_advisory_lock('{key}'::BIGINT)")));
        let is_granted =
            |message: &SimpleQueryMessage| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("t"));
        if reply.as_ref().is_ok_and(|messages| messages.iter().any(is_granted)) {
            return Ok(Some(Box::new(AdvisoryLock(Arc::clone(self), key))));
        }
        lock(&self.claims).remove(&key);
        reply.map(|_| None)
    }
}

struct AdvisoryLock(Arc<Session>, i64);

impl Held for AdvisoryLock {
    fn is_held(&self) -> bool {
        !self.0.is_lost()
    }
}

impl Drop for AdvisoryLock {
    fn drop(&mut self) {
        let (session, key) = (Arc::clone(&self.0), self.1);
        // A session counts its locks, so a new claim that overtakes this release is still held after it.
        lock(&session.claims).remove(&key);
        self.0.runtime.spawn(async move {
            session.client.batch_execute(&format!("SELECT pg_advisory_unlock('{key}'::BIGINT)")).await
        });
    }
}

const SILENT: &str = "it did not answer within database.timeout_ms";

fn silent() -> StoreError {
    StoreError::Unavailable(SILENT.into())
}

/// A task's budget would have it yield to a runtime that this thread is not running.
fn wait<T>(future: impl Future<Output = T>) -> T {
    block_on(tokio::task::unconstrained(future))
}

/// Tells transient errors from those that need an operator, by the error's class.
fn classify(error: tokio_postgres::Error) -> StoreError {
    let passing = ["08", "25", "40", "53", "55", "57"];
    let cause = cause(&error);
    let is_passing = match error.code() {
        Some(code) => passing.iter().any(|class| code.code().starts_with(class)),
        None => error.is_closed() || cause.starts_with("error connecting") || cause.starts_with("error communicating"),
    };
    if is_passing { StoreError::Unavailable(cause) } else { StoreError::Record(cause) }
}
