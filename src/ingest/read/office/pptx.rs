//! PowerPoint presentations. A slide is a page, its title a heading, and its speaker notes follow its text.

use super::super::ReadError;
use super::super::draft::{Draft, Kind};
use super::super::table::{self, Row};
use super::xml::Element;
use super::{Package, Relations};

pub(in super::super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "PPTX")?;
    let (name, presentation) = package.main("presentation")?;
    package.read_title(draft);
    let slides = package.relations(&name);
    for (number, entry) in (1..).zip(presentation.child("sldIdLst").into_iter().flat_map(|list| &list.children)) {
        let missing = || ReadError::broken("PPTX", format!("slide {number} is missing"));
        let name = slides.target(entry, "id", "slide").ok_or_else(missing)?;
        let slide = package.part(name)?;
        if matches!(slide.attribute("show"), Some("0" | "false")) {
            draft.warnings.push(format!("slide {number}: hidden, skipped"));
            continue;
        }
        let relations = package.relations(name);
        let notes = package.optional_part(relations.of_kind("notesSlide"));
        draft.page(number);
        draft.close_headings(1);
        let mut reader = Reader { package: &mut package, relations, draft };
        reader.title(&slide);
        reader.shapes(&slide);
        notes.find("sp").into_iter().filter(|shape| role(shape) == "body").for_each(|shape| reader.shapes(shape));
    }
    Ok(())
}

struct Reader<'a, 'b> {
    package: &'a mut Package<'b>,
    relations: Relations,
    draft: &'a mut Draft,
}

impl Reader<'_, '_> {
    fn title(&mut self, slide: &Element) {
        self.draft.begin(Kind::Heading(1));
        slide.find("sp").into_iter().filter(|shape| is_title(shape)).for_each(|shape| self.runs(shape));
        self.draft.end();
    }

    fn shapes(&mut self, parent: &Element) {
        for element in &parent.children {
            match element.name.as_str() {
                "sp" if is_title(element) || matches!(role(element), "dt" | "ftr" | "sldNum") => {}
                "Fallback" => {}
                "p" => {
                    self.draft.begin(Kind::Item);
                    self.runs(element);
                    self.draft.end();
                }
                "tbl" => self.table(element),
                // SmartArt keeps its text in a part of its own.
                "relIds" => {
                    let diagram = self.package.optional_part(self.relations.target(element, "dm", "diagramData"));
                    for paragraph in diagram.find("p") {
                        self.draft.begin(Kind::Item);
                        self.runs(paragraph);
                        self.draft.end();
                    }
                }
                _ => self.shapes(element),
            }
        }
    }

    fn runs(&mut self, parent: &Element) {
        for element in &parent.children {
            match element.name.as_str() {
                "t" => self.draft.text(&element.text),
                "br" => self.draft.line_break(),
                "hlinkClick" => self.draft.link(self.relations.target(element, "id", "hyperlink").unwrap_or_default()),
                "p" => {
                    self.runs(element);
                    self.draft.text(" ");
                }
                _ => self.runs(element),
            }
        }
    }

    fn table(&mut self, table: &Element) {
        let is_on = |element: &Element, name| matches!(element.attribute(name), Some("1" | "true"));
        let mut rows: Vec<Row> = Vec::new();
        for source in table.find("tr") {
            let mut row = Row::default();
            for cell in source.find("tc") {
                if is_on(cell, "hMerge") {
                    row.widen(2);
                } else if is_on(cell, "vMerge") {
                    row.repeat_above(rows.last());
                } else {
                    self.runs(cell);
                    row.push(self.draft.take());
                }
            }
            rows.push(row);
        }
        if table.child("tblPr").is_some_and(|settings| is_on(settings, "firstRow")) {
            table::read_headed(&rows, self.draft);
        } else {
            table::read_unmarked(&rows, self.draft);
        }
    }
}

/// The kind of placeholder that a shape fills, if any.
fn role(shape: &Element) -> &str {
    shape.at(&["nvSpPr", "nvPr", "ph"]).and_then(|placeholder| placeholder.attribute("type")).unwrap_or_default()
}

fn is_title(shape: &Element) -> bool {
    matches!(role(shape), "title" | "ctrTitle")
}
