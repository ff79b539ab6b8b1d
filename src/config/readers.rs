//! Who may read the documents in a folder.

use std::{collections::BTreeMap, path::Path};

use serde::Deserialize;

use super::Globs;

/// A knowledge base's `readers` table: for each glob, its users and groups.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(try_from = "BTreeMap<String, List>")]
pub(crate) struct FolderReaders(Vec<Rule>);

#[derive(Debug, Clone)]
struct Rule {
    pattern: String,
    glob: Globs,
    readers: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a list of users and `group:NAME`s, or a string of them with commas")]
enum List {
    Commas(String),
    Items(Vec<String>),
}

impl FolderReaders {
    /// The readers that the longest matching glob gives a file.
    pub(crate) fn of(&self, file: &str) -> Option<&[String]> {
        self.0.iter().find(|rule| rule.glob.covers(Path::new(file))).map(|rule| &rule.readers[..])
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        (&self.pattern, &self.readers) == (&other.pattern, &other.readers)
    }
}

impl PartialEq for FolderReaders {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl TryFrom<BTreeMap<String, List>> for FolderReaders {
    type Error = String;

    fn try_from(table: BTreeMap<String, List>) -> Result<Self, String> {
        let rule = |(pattern, list): (String, List)| {
            let readers = match list {
                List::Commas(text) => split_names(&text).collect(),
                List::Items(items) => items,
            };
            Ok(Rule { glob: vec![pattern.clone()].try_into()?, pattern, readers })
        };
        let mut rules = table.into_iter().map(rule).collect::<Result<Vec<_>, String>>()?;
        rules.sort_by_key(|rule| std::cmp::Reverse(rule.pattern.len()));
        Ok(Self(rules))
    }
}

/// The names in a list that is written with commas.
pub(crate) fn split_names(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from)
}
