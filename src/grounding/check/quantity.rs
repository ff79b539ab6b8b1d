//! Finds the quantities of a sentence: numbers with their units, dates and times of day.

use std::ops::Range;

use super::{
    numerals::{self, Numeral, gap},
    units::{Dimension, Unit},
};
use crate::text::{Word, is_listed, is_stop_word, place_in};

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// After one of these, a lone Han digit is a count and no part of a word.
const CLASSIFIERS: &str = "个次名人位台件张条本份种辆间级倍折片粒";
/// A number after one of these says where something stands in the prompt or the answer.
const LABELS: &str = "passage passages document documents source sources step steps";
const ESTIMATES: &str = "about around approximately roughly nearly almost over under than 约";
/// How far apart two amounts may be after a conversion (4 weeks and a month are 7% apart), or if one is an estimate.
const CONVERSION_ERROR: f64 = 0.07;
const ESTIMATE_ERROR: f64 = 0.1;
const DEGREES_ERROR: f64 = 3.0;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Quantity {
    pub amount: f64,
    other_reading: Option<f64>,
    pub unit: Option<Unit>,
    /// The words that it is made of.
    pub words: Range<usize>,
    /// It can support a claim's quantity, but needs no support itself: "one", "a day", "first".
    pub is_vague: bool,
    is_estimate: bool,
    /// It is in degrees, and names no scale.
    lacks_scale: bool,
}

impl Quantity {
    pub(super) fn dimension(&self) -> Option<Dimension> {
        self.unit.map(|unit| unit.dimension)
    }

    /// Whether it is a part of a date, or a time of day.
    pub(super) fn is_date(&self) -> bool {
        use Dimension::{Clock, Day, Month, Weekday, Year};
        matches!(self.dimension(), Some(Year | Month | Day | Weekday | Clock))
    }

    /// Whether it says the same as `given`. A missing unit agrees with any.
    pub(super) fn agrees_with(&self, given: &Self) -> bool {
        let error = if self.is_estimate { ESTIMATE_ERROR } else { 0.0 };
        let Some((own, other)) = self.unit.zip(given.unit).filter(|(own, other)| !own.is(*other)) else {
            let is_exact = matches!(self.dimension(), Some(Dimension::Year | Dimension::Clock | Dimension::Day));
            let is_bare_hour = self.unit.is_none() != given.unit.is_none()
                && [self, given].iter().any(|quantity| quantity.dimension() == Some(Dimension::Clock));
            return self.has_amount_of(given)
                || self.is_converted_from(given)
                || (!is_exact && is_near(self.amount, given.amount, error))
                || (is_bare_hour && is_near((self.amount - given.amount).abs(), 12.0, 0.0));
        };
        let (a, b) = (own.in_base(self.amount), other.in_base(given.amount));
        own.converts_to(other)
            && match own.dimension {
                Dimension::Temperature => (a - b).abs() <= DEGREES_ERROR,
                _ => is_near(a, b, CONVERSION_ERROR.max(error)),
            }
    }

    /// Whether one could stand in place of the other.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        self.dimension() == other.dimension() || self.has_amount_of(other)
    }

    /// Whether it is a temperature, and `given` is the same one on the other scale, which it does not name.
    fn is_converted_from(&self, given: &Self) -> bool {
        let Some(own) = self.unit.filter(|own| own.dimension == Dimension::Temperature && given.lacks_scale) else {
            return false;
        };
        let other = Unit::named(if own.name == "celsius" { "°f" } else { "°c" });
        other.is_some_and(|other| (own.in_base(self.amount) - other.in_base(given.amount)).abs() <= DEGREES_ERROR)
    }

    fn has_amount_of(&self, other: &Self) -> bool {
        // Two texts that write a number alike mean the same by it, so only one of them gets its other reading.
        let reads_as = |a: &Self, b: &Self| a.other_reading.is_some_and(|reading| is_near(reading, b.amount, 0.0));
        is_near(self.amount, other.amount, 0.0) || reads_as(self, other) || reads_as(other, self)
    }

    fn of(amount: f64, unit: Option<Unit>, words: Range<usize>) -> Self {
        Self { amount, other_reading: None, unit, words, is_vague: false, is_estimate: false, lacks_scale: false }
    }

    fn part_of_date(amount: usize, dimension: Dimension, words: Range<usize>) -> Self {
        Self::of(amount as f64, Some(Unit::only(dimension)), words)
    }
}

pub(super) fn is_near(a: f64, b: f64, error: f64) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * error.max(1e-9)
}

/// The quantities of `text`, whose words are `words`, and `folded` their folded forms.
pub(super) fn find(text: &str, words: &[Word], folded: &[String]) -> Vec<Quantity> {
    let (reader, mut found, mut at) = (Reader { text, words, folded }, Vec::<Quantity>::new(), 0);
    while at < words.len() {
        let next = reader.date(at).or_else(|| reader.clock(at)).or_else(|| Some(vec![reader.number(at)?]));
        let next = next.unwrap_or_default();
        at = next.last().map_or(at + 1, |last| last.words.end);
        found.extend(next);
    }
    for quantity in found.iter_mut().filter(|quantity| quantity.unit.is_none()) {
        let end = quantity.words.end;
        quantity.lacks_scale = reader.word(end).starts_with("degree") || reader.gap(end).starts_with(['°', 'º']);
    }
    // In "10 to 15 minutes" and "$10-15", one unit serves both ends.
    for at in 1..found.len() {
        let (low, high) = (&found[at - 1], &found[at]);
        let link = text.get(words[low.words.end - 1].end()..words[high.words.start].start).unwrap_or_default().trim();
        if is_listed("- – — ~ to or and 至 到", link) && low.amount < high.amount {
            let is_money = low.dimension() == Some(Dimension::Money);
            (found[at - 1].unit, found[at].unit) =
                (low.unit.or(high.unit), high.unit.or(low.unit.filter(|_| is_money)));
        }
    }
    found
}

struct Reader<'a> {
    text: &'a str,
    words: &'a [Word<'a>],
    folded: &'a [String],
}

impl Reader<'_> {
    fn word(&self, at: usize) -> &str {
        self.folded.get(at).map_or("", String::as_str)
    }

    fn before(&self, at: usize) -> &str {
        at.checked_sub(1).map_or("", |at| self.word(at))
    }

    fn gap(&self, at: usize) -> &str {
        gap(self.text, self.words, at)
    }

    fn numeral(&self, at: usize) -> Option<Numeral> {
        numerals::read(self.text, self.words.get(at..)?)
    }

    fn date(&self, at: usize) -> Option<Vec<Quantity>> {
        let part = |at: usize| self.word(at).parse::<usize>().ok();
        if self.word(at).len() == 4
            && matches!([self.gap(at + 1), self.gap(at + 2)], ["-", "-"] | ["/", "/"])
            && let Some(parts) = (at..at + 3).map(part).collect::<Option<Vec<_>>>()
        {
            let dimensions = [Dimension::Year, Dimension::Month, Dimension::Day];
            return Some((0..3).map(|i| Quantity::part_of_date(parts[i], dimensions[i], at + i..at + i + 1)).collect());
        }
        if let Some(month) = self.month(at) {
            return Some(vec![Quantity::part_of_date(month, Dimension::Month, at..at + 1)]);
        }
        let weekday = |day, len| Quantity::part_of_date(day, Dimension::Weekday, at..at + len);
        let vague = |day| Quantity { is_vague: true, ..weekday(day, 1) };
        let han_day = |len: usize| {
            let day = "一二三四五六日天".chars().position(|day| self.word(at + len).starts_with(day))?;
            // 每周三次 is three times a week.
            let is_count = self.word(at + len + 1).starts_with(['次', '天', '个', '十']);
            (!is_count).then(|| vec![weekday(day.min(6) + 1, len + 1)])
        };
        match self.word(at).trim_end_matches('s') {
            "weekday" => Some((1..=5).map(vague).collect()),
            "weekend" => Some((6..=7).map(vague).collect()),
            "周" => han_day(1),
            "星" if self.word(at + 1) == "期" => han_day(2),
            name => place_in(WEEKDAYS, name).map(|day| vec![weekday(day + 1, 1)]),
        }
    }

    fn month(&self, at: usize) -> Option<usize> {
        let name = self.words.get(at).filter(|word| word.is_capitalised()).map(|_| self.word(at))?;
        let is_beside_digits =
            [self.before(at), self.word(at + 1)].iter().any(|word| word.starts_with(char::is_numeric));
        // "May" and "March" open sentences as verbs, and "Jan" is a name.
        let is_month = |month: &str| match month == name {
            true => at > 0 || is_beside_digits || !matches!(name, "may" | "march"),
            false => is_beside_digits && matches!(name.len(), 3 | 4) && month.starts_with(name),
        };
        MONTHS.split(' ').position(is_month).map(|month| month + 1)
    }

    fn clock(&self, at: usize) -> Option<Vec<Quantity>> {
        let clock = |hours, end| Quantity::of(hours, Some(Unit::only(Dimension::Clock)), at..end);
        match self.word(at) {
            "noon" | "midday" => return Some(vec![clock(12.0, at + 1)]),
            "midnight" => return Some(vec![Quantity { other_reading: Some(24.0), ..clock(0.0, at + 1) }]),
            _ => {}
        }
        let hour = self.numeral(at).filter(|hour| hour.value <= 24.0 && !matches!(self.word(at), "a" | "an"))?;
        let (mut hours, mut end, mut suffix, mut is_clock) = (hour.value, at + hour.len, hour.suffix, false);
        let has_dian = self.word(end) == "点" && !(hour.is_vague && hour.value == 1.0);
        if has_dian {
            (end, is_clock) = (end + 1, true);
        }
        let has_colon =
            matches!(self.gap(end), ":" | "：") && self.word(end).bytes().take_while(u8::is_ascii_digit).count() == 2;
        if let Some(minutes) = self.numeral(end).filter(|minutes| minutes.value < 60.0 && (has_colon || has_dian)) {
            hours += if minutes.value == 0.5 { 0.5 } else { minutes.value / 60.0 };
            (end, suffix, is_clock) = (end + minutes.len, minutes.suffix, true);
        }
        let dotted = format!("{}{}", self.word(end), self.word(end + 1));
        let (half, len) = match (suffix.as_str(), self.word(end)) {
            (half @ ("am" | "pm"), _) => (half, 0),
            (_, half @ ("am" | "pm")) => (half, 1),
            _ if matches!(&*dotted, "am" | "pm") => (&*dotted, 2),
            _ if !is_clock => return None,
            _ if self.text[..self.words[at].start].trim_end().ends_with("下午") || self.before(at) == "上" => {
                ("pm", 0)
            }
            _ => ("", 0),
        };
        Some(vec![match half {
            "" => Quantity { other_reading: (hours < 12.0).then_some(hours + 12.0), ..clock(hours, end) },
            _ => clock(hours % 12.0 + if half == "pm" { 12.0 } else { 0.0 }, end + len),
        }])
    }

    fn number(&self, at: usize) -> Option<Quantity> {
        let han_percent = self.text[self.words[at].start..].starts_with("百分之");
        let start = at + 3 * usize::from(han_percent);
        let Numeral { mut value, other_reading, len, suffix, is_vague } = self.numeral(start)?;
        let (lead, mut end) = (self.gap(at), start + len);
        let currency =
            [lead.trim_end().rsplit(|c: char| c.is_ascii() && c != '$').next().unwrap_or(""), self.before(at)]
                .into_iter()
                .find_map(|name| {
                    Unit::named(name).filter(|unit| unit.dimension == Dimension::Money && name.len() <= 3)
                });
        let mut unit = if han_percent { Unit::named("%") } else { currency };
        match (suffix.as_str(), unit) {
            ("k", Some(_)) => value *= 1e3,
            ("m", Some(_)) => value *= 1e6,
            ("b" | "bn", Some(_)) => value *= 1e9,
            ("", None) => (unit, end) = self.unit_at(end).map_or((None, end), |(unit, end)| (Some(unit), end)),
            (suffix, None) => unit = Unit::named(suffix),
            _ => {}
        }
        // "37signals" is a name.
        if unit.is_none() && suffix.len() > 2 {
            return None;
        }
        let is_plain = unit.is_none() && value.fract() == 0.0;
        let month_before = at.checked_sub(1).filter(|_| self.gap(at).len() <= 2).and_then(|at| self.month(at));
        let month_after = self.month(end + usize::from(self.word(end) == "of")).filter(|_| self.gap(end) == " ");
        let is_year = (1500.0..=2100.0).contains(&value) && other_reading.is_none();
        let date_part = match self.word(end - 1) {
            "年" if is_year => Some(Dimension::Year),
            "月" if self.before(end - 1) != "个" => Some(Dimension::Month),
            "日" if self.before(at) == "月" => Some(Dimension::Day),
            _ if is_plain && self.word(end) == "号" && self.before(at) == "月" => Some(Dimension::Day),
            _ if is_plain && is_year => Some(Dimension::Year),
            _ if is_plain && value <= 31.0 && month_before.or(month_after).is_some() => Some(Dimension::Day),
            _ => None,
        };
        let is_article = matches!(self.word(at), "a" | "an") && len == 1;
        let label = |back: usize| at.checked_sub(back).is_some_and(|at| is_listed(LABELS, self.word(at)));
        let is_label = label(1)
            || (value < 10.0
                && unit.is_none()
                && (2..=4).any(|back| label(back) && self.word(at + 1 - back).len() == 1));
        if is_label || (is_article && unit.is_none()) {
            return None;
        }
        let is_negative = lead.strip_suffix(['-', '−']).is_some_and(|rest| rest.ends_with([' ', '(']) || at == 0)
            && !self.before(at).starts_with(char::is_numeric);
        let is_counted = value > 1.0 && !self.word(end).is_empty() && CLASSIFIERS.contains(self.word(end));
        let is_ordinal = self.before(at) == "第" || (self.word(at).is_ascii() && is_vague && self.word(at) != "one");
        Some(Quantity {
            amount: if is_negative { -value } else { value },
            other_reading: other_reading.or((suffix == "k" && unit.is_none()).then_some(value * 1e3)),
            unit: date_part.map(Unit::only).or(unit),
            words: at..end,
            is_vague: is_vague && (is_ordinal || (unit.is_none() && !is_counted)),
            is_estimate: is_listed(ESTIMATES, self.before(at)) || lead.contains(['~', '≈']),
            lacks_scale: false,
        })
    }

    /// The unit that follows a number whose words end at `at`, and where its own words end.
    fn unit_at(&self, at: usize) -> Option<(Unit, usize)> {
        let (gap, word) = (self.gap(at).trim(), self.word(at));
        if let Some(unit) = gap.chars().next().and_then(|sign| Unit::named(&sign.to_string())) {
            return Some((unit, at));
        }
        if matches!(gap, "°" | "º") || word.starts_with("degree") {
            let scale = at + usize::from(gap.is_empty());
            let unit = Unit::named(&format!("°{}", self.word(scale))).or_else(|| Unit::named(self.word(scale)));
            return unit.filter(|unit| unit.dimension == Dimension::Temperature).map(|unit| (unit, scale + 1));
        }
        if !matches!(gap, "" | "-" | "+") {
            return None;
        }
        if matches!(self.words.get(at)?.text, "C" | "F") {
            return Unit::named(&format!("°{word}")).map(|unit| (unit, at + 1));
        }
        if self.words.get(at)?.is_unspaced() {
            let start = at + usize::from(word == "个");
            let named = |len| Some((Unit::named(&self.folded.get(start..start + len)?.concat())?, start + len));
            return (1..=3).rev().find_map(named);
        }
        if (word, self.word(at + 1)) == ("per", "cent") {
            return Unit::named("%").map(|unit| (unit, at + 2));
        }
        // In "20 paid vacation days", the words between stay words of the sentence.
        let is_attribute =
            |&later: &usize| self.gap(later) == " " && !is_stop_word(self.before(later)) && self.before(later) != "per";
        let noun =
            |at| Unit::named(self.word(at)).filter(|_| !self.word(at).ends_with("ly") && self.word(at) != "annual");
        let later = (at + 1..at + 3).take_while(is_attribute).filter(|&at| self.word(at).ends_with('s')).find_map(noun);
        noun(at)
            .map(|unit| (unit, at + 1))
            .or(later.filter(|unit| unit.dimension == Dimension::Duration).map(|unit| (unit, at)))
    }
}
