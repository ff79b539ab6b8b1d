//! Finds a table's header rows and each column's label. The rows given here are never blank.

use std::{collections::BTreeMap, ops::Range};

use super::super::builder::MAX_HEADING_BYTES;
use super::grid::Row;
use crate::text::clip;

/// How far down a header is looked for.
const MAX_TITLE_ROWS: usize = 20;
const MAX_HEADER_ROWS: usize = 4;
/// How many rows decide the shape.
const SAMPLE_ROWS: usize = 200;
const MAX_UNIT_CHARS: usize = 7;

/// What the file says of a table's header.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(in crate::ingest::read) enum Header {
    /// It has this many rows. With none, it is [`Header::Likely`].
    Stated(usize),
    /// A first row of words is taken for one.
    Likely,
    /// The same, but notes may stand above it.
    OnSheet,
    /// A row must be set off, or stand over amounts, to be taken for one.
    Doubtful,
}

#[derive(Debug, PartialEq)]
pub(super) enum Shape {
    /// These rows label the columns. Any above them are titles or notes.
    Headed(Range<usize>),
    /// Each row has labels of its own, as in a form.
    Form,
    Unclear,
}

pub(super) fn shape(rows: &[Row], header: Header) -> Shape {
    let rows = &rows[..rows.len().min(SAMPLE_ROWS)];
    let margin = rows.iter().map(|row| row.extent().start).min().unwrap_or(0);
    let titles = rows.iter().take_while(|row| row.count() == 1 && row.extent().start == margin).count();
    // Labels of rows are set off as labels of columns are, but reach down into the values.
    let header = match header {
        Header::Stated(count @ 2..) if rows.get(count).is_some_and(|&next| rows[count - 1].goes_on_in(next)) => {
            Header::Stated(count - 1)
        }
        other => other,
    };
    let found = match header {
        Header::Stated(count) if count > 0 && titles == rows.len() => Some(0..count.min(titles)),
        Header::Stated(count) if count > titles => Some(titles..count.min(rows.len())),
        Header::Stated(1) if rows[0].extent().len() == 1 => Some(0..1),
        _ if is_form(&rows[titles..], header) => return Shape::Form,
        _ => marked_header(rows, titles).or_else(|| guessed_header(rows, header)).map(|at| at..at + 1),
    };
    found.map_or(Shape::Unclear, |found| Shape::Headed(widen(rows, found, margin)))
}

/// Each column's label: the texts above it, from the top down.
pub(super) fn labels(header: &[Row], first_values: Option<Row>) -> Vec<String> {
    let width = header.iter().map(|row| row.extent().end).max().unwrap_or(0);
    let mut labels = vec![String::new(); width];
    for (index, &row) in header.iter().enumerate() {
        let (above, below) = (index.checked_sub(1).map(|above| header[above]), header.get(index + 1));
        let spreads = below.is_some_and(|&below| starts_groups(row, below));
        let is_units =
            below.is_none() && above.zip(first_values).is_some_and(|(above, values)| is_units(above, row, values));
        let mut text = "";
        for (column, label) in labels.iter_mut().enumerate() {
            if !spreads || row.cell(column).is_some() {
                text = row.text(column).trim_end_matches([':', '：']);
            }
            if text.is_empty() || above.is_some_and(|above| above.text(column) == row.text(column)) {
                continue;
            }
            let text = if is_units && !is_bracketed(text) { format!("({text})") } else { text.into() };
            *label = clip(format!("{label} {text}").trim_start(), MAX_HEADING_BYTES).into();
        }
    }
    labels
}

fn is_form(rows: &[Row], header: Header) -> bool {
    let pairs: Vec<_> = rows.iter().filter(|row| row.count() > 1).collect();
    let Some(first) = pairs.first() else { return false };
    let alternates = |row: &Row, is_label: &dyn Fn(&super::Cell) -> bool| {
        row.filled().take(2).map(|(_, cell)| is_label(cell)).eq([true, false])
    };
    let with_colons = pairs.iter().filter(|row| alternates(row, &|cell| cell.text.ends_with([':', '：']))).count();
    let is_set_off =
        first.count() % 2 == 0 && first.filled().zip([true, false].repeat(8)).all(|(at, is)| at.1.is_marked == is);
    // Two columns may also be a form. On a sheet, a title and its date above the header look the same.
    let value = first.filled().nth(1).filter(|_| header != Header::OnSheet && pairs.iter().all(|row| row.count() == 2));
    let is_value = |cell: &super::Cell| cell.text.contains(|c: char| c.is_ascii_digit() || c == '@');
    let has_value = !first.is_marked()
        && value.is_some_and(|(_, value)| is_value(value))
        && first.filled().next().is_some_and(|(_, label)| !is_value(label));
    let is_as_wide = pairs.iter().all(|row| row.count() <= first.count() + 2);
    with_colons * 3 >= pairs.len() * 2 || (is_set_off && is_as_wide && header != Header::OnSheet) || has_value
}

/// A row that is set off from the next, even if it has numbers.
fn marked_header(rows: &[Row], at: usize) -> Option<usize> {
    let (row, next) = (rows.get(at)?, rows[at..].iter().take(MAX_HEADER_ROWS + 1).find(|row| !row.is_marked())?);
    let is_as_wide = rows[at..].iter().all(|other| other.extent().end <= row.extent().end);
    (row.is_marked() && row.count() > 1 && next.count() > 1 && is_as_wide).then_some(at)
}

/// The first row that is about as wide as the data, unless it looks like data itself.
fn guessed_header(rows: &[Row], header: Header) -> Option<usize> {
    let wide = || rows.iter().filter(|row| row.count() > 1);
    let margin = wide().map(|row| row.extent().start).min()?;
    let end = most_common(wide().map(|row| row.extent().end))?.0;
    let width = end - margin;
    let covered = |row: &Row| if row.count() > 1 { row.filled().map(|(columns, _)| columns.len()).sum() } else { 1 };
    let top = || rows.iter().enumerate().take(MAX_TITLE_ROWS);
    let (mut at, first) = top().find(|(_, row)| {
        let (covered, extent) = (covered(row), row.extent());
        let has_empty_corner = covered + 1 == width && extent == (margin + 1..end);
        has_empty_corner || (covered * 2 > width && (extent.end >= end || covered * 3 > width * 2))
    })?;
    // Notes above a table can be nearly as wide. A fuller row of words right above the numbers is the real header.
    if let Some((numbers, _)) = top().skip(at).find(|(_, row)| row.has_amount())
        && numbers > at + 1
        && first.cell(margin).is_some()
        && covered(&rows[numbers - 1]) > covered(first)
    {
        at = numbers - 1;
    }
    let is_value = |cell: &super::Cell| {
        cell.text.len() > MAX_HEADING_BYTES || cell.is_amount() || cell.text.starts_with(['•', '●'])
    };
    let is_data = rows[at].filled().any(|(_, cell)| is_value(cell));
    (!is_data && (header != Header::Doubtful || names_amounts(rows[at], &rows[at + 1..]))).then_some(at)
}

/// Whether a cell of `row` stands over a column of amounts, with or without their units.
fn names_amounts(row: Row, body: &[Row]) -> bool {
    row.filled().filter(|(_, label)| !label.text.contains(|c: char| c.is_ascii_digit())).any(|(columns, _)| {
        let values = || body.iter().filter_map(|row| row.cell(columns.start));
        let is_measure = |cell: &&super::Cell| cell.is_amount() || cell.text.starts_with(|c: char| c.is_ascii_digit());
        let amounts = values().filter(is_measure).count();
        amounts > 0 && amounts * 10 >= values().count() * 7
    })
}

/// Takes in the rows above that group the columns, and those below that divide them or give their units.
fn widen(rows: &[Row], mut header: Range<usize>, margin: usize) -> Range<usize> {
    let groups = |above: Row, below: Row| {
        let is_title = above.count() == 1 && above.extent().start == margin;
        !is_title && !above.has_amount() && (divided(above, below).next().is_some() || starts_groups(above, below))
    };
    while header.start > 0 && header.len() < MAX_HEADER_ROWS && groups(rows[header.start - 1], rows[header.start]) {
        header.start -= 1;
    }
    while let [above, row, next, ..] = rows[header.end - 1..]
        && header.len() < MAX_HEADER_ROWS
    {
        // "Name" over first names and surnames has no second row, so a merged cell alone proves nothing.
        let hangs = above.extent().any(|column| row.shares(above, column));
        let is_wordy = !row.has_amount()
            && (row.cell(margin).is_none()
                || starts_groups(above, row)
                || divided(above, row).any(|column| next.has_amount_in(column)));
        let is_set_off = above.is_marked() && row.is_marked() && !next.is_marked();
        if !(is_units(above, row, next) || (groups(above, row) && (hangs || is_wordy || is_set_off))) {
            break;
        }
        header.end += 1;
    }
    header
}

/// The columns under those merged cells of `above` that `below` divides.
fn divided<'a>(above: Row<'a>, below: Row<'a>) -> impl Iterator<Item = usize> + 'a {
    above.filled().map(|(columns, _)| columns).filter(move |columns| below.within(columns).count() > 1).flatten()
}

/// Whether each cell of `above` starts a group of like columns, as merged cells do once they are saved as CSV.
fn starts_groups(above: Row, below: Row) -> bool {
    let starts = above.filled().map(|(columns, _)| columns.start);
    let groups: Vec<_> = starts.filter(|&at| above.cell(at + 1).is_none() && below.cell(at + 1).is_some()).collect();
    let labels = |at: usize| (below.text(at), below.text(at + 1));
    groups.len() > 1 && !below.has_amount() && groups.iter().all(|&at| labels(at) == labels(groups[0]))
}

fn is_units(above: Row, row: Row, values: Row) -> bool {
    let first = above.extent().start;
    let own = || row.filled().filter(|(columns, _)| !row.shares(above, columns.start));
    own().any(|(columns, _)| values.has_amount_in(columns.start))
        && own().all(|(columns, cell)| {
            let is_short = cell.text.chars().count() <= MAX_UNIT_CHARS && !cell.text.starts_with(char::is_numeric);
            let is_unit = is_short && values.has_amount_in(columns.start) && columns.len() == 1;
            let is_named = columns.start == first && cell.text.to_lowercase().trim_end_matches('s') == "unit";
            let has_own_label =
                above.cell(columns.start).is_some() && divided(above, row).all(|at| at != columns.start);
            is_named || (!cell.is_amount() && has_own_label && (is_bracketed(&cell.text) || is_unit))
        })
}

fn is_bracketed(text: &str) -> bool {
    text.starts_with(['(', '[', '（']) && text.ends_with([')', ']', '）'])
}

/// The most frequent of `values`, the largest on a tie, and how often it occurs.
pub(in crate::ingest::read) fn most_common<T: Ord>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}
