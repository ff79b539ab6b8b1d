//! OpenDocument's styles, as far as they change what a text says.

use std::collections::HashMap;
use std::iter::successors;

use super::super::inline::Style;
use super::super::numbering::{LEVELS, Level, Numeral};
use super::super::xml::Element;

pub(super) struct Styles<'a> {
    styles: HashMap<&'a str, &'a Element>,
    lists: HashMap<&'a str, &'a Element>,
    pub outline: Vec<Level>,
}

impl<'a> Styles<'a> {
    pub(super) fn new(common: &'a Element, automatic: &'a Element) -> Self {
        let all = |name| common.by_id(name, "name").into_iter().chain(automatic.by_id(name, "name")).collect();
        let outline = common.find("outline-style").first().map(|style| levels(style)).unwrap_or_default();
        Self { styles: all("style"), lists: all("list-style"), outline }
    }

    /// An element's style, and then those that it inherits from.
    fn layers(&self, element: &Element) -> impl Iterator<Item = &'a Element> {
        let style = |name: Option<&str>| self.styles.get(name?).copied();
        successors(style(element.attribute("style-name")), move |own| style(own.attribute("parent-style-name")))
            .take(10)
    }

    /// `group` is such as `text-properties`.
    pub(super) fn property(&self, element: &Element, group: &str, name: &str) -> Option<&'a str> {
        self.layers(element).find_map(|style| style.child(group)?.attribute(name))
    }

    pub(super) fn is_title(&self, paragraph: &Element) -> bool {
        self.layers(paragraph).any(|style| style.attribute("name") == Some("Title"))
    }

    pub(super) fn is_bold(&self, element: &Element) -> bool {
        self.property(element, "text-properties", "font-weight") == Some("bold")
    }

    pub(super) fn style(&self, element: &Element) -> Style {
        let property = |name| self.property(element, "text-properties", name);
        match property("text-position").and_then(|position| position.split(['%', ' ']).next()).unwrap_or("0") {
            _ if property("text-line-through-style").is_some_and(|line| line != "none") => Style::Struck,
            "0" => Style::Plain,
            shift if shift == "sub" || shift.starts_with('-') => Style::Lowered,
            _ => Style::Raised,
        }
    }

    /// The levels of a list, whose style may be named by its first paragraph's.
    pub(super) fn list(&self, list: &Element) -> Option<Vec<Level>> {
        let of_paragraph =
            || self.layers(list.at(&["list-item", "p"])?).find_map(|style| style.attribute("list-style-name"));
        self.lists.get(list.attribute("style-name").or_else(of_paragraph)?).map(|style| levels(style))
    }
}

fn levels(style: &Element) -> Vec<Level> {
    let level = |number: usize| {
        let own = style.children.iter().find(|level| level.count("level") == number)?;
        let format = own.attribute("num-format").filter(|format| !format.is_empty())?;
        let shown = (number + 1).saturating_sub(own.count("display-levels")).max(1)..=number;
        let numbers = shown.map(|number| format!("%{number}")).collect::<Vec<_>>().join(".");
        let [prefix, suffix] = ["num-prefix", "num-suffix"].map(|name| own.attribute(name).unwrap_or_default());
        let (template, start) = (Some([prefix, &numbers, suffix].concat()), own.count("start-value") as u64);
        Some(Level { template, numeral: Numeral::like(format), start, is_legal: false })
    };
    (1..=LEVELS).map(|number| level(number).unwrap_or_default()).collect()
}
