//! The block model that every reader fills.

use std::mem::take;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use url::Url;

use super::{Parsed, ReadError, Warnings, split};
use crate::index::{Attributes, Document};

/// Titles and headings are repeated with every passage. A longer heading is read as a paragraph.
pub(super) const MAX_HEADING_BYTES: usize = 300;
const MAX_ATTRIBUTES: usize = 64;
const MAX_VALUE_BYTES: usize = 2048;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    /// Lower levels enclose higher ones. Without text, it only ends the open headings of its level.
    Heading(u8),
    #[default]
    Paragraph,
    Item,
    Code,
    Row,
    /// The start of a page or slide. Has no text.
    Page(u32),
}

#[derive(Debug, Default)]
pub(super) struct Block {
    pub kind: Kind,
    pub text: String,
    /// Names of linked documents, each with its byte offset in `text`.
    pub links: Vec<(usize, String)>,
}

/// A document being read. Text collects in an open block until [`Draft::end`] or [`Draft::begin`] closes it.
#[derive(Debug, Default)]
pub(super) struct Draft {
    pub warnings: Warnings,
    name: String,
    title: Option<String>,
    uri: Option<String>,
    attributes: Attributes,
    blocks: Vec<Block>,
    open: Block,
    /// The list marker that the open block gets once it has text.
    marker: String,
}

impl Draft {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Takes a metadata field as the title, the address or an attribute. The first usable title and address win.
    pub(super) fn field(&mut self, key: &str, value: &Value) {
        let is_small = value.as_str().is_none_or(|text| text.len() <= MAX_VALUE_BYTES) && key.len() <= MAX_VALUE_BYTES;
        match (key.to_ascii_lowercase().as_str(), value) {
            (_, Value::Null | Value::Array(_) | Value::Object(_)) => {}
            ("title", Value::String(title)) => self.title(title),
            ("title", other) => self.title(&other.to_string()),
            ("url" | "uri", Value::String(address)) if self.uri.is_none() && is_web(address) => self.uri(address),
            _ if is_small && self.attributes.len() < MAX_ATTRIBUTES => {
                self.attributes.insert(key.to_owned(), value.clone());
            }
            _ => {}
        }
    }

    pub(super) fn title(&mut self, title: &str) {
        let title = one_line(title);
        if self.title.is_none() && !title.is_empty() {
            self.title = Some(split::shorten(&title, MAX_HEADING_BYTES).to_owned());
        }
    }

    /// Takes a title from a file's properties, unless the authoring program made it up.
    pub(super) fn stated_title(&mut self, title: &str) {
        const STOCK: [&str; 6] =
            ["presentation", "untitled", "(anonymous)", "word document", "powerpoint presentation", "slide 1"];
        const SOURCES: [&str; 9] = [".doc", ".docx", ".dvi", ".indd", ".pdf", ".ppt", ".pptx", ".tex", ".xlsx"];
        let plain = one_line(title).to_lowercase();
        if !STOCK.contains(&plain.as_str())
            && !plain.starts_with("microsoft word - ")
            && !SOURCES.iter().any(|extension| plain.ends_with(extension))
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
        self.blocks.push(Block { kind: Kind::Page(number), ..Block::default() });
    }

    pub(super) fn close_headings(&mut self, level: u8) {
        self.end();
        self.blocks.push(Block { kind: Kind::Heading(level), ..Block::default() });
    }

    pub(super) fn begin(&mut self, kind: Kind) {
        self.end();
        self.open.kind = kind;
    }

    /// Begins an item of a list that lies inside `depth` other lists.
    pub(super) fn begin_item(&mut self, depth: usize, number: Option<u64>) {
        self.end();
        let indent = "  ".repeat(depth.min(8));
        self.marker = number.map_or_else(|| format!("{indent}- "), |number| format!("{indent}{number}. "));
    }

    pub(super) fn end_item(&mut self) {
        self.end();
        self.marker.clear();
    }

    /// Adds running text, in which any run of white space is one space.
    pub(super) fn text(&mut self, text: &str) {
        append(&mut self.open.text, text);
    }

    pub(super) fn line_break(&mut self) {
        let text = &mut self.open.text;
        text.truncate(text.trim_end().len());
        if !text.is_empty() {
            text.push('\n');
        }
    }

    /// Notes a link at the current position, if `href` is relative.
    pub(super) fn link(&mut self, href: &str) {
        if let Some(target) = resolve(&self.name, href) {
            self.link_to_name(&target);
        }
    }

    pub(super) fn link_to_name(&mut self, target: &str) {
        if !target.is_empty() && target != self.name && target.len() <= MAX_VALUE_BYTES {
            self.open.links.push((self.open.text.len(), target.to_owned()));
        }
    }

    /// Removes the open block, to be used as a table cell.
    pub(super) fn take(&mut self) -> Block {
        take(&mut self.open)
    }

    pub(super) fn end(&mut self) {
        let mut block = self.take();
        block.text.truncate(block.text.trim_end().len());
        if block.kind == Kind::Paragraph && !block.text.is_empty() && !self.marker.is_empty() {
            let marker = take(&mut self.marker);
            block.kind = Kind::Item;
            block.text.insert_str(0, &marker);
            block.links.iter_mut().for_each(|(offset, _)| *offset += marker.len());
        }
        self.push(block);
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
        if !block.text.is_empty() {
            self.blocks.push(block);
        }
    }

    pub(super) fn finish(mut self) -> Result<Parsed, ReadError> {
        self.end();
        let heading = self.blocks.iter().find(|block| matches!(block.kind, Kind::Heading(_)) && !block.text.is_empty());
        let title = self.title.or_else(|| heading.map(|block| block.text.clone())).unwrap_or_else(|| stem(&self.name));
        let passages = split::split(self.blocks, &title);
        if passages.is_empty() {
            return Err(ReadError::Empty);
        }
        let document = Document { name: self.name, title, uri: self.uri, attributes: self.attributes, passages };
        Ok(Parsed { document, warnings: self.warnings.into_vec() })
    }
}

/// `text` without invisible characters, outer white space or runs of white space.
pub(super) fn one_line(text: &str) -> String {
    let mut line = String::new();
    append(&mut line, text);
    line.truncate(line.trim_end().len());
    line
}

/// Chinese and Japanese characters and punctuation, which are written without spaces.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{ff00}'..='\u{ff9f}')
}

fn append(line: &mut String, text: &str) {
    let text = printable(text);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_wrap = c == '\n' && line.ends_with(is_unspaced) && chars.peek().is_some_and(|&next| is_unspaced(next));
        if !c.is_whitespace() {
            line.push(c);
        } else if !is_wrap && !line.is_empty() && !line.ends_with([' ', '\n']) {
            line.push(' ');
        }
    }
}

/// Composes accents and drops the invisible characters that would keep a word from matching.
fn printable(text: &str) -> String {
    let text = if text.contains('\u{1b}') { console::strip_ansi_codes(text) } else { text.into() };
    let visible = text.chars().filter_map(|c| match c {
        '\n' | '\t' => Some(c),
        '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        '\u{a0}' | '\u{202f}' => Some(' '),
        '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => None,
        _ => (!c.is_control()).then_some(c),
    });
    if text.is_ascii() { visible.collect() } else { visible.nfc().collect() }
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
