//! DrawingML, in which all Office programs keep shapes with text, pictures, charts and SmartArt.

use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::inline::Style;
use super::super::numbering::{Counter, LEVELS, Level, Numeral};
use super::super::package::{Package, Relations};
use super::super::table::{self, Cell, Grid, Header};
use super::super::xml::Element;
use super::super::{math, pictures};
use super::chart;

pub(super) struct Drawing<'a, 'b> {
    pub package: &'a mut Package<'b>,
    pub relations: &'a Relations,
    pub builder: &'a mut DocumentBuilder,
    pub skips: fn(&Element) -> bool,
}

impl Drawing<'_, '_> {
    pub(super) fn shapes(&mut self, parent: &Element) {
        for element in &parent.children {
            match element.name.as_str() {
                _ if (self.skips)(element) => {}
                "Fallback" => {}
                "txBody" => self.paragraphs(element),
                "tbl" => self.table(element),
                _ if self.object(element) => self.builder.end(),
                _ => self.shapes(element),
            }
        }
    }

    /// Reads `element` if it is a picture, its alt text, a chart or SmartArt.
    pub(super) fn object(&mut self, element: &Element) -> bool {
        let target = |attribute, kind| self.relations.target(element, attribute, kind);
        match element.name.as_str() {
            "cNvPr" | "docPr" => pictures::read_alt(element.attribute("descr").unwrap_or_default(), self.builder),
            "blip" | "imagedata" => {
                if let Some(Ok(bytes)) =
                    target("embed", "image").or(target("id", "image")).map(|name| self.package.bytes(name))
                {
                    pictures::read_figure(&bytes, self.builder);
                }
            }
            "chart" => {
                let outer = self.builder.enter();
                chart::read(&self.package.optional_part(target("id", "chart")), self.builder);
                self.builder.leave_as_aside(outer);
            }
            // SmartArt keeps its text in a part of its own.
            "relIds" => {
                let (diagram, outer) = (self.package.optional_part(target("dm", "diagramData")), self.builder.enter());
                diagram.find("t").into_iter().for_each(|text| self.paragraphs(text));
                self.builder.leave_as_aside(outer);
            }
            "oleObj" | "OLEObject" | "altChunk" => self.builder.warnings.push("an embedded object was not read".into()),
            _ => return false,
        }
        true
    }

    fn paragraphs(&mut self, body: &Element) {
        let (mut counter, mut levels) = (Counter::default(), vec![Level::default(); LEVELS]);
        for paragraph in body.find("p").into_iter().filter(|paragraph| !paragraph.find("t").is_empty()) {
            let depth = paragraph
                .child("pPr")
                .and_then(|own| own.attribute("lvl")?.parse().ok())
                .unwrap_or(0_usize)
                .min(LEVELS - 1);
            let inherited = || body.at(&["lstStyle", &format!("lvl{}pPr", depth + 1), "buAutoNum"]);
            let has_own = ["buNone", "buChar"].iter().any(|bullet| paragraph.at(&["pPr", bullet]).is_some());
            let scheme = paragraph.at(&["pPr", "buAutoNum"]).or_else(inherited).filter(|_| !has_own);
            let level = scheme.map(|scheme| level(scheme, depth)).unwrap_or_default();
            // A paragraph of another kind ends the numbering at its level.
            if level != levels[depth] {
                counter.restart(depth, level.start);
                levels[depth] = level;
            }
            match counter.next(&levels, depth) {
                Some(label) => self.builder.begin_item(0, Some(&label)),
                None => self.builder.begin(Kind::Item),
            }
            self.runs(paragraph);
            self.builder.end_item();
        }
    }

    pub(super) fn runs(&mut self, parent: &Element) {
        for element in &parent.children {
            match element.name.as_str() {
                "t" => self.builder.text(&element.text),
                "br" => self.builder.line_break(),
                "hlinkClick" => {
                    self.builder.link(self.relations.target(element, "id", "hyperlink").unwrap_or_default())
                }
                "oMath" => self.builder.text(&math::from_office(element)),
                "Fallback" => {}
                "r" => {
                    self.builder.restyle(element.child("rPr").map_or(Style::Plain, style));
                    self.runs(element);
                }
                "p" => {
                    self.runs(element);
                    self.builder.restyle(Style::Plain);
                    self.builder.text(" ");
                }
                _ => self.runs(element),
            }
        }
    }

    fn table(&mut self, table: &Element) {
        let is_on = |element: &Element, name| matches!(element.attribute(name), Some("1" | "true"));
        let mut grid = Grid::default();
        for row in table.find("tr") {
            grid.next_row();
            for cell in row.find("tc").into_iter().filter(|cell| !is_on(cell, "hMerge") && !is_on(cell, "vMerge")) {
                let outer = self.builder.enter();
                self.shapes(cell);
                let is_bold = cell.find("r").iter().all(|run| run.child("rPr").is_some_and(|own| is_on(own, "b")));
                grid.push(
                    Cell::of(self.builder.leave_as_line(outer), is_bold),
                    cell.count("rowSpan"),
                    cell.count("gridSpan"),
                );
            }
        }
        let has_header = table.child("tblPr").is_some_and(|settings| is_on(settings, "firstRow"));
        table::read(&grid, Header::Stated(has_header.into()), self.builder);
    }
}

fn style(settings: &Element) -> Style {
    match settings.attribute("baseline").and_then(|shift| shift.trim_end_matches('%').parse::<i32>().ok()) {
        _ if settings.attribute("strike").is_some_and(|strike| strike != "noStrike") => Style::Struck,
        Some(1..) => Style::Raised,
        Some(0) | None => Style::Plain,
        Some(_) => Style::Lowered,
    }
}

/// Schemes have names such as `alphaLcParenR`.
fn level(scheme: &Element, depth: usize) -> Level {
    let name = scheme.attribute("type").unwrap_or_default();
    let numerals =
        [("alphaLc", "a"), ("alphaUc", "A"), ("romanLc", "i"), ("romanUc", "I"), ("circle", "①"), ("ea1", "一")];
    let marks = [("ParenBoth", "(%)"), ("ParenR", "%)"), ("Plain", "%")];
    let template = marks.iter().find(|(end, _)| name.ends_with(end)).map_or("%.", |mark| mark.1);
    Level {
        template: Some(template.replace('%', &format!("%{}", depth + 1))),
        numeral: Numeral::like(
            numerals.iter().find(|(start, _)| name.starts_with(start)).map_or("1", |numeral| numeral.1),
        ),
        start: scheme.count("startAt") as u64,
        is_legal: false,
    }
}
