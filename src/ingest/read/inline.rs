//! Text within a line: white space, invisible characters, and the styles that change its meaning.

use unicode_normalization::UnicodeNormalization;

/// Longer raised or lowered text is small print, and no exponent or index.
const MAX_SCRIPT_BYTES: usize = 40;
const ORDINAL_ENDINGS: [&str; 8] = ["st", "nd", "rd", "th", "er", "re", "e", "ème"];
const PLAIN: &str = "0123456789+-−–=()";
const RAISED: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾";
const LOWERED: &str = "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Style {
    #[default]
    Plain,
    Raised,
    Lowered,
    Struck,
}

impl Style {
    /// The style of text that states `inner` inside this.
    pub(super) fn around(self, inner: Self) -> Self {
        if self == Self::Struck || inner == Self::Plain { self } else { inner }
    }

    /// `text` as it is written after `before`: `10⁶`, `H₂O`, `2^n`, `1st`. Nothing, if it is struck out.
    pub(super) fn apply(self, before: &str, text: &str) -> String {
        let (signs, mark) = match self {
            Self::Plain => return text.into(),
            Self::Struck => return String::new(),
            Self::Raised => (RAISED, '^'),
            Self::Lowered => (LOWERED, '_'),
        };
        let core = text.trim();
        let shifted =
            core.chars().map(|c| PLAIN.chars().zip(signs.chars()).find(|pair| pair.0 == c).map(|pair| pair.1));
        let is_ordinal = before.ends_with(|c: char| c.is_ascii_digit()) && ORDINAL_ENDINGS.contains(&core);
        let written = match shifted.collect::<Option<String>>() {
            Some(shifted) => shifted,
            None if is_ordinal || core.starts_with('[') || !core.contains(char::is_alphanumeric) => core.into(),
            None if core.len() > MAX_SCRIPT_BYTES => format!(" {core}"),
            None => format!("{mark}{}", grouped(core)),
        };
        text.replacen(core, &written, 1)
    }
}

/// In parentheses, unless it is one number or word.
pub(super) fn grouped(text: &str) -> String {
    let text = text.trim();
    let is_one = text.chars().count() == 1 || text.chars().all(char::is_alphabetic) || text.parse::<f64>().is_ok();
    if is_one { text.into() } else { format!("({text})") }
}

/// `text` without invisible characters, outer white space or runs of white space.
pub(super) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    append(&mut line, text);
    line.truncate(line.trim_end().len());
    line
}

/// Chinese and Japanese characters, and full-width punctuation, letters and digits, which are written without spaces.
pub(super) fn is_unspaced(c: char) -> bool {
    crate::text::is_unspaced(c) || crate::text::is_wide_punctuation(c) || matches!(c, '０'..='ｚ')
}

/// Adds running text, in which any run of white space is one space.
pub(super) fn append(line: &mut String, text: &str) {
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
pub(super) fn printable(text: &str) -> String {
    let text = if text.contains('\u{1b}') { console::strip_ansi_codes(text) } else { text.into() };
    let visible = text.chars().filter_map(|c| match c {
        '\n' | '\t' => Some(c),
        '\u{b}' | '\u{c}' | '\u{85}' | '\u{2028}' | '\u{2029}' => Some('\n'),
        '\u{a0}' | '\u{202f}' => Some(' '),
        '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => None,
        _ => (!c.is_control()).then(|| symbol(c).unwrap_or(c)),
    });
    if text.is_ascii() { visible.collect() } else { visible.nfc().collect() }
}

/// The usual signs of the Symbol and Wingdings fonts, which Office stores as private characters.
pub(super) fn symbol(c: char) -> Option<char> {
    Some(match u32::from(c).checked_sub(0xf000)? {
        0x2d => '−',
        0x6d => 'μ',
        0xa3 => '≤',
        0xa7 | 0xb7 => '•',
        0xa8 => '☐',
        0xb0 => '°',
        0xb1 => '±',
        0xb3 => '≥',
        0xb4 => '×',
        0xb9 => '≠',
        0xfb => '✗',
        0xfc => '✓',
        0xfd => '☒',
        0xfe => '☑',
        _ => return None,
    })
}
