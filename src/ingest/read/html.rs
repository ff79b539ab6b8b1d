//! HTML, without scripts, styles and site navigation.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scraper::{ElementRef, Html, Node};

use super::block::Kind;
use super::builder::DocumentBuilder;
use super::inline::Style;
use super::numbering::Numeral;
use super::table::{self, Cell, Grid, Header};
use super::{math, pictures, xml};
use crate::index::{READERS, is_readers_key};

/// Below this depth, elements are read as plain text, which needs no recursion.
const MAX_DEPTH: usize = 200;

const UNREAD: &str = "audio button canvas datalist dialog head iframe nav noscript object rp rt script select style \
                      svg template textarea title video";
const BLOCKS: &str = "address article aside blockquote body caption center dd details div dl dt fieldset figcaption \
                      figure footer form header hr legend main p section summary table tbody td tfoot th thead tr";
const INLINE: &str = "a abbr b big cite code del em font i img ins kbd mark picture q s samp small source span \
                      strike strong sub sup time tt u var wbr";

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) {
    let page = Html::parse_document(text);
    let root = page.root_element();
    let named = |name| root.descendent_elements().filter(move |element| element.value().name() == name);
    let in_head = |element: &ElementRef<'_>| !is_inside(*element, "svg");
    if let Some(title) = named("title").find(in_head) {
        builder.title(&title.text().collect::<String>());
    }
    for link in named("link").filter(|link| link.attr("rel").is_some_and(|rel| rel.eq_ignore_ascii_case("canonical"))) {
        builder.uri(link.attr("href").unwrap_or_default());
    }
    for meta in named("meta").filter(|meta| meta.attr("property") == Some("og:url")) {
        builder.uri(meta.attr("content").unwrap_or_default());
    }
    for meta in named("meta").filter(|meta| meta.attr("name").is_some_and(is_readers_key)) {
        builder.field(READERS, &meta.attr("content").unwrap_or_default().into());
    }
    let main = root.descendent_elements().find(|element| {
        (element.value().name() == "main" || element.attr("role") == Some("main"))
            && !is_boilerplate(*element)
            && element.text().any(|text| !text.trim().is_empty())
    });
    Reader::new(builder).children(main.unwrap_or(root), 0);
}

/// Reads the body of a page that is part of a book or message. Gives the addresses of its pictures.
pub(super) fn read_chapter(text: &str, builder: &mut DocumentBuilder) -> Vec<String> {
    let page = Html::parse_document(text);
    Reader::new(builder).children(page.root_element(), 0);
    builder.end();
    let pictures = page.root_element().descendent_elements().filter(|element| element.value().name() == "img");
    pictures.filter_map(|picture| picture.attr("src").map(String::from)).collect()
}

/// Reads a block of HTML inside Markdown.
pub(super) fn read_fragment(text: &str, builder: &mut DocumentBuilder) {
    builder.end();
    Reader::new(builder).children(Html::parse_fragment(text).root_element(), 0);
    builder.end();
}

/// Reads one tag inside a line of Markdown. What is no HTML element, as in `Vec<String>`, stays as written.
pub(super) fn read_inline_tag(tag: &str, markdown: &str, builder: &mut DocumentBuilder) {
    let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
    if is_listed("a img", name) {
        Reader::new(builder).children(Html::parse_fragment(tag).root_element(), 0);
    } else if style_of(name) != Style::Plain {
        // `<s>` that nothing closes is a placeholder, and must not hide the text after it.
        match (tag.starts_with("</"), markdown.contains(&format!("</{name}>"))) {
            (true, _) => _ = builder.restyle(Style::Plain),
            (false, true) => _ = builder.restyle(style_of(name)),
            (false, false) => builder.text(tag),
        }
    } else if name.eq_ignore_ascii_case("br") {
        builder.line_break();
    } else if is_listed(BLOCKS, name) || is_listed("li ol ul", name) {
        builder.text(" ");
    } else if !is_listed(INLINE, name) && !name.starts_with('!') {
        builder.text(tag);
    }
}

struct Reader<'a> {
    builder: &'a mut DocumentBuilder,
    /// `None` for a list with bullets.
    lists: Vec<Option<List>>,
    /// Inside a heading, blocks run on in one line.
    in_line: bool,
}

struct List {
    next: u64,
    is_reversed: bool,
    numeral: Numeral,
}

impl<'a> Reader<'a> {
    fn new(builder: &'a mut DocumentBuilder) -> Self {
        Self { builder, lists: Vec::new(), in_line: false }
    }

    fn children(&mut self, parent: ElementRef<'_>, depth: usize) {
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.builder.text(text);
            } else if let Some(element) = ElementRef::wrap(child).filter(|element| !is_boilerplate(*element)) {
                let outer = self.builder.restyle(self.builder.style().around(stated_style(element)));
                self.element(element, depth + 1);
                self.builder.restyle(outer);
            }
        }
    }

    fn element(&mut self, element: ElementRef<'_>, depth: usize) {
        let name = element.value().name();
        match name {
            _ if depth > MAX_DEPTH => element.text().for_each(|text| self.builder.text(text)),
            "br" => self.builder.line_break(),
            "img" => {
                pictures::read_alt(element.attr("alt").unwrap_or_default(), self.builder);
                let data =
                    element.attr("src").and_then(|address| address.strip_prefix("data:")?.split_once(";base64,"));
                if let Some(Ok(bytes)) = data.map(|(_, data)| BASE64_STANDARD.decode(data)) {
                    pictures::read_figure(&bytes, self.builder);
                }
            }
            "math" => match xml::Element::parse(&element.html()) {
                Ok(formula) => self.builder.text(&math::from_mathml(&formula)),
                Err(_) => element.text().for_each(|text| self.builder.text(text)),
            },
            "input" if element.attr("type").is_some_and(|kind| is_listed("checkbox radio", kind)) => {
                self.builder.text(if element.attr("checked").is_some() { "[x] " } else { "[ ] " });
            }
            "a" => {
                self.builder.link(element.attr("href").unwrap_or_default());
                self.children(element, depth);
            }
            _ if self.in_line => {
                let gap = if is_listed(INLINE, name) { "" } else { " " };
                self.builder.text(gap);
                self.children(element, depth);
                self.builder.text(gap);
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.builder.begin(Kind::Heading(name.as_bytes()[1] - b'0'));
                self.in_line = true;
                self.children(element, depth);
                self.in_line = false;
                self.builder.end();
            }
            "pre" => self.builder.verbatim(Kind::Code, &preformatted(element)),
            "ul" | "ol" => {
                self.lists.push((name == "ol").then(|| List::of(element)));
                self.children(element, depth);
                self.lists.pop();
            }
            "li" => {
                let label = self.lists.last_mut().and_then(Option::as_mut).map(|list| list.label(element));
                self.builder.begin_item(self.lists.len().saturating_sub(1), label.as_deref());
                self.children(element, depth);
                self.builder.end_item();
            }
            "table" if !is_layout(element) => self.table(element, depth),
            _ if is_listed(BLOCKS, name) => {
                self.builder.end();
                self.children(element, depth);
                self.builder.end();
            }
            _ => self.children(element, depth),
        }
    }

    fn table(&mut self, table: ElementRef<'_>, depth: usize) {
        self.builder.end();
        for caption in table.child_elements().filter(|part| part.value().name() == "caption") {
            self.element(caption, depth + 1);
        }
        let (mut grid, mut header_rows) = (Grid::default(), 0);
        for row in rows(table) {
            header_rows += usize::from(is_header(row) && header_rows == grid.height());
            grid.next_row();
            for cell in cells(row) {
                let outer = self.builder.enter();
                let struck = [row, cell].into_iter().map(stated_style).find(|&style| style == Style::Struck);
                self.builder.restyle(struck.unwrap_or(self.builder.style()));
                self.children(cell, depth + 1);
                let line = self.builder.leave_as_line(outer);
                let is_marked = cell.value().name() == "th" || is_bold(cell);
                let span = |attribute| number(cell, attribute).map_or(1, |span| span as usize);
                grid.push(Cell::of(line, is_marked), span("rowspan"), span("colspan"));
            }
        }
        // Some pages make every cell a `th`.
        let header = Header::Stated(if header_rows == grid.height() { 1 } else { header_rows });
        table::read(&grid, header, self.builder);
    }
}

impl List {
    fn of(list: ElementRef<'_>) -> Self {
        let is_reversed = list.attr("reversed").is_some();
        let first = if is_reversed { list.child_elements().count() as u64 } else { 1 };
        let styles = [("lower-alpha", "a"), ("lower-latin", "a"), ("upper-alpha", "A"), ("upper-latin", "A")];
        let mut styles = styles.into_iter().chain([("lower-roman", "i"), ("upper-roman", "I")]);
        let styled = styles.find(|(style, _)| list.attr("style").is_some_and(|own| own.contains(style)));
        let sample = styled.map(|(_, sample)| sample).or(list.attr("type")).unwrap_or_default();
        Self { next: number(list, "start").unwrap_or(first), is_reversed, numeral: Numeral::like(sample) }
    }

    fn label(&mut self, item: ElementRef<'_>) -> String {
        let own = number(item, "value").unwrap_or(self.next);
        self.next = own.saturating_add_signed(if self.is_reversed { -1 } else { 1 });
        format!("{}.", self.numeral.write(own))
    }
}

fn rows(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    let groups = table.child_elements().filter(|group| !is_boilerplate(*group));
    groups.flat_map(|group| group.child_elements()).filter(|row| row.value().name() == "tr" && !is_boilerplate(*row))
}

fn cells(row: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    row.child_elements().filter(|cell| is_listed("td th", cell.value().name()))
}

fn is_header(row: ElementRef<'_>) -> bool {
    let is_th = |cell: ElementRef<'_>| cell.value().name() == "th";
    let in_head = row.parent().and_then(ElementRef::wrap).is_some_and(|group| group.value().name() == "thead");
    // The corner may be an ordinary cell.
    in_head || (cells(row).any(is_th) && cells(row).skip(1).all(is_th))
}

fn is_bold(cell: ElementRef<'_>) -> bool {
    let length = |element: ElementRef<'_>| element.text().map(|text| text.trim().len()).sum::<usize>();
    let bold = cell.descendent_elements().take(4).find(|inner| is_listed("b strong", inner.value().name()));
    bold.is_some_and(|bold| length(bold) == length(cell))
}

fn style_of(name: &str) -> Style {
    match name {
        "sup" => Style::Raised,
        "sub" => Style::Lowered,
        "del" | "s" | "strike" => Style::Struck,
        _ => Style::Plain,
    }
}

fn stated_style(element: ElementRef<'_>) -> Style {
    let css = element.attr("style").unwrap_or_default().replace(' ', "");
    match () {
        () if css.contains("line-through") => Style::Struck,
        () if css.contains("vertical-align:super") => Style::Raised,
        () if css.contains("vertical-align:sub") => Style::Lowered,
        () => style_of(element.value().name()),
    }
}

fn is_boilerplate(element: ElementRef<'_>) -> bool {
    let tag = element.value();
    let style = tag.attr("style").unwrap_or_default();
    let has_heading = || element.descendent_elements().any(|inner| inner.value().name() == "h1");
    is_listed(UNREAD, tag.name())
        || (is_listed("footer header", tag.name()) && !is_inside(element, "article main section") && !has_heading())
        || tag.attr("role").is_some_and(|role| is_listed("banner contentinfo navigation search", role))
        || tag.attr("hidden").is_some_and(|hidden| hidden != "until-found")
        || tag.attr("aria-hidden") == Some("true")
        // Sites show a picture of a formula, and hide its MathML.
        || (style.replace(' ', "").contains("display:none") && !element.child_elements().any(|inner| inner.value().name() == "math"))
        || tag
            .classes()
            .any(|class| is_listed("breadcrumb breadcrumbs headerlink navbar navfooter navheader toc", class))
}

/// Whether a table arranges the page and holds no data.
fn is_layout(table: ElementRef<'_>) -> bool {
    let has_blocks =
        || table.descendent_elements().skip(1).any(|inner| is_listed("table pre h1 h2 h3", inner.value().name()));
    let has_header = || rows(table).take(2).any(|row| is_header(row) && cells(row).count() > 1);
    table.attr("role") == Some("presentation") || (has_blocks() && !has_header())
}

fn is_inside(element: ElementRef<'_>, names: &str) -> bool {
    element.ancestors().filter_map(|node| node.value().as_element()).any(|outer| is_listed(names, outer.name()))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|listed| listed == word.as_bytes())
}

fn number(element: ElementRef<'_>, attribute: &str) -> Option<u64> {
    element.attr(attribute)?.trim().parse().ok()
}

fn preformatted(element: ElementRef<'_>) -> String {
    let pieces = element.descendants().map(|node| match node.value() {
        Node::Text(text) => text,
        Node::Element(tag) if tag.name() == "br" => "\n",
        _ => "",
    });
    pieces.collect()
}
