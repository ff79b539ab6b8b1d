//! Word's list definitions, and the count of each list.

use std::collections::{HashMap, HashSet};

use super::super::numbering::{Counter, LEVELS, Level, Numeral};
use super::super::xml::Element;
use super::is_on;

pub(super) struct Lists<'a> {
    lists: HashMap<&'a str, &'a Element>,
    definitions: HashMap<&'a str, &'a Element>,
    /// By definition: lists that share one go on from each other, unless they set a start of their own.
    counters: HashMap<&'a str, Counter>,
    begun: HashSet<(&'a str, usize)>,
}

impl<'a> Lists<'a> {
    pub(super) fn new(numbering: &'a Element) -> Self {
        let (lists, definitions) = (numbering.by_id("num", "numId"), numbering.by_id("abstractNum", "abstractNumId"));
        Self { lists, definitions, counters: HashMap::new(), begun: HashSet::new() }
    }

    /// The level of `list` that belongs to a paragraph style.
    pub(super) fn depth_of(&self, list: &str, style: &str) -> Option<usize> {
        self.definition(list)?.find("lvl").iter().position(|level| level.value(&["pStyle"]) == Some(style))
    }

    /// Counts an item. `None` if it has a bullet.
    pub(super) fn label(&mut self, list: &'a str, depth: usize) -> Option<String> {
        let (own, definition) = (*self.lists.get(list)?, self.definition(list)?);
        let at = |parent: &'a Element, name, depth: usize| {
            parent
                .children
                .iter()
                .find(|child| child.name == name && child.attribute("ilvl") == Some(&depth.to_string()))
        };
        let stated = |depth| {
            at(own, "lvlOverride", depth).and_then(|change| change.child("lvl")).or(at(definition, "lvl", depth))
        };
        let levels: Vec<_> =
            (0..=depth.min(LEVELS)).map(|depth| stated(depth).map(level).unwrap_or_default()).collect();
        let counter = self.counters.entry(definition.attribute("abstractNumId")?).or_default();
        if let Some(start) = at(own, "lvlOverride", depth).and_then(|change| change.number(&["startOverride"]))
            && self.begun.insert((list, depth))
        {
            counter.restart(depth, start);
        }
        counter.next(&levels, depth)
    }

    fn definition(&self, list: &str) -> Option<&'a Element> {
        let own = *self.definitions.get(self.lists.get(list)?.value(&["abstractNumId"])?)?;
        let Some(style) = own.value(&["numStyleLink"]) else { return Some(own) };
        self.definitions.values().find(|other| other.value(&["styleLink"]) == Some(style)).copied()
    }
}

fn level(level: &Element) -> Level {
    let format = level.value(&["numFmt"]).unwrap_or_default();
    let sample = match format {
        "lowerLetter" => "a",
        "upperLetter" => "A",
        "lowerRoman" => "i",
        "upperRoman" => "I",
        "decimalZero" => "01",
        _ if format.starts_with("decimalEnclosedCircle") => "①",
        _ if format.contains("Counting") => "一",
        _ => "1",
    };
    Level {
        template: level.value(&["lvlText"]).filter(|_| !matches!(format, "bullet" | "none")).map(String::from),
        numeral: Numeral::like(sample),
        start: level.number(&["start"]).unwrap_or(1),
        is_legal: is_on(level.child("isLgl")),
    }
}
