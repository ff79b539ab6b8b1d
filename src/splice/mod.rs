//! The splice core: a state machine with no sockets, tasks or clock.
//!
//! Call a `handle_*` method for each input, then [`Splicer::poll_event`] until it gives `None`.
//! If [`Splicer::deadline`] passes before the next input, call [`Splicer::handle_timeout`].
//! Read the upstream only while [`Splicer::wants_input`].

mod allowance;
mod alternatives;
mod answer;
mod backlog;
mod calls;
mod editor;
mod ending;
mod forms;
mod history;
mod hold;
mod joiner;
mod ledger;
mod logprobs;
mod lookups;
mod markers;
mod outbox;
mod piece;
mod place;
mod plan;
mod reasoning;
mod restate;
mod scan;
mod scoring;
mod searches;
mod sentences;
mod source_list;
mod splicer;
mod stops;
#[cfg(test)]
mod tests;
mod transcript;
mod verifications;

pub(crate) use outbox::Event;
pub(crate) use plan::{Plan, Revision, Window};
pub(crate) use restate::Overlap;
pub(crate) use splicer::Splicer;
pub(crate) use stops::breaks_tags;
