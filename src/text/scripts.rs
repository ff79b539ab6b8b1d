//! Which writing system a character belongs to.

use unicode_script::{Script, UnicodeScript};

/// Unicode's script, with both kana as one, since Japanese mixes them.
pub(crate) fn script(c: char) -> Script {
    match c {
        'a'..='z' | 'A'..='Z' => Script::Latin,
        _ if c.is_ascii() => Script::Common,
        // The marks for a long vowel and for voicing, which Unicode gives to no single script.
        'ー' | 'ｰ' | '\u{3099}'..='\u{309C}' | 'ﾞ' | 'ﾟ' => Script::Hiragana,
        _ => match c.script() {
            Script::Katakana => Script::Hiragana,
            other => other,
        },
    }
}

/// Whether `c` belongs to a script that puts no spaces between words: Chinese or Japanese.
pub(crate) fn is_unspaced(c: char) -> bool {
    !c.is_ascii() && matches!(script(c), Script::Han | Script::Hiragana)
}

pub(crate) fn is_kana(c: char) -> bool {
    script(c) == Script::Hiragana
}

/// Whether `c` is full-width punctuation, which carries its own spacing.
pub(crate) fn is_wide_punctuation(c: char) -> bool {
    matches!(c, '\u{3001}'..='\u{303F}' | '・' | '\u{FF01}'..='\u{FF65}') && !c.is_alphanumeric()
}
