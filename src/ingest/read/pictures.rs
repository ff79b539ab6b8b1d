//! Pictures, scanned pages and figures: has them read by OCR, keeps them for the vision model, and counts the rest.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use imagesize::ImageType;

use super::builder::DocumentBuilder;
use super::layout::{self, Page};
use super::ocr::Subject;
use super::{ReadError, process};

/// The most pictures of one file that OCR reads.
const MAX_READ: usize = 2000;
const MAX_DESCRIBED: usize = 40;
const MAX_DESCRIBED_BYTES: usize = 4 << 20;
const MAX_PIXELS: usize = 120_000_000;
/// Smaller pictures are icons and ornaments.
const MIN_SIDES: (usize, usize) = (32, 150);

pub(super) fn read_file(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let (kind, _) = identify(bytes).map_err(|cause| ReadError::broken("picture", cause))?;
    builder.title_from_name();
    keep_for_vision(bytes, kind, builder);
    let count = if kind == ImageType::Tiff { tiff_pages(bytes) } else { 1 };
    let subject = if kind == ImageType::Tiff { Subject::Page } else { Subject::Photograph };
    let pages = (0..count).map(|page| recognise(|| bytes, page, subject, page + 1, builder)).collect();
    layout::write(pages, builder, &mut |_, _| ());
    Ok(())
}

/// Adds a picture's alt text, unless it is only the name of its file.
pub(super) fn read_alt(alt: &str, builder: &mut DocumentBuilder) {
    let is_file = alt.rsplit_once('.').is_some_and(|(_, end)| {
        crate::text::is_listed("png jpg jpeg gif bmp tif tiff svg webp emf wmf", &end.to_lowercase())
    });
    if !is_file {
        builder.text(&format!(" {alt} "));
    }
}

/// Reads a picture inside a document. Its text follows the open block.
pub(super) fn read_figure(bytes: &[u8], builder: &mut DocumentBuilder) {
    if !builder.pictures.is_new(bytes) {
        return;
    }
    match identify(bytes) {
        Ok((_, (short, long))) if short < MIN_SIDES.0 || long < MIN_SIDES.1 => {}
        Ok((kind, _)) => {
            keep_for_vision(bytes, kind, builder);
            write_figure(recognise(|| bytes, 0, Subject::Figure, 0, builder), builder);
        }
        Err(cause) => builder.pictures.pass_over(cause),
    }
}

pub(super) fn write_figure(text: Page, builder: &mut DocumentBuilder) {
    let outer = builder.enter();
    layout::write(vec![text], builder, &mut |_, _| ());
    builder.leave_as_aside(outer);
}

/// The text on one `page` of the picture that `draw` gives. `number` is its page in the document.
pub(super) fn recognise<T: AsRef<[u8]>>(
    draw: impl FnOnce() -> T,
    page: u32,
    subject: Subject,
    number: u32,
    builder: &mut DocumentBuilder,
) -> Page {
    let options = std::sync::Arc::clone(&builder.options);
    builder.pictures.read += 1;
    let recognised = match options.ocr.languages() {
        Err(_) if subject == Subject::Figure && options.keeps_figures => return Page::default(),
        Err(advice) => Err(advice.into()),
        Ok(_) if builder.pictures.read > MAX_READ || !process::show_progress() => {
            Err(format!("only {MAX_READ} are read in one file; split it"))
        }
        Ok(_) => options.ocr.read(draw().as_ref(), page, subject, &options.cache),
    };
    let recognised = recognised.inspect_err(|cause| builder.pictures.pass_over(cause)).unwrap_or_default();
    if recognised.is_hard_to_read {
        let languages = options.ocr.id().unwrap_or_default();
        builder
            .warnings
            .push(format!("page {number}: hard to read by OCR in `{languages}`, so words may be wrong or missing"));
    }
    recognised.page
}

pub(super) fn keep_for_vision(bytes: &[u8], kind: ImageType, builder: &mut DocumentBuilder) {
    if !builder.options.keeps_figures {
        return;
    }
    let types =
        [(ImageType::Png, "png"), (ImageType::Jpeg, "jpeg"), (ImageType::Webp, "webp"), (ImageType::Gif, "gif")];
    let kept = &mut builder.pictures.for_vision;
    match types.iter().find(|(known, _)| *known == kind) {
        Some((_, name)) if bytes.len() <= MAX_DESCRIBED_BYTES && kept.len() < MAX_DESCRIBED => {
            kept.push(format!("data:image/{name};base64,{}", BASE64_STANDARD.encode(bytes)));
            let index = kept.len() - 1;
            builder.figure(index);
        }
        _ => builder.warnings.push(format!(
            "some pictures were not described: the vision model gets {MAX_DESCRIBED} of a file, in PNG, JPEG, WebP or GIF of up to {} MiB",
            MAX_DESCRIBED_BYTES >> 20
        )),
    }
}

/// A picture's kind, and its short and long sides.
fn identify(bytes: &[u8]) -> Result<(ImageType, (usize, usize)), &'static str> {
    let found = imagesize::image_type(bytes).ok().zip(imagesize::blob_size(bytes).ok());
    let (kind, size) = found.ok_or("it is not in PNG, JPEG, TIFF, WebP, BMP or GIF")?;
    if size.width.saturating_mul(size.height) > MAX_PIXELS {
        return Err("it has too many pixels; scale it down");
    }
    Ok((kind, (size.width.min(size.height), size.width.max(size.height))))
}

/// Follows the chain of a TIFF's directories, one for each page.
fn tiff_pages(bytes: &[u8]) -> u32 {
    let number = |at: usize, length: usize| {
        let digits = bytes.get(at..at + length)?.iter();
        let add = |number: usize, &digit: &u8| number << 8 | usize::from(digit);
        Some(if bytes.starts_with(b"MM") { digits.fold(0, add) } else { digits.rfold(0, add) })
    };
    let next = |&at: &usize| number(at + 2 + 12 * number(at, 2)?, 4).filter(|&next| next != 0);
    std::iter::successors(number(4, 4), next).take(MAX_READ + 1).count().max(1) as u32
}
