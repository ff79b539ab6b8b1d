//! The ways of answering that `eval answers` compares. Each is the user's profile with a few settings changed.

use serde::{Deserialize, Serialize};

use crate::config::{Profile, Trigger, Upfront};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mode {
    /// No retrieval
    Plain,
    /// One search before the answer, for `top_k` passages
    OneShot,
    /// One search for as many passages as the mid-stream modes may collect
    OneShotBudget,
    /// The model searches by tool call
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
    /// The profile as it is
    Defaults,
    /// The profile with self-refinement: its own `max_refinements`, or else 1
    Refine,
}

impl Mode {
    pub(crate) fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self).map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub(super) fn profile(self, base: &Profile) -> Profile {
        let with =
            |triggers: &[Trigger]| Profile { triggers: Some(triggers.into()), max_refinements: 0, ..base.clone() };
        let one_shot = |top_k| Profile { upfront: Upfront::Always, top_k, ..with(&[]) };
        match self {
            Self::Plain | Self::Tool => Profile { enabled: false, ..base.clone() },
            Self::OneShot => one_shot(base.top_k),
            Self::OneShotBudget => one_shot(passage_budget(base)),
            Self::Tag => with(&[Trigger::Tag]),
            Self::Confidence => with(&[Trigger::Confidence]),
            Self::Ungrounded => with(&[Trigger::Ungrounded]),
            Self::Keyword => with(&[Trigger::Keyword]),
            Self::NoLogprobs => with(&[Trigger::Tag, Trigger::Ungrounded, Trigger::Keyword]),
            Self::Defaults => base.clone(),
            Self::Refine => Profile { max_refinements: base.max_refinements.max(1), ..base.clone() },
        }
    }
}

/// The most passages that a turn of this profile can put in its prompt.
pub(super) fn passage_budget(profile: &Profile) -> usize {
    let upfront = if profile.upfront == Upfront::Never { 0 } else { profile.top_k };
    (upfront + profile.max_splices * profile.splice_top_k).clamp(1, profile.max_passages)
}
