//! BM25 over tantivy. The index follows the record's log and is rebuilt from it whenever it cannot be trusted.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use tantivy::{
    Index, IndexReader, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term,
    query::{BooleanQuery, BoostQuery, ConstScoreQuery, EnableScoring, Query, TermQuery, TermSetQuery, Weight},
    schema::{FAST, INDEXED, IndexRecordOption, STRING, Schema, TextFieldIndexing, TextOptions},
};

use super::{
    DocumentSet, Language, Mark, Record, StoreError, StoredPassage,
    analysis::{QueryTerm, name_terms, passage_terms},
    lock::lock_file,
    term_prefix::{DOCUMENT, ID, KNOWLEDGE, LANGUAGE, Statistics, TEXT, TITLE, TermPrefix, WORDS},
    vector::Scope,
    vocabulary::{Vocabulary, spelt_words},
};
use crate::sync::lock;

/// Part of the folder's name: a change to the schema or the analysis starts a new index.
const VERSION: u32 = 4;
const INDEX_WRITER_BYTES: usize = 64 << 20;
const PASSAGES_PER_READ: usize = 512;
/// The boost of the title field. The title's words also count in the text field.
const TITLE_BOOST: f32 = 0.3;
/// Up to this many, it is quicker to visit the allowed documents than to pass over all the others.
const MAX_LISTED_DOCUMENTS: u64 = 512;

pub(crate) struct KeywordIndex {
    dir: PathBuf,
    reader: Mutex<IndexReader>,
    /// The log position that searches see.
    position: AtomicU64,
    /// The record's generation in which that was last found to be a position of its log.
    generation: AtomicU64,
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
        let (reader, position) = open_or_recreate(&dir, record)?;
        Ok(Self { dir, reader: Mutex::new(reader), position: position.into(), generation: record.generation().into() })
    }

    pub(crate) fn position(&self) -> u64 {
        self.position.load(Ordering::Acquire)
    }

    /// Applies the rest of the log. tantivy's `IndexWriter` is held only meanwhile, so any process can do this.
    pub(super) fn follow(&self, record: &Record) -> Result<(), StoreError> {
        let generation = record.generation();
        if self.position() == record.log.head()? && self.generation.load(Ordering::Acquire) == generation {
            return Ok(());
        }
        let _writing = lock_file(&self.dir.with_extension("lock"))?;
        let committed = committed_position(self.reader().searcher().index(), record)?;
        let mut position = match committed {
            Some(position) => position,
            None => {
                let (reader, position) = open_or_recreate(&self.dir, record)?;
                *lock(&self.reader) = reader;
                position
            }
        };
        let head = record.log.head()?;
        if position < head {
            let mut index_writer = open_writer(&self.dir)?;
            while let Some(change) = record.log.changes_after(position, PASSAGES_PER_READ)?.filter(|_| position < head)
            {
                for stored in &change.added {
                    index_writer.add_document(entry(stored))?;
                }
                for &id in &change.removed {
                    index_writer.delete_term(Term::from_field_u64(ID, id));
                }
                position = change.position;
            }
            let mut commit = index_writer.prepare_commit()?;
            commit.set_payload(&format!("{} {position} {}", record.id(), record.log.mark(position)?.epoch));
            commit.commit()?;
            index_writer.wait_merging_threads()?;
        }
        self.reader().reload()?;
        self.position.store(position, Ordering::Release);
        self.generation.store(generation, Ordering::Release);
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
        let prefixes: Vec<_> = scope.knowledge.iter().map(|name| TermPrefix::of(name)).collect();
        let (mut any_term, mut counts) = (Vec::new(), TermCounts { total: statistics.total, frequencies: Vec::new() });
        for term in terms {
            for (field, boost) in [(TEXT, 1.0), (TITLE, TITLE_BOOST)] {
                let forms =
                    prefixes.iter().flat_map(|prefix| term.forms.iter().map(move |form| prefix.term(field, form)));
                let (present, frequency) = statistics.look_up(forms)?;
                counts.frequencies.extend((field == TEXT).then_some(frequency));
                let matching = present.into_iter().map(|term| TermQuery::new(term, IndexRecordOption::WithFreqs));
                any_term
                    .extend(matching.map(|query| Box::new(BoostQuery::new(Box::new(query), boost)) as Box<dyn Query>));
            }
        }
        let mut query = BooleanQuery::union(any_term);
        if let Some(few) = scope.documents.as_ref().filter(|allowed| allowed.ids().len() <= MAX_LISTED_DOCUMENTS) {
            let documents = TermSetQuery::new(few.ids().iter().map(|id| Term::from_field_u64(DOCUMENT, id)));
            let filter = ConstScoreQuery::new(Box::new(documents), 0.0);
            query = BooleanQuery::intersection(vec![Box::new(query), Box::new(filter)]);
        }
        let weight = query.weight(EnableScoring::enabled_from_statistics_provider(&statistics, &searcher))?;
        let passages = best(&searcher, &*weight, scope.documents.as_ref(), limit.max(1))?;
        Ok(KeywordMatches { passages, counts })
    }

    /// How common each term is in a knowledge base. It reads the dictionary only, so it costs no search.
    pub(crate) fn counts(&self, terms: &[QueryTerm], knowledge: &str) -> Result<TermCounts, StoreError> {
        let (searcher, prefix) = (self.reader().searcher(), TermPrefix::of(knowledge));
        let frequencies = terms.iter().map(|term| {
            term.forms.iter().map(|form| searcher.doc_freq(&prefix.term(TEXT, form))).sum::<tantivy::Result<u64>>()
        });
        let total = Statistics::of(&searcher, &[knowledge.into()])?.total;
        Ok(TermCounts { frequencies: frequencies.collect::<Result<_, _>>()?, total })
    }

    pub(crate) fn vocabulary(&self, knowledge: &[String]) -> Result<Vocabulary, StoreError> {
        Vocabulary::of(self.reader().searcher(), knowledge)
    }

    fn reader(&self) -> IndexReader {
        lock(&self.reader).clone()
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
    let (prefix, text) = (TermPrefix::of(&stored.knowledge), stored.indexed_text());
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
    document.add_text(TITLE, prefix.join(&title_terms));
    document.add_text(TEXT, prefix.join(&terms));
    document.add_text(WORDS, prefix.join(&Vec::from_iter(spelt_words(&text))));
    document.add_text(LANGUAGE, prefix.join(&Vec::from_iter(detected.map(|language| language.code().into()))));
    document
}

/// Removes the files of an unfinished commit, whose names the replay would need again. tantivy reads its list of files
/// only on opening, so an index that was already open would not know those of another process.
fn open_writer(dir: &Path) -> tantivy::Result<IndexWriter> {
    let index_writer = Index::open_in_dir(dir)?.writer_with_num_threads(1, INDEX_WRITER_BYTES)?;
    index_writer.garbage_collect_files().wait()?;
    Ok(index_writer)
}

fn open_or_recreate(dir: &Path, record: &Record) -> Result<(IndexReader, u64), StoreError> {
    let reader = |index: &Index| index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into();
    if let Ok(index) = Index::open_in_dir(dir)
        && let Some(position) = committed_position(&index, record)?
        && index.validate_checksum().is_ok_and(|damaged| damaged.is_empty())
        && let Ok(reader) = reader(&index)
    {
        return Ok((reader, position));
    }
    if dir.exists() {
        tracing::warn!("the keyword index is damaged or belongs to another record or an older copy; rebuilding it");
        std::fs::remove_dir_all(dir).map_err(StoreError::at(dir))?;
    }
    std::fs::create_dir_all(dir).map_err(StoreError::at(dir))?;
    Ok((reader(&Index::create_in_dir(dir, schema())?)?, 0))
}

/// `None` if the index is unreadable, or has followed another record or another history of this one.
fn committed_position(index: &Index, record: &Record) -> Result<Option<u64>, StoreError> {
    let Ok(metas) = index.load_metas() else { return Ok(None) };
    let Some(payload) = metas.payload else { return Ok(Some(0)) };
    let mark = || {
        let (position, epoch) = payload.strip_prefix(record.id())?.trim().split_once(' ')?;
        Some(Mark { position: position.parse().ok()?, epoch: epoch.parse().ok()? })
    };
    let Some(reached) = mark() else { return Ok(None) };
    Ok(record.log.has_passed(reached)?.then_some(reached.position))
}

/// The best passages of the `allowed` documents. A filter in the query would keep tantivy from skipping weak blocks.
fn best(
    searcher: &Searcher,
    weight: &dyn Weight,
    allowed: Option<&DocumentSet>,
    limit: usize,
) -> tantivy::Result<Vec<(u64, f32)>> {
    // Scores are positive, so their bits sort as they do. The weakest is on top, and of equals the newest.
    let mut kept = BinaryHeap::<(Reverse<u32>, u64)>::new();
    let threshold = |kept: &BinaryHeap<(Reverse<u32>, u64)>| {
        kept.peek().filter(|_| kept.len() >= limit).map_or(f32::MIN, |(Reverse(score), _)| f32::from_bits(*score))
    };
    for segment in searcher.segment_readers() {
        let (ids, documents) = (segment.fast_fields().u64("id")?, segment.fast_fields().u64("document")?);
        weight.for_each_pruning(threshold(&kept), segment, &mut |entry, score| {
            let is_allowed = |allowed: &DocumentSet| documents.first(entry).is_some_and(|id| allowed.contains(id));
            if !segment.is_deleted(entry) && allowed.is_none_or(is_allowed) {
                kept.extend(ids.first(entry).map(|id| (Reverse(score.to_bits()), id)));
                if kept.len() > limit {
                    kept.pop();
                }
            }
            threshold(&kept)
        })?;
    }
    Ok(kept.into_sorted_vec().into_iter().map(|(Reverse(score), id)| (id, f32::from_bits(score))).collect())
}

/// The fields are added in the order of their constants.
fn schema() -> Schema {
    let indexing =
        TextFieldIndexing::default().set_tokenizer("whitespace").set_index_option(IndexRecordOption::WithFreqs);
    let terms = TextOptions::default().set_indexing_options(indexing);
    let mut schema = Schema::builder();
    schema.add_u64_field("id", INDEXED | FAST);
    schema.add_u64_field("document", INDEXED | FAST);
    schema.add_text_field("knowledge", STRING);
    schema.add_text_field("title", terms.clone());
    schema.add_text_field("text", terms);
    let presence = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
    let presence = TextOptions::default().set_indexing_options(presence);
    schema.add_text_field("words", presence.clone());
    schema.add_text_field("language", presence);
    schema.build()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::index::record::tests::{change, open};

    fn files(dir: &Path) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    }

    #[test]
    fn a_commit_that_another_process_left_unfinished_is_made_again() {
        let data = tempfile::tempdir().unwrap();
        let (record, mut random) = (open(&data.path().join("record")), fastrand::Rng::with_seed(1));
        let survivor = KeywordIndex::open(data.path(), &record).unwrap();
        let mut left_deletions = 0;
        for _ in 0..15 {
            (0..10).for_each(|_| change(&record, &mut random));
            let before = files(&survivor.dir);
            let killed = KeywordIndex::open(data.path(), &record).unwrap();
            killed.follow(&record).unwrap();

            // A commit writes its files, then replaces `meta.json`, then removes old files. Undo the last two steps.
            for (path, bytes) in before.iter().filter(|(path, _)| path.ends_with("meta.json") || !path.exists()) {
                fs::write(path, bytes).unwrap();
            }
            let left = files(&survivor.dir).into_iter().filter(|file| !before.contains(file));
            left_deletions += left.filter(|(path, _)| path.extension().is_some_and(|ending| ending == "del")).count();

            survivor.follow(&record).unwrap();
            assert_eq!(survivor.reader().searcher().num_docs(), killed.reader().searcher().num_docs());
        }
        assert!(left_deletions > 0, "only a file of deletions gets the same name again");
    }
}
