//! What lies on top of a page: the values in a form, typed notes, and lines that strike text out.

use std::iter::successors;

use hayro::hayro_interpret::RectExt;
use hayro::hayro_syntax::object::{self, Array, Dict, Name, Object};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Point, Rect};

use super::super::inline::one_line;
use super::super::layout::{Line, Word};
use super::super::outcome::Warnings;
use super::strings::text_string;

const HIDDEN: u32 = 1 << 1;
const PASSWORD: u32 = 1 << 13;
const PUSH_BUTTON: u32 = 1 << 16;
const SIZE: f64 = 10.0;

#[derive(Default)]
pub(super) struct Annotations {
    entries: Vec<Entry>,
    pub strokes: Vec<(Point, Point)>,
}

struct Entry {
    area: Rect,
    label: Option<String>,
    text: String,
    /// A check box stands before its label, and other fields after theirs.
    is_box: bool,
}

impl Annotations {
    /// `to_page` leads from the file's coordinates to those of the page's marks.
    pub(super) fn of(page: &Page, to_page: Affine, warnings: &mut Warnings) -> Self {
        let mut all = Self::default();
        let list = page.raw().get::<Array<'_>>("Annots");
        for own in list
            .iter()
            .flat_map(|list| list.filter_iter::<Dict<'_>>())
            .filter(|own| own.get("F").unwrap_or(0_u32) & HIDDEN == 0)
        {
            let Some((kind, area)) = own.get::<Name<'_>>("Subtype").zip(own.get::<object::Rect>("Rect")) else {
                continue;
            };
            let area = to_page.transform_rect_bbox(area.to_kurbo());
            let contents = own.get::<Object<'_>>("Contents").and_then(text);
            match kind.as_str() {
                "Widget" => all.entries.extend(field(&own, area)),
                "FreeText" => all.entries.extend(contents.map(|text| Entry { area, label: None, text, is_box: false })),
                "StrikeOut" => {
                    let numbers: Vec<f64> =
                        own.get::<Array<'_>>("QuadPoints").iter().flat_map(Array::filter_iter).collect();
                    let areas = numbers
                        .chunks_exact(8)
                        .map(|quad| to_page.transform_rect_bbox(Rect::new(quad[0], quad[1], quad[6], quad[7]).abs()));
                    all.strokes.extend(
                        areas.map(|area| (Point::new(area.x0, area.center().y), Point::new(area.x1, area.center().y))),
                    );
                }
                "Text" | "Highlight" if contents.is_some() => warnings.push("comments were not read".into()),
                _ => {}
            }
        }
        all
    }

    /// Puts each value on the line of its label, or else under the nearest line above it.
    pub(super) fn place(self, lines: &mut Vec<Line>, turn: Affine) {
        for Entry { area, label, text, is_box } in self.entries {
            let area = turn.transform_rect_bbox(area);
            let word = |text| Word { text, x: area.x0, end: area.x1, font: 0 };
            let gap = |line: &Line| {
                if is_box {
                    (line.x - area.x1).abs().min(if line.x < area.x0 && area.x1 < line.end { 0.0 } else { f64::MAX })
                } else {
                    area.x0 - line.x
                }
            };
            let is_beside = |line: &&mut Line| {
                (area.y0..area.y1.min(area.y0 + 3.0 * line.size)).contains(&(line.y - 0.3 * line.size))
                    && gap(line) >= 0.0
            };
            if let Some(line) = lines.iter_mut().filter(is_beside).min_by(|a, b| gap(a).total_cmp(&gap(b))) {
                line.words.push(word(text));
                *line = Line::new(std::mem::take(&mut line.words), line.y, line.size, line.angle);
                continue;
            }
            let above = (0..lines.len())
                .filter(|&at| lines[at].y < area.center().y && lines[at].x < area.x1 && area.x0 < lines[at].end);
            let above = above.max_by(|&a, &b| lines[a].y.total_cmp(&lines[b].y));
            let size = above.map_or(SIZE, |at| lines[at].size.min(SIZE));
            let text = label.map_or_else(|| text.clone(), |label| format!("{}: {text}", label.trim_end_matches(':')));
            lines
                .insert(above.map_or(lines.len(), |at| at + 1), Line::new(vec![word(text)], area.y0 + size, size, 0.0));
        }
    }
}

fn field(widget: &Dict, area: Rect) -> Option<Entry> {
    let inherited = |key: &str| {
        successors(Some(widget.clone()), |field| field.get("Parent"))
            .take(16)
            .find_map(|field| field.get::<Object<'_>>(key))
    };
    let flags = inherited("Ff").and_then(|flags| flags.into_number()).map_or(0, |flags| flags.as_f64() as u32);
    let is_box = inherited("FT").and_then(text)? == "Btn";
    let text = match widget.get::<Object<'_>>("AS").filter(|_| is_box).or_else(|| inherited("V")).and_then(text) {
        _ if flags & (PASSWORD | PUSH_BUTTON) != 0 => return None,
        state if is_box => if state.is_some_and(|state| state != "Off") { "☒" } else { "☐" }.into(),
        value => value?,
    };
    Some(Entry { area, label: inherited("TU").and_then(self::text), text, is_box })
}

fn text(object: Object) -> Option<String> {
    let text = match object {
        Object::String(string) => text_string(string.as_bytes()),
        Object::Name(name) => name.as_str().into(),
        Object::Array(choices) => choices
            .filter_iter::<object::String<'_>>()
            .map(|choice| text_string(choice.as_bytes()))
            .collect::<Vec<_>>()
            .join(", "),
        _ => return None,
    };
    Some(one_line(&text.replace('\r', " "))).filter(|text| !text.is_empty())
}
