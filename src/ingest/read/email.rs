//! Email messages, with their attachments.

use std::borrow::Cow;

use mail_parser::decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode};
use mail_parser::{Address, Encoding, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::block::Kind;
use super::builder::DocumentBuilder;
use super::{ReadError, html, pictures, text};

/// How deep messages inside messages are followed.
const MAX_DEPTH: usize = 8;

/// Reads a file of the given name and content.
type ReadFile<'a> = &'a dyn Fn(&str, &[u8], &mut DocumentBuilder) -> Result<(), ReadError>;

pub(super) fn read(bytes: &[u8], builder: &mut DocumentBuilder, read_file: ReadFile) -> Result<(), ReadError> {
    let message =
        MessageParser::default().parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start());
    let message = message.filter(|message| message.from().is_some() || message.subject().is_some());
    let message = message.ok_or_else(|| ReadError::broken("email", "it has no sender and no subject"))?;
    builder.title(message.subject().unwrap_or_default());
    builder.title_from_name();
    read_message(&message, 0, builder, read_file);
    Ok(())
}

fn read_message(message: &Message, depth: usize, builder: &mut DocumentBuilder, read_file: ReadFile) {
    let fields = [
        ("From", message.from().map(people)),
        ("To", message.to().map(people)),
        ("Cc", message.cc().map(people)),
        ("Date", message.date().map(|date| date.to_rfc3339())),
        ("Subject", message.subject().map(String::from)),
    ];
    for (name, value) in fields {
        value.into_iter().for_each(|value| builder.block(Kind::Row, &format!("{name}: {value}")));
    }
    for part in message.html_bodies() {
        if part.is_encoding_problem {
            builder.warnings.push("a part of the message is damaged, or in an unknown encoding".into());
        }
        match &part.body {
            PartType::Html(page) => _ = html::read_chapter(page, builder),
            PartType::Text(plain) => text::read(plain, builder),
            _ => {}
        }
    }
    for part in message.attachments() {
        let name = part.attachment_name().unwrap_or("without a name");
        if part.content_type().is_some_and(|kind| kind.ctype() == "image") {
            pictures::read_figure(part.contents(), builder);
            continue;
        }
        builder.block(Kind::Heading(0), &format!("Attachment {name}"));
        match part.message().filter(|_| depth < MAX_DEPTH) {
            Some(inner) => read_message(inner, depth + 1, builder, read_file),
            None => {
                if let Err(error) = read_file(name, &as_attached(message, part), builder) {
                    builder.warnings.push(format!("attachment {name}: {error}"));
                }
            }
        }
    }
}

/// The parser takes text for UTF-8 unless its part says otherwise, but a file is attached as it was saved.
fn as_attached<'a>(message: &'a Message, part: &'a MessagePart) -> Cow<'a, [u8]> {
    let is_guessed = part.is_text() && part.content_type().is_none_or(|kind| !kind.has_attribute("charset"));
    let sent = message.raw_message.get(part.offset_body as usize..part.offset_end as usize).filter(|_| is_guessed);
    let saved = sent.and_then(|sent| match part.encoding {
        Encoding::None => Some(sent.into()),
        Encoding::Base64 => base64_decode(sent).map(Cow::from),
        Encoding::QuotedPrintable => quoted_printable_decode(sent).map(Cow::from),
    });
    saved.unwrap_or(part.contents().into())
}

fn people(addresses: &Address) -> String {
    let person = |person: &mail_parser::Addr| match (person.name(), person.address()) {
        (Some(name), Some(address)) => format!("{name} <{address}>"),
        (name, address) => name.or(address).unwrap_or_default().into(),
    };
    addresses.iter().map(person).collect::<Vec<_>>().join(", ")
}
