//! Word documents, as they read with tracked changes accepted.

use std::collections::{HashMap, HashSet};
use std::iter::successors;

use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::inline::{Style, symbol};
use super::super::package::Package;
use super::super::table::{self, Cell, Grid, Header};
use super::super::xml::Element;
use super::super::{ReadError, math};
use super::drawing::Drawing;
use super::lists::Lists;
use super::{is_on, run_style};

pub(in super::super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "DOCX")?;
    let (name, document) = package.main("document")?;
    package.read_title(builder);
    let relations = package.relations(&name);
    let [styles, numbering, footnotes, endnotes, comments] =
        ["styles", "numbering", "footnotes", "endnotes", "comments"]
            .map(|kind| package.optional_part(relations.of_kind(kind)));
    if comments.child("comment").is_some() {
        builder.warnings.push("comments were not read".into());
    }
    let margins = ["header", "footer"].into_iter().flat_map(|kind| relations.all_of_kind(kind));
    let margins: Vec<_> = margins.map(|name| package.optional_part(Some(name))).collect();
    let mut reader = Reader {
        drawing: Drawing { package: &mut package, relations: &relations, builder, skips: |_| false },
        styles: styles.by_id("style", "styleId"),
        lists: Lists::new(&numbering),
        footnotes: footnotes.by_id("footnote", "id"),
        endnotes: endnotes.by_id("endnote", "id"),
    };
    reader.blocks(&document);
    read_margins(&margins, builder);
    Ok(())
}

/// Page headers and footers may hold a document's number or date. Each line comes once, at the end.
fn read_margins(margins: &[Element], builder: &mut DocumentBuilder) {
    let mut seen = HashSet::new();
    for paragraph in margins.iter().flat_map(|margin| margin.find("p")) {
        let codes = paragraph.find("instrText").into_iter().map(|code| code.text.as_str());
        let mut codes =
            codes.chain(paragraph.find("fldSimple").into_iter().filter_map(|field| field.attribute("instr")));
        let runs = paragraph.find("r").into_iter().flat_map(|run| &run.children);
        let text: String = runs
            .map(|part| {
                if part.name == "t" {
                    &part.text
                } else if part.name == "tab" {
                    " "
                } else {
                    ""
                }
            })
            .collect();
        let is_page_number = codes.any(|code| code.contains("PAGE")) && text.matches(char::is_alphabetic).count() < 10;
        if !is_page_number && !text.trim().is_empty() && seen.insert(text.clone()) {
            if seen.len() == 1 {
                builder.close_headings(1);
            }
            builder.block(Kind::Item, &text);
        }
    }
}

struct Reader<'a, 'b, 'c> {
    drawing: Drawing<'b, 'c>,
    styles: HashMap<&'a str, &'a Element>,
    lists: Lists<'a>,
    footnotes: HashMap<&'a str, &'a Element>,
    endnotes: HashMap<&'a str, &'a Element>,
}

impl<'a> Reader<'a, '_, '_> {
    fn builder(&mut self) -> &mut DocumentBuilder {
        self.drawing.builder
    }

    fn blocks(&mut self, parent: &'a Element) {
        for element in &parent.children {
            match element.name.as_str() {
                "p" => self.paragraph(element),
                "tbl" => self.table(element),
                "oMathPara" | "oMath" => self.builder().block(Kind::Paragraph, &math::from_office(element)),
                _ if is_unread(element) || self.drawing.object(element) => {}
                _ => self.blocks(element),
            }
        }
    }

    /// An element, and then the styles that it inherits from. They can be based on each other in a ring.
    fn layers(&self, element: &'a Element, path: &[&str]) -> Vec<&'a Element> {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let styles = successors(style(element.value(path)), |own| style(own.value(&["basedOn"])));
        [element].into_iter().chain(styles.take(10)).collect()
    }

    fn paragraph(&mut self, paragraph: &'a Element) {
        let layers = self.layers(paragraph, &["pPr", "pStyle"]);
        let setting = |path: &[&str]| layers.iter().find_map(|layer| layer.value(path));
        let id = paragraph.value(&["pPr", "pStyle"]);
        // Ids are translated, but the names of built-in styles are not.
        let name = setting(&["name"]).or(id).unwrap_or_default().to_lowercase();
        let is_deleted = ["del", "moveFrom"].iter().any(|mark| paragraph.at(&["pPr", "rPr", mark]).is_some());
        if name.starts_with("toc ") {
            return;
        }
        let outline = setting(&["pPr", "outlineLvl"]).and_then(|level| level.parse::<u8>().ok()).filter(|&at| at < 9);
        let named = name.strip_prefix("heading").and_then(|level| level.trim().parse().ok());
        let heading = if name == "title" { Some(0) } else { named.or(outline.map(|level| level + 1)) };
        let list = setting(&["pPr", "numPr", "numId"]).filter(|&list| list != "0" && !is_deleted);
        let depth = setting(&["pPr", "numPr", "ilvl"]).and_then(|level| level.parse().ok());
        let depth = depth.or_else(|| self.lists.depth_of(list?, id?)).unwrap_or(0);

        match (heading, list.map(|list| self.lists.label(list, depth))) {
            (Some(level), label) => {
                self.builder().begin(Kind::Heading(level.saturating_add(1)));
                self.builder().text(&format!("{} ", label.flatten().unwrap_or_default()));
            }
            (None, Some(Some(label))) => self.builder().begin_item(0, Some(&label)),
            (None, Some(None)) => self.builder().begin_item(depth, None),
            (None, None) => self.builder().begin(Kind::Paragraph),
        }
        self.runs(paragraph, &layers[1..]);
        self.builder().restyle(Style::Plain);
        self.builder().end_item();
    }

    /// `styles` are the paragraph's.
    fn runs(&mut self, parent: &'a Element, styles: &[&'a Element]) {
        for element in parent.children.iter().filter(|element| !is_unread(element)) {
            match element.name.as_str() {
                "t" => self.builder().text(&element.text),
                "tab" | "ptab" => self.builder().text(" "),
                "br" | "cr" => self.builder().line_break(),
                "noBreakHyphen" => self.builder().text("-"),
                "sym" => {
                    let code = element.attribute("char").and_then(|code| u32::from_str_radix(code, 16).ok());
                    let sign = code.and_then(|code| symbol(char::from_u32(code | 0xf000)?));
                    self.builder().text(&sign.unwrap_or(' ').to_string());
                }
                "checkBox" => {
                    let is_checked = is_on(element.child("checked").or(element.child("default")));
                    self.builder().text(if is_checked { "☒ " } else { "☐ " });
                }
                "oMathPara" | "oMath" => {
                    self.builder().restyle(Style::Plain);
                    self.builder().text(&math::from_office(element));
                    // Equations that follow each other must not run together.
                    let is_equation = |other: &&Element| other.name.starts_with("oMath");
                    let next = parent.children.iter().skip_while(|other| !std::ptr::eq(*other, element)).nth(1);
                    self.builder().text(next.filter(is_equation).map_or("", |_| "; "));
                }
                "footnoteReference" | "endnoteReference" => self.note(element),
                "txbxContent" => {
                    let outer = self.builder().enter();
                    self.blocks(element);
                    self.builder().leave_as_aside(outer);
                }
                "r" => {
                    let layers = self.layers(element, &["rPr", "rStyle"]);
                    let style =
                        run_style(|name| layers.iter().chain(styles).find_map(|layer| layer.at(&["rPr", name])));
                    self.builder().restyle(style);
                    self.runs(element, styles);
                }
                // This element repeats the alt text of its drawing.
                "cNvPr" => {}
                _ if self.drawing.object(element) => {}
                _ => {
                    if let Some(target) = self.drawing.relations.target(element, "id", "hyperlink") {
                        self.builder().link(target);
                    }
                    self.runs(element, styles);
                }
            }
        }
    }

    fn note(&mut self, reference: &Element) {
        let notes = if reference.name == "footnoteReference" { &mut self.footnotes } else { &mut self.endnotes };
        let Some(note) = reference.attribute("id").and_then(|id| notes.remove(id)) else { return };
        let outer = self.builder().enter();
        self.blocks(note);
        self.builder().leave_as_note(outer);
    }

    fn table(&mut self, table: &'a Element) {
        let mut rows = table.find("tr");
        rows.retain(|row| row.at(&["trPr", "del"]).is_none());
        // A table of one column is a frame around ordinary text.
        if rows.iter().all(|row| row.find("tc").len() < 2) {
            return self.blocks(table);
        }
        let mut grid = Grid::default();
        for row in &rows {
            grid.next_row();
            grid.skip(row.number(&["trPr", "gridBefore"]).unwrap_or(0));
            for cell in row.find("tc") {
                let columns = cell.number(&["tcPr", "gridSpan"]).unwrap_or(1);
                if cell.at(&["tcPr", "vMerge"]).is_some_and(|merge| merge.attribute("val") != Some("restart")) {
                    grid.continue_above(columns);
                } else {
                    let outer = self.builder().enter();
                    self.blocks(cell);
                    let mut runs = cell
                        .find("r")
                        .into_iter()
                        .filter(|run| run.child("t").is_some_and(|t| !t.text.trim().is_empty()));
                    let is_bold = runs.all(|run| is_on(run.at(&["rPr", "b"])));
                    grid.push(Cell::of(self.builder().leave_as_line(outer), is_bold), 1, columns);
                }
            }
        }
        // Some programs mark every row as one to repeat.
        let repeated = rows.iter().take_while(|row| is_on(row.at(&["trPr", "tblHeader"]))).count();
        table::read(&grid, Header::Stated(if repeated == rows.len() { 1 } else { repeated }), self.builder());
    }
}

/// Deleted and hidden text, settings, and the second copy of a drawing that is kept for older programs.
fn is_unread(element: &Element) -> bool {
    matches!(element.name.as_str(), "del" | "moveFrom" | "Fallback" | "pPr" | "rPr" | "rt")
        || (element.name == "r" && is_on(element.at(&["rPr", "vanish"])))
}
