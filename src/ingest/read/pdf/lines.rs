//! Makes words and lines of a page's glyphs.

use std::f64::consts::TAU;

use hayro::kurbo::{Affine, Point};
use unicode_normalization::char::is_combining_mark;

use super::super::inline::{Style, is_unspaced};
use super::super::layout::{Line, Page, Rule, Word, in_reading_order, is_right_to_left};
use super::super::outcome::Warnings;
use super::super::table::most_common;
use super::marks::Glyph;

/// A glyph, measured along and across its direction of writing.
struct Placed {
    text: String,
    x: f64,
    end: f64,
    y: f64,
    size: f64,
    font: u64,
    style: Style,
}

/// Turns the page so that most of its text is level. Gives that turn too.
pub(super) fn page(glyphs: Vec<Glyph>, strokes: &[(Point, Point)], warnings: &mut Warnings) -> (Page, Affine) {
    let degrees = |glyph: &Glyph| (glyph.angle.rem_euclid(TAU).to_degrees().round() as i32) % 360;
    let usual =
        most_common(glyphs.iter().step_by(1 + glyphs.len() / 256).map(degrees)).map_or(0, |(degrees, _)| degrees);
    let turn = Affine::rotate(-f64::from(usual).to_radians());
    let mut page = Page::default();
    for (from, to) in
        strokes.iter().map(|&(from, to)| (turn * from, turn * to)).filter(|(from, to)| from.distance(*to) > 3.0)
    {
        let rule = |at: f64, a: f64, b: f64| Rule { at, from: a.min(b), to: a.max(b) };
        page.across.extend(((from.y - to.y).abs() < 1.0).then(|| rule(from.y, from.x, to.x)));
        page.down.extend(((from.x - to.x).abs() < 1.0).then(|| rule(from.x, from.y, to.y)));
    }
    page.across.sort_by(|a, b| a.at.total_cmp(&b.at));

    let mut runs: Vec<(i32, Vec<Placed>)> = Vec::new();
    // The baseline and size of the open line's largest glyph.
    let (mut baseline, mut largest, mut from_right) = (0.0_f64, 0.0_f64, false);
    for glyph in glyphs {
        let degrees = degrees(&glyph);
        let Point { x, y } =
            if degrees == 0 { glyph.origin } else { Affine::rotate(-f64::from(degrees).to_radians()) * glyph.origin };
        let Glyph { text, width, size, font, .. } = glyph;
        let is_from_right = text.contains(is_right_to_left);
        let goes_on = runs.last().and_then(|(angle, run)| Some((*angle, run.last()?))).is_some_and(|(angle, last)| {
            angle == degrees
                && (y - baseline).abs() < 0.6 * size.max(largest)
                && (x > last.end - 2.0 * size || from_right || is_from_right)
        });
        if !goes_on {
            if text.trim().is_empty() {
                continue;
            }
            runs.push((degrees, Vec::new()));
            (largest, from_right) = (0.0, false);
        }
        if size > largest && text != " " {
            (baseline, largest) = (y, size);
        }
        from_right |= is_from_right;
        runs.last_mut().into_iter().zip([text]).for_each(|((_, run), text)| {
            run.push(Placed { text, x, end: x + width, y, size, font, style: Style::Plain })
        });
    }
    for (degrees, run) in runs {
        let rules = if degrees == usual { &page.across[..] } else { &[] };
        page.lines.extend(line(run, f64::from(degrees - usual).to_radians(), rules, warnings));
    }
    (page, turn)
}

fn line(mut glyphs: Vec<Placed>, angle: f64, across: &[Rule], warnings: &mut Warnings) -> Option<Line> {
    if glyphs.iter().any(|glyph| glyph.text.contains(is_right_to_left)) {
        glyphs = with_marks_attached(glyphs);
        glyphs.sort_by(|a, b| a.x.total_cmp(&b.x));
    }
    let (y, size) = usual_place(&glyphs)?;
    // The cells of a row need not share a baseline, so a glyph is raised only against those next to it.
    let mut end = f64::MIN;
    let is_near = |last: &Placed, next: &Placed| {
        end = if last.text == " " { end } else { last.end };
        next.text == " " || next.x - end < size
    };
    for phrase in glyphs.chunk_by_mut(is_near) {
        let Some((y, size)) = usual_place(phrase) else { continue };
        for glyph in phrase.iter_mut().filter(|glyph| glyph.text != " ") {
            let (rise, is_small) = ((y - glyph.y) / size, glyph.size < 0.88 * size);
            glyph.style = match () {
                () if rise > if is_small { 0.17 } else { 0.28 } => Style::Raised,
                () if is_small && rise < -0.07 => Style::Lowered,
                () => Style::Plain,
            };
        }
    }
    if strike(&mut glyphs, y, size, across) {
        warnings.note_struck_text();
    }
    let is_one_word = |left: &Placed, right: &Placed| {
        let is_han = left.text.ends_with(is_unspaced) && right.text.starts_with(is_unspaced);
        left.text != " "
            && right.text != " "
            && right.x - left.end <= right.size.max(left.size) * if is_han { 0.9 } else { 0.14 }
    };
    let word = |glyphs: &[Placed]| {
        let mut text = String::new();
        for run in
            in_reading_order(glyphs.iter().collect(), |glyph| &glyph.text, false).chunk_by(|a, b| a.style == b.style)
        {
            let letters: String = run.iter().map(|glyph| glyph.text.as_str()).collect();
            text += &run[0].style.apply(&text, &letters);
        }
        let end = glyphs.iter().map(|glyph| glyph.end).fold(f64::MIN, f64::max);
        (!text.trim().is_empty()).then(|| Word { text, x: glyphs[0].x, end, font: glyphs[0].font })
    };
    let words: Vec<_> = glyphs.chunk_by(is_one_word).filter_map(word).collect();
    (!words.is_empty()).then(|| Line::new(words, y, size, angle))
}

/// The baseline and size of most of a line. In a short one, small glyphs may be most and yet be an index.
fn usual_place(glyphs: &[Placed]) -> Option<(f64, f64)> {
    let shown = || glyphs.iter().filter(|glyph| glyph.text != " ");
    let first = shown().next()?;
    if shown().all(|glyph| glyph.size == first.size && glyph.y == first.y) {
        return Some((first.y, first.size));
    }
    let key = |glyph: &Placed| ((glyph.size * 10.0) as i64, (glyph.y * 2.0) as i64);
    let usual = if glyphs.len() < 8 { shown().map(key).max()? } else { most_common(shown().map(key))?.0 };
    shown().find(|glyph| key(glyph) == usual).map(|glyph| (glyph.y, glyph.size))
}

/// A vowel sign has no place of its own in the line, so it joins the letter that it stands on.
fn with_marks_attached(glyphs: Vec<Placed>) -> Vec<Placed> {
    let (marks, mut letters): (Vec<_>, Vec<_>) =
        glyphs.into_iter().partition(|glyph| glyph.text.starts_with(is_combining_mark));
    for mark in marks {
        let distance = |letter: &Placed| (letter.x.midpoint(letter.end) - mark.x.midpoint(mark.end)).abs();
        let nearest =
            letters.iter_mut().filter(|letter| letter.text != " ").min_by(|a, b| distance(a).total_cmp(&distance(b)));
        nearest.into_iter().for_each(|letter| letter.text += &mark.text);
    }
    letters
}

/// Marks the glyphs that a rule runs through from the first to the last. True if there are any.
fn strike(glyphs: &mut [Placed], y: f64, size: f64, across: &[Rule]) -> bool {
    let mut is_struck = false;
    for rule in across[across.partition_point(|rule| rule.at < y - 0.45 * size)..]
        .iter()
        .take_while(|rule| rule.at < y - 0.18 * size)
    {
        let is_crossed = |glyph: &Placed| (rule.from..rule.to).contains(&glyph.x.midpoint(glyph.end));
        let Some((first, last)) = glyphs.iter().position(is_crossed).zip(glyphs.iter().rposition(is_crossed)) else {
            continue;
        };
        let crossed = &mut glyphs[first..=last];
        let fits =
            (crossed[0].x - rule.from).abs() < 0.35 * size && (crossed[last - first].end - rule.to).abs() < 0.35 * size;
        // A fraction's bar lies at the same height.
        if fits
            && crossed.iter().all(|glyph| glyph.style == Style::Plain)
            && crossed.iter().any(|glyph| glyph.text.contains(char::is_alphanumeric))
        {
            crossed.iter_mut().for_each(|glyph| glyph.style = Style::Struck);
            is_struck = true;
        }
    }
    is_struck
}
