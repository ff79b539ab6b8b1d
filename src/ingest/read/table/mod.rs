//! Tables of every format. Each row becomes one block in which every value has its label: `Name: x; Price: y`.

mod grid;
mod shape;
mod sheet;

use std::collections::BTreeSet;

use self::grid::Row;
pub(super) use self::grid::{Cell, Grid, is_amount};
pub(super) use self::shape::{Header, most_common};
use self::shape::{Shape, labels, shape};
use super::block::{Block, Kind};
use super::builder::{DocumentBuilder, MAX_HEADING_BYTES};
use crate::text::clip;

/// A longer text is not repeated for each column that it covers, nor for each row of its group.
const MAX_REPEATED_BYTES: usize = 100;

/// Reads a table inside a document. Gives its columns' labels, if it has any.
pub(super) fn read(grid: &Grid, header: Header, builder: &mut DocumentBuilder) -> Vec<String> {
    let mut rows = grid.rows();
    let header = match header {
        Header::Stated(count @ 1..) => match rows.iter().take(count).filter(|row| !row.is_blank()).count() {
            0 => Header::Doubtful,
            filled => Header::Stated(filled),
        },
        other => other,
    };
    rows.retain(|row| !row.is_blank());
    let shape = shape(&rows, header);
    if let Shape::Headed(header) = &shape {
        write_form(&rows[..header.start], builder);
    }
    write(&rows, shape, builder)
}

/// Reads the rest of a table that a page break has cut. False, having read nothing, if it has a header of its own.
pub(super) fn read_rest(grid: &Grid, labels: &[String], builder: &mut DocumentBuilder) -> bool {
    let rows: Vec<_> = grid.rows().into_iter().filter(|row| !row.is_blank()).collect();
    let is_rest = shape(&rows, Header::Doubtful) == Shape::Unclear;
    if is_rest {
        write_labelled(&rows, labels, builder);
    }
    is_rest
}

/// Reads a sheet, which may hold titles, notes and several tables. Titles become headings of `level`.
pub(super) fn read_sheet(grid: &Grid, level: u8, builder: &mut DocumentBuilder) {
    let mut last_header = None;
    for rows in sheet::tables(&grid.rows()) {
        let shape = shape(&rows, Header::OnSheet);
        let (titles, header) = match &shape {
            Shape::Headed(header) => (&rows[..header.start], Some(rows[header.start].joined(" "))),
            _ => (&rows[..0], None),
        };
        let is_repeat = titles.is_empty() && header.is_some() && header == last_header;
        if last_header.is_some() && !is_repeat {
            builder.close_headings(level);
        }
        builder.block(Kind::Heading(level), &titles.iter().map(|row| row.joined(" ")).collect::<Vec<_>>().join("; "));
        match shape {
            Shape::Headed(header) if is_repeat && header.end < rows.len() => {
                let body = &rows[header.end..];
                write_labelled(body, &labels(&rows[header], body.first().copied()), builder);
            }
            shape => _ = write(&rows, shape, builder),
        }
        last_header = header;
    }
}

fn write(rows: &[Row], shape: Shape, builder: &mut DocumentBuilder) -> Vec<String> {
    match shape {
        Shape::Headed(header) if header.end < rows.len() => {
            let (header, body) = (&rows[header.clone()], &rows[header.end..]);
            let labels = labels(header, body.first().copied());
            let is_repeat = |row: &&Row| header.iter().any(|own| own.joined("\n") == row.joined("\n"));
            let body: Vec<_> = body.iter().filter(|row| !is_repeat(row)).copied().collect();
            let used = write_labelled(&body, &labels, builder);
            // The label of an empty column would be lost.
            let unused = labels.iter().map(String::as_str).filter(|label| !label.is_empty() && !used.contains(label));
            let unused: Vec<_> = unused.collect();
            if !unused.is_empty() {
                builder.block(Kind::Row, &format!("(empty: {})", unused.join(", ")));
            }
            return labels;
        }
        Shape::Headed(header) => write_grid(&rows[header.start..], builder),
        Shape::Form => write_form(rows, builder),
        Shape::Unclear => write_grid(rows, builder),
    }
    Vec::new()
}

/// Gives the labels that it has written.
fn write_labelled<'a>(rows: &[Row], labels: &'a [String], builder: &mut DocumentBuilder) -> BTreeSet<&'a str> {
    let label = |column: usize| labels.get(column).map_or("", String::as_str);
    let repeats_labels =
        |row: Row| row.count() > 1 && row.filled().all(|(columns, cell)| cell.text == label(columns.start));
    let margin = labels.iter().position(|label| !label.is_empty()).unwrap_or(0);
    let (mut group, mut used) = (None, BTreeSet::new());
    for (index, &row) in rows.iter().enumerate() {
        if repeats_labels(row) {
            continue;
        }
        // Pivot tables give the label of a group a row of its own.
        if rows.get(index + 1).is_some_and(|&next| row.goes_on_in(next)) {
            continue;
        }
        // A cell across the whole table has no column's label. It names the rows under it.
        let extent = row.extent();
        if row.count() == 1 && extent.len() > 1 && extent.start <= margin && extent.end >= labels.len() {
            let has_rows = rows.get(index + 1).is_some_and(|next| next.count() > 1 && !repeats_labels(*next));
            group = Some(row.joined("")).filter(|text| has_rows && text.len() <= MAX_REPEATED_BYTES);
            if group.is_none() {
                push(row, row.joined(""), builder);
            }
            continue;
        }
        let mut parts: Vec<String> = group.iter().cloned().collect();
        for (columns, cell) in row.filled() {
            let is_repeat = index > 0 && row.shares(rows[index - 1], columns.start);
            let text = if is_repeat { clip(&cell.text, MAX_HEADING_BYTES) } else { &cell.text };
            let mut own: Vec<_> = columns.map(label).filter(|label| !label.is_empty()).collect();
            own.dedup();
            used.extend(&own);
            match own[..] {
                [] => parts.push(text.into()),
                _ if text.len() > MAX_REPEATED_BYTES => parts.push(format!("{}: {text}", own.join(", "))),
                _ => parts.extend(own.iter().map(|label| format!("{label}: {text}"))),
            }
        }
        push(row, parts.join("; "), builder);
    }
    used
}

fn write_form(rows: &[Row], builder: &mut DocumentBuilder) {
    let has_colon = |cell: &Cell| cell.text.ends_with([':', '：']);
    for &row in rows {
        let (mut cells, mut parts) = (row.filled().peekable(), Vec::new());
        while let Some((columns, cell)) = cells.next() {
            let is_label = parts.is_empty() || cell.is_marked || has_colon(cell);
            let is_value = |(at, next): &(std::ops::Range<usize>, &Cell)| {
                is_label && !has_colon(next) && (at.start == columns.end || row.count() == 2 || has_colon(cell))
            };
            parts.push(match cells.next_if(is_value) {
                Some((_, value)) => format!("{}: {}", cell.text.trim_end_matches([':', '：']), value.text),
                None => cell.text.clone(),
            });
        }
        push(row, parts.join("; "), builder);
    }
}

/// Where rows have gaps, these are kept, since only its place tells what a value is.
fn write_grid(rows: &[Row], builder: &mut DocumentBuilder) {
    let wide = || rows.iter().filter(|row| row.count() > 1);
    let mut columns: Vec<_> = wide().flat_map(|row| row.filled().map(|(columns, _)| columns.start)).collect();
    columns.sort_unstable();
    columns.dedup();
    let has_gaps = wide().any(|row| columns.iter().any(|&at| at < row.extent().end && row.cell(at).is_none()));
    for &row in rows {
        let end = row.filled().last().map_or(0, |(own, cell)| if cell.is_amount() { own.end } else { own.start + 1 });
        // A merged text stands once, and a merged amount in each column that it counts for.
        let is_shown = |at: usize| row.has_amount_in(at) || row.filled().any(|(own, _)| own.start == at);
        let texts = columns.iter().take_while(|&&at| at < end).map(|&at| if is_shown(at) { row.text(at) } else { "" });
        let is_placed = has_gaps && row.count() > 1;
        let text = if is_placed { format!("| {} |", texts.collect::<Vec<_>>().join(" | ")) } else { row.joined("; ") };
        push(row, text, builder);
    }
}

fn push(row: Row, text: String, builder: &mut DocumentBuilder) {
    let links = row.filled().flat_map(|(_, cell)| &cell.links).map(|link| (0, link.clone())).collect();
    builder.end();
    builder.push(Block { kind: Kind::Row, text, links });
}
