//! Takes the citations out of a conversation's earlier answers. Their numbers would be mistaken for this turn's.

use serde_json::Value;

use super::{
    joiner::Joiner,
    markers,
    piece::{Mark, Piece},
    scan::{Item, Rules, Scanner, Tags},
};
use crate::{
    config::Profile,
    text::{tag, without_source_list},
    wire::message,
};

/// SDKs send an answer back as they got it, and several providers refuse a field that they did not write.
pub(super) fn remove_annotations(messages: &mut [Value]) {
    for answer in messages.iter_mut().filter(|said| message::role(said) == "assistant").filter_map(Value::as_object_mut)
    {
        answer.shift_remove("annotations");
    }
}

pub(super) fn remove_citations(messages: &mut [Value]) {
    let end = message::question_at(messages).unwrap_or(0);
    let earlier = messages[..end].iter_mut().filter(|said| message::role(said) == "assistant");
    earlier.for_each(|answer| message::edit_text(answer, without_citations));
}

/// The core's own stages find the markers and close the gaps. A list of numbers may be data, and stays.
fn without_citations(answer: &str) -> String {
    if !answer.contains(tag::is_opener) {
        return answer.into();
    }
    let mut scanner = Scanner::new(Rules {
        functions: &[],
        tags: Tags::Ignore,
        citable: Some(Profile::MAX_PASSAGES),
        glued_markers: false,
        tag_bytes: 64,
        is_react: false,
        in_thought: false,
    });
    let mut joiner = Joiner::default();
    let mut cleaned = String::new();
    let mut rest = without_source_list(answer);
    loop {
        // Small steps keep the stages' buffers short, and so the work linear.
        let (step, after) = rest.split_at(rest.floor_char_boundary(1024));
        rest = after;
        scanner.push(Piece::plain(step));
        while let Some(Item::Text(mut piece) | Item::Thought(mut piece)) = scanner.next(rest.is_empty()) {
            for (range, mark) in &mut piece.marks {
                if *mark == Mark::Marker && markers::numbers(&piece.text[range.clone()]).count() == 1 {
                    *mark = Mark::Dropped;
                }
            }
            cleaned += &joiner.push(piece, usize::MAX).text;
        }
        if rest.is_empty() {
            let cleaned = cleaned + &joiner.flush().text;
            return if cleaned.is_empty() { answer.into() } else { cleaned };
        }
    }
}
