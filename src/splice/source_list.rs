//! The Markdown list of sources that may close an answer.

use std::fmt::Write;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::{
    report::Source,
    text::{SOURCE_LIST_HEADING, single_line},
};

const LINK_BREAKERS: &AsciiSet = &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'"').add(b'\\');

/// Lists the passages with their numbers. Empty if there are none.
pub(super) fn write<'a>(used: impl Iterator<Item = (usize, &'a Source)>) -> String {
    let mut list = String::new();
    for (n, source) in used {
        let link = utf8_percent_encode(&source.uri, LINK_BREAKERS);
        let page = source.page.map(|page| format!(", p. {page}")).unwrap_or_default();
        let title = escape(&source.title);
        let _ = match source.uri.is_empty() {
            true => write!(list, "\n- [{n}] {title}{page}"),
            false => write!(list, "\n- [{n}] [{title}]({link}){page}"),
        };
    }
    if list.is_empty() { list } else { format!("{SOURCE_LIST_HEADING}{list}") }
}

/// Entities, not backslashes: Dify renders `\[` as LaTeX.
fn escape(title: &str) -> String {
    single_line(title).chars().fold(String::new(), |mut escaped, c| {
        if "\\`*_[]<>&~$|".contains(c) {
            let _ = write!(escaped, "&#{};", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}
