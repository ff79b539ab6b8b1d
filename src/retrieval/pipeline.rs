//! One search: correct the spelling → rank for each query → fuse the rankings → choose the passages.

use std::{cell::RefCell, collections::BTreeSet, sync::Arc, time::Instant};

use futures::{FutureExt, future::try_join_all};

use super::{
    Query, Results, Retriever, catalogue,
    choice::{Chooser, Chosen},
    fusion::{Candidate, SPARE_CANDIDATES},
    ranking::{Ranker, Ranking},
    subqueries,
};
use crate::{
    index::{Language, Store, StoreError},
    metrics::Stage,
    query::{Intent, Purpose},
    report::{Considered, Degraded, LeftOut},
    text::clip,
};

const EXCERPT_BYTES: usize = 200;

impl Retriever {
    pub(super) async fn run(&self, query: &Query) -> Result<Results, StoreError> {
        if let Purpose::Evidence { intent, tokens } = query.lookup.purpose
            && (intent == Intent::Catalogue || query.lookup.text.is_empty())
        {
            let (query, outside) = (query.clone(), self.outside.keys().cloned().collect::<Vec<_>>());
            let searched = query.knowledge.clone();
            let list = move |store: &Store| catalogue::read(&store.record, &query, &outside, intent, tokens);
            return Ok(Results::new(self.store.search(list).await?, searched, BTreeSet::new()));
        }
        // For all calls to other servers together, so that the local result is not lost with theirs.
        let deadline = Instant::now() + self.settings.timeout_ms.duration() * 3 / 4;
        let (texts, languages) = self.corrected_texts(query).await?;
        let vectors = async {
            match &self.vectors {
                // Half the time, so that a stalled embedder still leaves a keyword result.
                Some(vectors) => vectors.embed_queries(&texts, self.settings.timeout_ms.duration() / 2).await,
                None => Ok(vec![None; texts.len()]),
            }
        };
        let vectors = vectors.boxed().shared();
        let rank = |(index, text)| {
            let vector = vectors.clone().map(move |all| all.map(|mut all| all.swap_remove(index))).boxed().shared();
            Ranker::new(self, query, text, &languages, vector, deadline).rank(index == 0)
        };
        let rankings = try_join_all(texts.iter().map(String::as_str).enumerate().map(rank)).await?;

        let degraded = rankings.iter().flat_map(|ranking| &ranking.degraded).copied().collect();
        let was_searched = |name: &&String| rankings.iter().any(|ranking| ranking.searched.contains(name));
        let searched = query.knowledge.iter().filter(was_searched).cloned().collect();
        let (query, settings, language) = (query.clone(), self.settings, languages.first().copied());
        let choose = move |store: &Store| {
            let Some(Ranking { candidates, scorer, .. }) = subqueries::fuse(&store.record, rankings, &query.lookup)?
            else {
                return Ok(Results::default());
            };
            let chooser = Chooser {
                record: &store.record,
                settings,
                query: &query,
                scorer: &scorer,
                language,
                left_out: RefCell::default(),
            };
            let (chosen, candidates) = chooser.choose(candidates)?;
            let reported = candidates.into_iter().take(query.lookup.limit + SPARE_CANDIDATES);
            let candidates =
                reported.map(|candidate| describe(chooser.reason(&candidate, &chosen.sources), candidate)).collect();
            Ok(Results { candidates, ..Results::new(chosen, searched, degraded) })
        };
        self.store.search(choose).await
    }

    /// The main query and the subqueries with their typos corrected, and the languages of the documents.
    async fn corrected_texts(&self, query: &Query) -> Result<(Vec<String>, Vec<Language>), StoreError> {
        let (lookup, knowledge, vectors) = (query.lookup.clone(), query.knowledge.clone(), self.vectors.clone());
        // Spelling is not corrected for an outside source, since the local vocabulary lacks its words.
        let corrects = !self.asks_outside(&knowledge);
        let correct = move |store: &Store| {
            let _stage = Stage::start("spelling");
            let vocabulary = store.keyword.vocabulary(&knowledge)?;
            let is_word = |word: &str| !corrects || vectors.as_ref().is_some_and(|vectors| vectors.knows(word));
            let texts = [&lookup.text].into_iter().chain(lookup.subqueries.iter().map(|subquery| &subquery.text));
            let texts = texts.map(|text| vocabulary.correct(text, is_word)).collect::<Result<_, _>>()?;
            Ok((texts, vocabulary.languages))
        };
        self.store.search(correct).await
    }
}

impl Results {
    fn new(Chosen { sources, assessment }: Chosen, searched: Vec<String>, degraded: BTreeSet<Degraded>) -> Self {
        let ids = sources.iter().map(|source| (source.passage, source.covers.clone())).collect();
        Self { sources, ids, assessment, searched, candidates: Arc::default(), degraded }
    }
}

fn describe(left_out: Option<LeftOut>, Candidate { stored, rank, relevance, signals, .. }: Candidate) -> Considered {
    let start = clip(&stored.passage.text, EXCERPT_BYTES);
    Considered {
        excerpt: format!("{start}{}", if start.len() < stored.passage.text.len() { "…" } else { "" }),
        passage: stored.id,
        knowledge: stored.knowledge,
        document: stored.name,
        title: stored.title,
        headings: stored.passage.headings,
        page: stored.passage.page,
        signals,
        fused: rank,
        relevance,
        left_out,
    }
}
