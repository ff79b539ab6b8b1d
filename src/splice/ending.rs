//! Closes a turn: which passages were used, the source list and the report.

use super::Splicer;
use crate::{
    config::CitationStyle,
    wire::{Ending, Extras, Output, Report},
};

impl Splicer {
    /// The closing source lists, each choice's ending, and the core's share of the report.
    pub(crate) fn conclude(&mut self) -> (Vec<Output>, Vec<Ending>, Report) {
        let (mut lists, mut endings) = (Vec::new(), Vec::new());
        for (index, choice) in self.choices.iter_mut().enumerate() {
            let said = &choice.answer.said;
            let uses = self.citations.uses(said, self.conversation.question.text());
            let list = self.citations.list(|n| uses.iter().any(|(used, _)| *used == n));
            if self.plan.profile.citations == CitationStyle::List && !choice.calls_tool && !list.is_empty() {
                lists.push(Output::Delta {
                    choice: index,
                    text: list,
                    logprobs: Vec::new(),
                    extras: Extras::default(),
                });
            }
            // Annotations count characters. `uses` is in order, so one pass converts them all.
            let (mut bytes, mut chars) = (0, choice.answer.thought_chars);
            let cited = uses.into_iter().map(|(n, span)| {
                chars += said.text[bytes..span.start].chars().count();
                bytes = span.start;
                (n, chars..chars + said.text[span].chars().count())
            });
            endings.push(Ending { cited: cited.collect(), ..choice.ending.take().unwrap_or_default() });
        }
        let mut report = std::mem::take(&mut self.report);
        report.citations = self.citations.report(|n| endings.iter().flat_map(|e| &e.cited).any(|(used, _)| *used == n));
        report.degraded.extend(self.ladder.degraded(&self.plan));
        (lists, endings, report)
    }
}
