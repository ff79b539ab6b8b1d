//! Logprobs and the outside scorer are taken away, and the next rung catches the invention.

use serde_json::{Value, json};

use crate::{
    harness::{Gate, Reply, Rig, eventually, refusal, says, services::scorer},
    triggers::{CORRECTED, INVENTED, assert_corrected, guessing, relying_on},
};

const OPENING: &str = "Here it is.";

/// An answer whose logprobs stop after its first sentence.
fn losing_logprobs() -> [Reply; 2] {
    [Reply::stream().scored(OPENING, 0.99).text(&format!(" {INVENTED}")).end(), says(CORRECTED)]
}

fn asks_for_logprobs(rig: &Rig, mut fields: Value, model: &str) -> bool {
    fields["model"] = model.into();
    rig.turn(fields, [says("Hello.")]);
    rig.upstream.requests()[0].body.get("logprobs").is_some()
}

#[test]
fn logprobs_that_vanish_in_mid_answer_hand_over_to_the_stand_in_triggers() {
    let answer = Rig::new("").turn(relying_on("confidence"), losing_logprobs());
    assert_corrected(&answer, "ungrounded");
    assert_eq!((&answer.text, answer.degraded()), (&format!("{OPENING} {CORRECTED}"), vec!["logprobs"]));
}

#[test]
fn refused_absent_and_degenerate_logprobs_are_remembered_for_that_model_only() {
    let rig = Rig::new("");
    let long = "so it is ".repeat(10) + "here.";
    let cases = [
        ("refusing", vec![refusal(400, "logprobs are not supported"), says(&long)]),
        ("absent", vec![says(&long)]),
        ("degenerate", vec![Reply::stream().scored(&long, 1.0).end()]),
    ];
    for (model, replies) in cases {
        let mut fields = relying_on("confidence");
        fields["model"] = model.into();
        let answer = rig.turn(fields.clone(), replies);
        assert_eq!((&answer.text, answer.degraded()), (&long, vec!["logprobs"]), "{model}");
        assert_eq!(rig.upstream.requests()[0].body["logprobs"], true, "{model} has not been asked before");
        assert!(!asks_for_logprobs(&rig, fields, model), "{model}");
    }
}

#[test]
fn by_default_an_upstream_that_never_had_logprobs_is_not_degraded() {
    let rig = Rig::new("");
    let answer = rig.turn(json!({}), [refusal(400, "no logprobs"), says(CORRECTED)]);
    assert_eq!((answer.text.as_str(), answer.degraded()), (CORRECTED, vec![]));
}

#[test]
fn the_scorer_is_idle_while_logprobs_come_and_takes_over_when_they_stop() {
    let (scorer, settings) = scorer();
    let rig = Rig::new(&settings);
    let legs = [guessing(Reply::stream()), Reply::stream().scored(CORRECTED, 0.99).end()];
    assert_corrected(&rig.turn(relying_on("confidence"), legs), "confidence");
    assert!(scorer.requests().is_empty());

    let answer = rig.turn(relying_on("confidence"), losing_logprobs());
    assert_corrected(&answer, "confidence");
    assert_eq!(answer.degraded(), ["logprobs"]);
    let asked = &scorer.requests()[0];
    assert_eq!((asked.path.as_str(), &asked.body["echo"]), ("/v1/completions", &json!(true)));
}

#[test]
fn a_scorer_that_dies_in_mid_answer_hands_over_to_the_stand_ins_and_later_recovers() {
    let ((scorer, settings), gate) = (scorer(), Gate::default());
    let rig = Rig::new(&settings);
    let first_leg = Reply::stream().text(&format!("{OPENING} So it goes.")).wait(&gate).text(&format!(" {INVENTED}"));
    rig.upstream.script([first_leg.end(), says(CORRECTED)]);
    let mut stream = rig.proxy.open(relying_on("confidence"));
    stream.await_text(OPENING);
    assert!(!scorer.requests().is_empty());
    scorer.fail_with(refusal(500, "out of memory"));
    gate.open();
    let answer = stream.finish();
    assert_corrected(&answer, "ungrounded");
    assert_eq!(answer.degraded(), ["logprobs", "scorer"]);

    scorer.recover();
    assert_corrected(&rig.turn(relying_on("confidence"), [says(INVENTED), says(CORRECTED)]), "confidence");
}

#[test]
fn a_scorer_that_keeps_timing_out_is_rested_and_then_tried_again() {
    let ((scorer, settings), never) = (scorer(), Gate::default());
    let rig = Rig::new(&settings.replace("600000", "300"));
    let turn = || rig.turn(relying_on("confidence"), [says(INVENTED), says(CORRECTED)]);
    scorer.fail_with(Reply::stream().after(&never));
    eventually("the scorer is left alone", || {
        let calls = scorer.requests().len();
        let answer = turn();
        assert_corrected(&answer, "ungrounded");
        assert_eq!(answer.degraded(), ["logprobs", "scorer"]);
        calls > 0 && scorer.requests().len() == calls
    });
    scorer.recover();
    eventually("the scorer is back", || turn().triggers() == ["confidence"]);
}
