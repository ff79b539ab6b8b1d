//! Finds the tables whose cells have rules all round. Where a rule is missing, cells are merged.

use super::super::table::{Cell, Grid, Header, is_amount, most_common};
use super::line::NEAR;
use super::words::Spelling;
use super::{
    Line, Rule, Word,
    page::{Part, Table},
};

const MAX_SLOTS: usize = 20_000;
/// A box with more lines frames a part of the page.
const MAX_CELL_LINES: usize = 40;

/// The places of one table's rules.
struct Lattice {
    xs: Vec<f64>,
    ys: Vec<f64>,
}

/// A cell, by its rows and columns.
struct Area {
    rows: std::ops::Range<usize>,
    columns: std::ops::Range<usize>,
    lines: Vec<Line>,
}

pub(super) fn find(lines: Vec<Line>, across: &[Rule], down: &[Rule], spelling: &Spelling) -> Vec<Part> {
    let mut parts = vec![Part::Text(lines)];
    for lattice in lattices(across, down) {
        let all = parts.iter().flat_map(|part| if let Part::Text(lines) = part { &lines[..] } else { &[] });
        let mut table = lattice.table(all, across, down, spelling);
        if table.is_none() {
            continue;
        }
        // The table takes the place of its first word.
        for part in std::mem::take(&mut parts) {
            let Part::Text(lines) = part else {
                parts.push(part);
                continue;
            };
            parts.push(Part::Text(Vec::new()));
            for line in lines {
                let outside: Vec<_> =
                    line.words.iter().filter(|word| lattice.slot(line.centre(word)).is_none()).cloned().collect();
                if let Some(table) = table.take_if(|_| outside.len() < line.words.len()) {
                    parts.extend([Part::Table(table), Part::Text(Vec::new())]);
                }
                if let Some(Part::Text(lines)) = parts.last_mut().filter(|_| !outside.is_empty()) {
                    lines.push(if outside.len() == line.words.len() { line } else { line.part(&outside) });
                }
            }
        }
    }
    parts
}

/// One for each set of rules that cross each other.
fn lattices(across: &[Rule], down: &[Rule]) -> Vec<Lattice> {
    let crosses = |level: &Rule, upright: &Rule| level.covers(upright.at) && upright.covers(level.at);
    let (mut across, mut down, mut lattices) = (across.to_vec(), down.to_vec(), Vec::new());
    while let Some(first) = down.pop() {
        let (mut levels, mut uprights, mut done) = (Vec::new(), vec![first], 0);
        while let Some(&upright) = uprights.get(done) {
            for level in across.extract_if(.., |level| crosses(level, &upright)) {
                uprights.extend(down.extract_if(.., |upright| crosses(&level, upright)));
                levels.push(level);
            }
            done += 1;
        }
        let (xs, ys) = (edges(&uprights, &levels), edges(&levels, &uprights));
        if levels.len() > 1 && xs.len() > 2 && ys.len() > 2 && xs.len() * ys.len() <= MAX_SLOTS {
            lattices.push(Lattice { xs, ys });
        }
    }
    lattices
}

/// The places of `rules`. A table without a frame ends where the `crossing` ones do.
fn edges(rules: &[Rule], crossing: &[Rule]) -> Vec<f64> {
    let ends =
        [crossing.iter().map(|rule| rule.from).reduce(f64::min), crossing.iter().map(|rule| rule.to).reduce(f64::max)];
    let is_open = |end: &f64| rules.iter().all(|rule| (rule.at - end).abs() > 2.0 * NEAR);
    let mut edges: Vec<_> =
        rules.iter().map(|rule| rule.at).chain(ends.into_iter().flatten().filter(is_open)).collect();
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|next, last| *next - *last < 2.0 * NEAR);
    edges
}

impl Lattice {
    fn slot(&self, (x, y): (f64, f64)) -> Option<(usize, usize)> {
        let index = |edges: &[f64], at| {
            edges.partition_point(|&edge| edge < at).checked_sub(1).filter(|index| index + 1 < edges.len())
        };
        index(&self.ys, y).zip(index(&self.xs, x))
    }

    fn table<'a>(
        &self,
        lines: impl Iterator<Item = &'a Line>,
        across: &[Rule],
        down: &[Rule],
        spelling: &Spelling,
    ) -> Option<Table> {
        let (mut areas, owners) = self.areas(across, down);
        for line in lines {
            let owner = |word: &Word| self.slot(line.centre(word)).map(|(row, column)| owners[row][column]);
            for words in line.words.chunk_by(|left, right| owner(left) == owner(right)) {
                owner(&words[0]).into_iter().for_each(|owner| areas[owner].lines.push(line.part(words)));
            }
        }
        if !is_table(&areas) {
            return None;
        }
        let words = || areas.iter().flat_map(|area| &area.lines).flat_map(|line| &line.words);
        let (usual_font, _) = most_common(words().map(|word| word.font))?;
        let mut grid = Grid::default();
        for Area { rows, columns, lines } in areas {
            let mut cell = Cell {
                is_marked: lines.iter().flat_map(|line| &line.words).all(|word| word.font != usual_font),
                ..Cell::default()
            };
            lines.iter().for_each(|line| spelling.join(&mut cell.text, &line.text));
            grid.put(Cell { is_marked: cell.is_marked, ..Cell::new(&cell.text) }, rows.start, columns.start);
            grid.merge(rows, columns);
        }
        Some(Table {
            grid,
            header: Header::Likely,
            columns: self.xs.windows(2).map(|pair| (pair[0], pair[1])).collect(),
        })
    }

    /// The cells, and each slot's cell.
    fn areas(&self, across: &[Rule], down: &[Rule]) -> (Vec<Area>, Vec<Vec<usize>>) {
        let is_ruled = |rules: &[Rule], at: f64, edges: &[f64], index: usize| {
            let near = rules[rules.partition_point(|rule| rule.at < at - NEAR)..]
                .iter()
                .take_while(|rule| rule.at < at + 2.0 * NEAR);
            near.clone().any(|rule| rule.covers(edges[index].midpoint(edges[index + 1])))
        };
        let (height, width) = (self.ys.len() - 1, self.xs.len() - 1);
        let (mut areas, mut owners) = (Vec::new(), vec![vec![usize::MAX; width]; height]);
        for (row, column) in (0..height).flat_map(|row| (0..width).map(move |column| (row, column))) {
            if owners[row][column] == usize::MAX {
                let ends_at =
                    |&next: &usize| owners[row][next] != usize::MAX || is_ruled(down, self.xs[next], &self.ys, row);
                let columns = column..(column + 1..width).find(ends_at).unwrap_or(width);
                let ends_at =
                    |&next: &usize| columns.clone().any(|column| is_ruled(across, self.ys[next], &self.xs, column));
                let rows = row..(row + 1..height).find(ends_at).unwrap_or(height);
                rows.clone().for_each(|row| owners[row][columns.clone()].fill(areas.len()));
                areas.push(Area { rows, columns, lines: Vec::new() });
            }
        }
        (areas, owners)
    }
}

/// False for a chart's grid, for frames, and where only some rows or columns have rules.
fn is_table(areas: &[Area]) -> bool {
    let rows: Vec<_> = areas.chunk_by(|a, b| a.rows.start == b.rows.start).collect();
    let filled = |areas: &[Area]| areas.iter().filter(|area| !area.lines.is_empty()).count();
    let amounts = |area: &Area| {
        area.lines
            .chunk_by(|a, b| a.drop_to(b) < 50.0)
            .filter(|row| row.iter().any(|line| is_amount(&line.text)))
            .count()
    };
    let hides_columns = |line: &Line| {
        line.phrases(&[]).count() > 1 && line.phrases(&[]).skip(1).any(|words| is_amount(&line.part(words).text))
    };
    let hides_rows = |row: &&[Area]| {
        let stacks = || row.iter().filter(|area| amounts(area) > 1);
        let is_whole_body =
            rows.len() == 2 && row.iter().all(|area| area.lines.len() > 3 && area.lines.len() == row[0].lines.len());
        stacks().count() > 1 || stacks().any(|area| amounts(area) > 2 || rows.len() == 2) || is_whole_body
    };
    rows.iter().filter(|row| filled(row) > 1).count() > 1
        && filled(areas) * 5 > areas.len()
        && areas.iter().all(|area| area.lines.len() <= MAX_CELL_LINES)
        && areas.iter().flat_map(|area| &area.lines).filter(|line| hides_columns(line)).count() < 2
        && !rows.iter().any(hides_rows)
}
