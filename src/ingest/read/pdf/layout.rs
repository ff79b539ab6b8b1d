//! Recovers headings and paragraphs from positioned lines, and drops running headers and footers.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::super::draft::{Draft, Kind, is_unspaced};
use super::super::table::most_common;

/// Positions and sizes are in points, and `y` grows down the page.
pub(super) struct Line {
    pub text: String,
    pub x: f64,
    pub y: f64,
    pub end: f64,
    /// The font size of most of the line.
    pub size: f64,
    /// By how many glyphs `size` leads a running vote.
    pub lead: usize,
    /// Whether it has a gap too wide for running text, as a table's row does.
    pub has_columns: bool,
}

impl Line {
    pub(super) fn push(&mut self, glyph: &str, y: f64, size: f64) {
        self.text.push_str(glyph);
        if (size - self.size).abs() < 0.1 {
            self.lead += 1;
        } else if self.lead == 0 {
            (self.y, self.size) = (y, size);
        } else {
            self.lead -= 1;
        }
    }

    fn half_points(&self) -> usize {
        (self.size * 2.0).round() as usize
    }

    /// The distance down to `next` in hundredths of the font size.
    fn drop_to(&self, next: &Line) -> f64 {
        100.0 * (next.y - self.y) / self.size.max(next.size)
    }
}

pub(super) fn write(mut pages: Vec<Vec<Line>>, draft: &mut Draft) {
    let style = Style::of(&pages);
    drop_running_lines(&mut pages, &style);
    for (number, lines) in (1..).zip(&pages) {
        draft.page(number);
        let mut start = 0;
        for paragraph in lines.chunk_by(|line, next| style.continues(line, next)) {
            // The column's edge is judged from nearby lines, since a page may mix column widths.
            let nearby = &lines[start.max(6) - 6..lines.len().min(start + paragraph.len() + 6)];
            let column = nearby.iter().filter(|line| line.x < paragraph[0].end);
            let edge = column.map(|line| line.end).fold(f64::MIN, f64::max);
            write_paragraph(paragraph, edge, &style, draft);
            start += paragraph.len();
        }
    }
}

/// What is usual in this document.
struct Style {
    body_half_points: usize,
    line_drop: f64,
    /// Hyphenated words seen within a line, whose hyphen therefore stays at a line's end.
    compounds: HashSet<String>,
}

impl Style {
    fn of(pages: &[Vec<Line>]) -> Self {
        let mut sizes = BTreeMap::new();
        pages.iter().flatten().for_each(|line| *sizes.entry(line.half_points()).or_insert(0) += line.text.len());
        let drops = pages.iter().flat_map(|lines| lines.windows(2)).map(|pair| pair[0].drop_to(&pair[1]) as usize);
        let words = pages.iter().flatten().flat_map(|line| line.text.split(|c: char| !c.is_alphabetic() && c != '-'));
        Self {
            body_half_points: sizes.into_iter().max_by_key(|&(_, bytes)| bytes).map_or(0, |(size, _)| size),
            line_drop: most_common(drops.filter(|drop| (90..250).contains(drop))).map_or(120, |(drop, _)| drop) as f64,
            compounds: words.filter(|word| word.trim_matches('-').contains('-')).map(str::to_lowercase).collect(),
        }
    }

    fn is_large(&self, line: &Line) -> bool {
        line.half_points() * 100 >= self.body_half_points * 115
    }

    fn continues(&self, line: &Line, next: &Line) -> bool {
        let is_same_type =
            if self.is_large(line) { line.half_points() == next.half_points() } else { !self.is_large(next) };
        let is_near = (0.0..self.line_drop * 1.15).contains(&line.drop_to(next));
        // A sentence may run on at the top of the next column.
        let runs_on = next.y < line.y && next.x > line.end && next.text.starts_with(char::is_lowercase);
        is_same_type && (is_near || runs_on) && !next.text.starts_with(['•', '◦', '▪', '●'])
    }
}

fn write_paragraph(lines: &[Line], edge: f64, style: &Style, draft: &mut Draft) {
    let is_heading = lines.len() <= 3
        && style.is_large(&lines[0])
        && lines.iter().any(|line| line.text.chars().filter(|c| c.is_alphabetic()).count() > 1)
        && !lines.iter().any(|line| has_leaders(&line.text));
    // Larger type encloses smaller type.
    let level = u8::MAX - lines[0].half_points().min(254) as u8;
    draft.begin(if is_heading { Kind::Heading(level) } else { Kind::Paragraph });
    for (index, line) in lines.iter().enumerate() {
        let text = without_leaders(line.text.trim());
        let Some(next) = lines.get(index + 1) else {
            draft.text(&text);
            break;
        };
        let next_word = next.text.split(|c: char| c.is_whitespace() || is_unspaced(c)).next().unwrap_or_default();
        // If the next word would have fitted, the author ended the line.
        let has_room = line.end + (next_word.chars().count() as f64 * 0.6 + 3.0) * line.size < edge;
        let is_ended = has_room || line.has_columns || next.has_columns || line.end - line.x < 10.0 * line.size;
        if let Some(stem) =
            text.strip_suffix(['-', '\u{2010}', '\u{ad}']).filter(|s| s.ends_with(char::is_alphanumeric))
        {
            let head = stem.rsplit(|c: char| !c.is_alphabetic() && c != '-').next().unwrap_or_default();
            let tail = next_word.split(|c: char| !c.is_alphabetic() && c != '-').next().unwrap_or_default();
            let is_compound = head.is_empty()
                || !tail.starts_with(char::is_lowercase)
                || style.compounds.contains(&format!("{head}-{tail}").to_lowercase());
            draft.text(if is_compound { &text } else { stem });
        } else if !is_heading && is_ended {
            draft.text(&text);
            draft.line_break();
        } else {
            draft.text(&text);
            if !(text.ends_with(is_unspaced) && next.text.starts_with(is_unspaced)) {
                draft.text(" ");
            }
        }
    }
    draft.end();
}

/// Whether a row of dots leads to a page number, as in a table of contents.
fn has_leaders(text: &str) -> bool {
    text.contains(". . . . .") || text.contains(".......")
}

fn without_leaders(text: &str) -> String {
    if !has_leaders(text) {
        return text.to_owned();
    }
    let words = text.split(' ').flat_map(|word| word.split("..")).map(|word| word.trim_matches('.'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// What makes a line at the top or bottom of a page the same as one on another page.
#[derive(PartialEq, Eq, Hash)]
enum Mark {
    Text(String),
    /// A number in the line, less the page's position in the file.
    PageOffset(i64),
}

fn drop_running_lines(pages: &mut [Vec<Line>], style: &Style) {
    let mut places: HashMap<(i64, Mark), Vec<(usize, usize)>> = HashMap::new();
    for (page, lines) in pages.iter().enumerate() {
        let top = lines.iter().map(|line| line.y).fold(f64::MAX, f64::min);
        let bottom = lines.iter().map(|line| line.y).fold(f64::MIN, f64::max);
        let outermost = lines.iter().enumerate().filter(|(_, line)| line.y < top + 2.0 || line.y > bottom - 2.0);
        for (index, line) in outermost.filter(|(_, line)| !style.is_large(line)).take(8) {
            let is_apart = |other: &Line| !(20.0..style.line_drop * 1.15).contains(&line.drop_to(other).abs());
            if !lines.iter().all(is_apart) {
                continue;
            }
            let text = line.text.trim();
            let numbers = text.split([' ', '/']).filter_map(|word| word.parse::<u32>().ok());
            let offsets = numbers.map(|number| i64::from(number) - page as i64 - 1);
            // Numbering that runs ahead of the file beside other words is more likely that of invoices or tickets.
            let offsets = offsets.filter(|&offset| offset <= 0 || !text.contains(' ')).collect::<HashSet<_>>();
            for mark in offsets.into_iter().map(Mark::PageOffset).chain([Mark::Text(text.to_owned())]) {
                places.entry((line.y.round() as i64, mark)).or_default().push((page, index));
            }
        }
    }
    let repeats = pages.len().clamp(2, 3);
    for ((_, mark), lines) in places.into_iter().filter(|(_, lines)| lines.len() >= repeats) {
        // Repeated words stay where they first appear, so that they can still be found.
        for (page, index) in lines.into_iter().skip(usize::from(matches!(mark, Mark::Text(_)))) {
            pages[page][index].text.clear();
        }
    }
    pages.iter_mut().for_each(|lines| lines.retain(|line| !line.text.is_empty()));
}
