//! One search, as a turn asks for it.

use std::ops::Range;

use super::intent::Intent;

/// One search that a turn asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lookup {
    /// The main query.
    pub text: String,
    /// More queries, whose results are fused with its own.
    pub subqueries: Vec<Subquery>,
    /// Words from earlier in the conversation. A passage that has them ranks a little higher.
    pub context: String,
    /// The most passages to return.
    pub limit: usize,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// The best matches, for a caller who wants to see them.
    #[default]
    Matches,
    /// The evidence for an answer that has not begun. `tokens` is its budget, if it has one besides the limit.
    Evidence { intent: Intent, tokens: Option<usize> },
    /// What a prompt lacks, given the ids of the stored passages that it has. For a doubt, the result is weak
    /// unless it matches better than all of those.
    More { known: Vec<Range<u64>>, is_doubt: bool },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subquery {
    pub text: String,
    pub role: Role,
}

/// Where a subquery comes from, which decides how much its results count.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// One of several questions in a message, or a question among other sentences.
    Question,
    /// Sentences that ask nothing. They may give the subject, or be beside the point.
    Background,
    /// The question together with the one before it.
    FollowUp,
    /// The last exchange, which finds the passages that its answer used.
    LastAnswer,
}
