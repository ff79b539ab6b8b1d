//! What is searched for: the queries for a question, a tag or a doubtful sentence. No IO, and no model call.

pub(crate) mod doubt;
mod format;
mod housekeeping;
mod intent;
mod leads;
mod lookup;
mod memory;
mod parts;
mod question;

pub(crate) use format::asks_for_json;
pub(crate) use housekeeping::is_housekeeping;
pub(crate) use intent::Intent;
pub(crate) use lookup::{Lookup, Purpose, Role, Subquery};
use memory::Memory;
pub(crate) use question::Question;
