//! A page, and the text and tables that are found on it.

use super::{
    super::table::{Grid, Header},
    line::{Line, Rule},
};

/// Positions and sizes are in points, and `y` grows down the page.
#[derive(Debug, Default)]
pub(in crate::ingest::read) struct Page {
    /// In the order in which they were drawn, which is most often the order of reading.
    pub lines: Vec<Line>,
    pub across: Vec<Rule>,
    pub down: Vec<Rule>,
    pub is_scanned: bool,
}

pub(super) enum Part {
    Text(Vec<Line>),
    Table(Table),
}

pub(super) struct Table {
    pub grid: Grid,
    pub header: Header,
    /// Where each column starts and ends.
    pub columns: Vec<(f64, f64)>,
}
