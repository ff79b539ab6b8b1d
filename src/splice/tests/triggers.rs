use serde_json::json;

use super::World;
use crate::{config::Trigger, report::Degraded};

fn watched(trigger: &str, legs: &[&str]) -> World {
    let world = World { logprobs: trigger == "confidence", ..World::new(legs) };
    world.option("triggers", json!([trigger])).option("grounding", json!(null))
}

#[test]
fn a_doubtful_sentence_is_rewritten_before_the_client_sees_it() {
    let outcome =
        watched("confidence", &["Sure. The hull came from ¿Belfast docks. More.", "Tarn Yard built it."]).run();
    assert_eq!(outcome.text, "Sure. Tarn Yard built it.");
    assert_eq!(outcome.withheld, ["The hull came from Belfast docks."]);
    let query = outcome.queries()[0];
    assert!(query.contains("hull") && query.contains("ferry") && !query.contains("Belfast"), "{query}");
}

#[test]
fn with_prefill_only_the_text_from_the_first_doubtful_word_is_held() {
    let outcome = watched("confidence", &["The hull came from ¿Belfast docks.", " Tarn Yard."]).prefilling().run();
    assert_eq!(
        (outcome.text.as_str(), outcome.last_message(1)),
        ("The hull came from Tarn Yard.", "The hull came from")
    );
}

#[test]
fn a_doubt_inside_a_word_holds_the_whole_word() {
    for script in ["Ask the ¿yard's office.", "Ask the ship-¿yard office.", "Ask the d'¿Arcy office."] {
        let outcome = watched("confidence", &[script, " owner."]).prefilling().run();
        assert_eq!((outcome.text.as_str(), outcome.last_message(1)), ("Ask the owner.", "Ask the"), "{script}");
    }
    let outcome = watched("confidence", &["Well, it ¿seems old.", "'s new."]).prefilling().run();
    assert_eq!(outcome.text, "Well, it's new.");
}

#[test]
fn doubt_about_wording_or_code_starts_no_search() {
    let outcome = watched("confidence", &["¿The ¿ferry ¿is `¿x9` ¿and ¿so on."]).run();
    assert_eq!((outcome.text.as_str(), outcome.searches.len()), ("The ferry is `x9` and so on.", 0));
}

#[test]
fn a_false_alarm_costs_searches_and_no_leg() {
    let outcome = World { passages: vec![], ..watched("confidence", &["It came from ¿Belfast. It is old."]) }.run();
    assert_eq!((outcome.text.as_str(), outcome.prompts.len()), ("It came from Belfast. It is old.", 1));
    assert_eq!(outcome.queries(), ["Who built the ferry?", "Who built the ferry? came"]);
    assert!(outcome.report.retrievals.iter().all(|search| !search.spliced && search.trigger == Trigger::Confidence));
}

#[test]
fn the_next_hop_is_looked_for_in_the_passage_the_answer_and_the_question() {
    let passage = "Grey Harbour stars Ann Quill and Bo Tarn. It was directed by Vell Orrin.";
    let question = json!([{"role": "user", "content": "Was the director of Grey Harbour born in Port Zed?"}]);
    let queries = |script: &str| {
        let world = watched("confidence", &[script]).field("messages", question.clone());
        World { passages: vec![passage], ..world }.option("upfront", json!("always")).run().queries()[1..].join("; ")
    };
    assert_eq!(
        queries("No, Bo Tarn left in ¿1875."),
        "Port Zed; Bo Tarn; Ann Quill; Was the director of Grey Harbour born in Port Zed? Bo Tarn left"
    );
    assert_eq!(queries("It was in ¿1875."), "Port Zed; Ann Quill; Bo Tarn");
    // Doubt about wording is no reason to look up a name that the passage merely mentions.
    assert_eq!(queries("The director ¿gladly left home early."), "Port Zed; director left home early");
}

#[test]
fn a_rewritten_sentence_is_not_checked_again_but_the_next_one_is() {
    let outcome = watched("confidence", &["By ¿Ajax.", "By ¿Tarn. It is in ¿Hull.", "It is in Oban."]).run();
    assert_eq!(outcome.text, "By Tarn. It is in Oban.");
}

#[test]
fn a_tag_waits_for_earlier_sentences_and_spares_the_last_one_its_search() {
    let run = |legs| World { logprobs: true, search_lag: 9, ..World::new(legs) }.run();
    assert_eq!(run(&["By ¿Ajax. Then [RETRIEVE: yard]", "By Tarn Yard."]).text, "By Tarn Yard.");
    let outcome = run(&["By ¿Ajax. [RETRIEVE: yard]", "Tarn Yard built it."]);
    assert!(matches!(&outcome.report.retrievals[..], [only] if only.trigger == Trigger::Tag));
}

#[test]
fn invented_names_and_numbers_are_caught_without_logprobs() {
    for (script, fires) in [
        ("It was built in 1875.", true),
        ("It was built by Harland Wolff.", true),
        ("渡轮建于1875年。", true),
        ("它出现在《海上传奇》里。", true),
        ("Shipwrights built it, e.g. with oak.", false),
        ("1. Ask the yard\n2. Wait\n```\nlet Hull = 42;\n```", false),
        ("渡轮是一些工人建造的。", false),
    ] {
        assert_eq!(watched("ungrounded", &[script, "Tarn."]).run().text, if fires { "Tarn." } else { script });
    }
}

#[test]
fn a_name_or_number_from_a_passage_is_grounded() {
    let outcome = watched("ungrounded", &["It was Tarn Yard, in 1998 [1]."]).option("upfront", json!("always")).run();
    assert_eq!(outcome.queries(), ["Who built the ferry?"]);
}

#[test]
fn an_admission_starts_a_search_and_none_of_it_is_shown() {
    for admission in ["The builder is not mentioned in the passages.", "资料中没有提到建造者。"] {
        assert_eq!(watched("keyword", &[admission, "Tarn Yard."]).prefilling().run().text, "Tarn Yard.");
    }
}

#[test]
fn a_cue_in_the_question_asks_for_the_up_front_search() {
    for (question, searches) in [("Explain the ferry.", 1), ("请解释渡轮。", 1), ("Is it unexplained?", 0)] {
        let world = World::new(&["Fine."]).field("messages", json!([{"role": "user", "content": question}]));
        assert_eq!(world.option("upfront", json!("keyword")).run().searches.len(), searches, "{question}");
    }
}

#[test]
fn without_logprobs_the_other_triggers_stand_in_for_a_wanted_confidence() {
    let outcome = World { logprobs: false, ..watched("confidence", &["It was built in 1875.", "In 1998."]) }.run();
    assert_eq!((outcome.text.as_str(), outcome.report.degraded), ("In 1998.", [Degraded::Logprobs].into()));
    assert!(World::new(&["It was built in 1875."]).run().report.degraded.is_empty());
}

#[test]
fn a_hold_is_released_unspliced_at_its_cap_in_bytes() {
    let mut world = watched("ungrounded", &["In 1875 a very long sentence began and went on and on"]);
    world.limits.hold_bytes = 16;
    let outcome = world.run_as_cut();
    assert_eq!((&outcome.text, outcome.searches.len()), (&world.legs[0], 0));
}
