//! Tables of every format. Each row becomes one block that carries the header: `Name: x; Price: y`.

use std::collections::BTreeMap;

use super::draft::{Block, Draft, Kind, MAX_HEADING_BYTES, one_line};
use super::split::shorten;

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 20;
const MAX_SPAN: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Row {
    /// `None` continues the merged cell to its left.
    pub cells: Vec<Option<String>>,
    links: Vec<String>,
}

impl Row {
    pub(super) fn push(&mut self, cell: Block) {
        self.cells.push(Some(one_line(&cell.text)));
        self.links.extend(cell.links.into_iter().map(|(_, link)| link));
    }

    /// Makes the last cell span `columns`.
    pub(super) fn widen(&mut self, columns: usize) {
        self.cells.extend((1..columns.min(MAX_SPAN)).map(|_| None));
    }

    /// Adds a cell that is merged with the one above.
    pub(super) fn repeat_above(&mut self, above: Option<&Row>) {
        let text = above.map_or("", |above| above.text(self.cells.len()));
        self.cells.push(Some(shorten(text, MAX_HEADING_BYTES).to_owned()));
    }

    fn text(&self, column: usize) -> &str {
        self.cells.get(column).and_then(Option::as_deref).unwrap_or_default()
    }

    /// The text that covers `column`, which may begin further left.
    fn label(&self, column: usize) -> &str {
        let covering = self.cells.get(..=column).and_then(|cells| cells.iter().rev().find_map(Option::as_deref));
        covering.unwrap_or_default()
    }

    fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.cells.len()).map(|column| (column, self.text(column))).filter(|(_, text)| !text.is_empty())
    }

    fn joined(&self, separator: &str) -> String {
        self.filled().map(|(_, text)| text).collect::<Vec<_>>().join(separator)
    }

    /// The column after the last filled one.
    fn end(&self) -> usize {
        self.filled().last().map_or(0, |(column, _)| column + 1)
    }

    fn block(&self, text: String) -> Block {
        Block { kind: Kind::Row, text, links: self.links.iter().map(|link| (0, link.clone())).collect() }
    }

    fn has_amount(&self) -> bool {
        self.filled().any(|(_, text)| is_amount(text))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Row {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        Self { cells: cells.into_iter().map(|cell| Some(one_line(cell.as_ref()))).collect(), links: Vec::new() }
    }
}

/// Reads a table whose first row is known to be its header.
pub(super) fn read_headed(rows: &[Row], draft: &mut Draft) {
    if let Some((header, body)) = rows.split_first() {
        write(Some(header), body, draft);
    }
}

/// Reads a table that has no header, and in which the first cell of each row names the others.
pub(super) fn read_labelled(rows: &[Row], draft: &mut Draft) {
    draft.end();
    for row in rows {
        let text = match row.joined("; ").split_once("; ") {
            Some((label, values)) if label == row.text(0) => format!("{}: {values}", label.trim_end_matches(':')),
            _ => row.joined("; "),
        };
        draft.push(row.block(text));
    }
}

/// Reads a table inside a document that does not say whether it has a header.
pub(super) fn read_unmarked(rows: &[Row], draft: &mut Draft) {
    // Two columns may also be a form: labels, each with its value.
    let is_form = |first: &Row| first.end() == 2 && first.text(1).contains(|c: char| c.is_ascii_digit() || c == '@');
    let has_colons = rows.iter().all(|row| row.text(0).ends_with(':')) && rows.len() > 1;
    if has_colons || rows.first().is_some_and(is_form) {
        return read_labelled(rows, draft);
    }
    let header = find_header(rows);
    let (above, table) = rows.split_at(header.unwrap_or(rows.len()));
    write(None, above, draft);
    read_headed(table, draft);
}

/// Reads a sheet, which may hold title rows, empty rows and several tables. Titles become headings of `level`.
pub(super) fn read_sheet(rows: &[Row], level: u8, draft: &mut Draft) {
    let mut start = 0;
    for end in 1..=rows.len() {
        if end < rows.len() && !starts_table(&rows[end - 1..]) {
            continue;
        }
        let rows = &rows[start..end];
        start = end;
        let Some(header) = find_header(rows) else {
            write(None, rows, draft);
            continue;
        };
        let titles = rows[..header].iter().map(|row| row.joined(" ")).filter(|title| !title.is_empty());
        draft.block(Kind::Heading(level), &titles.collect::<Vec<_>>().join("; "));
        read_headed(&rows[header..], draft);
    }
}

/// Whether `rows` begin with a gap, a title, a header and data. A gap alone is too common inside a table.
fn starts_table(rows: &[Row]) -> bool {
    let [gap, title, rest @ ..] = rows else { return false };
    if gap.end() > 0 || title.filled().count() != 1 {
        return false;
    }
    let mut rest = rest.iter().filter(|row| row.end() > 0);
    let (Some(header), Some(data)) = (rest.next(), rest.next()) else { return false };
    let is_wordy = header.filled().count() > 1 && !header.has_amount();
    is_wordy && data.has_amount() && data.filled().all(|(column, _)| !header.text(column).is_empty())
}

/// The first row that is about as wide as the data, unless it looks like data itself.
fn find_header(rows: &[Row]) -> Option<usize> {
    let used = || rows.iter().enumerate().filter(|(_, row)| row.end() > 0).take(200);
    let wide = || used().map(|(_, row)| row).filter(|row| row.filled().count() > 1);
    let margin = wide().filter_map(|row| row.filled().next()).map(|(column, _)| column).min()?;
    let end = most_common(wide().map(Row::end))?.0;
    let width = end - margin;
    let (at, header) = used().take(MAX_TITLE_ROWS).find(|(_, row)| {
        let filled = row.filled().count();
        let has_empty_corner = filled + 1 == width && row.end() == end;
        has_empty_corner || (filled * 2 > width && (row.end() >= end || filled * 3 > width * 2))
    })?;
    // Notes above a table can be nearly as wide. A fuller row of words right above the numbers is the real header.
    let first_numbers =
        used().take(MAX_TITLE_ROWS).skip_while(|(index, _)| *index < at).find(|(_, row)| row.has_amount());
    let fuller = first_numbers.and_then(|(index, _)| index.checked_sub(1)).filter(|&index| {
        index > at && !header.text(margin).is_empty() && rows[index].filled().count() > header.filled().count()
    });
    let (at, header) = fuller.map_or((at, header), |index| (index, &rows[index]));
    let is_data = header.filled().any(|(_, text)| text.len() > MAX_HEADING_BYTES) || header.has_amount();
    (!is_data).then_some(at)
}

/// The most frequent of `values`, the largest on a tie, and how often it occurs.
pub(super) fn most_common(values: impl Iterator<Item = usize>) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// A number, price or percentage. Years and months are left out, since they often name columns.
fn is_amount(text: &str) -> bool {
    let is_dated = text.split(['-', '/']).any(|part| part.parse().is_ok_and(|year: u32| (1900..2100).contains(&year)));
    !is_dated
        && text.contains(|c: char| c.is_ascii_digit())
        && text.trim_start_matches('-').chars().all(|c| c.is_ascii_digit() || " .,%$€£¥".contains(c))
}

fn write(header: Option<&Row>, body: &[Row], draft: &mut Draft) {
    draft.end();
    let labels: Vec<_> = header.into_iter().flat_map(Row::filled).collect();
    let is_repeat = |row: &Row| row.filled().eq(labels.iter().copied());
    let mut body = body.iter().filter(|row| row.end() > 0 && !is_repeat(row)).peekable();
    if let Some(header) = header.filter(|_| body.peek().is_none()) {
        draft.block(Kind::Row, &header.joined("; "));
    }
    for row in body {
        let cells = row.filled().map(|(column, text)| match header.map_or("", |header| header.label(column)) {
            "" => text.to_owned(),
            label => format!("{}: {text}", shorten(label, MAX_HEADING_BYTES).trim_end_matches(':')),
        });
        draft.push(row.block(cells.collect::<Vec<_>>().join("; ")));
    }
}
