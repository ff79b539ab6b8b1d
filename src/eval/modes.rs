//! The ways of answering that `eval answers` compares. All but `plain-rag`, `defaults` and `strict` start
//! from the user's settings.

use serde::{Deserialize, Serialize};

use crate::config::{Grounding, Profile, Search, Trigger, Upfront};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    /// No retrieval
    Plain,
    /// The shipped search and the profile's `evidence_tokens`, with no gate, mentions, triggers or check
    PlainRag,
    /// The profile's up-front search alone
    OneShot,
    /// One search for as many passages as the mid-stream modes may collect
    OneShotBudget,
    /// The `tool` trigger alone
    Tool,
    /// The `tag` trigger alone
    Tag,
    /// The `confidence` trigger alone
    Confidence,
    /// The `ungrounded` trigger alone
    Ungrounded,
    /// The `keyword` trigger alone
    Keyword,
    /// The three triggers that need no logprobs
    NoLogprobs,
    /// The shipped defaults, with the profile's model and `evidence_tokens`
    Defaults,
    /// The shipped defaults with `grounding = "strict"`
    Strict,
    /// The profile as it is
    Profile,
    /// The profile with self-refinement: its own `max_refinements`, or else 1
    Refine,
}

impl Mode {
    pub(crate) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub(super) fn profile(self, base: &Profile) -> Profile {
        let with = |triggers: &[Trigger]| Profile {
            triggers: Some(triggers.into()),
            grounding: None,
            max_refinements: 0,
            ..base.clone()
        };
        let one_shot = |top_k| Profile { upfront: Upfront::Always, top_k, ..with(&[]) };
        let Profile { upstream, model, knowledge, evidence_tokens, .. } = base.clone();
        let shipped = Profile { upstream, model, knowledge, evidence_tokens, ..Profile::default() };
        match self {
            Self::Plain => Profile { enabled: false, ..base.clone() },
            Self::PlainRag => Profile { triggers: Some(Vec::new()), grounding: Some(Grounding::Off), ..shipped },
            Self::OneShot => one_shot(base.top_k),
            Self::OneShotBudget => Profile { evidence_tokens: None, ..one_shot(Some(passage_budget(base))) },
            Self::Tool => with(&[Trigger::Tool]),
            Self::Tag => with(&[Trigger::Tag]),
            Self::Confidence => with(&[Trigger::Confidence]),
            Self::Ungrounded => with(&[Trigger::Ungrounded]),
            Self::Keyword => with(&[Trigger::Keyword]),
            Self::NoLogprobs => with(&[Trigger::Tag, Trigger::Ungrounded, Trigger::Keyword]),
            Self::Defaults => shipped,
            Self::Strict => Profile { grounding: Some(Grounding::Strict), ..shipped },
            Self::Profile => base.clone(),
            Self::Refine => Profile { max_refinements: base.max_refinements.max(1), ..base.clone() },
        }
    }

    /// The time-out stays the user's in every mode, since it is about the machine.
    pub(super) fn search(self, own: Search) -> Search {
        let shipped = Search { timeout_ms: own.timeout_ms, ..Search::default() };
        match self {
            Self::PlainRag => Search { min_relevance: Some(0.0), follow_mentions: false, ..shipped },
            Self::Defaults | Self::Strict => shipped,
            _ => own,
        }
    }
}

/// The most passages that a turn of this profile can put in its prompt.
fn passage_budget(profile: &Profile) -> usize {
    let upfront = if profile.upfront == Upfront::Never { 0 } else { profile.evidence().0 };
    (upfront + profile.splices() * profile.splice_top_k).clamp(1, profile.max_passages)
}
