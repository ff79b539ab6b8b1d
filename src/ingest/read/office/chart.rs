//! A chart, as its title and a table of the values that it shows.

use std::collections::BTreeMap;

use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::table::{self, Cell, Grid, Header};
use super::super::xml::Element;
use super::cells::{show_date, show_number};

pub(super) fn read(space: &Element, builder: &mut DocumentBuilder) {
    let title = |of: &Element| of.child("title").map(words).filter(|title| !title.is_empty());
    let axis = |names: &[&str]| names.iter().flat_map(|name| space.find(name)).find_map(title);
    let mut grid = Grid::default();
    let mut categories = BTreeMap::new();
    let is_1904 = super::is_on(space.child("date1904"));
    for (column, series) in (1..).zip(space.find("ser")) {
        let part = |names: [&str; 2]| {
            names.iter().find_map(|name| series.child(name)).map(|part| points(part, is_1904)).unwrap_or_default()
        };
        let name = series.child("tx").map(words).unwrap_or_else(|| format!("Series {column}"));
        grid.put(Cell::new(&name), 0, column);
        let mut own = part(["cat", "xVal"]);
        for (index, value) in part(["val", "yVal"]) {
            // The series of a scatter chart each have points of their own.
            let (category, next) =
                (own.remove(&index).unwrap_or_else(|| (index + 1).to_string()), categories.len() + 1);
            let row = *categories.entry((index, category.clone())).or_insert(next);
            grid.put(Cell::new(&category), row, 0);
            grid.put(Cell { is_number: true, ..Cell::new(&value) }, row, column);
        }
    }
    if grid.height() < 2 {
        return builder.warnings.push("a chart holds no data that can be read".into());
    }
    grid.put(Cell::new(&axis(&["catAx", "dateAx"]).unwrap_or_default()), 0, 0);
    let titles: Vec<_> = space.child("chart").and_then(title).into_iter().chain(axis(&["valAx"])).collect();
    builder.block(Kind::Row, format!("Chart: {}", titles.join(", ")).trim_end_matches([':', ' ']));
    table::read(&grid, Header::Stated(1), builder);
}

fn words(element: &Element) -> String {
    let paragraphs =
        element.find("p").into_iter().map(|line| line.find("t").iter().map(|run| run.text.as_str()).collect());
    let texts: Vec<String> = element.find("v").iter().map(|value| value.text.clone()).chain(paragraphs).collect();
    texts.join(" ").trim().into()
}

/// The values that were saved with the chart, by their index. Grouped categories get their groups' names.
fn points(part: &Element, is_1904: bool) -> BTreeMap<usize, String> {
    let format = part.find("formatCode").first().map_or("", |format| &format.text);
    let is_date = ssfmt::NumberFormat::parse(format).is_ok_and(|format| format.is_date_format());
    let of = |level: &Element| -> BTreeMap<usize, String> {
        let point = |point: &Element| {
            let text = &point.child("v")?.text;
            let shown = match text.parse() {
                Ok(number) if is_date => show_date(number, is_1904),
                Ok(number) if !format.is_empty() => show_number(number, format),
                _ => text.clone(),
            };
            Some((point.attribute("idx")?.parse::<u32>().ok()? as usize, shown))
        };
        level.find("pt").into_iter().filter_map(point).collect()
    };
    let levels = part.find("lvl");
    let mut points = of(levels.first().unwrap_or(&part));
    for groups in levels.into_iter().skip(1).map(of) {
        for (index, text) in &mut points {
            groups.range(..=index).next_back().into_iter().for_each(|(_, group)| *text = format!("{group} {text}"));
        }
    }
    points
}
