//! Finds the tables on a sheet, which may stand side by side or one above the other.

use std::ops::Range;

use super::grid::Row;

/// Columns and rows are cut in turn, this many times.
const MAX_CUTS: usize = 4;
/// How many rows above a gap show what its table is like.
const LOOK_BACK: usize = 8;

/// The rows of each table, without blank ones.
pub(super) fn tables<'a>(rows: &[Row<'a>]) -> Vec<Vec<Row<'a>>> {
    let mut parts = vec![rows.to_vec()];
    for cut in [side_by_side, stacked].into_iter().cycle().take(MAX_CUTS) {
        parts = parts.into_iter().flat_map(cut).collect();
    }
    parts.iter_mut().for_each(|rows| rows.retain(|row| !row.is_blank()));
    parts
}

/// An empty column often only makes room, so the parts must look like tables of their own.
fn side_by_side(rows: Vec<Row<'_>>) -> Vec<Vec<Row<'_>>> {
    let mut is_used = Vec::new();
    // A title may be merged over all the tables.
    for (columns, _) in rows.iter().filter(|row| row.count() > 1).flat_map(|row| row.filled()) {
        is_used.resize(is_used.len().max(columns.end), false);
        is_used[columns].fill(true);
    }
    let mut bands: Vec<Range<usize>> = Vec::new();
    for column in (0..is_used.len()).filter(|&column| is_used[column]) {
        match bands.last_mut() {
            Some(band) if band.end == column => band.end += 1,
            _ => bands.push(column..column + 1),
        }
    }
    let cuts = bands.windows(2).filter(|pair| are_apart(&rows, &pair[0], &pair[1])).map(|pair| pair[1].start);
    let edges: Vec<_> = [0].into_iter().chain(cuts).chain([usize::MAX]).collect();
    edges.windows(2).map(|edge| rows.iter().map(|row| row.within(&(edge[0]..edge[1]))).collect()).collect()
}

fn are_apart(rows: &[Row], left: &Range<usize>, right: &Range<usize>) -> bool {
    let height = |band| {
        let is_wide = |row: &Row| row.within(band).count() > 1;
        rows.iter().position(is_wide).zip(rows.iter().rposition(is_wide))
    };
    let has_amounts = |band| rows.iter().any(|row| row.within(band).has_amount());
    let has_own_labels = !rows.iter().any(|row| row.has_amount_in(right.start));
    let header = |band| rows.iter().map(|row| row.within(band)).find(|row| row.count() > 1).map(|row| row.joined(" "));
    let Some((on_left, on_right)) = height(left).zip(height(right)) else { return false };
    // Labels that come again, or rows that only the right side has, cannot belong to the rows on the left.
    let overhangs = on_right.0 != on_left.0 || on_right.1 > on_left.1;
    overhangs
        || header(left) == header(right)
        || (has_own_labels && has_amounts(right) && (has_amounts(left) || on_left != on_right))
}

fn stacked(rows: Vec<Row<'_>>) -> Vec<Vec<Row<'_>>> {
    let mut tables: Vec<Vec<Row>> = Vec::new();
    for at in 0..rows.len() {
        let follows_gap = at > 0 && rows[at - 1].is_blank() && !rows[at].is_blank();
        match tables.last_mut() {
            Some(table) if !(follows_gap && starts_table(table, &rows[at..])) => table.push(rows[at]),
            _ => tables.push(vec![rows[at]]),
        }
    }
    tables
}

/// Whether `rows` begin with a header and data, perhaps under titles. A gap alone is too common inside a table.
fn starts_table(before: &[Row], rows: &[Row]) -> bool {
    let mut before = before.iter().rev().take(LOOK_BACK).filter(|row| row.count() > 1);
    let (Some(last), Some(_)) = (before.next(), before.clone().next()) else { return false };
    let mut rest = rows.iter().take(LOOK_BACK).filter(|row| !row.is_blank()).skip_while(|row| row.count() == 1);
    let (Some(header), Some(data)) = (rest.next(), rest.next()) else { return false };
    let (own, earlier) = (header.extent(), last.extent());
    let covers_data =
        data.filled().all(|(columns, _)| header.cell(columns.start).is_some() || columns.start < own.start);
    let names_amounts = own.clone().any(|column| header.cell(column).is_some() && data.has_amount_in(column));
    let is_set_off = header.is_marked() && !data.is_marked();
    let is_elsewhere = own.start >= earlier.end || own.end <= earlier.start;
    let is_wider = own.end > earlier.end && before.all(|row| own.end > row.extent().end);
    is_elsewhere || (!header.has_amount() && covers_data && (names_amounts || is_set_off || is_wider))
}
