//! Plain text: paragraphs between blank lines, and headings underlined with a row of punctuation.

use super::block::Kind;
use super::builder::DocumentBuilder;

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) {
    builder.guard_front_matter(text);
    let lines: Vec<&str> = text.lines().map(str::trim_end).collect();
    // As in reStructuredText, an underline's level is the order in which its character first appears.
    let mut underlines = Vec::new();
    for mut paragraph in lines.split(|line| line.is_empty()) {
        while let [first, rest @ ..] = paragraph
            && rule(first).is_some()
        {
            paragraph = rest;
        }
        if let [heading, underline, rest @ ..] = paragraph
            && let Some(mark) = rule(underline)
            && heading.trim().chars().count() <= underline.len() + 3
        {
            if !underlines.contains(&mark) {
                underlines.push(mark);
            }
            let level = underlines.iter().take_while(|&&known| known != mark).count();
            builder.block(Kind::Heading(level as u8 + 1), heading);
            paragraph = rest;
        }
        builder.verbatim(Kind::Paragraph, &paragraph.join("\n"));
    }
}

/// Source code and settings: blocks between blank lines, kept as they are.
pub(super) fn read_code(text: &str, builder: &mut DocumentBuilder) {
    text.split("\n\n").for_each(|block| builder.verbatim(Kind::Code, block));
}

/// The character that `line` repeats, if it is a ruled line.
fn rule(line: &str) -> Option<char> {
    ['=', '-', '~', '^', '*', '#'].into_iter().find(|&mark| line.len() >= 3 && line.chars().all(|c| c == mark))
}
