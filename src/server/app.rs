//! The state that handlers share.

use std::sync::Arc;

use super::{admission::Limiter, agents::Rounds, keys::Keyring, summaries::Summaries};
use crate::{cluster::redis::Stash, config::Config, engine::Engine, inspector::Inspector, links::Signer};

/// A request keeps the one that it began with, even if a reload replaces it.
pub(super) struct App {
    pub config: Arc<Config>,
    pub engine: Engine,
    pub keyring: Keyring,
    /// `None` without keys.
    pub signer: Option<Signer>,
    /// The limiter of the whole instance.
    pub limiter: Arc<Limiter>,
    /// The passages of turns that Dify's chatflow has marked.
    pub citations: Arc<Stash>,
    pub rounds: Arc<Rounds>,
    pub summaries: Summaries,
    pub inspector: Option<Arc<Inspector>>,
}
