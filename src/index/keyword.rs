//! BM25 over tantivy. The index follows the record's log and is rebuilt from it whenever it cannot be trusted.

use std::{
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use tantivy::{
    Index, IndexReader, IndexWriter, ReloadPolicy, TantivyDocument, Term,
    collector::TopDocs,
    query::{BooleanQuery, BoostQuery, ConstScoreQuery, Occur, Query, TermQuery, TermSetQuery},
    schema::{FAST, Field, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions},
};

use super::{Record, StoreError, analysis::passage_terms, lock_file, vector::Scope};
use crate::health::lock;

/// Part of the folder's name: a change to the schema or the analysis starts a new index.
const VERSION: u32 = 1;
const WRITER_BYTES: usize = 64 << 20;
const PASSAGES_PER_READ: usize = 512;
/// On top of the title's words in the text field.
const TITLE_BOOST: f32 = 0.3;

const ID: Field = Field::from_field_id(0);
const DOCUMENT: Field = Field::from_field_id(1);
const KNOWLEDGE: Field = Field::from_field_id(2);
const TITLE: Field = Field::from_field_id(3);
const TEXT: Field = Field::from_field_id(4);

pub(crate) struct KeywordIndex {
    dir: PathBuf,
    open: Mutex<(Index, IndexReader)>,
    /// The log position that searches see.
    position: AtomicU64,
}

#[derive(Debug, Default)]
pub(crate) struct KeywordMatches {
    /// Passage ids and BM25 scores, best first.
    pub passages: Vec<(u64, f32)>,
    /// For each query term, the number of passages that have it.
    pub frequencies: Vec<u64>,
    pub total: u64,
}

impl KeywordIndex {
    pub(super) fn open(data_dir: &Path, record: &Record) -> Result<Self, StoreError> {
        let dir = data_dir.join(format!("keyword-{VERSION}"));
        let _writing = lock_file(&dir.with_extension("lock"))?;
        let (index, reader, position) = open_or_recreate(&dir, record)?;
        Ok(Self { dir, open: Mutex::new((index, reader)), position: position.into() })
    }

    pub(crate) fn position(&self) -> u64 {
        self.position.load(Ordering::Acquire)
    }

    /// Applies the rest of the log. The writer lives only as long as that takes, so any process can do it.
    pub(super) fn follow(&self, record: &Record) -> Result<(), StoreError> {
        if self.position() == record.head()? {
            return Ok(());
        }
        let _writing = lock_file(&self.dir.with_extension("lock"))?;
        let mut index = lock(&self.open).0.clone();
        let mut position = match committed_position(&index, record) {
            Some(position) => position,
            None => {
                let (new_index, reader, position) = open_or_recreate(&self.dir, record)?;
                index = new_index.clone();
                *lock(&self.open) = (new_index, reader);
                position
            }
        };
        let head = record.head()?;
        if position < head {
            let mut writer: IndexWriter = index.writer_with_num_threads(1, WRITER_BYTES)?;
            while let Some(change) = record.changes_after(position, PASSAGES_PER_READ)?.filter(|_| position < head) {
                for stored in &change.added {
                    let mut document = TantivyDocument::new();
                    document.add_u64(ID, stored.id);
                    document.add_u64(DOCUMENT, stored.document);
                    document.add_text(KNOWLEDGE, &stored.knowledge);
                    document.add_text(TITLE, passage_terms(&stored.title).join(" "));
                    document.add_text(TEXT, passage_terms(&stored.indexed_text()).join(" "));
                    writer.add_document(document)?;
                }
                for &id in &change.removed {
                    writer.delete_term(Term::from_field_u64(ID, id));
                }
                position = change.position;
            }
            let mut commit = writer.prepare_commit()?;
            commit.set_payload(&format!("{} {position}", record.id()));
            commit.commit()?;
            writer.wait_merging_threads()?;
        }
        self.reader().reload()?;
        self.position.store(position, Ordering::Release);
        Ok(())
    }

    pub(crate) fn search(&self, terms: &[String], scope: &Scope, limit: usize) -> Result<KeywordMatches, StoreError> {
        let searcher = self.reader().searcher();
        let matching = |field, term: &String| -> Box<dyn Query> {
            Box::new(TermQuery::new(Term::from_field_text(field, term), IndexRecordOption::WithFreqs))
        };
        let in_text = terms.iter().map(|term| matching(TEXT, term));
        let in_title = terms.iter().map(|term| Box::new(BoostQuery::new(matching(TITLE, term), TITLE_BOOST)) as _);
        let any_term = BooleanQuery::union(in_text.chain(in_title).collect());
        let knowledge = scope.knowledge.iter().map(|name| Term::from_field_text(KNOWLEDGE, name));
        let mut clauses = vec![(Occur::Must, Box::new(any_term) as Box<dyn Query>), filter(knowledge)];
        clauses.extend(
            scope.documents.as_ref().map(|ids| filter(ids.iter().map(|&id| Term::from_field_u64(DOCUMENT, id)))),
        );

        let mut matches = KeywordMatches { total: searcher.num_docs(), ..KeywordMatches::default() };
        for term in terms {
            matches.frequencies.push(searcher.doc_freq(&Term::from_field_text(TEXT, term))?.min(matches.total));
        }
        let top = searcher.search(&BooleanQuery::new(clauses), &TopDocs::with_limit(limit.max(1)).order_by_score())?;
        let ids = searcher.segment_readers().iter().map(|segment| segment.fast_fields().u64("id"));
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        let id_of = |address: tantivy::DocAddress| ids[address.segment_ord as usize].first(address.doc_id);
        matches.passages = top.into_iter().filter_map(|(score, address)| Some((id_of(address)?, score))).collect();
        Ok(matches)
    }

    fn reader(&self) -> IndexReader {
        lock(&self.open).1.clone()
    }
}

impl std::fmt::Debug for KeywordIndex {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("KeywordIndex").field("dir", &self.dir).finish_non_exhaustive()
    }
}

/// A clause that narrows the results and leaves their scores alone.
fn filter(terms: impl Iterator<Item = Term>) -> (Occur, Box<dyn Query>) {
    (Occur::Must, Box::new(ConstScoreQuery::new(Box::new(TermSetQuery::new(terms)), 0.0)))
}

fn open_or_recreate(dir: &Path, record: &Record) -> Result<(Index, IndexReader, u64), StoreError> {
    let reader = |index: &Index| index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into();
    if let Ok(index) = Index::open_in_dir(dir)
        && let Some(position) = committed_position(&index, record)
        && index.validate_checksum().is_ok_and(|damaged| damaged.is_empty())
        && let Ok(reader) = reader(&index)
    {
        return Ok((index, reader, position));
    }
    if dir.exists() {
        tracing::warn!("the keyword index is damaged or belongs to another record; rebuilding it");
        std::fs::remove_dir_all(dir).map_err(StoreError::at(dir))?;
    }
    std::fs::create_dir_all(dir).map_err(StoreError::at(dir))?;
    let index = Index::create_in_dir(dir, schema())?;
    let reader = reader(&index)?;
    Ok((index, reader, 0))
}

/// `None` if the index is unreadable, is another record's, or is ahead of a record restored from a backup.
fn committed_position(index: &Index, record: &Record) -> Option<u64> {
    let Some(payload) = index.load_metas().ok()?.payload else { return Some(0) };
    let position = payload.strip_prefix(record.id())?.trim().parse().ok()?;
    (position <= record.head().ok()?).then_some(position)
}

/// The fields are added in the order of their constants.
fn schema() -> Schema {
    let indexing =
        TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    let terms = TextOptions::default().set_indexing_options(indexing);
    let mut schema = Schema::builder();
    schema.add_u64_field("id", INDEXED | FAST);
    schema.add_u64_field("document", INDEXED);
    schema.add_text_field("knowledge", STRING);
    schema.add_text_field("title", terms.clone());
    schema.add_text_field("text", terms);
    schema.build()
}
