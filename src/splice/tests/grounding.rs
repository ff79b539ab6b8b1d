//! What each `grounding` mode makes of a right, a wrong and an unsupported sentence.

use serde_json::json;

use super::{Outcome, World};
use crate::{
    config::Trigger,
    report::{self, Degraded, Entailment, Verdict::*},
};

const BUILT: &str = "Tarn Yard built the ferry in 1998. It carries 240 passengers.";
const CAFE: &str = "The cafe on the upper deck opens at 7 am.";

/// A turn with [`BUILT`] in its prompt. Further searches find `later`.
fn asked(mode: &str, legs: &[&str], later: &[&'static str]) -> World {
    let world = World { passages: [&[BUILT], later].concat(), ..World::new(legs) };
    world.option("upfront", json!("always")).option("grounding", json!(mode))
}

impl Outcome {
    fn verdicts(&self) -> Vec<(String, report::Verdict, Option<usize>)> {
        let text = |it: &report::CheckedSentence| self.text.chars().take(it.end).skip(it.start).collect();
        self.report.sentences.iter().map(|it| (text(it), it.verdict, it.citation)).collect()
    }

    fn used(&self) -> Vec<usize> {
        self.report.citations.iter().filter(|citation| citation.used).map(|citation| citation.n).collect()
    }
}

#[test]
fn a_supported_sentence_is_cited_with_its_quote_in_one_leg() {
    let outcome = asked("repair", &["Très bien! The ferry has room for 240 passengers [1]."], &[]).run();
    assert_eq!((outcome.prompts.len(), outcome.used()), (1, vec![1]));
    let last = outcome.report.sentences.last().unwrap();
    assert_eq!((last.start, last.end, last.verdict), (11, 53, Supported));
    assert!(last.quote.as_ref().is_some_and(|quote| quote.contains("240 passengers") && BUILT.contains(quote)));
}

#[test]
fn a_contradicted_sentence_is_written_again_from_the_quote() {
    let legs = ["Tarn Yard built it [1]. It carries 420 passengers [1]. More.", "It carries 240 passengers [1]."];
    for world in [asked("repair", &legs, &[]), asked("strict", &legs, &[]).prefilling()] {
        let outcome = world.run();
        assert_eq!(outcome.text, "Tarn Yard built it [1]. It carries 240 passengers [1].");
        assert_eq!(outcome.withheld, ["It carries 420 passengers [1]."]);
        let prompt = json!(outcome.prompts[1]).to_string();
        assert!(prompt.contains("> It carries 240 passengers.") && !prompt.contains("420"), "{prompt}");
        let repaired: Vec<_> = outcome.report.sentences.iter().map(|sentence| sentence.repaired).collect();
        assert_eq!(
            (repaired, outcome.report.outcome, outcome.report.withheld),
            (vec![false, true], report::Outcome::Grounded, 1)
        );
    }
}

#[test]
fn a_rewrite_that_is_wrong_too_goes_out_uncited_or_not_at_all() {
    let legs = ["It carries 420 passengers [1].", "It carries 300 passengers [1]. Tarn Yard built it [1]."];
    let outcome = asked("repair", &legs, &[]).run();
    assert_eq!(outcome.verdicts()[0], ("It carries 300 passengers.".into(), Contradicted, None));
    assert_eq!((outcome.prompts.len(), outcome.report.outcome), (2, report::Outcome::Partial));
    assert_eq!(asked("strict", &legs, &[]).run().text, "Tarn Yard built it [1].");
}

#[test]
fn cite_changes_only_the_markers_and_off_nothing() {
    let script = "It carries 420 passengers [1]. Tarn Yard built it. [1] It was painted by Orrin Vell[1].";
    let outcome = asked("cite", &[script], &[]).run();
    assert_eq!(outcome.text, "It carries 420 passengers. Tarn Yard built it. [1] It was painted by Orrin Vell.");
    assert_eq!(outcome.verdicts().iter().map(|it| it.1).collect::<Vec<_>>(), [Contradicted, Supported, Unsupported]);
    assert_eq!(outcome.searches.len(), 1);

    let outcome = asked("off", &[script], &[]).run();
    assert_eq!((outcome.text.as_str(), outcome.used(), outcome.verdicts()), (script, vec![1], vec![]));
}

#[test]
fn a_sentence_that_a_new_passage_supports_stands_and_its_marker_moves() {
    let outcome = asked("repair", &["The cafe opens at 7 am [1]. Tarn Yard built the ferry."], &[CAFE]).run();
    assert_eq!(outcome.text, "The cafe opens at 7 am [2]. Tarn Yard built the ferry.");
    assert_eq!((outcome.prompts.len(), outcome.used()), (1, vec![1, 2]));
    let search = &outcome.report.retrievals[1];
    assert_eq!((search.trigger, search.spliced), (Trigger::Unsupported, false));
}

#[test]
fn a_passage_that_was_cited_unread_is_in_the_next_legs_prompt() {
    let legs = ["The cafe opens at 7 am. It carries 420 passengers.", "It carries 240 passengers."];
    assert!(asked("repair", &legs, &[CAFE]).run().last_message(1).contains(CAFE));
}

#[test]
fn a_sentence_that_a_new_passage_contradicts_is_written_again() {
    let outcome = asked("repair", &["The cafe opens at 9 am [1].", "The cafe opens at 7 am [2]."], &[CAFE]).run();
    assert_eq!((outcome.text.as_str(), outcome.used()), ("The cafe opens at 7 am [2].", vec![2]));
}

#[test]
fn an_unsupported_aside_goes_out_uncited_and_costs_no_leg() {
    let script = "Tarn Yard built it [1]. According to [1], seals often swim alongside during calm crossings.";
    let outcome = asked("repair", &[script], &[CAFE]).run();
    assert_eq!(outcome.text, "Tarn Yard built it [1]. Seals often swim alongside during calm crossings.");
    assert_eq!((outcome.prompts.len(), outcome.report.citations.len()), (1, 1));
}

#[test]
fn an_admission_waits_for_its_search() {
    let legs = ["The documents do not mention when the cafe opens [1].", "The cafe opens at 7 am [2]."];
    let outcome = asked("repair", &legs, &[CAFE]).run();
    assert_eq!((outcome.text.as_str(), outcome.searches[1].0.as_str()), (legs[1], ""));

    let outcome = asked("repair", &legs, &[]).run();
    assert_eq!(outcome.text, "The documents do not mention when the cafe opens.");
    assert_eq!((outcome.used(), outcome.report.outcome), (vec![], report::Outcome::NotFound));
}

#[test]
fn strict_drops_what_is_unsupported_and_declines_if_that_is_all() {
    let list =
        "Here is what I found:\n- Built by Tarn Yard\n- Painted by Orrin Vell\n- 240 passengers\n\nAnything else?";
    let kept = "Here is what I found:\n- Built by Tarn Yard\n- 240 passengers\n\nAnything else?";
    assert_eq!(asked("strict", &[list], &[]).run().text, kept);

    let mut world = asked("strict", &["Yes. It was painted by Orrin Vell [1]. Anything else?"], &[]);
    let outcome = world.run();
    assert_eq!(
        (outcome.text.as_str(), outcome.report.outcome),
        ("The documents do not cover this.", report::Outcome::NotFound)
    );
    let in_chinese = world.clone().field("messages", json!([{"role": "user", "content": "渡轮是谁油漆的？"}]));
    assert_eq!(in_chinese.run().text, "文档没有涉及这个问题。");
    world.profile.not_found = Some("Ask the purser.".into());
    assert_eq!(world.run().text, "Ask the purser.");
}

#[test]
fn strict_drops_what_refers_to_a_dropped_sentence_and_keeps_an_admission() {
    let sent = |leg: &str| asked("strict", &[leg], &[]).run().text;
    assert_eq!(sent("Orrin Vell painted a barge. It carries 240 passengers."), "The documents do not cover this.");
    assert_eq!(
        sent("The documents do not mention the painter. Orrin Vell painted it. Tarn Yard built the ferry."),
        "The documents do not mention the painter. Tarn Yard built the ferry."
    );
}

#[test]
fn strict_sends_no_part_of_a_sentence_that_a_tag_cuts_off() {
    let outcome = asked("strict", &["It has 9 bars, and [RETRIEVE: cafe]", "The cafe opens at 7 am."], &[CAFE]).run();
    assert_eq!(outcome.text, "The cafe opens at 7 am.");
}

#[test]
fn with_no_passage_a_marker_goes_unless_the_client_numbers_its_own_sources() {
    let world = World { passages: vec![], ..World::new(&["It is grey [1]."]) }.option("grounding", json!("repair"));
    assert_eq!(world.run().text, "It is grey.");
    let messages =
        json!([{"role": "system", "content": "[1] The ferry is grey."}, {"role": "user", "content": "Colour?"}]);
    let outcome = world.field("messages", messages).run();
    assert_eq!((outcome.verdicts(), outcome.searches.len()), (vec![("It is grey [1].".into(), Supported, None)], 0));
}

#[test]
fn fiction_small_talk_and_code_are_left_alone() {
    let cases = [
        ("Write a poem about the ferry.", "It carries 420 passengers\nacross the silver foam."),
        ("Hello!", "Hello! I am doing splendidly today."),
        ("Show me the code.", "```\nlet passengers = 420; // It carries 420 passengers.\n```"),
    ];
    for (question, reply) in cases {
        let outcome =
            asked("repair", &[reply], &[CAFE]).field("messages", json!([{"role": "user", "content": question}])).run();
        assert_eq!((outcome.text.as_str(), outcome.prompts.len()), (reply, 1));
        assert!(outcome.report.retrievals.iter().all(|search| search.trigger == Trigger::Upfront), "{question}");
        assert!(outcome.verdicts().iter().all(|(_, verdict, _)| *verdict == Unchecked), "{question}");
    }
}

#[test]
fn a_turn_that_is_not_about_the_documents_searches_for_one_sentence_only() {
    let script = "Water boils at 100 degrees. Altitude lowers that point. Salt raises it slightly.";
    let outcome = World { passages: vec![], ..asked("repair", &[script], &[]) }.run();
    assert_eq!((outcome.text.as_str(), outcome.searches.len()), (script, 2));
}

#[test]
fn doubt_about_a_supported_sentence_starts_no_search() {
    for world in [asked("repair", &[], &[CAFE]), asked("cite", &[], &[CAFE]).option("triggers", json!(["confidence"]))]
    {
        let outcome = World { logprobs: true, legs: vec!["It ¿carries ¿240 passengers.".into()], ..world }.run();
        assert_eq!((outcome.searches.len(), outcome.used()), (1, vec![1]));
    }
}

#[test]
fn the_verifier_decides_what_the_rules_leave_open() {
    let against = |mode, legs| {
        let verifier = Some(Ok(Some(Entailment { entailed: 0.0, contradicted: 1.0, is_final: true })));
        World { verifier, ..asked(mode, legs, &[]) }.run()
    };
    let outcome = against("repair", &["The ferry built Tarn Yard [1].", "It carries 240 passengers [1]."]);
    assert_eq!(outcome.text, "It carries 240 passengers [1].");
    // In `cite` a sentence without a marker does not wait, but the finish does.
    let outcome = against("cite", &["The ferry built Tarn Yard. It carries 240 passengers."]);
    assert_eq!(outcome.verdicts().iter().map(|it| it.1).collect::<Vec<_>>(), [Contradicted, Supported]);
}

#[test]
fn after_one_failure_of_the_verifier_the_rules_decide() {
    let script = "The ferry was built by Tarn Yard [1]. In 1998 it was built [1].";
    let outcome = World { verifier: Some(Err(Degraded::Verifier)), ..asked("repair", &[script], &[]) }.run();
    assert_eq!((outcome.text.as_str(), outcome.verified), (script, 1));
    assert_eq!(outcome.report.degraded, [Degraded::Verifier].into());
}

#[test]
fn a_long_answer_in_one_delta_is_checked_to_its_end() {
    let script = "Tarn Yard built it [1]. ".repeat(400) + "It carries 420 passengers [1].";
    let world =
        World { delta_sizes: vec![usize::MAX], ..asked("repair", &[&script, "It carries 240 passengers [1]."], &[]) };
    assert_eq!(world.run_as_cut().text, script.replace("420", "240"));
}

#[test]
fn a_marker_goes_in_every_place_and_takes_no_word_with_it() {
    for (script, sent) in [
        ("It carries 420 passengers[1] in summer.", "It carries 420 passengers in summer."),
        ("It carries 420 passengers (at most)[1].", "It carries 420 passengers (at most)."),
        ("Staff must sign in [1], then wait at the gate.", "Staff must sign in, then wait at the gate."),
        ("That`s all.\nIt carries 420 passengers [1].", "That`s all.\nIt carries 420 passengers."),
        ("Tarn Yard built it [1]. Shall I book you on it [1]?", "Tarn Yard built it [1]. Shall I book you on it?"),
    ] {
        assert_eq!(asked("cite", &[script], &[]).run().text, sent);
    }
}

#[test]
fn a_bracketed_number_that_is_data_stays() {
    for text in [
        "It scales as $\\sqrt [1]{8}$, for $$k \\in [5]$$.",
        "Press [9] on the keypad, and it returns [42].",
        "Run:\n\n    print([1])\n",
        "{\"topic\": \"berth [1]\", \"next\": \"berth [7]\"}",
        "Tarn Yard built it.\nSources: [1]",
    ] {
        assert_eq!(asked("cite", &[text], &[]).run().text, text);
    }
}

#[test]
fn a_stop_string_counts_in_a_sentence_that_strict_drops() {
    let world = asked("strict", &["Tarn Yard built it.\n[END]\nIt carries 240 passengers."], &[]);
    assert_eq!(world.field("stop", json!("[END]")).run().text, "Tarn Yard built it.");
}

#[test]
fn an_opening_tag_that_finds_nothing_better_costs_a_leg_only_if_the_model_waits_or_guesses() {
    let outcome = asked("repair", &["[RETRIEVE: builder]\n\nTarn Yard built it [1]."], &[]).run();
    assert_eq!((outcome.text.as_str(), outcome.report.retrievals.len()), ("Tarn Yard built it [1].", 2));

    let outcome = asked("repair", &["[RETRIEVE: builder]", "Tarn Yard built it [1]."], &[]).run();
    assert_eq!(outcome.text, "Tarn Yard built it [1].");
    assert!(!outcome.last_message(1).contains("RETRIEVE"), "it would ask again, or deny what it has");

    let outcome =
        asked("repair", &["[RETRIEVE: pets] Dogs travel free.", "The documents do not cover pets."], &[]).run();
    assert_eq!(outcome.text, "The documents do not cover pets.");
    assert!(outcome.last_message(1).contains("found nothing new"));

    let outcome = asked("repair", &["[RETRIEVE: cafe] It never opens.", "The cafe opens at 7 am [2]."], &[CAFE]).run();
    assert_eq!(outcome.text, "The cafe opens at 7 am [2].");
}
