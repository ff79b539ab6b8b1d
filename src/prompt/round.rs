//! One search or correction, and what the model is told about it.

use super::{numbering::Numbering, quote::quote, wording::Wording};
use crate::{
    text::single_line,
    wire::{Assessment, Coverage, Source},
};

#[derive(Debug, Default)]
pub(crate) struct Round {
    /// How much of the answer came before it.
    pub answer_len: usize,
    /// The query, if the model asked with a tag.
    pub tag: Option<String>,
    pub passages: Vec<usize>,
    /// Set for an up-front search that worked.
    pub assessment: Option<Assessment>,
    /// The words of a source that the withheld sentence contradicted.
    pub correction: Option<String>,
    pub is_last: bool,
}

/// How a turn speaks to the model.
#[derive(Clone, Copy)]
pub(super) struct Manner {
    pub wording: &'static Wording,
    pub asks_for_markers: bool,
    /// Whether the tag is taught beside the up-front passages.
    pub offers_tag: bool,
    pub knows_tag: bool,
    /// Whether an earlier round has said how passages are to be used.
    pub has_explained: bool,
}

impl Round {
    /// The documents' language, if the question is in another and its own words found nothing good.
    pub(super) fn missed_language(&self) -> Option<&str> {
        self.assessment.as_ref().filter(|assessment| assessment.is_weak)?.language.as_deref()
    }

    /// The passages, and then what to do with them.
    pub(super) fn write(&self, manner: Manner, numbering: &Numbering) -> String {
        let mut text = self
            .tag
            .as_ref()
            .map(|query| format!("{} {}\n", manner.wording.searched, quote(query)))
            .unwrap_or_default();
        for &n in &self.passages {
            text += &passage(numbering.source(n), manner.asks_for_markers.then_some(n));
        }
        text = text + "\n" + &self.notes(manner, numbering).join(" ");
        // The draft is not repeated: a small model would copy it.
        if let Some(words) = &self.correction {
            text = format!("{}\n{}\n> {}\n", text.trim_end(), manner.wording.keep_to, quote(&single_line(words)));
        }
        text.trim().into()
    }

    fn notes(&self, manner: Manner, numbering: &Numbering) -> Vec<&'static str> {
        let wording = manner.wording;
        let mut notes = Vec::new();
        if self.passages.is_empty() {
            notes.extend(self.tag.as_ref().map(|_| wording.nothing_found));
            notes.extend(self.assessment.as_ref().map(|_| wording.no_match));
        } else if !manner.has_explained {
            notes.push(wording.use_passages);
            notes.extend(manner.asks_for_markers.then_some(wording.cite));
            let mut sources = self.passages.iter().map(|&n| numbering.source(n));
            notes.extend(
                sources
                    .any(|source| source.status.is_some() || source.date.is_some())
                    .then_some(wording.prefer_current),
            );
            notes.push(match self.assessment.as_ref().map_or(Coverage::Matches, |assessment| assessment.coverage) {
                Coverage::Matches => wording.may_decline,
                Coverage::Whole => wording.whole,
                Coverage::Rows => wording.rows,
                Coverage::Part => wording.part,
            });
        }
        notes.extend((self.is_last && manner.knows_tag).then_some(wording.no_more_searches));
        let offer =
            |assessment: &Assessment| if assessment.is_weak { wording.should_search } else { wording.may_search };
        notes.extend(self.assessment.as_ref().filter(|_| manner.offers_tag).map(offer));
        notes
    }
}

/// The label is in attributes, because small models copy one that is written as a line of text.
pub(super) fn passage(source: &Source, number: Option<usize>) -> String {
    let path: Vec<_> = [&source.title].into_iter().chain(&source.headings).map(String::as_str).collect();
    let (number, title) = (number.map(|n| n.to_string()), path.join(" > "));
    let file = Some(source.file().1).filter(|file| *file != source.title && !file.is_empty());
    let fields = [
        ("id", number.as_deref()),
        ("title", Some(&title)),
        ("file", file),
        ("date", source.date.as_deref()),
        ("status", source.status.as_deref()),
    ];
    let attribute = |(name, value): (&str, Option<&str>)| {
        Some(format!(" {name}=\"{}\"", quote(&single_line(value?)).replace('"', "'")))
    };
    format!(
        "<document{}>\n{}\n</document>\n",
        fields.into_iter().filter_map(attribute).collect::<String>(),
        quote(&source.text)
    )
}
