//! A stored document as plain text, and as a page whose anchors are those of the citations' links.

use std::fmt::Write;

use crate::{index::StoredPassage, wire::fragment::anchor};

pub(super) const MAX_PASSAGES: u32 = 20_000;
const STYLE: &str = ":root{color-scheme:light dark}\
    body{font:1rem/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem}\
    p{white-space:pre-wrap;overflow-wrap:anywhere}h2{font-size:1.15rem}.note{color:GrayText}";

enum Part<'a> {
    Page(u32),
    Headings(&'a [String]),
    Text(&'a str),
    CutShort,
}

pub(super) fn text(title: &str, passages: &[StoredPassage]) -> String {
    let mut text = format!("# {title}\n");
    for part in parts(passages) {
        let _ = match part {
            Part::Page(number) => writeln!(text, "\n(page {number})"),
            Part::Headings(headings) => writeln!(text, "\n## {}", headings.join(" > ")),
            Part::Text(passage) => writeln!(text, "\n{passage}"),
            Part::CutShort => writeln!(text, "\n(only the first {MAX_PASSAGES} passages are shown)"),
        };
    }
    text
}

pub(super) fn html(title: &str, passages: &[StoredPassage]) -> String {
    let escape = quick_xml::escape::escape;
    let title = escape(title.to_owned());
    let mut page = format!(
        "<!doctype html><meta charset=utf-8><meta name=viewport content='width=device-width'>\
         <title>{title}</title><style>{STYLE}</style><h1 dir=auto>{title}</h1>"
    );
    for part in parts(passages) {
        let _ = match part {
            Part::Page(number) => write!(page, "<p class=note id='page={number}'>Page {number}</p>"),
            Part::Headings(headings) => {
                let id = headings.last().map(|heading| anchor(heading)).unwrap_or_default();
                write!(page, "<h2 dir=auto id='{id}'>{}</h2>", escape(headings.join(" › ")))
            }
            Part::Text(passage) => write!(page, "<p dir=auto>{}</p>", escape(passage.to_owned())),
            Part::CutShort => write!(page, "<p class=note>Only the first {MAX_PASSAGES} passages are shown.</p>"),
        };
    }
    page
}

fn parts(passages: &[StoredPassage]) -> Vec<Part<'_>> {
    let (mut parts, mut headings, mut page) = (Vec::new(), &[][..], None);
    for StoredPassage { passage, .. } in passages {
        parts.extend(passage.page.filter(|_| passage.page != page).map(Part::Page));
        parts.extend(
            (passage.headings != headings && !passage.headings.is_empty()).then_some(Part::Headings(&passage.headings)),
        );
        parts.push(Part::Text(&passage.text));
        (headings, page) = (&passage.headings, passage.page);
    }
    parts.extend((passages.len() == MAX_PASSAGES as usize).then_some(Part::CutShort));
    parts
}
