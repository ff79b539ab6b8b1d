//! Weighs what the rules found against the entailment model's answer.

use super::{
    amounts::Finding,
    comparison::{Change, Comparison},
};
use crate::{
    fitted::fitted,
    report::{Entailment, Verdict},
};

// Fitted on RAGTruth's question-answering rows with an even `source_id`. `benches/fit.py check` fits them again.
fitted! {
    /// The share of new words from which a claim is unsupported: by the rules alone, if the model finds it neutral,
    /// and even if the model finds it entailed.
    NEW_BY_RULES = 0.35;
    NEW_IF_NEUTRAL = 0.4;
    NEW_IF_ENTAILED = 0.5;
    /// A clause of this many new words is unsupported, unless the model finds the claim plausible.
    ADDITION = 2.0;
    /// From this share of new words, a claim with an entailment below `REMOTE` is neither cited nor flagged.
    NEW_IF_REMOTE = 0.2;
    REMOTE = 0.02;
    /// From these probabilities of entailment, the model finds a claim entailed, or at least plausible.
    ENTAILED = 0.5;
    PLAUSIBLE = 0.05;
    /// From this probability of contradiction it objects, and from the second it is sure of either answer.
    CONTRADICTED = 0.8;
    CERTAIN = 0.95;
    /// The model also calls sentences on different subjects a contradiction. So its answer decides alone only if the
    /// reference sentence lacks no more than this share of the claim.
    SAME_SUBJECT = 0.35;
    /// A claim is scattered if its nearest sentence lacks over this share of it, counting two words more. Each further
    /// reference that it needs adds a step, and the model's entailment takes one off. Also fitted on 110 answers of
    /// MTRAG-UN.
    SCATTERED = 0.45;
    SCATTER_STEP = 0.1;
}

/// Whether so few of the claim's words are known that it may be in another language.
pub(super) fn is_mostly_new(found: &Comparison) -> bool {
    found.beyond_nearest > 0.5 * found.size
}

pub(super) fn by_chat_model(Entailment { entailed, contradicted, .. }: Entailment) -> Verdict {
    if contradicted > entailed { Verdict::Contradicted } else { supported_if(entailed >= *ENTAILED) }
}

/// A small model guesses unless it knows both languages, so it may support or doubt a claim but not contradict it.
pub(super) fn across_languages(has_figures: bool, entailment: Option<Entailment>) -> Verdict {
    match entailment {
        Some(Entailment { contradicted, .. }) if contradicted >= *CONTRADICTED => Verdict::Unchecked,
        Some(Entailment { entailed, .. }) if entailed >= *CERTAIN => Verdict::Supported,
        _ if has_figures => Verdict::Supported,
        _ => Verdict::Unchecked,
    }
}

pub(super) fn by_words(found: &Comparison, entailment: Option<Entailment>) -> Verdict {
    match entailment.map_or_else(|| by_rules(found), |entailment| with_model(found, entailment)) {
        // A conclusion rewords several sentences, so new words do not show that it is unsupported.
        Verdict::Unsupported if found.is_conclusion && found.new_names == 0 && found.amounts.is_none() => {
            Verdict::Unchecked
        }
        Verdict::Supported if is_scattered(found, entailment) => Verdict::Unchecked,
        verdict => verdict,
    }
}

fn by_rules(found: &Comparison) -> Verdict {
    let is_new = found.new_names > 0 || found.addition >= *ADDITION || found.new_share() >= *NEW_BY_RULES;
    match found.change {
        Some(Change::Reversal | Change::Name) => Verdict::Contradicted,
        _ if is_new || matches!(found.amounts, Some(Finding::Elsewhere(_))) => Verdict::Unsupported,
        // The rules cannot tell a synonym from another fact.
        Some(_) => Verdict::Unchecked,
        None if is_half_new(found) => Verdict::Unchecked,
        None => Verdict::Supported,
    }
}

fn with_model(found: &Comparison, Entailment { entailed, contradicted, .. }: Entailment) -> Verdict {
    if entailed >= *ENTAILED && found.change != Some(Change::Name) {
        return supported_if(found.new_share() < *NEW_IF_ENTAILED && found.new_names == 0);
    }
    // The model does not know that three weeks are 21 days.
    let is_restated = matches!(found.amounts, Some(Finding::Restated(_)));
    let objects = contradicted >= *CONTRADICTED && !is_restated;
    let is_near = found.nearest.len() == 1 && found.beyond_first <= *SAME_SUBJECT * found.size;
    let is_contradicted = match found.change {
        Some(Change::Name) => entailed < *ENTAILED,
        Some(Change::Reversal) => contradicted >= *ENTAILED || entailed < *REMOTE,
        Some(_) => objects,
        // A claim must have a word that its nearest sentence lacks, or there would be nothing to repair.
        None => objects && contradicted >= *CERTAIN && is_near && found.beyond_first > 0.0,
    };
    let is_invented = found.addition >= *ADDITION && entailed < *PLAUSIBLE;
    let is_misplaced = matches!(found.amounts, Some(Finding::Elsewhere(_))) && entailed < *PLAUSIBLE;
    let is_remote = (entailed < *REMOTE && found.new_share() >= *NEW_IF_REMOTE && !is_restated)
        || (entailed < *PLAUSIBLE && is_half_new(found));
    // Long passages have most words somewhere, so finding the claim's words across several sentences is no support.
    let is_patchwork = entailed < *REMOTE && 2.0 * found.beyond_first >= found.size && found.nearest.len() > 1;
    if is_contradicted {
        Verdict::Contradicted
    } else if found.new_names > 0 || is_invented || is_misplaced || found.new_share() >= *NEW_IF_NEUTRAL {
        Verdict::Unsupported
    } else if (contradicted >= *ENTAILED && !is_restated)
        || (found.change.is_some() && entailed < *PLAUSIBLE)
        || is_remote
        || is_patchwork
        || found.change == Some(Change::Reversal)
        || (found.change == Some(Change::Name) && entailed < *CERTAIN)
    {
        Verdict::Unchecked
    } else {
        Verdict::Supported
    }
}

/// Passages on a claim's subject have most of its words somewhere, and the model often takes that for entailment.
fn is_scattered(found: &Comparison, entailment: Option<Entailment>) -> bool {
    let is_entailed = entailment.is_some_and(|entailment| entailment.entailed >= *ENTAILED);
    // An answer may well join two facts, but then it adds no word to them.
    let is_joined = found.beyond_nearest < 1.0 && (is_entailed || found.amounts.is_some());
    let steps = found.references.saturating_sub(1) as f32 - f32::from(is_entailed);
    !is_joined && found.beyond_first / (found.size + 2.0) + *SCATTER_STEP * steps > *SCATTERED
}

/// A short claim can be half new with few new words. A figure that a reference gives makes up for them.
fn is_half_new(found: &Comparison) -> bool {
    found.amounts.is_none() && 2.0 * found.beyond_references >= found.size
}

fn supported_if(holds: bool) -> Verdict {
    if holds { Verdict::Supported } else { Verdict::Unsupported }
}
