//! The questions that ended `not_found` or `partial`, grouped by similarity.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
    num::NonZeroU32,
    sync::Mutex,
    time::Duration,
};

use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    clock::unix_now,
    index::{Gap, Language, analysis::query_terms},
    report::{Degraded, Outcome, Report},
    retrieval::Vectors,
    sync::lock,
    text::{clip, single_line},
};

const MAX_QUESTION_BYTES: usize = 500;
/// The most questions that wait to be saved. Later ones are dropped while the record cannot be written.
const MAX_UNSAVED: usize = 1000;
const MAX_TERMS: usize = 32;
const MAX_GROUPS: usize = 300;
const MAX_WORDINGS: usize = 10;
/// A term that leads more groups than this says little, and would make grouping slow.
const MAX_GROUPS_OF_TERM: usize = 200;
/// Two questions are alike if they share this much of their terms, or have this similarity of meaning.
const SHARED_TERMS: f32 = 0.6;
const SAME_MEANING: f32 = 0.7;
const EMBEDDING_TIME: Duration = Duration::from_secs(20);

/// Collects questions until the upkeep saves them.
pub(crate) struct Gaps {
    days: Option<NonZeroU32>,
    unsaved: Mutex<Vec<Gap>>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Group {
    /// The commonest wording.
    pub question: String,
    pub count: usize,
    pub not_found: usize,
    pub partial: usize,
    pub last_asked_at: u64,
    pub knowledge: BTreeSet<String>,
    /// Its other wordings, commonest first.
    pub also_asked: Vec<String>,
}

impl Gaps {
    pub(crate) fn new(days: Option<NonZeroU32>) -> Self {
        Self { days, unsaved: Mutex::default() }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.days.is_some()
    }

    pub(crate) fn note(&self, question: &str, model: &str, knowledge: &[String], report: &Report) {
        // A search that failed says nothing of what the documents lack.
        let is_gap = matches!(report.outcome, Outcome::NotFound | Outcome::Partial)
            && !report.degraded.contains(&Degraded::Retrieval);
        let question = single_line(clip(question, MAX_QUESTION_BYTES));
        let Some(days) = self.days.filter(|_| is_gap && !question.is_empty()) else { return };
        let (asked_at, outcome) = (unix_now(), report.outcome.name().into());
        let (model, expires_at) = (clip(model, 256).into(), asked_at + u64::from(days.get()) * 86_400);
        self.keep([Gap { question, outcome, model, knowledge: knowledge.into(), asked_at, expires_at }]);
    }

    /// Hands the new questions to `store`. If it fails, they wait for the next call.
    pub(crate) async fn save<E>(&self, store: impl AsyncFnOnce(Vec<Gap>) -> Result<(), E>) -> Result<(), E> {
        let new = std::mem::take(&mut *lock(&self.unsaved));
        if new.is_empty() { Ok(()) } else { store(new.clone()).await.inspect_err(|_| self.keep(new)) }
    }

    fn keep(&self, gaps: impl IntoIterator<Item = Gap>) {
        let mut unsaved = lock(&self.unsaved);
        unsaved.extend(gaps);
        unsaved.truncate(MAX_UNSAVED);
    }
}

/// The most frequent groups by their words. Each question joins the first whose commonest wording it is like.
pub(crate) fn group(gaps: Vec<Gap>) -> Vec<Group> {
    let mut wordings: IndexMap<String, Group> = IndexMap::new();
    for gap in gaps {
        let key = gap.question.to_lowercase();
        let own = Group::of(gap);
        match wordings.get_mut(&key) {
            Some(same) => same.count_in(own),
            None => _ = wordings.insert(key, own),
        }
    }
    wordings.sort_by_key(|_, wording| Reverse(wording.count));
    let (mut groups, mut sizes) = (Vec::<Group>::new(), Vec::new());
    let mut groups_of: HashMap<String, Vec<usize>> = HashMap::new();
    for wording in wordings.into_values() {
        let language = Language::of(&wording.question).unwrap_or(Language::ENGLISH);
        let terms = query_terms(&wording.question, &[language], MAX_TERMS);
        let terms: BTreeSet<_> = terms.iter().filter_map(|term| term.forms.first().cloned()).collect();
        let mut shared: HashMap<usize, usize> = HashMap::new();
        terms
            .iter()
            .filter_map(|term| groups_of.get(term))
            .flatten()
            .for_each(|&at| *shared.entry(at).or_default() += 1);
        let is_alike =
            |(at, shared): &(usize, usize)| *shared as f32 >= SHARED_TERMS * (sizes[*at] + terms.len() - shared) as f32;
        match shared.into_iter().filter(is_alike).map(|(at, _)| at).min() {
            Some(at) => groups[at].join(wording),
            None => {
                sizes.push(terms.len());
                for term in terms {
                    let led = groups_of.entry(term).or_default();
                    led.extend((led.len() < MAX_GROUPS_OF_TERM).then_some(groups.len()));
                }
                groups.push(wording);
            }
        }
    }
    ranked(groups)
}

/// Joins the groups that ask the same in other words, if there is an embedding model.
pub(crate) async fn join_paraphrases(groups: Vec<Group>, vectors: Option<&Vectors>) -> Vec<Group> {
    let Some(vectors) = vectors else { return groups };
    let questions: Vec<_> = groups.iter().map(|group| group.question.clone()).collect();
    let Some(likenesses) = vectors.likenesses(&questions, EMBEDDING_TIME).await else { return groups };
    let mut joined: Vec<(usize, Group)> = Vec::new();
    for ((at, group), likeness) in groups.into_iter().enumerate().zip(likenesses) {
        match joined.iter_mut().find(|(leader, _)| likeness[*leader] >= SAME_MEANING) {
            Some((_, alike)) => alike.join(group),
            None => joined.push((at, group)),
        }
    }
    ranked(joined.into_iter().map(|(_, group)| group).collect())
}

fn ranked(mut groups: Vec<Group>) -> Vec<Group> {
    groups.sort_by_key(|group| Reverse((group.count, group.last_asked_at)));
    groups.truncate(MAX_GROUPS);
    groups
}

impl Group {
    fn of(Gap { question, outcome, knowledge, asked_at, .. }: Gap) -> Self {
        let (partial, knowledge) = (usize::from(outcome == Outcome::Partial.name()), knowledge.into_iter().collect());
        Self {
            question,
            count: 1,
            not_found: 1 - partial,
            partial,
            last_asked_at: asked_at,
            knowledge,
            also_asked: Vec::new(),
        }
    }

    fn count_in(&mut self, other: Self) {
        self.count += other.count;
        self.not_found += other.not_found;
        self.partial += other.partial;
        self.last_asked_at = self.last_asked_at.max(other.last_asked_at);
        self.knowledge.extend(other.knowledge);
    }

    fn join(&mut self, mut other: Self) {
        self.also_asked.push(std::mem::take(&mut other.question));
        self.also_asked.append(&mut other.also_asked);
        self.also_asked.truncate(MAX_WORDINGS);
        self.count_in(other);
    }
}
