//! Time-outs and early finishes, at the moments when something is held.

use std::time::{Duration, Instant};

use serde_json::json;

use super::{Event, Outcome, Splicer, World};
use crate::wire::Delta;

/// A turn that is fed by hand. Its searches are answered at once.
struct Turn {
    world: World,
    core: Splicer,
    now: Instant,
    outcome: Outcome,
}

impl Turn {
    fn of(world: World) -> Self {
        let world = world.option("triggers", json!(["tag", "ungrounded"]));
        Self { core: world.core(), world, now: Instant::now(), outcome: Outcome::default() }
    }

    /// Gives all the text that the client has afterwards.
    fn delta(&mut self, text: &str, finish: Option<&str>) -> &str {
        self.core
            .handle_delta(self.now, Delta { text: text.into(), finish: finish.map(String::from), ..Delta::default() });
        self.settle()
    }

    fn time_out(&mut self) -> &str {
        self.now = self.core.deadline().unwrap();
        self.core.handle_timeout(self.now);
        self.settle()
    }

    fn settle(&mut self) -> &str {
        while let Some(event) = self.core.poll_event() {
            match event {
                Event::Send(output) => self.outcome.receive(output),
                Event::Search(crate::query::Lookup { text: query, .. }) => {
                    let found = self.world.found(self.outcome.searches.len());
                    self.outcome.searches.push((self.outcome.text.clone(), query));
                    self.core.handle_found(self.now, found);
                }
                _ => {}
            }
        }
        &self.outcome.text
    }
}

#[test]
fn a_hold_is_released_at_its_cap_in_time() {
    let world = World::new(&[]);
    let (cap, mut turn) = (world.limits.hold_ms.duration(), Turn::of(world));
    assert_eq!(turn.delta("In 1875 the", None), "");
    assert_eq!(turn.core.deadline(), Some(turn.now + cap));
    assert_eq!(turn.time_out(), "In 1875 the");
    assert_eq!(turn.core.deadline(), None);
}

#[test]
fn a_slow_sentence_does_not_take_an_opening_tag_out_with_it() {
    let mut turn = Turn::of(World::new(&[]));
    turn.delta("It is run by [RETRIEVE: hull[0]", None);
    assert_eq!(turn.time_out(), "It is run by");
    assert_eq!(turn.delta(" yard]", None), "It is run by");
    assert_eq!(turn.outcome.queries(), ["hull[0] yard"]);
}

#[test]
fn a_tag_that_max_tokens_cuts_short_is_hidden_also_in_the_finishing_chunk() {
    for (text, queries) in [("Run by [RETRIEVE: the ya", vec!["the ya"]), ("Run by [RETRIE", vec![])] {
        let mut turn = Turn::of(World::new(&[]));
        assert_eq!(turn.delta(text, Some("length")).trim_end(), "Run by");
        assert_eq!(turn.outcome.queries(), queries);
    }
}

#[test]
fn a_stop_string_across_a_seam_beats_a_tag_that_a_time_out_decides() {
    let mut turn = Turn::of(World::new(&[]).field("stop", json!("end now")));
    turn.delta("The end [RETRIEVE: a]", None);
    turn.delta("now [retrieve: b]", None);
    assert_eq!(turn.time_out(), "The ");
    assert_eq!(turn.outcome.queries(), ["a"]);
}

#[test]
fn a_finished_sentence_does_not_wait_out_a_silence_unless_it_may_be_a_number() {
    let checked = || Turn::of(World::new(&[]).option("upfront", json!("always")).option("grounding", json!("repair")));
    let mut turn = checked();
    turn.settle();
    assert_eq!(turn.delta("Tarn Yard built it [1].", None), "");
    assert_eq!(turn.core.deadline(), Some(turn.now + Duration::from_secs(1)));
    assert_eq!(turn.time_out(), "Tarn Yard built it [1].");
    turn.delta(" It took 3.", None);
    assert_eq!(turn.core.deadline(), Some(turn.now + turn.world.limits.hold_ms.duration()));
}

#[test]
fn a_time_out_releases_no_citation_no_contradiction_and_in_strict_nothing() {
    for (mode, fragment, released) in [
        ("repair", "Tarn Yard [1] built", "Tarn Yard built"),
        ("repair", "Tarn Yard built it in 1875 and", ""),
        ("strict", "Tarn Yard built", ""),
    ] {
        let mut turn = Turn::of(World::new(&[]).option("upfront", json!("always")).option("grounding", json!(mode)));
        turn.settle();
        turn.delta(fragment, None);
        assert_eq!(turn.time_out(), released);
    }
}

#[test]
fn strict_does_not_blame_the_documents_for_a_token_limit() {
    let mut turn = Turn::of(World::new(&[]).option("grounding", json!("strict")));
    assert_eq!(turn.delta("<think>Well", Some("length")), "<think>Well");
}
