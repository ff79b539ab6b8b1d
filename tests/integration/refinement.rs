//! A judge reviews each draft, and the client gets only the best.

use serde_json::{Value, json};

use crate::harness::{Answer, Gate, QUESTION, Reply, Response, Rig, SPLICED, assert_mentions, refusal, says};

const HALF: &str = "Leave lasts 17 weeks [1].";

fn refining(settings: &str) -> Rig {
    Rig::new(&format!("profiles.m.max_refinements = 2\nprofiles.m.judge.model = 'judge'\n{settings}"))
}

fn verdict(score: u8) -> Reply {
    let content = format!("Score: {score}\nProblem: The code is missing.\nSearch: bicycle shed code");
    Reply::completion(&[json!({"role": "assistant", "content": content})])
}

fn tool_call() -> Reply {
    let call = json!({"index": 0, "id": "c1", "type": "function", "function": {"name": "clock", "arguments": "{}"}});
    Reply::stream().delta(json!({"tool_calls": [call]})).finish("tool_calls").usage(10, 5).done()
}

/// The text, the number of redrafts and what was degraded.
fn outcome(answer: &Answer) -> Value {
    json!([answer.text, answer.report["refinements"], answer.degraded()])
}

#[test]
fn a_draft_that_passes_is_the_answer() {
    let rig = refining("");
    assert_eq!(outcome(&rig.turn(json!({}), [says(HALF), verdict(4)])), json!([HALF, 0, []]));
    let [_, review] = rig.upstream.received();
    assert_eq!(review.body["model"], "judge");
    assert_mentions(&review.prompt(), &[QUESTION, "Brindle Mill lasts 17 weeks", "> Leave lasts 17 weeks"]);
}

#[test]
fn a_weak_draft_is_written_again_with_what_the_critique_found_and_usage_covers_every_call() {
    let rig = refining("");
    for stream in [true, false] {
        let answer = rig.turn(json!({"stream": stream}), [says(HALF), verdict(2), says(SPLICED), verdict(5)]);
        assert_eq!(outcome(&answer), json!([SPLICED, 1, []]));
        assert_eq!([answer.triggers(), answer.documents()], [["upfront", "critique"], ["leave.md", "shed.md"]]);
        assert_eq!(answer.annotations.as_array().unwrap().len(), 2);
        assert_eq!(answer.usage, json!({"prompt_tokens": 40, "completion_tokens": 20, "total_tokens": 60}));
        assert!(!json!(answer.chunks).to_string().contains("missing"), "reviews are not shown unasked");
        let [_, _, redraft, _] = rig.upstream.received();
        assert_mentions(
            &redraft.prompt(),
            &["> Leave lasts 17 weeks", "The code is missing.", "5821", "Brindle Mill lasts"],
        );
    }
}

#[test]
fn at_the_limit_the_best_draft_wins_and_of_equals_the_later() {
    let rig = refining("");
    for (scores, best, passages) in [([3, 1, 2], "One.", 1), ([1, 3, 2], "Two.", 2), ([2, 2, 2], "Three.", 2)] {
        let rounds = ["One.", "Two.", "Three."].into_iter().zip(scores);
        let answer = rig.turn(json!({}), rounds.flat_map(|(draft, score)| [says(draft), verdict(score)]));
        assert_eq!((outcome(&answer), answer.documents().len()), (json!([best, 2, []]), passages));
        rig.upstream.received::<6>();
    }
}

#[test]
fn a_judge_that_fails_or_talks_nonsense_yields_the_best_draft_so_far() {
    let rig = refining("");
    for judge in [refusal(500, "down"), Reply::stream().text("Sco").abort(), says("What a lovely day."), verdict(9)] {
        assert_eq!(outcome(&rig.turn(json!({}), [says(HALF), judge.clone()])), json!([HALF, 0, ["judge"]]));
        let answer = rig.turn(json!({}), [says(HALF), verdict(3), says("Unchecked."), judge]);
        assert_eq!(outcome(&answer), json!([HALF, 1, ["judge"]]));
    }
}

#[test]
fn a_redraft_that_fails_leaves_the_earlier_draft_and_a_first_draft_that_fails_is_an_error() {
    let rig = refining("");
    for redraft in [refusal(500, "down"), Reply::stream().text("Half a").abort()] {
        let answer = rig.turn(json!({}), [says(HALF), verdict(2), redraft]);
        assert_eq!(outcome(&answer), json!([HALF, 1, ["upstream"]]));
    }
    rig.upstream.script([refusal(429, "slow down"), Reply::stream().text("Half a").abort()]);
    assert_eq!(Response::to(rig.proxy.chat(json!({}))).status, 429);
    assert_eq!(rig.proxy.open(json!({})).failure().0, "");
}

#[test]
fn reviews_go_out_as_reasoning_and_as_progress_when_asked() {
    let rig = refining("profiles.m.show_reviews = true");
    let replies = [says(HALF), verdict(2), says(SPLICED), says("Score: 5\nProblem: none")];
    let answer = rig.turn(json!({"ragsplice": {"progress": true}}), replies);
    let shown = ["Draft 1 scored 2 of 5. The code is missing.\n", "Draft 2 scored 5 of 5.\n"];
    assert_eq!(answer.all("/choices/0/delta/reasoning_content"), shown);
    assert_eq!(answer.all("/ragsplice/progress/score"), [2, 5]);
    assert_eq!(answer.text, SPLICED);
}

#[test]
fn keep_alives_flow_while_the_judge_thinks_and_a_client_that_leaves_cancels_it() {
    let (rig, gate) = (refining("limits.keep_alive_ms = 20"), Gate::default());
    rig.upstream.script([says(HALF), verdict(5).after(&gate)]);
    let mut stream = rig.proxy.open(json!({}));
    gate.await_arrival();
    stream.await_keep_alives();
    drop(stream);
    gate.await_hang_up();
}

#[test]
fn a_tool_call_reaches_the_client_unjudged_from_any_draft() {
    let rig = refining("");
    for replies in [vec![tool_call()], vec![says(HALF), verdict(2), tool_call()]] {
        let calls = replies.len();
        let answer = rig.turn(json!({}), replies);
        assert_eq!((answer.finish.as_str(), answer.text.as_str()), ("tool_calls", ""));
        assert_eq!(answer.all("/choices/0/delta/tool_calls/0/id"), ["c1"]);
        assert_eq!((answer.degraded(), rig.upstream.requests().len()), (vec![], calls));
    }
}

#[test]
fn structured_output_and_the_plain_model_are_not_refined() {
    let rig = refining("");
    for fields in [json!({"response_format": {"type": "json_object"}}), json!({"ragsplice": {"enabled": false}})] {
        assert_eq!(rig.turn(fields, [says("{}")]).text, "{}");
        rig.upstream.received::<1>();
    }
}
