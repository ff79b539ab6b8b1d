//! Makes a table of rows whose columns are known: finds the lines of its header, and joins the lines of wrapped cells.

use std::ops::Range;

use super::super::super::table::{Cell, Grid, Header, is_amount, most_common};
use super::super::words::Spelling;
use super::super::{Line, Rule, page::Table};
use super::columns::{Columns, MAX_HEADER_PITCH, pitch};
use super::row::Row;

const MAX_HEADER_LINES: usize = 4;
/// Rows closer than this many font sizes overlap: one is centred beside the lines of a taller cell.
const TIGHT: f64 = 0.85;

/// The phrases of each cell in a row of the table.
type Cells<'a> = Vec<Vec<&'a Line>>;

/// The table in `body`, and its rows. Its header may reach up as far as the row `top`.
pub(super) fn table(
    rows: &[Row],
    body: Range<usize>,
    top: usize,
    mut columns: Columns,
    across: &[Rule],
    spelling: &Spelling,
) -> Option<(Table, Range<usize>)> {
    let (left, right) = (columns.extents.first()?.0, columns.extents.last()?.1);
    let is_ruled_above = |at: usize| {
        let between = across.iter().filter(|rule| at > 0 && (rows[at - 1].y..rows[at].y).contains(&rule.at));
        between.map(|rule| (rule.to.min(right) - rule.from.max(left)).max(0.0)).sum::<f64>() > 0.9 * (right - left)
    };
    // Labels over several columns did not fit them.
    let mut start = body.start;
    while start > top && body.start - start < 2 && pitch(rows, start) < MAX_HEADER_PITCH && !rows[start - 1].has_amount
    {
        let above = &rows[start - 1].phrases;
        let groups = above.iter().all(|phrase| columns.under(phrase).start > 0 || columns.under(phrase).len() == 1)
            && columns.under(above.last()?).start > 0;
        if !groups
            || (is_ruled_above(start) && !rows[start].has_amount)
            || (rows[start].has_amount && above.len() * 2 < columns.extents.len())
        {
            break;
        }
        start -= 1;
    }
    let ends_header = |&at: &usize| is_ruled_above(at) || (rows[at - 1].is_marked && !rows[at].is_marked);
    let is_wordy =
        |row: &&Row| row.phrases.iter().filter(|phrase| is_amount(&phrase.text)).count() * 5 <= row.phrases.len();
    let wordy = rows[start..body.end].iter().take(MAX_HEADER_LINES).take_while(is_wordy).count();
    let is_close = |&at: &usize| at == start + 1 || pitch(rows, at - 1) < MAX_HEADER_PITCH;
    let stated_end = (start + 1..body.end.min(start + wordy + 1)).take_while(is_close).find(ends_header);
    let header = start..stated_end.unwrap_or(body.start.max(start + 1));
    if header.end >= body.end {
        return None;
    }
    join_headless(&mut columns, &rows[header.clone()], &rows[header.end..body.end]);

    let mut table = vec![header_cells(&rows[header.clone()], &columns, across)];
    table.extend(body_cells(rows, header.end..body.end, &columns, &is_ruled_above));
    let full = table.iter().filter(|cells| cells.iter().filter(|cell| !cell.is_empty()).count() > 1).count();
    let is_wide = columns.extents.len() > 2;
    // Two columns read well as lines, and a few rows may stand in line by chance.
    let is_complete = columns.extents.len() > 3 && table.iter().flatten().all(|cell| cell.len() == 1);
    if full < if (stated_end.is_some() && is_wide) || is_complete { 2 } else { 3 }
        || !(is_wide || stated_end.is_some())
        || !is_aligned(&table[1..])
    {
        return None;
    }
    let (usual_font, _) =
        most_common(table.iter().flatten().flatten().flat_map(|phrase| &phrase.words).map(|word| word.font))?;
    let mut grid = Grid::default();
    for cells in table {
        grid.next_row();
        for phrases in cells {
            let mut text = String::new();
            phrases.iter().for_each(|phrase| spelling.join(&mut text, &phrase.text));
            let is_marked = phrases.iter().flat_map(|phrase| &phrase.words).all(|word| word.font != usual_font);
            grid.push(Cell { is_marked, ..Cell::new(&text) }, 1, 1);
        }
    }
    let header = if stated_end.is_some() { Header::Likely } else { Header::Doubtful };
    Some((Table { grid, header, columns: columns.extents }, start..body.end))
}

/// A label on the left over numbers on the right makes two columns, each with half of what it needs.
fn join_headless(columns: &mut Columns, header: &[Row], body: &[Row]) {
    for at in (1..columns.extents.len()).rev() {
        let has = |rows: &[Row], at| {
            rows.iter().flat_map(|row| &row.phrases).any(|phrase| columns.under(phrase).contains(&at))
        };
        let halves =
            [(at - 1, at), (at, at - 1)].into_iter().any(|(label, values)| !has(body, label) && !has(header, values));
        if halves {
            columns.extents[at - 1].1 = columns.extents.remove(at).1;
        }
    }
}

/// A label belongs to the columns that it stands over, or that a short rule under it covers.
fn header_cells<'a>(rows: &'a [Row], columns: &Columns, across: &[Rule]) -> Cells<'a> {
    let mut cells = vec![Vec::new(); columns.extents.len()];
    for (index, row) in rows.iter().enumerate() {
        for phrase in &row.phrases {
            let is_own = |rule: &&Rule| {
                row.phrases.iter().filter(|other| rule.covers(other.x) || rule.covers(other.end)).count() == 1
            };
            let is_under = |rule: &&Rule| {
                rows.get(index + 1).is_some_and(|next| (row.y..next.y).contains(&rule.at)) && rule.covers(phrase.x)
            };
            let ruled = across.iter().filter(is_under).find(is_own).map(|rule| columns.between(rule.from, rule.to));
            let own = columns.under(phrase);
            // A label that is centred over two narrow columns may touch neither.
            let own = if own.is_empty() { own.start.saturating_sub(1)..(own.start + 1).min(cells.len()) } else { own };
            cells[ruled.filter(|ruled| ruled.len() > own.len()).unwrap_or(own)]
                .iter_mut()
                .for_each(|cell| cell.push(phrase));
        }
    }
    cells
}

fn body_cells<'a>(
    rows: &'a [Row],
    body: Range<usize>,
    columns: &Columns,
    is_ruled_above: &dyn Fn(usize) -> bool,
) -> Vec<Cells<'a>> {
    let place = |phrase: &Line| columns.under(phrase).start.min(columns.extents.len() - 1);
    let has_amount = |cell: &[&Line]| cell.iter().any(|phrase| is_amount(&phrase.text));
    let is_tight = |at: usize| at > body.start && at < body.end && pitch(rows, at) < TIGHT;
    let mut pitches: Vec<_> = body
        .clone()
        .skip(1)
        .filter(|&at| rows[at].has_amount || rows[at].phrases.len() > 2)
        .map(|at| pitch(rows, at))
        .collect();
    pitches.sort_by(f64::total_cmp);
    let row_pitch = pitches.get(pitches.len() / 2).copied().unwrap_or(0.0);
    let mut table: Vec<Cells> = Vec::new();
    for at in body.clone() {
        let phrases = &rows[at].phrases;
        let goes_on = table.last().is_some_and(|above| {
            let has_second_amount =
                phrases.iter().any(|phrase| is_amount(&phrase.text) && has_amount(&above[place(phrase)]));
            let only_wraps =
                phrases.iter().all(|phrase| !above[place(phrase)].is_empty() && !has_amount(&above[place(phrase)]));
            let is_shorter = phrases.len() < above.iter().filter(|cell| !cell.is_empty()).count();
            let hangs = place(&phrases[0]) > 0
                || phrases[0].text.starts_with(char::is_lowercase)
                || pitch(rows, at) < 0.85 * row_pitch;
            let wraps =
                !is_tight(at + 1) && pitch(rows, at) < 1.6 && !rows[at].has_amount && only_wraps && is_shorter && hangs;
            !has_second_amount && !is_ruled_above(at) && (is_tight(at) || wraps)
        });
        if !goes_on {
            table.push(vec![Vec::new(); columns.extents.len()]);
        }
        // What is centred between two rows belongs to both.
        let shared = rows[at.max(1) - 1].phrases.iter().filter(|_| !goes_on && is_tight(at) && is_tight(at - 1));
        table
            .last_mut()
            .into_iter()
            .for_each(|cells| shared.clone().chain(phrases).for_each(|phrase| cells[place(phrase)].push(phrase)));
    }
    table
}

/// Whether most cells stand in line with one above them, by an edge or by their middle.
fn is_aligned(body: &[Cells]) -> bool {
    let (mut aligned, mut all) = (0, 0);
    for column in 0..body.first().map_or(0, Vec::len) {
        let cells: Vec<_> = body.iter().filter_map(|cells| cells[column].first()).collect();
        for (index, cell) in cells.iter().enumerate().skip(1) {
            let is_in_line = |above: &&&Line| {
                let (left, right) = (cell.x - above.x, cell.end - above.end);
                [left, right, left.midpoint(right)].iter().any(|shift| shift.abs() < 0.4 * cell.size)
            };
            aligned += usize::from(cells[index.saturating_sub(4)..index].iter().any(is_in_line));
            all += 1;
        }
    }
    aligned * 10 >= all * 7
}
