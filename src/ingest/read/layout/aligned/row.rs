//! A row of text that may belong to a table.

use super::super::Line;

/// The phrases on one baseline, from left to right.
pub(super) struct Row {
    pub y: f64,
    pub size: f64,
    pub phrases: Vec<Line>,
    /// The lines that it was made of.
    pub line_indexes: Vec<usize>,
    pub has_amount: bool,
    /// Whether none of it is in the font of most of the text around it.
    pub is_marked: bool,
}
