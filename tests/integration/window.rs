//! No leg exceeds the model's context window.

use serde_json::{Value, json};

use crate::harness::{QUESTION, Request, Response, Rig, Site, assert_lacks, assert_mentions, conversation, says};

const OLLAMA: &str = "upstreams.main.dialect = 'ollama'\nupstreams.main.continuation = 'instructed'";

/// Far more about ferries than a small window holds.
fn library(settings: &str) -> Rig {
    let site = Site::with_documents();
    for (n, letter) in ('a'..='z').enumerate() {
        let words: String = ('a'..='z')
            .map(|other| format!(" {letter}{other}one {other}{letter}two {letter}six{other} {other}ten{letter}"))
            .collect();
        site.write(&format!("docs/{letter}.md"), format!("# Boat {n}\n\nA ferry with{words}{words}."));
    }
    Rig::at(site, &format!("profiles.m.evidence_tokens = 20000\n{settings}"))
}

/// In tokens of four characters.
fn size(leg: &Request) -> usize {
    leg.prompt().len() / 4
}

#[test]
fn every_leg_fits_a_window_that_is_set() {
    let rig = library("upstreams.main.context_tokens = 2000");
    let legs = [says("A [RETRIEVE: ferry boat]"), says("B [RETRIEVE: bicycle shed code]"), says("5821.")];
    assert_eq!(rig.turn(conversation(&["ferry"]), legs).text, "A B 5821.");
    let legs = rig.upstream.received::<3>();
    assert!(legs.iter().all(|leg| (800..1750).contains(&size(leg))), "{:?}", legs.each_ref().map(size));
    assert_mentions(&legs[2].prompt(), &["code is 5821"]);
}

#[test]
fn ollama_has_4096_tokens_unless_it_says_otherwise() {
    let size_with = |loaded: Value| {
        let rig = library(OLLAMA);
        rig.upstream.report_loaded(loaded);
        rig.look_up("ferry");
        size(&rig.upstream.received::<1>()[0])
    };
    assert!((2000..3600).contains(&size_with(json!([{"name": "other", "context_length": 32768}]))));
    assert!(size_with(json!([{"name": "m:latest", "context_length": 32768}])) > 4096);
}

#[test]
fn old_exchanges_give_way_to_the_question_and_its_passage() {
    let (rig, long) = (Rig::new(OLLAMA), "and so on ".repeat(700));
    let mut fields = conversation(&["oldest", &long, "older", &long, "newest", &long, QUESTION]);
    fields["messages"].as_array_mut().unwrap().insert(0, json!({"role": "system", "content": "Be brief."}));
    assert_eq!(rig.turn(fields, [says("Noted.")]).degraded(), ["context"]);
    let [leg] = rig.upstream.received();
    assert_mentions(&leg.prompt(), &["Be brief.", "newest", QUESTION, "17 weeks"]);
    assert_lacks(&leg.prompt(), &["oldest", "older"]);
}

#[test]
fn a_question_that_cannot_fit_is_refused_only_if_the_window_is_certain() {
    let question = "parental leave ".repeat(2000);
    let rig = Rig::new("upstreams.main.context_tokens = 4096");
    assert_mentions(&Response::to(rig.proxy.chat(conversation(&[&question]))).error(400), &["4096", "context_tokens"]);
    assert!(rig.upstream.requests().is_empty());
    assert_eq!(Rig::new(OLLAMA).prompt_for(&[&question]), question);
}

#[test]
fn an_answer_that_has_filled_the_window_ends_there() {
    let (rig, long) = (Rig::new("upstreams.main.context_tokens = 512"), "Onward. ".repeat(300));
    let answer = rig.turn(json!({}), [says(&format!("{long}[RETRIEVE: bicycle shed code]"))]);
    assert_eq!((answer.text.as_str(), answer.finish.as_str()), (long.trim(), "length"));
}
