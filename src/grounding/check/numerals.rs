//! Reads a number as people write it: in the digits and separators of any locale, or in English or Chinese words.

use crate::text::{Word, fold, place_in};

const ONES: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth";
const HAN_DIGITS: &str = "零一二三四五六七八九";
/// Where the Arabic, Persian, Devanagari, Bengali and Thai digits begin.
const ZEROS: [u32; 5] = [0x660, 0x6F0, 0x966, 0x9E6, 0xE50];

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Numeral {
    pub value: f64,
    /// What another locale would make of it: `1.500` is also 1,500.
    pub other_reading: Option<f64>,
    /// How many words it takes.
    pub len: usize,
    /// Letters that follow its last digit with no space, as in `15MB`.
    pub suffix: String,
    /// Whether the word is as often no number at all, such as "one", "second" or 一.
    pub is_vague: bool,
}

/// The number that `words` begin with. They are words of `text`.
pub(super) fn read(text: &str, words: &[Word]) -> Option<Numeral> {
    let mut numeral = digits(text, words).or_else(|| english(text, words)).or_else(|| chinese(words))?;
    while let Some(scale) = words.get(numeral.len).filter(|_| numeral.suffix.is_empty()).and_then(scale_of)
        && gap(text, words, numeral.len).trim().is_empty()
    {
        numeral = Numeral { len: numeral.len + 1, ..Numeral::plain(numeral.value * scale) };
    }
    Some(numeral)
}

/// What stands between word `at` and the one before it.
pub(super) fn gap<'a>(text: &'a str, words: &[Word], at: usize) -> &'a str {
    let start = at.checked_sub(1).and_then(|before| words.get(before)).map_or(0, Word::end);
    &text[start..words.get(at).map_or(text.len(), |word| word.start)]
}

impl Numeral {
    fn plain(value: f64) -> Self {
        Self { value, other_reading: None, len: 1, suffix: String::new(), is_vague: false }
    }

    fn vague(value: f64) -> Self {
        Self { is_vague: true, ..Self::plain(value) }
    }
}

fn digits(text: &str, words: &[Word]) -> Option<Numeral> {
    let first = words.first().filter(|word| word.text.starts_with(char::is_numeric))?;
    let written: String = first.text.chars().flat_map(|c| as_ascii(c).chars().collect::<Vec<_>>()).collect();
    let (number, suffix) = written.split_at(written.find(char::is_alphabetic).unwrap_or(written.len()));
    if suffix.contains(char::is_numeric) {
        return None;
    }
    let mut numeral = Numeral { suffix: suffix.into(), ..separated(number)? };
    let is_small = suffix.is_empty() && number.len() <= 3 && !number.contains(['.', ',']);
    let whole = |at: usize| words.get(at).and_then(|word| word.text.parse::<u16>().ok()).map(f64::from);
    let fraction = |at: usize| {
        let (top, bottom) = (whole(at)?, whole(at + 1)?);
        let is_alone = gap(text, words, at + 1) == "/" && gap(text, words, at + 2) != "/";
        (is_alone && top < bottom && bottom <= 16.0).then(|| top / bottom)
    };
    if let Some(value) = fraction(0) {
        return Some(Numeral { len: 2, ..Numeral::plain(value) });
    }
    if let Some(part) = fraction(1).filter(|_| is_small && gap(text, words, 1) == " ") {
        return Some(Numeral { len: 3, ..Numeral::plain(numeral.value + part) });
    }
    // French and Swiss thousands: 12 500, 12'500.
    while is_small
        && matches!(gap(text, words, numeral.len), " " | "\u{A0}" | "\u{202F}" | "'" | "’")
        && let Some(group) = words.get(numeral.len).map(|word| word.text)
        && group.split([',', '.']).next().is_some_and(|whole| whole.len() == 3)
        && let Ok(value) = group.replace(',', ".").parse::<f64>()
    {
        numeral = Numeral { len: numeral.len + 1, ..Numeral::plain(numeral.value * 1000.0 + value) };
    }
    Some(numeral)
}

fn as_ascii(c: char) -> String {
    let digit = ZEROS.iter().find_map(|&zero| u32::from(c).checked_sub(zero).filter(|&digit| digit < 10));
    match (digit, c) {
        (Some(digit), _) => digit.to_string(),
        (None, ',') => c.into(),
        // The space keeps 1½ from reading as 11⁄2.
        (None, '¼'..='¾' | '⅐'..='⅞') => format!(" {}", fold(&c.to_string())),
        (None, _) => fold(&c.to_string()),
    }
}

/// Digits with commas and full stops. `None` for a version or an address, such as 1.2.3.
fn separated(number: &str) -> Option<Numeral> {
    if let Some((whole, (top, bottom))) = number.split_once(' ').and_then(|(a, b)| Some((a, b.split_once('⁄')?))) {
        return Some(Numeral::plain(
            whole.parse().unwrap_or(0.0) + top.parse::<f64>().ok()? / bottom.parse::<f64>().ok()?,
        ));
    }
    let Some(last) = number.rfind(['.', ',']) else { return number.parse().ok().map(Numeral::plain) };
    let (head, mark, tail) = (&number[..last], &number[last..=last], &number[last + 1..]);
    let whole = head.replace(['.', ','], "");
    let (decimal, grouped) = (format!("{whole}.{tail}").parse().ok()?, format!("{whole}{tail}").parse().ok()?);
    let could_group = tail.len() == 3 && !head.starts_with('0');
    match () {
        () if head.contains(mark) => could_group.then(|| Numeral::plain(grouped)),
        () if head.contains(['.', ',']) || !could_group => Some(Numeral::plain(decimal)),
        () if mark == "," => Some(Numeral { other_reading: Some(decimal), ..Numeral::plain(grouped) }),
        () => Some(Numeral { other_reading: Some(grouped), ..Numeral::plain(decimal) }),
    }
}

fn english(text: &str, words: &[Word]) -> Option<Numeral> {
    let word = |at: usize| {
        let is_joined = at == 0 || matches!(gap(text, words, at), " " | "-");
        words.get(at).filter(|_| is_joined).map(|word| word.text.to_ascii_lowercase()).unwrap_or_default()
    };
    let small = |word: &str| place_in(ONES, word).or_else(|| place_in(TENS, word).map(|at| at * 10 + 20));
    let first = word(0);
    if small(&first).is_none() {
        return match first.as_str() {
            "a" | "an" => Some(Numeral::vague(1.0)),
            "half" => Some(Numeral { len: 1 + usize::from(matches!(&*word(1), "a" | "an")), ..Numeral::vague(0.5) }),
            "once" | "single" => Some(Numeral::vague(1.0)),
            "both" | "double" | "pair" => Some(Numeral::vague(2.0)),
            "twice" => Some(Numeral::plain(2.0)),
            other => place_in(ORDINALS, other).map(|at| Numeral::vague(at as f64 + 1.0)),
        };
    }
    let (mut total, mut group, mut len) = (0.0, 0, 0);
    loop {
        let skipped = usize::from(len > 0 && group % 100 == 0 && word(len) == "and");
        let next = word(len + skipped);
        match (small(&next), next.as_str()) {
            (Some(n), _) if group % 100 == 0 || (group % 100 >= 20 && group % 10 == 0 && n < 10) => group += n,
            (_, "hundred") if (1..100).contains(&group) => group *= 100,
            (_, "thousand") if group > 0 => (total, group) = (total + group as f64 * 1e3, 0),
            _ => break,
        }
        len += skipped + 1;
    }
    let has_half = [word(len), word(len + 1), word(len + 2)] == ["and", "a", "half"];
    let value = total + group as f64 + if has_half { 0.5 } else { 0.0 };
    Some(Numeral { len: len + 3 * usize::from(has_half), is_vague: value <= 1.0, ..Numeral::plain(value) })
}

fn chinese(words: &[Word]) -> Option<Numeral> {
    let digit_of = |word: &Word| match word.text {
        "〇" => Some(0),
        "两" => Some(2),
        other => HAN_DIGITS.chars().position(|digit| other.starts_with(digit)),
    };
    match words.first()? {
        first if first.text == "半" => return Some(Numeral::vague(0.5)),
        first if first.text != "十" && digit_of(first).is_none() => return None,
        _ => {}
    }
    let (mut total, mut section, mut digits, mut len) = (0.0, 0.0, None, 0);
    for word in words.iter().take(16) {
        let is_adjacent = len == 0 || words[len - 1].end() == word.start;
        match (digit_of(word), word.text) {
            _ if !is_adjacent => break,
            // A year is spelt digit by digit.
            (Some(digit), _) => digits = Some(digits.unwrap_or(0.0) * 10.0 + digit as f64),
            (_, "十") => section += digits.take().unwrap_or(1.0) * 10.0,
            (_, "百") => section += digits.take().unwrap_or(1.0) * 100.0,
            // 千克 and 千米 are units.
            (_, "千") if !words.get(len + 1).is_some_and(|next| "克米瓦".contains(next.text)) => {
                section += digits.take().unwrap_or(1.0) * 1e3;
            }
            (_, "万") => total += (std::mem::take(&mut section) + digits.take().unwrap_or(0.0)) * 1e4,
            _ => break,
        }
        len += 1;
    }
    Some(Numeral { len, is_vague: len == 1, ..Numeral::plain(total + section + digits.unwrap_or(0.0)) })
}

fn scale_of(word: &Word) -> Option<f64> {
    Some(match word.text.to_ascii_lowercase().as_str() {
        "dozen" => 12.0,
        "hundred" => 1e2,
        "thousand" => 1e3,
        "万" => 1e4,
        "million" => 1e6,
        "亿" => 1e8,
        "billion" => 1e9,
        "trillion" => 1e12,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::words;

    fn value(text: &str) -> Option<f64> {
        read(text, &words(text).collect::<Vec<_>>()).map(|numeral| numeral.value)
    }

    #[test]
    fn every_way_to_write_a_number_gives_its_value() {
        for text in ["12,500", "12 500", "12'500", "12.500,00", "١٢٥٠٠", "１２５００", "12.5 thousand", "1.25万"]
        {
            assert_eq!(value(text), Some(12_500.0), "{text}");
        }
        for (text, expected) in [
            ("twelve thousand five hundred and forty-one", 12_541.0),
            ("一万两千五百零四", 12_504.0),
            ("二〇二四", 2024.0),
            ("十五", 15.0),
            ("two and a half", 2.5),
            ("2 1/2", 2.5),
            ("2½", 2.5),
            ("2,5", 2.5),
            ("three four", 3.0),
        ] {
            assert_eq!(value(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn a_version_or_a_code_is_no_number() {
        assert_eq!(["1.2.3", "4x4", "E42", "万一"].map(value), [None; 4]);
    }
}
