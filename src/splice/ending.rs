//! Closes one choice's answer: which passages it used, and where.

use super::{answer::Answer, piece::Mark, source_list};
use crate::{grounding, prompt::Conversation, wire::Ending};

/// The answer's ending, and the list of its sources. An answer that calls a tool has no list.
pub(super) fn close(answer: &mut Answer, conversation: &Conversation) -> (Ending, String) {
    let (said, sources) = (&answer.said, conversation.numbering().sources());
    let markers = said.marks.iter().filter(|(_, mark)| *mark == Mark::Marker).map(|(range, _)| range.clone());
    let uses = grounding::uses(&said.text, &markers.collect::<Vec<_>>(), conversation.question.text(), sources);
    let is_listed = |(n, _): &(usize, _)| !answer.calls_tool && uses.iter().any(|(used, _)| used == n);
    let list = source_list::write((1..).zip(sources).filter(is_listed));
    // Annotations count characters. `uses` is in order, so one pass converts them all.
    let (mut bytes, mut chars) = (0, answer.thought_chars);
    let cited = uses.into_iter().map(|(n, span)| {
        chars += said.text[bytes..span.start].chars().count();
        bytes = span.start;
        (n, chars..chars + said.text[span].chars().count())
    });
    (Ending { cited: cited.collect(), ..answer.ending.take().unwrap_or_default() }, list)
}
