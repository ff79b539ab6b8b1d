//! Which documents a request may see: those that its user may read, and that pass its filters.

use std::sync::Arc;

use serde_json::Value;

use super::Attributes;
use crate::{
    config::{FolderReaders, split_names},
    filter::Filter,
};

/// The attribute that lists a document's users and groups.
pub(crate) const READERS: &str = "ragsplice_readers";
pub(crate) const GROUP_PREFIX: &str = "group:";

#[derive(Debug, Clone, Default)]
pub(crate) struct Access {
    pub viewer: Viewer,
    /// All of them must hold.
    pub filters: Vec<Arc<Filter>>,
    /// Dify's conditions, to which a document's name and title are attributes too.
    pub conditions: Option<Arc<Filter>>,
}

/// Whom a request reads for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Viewer {
    /// The holder of `api_key`, who may read everything.
    Operator,
    /// The names under which an end user can stand among a document's readers. None, if the request names nobody.
    Named(Arc<[String]>),
}

impl Default for Viewer {
    fn default() -> Self {
        Self::Named(Arc::default())
    }
}

impl Viewer {
    pub(crate) fn named(user: Option<String>, groups: impl IntoIterator<Item = String>) -> Self {
        let mut groups: Vec<_> = groups.into_iter().map(|group| format!("{GROUP_PREFIX}{group}")).collect();
        groups.sort();
        groups.dedup();
        Self::Named(user.into_iter().chain(groups).collect())
    }

    pub(crate) fn user(&self) -> Option<&str> {
        let Self::Named(names) = self else { return None };
        names.first().map(String::as_str).filter(|name| !name.starts_with(GROUP_PREFIX))
    }

    /// `readers` is `None` for a document that has none, which anyone may read.
    pub(crate) fn may_read(&self, readers: Option<&[String]>) -> bool {
        match (self, readers) {
            (Self::Named(names), Some(readers)) => names.iter().any(|name| readers.contains(name)),
            _ => true,
        }
    }
}

impl Access {
    pub(crate) fn operator() -> Self {
        Self { viewer: Viewer::Operator, ..Self::default() }
    }

    pub(crate) fn is_filtered(&self) -> bool {
        !self.filters.is_empty() || self.conditions.is_some()
    }

    pub(crate) fn sees_all(&self) -> bool {
        self.viewer == Viewer::Operator && !self.is_filtered()
    }
}

/// A document's own readers, or else those of its file's folder. A value that names nobody hides the document.
pub(super) fn readers_of(attributes: &Attributes, file: &str, folders: &FolderReaders) -> Option<Vec<String>> {
    let name = |item: &Value| match item {
        Value::String(name) => Some(name.trim().to_owned()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    };
    let Some((_, own)) = attributes.iter().rfind(|(key, _)| is_readers_key(key)) else {
        return folders.of(file).map(Vec::from);
    };
    Some(match own {
        Value::String(list) => split_names(list).collect(),
        Value::Array(items) => items.iter().filter_map(name).collect(),
        other => Vec::from_iter(name(other)),
    })
}

/// Also matches misspellings of the key's case or underscore, so that a typo does not make a document public.
pub(crate) fn is_readers_key(key: &str) -> bool {
    key.len() == READERS.len() && mentions_readers(key.as_bytes())
}

pub(crate) fn mentions_readers(text: &[u8]) -> bool {
    let is_key =
        |word: &[u8]| word[..9].eq_ignore_ascii_case(b"ragsplice") && word[10..].eq_ignore_ascii_case(b"readers");
    let mut joints = memchr::memchr2_iter(b'_', b'-', text);
    joints.any(|at| at.checked_sub(9).and_then(|start| text.get(start..at + 8)).is_some_and(is_key))
}
