//! Markdown with tables, wiki links and YAML front matter.

use std::mem::take;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::Value;
use yaml_rust2::scanner::TScalarStyle;
use yaml_rust2::{Event as YamlEvent, ScanError, Yaml};

use super::block::Kind;
use super::builder::{DocumentBuilder, Flow};
use super::html;
use super::inline::Style;
use super::table::{self, Cell, Grid, Header};

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_WIKILINKS
        | Options::ENABLE_GFM;
    let body = front_matter(text, builder);
    builder.guard_front_matter(text);
    let mut reader = Reader { markdown: body, ..Reader::default() };
    // A wrapped line stays one text, so that no space is put between two Chinese characters.
    let unwrap_line = |event| if event == Event::SoftBreak { Event::Text("\n".into()) } else { event };
    // One tilde on each side may be "about", a range or a subscript, so only two strike text out.
    let keep_tilde = |(event, range): (_, std::ops::Range<usize>)| match event {
        Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough)
            if !body[range.start..].starts_with("~~") =>
        {
            Event::Text("~".into())
        }
        other => other,
    };
    let events = Parser::new_ext(body, options).into_offset_iter().map(keep_tilde).map(unwrap_line);
    TextMergeStream::new(events).for_each(|event| reader.event(event, builder));
}

#[derive(Default)]
struct Reader<'a> {
    markdown: &'a str,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The raw text of the open code or HTML block.
    raw: Option<String>,
    grid: Grid,
    /// The flow around the open cell.
    outer: Option<Flow>,
    in_heading: bool,
}

impl Reader<'_> {
    fn event(&mut self, event: Event<'_>, builder: &mut DocumentBuilder) {
        match event {
            Event::Start(tag) => self.start(tag, builder),
            Event::End(tag) => self.end(tag, builder),
            Event::Text(text) | Event::Html(text) => match &mut self.raw {
                Some(raw) => raw.push_str(&text),
                None if self.in_heading => builder.text(without_anchor(&text)),
                None => builder.text(&text),
            },
            Event::Code(code) => builder.text(&code),
            Event::InlineHtml(tag) => html::read_inline_tag(&tag, self.markdown, builder),
            Event::HardBreak => builder.line_break(),
            Event::TaskListMarker(done) => builder.text(if done { "[x] " } else { "[ ] " }),
            Event::FootnoteReference(label) => builder.text(&format!("[^{label}]")),
            Event::Rule => builder.end(),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, builder: &mut DocumentBuilder) {
        match tag {
            Tag::Heading { level, .. } => {
                builder.begin(Kind::Heading(level as u8));
                self.in_heading = true;
            }
            Tag::Paragraph | Tag::Table(_) => builder.end(),
            Tag::TableHead | Tag::TableRow => self.grid.next_row(),
            Tag::TableCell => self.outer = Some(builder.enter()),
            Tag::Strikethrough => _ = builder.restyle(Style::Struck),
            Tag::FootnoteDefinition(label) => builder.begin_item(0, Some(&format!("[^{label}]:"))),
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.raw = Some(String::new()),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                builder.begin_item(self.lists.len().saturating_sub(1), number.map(|n| format!("{n}.")).as_deref());
            }
            Tag::Link { link_type: LinkType::WikiLink { .. }, dest_url, .. } => {
                builder.link_to_name(dest_url.split('#').next().unwrap_or_default().trim());
            }
            Tag::Link { link_type: LinkType::Email, .. } => {}
            Tag::Link { dest_url, .. } => builder.link(&dest_url),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, builder: &mut DocumentBuilder) {
        match tag {
            TagEnd::Heading(_) | TagEnd::Paragraph => {
                // A tag that was left open ends with its paragraph.
                builder.restyle(Style::Plain);
                builder.end();
                self.in_heading = false;
            }
            TagEnd::CodeBlock => builder.verbatim(Kind::Code, &self.raw.take().unwrap_or_default()),
            TagEnd::HtmlBlock => html::read_fragment(&self.raw.take().unwrap_or_default(), builder),
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Item | TagEnd::FootnoteDefinition => {
                builder.restyle(Style::Plain);
                builder.end_item();
            }
            TagEnd::Strikethrough => _ = builder.restyle(Style::Plain),
            TagEnd::TableCell => {
                let line = self.outer.take().map(|outer| builder.leave_as_line(outer));
                self.grid.push(Cell::of(line.unwrap_or_default(), false), 1, 1);
            }
            TagEnd::Table => _ = table::read(&take(&mut self.grid), Header::Stated(1), builder),
            _ => {}
        }
    }
}

/// Drops a heading's `{#id}`. The parser's own option would also drop the `{id}` of `GET /users/{id}`.
fn without_anchor(heading: &str) -> &str {
    heading.rsplit_once("{#").filter(|(_, id)| id.ends_with('}')).map_or(heading, |(text, _)| text)
}

/// Gives the front matter's fields to `builder` and returns the rest of `text`.
fn front_matter<'a>(text: &'a str, builder: &mut DocumentBuilder) -> &'a str {
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---") else {
        return text;
    };
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if matches!(line.trim_end(), "---" | "...") {
            let (yaml, body) = (&rest[..length], &rest[length + line.len()..]);
            match fields(yaml) {
                Ok(Some(fields)) => fields.iter().for_each(|(key, value)| builder.field(key, value)),
                // Ordinary text between two rules.
                Ok(None) => return text,
                Err(error) => {
                    builder.warnings.push(format!("front matter is not valid YAML, read as text: {error}"));
                    builder.verbatim(Kind::Paragraph, yaml);
                }
            }
            return body;
        }
        length += line.len();
    }
    text
}

/// The top-level fields of a YAML mapping: scalars and lists of them, and null for anything else.
/// Reads events, because building the tree would expand nested aliases.
fn fields(yaml: &str) -> Result<Option<Vec<(String, Value)>>, ScanError> {
    let mut parser = yaml_rust2::parser::Parser::new_from_str(yaml);
    // Keys and values in turn.
    let mut nodes: Vec<Value> = Vec::new();
    let mut depth = 0_usize;
    loop {
        let event = parser.next_token()?.0;
        let is_text = nodes.len().is_multiple_of(2)
            || nodes.last().and_then(Value::as_str).is_some_and(|key| key.eq_ignore_ascii_case("title"));
        let node = match &event {
            YamlEvent::StreamEnd => break,
            YamlEvent::Scalar(..) | YamlEvent::SequenceStart(..) if depth == 0 => return Ok(None),
            YamlEvent::Scalar(text, TScalarStyle::Plain, ..) if !is_text || depth > 1 => Some(typed(text)),
            YamlEvent::Scalar(text, ..) => Some(text.trim().into()),
            YamlEvent::SequenceStart(..) => Some(Value::Array(Vec::new())),
            YamlEvent::Alias(_) | YamlEvent::MappingStart(..) => Some(Value::Null),
            _ => None,
        };
        match (depth, nodes.last_mut()) {
            (1, _) => nodes.extend(node),
            (2, Some(Value::Array(items))) => items.extend(node),
            _ => {}
        }
        match event {
            YamlEvent::MappingStart(..) | YamlEvent::SequenceStart(..) => depth += 1,
            YamlEvent::MappingEnd | YamlEvent::SequenceEnd => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let fields = nodes.chunks_exact(2).filter_map(|pair| Some((pair[0].as_str()?.to_owned(), pair[1].clone())));
    Ok((!nodes.is_empty() || yaml.trim().is_empty()).then(|| fields.collect()))
}

fn typed(text: &str) -> Value {
    match Yaml::from_str(text) {
        Yaml::Null => Value::Null,
        Yaml::Boolean(flag) => flag.into(),
        // What a number would spell differently, such as `007` or version `1.10`, stays text.
        _ => text.parse::<serde_json::Number>().ok().filter(|n| n.to_string() == text).map_or(text.into(), Value::from),
    }
}
