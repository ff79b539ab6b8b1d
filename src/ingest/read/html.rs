//! HTML, without scripts, styles and site navigation.

use scraper::node::Element;
use scraper::{ElementRef, Html, Node};

use super::draft::{Draft, Kind, one_line};
use super::table::{self, Row};

/// Below this depth, elements are read as plain text, which needs no recursion.
const MAX_DEPTH: usize = 200;
const MAX_COLUMNS: usize = 256;

const UNREAD: &str = "audio button canvas datalist dialog head iframe nav noscript object rp rt script select style \
                      svg template textarea title video";
const BLOCKS: &str = "address article aside blockquote body caption center dd details div dl dt fieldset figcaption \
                      figure footer form header hr legend main p section summary table tbody td tfoot th thead tr";
const INLINE: &str = "a abbr b big cite code del em font i img ins kbd mark picture q s samp small source span \
                      strike strong sub sup time tt u var wbr";

pub(super) fn read(text: &str, draft: &mut Draft) {
    let page = Html::parse_document(text);
    let root = page.root_element();
    let named = |name| root.descendent_elements().filter(move |element| element.value().name() == name);
    let in_head = |element: &ElementRef<'_>| !is_inside(*element, "svg");
    if let Some(title) = named("title").find(in_head) {
        draft.title(&title.text().collect::<String>());
    }
    for link in named("link").filter(|link| link.attr("rel").is_some_and(|rel| rel.eq_ignore_ascii_case("canonical"))) {
        draft.uri(link.attr("href").unwrap_or_default());
    }
    for meta in named("meta").filter(|meta| meta.attr("property") == Some("og:url")) {
        draft.uri(meta.attr("content").unwrap_or_default());
    }
    let main = root.descendent_elements().find(|element| {
        (element.value().name() == "main" || element.attr("role") == Some("main"))
            && !is_boilerplate(*element)
            && element.text().any(|text| !text.trim().is_empty())
    });
    Reader::new(draft).children(main.unwrap_or(root), 0);
}

/// Reads a block of HTML inside Markdown.
pub(super) fn read_fragment(text: &str, draft: &mut Draft) {
    draft.end();
    Reader::new(draft).children(Html::parse_fragment(text).root_element(), 0);
    draft.end();
}

/// Reads one tag inside a line of Markdown. What is no HTML element, as in `Vec<String>`, stays as written.
pub(super) fn read_inline_tag(tag: &str, draft: &mut Draft) {
    let name = tag.trim_start_matches(['<', '/']).split([' ', '\n', '/', '>']).next().unwrap_or_default();
    if name == "a" {
        let fragment = Html::parse_fragment(tag);
        fragment.root_element().child_elements().filter_map(|link| link.attr("href")).for_each(|href| draft.link(href));
    } else if name.eq_ignore_ascii_case("br") {
        draft.line_break();
    } else if is_listed(BLOCKS, name) || is_listed("li ol ul", name) {
        draft.text(" ");
    } else if !is_listed(INLINE, name) && !name.starts_with('!') {
        draft.text(tag);
    }
}

struct Reader<'a> {
    draft: &'a mut Draft,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// Inside a heading or a table cell, blocks run on in one line.
    in_line: bool,
}

impl<'a> Reader<'a> {
    fn new(draft: &'a mut Draft) -> Self {
        Self { draft, lists: Vec::new(), in_line: false }
    }

    fn children(&mut self, parent: ElementRef<'_>, depth: usize) {
        for child in parent.children() {
            if let Node::Text(text) = child.value() {
                self.draft.text(text);
            } else if let Some(element) = ElementRef::wrap(child).filter(|element| !is_boilerplate(*element)) {
                self.element(element, depth + 1);
            }
        }
    }

    fn element(&mut self, element: ElementRef<'_>, depth: usize) {
        let name = element.value().name();
        match name {
            _ if depth > MAX_DEPTH => element.text().for_each(|text| self.draft.text(text)),
            "br" => self.draft.line_break(),
            "img" => self.draft.text(&element.attr("alt").map(|alt| format!(" {alt} ")).unwrap_or_default()),
            "a" => {
                self.draft.link(element.attr("href").unwrap_or_default());
                self.children(element, depth);
            }
            _ if self.in_line => {
                let gap = if is_listed(INLINE, name) { "" } else { " " };
                self.draft.text(gap);
                self.children(element, depth);
                self.draft.text(gap);
            }
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                self.draft.begin(Kind::Heading(name.as_bytes()[1] - b'0'));
                self.line(element, depth);
                self.draft.end();
            }
            "pre" => self.draft.verbatim(Kind::Code, &preformatted(element)),
            "ul" | "ol" => {
                let first = element.attr("start").and_then(|start| start.parse::<u32>().ok()).unwrap_or(1);
                self.lists.push((name == "ol").then_some(first.into()));
                self.children(element, depth);
                self.lists.pop();
            }
            "li" => {
                let number = self.lists.last_mut().and_then(|next| next.replace((*next)? + 1));
                self.draft.begin_item(self.lists.len().saturating_sub(1), number);
                self.children(element, depth);
                self.draft.end_item();
            }
            "table" if !is_layout(element) => self.table(element, depth),
            _ if is_listed(BLOCKS, name) => {
                self.draft.end();
                self.children(element, depth);
                self.draft.end();
            }
            _ => self.children(element, depth),
        }
    }

    fn line(&mut self, element: ElementRef<'_>, depth: usize) {
        self.in_line = true;
        self.children(element, depth);
        self.in_line = false;
    }

    fn table(&mut self, table: ElementRef<'_>, depth: usize) {
        self.draft.end();
        let mut rows: Vec<Row> = Vec::new();
        let mut is_th = Vec::new();
        // For each column, how many more rows the cell above reaches down.
        let mut reach = [0_usize; MAX_COLUMNS];
        for part in table.descendent_elements().filter(|part| !is_boilerplate(*part)) {
            if part.value().name() == "caption" {
                self.element(part, depth + 1);
            }
            if part.value().name() != "tr" {
                continue;
            }
            let mut row = Row::default();
            for cell in part.child_elements().filter(|cell| is_listed("td th", cell.value().name())) {
                continue_merged(&mut row, rows.last(), &mut reach);
                let column = row.cells.len();
                self.line(cell, depth + 1);
                row.push(self.draft.take());
                row.widen(span(cell.value(), "colspan"));
                reach.iter_mut().take(row.cells.len()).skip(column).for_each(|left| {
                    *left = span(cell.value(), "rowspan") - 1;
                });
            }
            continue_merged(&mut row, rows.last(), &mut reach);
            if rows.is_empty() {
                is_th = part.child_elements().map(|cell| cell.value().name() == "th").collect();
            }
            rows.push(row);
        }
        match is_th[..] {
            [_, true, ..] => table::read_headed(&rows, self.draft),
            [true, false] => table::read_labelled(&rows, self.draft),
            _ => table::read_unmarked(&rows, self.draft),
        }
    }
}

/// Adds the cells that reach down from `above` to the next columns of `row`.
fn continue_merged(row: &mut Row, above: Option<&Row>, reach: &mut [usize]) {
    while let Some(left) = reach.get_mut(row.cells.len()).filter(|left| **left > 0) {
        *left -= 1;
        row.repeat_above(above);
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
        || style.replace(' ', "").contains("display:none")
        || tag
            .classes()
            .any(|class| is_listed("breadcrumb breadcrumbs headerlink navbar navfooter navheader toc", class))
}

/// Whether a table arranges the page and holds no data.
fn is_layout(table: ElementRef<'_>) -> bool {
    table.attr("role") == Some("presentation")
        || table.descendent_elements().skip(1).any(|inner| is_listed("table pre h1 h2 h3", inner.value().name()))
}

fn is_inside(element: ElementRef<'_>, names: &str) -> bool {
    element.ancestors().filter_map(|node| node.value().as_element()).any(|outer| is_listed(names, outer.name()))
}

fn is_listed(list: &str, word: &str) -> bool {
    list.as_bytes().split(|&byte| byte == b' ').any(|listed| listed == word.as_bytes())
}

fn span(cell: &Element, attribute: &str) -> usize {
    cell.attr(attribute).and_then(|span| one_line(span).parse().ok()).unwrap_or(1).clamp(1, MAX_COLUMNS)
}

fn preformatted(element: ElementRef<'_>) -> String {
    let pieces = element.descendants().map(|node| match node.value() {
        Node::Text(text) => text,
        Node::Element(tag) if tag.name() == "br" => "\n",
        _ => "",
    });
    pieces.collect()
}
