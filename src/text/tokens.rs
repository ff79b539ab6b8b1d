//! Token counts for text whose tokenizer is unknown.

/// The likely count: to a token, four ASCII characters, two of another alphabet, or one Chinese character.
pub(crate) fn estimate_tokens(text: &str) -> usize {
    let quarters = |c: char| if c.len_utf8() > 2 { 4 } else { c.len_utf8() };
    if text.is_ascii() { text.len() } else { text.chars().map(quarters).sum() }.div_ceil(4)
}

/// A count that common tokenizers stay under. Many give each digit and sign a token, so tables and code cost more.
pub(crate) fn most_tokens(text: &str) -> usize {
    let tenths = |c: char| match c {
        ' ' => 1,
        'a'..='z' => 3,
        'A'..='Z' => 5,
        _ if c.is_ascii() => 10,
        _ => [6, 12, 30][c.len_utf8() - 2],
    };
    text.chars().map(tenths).sum::<usize>().div_ceil(10)
}

/// The likely count for an embedder, whose small vocabulary has short words whole and gives each sign a token.
pub(crate) fn encoder_tokens(text: &str) -> f32 {
    let mut letters = 0;
    let hundredths = |c: char| {
        letters = if c.is_alphanumeric() && !super::is_unspaced(c) { letters + 1 } else { 0 };
        match (c, letters) {
            _ if c.is_whitespace() => 0,
            (_, 0) if c.is_alphanumeric() => 70,
            (_, 0 | 1) => 100,
            ('0'..='9' | 'A'..='Z', _) => 35,
            ('a'..='z', ..=5) => 2,
            ('a'..='z', _) => 17,
            _ if c.len_utf8() == 2 => 17,
            _ => 40,
        }
    };
    text.chars().map(hundredths).sum::<usize>() as f32 / 100.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_alphabets_and_digits_cost_more_than_english() {
        assert_eq!(["leave days", "дни отпуска", "年假天数"].map(estimate_tokens), [3, 6, 4]);
        assert_eq!(["leave days", "2026-07-11"].map(most_tokens), [3, 10]);
    }
}
