//! Chooses among the ranked candidates: gate → mentions → editions → duplicates → packing, or reading a whole.

use std::{cell::RefCell, collections::HashMap};

use super::{
    Query, duplicates, editions,
    fusion::{Candidate, Scorer, best_relevance},
    mentions,
    packing::{Budget, Packer},
    reading,
};
use crate::{
    config::Search,
    fitted::fitted,
    index::{Language, Record, StoreError},
    metrics::Stage,
    query::{Intent, Purpose, Role},
    report::{Assessment, Coverage, LeftOut, Source},
};

// Fitted on E-Manual, MTRAG-UN, ASQA, RGB and the handbook set. `benches/fit.py evidence` fits them again.
fitted! {
    /// If the best relevance is below this, nothing seems to be about the request.
    UNRELATED = 0.2;
    /// Without a match of this relevance, the search is weak.
    GOOD = 0.3;
    /// A match with less than this share of the first one's rank is not worth its tokens.
    RANK_FLOOR = 0.3;
}

/// What a request gets when nothing seems to be about it: this part of the budget, and this many passages.
const UNRELATED_PART: usize = 4;
const UNRELATED_PASSAGES: usize = 2;
/// A question in another language than most documents is understood if a passage has this share of its words.
const FOREIGN_SHARE: f32 = 0.5;
const MAX_FOLLOW_UP_TERMS: usize = 4;
/// A match with this share of the best one's relevance is as good.
const AS_GOOD: f32 = 0.9;

#[derive(Debug, Default)]
pub(super) struct Chosen {
    pub sources: Vec<Source>,
    pub assessment: Assessment,
}

pub(super) struct Chooser<'a> {
    pub record: &'a Record,
    pub settings: Search,
    pub query: &'a Query,
    pub scorer: &'a Scorer,
    /// That of most of the documents.
    pub language: Option<Language>,
    /// By passage id, the first rule that each candidate failed.
    pub left_out: RefCell<HashMap<u64, LeftOut>>,
}

impl Chooser<'_> {
    /// Also gives the candidates back in their final order, those that the gate refused last.
    pub(super) fn choose(&self, candidates: Vec<Candidate>) -> Result<(Chosen, Vec<Candidate>), StoreError> {
        let Self { record, settings, query, scorer, .. } = *self;
        let allowed = query.documents.as_ref();
        let asked = query.min_relevance.map(|thousandths| f32::from(thousandths) / 1000.0);
        let gate = asked.unwrap_or(match query.lookup.purpose {
            Purpose::Evidence { .. } => settings.min_relevance.unwrap_or(0.0),
            Purpose::Matches | Purpose::More { .. } => settings.gate(),
        });
        let (mut candidates, refused): (Vec<_>, Vec<_>) =
            candidates.into_iter().partition(|c| self.passes(c, c.relevance >= gate, LeftOut::Gate));
        if settings.follow_mentions {
            let _stage = Stage::start("mentions");
            mentions::follow(record, &mut candidates, scorer, allowed)?;
        }
        editions::order(record, &mut candidates, scorer, allowed)?;
        // A mention or a successor passes the configured gate with its parent.
        // A caller's threshold holds for every score.
        candidates.retain(|candidate| asked.is_none_or(|least| candidate.relevance >= least));

        let _stage = Stage::start("widen");
        let budget =
            Budget { passages: query.lookup.limit, tokens: query.tokens(), passage_tokens: query.passage_tokens };
        let chosen = match query.lookup.purpose {
            Purpose::Matches => self.pack(candidates.iter().collect(), budget)?,
            Purpose::More { is_doubt, .. } => self.more(&candidates, is_doubt, budget)?,
            Purpose::Evidence { intent, .. } => self.evidence(&candidates, intent, budget)?,
        };
        candidates.extend(refused);
        Ok((chosen, candidates))
    }

    /// Why a candidate is not among the chosen `sources`, or `None` if it is.
    pub(super) fn reason(&self, candidate: &Candidate, sources: &[Source]) -> Option<LeftOut> {
        let id = candidate.stored.id;
        match self.left_out.borrow().get(&id) {
            _ if sources.iter().any(|source| source.passage == id || source.covers.contains(&id)) => None,
            _ if self.is_known(candidate) => Some(LeftOut::Known),
            Some(&reason) => Some(reason),
            None => Some(if candidate.edition.is_replaced { LeftOut::Replaced } else { LeftOut::NoRoom }),
        }
    }

    /// Gives `passes` back, and notes the reason if it is false.
    fn passes(&self, candidate: &Candidate, passes: bool, reason: LeftOut) -> bool {
        if !passes {
            self.left_out.borrow_mut().entry(candidate.stored.id).or_insert(reason);
        }
        passes
    }

    fn is_known(&self, candidate: &Candidate) -> bool {
        self.query.known().iter().any(|ids| ids.contains(&candidate.stored.id))
    }

    fn distinct<'c>(&self, candidates: Vec<&'c Candidate>) -> Vec<&'c Candidate> {
        let kept = duplicates::thin(candidates.iter().copied(), &self.scorer.weights);
        for candidate in candidates {
            self.passes(candidate, kept.iter().any(|kept| kept.stored.id == candidate.stored.id), LeftOut::Copy);
        }
        kept
    }

    fn pack(&self, candidates: Vec<&Candidate>, budget: Budget) -> Result<Chosen, StoreError> {
        let sources = Packer::new(self.record, &self.scorer.weights, budget, self.query.known()).fill(&candidates)?;
        Ok(Chosen { sources, assessment: Assessment::default() })
    }

    /// Chooses passages for a search in mid-answer. One that matches worse than the prompt's starts no leg, but may
    /// still support the doubted sentence.
    fn more(&self, candidates: &[Candidate], is_doubt: bool, budget: Budget) -> Result<Chosen, StoreError> {
        let better = self.news(candidates, is_doubt);
        let is_weak = is_doubt && better.is_empty();
        let chosen = self.pack(if is_weak { self.news(candidates, false) } else { better }, budget)?;
        Ok(Chosen { assessment: Assessment { is_weak, ..Assessment::default() }, ..chosen })
    }

    /// The candidates that tell the prompt something new.
    fn news<'c>(&self, candidates: &'c [Candidate], must_beat_known: bool) -> Vec<&'c Candidate> {
        let (known, new): (Vec<_>, Vec<_>) = candidates.iter().partition(|c| self.is_known(c));
        let least = known.iter().filter(|_| must_beat_known).map(|known| known.relevance).fold(0.0, f32::max);
        let current = new.into_iter().filter(|new| !new.edition.is_replaced);
        let better = current.filter(|new| self.passes(new, new.relevance >= least, LeftOut::NoBetter));
        let mut distinct = self.distinct(known.into_iter().chain(better).collect());
        distinct.retain(|candidate| !self.is_known(candidate));
        distinct
    }

    fn evidence(&self, candidates: &[Candidate], intent: Intent, mut budget: Budget) -> Result<Chosen, StoreError> {
        let weights = &self.scorer.weights;
        let mut assessment = self.assess(candidates);
        if intent != Intent::Answer
            && let Some((mut sources, coverage)) =
                reading::read_named(self.record, candidates, weights, intent, budget)?
        {
            candidates.iter().for_each(|candidate| _ = self.passes(candidate, false, LeftOut::Whole));
            if intent == Intent::List {
                sources.extend(self.further_items(candidates, &sources, budget)?);
            }
            return Ok(Chosen { sources, assessment: Assessment { coverage, ..Assessment::default() } });
        }
        assessment.coverage = if intent == Intent::Answer { Coverage::Matches } else { Coverage::Part };
        // A gate that was set explicitly overrides the rules for unrelated requests.
        let is_gated = self.query.min_relevance.is_some() || self.settings.min_relevance.is_some();
        let best = best_relevance(candidates);
        let is_unrelated = best < *UNRELATED && !self.leans_on_history();
        if let Some(tokens) = budget.tokens.as_mut().filter(|_| !is_gated) {
            if is_unrelated {
                (*tokens, budget.passages) = (*tokens / UNRELATED_PART, budget.passages.min(UNRELATED_PASSAGES));
            } else if assessment.is_weak && assessment.language.is_some() {
                // Half the budget is kept for the translated query that the model will be asked to write.
                *tokens /= 2;
            }
        }
        let floor = candidates.first().map_or(0.0, |first| first.rank.min(1.0)) * *RANK_FLOOR;
        // A small model quotes a replaced passage whatever its label says, so it gets only the room that is left over.
        let (replaced, current): (Vec<_>, Vec<_>) = candidates.iter().partition(|c| c.edition.is_replaced);
        let is_worth_tokens =
            |c: &&Candidate| self.passes(c, c.rank >= floor || budget.tokens.is_none(), LeftOut::LowRank);
        let worth_tokens = current.into_iter().filter(is_worth_tokens).chain(replaced).collect();
        Ok(Chosen { assessment, ..self.pack(self.distinct(worth_tokens), budget)? })
    }

    /// Other documents may have items of a list too, so their best matches get what is left of the budget.
    fn further_items(
        &self,
        candidates: &[Candidate],
        read: &[Source],
        budget: Budget,
    ) -> Result<Vec<Source>, StoreError> {
        let spent: usize = read.iter().map(Source::tokens).sum();
        let tokens = budget.tokens.map(|tokens| tokens.saturating_sub(spent));
        let least = best_relevance(candidates) * AS_GOOD;
        let is_elsewhere = |c: &&Candidate| read.iter().all(|source| source.document != c.stored.name);
        let others = candidates.iter().filter(|c| c.relevance >= least && !c.edition.is_replaced).filter(is_elsewhere);
        Ok(self.pack(others.collect(), Budget { passages: budget.passages - read.len(), tokens, ..budget })?.sources)
    }

    /// Whether the message depends on earlier turns. A short follow-up may match nothing, and still be about the
    /// documents.
    fn leans_on_history(&self) -> bool {
        let has_history = self.query.lookup.subqueries.iter().any(|subquery| subquery.role == Role::FollowUp);
        has_history && self.scorer.weights.len() <= MAX_FOLLOW_UP_TERMS
    }

    fn assess(&self, candidates: &[Candidate]) -> Assessment {
        let asked = Language::of(&self.query.lookup.text);
        let foreign = self.language.filter(|&most| asked.is_some_and(|asked| asked != most));
        // An embedder that does not know a language finds all its texts alike, so there only words count.
        let shares_words =
            |candidate: &Candidate| self.scorer.weights.overlap_of(&candidate.stored).share >= FOREIGN_SHARE;
        let is_good = |candidate: &Candidate| {
            candidate.relevance >= *GOOD
                && (foreign.is_none()
                    || Language::of(&candidate.stored.passage.text) != asked
                    || shares_words(candidate))
        };
        let is_weak = !candidates.iter().any(is_good) && !self.leans_on_history();
        Assessment { is_weak, language: foreign.map(|most| most.name().into()), coverage: Coverage::Matches }
    }
}
