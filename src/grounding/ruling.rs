//! The result of checking one sentence.

use crate::report::Verdict;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// A greeting, a question, a heading or code.
    NoFact,
    /// It says that the answer is not known.
    Admission,
    /// With a quote from each reference that supports it, the best first.
    Supported(Vec<Quote>),
    /// `has_specifics` if it gives a figure or a name that no reference gives.
    Unsupported {
        has_specifics: bool,
    },
    Contradicted(Quote),
    /// It states a fact, which could not be checked.
    Unchecked,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Quote {
    /// `None` for the words of a message.
    pub passage: Option<usize>,
    /// Exactly as the passage or message has them.
    pub text: String,
}

impl Ruling {
    pub(crate) fn verdict(&self) -> Verdict {
        match self {
            Self::Supported(_) => Verdict::Supported,
            Self::Unsupported { .. } => Verdict::Unsupported,
            Self::Contradicted(_) => Verdict::Contradicted,
            Self::NoFact | Self::Admission | Self::Unchecked => Verdict::Unchecked,
        }
    }

    pub(crate) fn is_supported(&self) -> bool {
        matches!(self, Self::Supported(_))
    }

    pub(crate) fn states_fact(&self) -> bool {
        !matches!(self, Self::NoFact | Self::Admission)
    }

    /// The quotes that support the sentence, or the one that contradicts it.
    pub(crate) fn quotes(&self) -> &[Quote] {
        match self {
            Self::Supported(quotes) => quotes,
            Self::Contradicted(quote) => std::slice::from_ref(quote),
            _ => &[],
        }
    }

    /// The passages that the sentence may cite, the best first.
    pub(crate) fn passages(&self) -> Vec<usize> {
        self.quotes().iter().filter(|_| self.is_supported()).filter_map(|quote| quote.passage).collect()
    }
}
