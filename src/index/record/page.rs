//! One page of a list, in the order of a key.

/// The keys between two cursors, from one end.
#[derive(Debug, Clone, Default)]
pub(crate) struct Span {
    pub above: Option<String>,
    pub below: Option<String>,
    pub is_falling: bool,
    pub limit: usize,
}

impl Span {
    /// The end of a query, from its last condition on. It takes [`Span::bounds`] as `?1` and `?2`.
    pub(super) fn clause(&self, key: &str) -> String {
        let order = if self.is_falling { "DESC" } else { "ASC" };
        format!("{key} > ?1 AND {key} < ?2 ORDER BY {key} {order} LIMIT {}", self.limit)
    }

    pub(super) fn bounds(&self) -> (&str, &str) {
        (self.above.as_deref().unwrap_or(""), self.below.as_deref().unwrap_or("\u{10ffff}"))
    }
}
