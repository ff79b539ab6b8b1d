//! Recovers headings, paragraphs and tables from lines that have only a place on a page, as PDF and OCR give them.

mod aligned;
mod line;
mod order;
mod page;
mod paragraphs;
mod ruled;
mod running;
mod words;

pub(super) use self::line::{Line, Rule, Word, in_reading_order, is_right_to_left};
pub(super) use self::page::Page;
use self::page::{Part, Table};
use self::paragraphs::Style;
use self::words::Spelling;
use super::builder::DocumentBuilder;
use super::table::{self, Cell, Grid, Header};

/// How many lines may stand between the parts of one table.
const MAX_LINES_BETWEEN: usize = 2;

/// The columns and labels of a table that may go on.
struct Open {
    columns: Vec<(f64, f64)>,
    labels: Vec<String>,
    page: u32,
    lines_since: usize,
}

/// `after_page` gets each page's index once its text is written.
pub(super) fn write(
    mut pages: Vec<Page>,
    builder: &mut DocumentBuilder,
    after_page: &mut dyn FnMut(usize, &mut DocumentBuilder),
) {
    pages.iter_mut().for_each(|page| page.lines = order::place_strays(std::mem::take(&mut page.lines)));
    // OCR only estimates sizes, so scanned pages are compared among themselves.
    let styles = [false, true].map(|is_scanned| Style::of(pages.iter().filter(|page| page.is_scanned == is_scanned)));
    let spelling = Spelling::of(&pages);
    running::drop_running_lines(&mut pages, &styles);
    let mut open: Option<Open> = None;
    for (number, page) in (1..).zip(pages) {
        builder.page(number);
        let style = &styles[usize::from(page.is_scanned)];
        for part in parts(page, &spelling) {
            match part {
                Part::Text(lines) => {
                    let mut start = 0;
                    for (at, line) in lines.iter().enumerate() {
                        open.take_if(|open| open.lines_since > MAX_LINES_BETWEEN || style.is_large(line));
                        let Some(open) = &mut open else { break };
                        open.lines_since += 1;
                        if let Some((row, labels)) = open.row_of(line) {
                            paragraphs::write(&lines[start..at], style, &spelling, builder);
                            let is_read = table::read_rest(&row, &labels, builder);
                            (start, open.lines_since) = (at + usize::from(is_read), 0);
                        }
                    }
                    open.take_if(|open| open.lines_since > MAX_LINES_BETWEEN);
                    paragraphs::write(&lines[start..], style, &spelling, builder);
                }
                Part::Table(table) => open = Some(write_table(table, number, open, builder)),
            }
        }
        after_page(number as usize - 1, builder);
    }
}

fn parts(page: Page, spelling: &Spelling) -> Vec<Part> {
    let Page { lines, across, down, .. } = page;
    let (across, down) = (Rule::joined(across), Rule::joined(down));
    let find_aligned = |part| match part {
        Part::Text(lines) => aligned::find(lines, &across, &down, spelling),
        table => vec![table],
    };
    ruled::find(lines, &across, &down, spelling).into_iter().flat_map(find_aligned).collect()
}

fn write_table(mut table: Table, page: u32, before: Option<Open>, builder: &mut DocumentBuilder) -> Open {
    // The columns of a mirrored table no longer say where its labels stand, so none are passed on.
    if table.grid.mirror_if_from_right(is_right_to_left) {
        table.columns.clear();
    }
    // On one page, only a label between its rows cuts a table that has no rules.
    let before = before.filter(|before| before.page + 1 == page || table.header == Header::Doubtful);
    let inherited = before.and_then(|before| before.labels_for(&table.columns));
    let labels = match inherited {
        Some(labels) if table::read_rest(&table.grid, &labels, builder) => labels,
        _ => table::read(&table.grid, table.header, builder),
    };
    Open { columns: table.columns, labels, page, lines_since: 0 }
}

impl Open {
    /// A line that fills most columns is a further row, which a note or a wide gap has parted from the table.
    fn row_of(&self, line: &Line) -> Option<(Grid, Vec<String>)> {
        let phrases: Vec<_> = line.phrases(&[]).map(|words| line.part(words)).collect();
        let labels = self.labels_for(&phrases.iter().map(|phrase| (phrase.x, phrase.end)).collect::<Vec<_>>())?;
        let mut row = Grid::default();
        phrases.iter().enumerate().for_each(|(column, phrase)| row.put(Cell::new(&phrase.text), 0, column));
        (phrases.len() > 2 && phrases.len() * 4 >= self.columns.len() * 3).then_some((row, labels))
    }

    /// The labels of `columns`, if each lies under one column of this table.
    fn labels_for(&self, columns: &[(f64, f64)]) -> Option<Vec<String>> {
        let above = |&(start, end): &(f64, f64)| {
            let overlap = |own: &(f64, f64)| own.1.min(end) - own.0.max(start);
            let mut found = (0..self.columns.len()).filter(|&at| overlap(&self.columns[at]) > 3.0);
            found.next().filter(|_| found.next().is_none())
        };
        let places: Vec<_> = columns.iter().map(above).collect::<Option<_>>()?;
        let fits = !self.labels.is_empty() && !places.is_empty() && places.is_sorted_by(|left, right| left < right);
        fits.then(|| places.into_iter().map(|at| self.labels.get(at).cloned().unwrap_or_default()).collect())
    }
}
