//! What a document's attributes and path say of its date and status.

use serde_json::Value;

use crate::{
    index::Attributes,
    text::{clip, fold, is_listed, single_line, words},
};

/// Front matter's names for a date, the most telling first.
const DATE_KEYS: [&str; 9] = [
    "effective",
    "effective_date",
    "updated",
    "updated_at",
    "last_updated",
    "last_modified",
    "lastmod",
    "modified",
    "date",
];
/// Each may be a status, a flag such as `draft: true`, or a folder's name.
const NOT_CURRENT: &str = "archive archived archives deprecated draft drafts expired obsolete old outdated retired \
    superseded withdrawn 归档 已废止 草稿";
const MAX_VALUE_BYTES: usize = 40;

#[derive(Debug, Clone, Default)]
pub(super) struct Edition {
    pub date: Option<String>,
    pub status: Option<String>,
    /// Whether it is archived, superseded or a draft.
    pub is_retired: bool,
    /// Set when a current edition of the same document has been found.
    pub is_replaced: bool,
    /// Year, month and day, as far as they are known, and then a version's numbers.
    order: (Vec<u32>, Vec<u32>),
}

impl Edition {
    pub(super) fn of(name: &str, attributes: &Attributes) -> Self {
        let field =
            |key: &str| attributes.iter().find(|(own, _)| own.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        let text = |key: &str| {
            let value = field(key).filter(|value| value.is_string() || value.is_number())?;
            let text = value.as_str().map_or_else(|| value.to_string(), single_line);
            Some(clip(&text, MAX_VALUE_BYTES).to_owned()).filter(|text| !text.is_empty())
        };
        let date = DATE_KEYS.into_iter().find_map(text);
        let flag =
            || NOT_CURRENT.split_whitespace().find(|key| field(key) == Some(&Value::Bool(true))).map(String::from);
        let mut folders = name.rsplit('/').skip(1).map(|folder| fold(folder.trim_matches('_')));
        let status = text("status").or_else(flag).or_else(|| folders.find(|folder| is_listed(NOT_CURRENT, folder)));
        let is_retired =
            status.iter().flat_map(|status| status.split(' ')).any(|word| is_listed(NOT_CURRENT, &fold(word)));

        let from_year = |text: &str| numbers(text).skip_while(|n| !(1900..2100).contains(n)).take(3).collect();
        let in_name = || {
            words(name)
                .find_map(|word| word.text.strip_prefix(['v', 'V']).filter(|rest| rest.starts_with(char::is_numeric)))
        };
        let version = text("version").or_else(|| in_name().map(String::from)).unwrap_or_default();
        let order = (from_year(date.as_deref().unwrap_or(name)), numbers(&version).collect());
        Self { date, status, is_retired, is_replaced: false, order }
    }

    /// Whether this is certainly the earlier of two editions. A copy whose path has a year is older than one without.
    pub(super) fn precedes(&self, other: &Self) -> bool {
        let ((date, version), (other_date, other_version)) = (&self.order, &other.order);
        match (self.is_retired, other.is_retired) {
            (true, false) => true,
            (false, true) => false,
            _ if date == other_date => !version.is_empty() && version < other_version,
            _ if other_date.is_empty() => self.date.is_none(),
            _ => !date.is_empty() && date < other_date,
        }
    }

    /// The words by which a query asks for this edition and no other: its year, its version and its status.
    pub(super) fn marks(&self) -> impl Iterator<Item = String> {
        let (date, version) = &self.order;
        let version = version.iter().map(u32::to_string).reduce(|all, next| format!("{all}.{next}"));
        let status = self.status.clone().filter(|_| self.is_retired);
        [date.first().map(u32::to_string), version.map(|version| format!("v{version}")), status].into_iter().flatten()
    }
}

fn numbers(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn edition((name, attributes): (&str, Value)) -> Edition {
        Edition::of(name, attributes.as_object().unwrap())
    }

    #[test]
    fn status_then_date_then_version_order_two_editions() {
        for (old, new) in [
            (("a.md", json!({"status": "Superseded", "date": "2031"})), ("b.md", json!({"date": "2020-01-01"}))),
            (("a.md", json!({"draft": true})), ("b.md", json!({}))),
            (("_archive/a.md", json!({})), ("a.md", json!({}))),
            (("a.md", json!({"updated": "2024-03-09"})), ("b.md", json!({"Date": "2024-11-01"}))),
            (("2022/a.md", json!({})), ("a.md", json!({}))),
            (("a-v9.md", json!({})), ("a-v10.md", json!({}))),
        ] {
            let (old, new) = (edition(old), edition(new));
            assert!(old.precedes(&new) && !new.precedes(&old), "{old:?} {new:?}");
        }
        let (dated, undated) = (edition(("a.md", json!({"date": "2024"}))), edition(("b.md", json!({}))));
        assert!(!dated.precedes(&undated) && !undated.precedes(&dated));
    }
}
