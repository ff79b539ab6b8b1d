//! Notes what a page draws: glyphs, rules and pictures, in points from its top left corner.

use hayro::hayro_interpret::font::{Glyph as Drawn, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, CacheKey, ClipPath, Device, DrawMode, DrawProps, Image, ImageDrawProps, SoftMask,
};
use hayro::hayro_syntax::object::{self, Dict};
use hayro::kurbo::{BezPath, PathEl, PathSeg, Point, Rect, Shape, Vec2};
use unicode_normalization::UnicodeNormalization;

use super::super::inline::symbol;
use super::strings::text_string;

const UNITS_PER_EM: f64 = 1000.0;
/// A filled shape that is no thicker than this counts as a rule.
const MAX_RULE_WIDTH: f64 = 3.0;
/// The most glyphs, and the most strokes, that are kept of one page.
const MAX_MARKS: usize = 500_000;
/// A longer stretch keeps its own glyphs, since their places matter.
const MAX_REPLACED_GLYPHS: usize = 24;

#[derive(Debug)]
pub(super) struct Glyph {
    pub text: String,
    pub origin: Point,
    /// The direction of writing, in radians.
    pub angle: f64,
    pub width: f64,
    pub size: f64,
    pub font: u64,
}

pub(super) struct Picture {
    pub area: Rect,
    pub pixels: f64,
    pub key: u128,
}

#[derive(Default)]
pub(super) struct Marks {
    pub glyphs: Vec<Glyph>,
    pub strokes: Vec<(Point, Point)>,
    pub pictures: Vec<Picture>,
    /// Glyphs whose font does not say which character they are.
    pub unmapped: usize,
    /// Filled shapes with curves, as letters are once they have been turned into outlines.
    pub outlines: usize,
    /// The last run's first glyph, and its length.
    last_run: (Point, u32, usize),
    /// For each open marked stretch: its first glyph, the unmapped ones before it, and the text that stands for it.
    stretches: Vec<(usize, usize, Option<String>)>,
}

impl<'a> Device<'a> for Marks {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let Some(first) = run.glyphs().first().filter(|_| self.glyphs.len() < MAX_MARKS) else { return };
        // Text is drawn twice to make it bold, or to give it an outline.
        let own = (props.transform * first.transform() * Point::ZERO, first.char_code(), run.glyphs().len());
        let last = std::mem::replace(&mut self.last_run, own);
        if (last.1, last.2) == (own.1, own.2) && last.0.distance(own.0) < 0.8 {
            return;
        }
        let font = match &**first {
            Drawn::Outline(glyph) => glyph.identifier().font_key() as u64,
            Drawn::Type3(_) => 0,
        };
        let is_vertical = run.writing_mode() == WritingMode::Vertical;
        for glyph in run.glyphs() {
            let [a, b, c, d, x, y] = (props.transform * glyph.transform()).as_coeffs();
            let (along, up) = (Vec2::new(a, b), Vec2::new(c, d));
            let advance = match &**glyph {
                Drawn::Outline(glyph) => glyph.advance_width(),
                Drawn::Type3(glyph) => glyph.advance_width(),
            };
            // Measured square to the baseline, since italics may be made by slanting.
            let size = (along.cross(up) / along.length()).abs() * UNITS_PER_EM;
            let width = if is_vertical { size } else { along.length() * advance.map_or(500.0, f64::from) };
            let text = glyph.as_unicode().map(characters).unwrap_or_default();
            self.unmapped += usize::from(text.is_empty());
            if (x + y + width + size).is_finite() && size > 0.0 {
                let angle = if is_vertical { -up } else { along }.atan2();
                self.glyphs.push(Glyph { text, origin: Point::new(x, y), angle, width, size, font });
            }
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        let is_curve = |element: &PathEl| matches!(element, PathEl::CurveTo(..) | PathEl::QuadTo(..));
        if self.strokes.len() > MAX_MARKS {
        } else if matches!(mode, DrawMode::Stroke(_) | DrawMode::FillAndStroke(..)) {
            let lines =
                path.segments().filter_map(|segment| if let PathSeg::Line(line) = segment { Some(line) } else { None });
            self.strokes.extend(lines.map(|line| (props.transform * line.p0, props.transform * line.p1)));
        } else {
            for shape in path.elements().chunk_by(|_, next| !matches!(next, PathEl::MoveTo(_))) {
                let area = props.transform.transform_rect_bbox(shape.bounding_box());
                let (middle, half) = (area.center(), Vec2::new(area.width(), area.height()) / 2.0);
                if shape.iter().any(is_curve) {
                    self.outlines += 1;
                } else if area.width().min(area.height()) <= MAX_RULE_WIDTH {
                    let half = if half.x > half.y { Vec2::new(half.x, 0.0) } else { Vec2::new(0.0, half.y) };
                    self.strokes.push((middle - half, middle + half));
                }
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let (width, height) = (f64::from(image.width()), f64::from(image.height()));
        let area = props.transform.transform_rect_bbox(Rect::new(0.0, 0.0, width, height));
        if area.is_finite() && self.pictures.len() < MAX_MARKS {
            self.pictures.push(Picture { area, pixels: width * height, key: image.cache_key() });
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let text = properties.and_then(|properties| properties.get::<object::String<'_>>("ActualText"));
        self.stretches.push((self.glyphs.len(), self.unmapped, text.map(|text| text_string(text.as_bytes()))));
    }

    /// Ligatures and Indian syllables say here which letters they stand for.
    fn end_marked_content(&mut self) {
        let Some((start, unmapped, Some(text))) = self.stretches.pop() else { return };
        if let Some([first, rest @ ..]) = self.glyphs.get_mut(start..)
            && rest.len() < MAX_REPLACED_GLYPHS
            && rest.iter().all(|glyph| (glyph.origin.y - first.origin.y).abs() < first.size)
        {
            let ends = rest.iter().map(|glyph| glyph.origin.distance(first.origin) + glyph.width);
            (first.width, first.text) = (ends.fold(first.width, f64::max), characters(BfString::String(text)));
            self.glyphs.truncate(start + 1);
            self.unmapped = unmapped;
        }
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn push_clip_rect(&mut self, _: &Rect) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}

fn characters(text: BfString) -> String {
    let text = match text {
        BfString::Char(c) if c.is_ascii() && !c.is_control() => return c.into(),
        BfString::Char(c) => c.into(),
        BfString::String(text) => text,
    };
    let mut plain = String::new();
    for c in text.chars() {
        match c {
            // Ligatures, Arabic letters in their joined forms, and radicals in place of the same-looking Han character.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fdf}' => {
                plain.extend(c.nfkc().filter(|&c| c != ' '))
            }
            // A soft hyphen that is drawn is visible, so it becomes a hyphen.
            '\u{ad}' => plain.push('-'),
            '\u{e000}'..='\u{f8ff}' => plain.extend(symbol(c)),
            _ if c.is_whitespace() => plain.push(' '),
            _ if c.is_control() || c == '\u{fffd}' => {}
            _ => plain.push(c),
        }
    }
    plain
}
