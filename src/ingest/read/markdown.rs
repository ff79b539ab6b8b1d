//! Markdown with tables, wiki links and YAML front matter.

use std::mem::take;

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::Value;
use yaml_rust2::scanner::TScalarStyle;
use yaml_rust2::{Event as YamlEvent, ScanError, Yaml};

use super::draft::{Draft, Kind};
use super::html;
use super::table::{self, Row};

pub(super) fn read(text: &str, draft: &mut Draft) {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_WIKILINKS
        | Options::ENABLE_GFM;
    let body = front_matter(text, draft);
    let mut reader = Reader::default();
    // A wrapped line stays one text, so that no space is put between two Chinese characters.
    let unwrap_line = |event| if event == Event::SoftBreak { Event::Text("\n".into()) } else { event };
    for event in TextMergeStream::new(Parser::new_ext(body, options).map(unwrap_line)) {
        reader.event(event, draft);
    }
}

#[derive(Default)]
struct Reader {
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The source of the open code or HTML block.
    raw: Option<String>,
    rows: Vec<Row>,
    row: Row,
    in_heading: bool,
}

impl Reader {
    fn event(&mut self, event: Event<'_>, draft: &mut Draft) {
        match event {
            Event::Start(tag) => self.start(tag, draft),
            Event::End(tag) => self.end(tag, draft),
            Event::Text(text) | Event::Html(text) => match &mut self.raw {
                Some(raw) => raw.push_str(&text),
                None if self.in_heading => draft.text(without_anchor(&text)),
                None => draft.text(&text),
            },
            Event::Code(code) => draft.text(&code),
            Event::InlineHtml(tag) => html::read_inline_tag(&tag, draft),
            Event::HardBreak => draft.line_break(),
            Event::TaskListMarker(done) => draft.text(if done { "[x] " } else { "[ ] " }),
            Event::Rule => draft.end(),
            _ => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, draft: &mut Draft) {
        match tag {
            Tag::Heading { level, .. } => {
                draft.begin(Kind::Heading(level as u8));
                self.in_heading = true;
            }
            Tag::Paragraph | Tag::Table(_) => draft.end(),
            Tag::CodeBlock(_) | Tag::HtmlBlock => self.raw = Some(String::new()),
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                draft.begin_item(self.lists.len().saturating_sub(1), number);
            }
            Tag::Link { link_type: LinkType::WikiLink { .. }, dest_url, .. } => {
                draft.link_to_name(dest_url.split('#').next().unwrap_or_default().trim());
            }
            Tag::Link { link_type: LinkType::Email, .. } => {}
            Tag::Link { dest_url, .. } => draft.link(&dest_url),
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd, draft: &mut Draft) {
        match tag {
            TagEnd::Heading(_) | TagEnd::Paragraph => {
                draft.end();
                self.in_heading = false;
            }
            TagEnd::CodeBlock => draft.verbatim(Kind::Code, &self.raw.take().unwrap_or_default()),
            TagEnd::HtmlBlock => html::read_fragment(&self.raw.take().unwrap_or_default(), draft),
            TagEnd::List(_) => _ = self.lists.pop(),
            TagEnd::Item => draft.end_item(),
            TagEnd::TableCell => self.row.push(draft.take()),
            TagEnd::TableHead | TagEnd::TableRow => self.rows.push(take(&mut self.row)),
            TagEnd::Table => table::read_headed(&take(&mut self.rows), draft),
            _ => {}
        }
    }
}

/// Drops a heading's `{#id}`. The parser's own option would also drop the `{id}` of `GET /users/{id}`.
fn without_anchor(heading: &str) -> &str {
    heading.rsplit_once("{#").filter(|(_, id)| id.ends_with('}')).map_or(heading, |(text, _)| text)
}

/// Gives the front matter's fields to `draft` and returns the rest of `text`.
fn front_matter<'a>(text: &'a str, draft: &mut Draft) -> &'a str {
    let Some((_, rest)) = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---") else {
        return text;
    };
    let mut length = 0;
    for line in rest.split_inclusive('\n') {
        if matches!(line.trim_end(), "---" | "...") {
            let (yaml, body) = (&rest[..length], &rest[length + line.len()..]);
            match fields(yaml) {
                Ok(Some(fields)) => fields.iter().for_each(|(key, value)| draft.field(key, value)),
                // Ordinary text between two rules.
                Ok(None) => return text,
                Err(error) => {
                    draft.warnings.push(format!("front matter is not valid YAML, read as text: {error}"));
                    draft.verbatim(Kind::Paragraph, yaml);
                }
            }
            return body;
        }
        length += line.len();
    }
    text
}

/// The top-level scalars of a YAML mapping. Reads events, because building the tree would expand nested aliases.
fn fields(yaml: &str) -> Result<Option<Vec<(String, Value)>>, ScanError> {
    let mut parser = yaml_rust2::parser::Parser::new_from_str(yaml);
    let mut nodes = Vec::new();
    let mut depth = 0_usize;
    loop {
        let event = parser.next_token()?.0;
        match event {
            YamlEvent::StreamEnd => break,
            YamlEvent::Scalar(..) | YamlEvent::SequenceStart(..) if depth == 0 => return Ok(None),
            YamlEvent::Scalar(text, style, ..) if depth == 1 => nodes.push(Some((text, style))),
            YamlEvent::Alias(_) if depth == 1 => nodes.push(None),
            YamlEvent::MappingStart(..) | YamlEvent::SequenceStart(..) => {
                nodes.extend((depth == 1).then_some(None));
                depth += 1;
            }
            YamlEvent::MappingEnd | YamlEvent::SequenceEnd => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    let fields = nodes.chunks_exact(2).filter_map(|pair| {
        let ((key, _), (text, style)) = pair[0].as_ref().zip(pair[1].as_ref())?;
        let is_typed = *style == TScalarStyle::Plain && !key.eq_ignore_ascii_case("title");
        Some((key.clone(), if is_typed { typed(text) } else { text.trim().into() }))
    });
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
