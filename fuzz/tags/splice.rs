//! The checks. They live in a module of this name because the scanner is private to it.

#[path = "../../src/splice/forms.rs"]
mod forms;
#[expect(dead_code, reason = "other stages use the rest")]
#[path = "../../src/splice/piece.rs"]
mod piece;
#[path = "../../src/splice/place.rs"]
mod place;
#[expect(dead_code, reason = "other stages use the rest")]
#[path = "../../src/splice/scan.rs"]
mod scan;

use std::rc::Rc;

use piece::{Mark, Piece};
use scan::{Item, Rules, Scanner, Tags};

use crate::{text::tag, wire::Token};

/// What the scanner took a character, or a whole tag, to be.
#[derive(Debug, PartialEq)]
enum Found {
    Text(char, Option<Mark>),
    Thought(char),
    Tag { written: String, query: String },
}

pub(crate) fn check(choice: u8, seed: u8, text: &str) {
    // A label is rewritten as a marker, so its bytes cannot be accounted for.
    if text.contains("[document id=") {
        return;
    }
    let choice = usize::from(choice);
    let rules = Rules {
        functions: &[],
        tags: [Tags::Follow, Tags::Drop, Tags::Ignore][choice % 3],
        citable: [Some(2), Some(0), None][choice / 3 % 3],
        glued_markers: choice / 27 % 2 == 1,
        // The lowest that the settings allow comes first, so that short inputs reach it.
        tag_bytes: [32, 48, 128][choice / 9 % 3],
        is_react: choice / 54 % 2 == 1,
        in_thought: choice / 108 == 1,
    };
    let mut random = fastrand::Rng::with_seed(seed.into());
    let whole = scan(text, rules, || usize::MAX);
    assert_eq!(scan(text, rules, || 1), whole, "{text:?} by characters, with {rules:?}");
    assert_eq!(scan(text, rules, || random.usize(..12)), whole, "{text:?} in random deltas, with {rules:?}");
}

fn scan(text: &str, rules: Rules, mut size: impl FnMut() -> usize) -> Vec<Found> {
    // Each byte goes in with a token of its own, so the tokens that are alive are the bytes that are held.
    let alive = Rc::new(());
    let held = || Rc::strong_count(&alive) - 1;
    let (mut scanner, mut found, mut pushed, mut taken) = (Scanner::new(rules), Vec::new(), 0, 0);
    loop {
        let ended = pushed == text.len();
        let delta: String = text[pushed..].chars().take(size()).collect();
        pushed += delta.len();
        if !ended && scanner.skip(&delta) {
            found.extend(delta.chars().map(|c| Found::Text(c, None)));
            taken += delta.len();
            continue;
        }
        let tokens = vec![Token { range: 0..1, _alive: Rc::clone(&alive) }; delta.len()];
        scanner.push(Piece::from_delta(delta, tokens));
        while let Some(mut item) = scanner.next(ended) {
            if let Item::Text(piece) | Item::Thought(piece) = &mut item {
                piece.tokens.clear();
            }
            let start = std::mem::replace(&mut taken, pushed - held());
            note(item, &text[start..taken], rules, &mut found);
        }
        assert_eq!(taken + held(), pushed, "text of {text:?} was lost");
        // A tag after a backtick waits for as much text again, to see if the code span closes.
        assert!(held() <= 2 * rules.tag_bytes, "{} bytes of {text:?} are held, with {rules:?}", held());
        if ended {
            assert!(taken == text.len() && !scanner.is_holding(), "the end of {text:?} is still held");
            return found;
        }
    }
}

/// `written` is the text that the item took from the scanner.
fn note(item: Item, written: &str, rules: Rules, found: &mut Vec<Found>) {
    assert!(!written.is_empty(), "{item:?} came from nothing");
    match item {
        Item::Text(piece) => {
            assert_eq!(piece.text, written);
            let mut hidden = piece.marks.iter().filter(|(_, mark)| matches!(mark, Mark::Marker | Mark::Dropped));
            assert!(hidden.all(|(range, _)| is_bracketed(&written[range.clone()])), "prose is marked in {piece:?}");
            found.extend(written.char_indices().map(|(at, c)| Found::Text(c, piece.mark_at(at))));
        }
        Item::Thought(piece) => {
            assert_eq!(piece.text, written);
            found.extend(written.chars().map(Found::Thought));
        }
        Item::Tag { query } => {
            assert!(rules.tags == Tags::Follow && written.len() <= rules.tag_bytes, "{written:?} with {rules:?}");
            assert!(is_bracketed(written) && written.to_ascii_lowercase().contains("retrieve"), "{written:?}");
            assert!(query.split(' ').all(|word| written.contains(word)), "{query:?} is not in {written:?}");
            found.push(Found::Tag { written: written.into(), query });
        }
    }
}

fn is_bracketed(text: &str) -> bool {
    text.starts_with(tag::is_opener) && text.ends_with(tag::is_closer)
}
