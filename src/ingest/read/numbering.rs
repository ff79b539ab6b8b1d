//! The numbers of lists and clauses, as word processors count and write them.

pub(super) const LEVELS: usize = 10;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Numeral {
    #[default]
    Decimal,
    /// At least two digits.
    Padded,
    /// Counts through the alphabet that starts here and has this many letters, and then doubles them.
    Letter(char, u64),
    LowerRoman,
    UpperRoman,
    Chinese,
}

impl Numeral {
    /// The kind whose first number is written like `sample`.
    pub(super) fn like(sample: &str) -> Self {
        match sample.chars().next() {
            Some(first @ ('a' | 'A')) => Self::Letter(first, 26),
            Some('①') => Self::Letter('①', 20),
            Some('i') => Self::LowerRoman,
            Some('I') => Self::UpperRoman,
            Some('一') => Self::Chinese,
            Some('0') => Self::Padded,
            _ => Self::Decimal,
        }
    }

    pub(super) fn write(self, number: u64) -> String {
        match (self, number) {
            (Self::Padded, _) => format!("{number:02}"),
            (Self::Letter(first, count), 1..=200) => {
                let letter = char::from_u32(u32::from(first) + ((number - 1) % count) as u32).unwrap_or(first);
                letter.to_string().repeat(number.div_ceil(count) as usize)
            }
            (Self::LowerRoman, 1..4000) => roman(number),
            (Self::UpperRoman, 1..4000) => roman(number).to_uppercase(),
            (Self::Chinese, 1..100) => {
                const DIGITS: [&str; 10] = ["", "一", "二", "三", "四", "五", "六", "七", "八", "九"];
                let (tens, ones) = (number as usize / 10, number as usize % 10);
                [if tens > 1 { DIGITS[tens] } else { "" }, if tens > 0 { "十" } else { "" }, DIGITS[ones]].concat()
            }
            _ => number.to_string(),
        }
    }
}

fn roman(mut number: u64) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, sign) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &sign.repeat((number / value) as usize);
        number %= value;
    }
    text
}

/// How one level of a list is numbered.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Level {
    /// `%1` stands for the outermost level's number. `None` for bullets.
    pub template: Option<String>,
    pub numeral: Numeral,
    pub start: u64,
    /// Whether the outer levels' numbers are written in digits too.
    pub is_legal: bool,
}

/// The last number of each level.
#[derive(Debug, Clone, Default)]
pub(super) struct Counter {
    last: [Option<u64>; LEVELS],
    restarts: [Option<u64>; LEVELS],
}

impl Counter {
    pub(super) fn restart(&mut self, depth: usize, number: u64) {
        self.restarts.get_mut(depth).into_iter().for_each(|next| *next = Some(number));
    }

    /// Counts an item and gives its label, such as `2.1` or `(b)`, which the text may refer to.
    pub(super) fn next(&mut self, levels: &[Level], depth: usize) -> Option<String> {
        let own = levels.get(depth).filter(|_| depth < LEVELS)?;
        let mut label = own.template.clone();
        self.last[depth + 1..].fill(None);
        for (at, level) in levels.iter().enumerate().take(depth + 1) {
            // A level that was skipped counts as begun.
            let counted = self.last[at].map(|last| last.saturating_add(u64::from(at == depth)));
            let number = self.restarts[at].take_if(|_| at == depth || counted.is_none()).or(counted);
            let number = *self.last[at].insert(number.unwrap_or(level.start));
            let numeral = if own.is_legal { Numeral::Decimal } else { level.numeral };
            label = label.map(|label| label.replace(&format!("%{}", at + 1), &numeral.write(number)));
        }
        label
    }
}
