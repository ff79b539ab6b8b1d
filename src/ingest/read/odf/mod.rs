//! OpenDocument texts, spreadsheets and presentations. Cells hold their values as they are shown.

mod styles;

use std::collections::HashMap;

use self::styles::Styles;
use super::block::Kind;
use super::builder::DocumentBuilder;
use super::numbering::{Counter, Level};
use super::package::Package;
use super::table::{self, Cell, Grid, Header};
use super::xml::Element;
use super::{ReadError, math, pictures};

/// Repeated rows and cells cost nothing in the file. This many more may be made of them.
const MAX_REPEATS: usize = 1 << 20;
const UNREAD: &str =
    "annotation forms note-citation number page-number ruby-text table-of-content title tracked-changes";

pub(super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "OpenDocument")?;
    if !package.optional_part(Some("META-INF/manifest.xml")).find("encryption-data").is_empty() {
        return Err(ReadError::Encrypted);
    }
    let content = package.part("content.xml")?;
    let [common, about] = ["styles.xml", "meta.xml"].map(|name| package.optional_part(Some(name)));
    about.at(&["meta", "title"]).into_iter().for_each(|title| builder.stated_title(&title.text));
    let body = content.child("body").ok_or(ReadError::Empty)?;
    let is_spreadsheet = body.child("spreadsheet").is_some();
    if is_spreadsheet {
        builder.title_from_name();
    }
    let styles = Styles::new(&common, content.child("automatic-styles").unwrap_or(&common));
    let (lists, outline) = Default::default();
    Reader {
        package,
        styles,
        builder,
        is_spreadsheet,
        lists,
        outline,
        open_list: None,
        pages: 0,
        repeats_left: MAX_REPEATS,
    }
    .children(body);
    Ok(())
}

struct Reader<'a> {
    package: Package<'a>,
    styles: Styles<'a>,
    builder: &'a mut DocumentBuilder,
    is_spreadsheet: bool,
    /// Where each list that has ended stood, by its id and by its style's name.
    lists: HashMap<String, Counter>,
    outline: Counter,
    open_list: Option<List>,
    pages: u32,
    repeats_left: usize,
}

struct List {
    levels: Vec<Level>,
    counter: Counter,
    depth: usize,
}

impl Reader<'_> {
    fn children(&mut self, parent: &Element) {
        self.builder.text(&parent.text);
        for child in &parent.children {
            self.element(child);
            self.builder.text(&child.tail);
        }
    }

    fn element(&mut self, element: &Element) {
        match element.name.as_str() {
            "annotation" => self.builder.warnings.push("comments were not read".into()),
            name if crate::text::is_listed(UNREAD, name) => {}
            _ if self.styles.property(element, "text-properties", "display") == Some("none") => {}
            "p" | "h" => self.paragraph(element),
            "span" => self.styled(element),
            "s" | "tab" => self.builder.text(" "),
            "line-break" => self.builder.line_break(),
            "a" => {
                self.builder
                    .link(element.attribute("href").and_then(|href| href.strip_prefix("../")).unwrap_or_default());
                self.children(element);
            }
            "list" => self.list(element),
            "table" if self.is_spreadsheet => self.sheet(element),
            "table" => self.table(element),
            "page" => self.slide(element),
            "note" => {
                let outer = self.builder.enter();
                self.children(element);
                self.builder.leave_as_note(outer);
            }
            "frame" | "custom-shape" => self.frame(element),
            _ => self.children(element),
        }
    }

    fn styled(&mut self, element: &Element) {
        let outer = self.builder.restyle(self.builder.style().around(self.styles.style(element)));
        self.children(element);
        self.builder.restyle(outer);
    }

    fn paragraph(&mut self, paragraph: &Element) {
        let level = paragraph.count("outline-level").clamp(1, 10);
        if paragraph.name == "h" {
            let is_numbered = self.open_list.is_none() && paragraph.attribute("is-list-header") != Some("true");
            self.builder.begin(Kind::Heading(level as u8 + 1));
            let label = is_numbered.then(|| self.outline.next(&self.styles.outline, level - 1)).flatten();
            label.into_iter().for_each(|label| self.builder.text(&format!("{label} ")));
        } else {
            self.builder.begin(if self.styles.is_title(paragraph) { Kind::Heading(1) } else { Kind::Paragraph });
        }
        self.styled(paragraph);
        self.builder.end();
    }

    fn list(&mut self, element: &Element) {
        let (outer, style) = (self.open_list.take(), element.attribute("style-name").unwrap_or_default());
        let continued = element
            .attribute("continue-list")
            .or((element.attribute("continue-numbering") == Some("true")).then_some(style));
        let is_outermost = outer.is_none();
        let mut list = outer.map_or_else(
            || List {
                levels: Vec::new(),
                counter: continued.and_then(|key| self.lists.get(key)).cloned().unwrap_or_default(),
                depth: 0,
            },
            |outer| List { depth: outer.depth + 1, ..outer },
        );
        let own = self.styles.list(element).filter(|_| is_outermost || !style.is_empty());
        let outer_levels = own.map(|own| std::mem::replace(&mut list.levels, own));
        for item in &element.children {
            item.attribute("start-value")
                .and_then(|start| start.parse().ok())
                .into_iter()
                .for_each(|start| list.counter.restart(list.depth, start));
            // An item that only holds a deeper list has no number of its own.
            let first = item.children.iter().find(|child| matches!(child.name.as_str(), "p" | "h" | "list"));
            if item.name == "list-item" && first.is_some_and(|first| first.name != "list") {
                self.builder.begin_item(list.depth, list.counter.next(&list.levels, list.depth).as_deref());
            }
            self.open_list = Some(list);
            self.children(item);
            self.builder.end_item();
            let Some(back) = self.open_list.take() else { return };
            list = back;
        }
        if is_outermost {
            self.lists.extend(
                [Some(style), element.attribute("id")]
                    .into_iter()
                    .flatten()
                    .map(|key| (key.into(), list.counter.clone())),
            );
        } else {
            self.open_list = Some(List { levels: outer_levels.unwrap_or(list.levels), depth: list.depth - 1, ..list });
        }
    }

    fn slide(&mut self, slide: &Element) {
        self.pages += 1;
        if self.styles.property(slide, "drawing-page-properties", "visibility") == Some("hidden") {
            return self.builder.warnings.push(format!("slide {}: hidden, skipped", self.pages));
        }
        self.builder.page(self.pages);
        self.builder.close_headings(1);
        let is_title = |shape: &&Element| shape.attribute("class") == Some("title");
        let outer = self.builder.enter();
        slide.children.iter().filter(is_title).for_each(|title| self.element(title));
        let title = self.builder.leave_as_line(outer).text;
        self.builder.block(Kind::Heading(1), &title);
        slide.children.iter().filter(|shape| !is_title(shape)).for_each(|shape| self.element(shape));
    }

    /// A frame's picture only stands in for its table, formula or chart, if it has one.
    fn frame(&mut self, frame: &Element) {
        let href = |name| Some(frame.child(name)?.attribute("href")?.trim_start_matches("./").trim_end_matches('/'));
        let object = href("object").map(|folder| self.package.optional_part(Some(&format!("{folder}/content.xml"))));
        if let Some(formula) = object.as_ref().filter(|object| object.name == "math") {
            return self.builder.text(&math::from_mathml(formula));
        }
        let (outer, list) = (self.builder.enter(), self.open_list.take());
        let is_spreadsheet = std::mem::take(&mut self.is_spreadsheet);
        let alts = ["title", "desc"].into_iter().filter_map(|name| frame.child(name));
        alts.for_each(|alt| pictures::read_alt(&alt.text, self.builder));
        match (object.as_ref().and_then(|object| object.at(&["body", "chart", "chart"])), href("image")) {
            (Some(chart), _) => self.chart(chart),
            _ if object.is_some() || frame.child("object-ole").is_some() => {
                self.builder.warnings.push("an embedded object was not read".into())
            }
            (_, Some(name)) if frame.child("table").is_none() => {
                self.package.bytes(name).into_iter().for_each(|bytes| pictures::read_figure(&bytes, self.builder));
            }
            _ => {}
        }
        frame.children.iter().filter(|child| child.name != "desc").for_each(|child| self.element(child));
        (self.open_list, self.is_spreadsheet) = (list, is_spreadsheet);
        self.builder.leave_as_aside(outer);
    }

    fn chart(&mut self, chart: &Element) {
        let title = chart.at(&["title", "p"]).map_or("", |title| &title.text);
        self.builder.block(Kind::Row, format!("Chart: {title}").trim_end_matches([':', ' ']));
        chart.child("table").into_iter().for_each(|data| self.table(data));
    }

    fn sheet(&mut self, sheet: &Element) {
        let name = sheet.attribute("name").unwrap_or_default();
        if self.styles.property(sheet, "table-properties", "display") == Some("false") {
            return self.builder.warnings.push(format!("sheet {name}: hidden, skipped"));
        }
        let grid = self.grid(sheet);
        if !grid.is_blank() {
            self.builder.block(Kind::Heading(1), name);
            table::read_sheet(&grid, 2, self.builder);
        }
        sheet.child("shapes").into_iter().for_each(|shapes| self.children(shapes));
    }

    fn table(&mut self, table: &Element) {
        // A table of one column is a frame around ordinary text.
        if table.find("table-row").iter().all(|row| row.children.len() < 2) {
            return self.children(table);
        }
        let header = table.child("table-header-rows").map_or(0, |rows| rows.children.len());
        table::read(&self.grid(table), Header::Stated(header), self.builder);
    }

    fn grid(&mut self, table: &Element) -> Grid {
        let (mut grid, list) = (Grid::default(), self.open_list.take());
        for row in table.find("table-row") {
            let cells: Vec<_> = row.children.iter().map(|node| (node, self.cell(node))).collect();
            let width = cells.iter().rposition(|(_, cell)| !cell.text.is_empty()).map_or(0, |last| last + 1);
            for copy in 0..if width == 0 { 1 } else { row.count("number-rows-repeated") } {
                grid.next_row();
                let (top, mut column) = (grid.height() - 1, 0);
                for (node, cell) in &cells[..width] {
                    let count = node.count("number-columns-repeated").min(1 << 14);
                    let extra = if copy > 0 { count } else { count.saturating_sub(1) };
                    let Some(left) = self.repeats_left.checked_sub(if cell.text.is_empty() { 0 } else { extra }) else {
                        self.builder.warnings.push("a table repeats its cells too often, and was cut short".into());
                        self.open_list = list;
                        return grid;
                    };
                    self.repeats_left = left;
                    for column in (column..column + count).filter(|_| !cell.text.is_empty()) {
                        let [rows, columns] =
                            ["number-rows-spanned", "number-columns-spanned"].map(|name| node.count(name));
                        grid.put(cell.clone(), top, column);
                        grid.merge(top..top.saturating_add(rows), column..column.saturating_add(columns));
                    }
                    column += count;
                }
            }
        }
        self.open_list = list;
        grid
    }

    fn cell(&mut self, node: &Element) -> Cell {
        if node.name != "table-cell" {
            return Cell::default();
        }
        let outer = self.builder.enter();
        self.styled(node);
        let is_bold = node.child("p").into_iter().chain([node]).any(|element| self.styles.is_bold(element));
        let mut cell = Cell::of(self.builder.leave_as_line(outer), is_bold);
        cell.is_number = node.attribute("value").is_some();
        // A date is shown in the order of the author's country.
        match (node.attribute("date-value"), node.attribute("value")) {
            (Some(date), _) if !cell.text.is_empty() => {
                cell.text = date.trim_end_matches("T00:00:00").replace('T', " ")
            }
            (Some(value), _) | (_, Some(value)) if node.children.is_empty() => cell.text = value.into(),
            _ => {}
        }
        cell
    }
}
