//! Excel workbooks. A sheet's name is a heading, and a formula gives its last computed value.

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{DataRef, FontWeight, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use memchr::memmem;

use super::super::ReadError;
use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::package::Package;
use super::cells::Sheet;
use super::drawing::Drawing;
use super::run_style;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;
/// Texts with raised, lowered or struck-out parts, by the plain text that calamine gives for them.
type Styled = HashMap<String, String>;

pub(in super::super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let broken = |error| ReadError::broken("XLSX", error);
    let mut package = Package::open(bytes, "XLSX")?;
    let (name, contents) = package.main("workbook")?;
    package.read_title(builder);
    builder.title_from_name();
    let (relations, entries) = (package.relations(&name), contents.by_id("sheet", "name"));
    let mut styled = Styled::new();
    let strings = relations.of_kind("sharedStrings").and_then(|name| Some((name, package.bytes(name).ok()?)));
    strings.iter().for_each(|(name, xml)| find_styled(&mut package, name, xml, &mut styled));
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(broken)?;
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible {
            builder.warnings.push(format!("sheet {}: hidden, skipped", sheet.name));
            continue;
        }
        let kind = if sheet.typ == SheetType::WorkSheet { "worksheet" } else { "chartsheet" };
        let part =
            entries.get(sheet.name.as_str()).and_then(|entry| relations.target(entry, "id", kind)).unwrap_or_default();
        if sheet.typ == SheetType::WorkSheet {
            let xml = package.bytes(part).unwrap_or_default();
            find_styled(&mut package, part, &xml, &mut styled);
            if has_unsaved_formula(&xml) {
                let advice = "formulas with no saved result were left out; open the file and save it";
                builder.warnings.push(format!("sheet {}: {advice}", sheet.name));
            }
            drop(xml);
            read_cells(&mut workbook, &sheet.name, &styled, builder).map_err(broken)?;
        }
        read_drawings(&mut package, part, &sheet, builder);
    }
    Ok(())
}

fn read_cells(
    workbook: &mut Workbook,
    name: &str,
    styled: &Styled,
    builder: &mut DocumentBuilder,
) -> Result<(), XlsxError> {
    let mut sheet = Sheet::default();
    let mut reader = workbook.worksheet_cells_reader(name)?;
    while let Some((cell, style)) = reader.next_cell_with_style_id()? {
        let style = reader.styles().get(style);
        let format = style.and_then(|style| style.number_format.as_ref()).map_or("", |format| &format.format_code);
        let font = style.and_then(|style| style.font.as_ref());
        let own = match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::String(text) => styled.get(text),
            DataRef::SharedString(text) => styled.get(*text),
            _ => None,
        };
        let is_struck = own.is_none() && font.is_some_and(|font| font.strikethrough);
        if is_struck || own.is_some_and(|own| own.contains(STRUCK)) {
            builder.warnings.note_struck_text();
        }
        if !is_struck {
            let own = own.map(|text| DataRef::SharedString(text));
            let is_bold = font.is_some_and(|font| font.weight == FontWeight::Bold);
            sheet.put(cell.get_position(), own.as_ref().unwrap_or(cell.get_value()), format, is_bold);
        }
    }
    drop(reader);
    sheet.write(name, &workbook.merge_cells_by_sheet_name(name)?, builder);
    Ok(())
}

/// Stands where a part was struck out. It is invisible, so no cell keeps it.
const STRUCK: char = '\u{2060}';

fn find_styled(package: &mut Package, part: &str, xml: &[u8], styled: &mut Styled) {
    if !["vertAlign ", "strike/", "strike "].iter().any(|tag| memmem::find(xml, tag.as_bytes()).is_some()) {
        return;
    }
    let (root, mut plain_texts) = (package.optional_part(Some(part)), Vec::new());
    for string in root.find("si").into_iter().chain(root.find("is")) {
        let (mut plain, mut own) = (String::new(), String::new());
        for run in string.find("r") {
            let (text, style) = (run.child("t").map_or("", |t| &t.text), run_style(|name| run.at(&["rPr", name])));
            let shown = style.apply(&own, text);
            own.extend((shown.is_empty() && !text.is_empty()).then_some(STRUCK));
            (plain, own) = (plain + text, own + &shown);
        }
        plain_texts.extend(string.child("t").map(|t| &t.text));
        styled.extend((plain != own).then_some((plain, own)));
    }
    // A text that also occurs unstyled is dropped, since its styled and plain cells cannot be told apart.
    plain_texts.into_iter().for_each(|text| _ = styled.remove(text));
}

/// Scripts write formulas without computing them. An empty text result is marked as text.
fn has_unsaved_formula(xml: &[u8]) -> bool {
    memmem::find_iter(xml, "</f>").any(|at| {
        let cell = &xml[memmem::rfind(&xml[..at], b"<c ").unwrap_or(0)..at];
        let is_empty = ["</c>", "<v/>", "<v />", "<v></v>"].iter().any(|end| xml[at + 4..].starts_with(end.as_bytes()));
        is_empty && memmem::find(cell, b"t=\"str\"").is_none()
    })
}

/// A chart on a worksheet shows cells that are read anyway.
fn read_drawings(package: &mut Package, part: &str, sheet: &calamine::Sheet, builder: &mut DocumentBuilder) {
    let own = package.relations(part);
    if own.of_kind("comments").is_some() {
        builder.warnings.push(format!("sheet {}: comments were not read", sheet.name));
    }
    let Some(name) = own.of_kind("drawing") else { return };
    let (shapes, relations) = (package.optional_part(Some(name)), package.relations(name));
    let is_worksheet = sheet.typ == SheetType::WorkSheet;
    if is_worksheet {
        builder.close_headings(2);
    } else {
        builder.block(Kind::Heading(1), &sheet.name);
    }
    let skips = if is_worksheet { |shape: &super::Element| shape.name == "chart" } else { |_: &super::Element| false };
    Drawing { package, relations: &relations, builder, skips }.shapes(&shapes);
}
