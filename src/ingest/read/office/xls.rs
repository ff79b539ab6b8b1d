//! Excel 97–2003 workbooks. calamine gives their values, and the styles are looked up here.

use std::collections::HashMap;
use std::io::{Cursor, Read};

use calamine::{Data, DataRef, Reader, SheetType, SheetVisible, Xls, XlsError};

use super::super::ReadError;
use super::super::builder::DocumentBuilder;
use super::cells::Sheet;

pub(in super::super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    if !bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return Err(ReadError::broken(
            "XLS",
            "it holds another format, such as HTML, CSV or XLSX; check its extension",
        ));
    }
    builder.title_from_name();
    read_sheets(bytes, builder).map_err(|error| match error {
        XlsError::Password => ReadError::Encrypted,
        other => ReadError::broken("XLS", other),
    })
}

fn read_sheets(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), XlsError> {
    let mut workbook = Xls::new(Cursor::new(bytes))?;
    let styles = Styles::read(bytes).unwrap_or_else(|| {
        builder.warnings.push("the cells' formats were not read, so numbers have no currency or unit".into());
        Styles::default()
    });
    for (index, about) in workbook.sheets_metadata().to_vec().into_iter().enumerate() {
        if about.visible != SheetVisible::Visible || about.typ != SheetType::WorkSheet {
            builder.warnings.push(format!("sheet {}: hidden or a chart, skipped", about.name));
            continue;
        }
        let (mut sheet, range) = (Sheet::default(), workbook.worksheet_range(&about.name)?);
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, value) in range.used_cells() {
            let position = (top + row as u32, left + column as u32);
            let (format, font) = styles.of(index, position).unwrap_or_default();
            let value = match value {
                _ if font.is_struck => {
                    builder.warnings.note_struck_text();
                    continue;
                }
                Data::Int(number) => DataRef::Int(*number),
                Data::Float(number) => DataRef::Float(*number),
                Data::DateTime(moment) => DataRef::DateTime(*moment),
                other => DataRef::String(other.to_string()),
            };
            sheet.put(position, &value, format, font.is_bold);
        }
        sheet.write(&about.name, &workbook.merge_cells_by_sheet_name(&about.name)?, builder);
    }
    Ok(())
}

#[derive(Default)]
struct Styles {
    formats: HashMap<u16, String>,
    fonts: Vec<Font>,
    /// Each style's font and format.
    styles: Vec<(u16, u16)>,
    /// By sheet, row and column.
    cells: HashMap<(usize, u32, u32), u16>,
}

#[derive(Clone, Copy, Default)]
struct Font {
    is_bold: bool,
    is_struck: bool,
}

/// The kinds of record, as [MS-XLS] numbers them.
const FONT: u16 = 0x31;
const FORMAT: u16 = 0x41e;
const STYLE: u16 = 0xe0;
const SHEET: u16 = 0x85;
const CELLS: [u16; 5] = [0x06, 0xfd, 0x203, 0x204, 0x27e];
const CELL_ROW: u16 = 0xbd;

impl Styles {
    fn read(bytes: &[u8]) -> Option<Self> {
        let mut stream = Vec::new();
        cfb::CompoundFile::open(Cursor::new(bytes))
            .ok()?
            .open_stream("Workbook")
            .ok()?
            .read_to_end(&mut stream)
            .ok()?;
        let word = |data: &[u8], index: usize| Some(u16::from_le_bytes(*data.get(2 * index..)?.first_chunk()?));
        let (mut own, mut starts, mut sheet, mut at) = (Self::default(), HashMap::new(), 0, 0);
        while let Some((kind, length)) = stream.get(at..).and_then(|rest| word(rest, 0).zip(word(rest, 1))) {
            let Some(data) = stream.get(at + 4..at + 4 + usize::from(length)) else { break };
            sheet = starts.get(&at).copied().unwrap_or(sheet);
            let place = |offset: usize| Some((sheet, word(data, 0)?.into(), u32::from(word(data, 1)?) + offset as u32));
            match kind {
                SHEET => _ = starts.insert(u32::from_le_bytes(*data.first_chunk()?) as usize, starts.len()),
                FONT => own.fonts.push(Font { is_bold: word(data, 3)? >= 700, is_struck: word(data, 1)? & 8 != 0 }),
                STYLE => own.styles.push((word(data, 0)?, word(data, 1)?)),
                FORMAT => {
                    let (flags, text) = data.get(4..)?.split_first()?;
                    let wide = || encoding_rs::UTF_16LE.decode_without_bom_handling(text).0;
                    let code = if flags & 1 == 1 { wide() } else { encoding_rs::mem::decode_latin1(text) };
                    own.formats.insert(word(data, 0)?, code.into_owned());
                }
                CELL_ROW => {
                    for offset in 0..data.len().saturating_sub(6) / 6 {
                        own.cells.insert(place(offset)?, word(data, 2 + 3 * offset)?);
                    }
                }
                _ if CELLS.contains(&kind) => _ = own.cells.insert(place(0)?, word(data, 2)?),
                _ => {}
            }
            at += 4 + data.len();
        }
        Some(own)
    }

    fn of(&self, sheet: usize, (row, column): (u32, u32)) -> Option<(&str, Font)> {
        let &(font, format) = self.styles.get(usize::from(*self.cells.get(&(sheet, row, column))?))?;
        let code = self.formats.get(&format).map(String::as_str).or_else(|| ssfmt::format_code_from_id(format.into()));
        // There is no font number 4.
        let font = self.fonts.get(usize::from(font - u16::from(font > 4))).copied();
        Some((code.unwrap_or_default(), font.unwrap_or_default()))
    }
}
