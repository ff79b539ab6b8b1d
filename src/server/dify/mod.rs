//! What only Dify calls: the External Knowledge API, and the markers of the chatflow that shows citations.

mod markers;
mod retrieval;

pub(super) use markers::{Marker, answer, slot, store_citations};
pub(super) use retrieval::routes;
