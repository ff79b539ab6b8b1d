//! PDF: finds the lines of text on each page. [`layout`] makes paragraphs of them.

mod layout;

use std::panic::{AssertUnwindSafe, catch_unwind};

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Document, MediaBox, Object, OutputDev, OutputError, Stream, Transform};
use unicode_normalization::UnicodeNormalization;

use self::layout::Line;
use super::ReadError;
use super::draft::{Draft, is_unspaced};

pub(super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<(), ReadError> {
    // Loading tries the empty password, which opens files that only restrict printing or editing.
    let mut pdf = Document::load_mem(bytes).map_err(|error| match error {
        pdf_extract::Error::Decryption(_) | pdf_extract::Error::InvalidPassword => ReadError::Encrypted,
        other => ReadError::broken("PDF", other),
    })?;
    if pdf.is_encrypted() {
        return Err(ReadError::Encrypted);
    }
    let has_images = pdf.objects.values().any(|object| object.as_stream().is_ok_and(|stream| is_a(stream, b"Image")));
    keep_only_text(&mut pdf);

    let mut pages = Vec::new();
    let mut failures = 0;
    for number in pdf.get_pages().into_keys() {
        let mut page = Page::default();
        // The extractor panics on fonts that it does not know. That need not cost the other pages.
        let outcome = catch_unwind(AssertUnwindSafe(|| pdf_extract::output_doc_page(&pdf, &mut page, number)));
        page.lines.retain(|line| !line.text.trim().is_empty());
        if !matches!(outcome, Ok(Ok(()))) || page.unmapped > page.lines.iter().map(|line| line.text.len()).sum() {
            failures += 1;
            draft.warnings.push(format!("page {number}: damaged or in an unsupported font, so text may be missing"));
        } else if page.lines.is_empty() && has_images {
            draft.warnings.push(format!("page {number}: no text; if it is a scan, run it through OCR"));
        }
        pages.push(page.lines);
    }
    if pages.iter().all(Vec::is_empty) {
        return Err(match (pages.len(), failures) {
            (0, _) => ReadError::broken("PDF", "it has no pages"),
            (_, 0) if has_images => ReadError::Scanned,
            (_, 0) => ReadError::Empty,
            _ => ReadError::broken("PDF", "its pages are damaged or use an unsupported font; print it to a new PDF"),
        });
    }
    if let Some(title) = title(&pdf) {
        draft.stated_title(&title);
    }
    layout::write(pages, draft);
    Ok(())
}

fn title(pdf: &Document) -> Option<String> {
    let info = pdf.trailer.get_deref(b"Info", pdf).and_then(Object::as_dict).ok()?;
    info.get_deref(b"Title", pdf).and_then(pdf_extract::decode_text_string).ok()
}

fn is_a(stream: &Stream, subtype: &[u8]) -> bool {
    stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|name| name == subtype)
}

/// Removes images and drawing, which the extractor would parse as text or panic on.
fn keep_only_text(pdf: &mut Document) {
    for page in pdf.get_pages().into_values() {
        let Some(content) = pdf.get_page_content(page).ok().and_then(|content| text_operations(&content)) else {
            continue;
        };
        let stream = pdf.add_object(Stream::new(pdf_extract::Dictionary::new(), content));
        if let Ok(page) = pdf.get_dictionary_mut(page) {
            page.set("Contents", stream);
        }
    }
    for stream in pdf.objects.values_mut().filter_map(|object| object.as_stream_mut().ok()) {
        if is_a(stream, b"Image") {
            stream.set_plain_content(Vec::new());
        } else if is_a(stream, b"Form")
            && let Some(content) = stream.get_plain_content().ok().and_then(|content| text_operations(&content))
        {
            stream.set_plain_content(content);
        }
    }
}

fn text_operations(content: &[u8]) -> Option<Vec<u8>> {
    let mut operations = Vec::new();
    for mut operation in Content::decode(content).ok()?.operations {
        match operation.operator.as_str() {
            // The extractor ignores these two short forms of "next line, then show".
            "'" | "\"" => {
                operations.push(Operation::new("T*", Vec::new()));
                operations.push(Operation::new("Tj", vec![operation.operands.pop()?]));
            }
            "BT" | "ET" | "Do" | "cm" | "q" | "Q" => operations.push(operation),
            name if name.starts_with('T') => operations.push(operation),
            _ => {}
        }
    }
    Content { operations }.encode().ok()
}

#[derive(Default)]
struct Page {
    lines: Vec<Line>,
    /// Glyphs whose font does not say which character they are.
    unmapped: usize,
}

impl OutputDev for Page {
    fn output_character(
        &mut self,
        at: &Transform,
        width: f64,
        _: f64,
        size: f64,
        text: &str,
    ) -> Result<(), OutputError> {
        // Measured along and across the writing direction, so that rotated pages read like upright ones.
        let scale = at.m11.hypot(at.m12);
        let (cos, sin) = (at.m11 / scale, at.m12 / scale);
        let (x, y) = (at.m31 * cos + at.m32 * sin, at.m31 * sin - at.m32 * cos);
        let end = x + width * size.abs() * scale;
        let size = (size * at.m21.hypot(at.m22)).abs();
        if !(x + y + end + size).is_finite() {
            return Ok(());
        }
        let mut glyph = String::new();
        for c in text.chars() {
            match c {
                // Ligatures, and the radicals that some fonts give in place of the same-looking Han character.
                '\u{fb00}'..='\u{fb06}' | '\u{2f00}'..='\u{2fdf}' => glyph.extend(c.nfkc()),
                '\u{f0a7}' | '\u{f0b7}' => glyph.push('•'),
                '\0' | '\u{fffd}' | '\u{e000}'..='\u{f8ff}' => {}
                _ => glyph.push(c),
            }
        }
        self.unmapped += usize::from(glyph.is_empty());

        let is_on = |line: &&mut Line| (y - line.y).abs() < 0.6 * size.max(line.size) && x > line.end - 2.0 * size;
        if let Some(line) = self.lines.last_mut().filter(is_on) {
            let is_han = line.text.ends_with(is_unspaced) && glyph.starts_with(is_unspaced);
            if x - line.end > size * if is_han { 0.9 } else { 0.14 } && !line.text.ends_with(' ') {
                line.text.push(' ');
            }
            line.has_columns |= x - line.end > 2.0 * size;
            line.push(&glyph, y, size);
            line.end = end;
        } else if !glyph.trim().is_empty() {
            self.lines.push(Line { text: glyph, x, y, end, size, lead: 0, has_columns: false });
        }
        Ok(())
    }

    fn begin_page(&mut self, _: u32, _: &MediaBox, _: Option<(f64, f64, f64, f64)>) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}
