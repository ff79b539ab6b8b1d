//! CSV and TSV. The content, not the extension, says which delimiter is used.

use super::ReadError;
use super::builder::DocumentBuilder;
use super::table::{self, Cell, Grid};
use crate::text::clip;

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let (delimiter, text) = declared_delimiter(text).unwrap_or_else(|| (guess_delimiter(text), text));
    let mut grid = Grid::default();
    let mut last_start = 0;
    for record in reader(text, delimiter).records() {
        let record = record.map_err(|error| ReadError::broken("CSV", error))?;
        last_start = record.position().map_or(0, |position| position.byte() as usize);
        // The parser passes over empty lines, which may part two tables.
        if text.get(last_start..).is_some_and(|rest| rest.starts_with('\n')) {
            grid.next_row();
        }
        grid.next_row();
        record.iter().for_each(|field| grid.push(Cell::new(field), 1, 1));
    }
    // The parser lets an open quote swallow the rest of the file.
    if let Some((before, last)) = text.split_at_checked(last_start)
        && last.trim().contains('\n')
        && last.matches('"').count() % 2 == 1
    {
        let line = before.matches('\n').count() + 1;
        builder.warnings.push(format!("line {line}: a quote is never closed, so the rest was read as one cell"));
    }
    builder.title_from_name();
    table::read_sheet(&grid, 1, builder);
    Ok(())
}

/// Excel's `sep=;` line, and the text after it.
fn declared_delimiter(text: &str) -> Option<(u8, &str)> {
    let (first, rest) = text.split_once('\n')?;
    Some((*first.trim_matches('"').strip_prefix("sep=")?.as_bytes().first().filter(|byte| byte.is_ascii())?, rest))
}

/// The delimiter that cuts the most rows into the same number of cells.
fn guess_delimiter(text: &str) -> u8 {
    let sample = clip(text, 1 << 16);
    let score = |delimiter: &u8| {
        let widths = reader(sample, *delimiter).into_records().flatten().take(200).map(|record| record.len());
        table::most_common(widths.filter(|&width| width > 1)).map(|(width, rows)| (rows, width))
    };
    // On a tie the last one wins: commas are the likeliest to be part of the text.
    [b'|', b',', b';', b'\t'].into_iter().max_by_key(score).unwrap_or(b',')
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes())
}
