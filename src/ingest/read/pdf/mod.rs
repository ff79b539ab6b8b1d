//! PDF: finds the lines of text on each page, by OCR where it must. [`layout`] makes paragraphs and tables of them.

mod annotations;
mod images;
mod lines;
mod marks;
mod strings;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hayro::hayro_interpret::{
    Context, InterpreterCache, InterpreterSettings, RenderContent, TransformExt, interpret_page,
};
use hayro::hayro_syntax::page::Page;
use hayro::hayro_syntax::{LoadPdfError, Pdf};
use hayro::kurbo::Rect;
use imagesize::ImageType;

use self::annotations::Annotations;
use self::marks::{Marks, Picture};
use super::builder::DocumentBuilder;
use super::ocr::Subject;
use super::{ReadError, layout, pictures};

/// A page with fewer glyphs has only a stamp or a number, if it is a scan.
const MAX_STAMP_GLYPHS: usize = 200;
/// With more curved shapes than this and hardly any glyphs, a page's letters are outlines.
const MAX_OUTLINES: usize = 200;
/// The longer side of a figure for the vision model, in pixels.
const VISION_SIDE: f64 = 1024.0;

pub(super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    // Loading tries the empty password, which opens files that only restrict printing or editing.
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => ReadError::Encrypted,
        LoadPdfError::Invalid => ReadError::broken("PDF", "it is cut short, or is no PDF"),
    })?;
    if pdf.pages().is_empty() {
        return Err(ReadError::broken("PDF", "it has no pages"));
    }
    if memchr::memmem::rfind(bytes, b"%%EOF").is_none() {
        builder.warnings.push("the file is cut short, so pages may be missing".into());
    }
    pdf.metadata().title.iter().for_each(|title| builder.stated_title(&strings::text_string(title)));
    let cache = InterpreterCache::new();
    let (mut pages, mut figures) = (Vec::new(), Vec::new());
    for (number, page) in (1..).zip(pdf.pages().iter()) {
        // A panic is caught for each page, so that one damaged page does not lose the others.
        let read = catch_unwind(AssertUnwindSafe(|| read_page(page, number, &cache, builder)));
        let (text, own) = read.unwrap_or_else(|_| {
            builder.warnings.push(format!("page {number}: damaged, skipped"));
            Default::default()
        });
        pages.push(text);
        figures.push(own);
    }
    layout::write(pages, builder, &mut |index, builder| {
        figures[index].iter().for_each(|figure| read_figure(&pdf.pages()[index], figure, builder));
    });
    Ok(())
}

fn read_page<'a>(
    page: &'a Page<'a>,
    number: u32,
    cache: &InterpreterCache<'a>,
    builder: &mut DocumentBuilder,
) -> (layout::Page, Vec<Picture>) {
    let ((width, height), to_page) = (page.render_dimensions(), page.initial_transform(true).to_kurbo());
    let area = Rect::new(0.0, 0.0, width.into(), height.into());
    let has_bad_font = Arc::new(AtomicBool::new(false));
    let noted = Arc::clone(&has_bad_font);
    let settings = InterpreterSettings {
        render_content: RenderContent::PAGE,
        warning_sink: Arc::new(move |_| noted.store(true, Ordering::Relaxed)),
        ..InterpreterSettings::default()
    };
    let mut marks = Marks::default();
    interpret_page(page, &mut Context::new(to_page, area, cache, page.xref(), settings), &mut marks);
    let Marks { glyphs, mut strokes, pictures, unmapped, outlines, .. } = marks;

    let figures = images::figures(pictures, &glyphs, area);
    let has_bad_font = has_bad_font.load(Ordering::Relaxed);
    let is_garbled = unmapped * 5 > glyphs.len() || (has_bad_font && glyphs.len() < MAX_STAMP_GLYPHS);
    let is_picture = outlines > MAX_OUTLINES
        || figures.iter().any(|figure| glyphs.is_empty() || figure.area.area() > 0.6 * area.area());
    let needs_ocr = is_garbled || (is_picture && glyphs.len() < MAX_STAMP_GLYPHS);
    let (mut recognised, letters) = (layout::Page::default(), glyphs.len() - unmapped.min(glyphs.len()));
    if needs_ocr {
        let draw = || images::portable(&images::draw(page, area, images::OCR_SCALE));
        recognised = pictures::recognise(draw, 0, Subject::Page, number, builder);
        let found: usize = recognised.lines.iter().map(|line| line.text.chars().count()).sum();
        if found > letters {
            return (recognised, Vec::new());
        }
    }
    if has_bad_font || unmapped * 50 > glyphs.len() {
        builder
            .warnings
            .push(format!("page {number}: a font does not say which letters it shows, so text may be missing"));
    }
    let annotations = Annotations::of(page, to_page, &mut builder.warnings);
    strokes.extend(&annotations.strokes);
    let (mut text, turn) = lines::page(glyphs, &strokes, &mut builder.warnings);
    annotations.place(&mut text.lines, turn);
    let is_described = builder.options.keeps_figures && recognised.lines.is_empty();
    (text, if needs_ocr && !is_described { Vec::new() } else { figures })
}

fn read_figure<'a>(page: &'a Page<'a>, figure: &Picture, builder: &mut DocumentBuilder) {
    let Picture { area, pixels, key } = *figure;
    if !builder.pictures.is_new(key) {
        return;
    }
    if builder.options.keeps_figures {
        let picture = images::draw(page, area, VISION_SIDE / area.size().max_side()).into_png();
        pictures::keep_for_vision(&picture.unwrap_or_default(), ImageType::Png, builder);
    }
    // Small type in a picture of few pixels reads better enlarged.
    let scale = (2.0 * (pixels / area.area()).sqrt()).min(images::OCR_SCALE);
    let text =
        pictures::recognise(|| images::portable(&images::draw(page, area, scale)), 0, Subject::Figure, 0, builder);
    pictures::write_figure(text, builder);
}
