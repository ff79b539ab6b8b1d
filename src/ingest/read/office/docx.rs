//! Word documents, as they read with tracked changes accepted.

use std::collections::HashMap;
use std::iter::successors;

use super::super::ReadError;
use super::super::draft::{Draft, Kind};
use super::super::table::{self, Row};
use super::xml::Element;
use super::{Package, Relations};

const LIST_LEVELS: usize = 9;

pub(in super::super) fn read(bytes: &[u8], draft: &mut Draft) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "DOCX")?;
    let (name, document) = package.main("document")?;
    package.read_title(draft);
    let relations = package.relations(&name);
    let [styles, numbering, footnotes, endnotes] =
        ["styles", "numbering", "footnotes", "endnotes"].map(|kind| package.optional_part(relations.of_kind(kind)));
    let mut reader = Reader {
        draft,
        relations: &relations,
        styles: by_id(&styles, "style", "styleId"),
        lists: by_id(&numbering, "num", "numId"),
        list_formats: by_id(&numbering, "abstractNum", "abstractNumId"),
        footnotes: by_id(&footnotes, "footnote", "id"),
        endnotes: by_id(&endnotes, "endnote", "id"),
        counters: HashMap::new(),
    };
    reader.blocks(&document);
    Ok(())
}

type ById<'a> = HashMap<&'a str, &'a Element>;

fn by_id<'a>(parent: &'a Element, name: &str, id: &str) -> ById<'a> {
    parent.find(name).into_iter().filter_map(|element| Some((element.attribute(id)?, element))).collect()
}

struct Reader<'a> {
    draft: &'a mut Draft,
    relations: &'a Relations,
    styles: ById<'a>,
    lists: ById<'a>,
    list_formats: ById<'a>,
    footnotes: ById<'a>,
    endnotes: ById<'a>,
    /// For each list, how many items each level has had.
    counters: HashMap<&'a str, [u64; LIST_LEVELS]>,
}

impl<'a> Reader<'a> {
    fn blocks(&mut self, parent: &'a Element) {
        for element in &parent.children {
            match element.name.as_str() {
                "p" => self.paragraph(element),
                "tbl" => self.table(element),
                _ if is_unread(element) => {}
                _ => self.blocks(element),
            }
        }
    }

    fn paragraph(&mut self, paragraph: &'a Element) {
        let style = |id: Option<&str>| self.styles.get(id?).copied();
        let styles = successors(style(paragraph.value(&["pPr", "pStyle"])), |own| style(own.value(&["basedOn"])));
        // The paragraph's own settings, then those it inherits. Styles can be based on each other in a ring.
        let layers: Vec<&Element> = [paragraph].into_iter().chain(styles.take(10)).collect();
        let setting = |path: &[&str]| layers.iter().find_map(|layer| layer.value(path));
        // Ids are translated, but the names of built-in styles are not.
        let name = setting(&["name"]).or(paragraph.value(&["pPr", "pStyle"])).unwrap_or_default().to_lowercase();
        if name.starts_with("toc ") {
            return;
        }
        let outline = setting(&["pPr", "outlineLvl"]).and_then(|level| level.parse::<u8>().ok()).filter(|&at| at < 9);
        let named = name.strip_prefix("heading").and_then(|level| level.trim().parse().ok());
        let heading = if name == "title" { Some(0) } else { named.or(outline.map(|level| level + 1)) };
        let depth = setting(&["pPr", "numPr", "ilvl"]).and_then(|level| level.parse().ok()).unwrap_or(0);
        let list = setting(&["pPr", "numPr", "numId"]).filter(|&list| list != "0");
        let label = list.and_then(|list| self.label(list, depth));

        match (heading, list, &label) {
            (Some(level), ..) => self.draft.begin(Kind::Heading(level.saturating_add(1))),
            (None, Some(_), Some(_)) => self.draft.begin(Kind::Item),
            (None, Some(_), None) => self.draft.begin_item(depth, None),
            (None, None, _) => self.draft.begin(Kind::Paragraph),
        }
        if let Some(label) = label {
            self.draft.text(&format!("{label} "));
        }
        self.runs(paragraph);
        self.draft.end_item();
    }

    /// Counts an item of a numbered list and returns its label, such as `2.1` or `(b)`, which the text may refer to.
    fn label(&mut self, list: &'a str, depth: usize) -> Option<String> {
        let levels = self.list_formats.get(self.lists.get(list)?.value(&["abstractNumId"])?)?.find("lvl");
        let counters = self.counters.entry(list).or_default();
        *counters.get_mut(depth)? += 1;
        counters[depth + 1..].fill(0);
        let level = levels.get(depth).filter(|level| level.value(&["numFmt"]) != Some("bullet"))?;
        let mut label = level.value(&["lvlText"])?.to_owned();
        for (place, (level, count)) in (1..).zip(levels.iter().zip(*counters)) {
            let first = level.value(&["start"]).and_then(|start| start.parse::<u32>().ok()).unwrap_or(1);
            let number = numeral(u64::from(first) + count.saturating_sub(1), level.value(&["numFmt"]).unwrap_or(""));
            label = label.replace(&format!("%{place}"), &number);
        }
        Some(label)
    }

    fn runs(&mut self, parent: &'a Element) {
        for element in parent.children.iter().filter(|element| !is_unread(element)) {
            match element.name.as_str() {
                "t" => self.draft.text(&element.text),
                "tab" | "ptab" => self.draft.text(" "),
                "br" | "cr" => self.draft.line_break(),
                "noBreakHyphen" => self.draft.text("-"),
                "footnoteReference" | "endnoteReference" => self.note(element),
                // A paragraph inside a cell or a text box.
                "p" => {
                    self.draft.text(" ");
                    self.runs(element);
                    self.draft.text(" ");
                }
                _ => {
                    if let Some(target) = self.relations.target(element, "id", "hyperlink") {
                        self.draft.link(target);
                    }
                    self.runs(element);
                }
            }
        }
    }

    /// Puts a note where it is referred to, so that both land in one passage.
    fn note(&mut self, reference: &Element) {
        let notes = if reference.name == "footnoteReference" { &mut self.footnotes } else { &mut self.endnotes };
        let Some(note) = reference.attribute("id").and_then(|id| notes.remove(id)) else { return };
        let words = |paragraph: &Element| paragraph.find("t").iter().map(|run| run.text.as_str()).collect::<String>();
        let text = note.find("p").into_iter().map(words).collect::<Vec<_>>().join(" ");
        self.draft.text(&format!(" ({})", text.trim()));
    }

    fn table(&mut self, table: &'a Element) {
        let sources = table.find("tr");
        // A table of one column is a frame around ordinary text.
        if sources.iter().all(|row| row.find("tc").len() < 2) {
            return self.blocks(table);
        }
        let count = |value: Option<&str>| value.and_then(|value| value.parse::<usize>().ok());
        let mut rows: Vec<Row> = Vec::new();
        for source in &sources {
            let mut row = Row::default();
            row.widen(count(source.value(&["trPr", "gridBefore"])).unwrap_or(0).saturating_add(1));
            for cell in source.find("tc") {
                if cell.at(&["tcPr", "vMerge"]).is_some_and(|merge| merge.attribute("val") != Some("restart")) {
                    row.repeat_above(rows.last());
                } else {
                    self.runs(cell);
                    row.push(self.draft.take());
                }
                row.widen(count(cell.value(&["tcPr", "gridSpan"])).unwrap_or(1));
            }
            rows.push(row);
        }
        let Some(first) = sources.first() else { return };
        let is_bold = |cell: &Element| cell.find("r").iter().any(|run| is_on(run.at(&["rPr", "b"])));
        if is_on(first.at(&["trPr", "tblHeader"])) {
            table::read_headed(&rows, self.draft);
        } else if first.find("tc").into_iter().map(is_bold).eq([true, false]) {
            table::read_labelled(&rows, self.draft);
        } else {
            table::read_unmarked(&rows, self.draft);
        }
    }
}

/// Deleted and hidden text, settings, and the second copy of a drawing that is kept for older programs.
fn is_unread(element: &Element) -> bool {
    matches!(element.name.as_str(), "del" | "moveFrom" | "Fallback" | "pPr" | "rt")
        || (element.name == "r" && is_on(element.at(&["rPr", "vanish"])))
}

fn is_on(switch: Option<&Element>) -> bool {
    switch.is_some_and(|switch| !matches!(switch.attribute("val"), Some("0" | "false" | "off")))
}

fn numeral(number: u64, format: &str) -> String {
    const ROMAN: [&str; 10] = ["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"];
    let text = match (format, number) {
        ("lowerLetter" | "upperLetter", 1..=26) => char::from(b'a' + number as u8 - 1).to_string(),
        ("lowerRoman" | "upperRoman", 1..40) => "x".repeat(number as usize / 10) + ROMAN[number as usize % 10],
        _ => number.to_string(),
    };
    if format.starts_with("upper") { text.to_uppercase() } else { text }
}
