use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::{Overlap, UNSURE, World};

/// Everything that makes some stage hold text back, short of a whole tag.
const PROSE: &[&str] = &[
    " ",
    " ",
    " ",
    "\n",
    "\n\n",
    ". ",
    ".",
    ", ",
    "!",
    "。",
    "the",
    "hull",
    "Tarn",
    "Ajax",
    "¿Belfast",
    "¿oak",
    "1875",
    "3.5",
    "Dr.",
    "渡轮",
    "《海》",
    "é",
    "😀",
    "[",
    "]",
    "【",
    "[RE",
    "retriev",
    ":",
    "(",
    ")",
    "`",
    "```",
    "~~~",
    "\\",
    "|",
    "#",
    "<think>",
    "</think>",
    "<",
    "…",
    "not mentioned",
    "\"",
];
const TAGS_AND_MARKERS: &[&str] =
    &["[RETRIEVE: a b]", "[retrieve: c]", "【RETRIEVE：d】", "[RETRIEVE: ", "[1]", "[9]", "[1, 2]"];

const FACTS: &[&str] = &[" Tarn Yard built it in 1998", " Tarn Yard built it in 1875", " The yard is in Oban", ".\n"];

fn text(parts: Vec<&'static str>) -> impl Strategy<Value = String> {
    vec(select(parts), 0..30).prop_map(|parts| parts.concat())
}

fn world(
    legs: impl Strategy<Value = Vec<String>>,
    triggers: &'static [&'static [&'static str]],
) -> impl Strategy<Value = World> {
    let overlap = select(&[Overlap::AfterInstruction, Overlap::AfterEchoedPrefill, Overlap::AfterPrefill][..]);
    let cuts = (vec(1..9usize, 1..5), vec(1..80usize, 1..5));
    (legs, select(triggers), overlap, cuts).prop_map(|(legs, triggers, overlap, (delta_sizes, read_sizes))| {
        World { legs, overlap, delta_sizes, read_sizes, logprobs: true, ..World::new(&[]) }
            .option("triggers", json!(triggers))
    })
}

fn five_legs() -> impl Strategy<Value = Vec<String>> {
    vec(text([PROSE, TAGS_AND_MARKERS].concat()), 5)
}

const ALL: &[&str] = &["tag", "confidence", "ungrounded", "keyword"];

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn with_every_trigger_the_text_does_not_depend_on_how_the_bytes_were_cut(world in world(five_legs(), &[ALL])) {
        let whole = World { read_sizes: vec![usize::MAX], ..world.clone() };
        prop_assert_eq!(world.run_as_cut().text, whole.run_as_cut().text);
    }

    #[test]
    fn tags_markers_and_seams_do_not_depend_on_how_the_text_was_cut(world in world(five_legs(), &[&["tag"]])) {
        let whole = World { delta_sizes: vec![usize::MAX], read_sizes: vec![usize::MAX], ..world.clone() }.run_as_cut();
        let cut = world.run_as_cut();
        prop_assert_eq!((cut.text, cut.prompts), (whole.text, whole.prompts));
    }

    #[test]
    fn doubt_does_not_depend_on_how_the_text_was_cut(
        world in world(vec(text(PROSE.into()), 5), &[&["confidence"], &["ungrounded"], &["keyword"], ALL]),
        search_lag in 0..9usize,
    ) {
        let whole = World { delta_sizes: vec![usize::MAX], ..world.clone() }.run_as_cut();
        prop_assert_eq!(World { search_lag, ..world }.run_as_cut().text, whole.text);
    }

    #[test]
    fn a_stream_that_is_never_spliced_arrives_with_nothing_lost(
        world in world(vec(text([PROSE, &["[1]", "[9]"]].concat()), 1), &[&[], &["tag"], &["confidence"], ALL]),
        search_lag in 0..9usize,
        hold_bytes in select(&[8usize, 4096][..]),
    ) {
        let mut world = World { passages: Vec::new(), search_lag, ..world }.option("grounding", json!("off"));
        world.limits.hold_bytes = hold_bytes;
        prop_assert_eq!(world.run_as_cut().text, world.legs[0].replace(UNSURE, ""));
    }

    #[test]
    fn the_check_loses_nothing_of_a_text_without_markers(
        world in world(vec(text(PROSE.into()), 1), &[&[], ALL]),
        mode in select(&["cite", "repair"][..]),
        hold_bytes in select(&[8usize, 4096][..]),
    ) {
        let mut world = World { passages: Vec::new(), ..world }.option("grounding", json!(mode));
        world.limits.hold_bytes = hold_bytes;
        prop_assert_eq!(world.run_as_cut().text, world.legs[0].replace(UNSURE, ""));
    }

    #[test]
    fn checked_text_does_not_depend_on_how_it_was_cut_and_strict_sends_nothing_flagged(
        world in world(vec(text([PROSE, TAGS_AND_MARKERS, FACTS].concat()), 5), &[&["tag"]]),
        mode in select(&["cite", "repair", "strict"][..]),
    ) {
        let world = world.option("grounding", json!(mode)).option("upfront", json!("always"));
        let whole = World { delta_sizes: vec![usize::MAX], ..world.clone() }.run_as_cut();
        let cut = world.run_as_cut();
        prop_assert!(mode != "strict" || cut.report.sentences.iter().all(|sentence| !sentence.verdict.is_flagged()));
        prop_assert_eq!(cut.text, whole.text);
    }
}
