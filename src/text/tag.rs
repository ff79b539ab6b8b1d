//! The grammar of `[RETRIEVE: query]` and of `[1]`, matched against text that may still be growing.

use std::ops::Range;

use super::single_line;

const KEYWORD: &str = "RETRIEVE";
const MAX_PADDING: usize = 4;
const MAX_MARKER_BYTES: usize = 40;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Match<T> {
    No,
    /// More text is needed to tell.
    Maybe,
    Yes(T),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Tag {
    pub len: usize,
    pub query: String,
}

pub(crate) fn is_opener(c: char) -> bool {
    matches!(c, '[' | '【' | '［')
}

pub(crate) fn is_closer(c: char) -> bool {
    matches!(c, ']' | '】' | '］')
}

/// Matches everything up to and including the colon, giving its length and the number of opening brackets.
pub(crate) fn head(text: &str) -> Match<(usize, usize)> {
    let depth = text.chars().take(2).take_while(|&c| is_opener(c)).count();
    let mut rest = skip_padding(skip(text, depth));
    for expected in KEYWORD.chars() {
        match rest.chars().next() {
            None => return Match::Maybe,
            Some(c) if c.eq_ignore_ascii_case(&expected) => rest = &rest[1..],
            Some(_) => return Match::No,
        }
    }
    match skip_padding(rest) {
        "" => Match::Maybe,
        rest => rest.strip_prefix([':', '：']).map_or(Match::No, |query| Match::Yes((text.len() - query.len(), depth))),
    }
}

/// Matches a whole tag of at most `cap` bytes. `ended` says that no more text will come.
pub(crate) fn tag(text: &str, cap: usize, ended: bool) -> Match<Tag> {
    let (start, brackets) = match head(text) {
        Match::Yes(head) => head,
        Match::Maybe if !ended => return Match::Maybe,
        _ => return Match::No,
    };
    let found = |len: usize| {
        let inside = text[start..len].char_indices().rev().take(brackets).take_while(|&(_, c)| is_closer(c));
        let end = inside.last().map_or(len, |(at, _)| start + at);
        Match::Yes(Tag { len, query: query(&text[start..end]) })
    };
    let (mut depth, mut last_closer, mut over) = (brackets, None, ended);
    for (at, c) in text.char_indices().skip_while(|&(at, _)| at < start) {
        let end = at + c.len_utf8();
        if end > cap || (c == '\n' && (last_closer.is_some() || text[..at].trim_end_matches('\r').ends_with('\n'))) {
            over = true;
            break;
        }
        if is_opener(c) {
            depth += 1;
        } else if is_closer(c) {
            (depth, last_closer) = (depth - 1, Some(end));
        }
        if depth == 0 {
            // `[Retrieve: the data](url)` is a link. The taught spelling is taken at once.
            return match text[end..].chars().next() {
                _ if text[..start].contains(KEYWORD) => found(end),
                None if !ended => Match::Maybe,
                Some('(') => Match::No,
                _ => found(end),
            };
        }
    }
    match last_closer {
        _ if !over => Match::Maybe,
        // A bracket inside the query was never closed.
        Some(end) => found(end),
        None => Match::No,
    }
}

/// Whether `text` is enough of the keyword, such as `[RETR`, to be nothing but the start of a tag.
pub(crate) fn is_stub(text: &str) -> bool {
    head(text) == Match::Maybe && text.matches(char::is_alphabetic).count() >= KEYWORD.len() / 2
}

/// The query of a tag that is still open.
pub(crate) fn partial_query(text: &str) -> Option<String> {
    match head(text) {
        Match::Yes((start, _)) if text.starts_with(is_opener) => Some(query(text[start..].trim_end_matches(is_closer))),
        _ => None,
    }
}

/// Matches `[3]` or `[1, 2]`, giving its length and numbers. `[0]` and `[2024]` are never markers.
pub(crate) fn marker(text: &str) -> Match<(usize, Vec<usize>)> {
    let mut numbers = vec![0];
    let mut previous = '[';
    for (at, c) in text.char_indices().skip(1).take_while(|&(at, _)| at < MAX_MARKER_BYTES) {
        let last = numbers.len() - 1;
        let number = numbers[last];
        match (c, c.to_digit(10)) {
            (_, Some(digit)) if number < 10 && number + digit as usize > 0 => {
                numbers[last] = number * 10 + digit as usize
            }
            (',' | '，', _) if number > 0 => numbers.push(0),
            (' ', _) if previous == ',' => {}
            _ if is_closer(c) && number > 0 => return Match::Yes((at + c.len_utf8(), numbers)),
            _ => return Match::No,
        }
        previous = c;
    }
    if text.len() < MAX_MARKER_BYTES { Match::Maybe } else { Match::No }
}

/// The place and the numbers of everything in a complete text that is written like a marker.
pub(crate) fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, Vec<usize>)> {
    text.match_indices(is_opener).filter_map(|(at, _)| match marker(&text[at..]) {
        Match::Yes((len, numbers)) => Some((at..at + len, numbers)),
        _ => None,
    })
}

/// `text` without its [`markers`] and the spaces before them.
pub(crate) fn without_markers(text: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for (bytes, _) in markers(text) {
        kept += text[from..bytes.start].trim_end_matches(' ');
        from = bytes.end;
    }
    kept + &text[from..]
}

fn query(written: &str) -> String {
    let query = single_line(written);
    let unquoted = query.strip_prefix(['"', '“']).and_then(|rest| rest.strip_suffix(['"', '”']));
    unquoted.filter(|inner| !inner.contains('"')).unwrap_or(&query).into()
}

fn skip(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or("", |(at, _)| &text[at..])
}

fn skip_padding(text: &str) -> &str {
    skip(text, text.chars().take(MAX_PADDING).take_while(|c| matches!(c, ' ' | '\t' | '\u{A0}' | '\u{3000}')).count())
}
