//! The grid that every reader fills: a merged cell lies in each slot that it covers.

use std::ops::Range;

use super::super::block::Block;
use super::super::inline::one_line;

/// How many slots the merged cells of one grid may cover. Later ones cover one each.
const MAX_MERGED_SLOTS: usize = 1 << 18;
const MAX_SPAN: usize = 1024;
const VACANT: u32 = 0;

#[derive(Debug, Default, Clone)]
pub(crate) struct Cell {
    pub text: String,
    pub links: Vec<String>,
    /// Whether it is set off as a label would be: a `th`, or in bold.
    pub is_marked: bool,
    /// Whether the file stores it as a number, however it is shown.
    pub is_number: bool,
}

impl Cell {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: one_line(text), ..Self::default() }
    }

    pub(crate) fn of(line: Block, is_marked: bool) -> Self {
        let links = line.links.into_iter().map(|(_, link)| link).collect();
        Self { text: line.text, links, is_marked, is_number: false }
    }

    pub(super) fn is_amount(&self) -> bool {
        is_amount(&self.text) || (self.is_number && !is_dated(&self.text))
    }
}

/// A number, price or percentage. Years and months are left out, since they often name columns.
pub(crate) fn is_amount(text: &str) -> bool {
    text.trim_start_matches(['-', '−', '+']).chars().all(|c| c.is_ascii_digit() || " .,%$€£¥()".contains(c))
        && text.contains(|c: char| c.is_ascii_digit())
        && !is_dated(text)
}

fn is_dated(text: &str) -> bool {
    text.split(['-', '/']).any(|part| part.parse().is_ok_and(|year: u32| (1900..2100).contains(&year)))
}

#[derive(Debug, Default)]
pub(crate) struct Grid {
    cells: Vec<Cell>,
    /// Each slot's cell, counted from 1. Merged cells may reach past the last row.
    slots: Vec<Vec<u32>>,
    height: usize,
    /// Where in the last row the next cell goes.
    column: usize,
    merged_slots: usize,
}

impl Grid {
    pub(crate) fn height(&self) -> usize {
        self.height
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| cell.text.is_empty())
    }

    pub(crate) fn next_row(&mut self) {
        (self.height, self.column) = (self.height + 1, 0);
    }

    /// Adds a cell to the last row, past any that reach down from above.
    pub(crate) fn push(&mut self, cell: Cell, rows: usize, columns: usize) {
        let row = self.height.saturating_sub(1);
        while self.id(row, self.column) != VACANT {
            self.column += 1;
        }
        let (rows, columns) = (rows.clamp(1, MAX_SPAN), columns.clamp(1, MAX_SPAN));
        self.put(cell, row, self.column);
        self.merge(row..row + rows, self.column..self.column + columns);
        self.column += columns;
    }

    /// Adds `columns` that belong to the cell above.
    pub(crate) fn continue_above(&mut self, columns: usize) {
        let (row, columns) = (self.height.saturating_sub(1), columns.clamp(1, MAX_SPAN));
        self.merge(row.saturating_sub(1)..row + 1, self.column..self.column + columns);
        self.column += columns;
    }

    pub(crate) fn skip(&mut self, columns: usize) {
        self.column += columns.min(MAX_SPAN);
    }

    pub(crate) fn put(&mut self, cell: Cell, row: usize, column: usize) {
        self.cells.push(cell);
        self.set(row, column, self.cells.len() as u32);
        self.height = self.height.max(row + 1);
    }

    /// Lets the cell in the top left corner cover the area.
    pub(crate) fn merge(&mut self, rows: Range<usize>, columns: Range<usize>) {
        let (id, slots) = (self.id(rows.start, columns.start), rows.len().saturating_mul(columns.len()));
        if id != VACANT && slots > 1 && slots <= MAX_MERGED_SLOTS - self.merged_slots {
            self.merged_slots += slots;
            rows.for_each(|row| columns.clone().for_each(|column| self.set(row, column, id)));
        }
    }

    /// On a page, the first column of a table in a script that `is_from_right` stands last.
    pub(crate) fn mirror_if_from_right(&mut self, is_from_right: fn(char) -> bool) -> bool {
        let count = |is: fn(char) -> bool| self.cells.iter().filter(|cell| cell.text.contains(is)).count();
        let is_mirrored = count(is_from_right) * 2 > count(char::is_alphabetic);
        if is_mirrored {
            let width = self.slots.iter().map(Vec::len).max().unwrap_or(0);
            self.slots
                .iter_mut()
                .for_each(|row| *row = (0..width).rev().map(|at| row.get(at).copied().unwrap_or(VACANT)).collect());
        }
        is_mirrored
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        let row = |index| Row { cells: &self.cells, ids: self.slots.get(index).map_or(&[], Vec::as_slice) };
        (0..self.height).map(row).collect()
    }

    fn id(&self, row: usize, column: usize) -> u32 {
        self.slots.get(row).and_then(|row| row.get(column)).copied().unwrap_or(VACANT)
    }

    fn set(&mut self, row: usize, column: usize, id: u32) {
        self.slots.resize_with(self.slots.len().max(row + 1), Vec::new);
        let row = &mut self.slots[row];
        row.resize(row.len().max(column + 1), VACANT);
        row[column] = id;
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Row<'a> {
    cells: &'a [Cell],
    ids: &'a [u32],
}

impl<'a> Row<'a> {
    /// The cell that covers `column`, unless it is blank.
    pub(super) fn cell(self, column: usize) -> Option<&'a Cell> {
        self.cells.get((*self.ids.get(column)? as usize).checked_sub(1)?).filter(|cell| !cell.text.is_empty())
    }

    pub(super) fn text(self, column: usize) -> &'a str {
        self.cell(column).map_or("", |cell| &cell.text)
    }

    /// Each cell that has text, once, with its columns.
    pub(super) fn filled(self) -> impl Iterator<Item = (Range<usize>, &'a Cell)> {
        let mut end = 0;
        self.ids.chunk_by(u32::eq).filter_map(move |run| {
            end += run.len();
            Some((end - run.len()..end, self.cell(end - 1)?))
        })
    }

    /// Whether one merged cell covers `column` in both rows.
    pub(super) fn shares(self, other: Self, column: usize) -> bool {
        self.cell(column).is_some() && self.ids.get(column) == other.ids.get(column)
    }

    /// Whether all its cells reach down into `next`, which has more.
    pub(super) fn goes_on_in(self, next: Self) -> bool {
        self.filled().all(|(columns, _)| self.shares(next, columns.start)) && next.count() > self.count()
    }

    pub(super) fn within(self, columns: &Range<usize>) -> Self {
        Self { ids: &self.ids[columns.start.min(self.ids.len())..columns.end.min(self.ids.len())], ..self }
    }

    pub(super) fn is_blank(self) -> bool {
        self.filled().next().is_none()
    }

    pub(super) fn count(self) -> usize {
        self.filled().count()
    }

    /// From the first filled column to the last.
    pub(super) fn extent(self) -> Range<usize> {
        self.filled().map(|(columns, _)| columns).reduce(|all, next| all.start..next.end).unwrap_or_default()
    }

    pub(super) fn has_amount(self) -> bool {
        self.filled().any(|(_, cell)| cell.is_amount())
    }

    pub(super) fn has_amount_in(self, column: usize) -> bool {
        self.cell(column).is_some_and(Cell::is_amount)
    }

    pub(super) fn is_marked(self) -> bool {
        !self.is_blank() && self.filled().all(|(_, cell)| cell.is_marked)
    }

    pub(super) fn joined(self, separator: &str) -> String {
        self.filled().map(|(_, cell)| cell.text.as_str()).collect::<Vec<_>>().join(separator)
    }
}
