//! Finds text that stands in columns: tables that lack rules, and prose that was drawn across its columns.

mod cells;
mod columns;
mod row;

use std::ops::Range;

use self::columns::Columns;
use self::row::Row;
use super::super::inline::is_unspaced;
use super::super::table::{is_amount, most_common};
use super::paragraphs::has_leaders;
use super::words::Spelling;
use super::{Line, Rule, is_right_to_left, page::Part};

/// A jump up the page by more lines than a cell has starts another column of text.
const MAX_CELL_LINES: f64 = 8.0;
const MIN_PROSE_WORDS: usize = 4;
const MAX_ROWS: usize = 1000;

pub(super) fn find(lines: Vec<Line>, across: &[Rule], down: &[Rule], spelling: &Spelling) -> Vec<Part> {
    // What each line gives way to: nothing if it stays, and an empty list if another line stands for it.
    let mut found: Vec<Option<Vec<Part>>> = lines.iter().map(|_| None).collect();
    for flow in flows(&lines, down) {
        let rows = rows(&lines, flow, down);
        let mut ranges = vec![Range { start: 0, end: if rows.len() > MAX_ROWS { 0 } else { rows.len() } }];
        while let Some(range) = ranges.pop() {
            let Some(seed) =
                range.clone().rev().filter(|&at| rows[at].phrases.len() > 1).max_by_key(|&at| rows[at].phrases.len())
            else {
                continue;
            };
            let (columns, grown) = Columns::grow(&rows, seed, range.clone());
            let part = match as_prose(&rows[grown.clone()], &columns) {
                Some(lines) => Some((Part::Text(lines), grown.clone())),
                None => cells::table(&rows, grown.clone(), range.start, columns, across, spelling)
                    .map(|(table, rows)| (Part::Table(table), rows)),
            };
            let taken = part.as_ref().map_or(seed..seed + 1, |(_, rows)| rows.clone());
            let line_indexes = || rows[taken.clone()].iter().flat_map(|row| row.line_indexes.iter().copied());
            if let Some(((part, _), first)) = part.zip(line_indexes().min()) {
                line_indexes().for_each(|line_index| found[line_index] = Some(Vec::new()));
                found[first] = Some(vec![part]);
            }
            ranges.extend([range.start..taken.start, taken.end..range.end]);
        }
    }
    let mut parts = Vec::new();
    for part in
        lines.into_iter().zip(found).flat_map(|(line, found)| found.unwrap_or_else(|| vec![Part::Text(vec![line])]))
    {
        match (parts.last_mut(), part) {
            (Some(Part::Text(lines)), Part::Text(more)) => lines.extend(more),
            (_, part) => parts.push(part),
        }
    }
    parts
}

/// The stretches of lines that go down the page once. A table that was drawn column by column stays in one.
fn flows(lines: &[Line], down: &[Rule]) -> Vec<Range<usize>> {
    let mut flows: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for run in lines.chunk_by(|line, next| line.drop_to(next) > -100.0 * MAX_CELL_LINES) {
        let is_terse = |lines: &[Line]| {
            let phrases = || lines.iter().flat_map(|line| line.phrases(down));
            phrases().flatten().map(|word| word_count(&word.text)).sum::<usize>() < MIN_PROSE_WORDS * phrases().count()
        };
        let before = &lines[start - run.len().min(start)..start];
        match flows.last_mut() {
            Some(flow) if is_terse(before) && is_terse(run) => flow.end += run.len(),
            _ => flows.push(start..start + run.len()),
        }
        start += run.len();
    }
    flows
}

fn rows(lines: &[Line], flow: Range<usize>, down: &[Rule]) -> Vec<Row> {
    let mut order: Vec<_> = flow.filter(|&at| lines[at].angle == 0.0).collect();
    order.sort_by(|&a, &b| lines[a].y.total_cmp(&lines[b].y));
    let groups = || order.chunk_by(|&a, &b| lines[a].drop_to(&lines[b]) < 30.0);
    if groups().all(|group| group.len() == 1 && lines[group[0]].phrases(down).nth(1).is_none()) {
        return Vec::new();
    }
    let usual_font =
        most_common(order.iter().flat_map(|&at| &lines[at].words).map(|word| word.font)).map(|(font, _)| font);
    let row = |line_indexes: &[usize]| {
        let own = || line_indexes.iter().map(|&at| &lines[at]);
        let mut phrases: Vec<_> = own().flat_map(|line| line.phrases(down).map(|words| line.part(words))).collect();
        phrases.sort_by(|a, b| a.x.total_cmp(&b.x));
        Row {
            y: lines[line_indexes[0]].y,
            size: own().map(|line| line.size).fold(0.0, f64::max),
            line_indexes: line_indexes.to_vec(),
            has_amount: phrases.iter().any(|phrase| is_amount(&phrase.text)),
            is_marked: own().flat_map(|line| &line.words).all(|word| Some(word.font) != usual_font),
            phrases,
        }
    };
    groups().map(row).collect()
}

/// The lines in the order of reading, if each column holds running text, or if they are a table of contents.
fn as_prose(rows: &[Row], columns: &Columns) -> Option<Vec<Line>> {
    let phrases = || rows.iter().flat_map(|row| &row.phrases);
    if phrases().filter(|phrase| has_leaders(&phrase.text)).count() * 2 > rows.len() {
        let whole = |row: &Row| {
            Line::new(row.phrases.iter().flat_map(|phrase| phrase.words.clone()).collect(), row.y, row.size, 0.0)
        };
        return Some(rows.iter().map(whole).collect());
    }
    let mut texts: Vec<Vec<&Line>> = vec![Vec::new(); columns.extents.len()];
    phrases().for_each(|phrase| texts[columns.under(phrase).start].push(phrase));
    let is_prose = |(lines, (start, end)): (&Vec<&Line>, &(f64, f64))| {
        let share =
            |test: &dyn Fn(&Line) -> bool| lines.iter().filter(|line| test(line)).count() as f64 / lines.len() as f64;
        // In scripts without capitals, only lines that fill the column show that they run on.
        let runs_on = share(&|line| line.text.starts_with(char::is_lowercase)) >= 0.3
            || (lines.len() > 3
                && share(&|line| {
                    !line.text.starts_with(char::is_uppercase) && line.end - line.x > 0.9 * (end - start)
                }) >= 0.6);
        runs_on && share(&|line| word_count(&line.text) >= MIN_PROSE_WORDS) >= 0.6
    };
    if rows.len() < 2 || !texts.iter().zip(&columns.extents).all(is_prose) {
        return None;
    }
    if phrases().filter(|phrase| phrase.text.contains(is_right_to_left)).count() * 2 > phrases().count() {
        texts.reverse();
    }
    Some(texts.into_iter().flatten().cloned().collect())
}

fn word_count(text: &str) -> usize {
    text.split(' ').count() + text.matches(is_unspaced).count() / 3
}
