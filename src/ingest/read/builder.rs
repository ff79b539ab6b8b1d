//! The document builder that every reader fills with blocks.

use std::mem::{replace, take};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::block::{Block, Kind};
use super::inline::{Style, append, one_line, printable};
use super::outcome::{Parsed, ReadError, Warnings};
use super::picture_tally::PictureTally;
use super::{options::Options, split};
use crate::index::{Attributes, Document, READERS, is_readers_key, mentions_readers};
use crate::text::clip;

/// Titles and headings are repeated with every passage. A longer heading is read as a paragraph.
pub(super) const MAX_HEADING_BYTES: usize = 300;
const MAX_ATTRIBUTES: usize = 64;
const MAX_VALUE_BYTES: usize = 2048;
const MAX_READERS_BYTES: usize = 256 << 10;

/// A document being read. Text collects in an open block until [`Self::end`] or [`Self::begin`] closes it.
#[derive(Debug, Default)]
pub(super) struct DocumentBuilder {
    pub warnings: Warnings,
    pub options: Arc<Options>,
    pub pictures: PictureTally,
    name: String,
    title: Option<String>,
    uri: Option<String>,
    attributes: Attributes,
    flow: Flow,
    /// The size of all blocks so far. Past the limit, no more are kept.
    bytes: u64,
    max_bytes: u64,
}

/// The body of a document, or of a cell, note or text box inside it.
#[derive(Debug, Default)]
pub(super) struct Flow {
    blocks: Vec<Block>,
    open: Block,
    /// The list marker that the open block gets once it has text.
    marker: String,
    style: Style,
    /// Where in the open block the text of that style begins.
    styled_from: usize,
    /// What is anchored in the open block, and follows it.
    asides: Vec<Block>,
}

impl DocumentBuilder {
    pub(super) fn new(name: &str, options: &Arc<Options>, max_bytes: u64) -> Self {
        Self { name: name.to_owned(), options: Arc::clone(options), max_bytes, ..Self::default() }
    }

    /// Takes a metadata field as the title, the address or an attribute. The first usable title and address win.
    pub(super) fn field(&mut self, key: &str, value: &Value) {
        if is_readers_key(key) {
            return self.readers(value);
        }
        let is_small = key.len() <= MAX_VALUE_BYTES && is_flat(value, MAX_VALUE_BYTES);
        match (key.to_ascii_lowercase().as_str(), value) {
            (_, Value::Null | Value::Object(_)) | ("title", Value::Array(_)) => {}
            ("title", Value::String(title)) => self.title(title),
            ("title", other) => self.title(&other.to_string()),
            ("url" | "uri", Value::String(address)) if self.uri.is_none() && is_web(address) => self.uri(address),
            _ if is_small && self.attributes.len() < MAX_ATTRIBUTES => {
                self.attributes.insert(key.to_owned(), value.clone());
            }
            _ => {}
        }
    }

    /// A list that cannot be used hides the document, since dropping it would show the document to everyone.
    fn readers(&mut self, value: &Value) {
        if is_flat(value, MAX_READERS_BYTES) && !value.is_boolean() {
            self.attributes.insert(READERS.into(), value.clone());
        } else {
            self.hide("cannot be read as a list of names");
        }
    }

    /// Gives the document no readers. `fault` says what is wrong with those that it names.
    pub(super) fn hide(&mut self, fault: &str) {
        let nobody = Value::Array(Vec::new());
        if self.attributes.insert(READERS.into(), nobody.clone()) != Some(nobody) {
            self.warnings.push(format!("`{READERS}` {fault}, so the document is hidden"));
        }
    }

    /// Hides the document if `text` opens with a block that names readers, and that has not been read as front matter.
    pub(super) fn guard_front_matter(&mut self, text: &str) {
        let is_fence = |line: &&str| matches!(line.trim(), "---" | "+++");
        let mut lines = text.trim_start().lines();
        if !self.attributes.contains_key(READERS)
            && lines.next().is_some_and(|line| is_fence(&line))
            && lines.take_while(|line| !is_fence(line)).any(|line| mentions_readers(line.as_bytes()))
        {
            self.readers(&Value::Null);
        }
    }

    pub(super) fn title(&mut self, title: &str) {
        let title = one_line(title);
        if self.title.is_none() && !title.is_empty() {
            self.title = Some(clip(&title, MAX_HEADING_BYTES).to_owned());
        }
    }

    /// Takes a title from a file's properties, unless the authoring program made it up.
    pub(super) fn stated_title(&mut self, title: &str) {
        const STOCK: [&str; 6] =
            ["presentation", "untitled", "(anonymous)", "word document", "powerpoint presentation", "slide 1"];
        const EXTENSIONS: [&str; 9] = [".doc", ".docx", ".dvi", ".indd", ".pdf", ".ppt", ".pptx", ".tex", ".xlsx"];
        let plain = one_line(title).to_lowercase();
        if !STOCK.contains(&plain.as_str())
            && !plain.starts_with("microsoft word - ")
            && !EXTENSIONS.iter().any(|extension| plain.ends_with(extension))
        {
            self.title(title);
        }
    }

    /// For formats whose first heading, such as a sheet's name, does not name the whole file.
    pub(super) fn title_from_name(&mut self) {
        self.title(&stem(&self.name));
    }

    pub(super) fn uri(&mut self, address: &str) {
        if self.uri.is_none() && is_web(address) {
            self.uri = Some(address.trim().to_owned());
        }
    }

    pub(super) fn page(&mut self, number: u32) {
        self.end();
        self.flow.blocks.push(Block { kind: Kind::Page(number), ..Block::default() });
    }

    pub(super) fn figure(&mut self, index: usize) {
        self.flow.asides.push(Block { kind: Kind::Figure(index), ..Block::default() });
    }

    pub(super) fn close_headings(&mut self, level: u8) {
        self.end();
        self.flow.blocks.push(Block { kind: Kind::Heading(level), ..Block::default() });
    }

    pub(super) fn begin(&mut self, kind: Kind) {
        self.end();
        self.set_kind(kind);
    }

    pub(super) fn set_kind(&mut self, kind: Kind) {
        self.flow.open.kind = kind;
    }

    /// Begins an item of a list that lies inside `depth` other lists. Without a `label`, it has a bullet.
    pub(super) fn begin_item(&mut self, depth: usize, label: Option<&str>) {
        self.end();
        self.flow.marker = format!("{}{} ", "  ".repeat(depth.min(8)), one_line(label.unwrap_or("-")));
    }

    pub(super) fn end_item(&mut self) {
        self.end();
        self.flow.marker.clear();
    }

    pub(super) fn style(&self) -> Style {
        self.flow.style
    }

    /// Sets the style of the text that follows, and gives the one before.
    pub(super) fn restyle(&mut self, style: Style) -> Style {
        if style != self.flow.style {
            self.settle_style();
        }
        replace(&mut self.flow.style, style)
    }

    /// Adds running text, in which any run of white space is one space.
    pub(super) fn text(&mut self, text: &str) {
        if self.flow.style == Style::Struck && !text.trim().is_empty() {
            self.warnings.note_struck_text();
        } else {
            append(&mut self.flow.open.text, text);
        }
    }

    pub(super) fn line_break(&mut self) {
        self.settle_style();
        let text = &mut self.flow.open.text;
        text.truncate(text.trim_end().len());
        if !text.is_empty() {
            text.push('\n');
        }
        self.flow.styled_from = text.len();
    }

    /// Notes a link at the current position, if `href` is relative.
    pub(super) fn link(&mut self, href: &str) {
        if let Some(target) = resolve(&self.name, href) {
            self.link_to_name(&target);
        }
    }

    pub(super) fn link_to_name(&mut self, target: &str) {
        if !target.is_empty() && target != self.name && target.len() <= MAX_VALUE_BYTES {
            self.flow.open.links.push((self.flow.open.text.len(), target.to_owned()));
        }
    }

    /// Begins a cell, note or text box. The outer flow goes back to one of the `leave_` methods.
    pub(super) fn enter(&mut self) -> Flow {
        let style = if self.flow.style == Style::Struck { Style::Struck } else { Style::Plain };
        replace(&mut self.flow, Flow { style, ..Flow::default() })
    }

    /// Gives what was read since [`DocumentBuilder::enter`] as one line.
    pub(super) fn leave_as_line(&mut self, outer: Flow) -> Block {
        let mut line = Block::default();
        for block in self.leave(outer) {
            if let Kind::Figure(index) = block.kind {
                self.figure(index);
            }
            if !line.text.is_empty() && !block.text.is_empty() {
                line.text += if block.kind == Kind::Row { " / " } else { " " };
            }
            line.text += block.text.trim_start();
            line.links.extend(block.links);
        }
        Block { text: line.text.replace('\n', " "), ..line }
    }

    /// Puts what was read since [`DocumentBuilder::enter`] where it is referred to, so that both land in one passage.
    pub(super) fn leave_as_note(&mut self, outer: Flow) {
        let note = self.leave_as_line(outer).text;
        if !note.is_empty() {
            let style = self.restyle(Style::Plain);
            self.text(&format!(" ({note})"));
            self.restyle(style);
        }
    }

    /// Puts what was read since [`Self::enter`] after the open block. Its headings do not start sections.
    pub(super) fn leave_as_aside(&mut self, outer: Flow) {
        for block in self.leave(outer) {
            match block.kind {
                Kind::Heading(_) | Kind::Page(_) if block.text.is_empty() => {}
                Kind::Heading(_) => self.flow.asides.push(Block { kind: Kind::Paragraph, ..block }),
                _ => self.flow.asides.push(block),
            }
        }
    }

    pub(super) fn end(&mut self) {
        self.settle_style();
        self.flow.styled_from = 0;
        let mut block = take(&mut self.flow.open);
        block.text.truncate(block.text.trim_end().len());
        if matches!(block.kind, Kind::Paragraph | Kind::Heading(_))
            && !block.text.is_empty()
            && !self.flow.marker.is_empty()
        {
            let mut marker = take(&mut self.flow.marker);
            if block.kind == Kind::Paragraph {
                block.kind = Kind::Item;
            } else {
                marker = marker.trim_start_matches([' ', '-']).into();
            }
            block.text.insert_str(0, &marker);
            block.links.iter_mut().for_each(|(offset, _)| *offset += marker.len());
        }
        self.push(block);
        self.flow.blocks.append(&mut self.flow.asides);
    }

    /// Adds a whole block of running text.
    pub(super) fn block(&mut self, kind: Kind, text: &str) {
        self.begin(kind);
        self.text(text);
        self.end();
    }

    /// Adds a block that keeps its lines and indentation.
    pub(super) fn verbatim(&mut self, kind: Kind, text: &str) {
        self.end();
        self.push(Block { kind, text: printable(text).trim_start_matches('\n').trim_end().to_owned(), links: vec![] });
    }

    pub(super) fn push(&mut self, mut block: Block) {
        if let Kind::Heading(_) = block.kind {
            block.text = block.text.replace('\n', " ");
            if block.text.len() > MAX_HEADING_BYTES {
                block.kind = Kind::Paragraph;
            }
        }
        self.bytes += block.text.len() as u64;
        if !block.text.is_empty() && self.bytes <= self.max_bytes {
            self.flow.blocks.push(block);
        }
    }

    pub(super) fn finish(mut self) -> Result<Parsed, ReadError> {
        self.end();
        let blocks = self.flow.blocks;
        let heading = blocks.iter().find(|block| matches!(block.kind, Kind::Heading(_)) && !block.text.is_empty());
        let title = self.title.or_else(|| heading.map(|block| block.text.clone())).unwrap_or_else(|| stem(&self.name));
        let split = split::split(blocks, &title, self.options.passage_tokens, self.max_bytes);
        let split = split.filter(|_| self.bytes <= self.max_bytes);
        let (passages, places) = split.ok_or(ReadError::UnpacksTooLarge { limit: self.max_bytes })?;
        let (figures, unread) = self.pictures.finish(places);
        if passages.is_empty() && figures.is_empty() {
            return Err(unread.map_or(ReadError::Empty, ReadError::OnlyPictures));
        }
        unread.into_iter().for_each(|cause| self.warnings.push(cause));
        let document = Document { name: self.name, title, uri: self.uri, attributes: self.attributes, passages };
        Ok(Parsed { document, figures, warnings: self.warnings.into_vec() })
    }

    fn leave(&mut self, outer: Flow) -> Vec<Block> {
        self.end();
        replace(&mut self.flow, outer).blocks
    }

    fn settle_style(&mut self) {
        let Flow { open, style, styled_from, .. } = &mut self.flow;
        if matches!(style, Style::Raised | Style::Lowered) {
            let styled = open.text.split_off(*styled_from);
            open.text += &style.apply(&open.text, &styled);
        }
        *styled_from = open.text.len();
    }
}

/// Whether it is a string, a number, a boolean or a list of those, of up to about `bytes`.
fn is_flat(value: &Value, bytes: usize) -> bool {
    let size = |item: &Value| match item {
        Value::String(text) => Some(text.len()),
        Value::Number(_) | Value::Bool(_) => Some(8),
        _ => None,
    };
    let total =
        value.as_array().map_or_else(|| size(value), |items| items.iter().map(|item| Some(size(item)? + 1)).sum());
    total.is_some_and(|total| total <= bytes)
}

fn is_web(address: &str) -> bool {
    address.len() <= MAX_VALUE_BYTES && Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn stem(name: &str) -> String {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(file).to_owned()
}

/// The name that `href` leads to from the document `name`, unless it leaves the knowledge base.
pub(super) fn resolve(name: &str, href: &str) -> Option<String> {
    let path = href.trim().split(['#', '?']).next().filter(|path| !path.is_empty())?;
    if path.starts_with("//") || path.split('/').next()?.contains(':') {
        return None;
    }
    let path = percent_decode_str(path).decode_utf8_lossy();
    let mut parts: Vec<&str> = if path.starts_with('/') { Vec::new() } else { name.split('/').collect() };
    parts.pop();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}
