//! One search or correction, and what the model is told about it.

use super::{
    numbering::Numbering,
    quote::quote,
    tools::AnsweredCall,
    wording::{CALL_REFUSED, Wording},
};
use crate::{
    report::{Assessment, Coverage, Source},
    text::single_line,
    wire::Object,
};

#[derive(Debug, Default)]
pub(crate) struct Round {
    /// How much of the answer came before it.
    pub answer_len: usize,
    /// The query, if the model asked with a tag.
    pub tag: Option<String>,
    /// The calls, if the model asked with those.
    pub calls: Vec<AnsweredCall>,
    /// The reasoning of the leg that it ends. Where there are tools, thinking models need it back.
    pub reasoning: Object,
    pub passages: Vec<usize>,
    /// Set for an up-front search that worked.
    pub assessment: Option<Assessment>,
    /// The quote that the withheld sentence contradicted.
    pub correction: Option<String>,
    pub is_last: bool,
}

/// How a turn words its prompts.
#[derive(Clone, Copy)]
pub(super) struct PromptStyle {
    pub wording: &'static Wording,
    pub asks_for_markers: bool,
    /// What is said of searching after up-front passages that match well, and after others.
    pub offer: Option<[&'static str; 2]>,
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
    pub(super) fn write(&self, style: PromptStyle, numbering: &Numbering) -> String {
        let mut text =
            self.tag.as_ref().map(|query| format!("{} {}\n", style.wording.searched, quote(query))).unwrap_or_default();
        for &n in &self.passages {
            text += &passage(numbering.source(n), style.asks_for_markers.then_some(n));
        }
        text = text + "\n" + &self.notes(style, numbering).join(" ");
        // The withheld sentence is not repeated: a small model would copy it.
        if let Some(words) = &self.correction {
            text = format!("{}\n{}\n> {}\n", text.trim_end(), style.wording.keep_to, quote(&single_line(words)));
        }
        text.trim().into()
    }

    /// The result of each call. The last has the notes, and any passage that a check has found since the last round.
    pub(super) fn results(&self, style: PromptStyle, numbering: &Numbering) -> Vec<String> {
        let write = |n: &usize| passage(numbering.source(*n), style.asks_for_markers.then_some(*n));
        let result = |call: &AnsweredCall| {
            let Some(found) = &call.passages else { return CALL_REFUSED.into() };
            let kept: Vec<_> = found.iter().filter(|n| self.passages.contains(n)).map(write).collect();
            let is_cut = kept.len() < found.len() && call.coverage != Coverage::Matches;
            let note = coverage_note(if is_cut { Coverage::Part } else { call.coverage }, style.wording);
            if kept.is_empty() { style.wording.nothing_found.into() } else { kept.concat() + note.unwrap_or_default() }
        };
        let mut results: Vec<String> = self.calls.iter().map(result).collect();
        if let Some(last) = results.last_mut() {
            let is_called =
                |n: &&usize| self.calls.iter().flat_map(|call| call.passages.iter().flatten()).any(|m| m == *n);
            let others: String = self.passages.iter().filter(|n| !is_called(n)).map(write).collect();
            *last = format!("{others}{last}\n{}", self.notes(style, numbering).join(" ")).trim().into();
        }
        results
    }

    fn notes(&self, style: PromptStyle, numbering: &Numbering) -> Vec<&'static str> {
        let wording = style.wording;
        let mut notes = Vec::new();
        if self.passages.is_empty() {
            notes.extend(self.tag.as_ref().map(|_| wording.nothing_found));
            notes.extend(self.assessment.as_ref().map(|_| wording.no_match));
        } else if !style.has_explained {
            notes.push(wording.use_passages);
            notes.extend(style.asks_for_markers.then_some(wording.cite));
            let mut sources = self.passages.iter().map(|&n| numbering.source(n));
            notes.extend(
                sources
                    .any(|source| source.status.is_some() || source.date.is_some())
                    .then_some(wording.prefer_current),
            );
            let coverage = self.assessment.as_ref().map_or(Coverage::Matches, |assessment| assessment.coverage);
            notes.push(coverage_note(coverage, wording).unwrap_or(wording.may_decline));
        }
        notes.extend((self.is_last && style.knows_tag).then_some(wording.no_more_searches));
        let offer = self.assessment.as_ref().zip(style.offer);
        notes.extend(offer.map(|(assessment, offer)| offer[usize::from(assessment.is_weak)]));
        notes
    }
}

fn coverage_note(coverage: Coverage, wording: &Wording) -> Option<&'static str> {
    match coverage {
        Coverage::Matches => None,
        Coverage::Whole => Some(wording.whole),
        Coverage::Rows => Some(wording.rows),
        Coverage::Part => Some(wording.part),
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
