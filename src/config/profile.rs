//! A model name that clients ask for, and how its turns behave.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::filter::Filter;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Profile {
    /// May be left out when there is only one upstream.
    pub upstream: Option<String>,
    /// The upstream's name for the model; the client's name if left out.
    pub model: Option<String>,
    /// Takes over when the upstream is down or overloaded.
    pub fallback: Option<ModelAt>,
    pub enabled: bool,
    pub knowledge: Vec<String>,
    /// Searched only when a request names them. `*` stands for every knowledge base in the store.
    pub optional_knowledge: Vec<String>,
    pub filters: Option<Arc<Filter>>,
    /// Whether each query goes only to the knowledge bases that are likely to hold its answer.
    pub route: bool,
    /// Whether earlier turns complete queries and score results.
    pub memory: bool,
    /// Writes a summary of the conversation for the working memory.
    pub summariser: Option<ModelAt>,
    pub upfront: Upfront,
    /// Left out, it means `tag`, and `confidence` for as long as the upstream gives logprobs.
    pub triggers: Option<Vec<Trigger>>,
    /// Left out, it is `repair`, or `cite` if `triggers` is given.
    pub grounding: Option<Grounding>,
    /// The reply when `strict` has nothing to send. Left out, it is in the question's language.
    pub not_found: Option<String>,
    pub citations: CitationStyle,
    /// If it is set, it is also the most that a request can ask for.
    pub max_splices: Option<usize>,
    /// The budget of the up-front passages. Left out, it is the default one unless `top_k` is set.
    pub evidence_tokens: Option<usize>,
    pub top_k: Option<usize>,
    pub splice_top_k: usize,
    pub max_passages: usize,
    pub passage_tokens: usize,
    /// Replaces the text that teaches the tag.
    pub instruction: Option<String>,
    pub confidence: Confidence,
    pub keywords: Keywords,
    pub max_refinements: usize,
    /// Reviews the drafts. Left out, the profile's own model does.
    pub judge: Option<ModelAt>,
    /// Whether the reviews go out as reasoning deltas.
    pub show_reviews: bool,
}

/// Another model that a profile calls on. What is left out is the profile's own.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ModelAt {
    pub upstream: Option<String>,
    pub model: Option<String>,
}

impl Profile {
    pub(crate) const MAX_SPLICES: usize = 32;
    pub(crate) const MAX_REFINEMENTS: usize = 5;
    /// Markers have at most two digits.
    pub(crate) const MAX_PASSAGES: usize = 99;
    pub(crate) const ANY_KNOWLEDGE: &str = "*";
    /// Leaves over half of Ollama's window of 4,096 tokens to the conversation, later searches and the answer.
    const EVIDENCE_TOKENS: usize = 1900;
    const DEFAULT_SPLICES: usize = 4;

    /// The most splices in a turn.
    pub(crate) fn splices(&self) -> usize {
        self.max_splices.unwrap_or(Self::DEFAULT_SPLICES)
    }

    /// The most passages, and the most tokens, that the up-front search may bring.
    pub(crate) fn evidence(&self) -> (usize, Option<usize>) {
        let tokens = self.evidence_tokens.or(self.top_k.is_none().then_some(Self::EVIDENCE_TOKENS));
        // Passage numbers are reserved for later searches, but under a low cap the up-front search comes first.
        let spare = (self.splices() * self.splice_top_k).min(self.max_passages.saturating_sub(4) / 2);
        (self.top_k.unwrap_or(self.max_passages - spare), tokens)
    }

    pub(crate) fn allows(&self, knowledge: &str) -> bool {
        let mut allowed = self.knowledge.iter().chain(&self.optional_knowledge);
        allowed.any(|name| name == knowledge || name == Self::ANY_KNOWLEDGE)
    }

    pub(crate) fn uses(&self, trigger: Trigger) -> bool {
        self.triggers.as_deref().unwrap_or(&[Trigger::Tag, Trigger::Confidence]).contains(&trigger)
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            upstream: None,
            model: None,
            fallback: None,
            enabled: true,
            knowledge: vec![super::values::DEFAULT_NAME.into()],
            optional_knowledge: Vec::new(),
            filters: None,
            route: true,
            memory: true,
            summariser: None,
            upfront: Upfront::Always,
            triggers: None,
            grounding: None,
            not_found: None,
            citations: CitationStyle::Markers,
            max_splices: None,
            evidence_tokens: None,
            top_k: None,
            splice_top_k: 2,
            max_passages: 32,
            passage_tokens: 600,
            instruction: None,
            confidence: Confidence::default(),
            keywords: Keywords::default(),
            max_refinements: 0,
            judge: None,
            show_reviews: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Upfront {
    Always,
    Keyword,
    Never,
}

/// What follows from the check of a sentence. Each mode does all that the one before it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Grounding {
    /// Check nothing
    Off,
    /// Cite only supported sentences
    Cite,
    /// Also rewrite a contradicted sentence, and search for an unsupported one
    Repair,
    /// Also send no unsupported fact
    Strict,
}

impl Grounding {
    /// Whether the check may hold a sentence back, search for it and have it rewritten.
    pub(crate) fn repairs(self) -> bool {
        self >= Self::Repair
    }
}

/// A reason to search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trigger {
    Upfront,
    Tag,
    /// The model calls a function that the proxy offers.
    Tool,
    Confidence,
    Ungrounded,
    Keyword,
    /// A judge's review of a draft.
    Critique,
    /// The check of a sentence.
    Unsupported,
}

impl Trigger {
    pub(crate) const NOT_MID_STREAM: &str = "`triggers` takes tag, tool, confidence, ungrounded and keyword; the other searches are set by `upfront`, \
         `grounding` and `max_refinements`";

    pub(crate) fn is_mid_stream(&self) -> bool {
        !matches!(self, Self::Upfront | Self::Critique | Self::Unsupported)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Upfront => "upfront",
            Self::Tag => "tag",
            Self::Tool => "tool",
            Self::Confidence => "confidence",
            Self::Ungrounded => "ungrounded",
            Self::Keyword => "keyword",
            Self::Critique => "critique",
            Self::Unsupported => "unsupported",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CitationStyle {
    None,
    Markers,
    List,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Confidence {
    pub measure: Measure,
    pub threshold: Option<f32>,
    /// Tokens over which perplexity and entropy are averaged.
    pub window: usize,
    /// Lets a low hit rate move the threshold, as far as this value.
    pub quietest_threshold: Option<f32>,
    /// The hit rate below which it starts to move.
    pub min_hit_rate: f32,
}

impl Confidence {
    pub(crate) fn threshold(&self) -> f32 {
        self.threshold.unwrap_or(match self.measure {
            Measure::Probability => 0.6,
            Measure::Margin => 0.3,
            Measure::Perplexity => 2.0,
            Measure::Entropy => 0.8,
        })
    }
}

impl Default for Confidence {
    fn default() -> Self {
        Self { measure: Measure::Probability, threshold: None, window: 8, quietest_threshold: None, min_hit_rate: 0.25 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Measure {
    Probability,
    Margin,
    Perplexity,
    Entropy,
}

impl Measure {
    /// Whether `value` shows more doubt than `other`.
    pub(crate) fn is_worse(self, value: f32, other: f32) -> bool {
        match self {
            Self::Probability | Self::Margin => value < other,
            Self::Perplexity | Self::Entropy => value > other,
        }
    }

    /// How many alternatives to each token the measure needs. Never 0, which turns llama.cpp's logprobs off.
    pub(crate) fn alternatives(self) -> u64 {
        match self {
            Self::Probability | Self::Perplexity => 1,
            Self::Margin => 2,
            Self::Entropy => 5,
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keywords {
    /// Cues in the question that ask for the up-front search under `upfront = "keyword"`.
    pub question: Arc<[String]>,
    /// Cues and admissions in the answer that start a search.
    pub answer: Arc<[String]>,
}

const QUESTION_CUES: &str = "specifically|explain|exactly|according to|in detail|details|cite|source|sources|policy|\
    document|documents|documentation|look up|how many|how much|how long|具体|解释|详细|根据|说明|来源|文档|规定|政策|多少";

const ANSWER_CUES: &str = "not cover|not covered|don't cover|doesn't cover|\
    not mentioned|no mention|not mention|doesn't mention|don't mention|not specified|\
    not specify|not stated|not provided|not provide|doesn't provide|don't provide|not given|not contain|not available|\
    not explicitly|no information|not enough information|don't know|do not know|don't have|do not have|not sure|\
    not certain|not known|unknown|unclear|not clear|cannot find|can't find|couldn't find|could not find|\
    cannot determine|cannot be determined|unable to|I believe|I think|as far as I know|my knowledge|\
    没有涉及|未涉及|未提及|没有提到|没有提及|未提到|未说明|未提供|没有提供|没有相关|不知道|不清楚|不确定|无法确定|无法找到|找不到|据我所知";

impl Default for Keywords {
    fn default() -> Self {
        let list = |cues: &str| cues.split('|').map(String::from).collect();
        Self { question: list(QUESTION_CUES), answer: list(ANSWER_CUES) }
    }
}
