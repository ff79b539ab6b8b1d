//! Draws scanned pages and figures, for OCR and the vision model.

use hayro::hayro_interpret::{InterpreterSettings, TransformExt};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, Rect};
use hayro::vello_cpu::color::palette::css::WHITE;
use hayro::vello_cpu::{Pixmap, RasterizerSettings, RenderContext, Resources, TargetInit};
use hayro::{RenderCache, RenderSettings};

use super::marks::{Glyph, Picture};

/// Pixels for each point: Tesseract reads best at about 300 dpi.
pub(super) const OCR_SCALE: f64 = 300.0 / 72.0;
const MAX_SIDE: f64 = 5000.0;
/// In points. Smaller pictures are icons and ornaments.
const MIN_SIDES: (f64, f64) = (30.0, 90.0);
/// A picture with more glyphs on it is a background, or a scan that has been through OCR.
const MAX_GLYPHS_ON_TOP: usize = 40;
const MAX_PIECES: usize = 1000;

/// The pictures that may show text of their own. Pieces that touch are one.
pub(super) fn figures(pictures: Vec<Picture>, glyphs: &[Glyph], page: Rect) -> Vec<Picture> {
    let is_bare =
        |area: Rect| glyphs.iter().filter(|glyph| area.contains(glyph.origin)).nth(MAX_GLYPHS_ON_TOP).is_none();
    let mut figures: Vec<Picture> = Vec::new();
    for mut piece in
        pictures.into_iter().take(MAX_PIECES).filter(|piece| piece.area.overlaps(page) && is_bare(piece.area))
    {
        let reach = piece.area.inflate(1.0, 1.0);
        for other in figures.extract_if(.., |other| other.area.overlaps(reach)) {
            piece = Picture {
                area: piece.area.union(other.area),
                pixels: piece.pixels + other.pixels,
                key: piece.key.wrapping_add(other.key),
            };
        }
        figures.push(Picture { area: piece.area.intersect(page), ..piece });
    }
    figures.retain(|Picture { area, pixels, .. }| {
        area.size().min_side() >= MIN_SIDES.0
            && area.size().max_side() >= MIN_SIDES.1
            && *pixels >= MIN_SIDES.0 * MIN_SIDES.1
    });
    figures
}

pub(super) fn draw<'a>(page: &'a Page<'a>, area: Rect, scale: f64) -> Pixmap {
    let scale = scale.min(MAX_SIDE / area.size().max_side());
    let [width, height] = [area.width(), area.height()].map(|side| ((side * scale) as u16).max(1));
    let mut context = RenderContext::new(width, height);
    let transform =
        Affine::scale(scale) * Affine::translate(-area.origin().to_vec2()) * page.initial_transform(true).to_kurbo();
    let settings = RenderSettings { force_image_interpolation: true, ..RenderSettings::default() };
    hayro::render_into(page, &RenderCache::new(), &InterpreterSettings::default(), &settings, &mut context, transform);
    context.flush();
    let mut pixmap = Pixmap::new(width, height);
    let on_white = RasterizerSettings { target_init: TargetInit::Clear(WHITE), ..RasterizerSettings::default() };
    context.render_with(&mut pixmap, &mut Resources::default(), on_white);
    pixmap
}

/// As a PPM file, which costs nothing to write.
pub(super) fn portable(pixmap: &Pixmap) -> Vec<u8> {
    let mut file = format!("P6 {} {} 255\n", pixmap.width(), pixmap.height()).into_bytes();
    for pixel in pixmap.data() {
        file.extend_from_slice(&[pixel.r, pixel.g, pixel.b]);
    }
    file
}
