//! Makes headings and paragraphs of lines.

use std::collections::BTreeMap;

use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::inline::is_unspaced;
use super::super::table::most_common;
use super::words::Spelling;
use super::{Line, page::Page};

/// What is usual in this document.
pub(super) struct Style {
    body_half_points: usize,
    pub line_drop: f64,
}

pub(super) fn write(lines: &[Line], style: &Style, spelling: &Spelling, builder: &mut DocumentBuilder) {
    let mut start = 0;
    for paragraph in lines.chunk_by(|line, next| style.continues(line, next)) {
        // The column's edge is estimated from nearby lines, since a page may mix column widths.
        let nearby = &lines[start.max(6) - 6..lines.len().min(start + paragraph.len() + 6)];
        let column = nearby.iter().filter(|line| line.x < paragraph[0].end);
        let edge = column.map(|line| line.end).fold(f64::MIN, f64::max);
        write_paragraph(paragraph, edge, style, spelling, builder);
        start += paragraph.len();
    }
}

impl Style {
    pub(super) fn of<'a>(pages: impl Iterator<Item = &'a Page> + Clone) -> Self {
        let mut sizes = BTreeMap::new();
        let lines = pages.clone().flat_map(|page| &page.lines);
        lines.for_each(|line| *sizes.entry(line.half_points()).or_insert(0) += line.text.len());
        let drops = pages.flat_map(|page| page.lines.windows(2)).map(|pair| pair[0].drop_to(&pair[1]) as usize);
        Self {
            body_half_points: sizes.into_iter().max_by_key(|&(_, bytes)| bytes).map_or(0, |(size, _)| size),
            line_drop: most_common(drops.filter(|drop| (90..250).contains(drop))).map_or(120, |(drop, _)| drop) as f64,
        }
    }

    pub(super) fn is_large(&self, line: &Line) -> bool {
        line.half_points() * 100 >= self.body_half_points * 115
    }

    fn continues(&self, line: &Line, next: &Line) -> bool {
        let is_same_type =
            if self.is_large(line) { line.half_points() == next.half_points() } else { !self.is_large(next) };
        let is_near = (0.0..self.line_drop * 1.15).contains(&line.drop_to(next));
        // A sentence may run on at the top of the next column.
        let runs_on = next.y < line.y && next.x > line.end && next.text.starts_with(char::is_lowercase);
        is_same_type && (is_near || runs_on) && !next.text.starts_with(['•', '◦', '▪', '●', '☐', '☒', '☑'])
    }
}

fn write_paragraph(lines: &[Line], edge: f64, style: &Style, spelling: &Spelling, builder: &mut DocumentBuilder) {
    let is_heading = lines.len() <= 3
        && style.is_large(&lines[0])
        && lines.iter().any(|line| line.text.chars().filter(|c| c.is_alphabetic()).count() > 1)
        && !lines.iter().any(|line| has_leaders(&line.text));
    // Larger type encloses smaller type.
    let level = u8::MAX - lines[0].half_points().min(254) as u8;
    builder.begin(if is_heading { Kind::Heading(level) } else { Kind::Paragraph });
    let runs_on = |line: &Line, next: &Line| {
        let next_word = next.text.split(|c: char| c.is_whitespace() || is_unspaced(c)).next().unwrap_or_default();
        // If the next word would have fitted, the author ended the line.
        let has_room = line.end + (next_word.chars().count() as f64 * 0.6 + 3.0) * line.size < edge;
        let is_ended = has_room || line.has_columns() || next.has_columns() || line.end - line.x < 10.0 * line.size;
        let is_cut =
            line.text.strip_suffix(['-', '\u{2010}']).is_some_and(|stem| stem.ends_with(char::is_alphanumeric));
        is_heading || is_cut || !is_ended
    };
    for run in lines.chunk_by(runs_on) {
        let mut text = String::new();
        run.iter().for_each(|line| spelling.join(&mut text, &without_leaders(&line.in_cells())));
        builder.text(&text);
        builder.line_break();
    }
    builder.end();
}

/// Whether a row of dots leads to a page number, as in a table of contents.
pub(super) fn has_leaders(text: &str) -> bool {
    text.contains(". . . . .") || text.contains(".......")
}

fn without_leaders(text: &str) -> String {
    if !has_leaders(text) {
        return text.to_owned();
    }
    let words = text.split(' ').flat_map(|word| word.split("..")).map(|word| word.trim_matches('.'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
