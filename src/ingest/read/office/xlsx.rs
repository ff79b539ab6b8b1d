//! Excel workbooks. A sheet's name is a heading, and a formula gives its last computed value.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::super::ReadError;
use super::super::draft::{Draft, Kind};
use super::super::table::{self, Row};
use super::Package;

/// Filled cells by row and column. A dense grid would be huge for one stray cell in a far corner.
type Cells = BTreeMap<u32, BTreeMap<u32, String>>;

pub(in super::super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "XLSX")?;
    package.main("workbook")?;
    package.read_title(draft);
    draft.title_from_name();
    read_sheets(bytes, draft).map_err(|error| ReadError::broken("XLSX", error))
}

fn read_sheets(bytes: &[u8], draft: &mut Draft) -> Result<(), XlsxError> {
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    let sheets = workbook.sheets_metadata().to_vec();
    for sheet in sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if sheet.visible != SheetVisible::Visible {
            draft.warnings.push(format!("sheet {}: hidden, skipped", sheet.name));
            continue;
        }
        let mut cells = Cells::new();
        let mut reader = workbook.worksheet_cells_reader(&sheet.name)?;
        while let Some((cell, style)) = reader.next_cell_with_style_id()? {
            let format = reader.styles().get(style).and_then(|style| style.number_format.as_ref());
            let text = show(cell.get_value(), format.map_or("", |format| &format.format_code));
            if !text.trim().is_empty() {
                let (row, column) = cell.get_position();
                cells.entry(row).or_default().insert(column, text);
            }
        }
        drop(reader);
        // A value merged down a column belongs to each of its rows.
        for merge in workbook.merge_cells_by_sheet_name(&sheet.name)? {
            let ((top, column), (bottom, right)) = (merge.start, merge.end);
            if let Some(text) = cells.get(&top).and_then(|row| row.get(&column)).filter(|_| right == column).cloned() {
                cells.range_mut(top..=bottom.max(top)).for_each(|(_, row)| _ = row.insert(column, text.clone()));
            }
        }
        if !cells.is_empty() {
            draft.block(Kind::Heading(1), &sheet.name);
            table::read_sheet(&rows(cells), 2, draft);
        }
    }
    Ok(())
}

/// Leaves out empty columns, and keeps one empty row for each gap.
fn rows(cells: Cells) -> Vec<Row> {
    let columns: BTreeSet<u32> = cells.values().flat_map(BTreeMap::keys).copied().collect();
    let mut rows = Vec::new();
    let mut previous = None;
    for (number, row) in cells {
        if previous.replace(number).is_some_and(|previous| number - previous > 1) {
            rows.push(Row::default());
        }
        let last = row.keys().next_back().copied().unwrap_or(0);
        rows.push(columns.range(..=last).map(|column| row.get(column).map_or("", String::as_str)).collect());
    }
    rows
}

fn show(value: &DataRef<'_>, format: &str) -> String {
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).to_owned(),
        DataRef::Int(number) => show_number(*number as f64, format),
        DataRef::Float(number) => show_number(*number, format),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(moment) => show_moment(moment),
        DataRef::Error(_) | DataRef::Empty => String::new(),
    }
}

/// Applies the formats that change what a number says: percentages, and the leading zeros of codes.
fn show_number(number: f64, format: &str) -> String {
    // Excel shows 15 digits, which hides the error in sums such as 0.1 + 0.2.
    let rounded = |number: f64| format!("{number:.14e}").parse().unwrap_or(number);
    if format.contains("0%") {
        format!("{}%", rounded(number * 100.0))
    } else if format.len() <= 32 && format.bytes().all(|byte| byte == b'0') {
        format!("{:0width$}", rounded(number), width = format.len())
    } else {
        rounded(number).to_string()
    }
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
