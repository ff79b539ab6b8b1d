//! Takes the citations out of a conversation's earlier answers. Their numbers would be mistaken for this turn's.

use serde_json::Value;

use super::{
    joiner::Joiner,
    piece::Piece,
    scan::{Item, Rules, Scanner, Tags},
};
use crate::{
    text::{tag, without_source_list},
    wire::message,
};

pub(super) fn remove_citations(messages: &mut [Value]) {
    let end = message::last_user(messages).unwrap_or(0);
    let earlier = messages[..end].iter_mut().filter(|said| message::role(said) == "assistant");
    earlier.for_each(|answer| message::edit_text(answer, without_citations));
}

/// With no passage to cite, every marker points nowhere, and the core's own stages drop it.
fn without_citations(answer: &str) -> String {
    if !answer.contains(tag::is_opener) {
        return answer.into();
    }
    let mut scanner = Scanner::new(Rules { tags: Tags::Ignore, citable: Some(0), glued_markers: false, tag_bytes: 64 });
    let mut joiner = Joiner::default();
    let mut cleaned = String::new();
    let mut rest = without_source_list(answer);
    loop {
        // Small steps keep the stages' buffers short, and so the work linear.
        let (step, after) = rest.split_at(rest.floor_char_boundary(1024));
        rest = after;
        scanner.push(Piece::plain(step));
        while let Some(Item::Text(piece) | Item::Thought(piece)) = scanner.next(rest.is_empty()) {
            cleaned += &joiner.push(piece, usize::MAX).text;
        }
        if rest.is_empty() {
            let cleaned = cleaned + &joiner.flush().text;
            return if cleaned.is_empty() { answer.into() } else { cleaned };
        }
    }
}
