//! The part of a link that leads to a section, or to a quote.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// A longer quote is given by this many words from each of its ends.
const END_WORDS: usize = 5;
const END_CHARS: usize = 40;

/// A heading's anchor, as GitHub and most site generators make it.
pub(crate) fn anchor(heading: &str) -> String {
    let kept = heading.trim().chars().filter(|&c| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_'));
    kept.map(|c| if c == ' ' { '-' } else { c }).flat_map(char::to_lowercase).collect()
}

/// Sets the text fragment. A browser that cannot find the words goes to the link's own anchor.
pub(crate) fn to_quote(link: &str, quote: &str) -> String {
    let link = link.split(":~:").next().unwrap_or(link);
    let (address, anchor) = link.split_once('#').unwrap_or((link, ""));
    // A match cannot span two blocks, and a list's marker is no part of a page's text.
    let line = quote.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let words: Vec<_> = line.trim_start().trim_start_matches("- ").split_whitespace().collect();
    // A PDF viewer would read the rest as a part of its page number.
    let is_pdf = address.to_ascii_lowercase().ends_with(".pdf") && !address.contains("/documents/");
    if words.is_empty() || is_pdf {
        return link.into();
    }
    let encode = |words: &[&str]| {
        let text: String = words.join(" ").chars().take(2 * END_WORDS * END_CHARS).collect();
        utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()
    };
    let text = match words.len().checked_sub(2 * END_WORDS) {
        Some(1..) => format!("{},{}", encode(&words[..END_WORDS]), encode(&words[words.len() - END_WORDS..])),
        _ => encode(&words),
    };
    format!("{address}#{anchor}:~:text={text}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_follows_the_anchor_and_a_long_one_is_given_by_its_ends() {
        assert_eq!(anchor("2. Pay & Leave (2026)"), "2-pay--leave-2026");
        assert_eq!(
            to_quote("https://w/a#pay:~:text=old", "- Half-pay, then none"),
            "https://w/a#pay:~:text=Half%2Dpay%2C%20then%20none"
        );
        assert_eq!(
            to_quote("https://w/a", "a b c d e f g h i j k"),
            "https://w/a#:~:text=a%20b%20c%20d%20e,g%20h%20i%20j%20k"
        );
        assert_eq!(to_quote("https://w/a.PDF#page=2", "a b"), "https://w/a.PDF#page=2");
    }
}
