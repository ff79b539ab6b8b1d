//! An inverted index of the documents' attributes and readers, in memory, which says what a request may see.
//!
//! A knowledge base's is built when it is first needed, and takes in what has changed before each use.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Bound::{self, Excluded, Included, Unbounded},
    sync::{Arc, Mutex, PoisonError, RwLock},
};

use roaring::RoaringTreemap;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{
    Access, Attachment, Attributes, DocumentSet, READERS, Record, StoreError, Viewer,
    access::readers_of,
    is_readers_key,
    record::{Labelled, LabelsHead},
};
use crate::{
    config::FolderReaders,
    filter::{Filter, Scalar},
    sync::lock,
};

/// Removed documents stay in a table, where they do no harm, until it has doubled and grown by this many.
const MIN_GROWTH: u64 = 10_000;

#[derive(Debug, Default)]
pub(crate) struct AttributeIndex(Mutex<Tables>);

#[derive(Debug, Default)]
struct Tables {
    tables: HashMap<(String, Kind), Arc<RwLock<Table>>>,
    /// By knowledge base.
    folders: HashMap<String, Arc<FolderReaders>>,
}

/// What a table has of each document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Attributes,
    /// Also its name and its title.
    WithNames,
    Readers,
}

#[derive(Debug, Default)]
struct Table {
    /// For each attribute and each of its values, the documents in rising order.
    columns: HashMap<String, BTreeMap<Scalar, Vec<u64>>>,
    all: RoaringTreemap,
    /// In a table of readers, the documents that have none.
    public: RoaringTreemap,
    seen: LabelsHead,
    first_size: u64,
}

impl AttributeIndex {
    /// Takes each knowledge base's rules on folders. They count from the next selection.
    pub(crate) fn set_folder_readers<'a>(&self, rules: impl Iterator<Item = (&'a String, &'a FolderReaders)>) {
        let new: HashMap<_, _> = rules.map(|(name, rules)| (name.clone(), Arc::new(rules.clone()))).collect();
        let Tables { tables, folders } = &mut *lock(&self.0);
        tables.retain(|(name, kind), _| *kind != Kind::Readers || folders.get(name) == new.get(name));
        *folders = new;
    }

    /// The documents that `access` lets a request see now. `None` if that is all of them, whatever is added.
    pub(crate) fn select(
        &self,
        record: &Record,
        knowledge: &[String],
        access: &Access,
        stop: &CancellationToken,
    ) -> Result<Option<DocumentSet>, StoreError> {
        if access.sees_all() {
            return Ok(None);
        }
        let (mut ids, mut others) = (RoaringTreemap::new(), RoaringTreemap::new());
        let head = record.documents.labels_head()?;
        for name in knowledge {
            let mut own: Option<RoaringTreemap> = None;
            let mut narrow = |kind, pick: &dyn Fn(&Table) -> Option<RoaringTreemap>| {
                let table = self.table(record, name, kind, head)?;
                let table = table.read().unwrap_or_else(PoisonError::into_inner);
                let picked = pick(&table).ok_or(StoreError::Interrupted)?;
                others |= &table.all - &picked;
                own = own.take().into_iter().chain([picked]).reduce(|a, b| a & b);
                Ok::<_, StoreError>(())
            };
            if let Viewer::Named(names) = &access.viewer {
                narrow(Kind::Readers, &|table| Some(table.readable_by(names)))?;
            }
            let filters = access.filters.iter().map(|filter| (Kind::Attributes, filter));
            for (kind, filter) in filters.chain(access.conditions.iter().map(|filter| (Kind::WithNames, filter))) {
                narrow(kind, &|table| table.select(filter, stop))?;
            }
            ids |= own.unwrap_or_default();
        }
        Ok(Some(DocumentSet::new(ids, Some(others))))
    }

    pub(crate) fn follow_readers(&self, record: &Record, knowledge: &[String]) -> Result<(), StoreError> {
        let head = record.documents.labels_head()?;
        knowledge.iter().try_for_each(|name| self.table(record, name, Kind::Readers, head).map(drop))
    }

    /// A document's readers as they are now, `Some(None)` if it has none, and `None` if there is no such document.
    pub(crate) fn readers(
        &self,
        record: &Record,
        knowledge: &str,
        name: &str,
    ) -> Result<Option<Option<Vec<String>>>, StoreError> {
        Ok(record.documents.labelled(knowledge, name)?.map(|document| readers(&document, &self.folders(knowledge))))
    }

    /// Whether `access` will let a request see an upload that has yet to be read, going by how it was attached.
    pub(crate) fn admits(&self, access: &Access, attachment: &Attachment) -> bool {
        let Attachment { knowledge, filename, attributes, may_have_readers, .. } = attachment;
        let is_unknown = *may_have_readers && !attributes.keys().any(|key| is_readers_key(key));
        let readers =
            if is_unknown { Some(Vec::new()) } else { readers_of(attributes, filename, &self.folders(knowledge)) };
        access.viewer.may_read(readers.as_deref()) && access.filters.iter().all(|filter| filter.accepts(attributes))
    }

    fn folders(&self, knowledge: &str) -> Arc<FolderReaders> {
        lock(&self.0).folders.get(knowledge).cloned().unwrap_or_default()
    }

    /// A table that has taken in everything up to `head`.
    fn table(
        &self,
        record: &Record,
        knowledge: &str,
        kind: Kind,
        head: LabelsHead,
    ) -> Result<Arc<RwLock<Table>>, StoreError> {
        let (table, folders) = {
            let Tables { tables, folders } = &mut *lock(&self.0);
            (Arc::clone(tables.entry((knowledge.into(), kind)).or_default()), folders.get(knowledge).cloned())
        };
        // Only a table that is behind needs the write lock, for which others would have to wait.
        if table.read().unwrap_or_else(PoisonError::into_inner).seen != head {
            let mut behind = table.write().unwrap_or_else(PoisonError::into_inner);
            if behind.seen.generation != head.generation {
                *behind = Table::default();
                behind.seen.generation = head.generation;
            }
            behind.follow(record, knowledge, kind, &folders.unwrap_or_default())?;
        }
        Ok(table)
    }
}

/// An upload's attributes come in a log of their own. Until a replica has them, nobody can tell who may read it.
fn readers(document: &Labelled, folders: &FolderReaders) -> Option<Vec<String>> {
    if document.lacks_attachment { Some(Vec::new()) } else { readers_of(&document.attributes, &document.file, folders) }
}

impl Table {
    fn follow(
        &mut self,
        record: &Record,
        knowledge: &str,
        kind: Kind,
        folders: &FolderReaders,
    ) -> Result<(), StoreError> {
        if self.all.len() > 2 * self.first_size + MIN_GROWTH {
            let generation = self.seen.generation;
            *self = Self::default();
            self.seen.generation = generation;
        }
        let (mut relabelled, is_new) = (BTreeMap::new(), self.all.is_empty());
        let seen = record.documents.labelled_since(knowledge, self.seen, &mut |mut document| {
            let id = document.id;
            match kind {
                Kind::Attributes => {}
                Kind::WithNames => {
                    document.attributes.entry("document_name").or_insert(document.name.into());
                    document.attributes.entry("title").or_insert(document.title.into());
                }
                Kind::Readers => {
                    let readers = readers(&document, folders);
                    _ = if readers.is_none() { self.public.insert(id) } else { self.public.remove(id) };
                    document.attributes = readers.into_iter().map(|names| (READERS.into(), names.into())).collect();
                }
            }
            if self.all.contains(id) {
                relabelled.insert(id, document.attributes);
            } else {
                self.add(id, document.attributes);
            }
        });
        // The table is reset on an error, since a partial update could leave a document with its old readers.
        let seen = seen.inspect_err(|_| *self = Self::default())?;
        for values in self.columns.values_mut().filter(|_| !relabelled.is_empty()) {
            values.values_mut().for_each(|ids| ids.retain(|id| !relabelled.contains_key(id)));
        }
        relabelled.into_iter().for_each(|(id, attributes)| self.add(id, attributes));
        (self.seen, self.first_size) = (seen, if is_new { self.all.len() } else { self.first_size });
        Ok(())
    }

    fn readable_by(&self, names: &[String]) -> RoaringTreemap {
        let listed = names.iter().filter_map(|name| self.columns.get(READERS)?.get(&Scalar::Text(name.clone())));
        listed.fold(self.public.clone(), |ids, own| {
            ids | RoaringTreemap::from_sorted_iter(own.iter().copied()).unwrap_or_default()
        })
    }

    fn add(&mut self, id: u64, attributes: Attributes) {
        self.all.insert(id);
        for (key, value) in attributes {
            let values = self.columns.entry(key).or_default();
            let items = if let Value::Array(items) = value { items } else { vec![value] };
            for item in items.into_iter().filter_map(Scalar::of) {
                let ids = values.entry(item).or_insert_with(|| Vec::with_capacity(1));
                if let Err(at) = ids.binary_search(&id) {
                    ids.insert(at, id);
                }
            }
        }
    }

    /// `None` once `stop` is cancelled.
    fn select(&self, filter: &Filter, stop: &CancellationToken) -> Option<RoaringTreemap> {
        let none = BTreeMap::new();
        let column = |key: &str| self.columns.get(key).unwrap_or(&none);
        let among = |key: &str, values: &[Scalar]| union(values.iter().filter_map(|value| column(key).get(value)));
        let within = |key: &str, like: &Scalar, range: (Bound<&Scalar>, Bound<&Scalar>)| {
            union(column(key).range(range).filter(|(value, _)| value.is_like(like)).map(|(_, ids)| ids))
        };
        Some(match filter {
            _ if stop.is_cancelled() => return None,
            Filter::Eq { key, value } => among(key, std::slice::from_ref(value)),
            Filter::Ne { key, value } => &self.all - among(key, std::slice::from_ref(value)),
            Filter::In { key, value } => among(key, value),
            Filter::Nin { key, value } => &self.all - among(key, value),
            Filter::Gt { key, value } => within(key, value, (Excluded(value), Unbounded)),
            Filter::Gte { key, value } => within(key, value, (Included(value), Unbounded)),
            Filter::Lt { key, value } => within(key, value, (Unbounded, Excluded(value))),
            Filter::Lte { key, value } => within(key, value, (Unbounded, Included(value))),
            Filter::Passes { key, test } => {
                union(column(key).iter().filter(|(value, _)| test.0(value)).map(|(_, ids)| ids))
            }
            Filter::Not(filter) => &self.all - self.select(filter, stop)?,
            Filter::And { filters } => {
                filters.iter().try_fold(self.all.clone(), |ids, filter| Some(ids & self.select(filter, stop)?))?
            }
            Filter::Or { filters } => {
                filters.iter().try_fold(RoaringTreemap::new(), |ids, filter| Some(ids | self.select(filter, stop)?))?
            }
        })
    }
}

impl Filter {
    pub(crate) fn accepts(&self, attributes: &Attributes) -> bool {
        let mut table = Table::default();
        table.add(1, attributes.clone());
        table.select(self, &CancellationToken::new()).is_some_and(|ids| ids.contains(1))
    }
}

fn union<'a>(lists: impl Iterator<Item = &'a Vec<u64>>) -> RoaringTreemap {
    let mut lists: Vec<_> = lists.collect();
    // A filter may name one value many times.
    lists.sort_unstable_by_key(|ids| (ids.first().copied(), ids.as_ptr()));
    lists.dedup_by_key(|ids| ids.as_ptr());
    lists.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde::Deserialize;
    use serde_json::json;

    use super::*;
    use crate::index::{Document, Edit, NewUpload, Origin, Passage, Quota};

    fn value(random: &mut Rng) -> Value {
        random
            .choice([json!("a"), json!("b"), json!(-0.0), json!(0), json!(2), json!(2.5), json!(true), json!(false)])
            .unwrap()
    }

    fn filter(random: &mut Rng, depth: u8) -> Value {
        let kind = ["eq", "ne", "gt", "gte", "lt", "lte", "in", "nin", "and", "or"]
            [random.usize(..if depth > 0 { 10 } else { 8 })];
        let value = if kind.ends_with("in") { json!([value(random), value(random)]) } else { value(random) };
        let filters: Vec<_> = (0..random.u8(..3).min(depth)).map(|_| filter(random, depth - 1)).collect();
        json!({"type": kind, "key": random.choice(["x", "y"]), "value": value, "filters": filters})
    }

    /// The rule as the manual gives it, for one document.
    fn accepts(filter: &Value, attributes: &Attributes) -> bool {
        let items = |value: &Value| value.as_array().cloned().unwrap_or(vec![value.clone()]);
        let own = items(attributes.get(filter["key"].as_str().unwrap()).unwrap_or(&Value::Null));
        let compare = |a: &Value, b: &Value| match (a, b) {
            (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
            (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
        };
        let any = |wanted: fn(std::cmp::Ordering) -> bool| {
            own.iter().any(|own| items(&filter["value"]).iter().any(|value| compare(own, value).is_some_and(wanted)))
        };
        let mut inner = filter["filters"].as_array().unwrap().iter().map(|inner| accepts(inner, attributes));
        match filter["type"].as_str().unwrap() {
            "eq" | "in" => any(|order| order.is_eq()),
            "ne" | "nin" => !any(|order| order.is_eq()),
            "gt" => any(|order| order.is_gt()),
            "gte" => any(|order| order.is_ge()),
            "lt" => any(|order| order.is_lt()),
            "lte" => any(|order| order.is_le()),
            "and" => inner.all(|holds| holds),
            _ => inner.any(|holds| holds),
        }
    }

    #[test]
    fn a_filter_selects_what_trying_each_document_would_while_documents_are_added_and_relabelled() {
        let (folder, index, mut random) = (tempfile::tempdir().unwrap(), AttributeIndex::default(), Rng::with_seed(1));
        let (record, bases) = (Record::open(&folder.path().join("record")).unwrap(), ["mill".to_owned()]);
        record.knowledge.create("mill").unwrap();
        for round in 0..60 {
            let file = format!("file-{}", random.u8(..8));
            let [own, labels] = [(); 2].map(|()| {
                let value =
                    if random.bool() { value(&mut random) } else { json!([value(&mut random), value(&mut random)]) };
                Attributes::from_iter([(random.choice(["x", "y"]).unwrap().into(), value)])
            });
            if record.files.get(&file).unwrap().is_none() {
                record
                    .files
                    .add(NewUpload { id: &file, filename: "a.md", ..NewUpload::default() }, Quota::default())
                    .unwrap()
                    .unwrap();
            }
            record.attachments.attach("mill", &[(file.clone(), labels)], None).unwrap().unwrap();
            if random.bool() {
                let origin = Origin { knowledge: "mill".into(), location: file.clone(), name: file.clone() };
                let document = Document {
                    name: file,
                    title: String::new(),
                    uri: None,
                    attributes: own,
                    passages: vec![Passage::default()],
                };
                record
                    .origins
                    .apply(&[Edit::Put { origin, revision: round.to_string(), document: document.into() }])
                    .unwrap();
            }
            for filter in std::iter::repeat_with(|| filter(&mut random, 2)).take(10) {
                let access =
                    Access { filters: vec![Filter::deserialize(&filter).unwrap().into()], ..Access::default() };
                let selected = index.select(&record, &bases, &access, &CancellationToken::new()).unwrap().unwrap();
                for document in record.documents.all("mill").unwrap() {
                    assert_eq!(
                        selected.contains(document.id),
                        accepts(&filter, &document.attributes),
                        "{filter} {document:?}"
                    );
                }
            }
        }
        let stopped = CancellationToken::new();
        stopped.cancel();
        let access = Access { filters: vec![Filter::And { filters: vec![] }.into()], ..Access::default() };
        assert!(index.select(&record, &bases, &access, &stopped).is_err());
    }
}
