//! The cells of an Excel sheet, as it shows them.

use std::collections::{BTreeMap, BTreeSet};

use calamine::{DataRef, Dimensions, ExcelDateTime, ExcelDateTimeType};

use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::table::{self, Cell, Grid};

/// Filled cells by row and column. A dense grid would be huge for one stray cell in a far corner.
#[derive(Default)]
pub(super) struct Sheet(BTreeMap<(u32, u32), Cell>);

impl Sheet {
    pub(super) fn put(&mut self, position: (u32, u32), value: &DataRef<'_>, format: &str, is_bold: bool) {
        let is_number = matches!(value, DataRef::Int(_) | DataRef::Float(_));
        let cell = Cell { is_number, is_marked: is_bold, ..Cell::new(&show(value, format)) };
        if !cell.text.is_empty() {
            self.0.insert(position, cell);
        }
    }

    pub(super) fn write(self, name: &str, merged: &[Dimensions], builder: &mut DocumentBuilder) {
        if self.0.is_empty() {
            return;
        }
        let merged: Vec<_> = merged.iter().filter(|area| self.0.contains_key(&area.start)).collect();
        let rows = places(self.0.keys().map(|at| at.0), merged.iter().map(|area| (area.start.0, area.end.0)));
        let columns = places(self.0.keys().map(|at| at.1), merged.iter().map(|area| (area.start.1, area.end.1)));
        let span = |places: &BTreeMap<u32, usize>, first: u32, last: u32| {
            places[&first]..places.range(..=last).next_back().map_or(0, |(_, place)| place + 1)
        };
        let mut grid = Grid::default();
        self.0.into_iter().for_each(|((row, column), cell)| grid.put(cell, rows[&row], columns[&column]));
        for Dimensions { start, end } in merged {
            grid.merge(span(&rows, start.0, end.0), span(&columns, start.1, end.1));
        }
        builder.block(Kind::Heading(1), name);
        table::read_sheet(&grid, 2, builder);
    }
}

/// Where each used row or column goes in the grid. A gap leaves one empty, unless a merged cell bridges it.
fn places(used: impl Iterator<Item = u32>, merged: impl Iterator<Item = (u32, u32)>) -> BTreeMap<u32, usize> {
    let mut reaches = BTreeMap::new();
    merged.for_each(|(first, last)| {
        _ = reaches.entry(first).and_modify(|end: &mut u32| *end = last.max(*end)).or_insert(last)
    });
    let (mut place, mut reach) = (0, 0_u32);
    let numbered = used.collect::<BTreeSet<_>>().into_iter().map(|number| {
        place += 1 + usize::from(number > reach.saturating_add(1));
        reach = reach.max(number).max(reaches.get(&number).copied().unwrap_or(0));
        (number, place - 1)
    });
    numbered.collect()
}

fn show(value: &DataRef<'_>, format: &str) -> String {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Int(number) => show_number(*number as f64, format),
        DataRef::Float(number) => show_number(*number, format),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(moment) => show_moment(moment),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// Applies the formats that change what a number says. Those that only round it or group its digits are left out.
pub(super) fn show_number(number: f64, format: &str) -> String {
    // Excel shows 15 digits, which hides the error in sums such as 0.1 + 0.2.
    let rounded = |number: f64| format!("{number:.14e}").parse().unwrap_or(number);
    let is_plain = |more: &str| format.chars().all(|c| "#0.,".contains(c) || more.contains(c));
    let pads = format.starts_with("00");
    if format.ends_with("0%") && is_plain("%") {
        return format!("{}%", rounded(number * 100.0));
    }
    let is_general =
        format.eq_ignore_ascii_case("general") || format == "@" || (is_plain("") && !pads && !format.ends_with(','));
    match Some(format).filter(|_| !is_general).and_then(|format| ssfmt::format_default(number, format).ok()) {
        // A format may show a negative number only by its colour, so the sign is added.
        Some(shown) if number < 0.0 && !shown.contains(['-', '−', '(', '△', '▲']) => format!("-{}", shown.trim()),
        Some(shown) => shown,
        None => rounded(number).to_string(),
    }
}

pub(super) fn show_date(days: f64, is_1904: bool) -> String {
    show_moment(&ExcelDateTime::new(days, ExcelDateTimeType::DateTime, is_1904))
}

fn show_moment(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
