//! Runs a turn, and does its IO.
//!
//! Everything that a turn waits for is a future that it owns, so dropping the turn cancels it all,
//! and a client that reads slowly slows the upstream instead of filling a buffer.

mod driver;
mod legs;
mod refine;
mod requests;

use driver::write_answer;
pub(crate) use driver::{Services, Steps};

use crate::{splice::Plan, wire::ChatRequest};

pub(crate) fn run(id: String, request: ChatRequest, plan: Plan, services: Services) -> Steps {
    match plan.profile.max_refinements {
        0 => write_answer(id, request, plan, services),
        _ => refine::run(id, request, plan, services),
    }
}
