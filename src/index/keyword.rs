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
    query::{BooleanQuery, BoostQuery, ConstScoreQuery, Query, TermQuery, TermSetQuery},
    schema::{FAST, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions},
};

use super::{
    Language, Record, StoreError, StoredPassage,
    analysis::{QueryTerm, name_terms, passage_terms},
    lock_file,
    shelves::{DOCUMENT, ID, KNOWLEDGE, LANGUAGE, Shelf, Statistics, TEXT, TITLE, WORDS},
    vector::Scope,
    vocabulary::{Vocabulary, spelt_words},
};
use crate::health::lock;

/// Part of the folder's name: a change to the schema or the analysis starts a new index.
const VERSION: u32 = 3;
const WRITER_BYTES: usize = 64 << 20;
const PASSAGES_PER_READ: usize = 512;
/// On top of the title's words in the text field.
const TITLE_BOOST: f32 = 0.3;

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
    pub counts: TermCounts,
}

#[derive(Debug, Default)]
pub(crate) struct TermCounts {
    /// For each query term, the number of passages that have it.
    pub frequencies: Vec<u64>,
    pub total: u64,
}

impl KeywordIndex {
    pub(super) fn open(data_dir: &Path, record: &Record) -> Result<Self, StoreError> {
        let dir = folder(data_dir);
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
                    writer.add_document(entry(stored))?;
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

    pub(crate) fn search(
        &self,
        terms: &[QueryTerm],
        scope: &Scope,
        limit: usize,
    ) -> Result<KeywordMatches, StoreError> {
        let searcher = self.reader().searcher();
        let mut statistics = Statistics::of(&searcher, &scope.knowledge)?;
        let shelves: Vec<_> = scope.knowledge.iter().map(|name| Shelf::of(name)).collect();
        let (mut any_term, mut counts) = (Vec::new(), TermCounts { total: statistics.total, frequencies: Vec::new() });
        for term in terms {
            for (field, boost) in [(TEXT, 1.0), (TITLE, TITLE_BOOST)] {
                let forms = shelves.iter().flat_map(|shelf| term.forms.iter().map(move |form| shelf.term(field, form)));
                let (present, frequency) = statistics.look_up(forms)?;
                counts.frequencies.extend((field == TEXT).then_some(frequency));
                let matching = present.into_iter().map(|term| TermQuery::new(term, IndexRecordOption::WithFreqs));
                any_term
                    .extend(matching.map(|query| Box::new(BoostQuery::new(Box::new(query), boost)) as Box<dyn Query>));
            }
        }
        let mut query = BooleanQuery::union(any_term);
        if let Some(ids) = &scope.documents {
            let documents = TermSetQuery::new(ids.iter().map(|&id| Term::from_field_u64(DOCUMENT, id)));
            let filter = ConstScoreQuery::new(Box::new(documents), 0.0);
            query = BooleanQuery::intersection(vec![Box::new(query), Box::new(filter)]);
        }
        let best = TopDocs::with_limit(limit.max(1)).order_by_score();
        let top = searcher.search_with_statistics_provider(&query, &best, &statistics)?;
        let ids = searcher.segment_readers().iter().map(|segment| segment.fast_fields().u64("id"));
        let ids = ids.collect::<Result<Vec<_>, _>>()?;
        let id_of = |address: tantivy::DocAddress| ids[address.segment_ord as usize].first(address.doc_id);
        let passages = top.into_iter().filter_map(|(score, address)| Some((id_of(address)?, score))).collect();
        Ok(KeywordMatches { passages, counts })
    }

    /// How common each term is in a knowledge base. It reads the dictionary only, so it costs no search.
    pub(crate) fn counts(&self, terms: &[QueryTerm], knowledge: &str) -> Result<TermCounts, StoreError> {
        let (searcher, shelf) = (self.reader().searcher(), Shelf::of(knowledge));
        let frequencies = terms.iter().map(|term| {
            term.forms.iter().map(|form| searcher.doc_freq(&shelf.term(TEXT, form))).sum::<tantivy::Result<u64>>()
        });
        let total = Statistics::of(&searcher, &[knowledge.into()])?.total;
        Ok(TermCounts { frequencies: frequencies.collect::<Result<_, _>>()?, total })
    }

    pub(crate) fn vocabulary(&self, knowledge: &[String]) -> Result<Vocabulary, StoreError> {
        Vocabulary::of(self.reader().searcher(), knowledge)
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

pub(super) fn folder(data_dir: &Path) -> PathBuf {
    data_dir.join(format!("keyword-{VERSION}"))
}

fn entry(stored: &StoredPassage) -> TantivyDocument {
    let (shelf, text) = (Shelf::of(&stored.knowledge), stored.indexed_text());
    let detected = Language::of(&text);
    let language = detected.unwrap_or(Language::ENGLISH);
    let (mut title_terms, mut terms) = (passage_terms(&stored.title, language), passage_terms(&text, language));
    // A file is often named after its title, whose words must not count twice for that.
    for term in name_terms(&stored.name, language) {
        for known in [&mut title_terms, &mut terms] {
            if !known.contains(&term) {
                known.push(term.clone());
            }
        }
    }
    let mut document = TantivyDocument::new();
    document.add_u64(ID, stored.id);
    document.add_u64(DOCUMENT, stored.document);
    document.add_text(KNOWLEDGE, &stored.knowledge);
    document.add_text(TITLE, shelf.join(&title_terms));
    document.add_text(TEXT, shelf.join(&terms));
    document.add_text(WORDS, shelf.join(&Vec::from_iter(spelt_words(&text))));
    document.add_text(LANGUAGE, shelf.join(&Vec::from_iter(detected.map(|language| language.code().into()))));
    document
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
    let presence = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
    let presence = TextOptions::default().set_indexing_options(presence);
    schema.add_text_field("words", presence.clone());
    schema.add_text_field("language", presence);
    schema.build()
}
