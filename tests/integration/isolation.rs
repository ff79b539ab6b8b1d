//! Nothing that one caller does changes the proxy for the others.

use serde_json::json;

use crate::harness::{FIRST_LEG, Gate, Mock, Response, Rig, SECOND_LEG, SPLICED, eventually, refusal, says};

/// How the next turn's second leg is continued.
fn next_turn_prefills(rig: &Rig) -> bool {
    assert_eq!(rig.turn(json!({}), [says(FIRST_LEG), says(SECOND_LEG)]).text, SPLICED);
    rig.upstream.requests()[1].last_message()["role"] == "assistant"
}

#[test]
fn a_callers_429_sends_nobody_else_to_the_fallback_and_no_key_goes_there() {
    let spare = Mock::answering(|_| says("Score: 5"));
    let mut rig = Rig::new(&format!(
        "upstreams.spare.url = '{}'
        [profiles.m]
        upstream = 'main'\nfallback.upstream = 'spare'\njudge.upstream = 'spare'\nmax_refinements = 1",
        spare.url()
    ));
    rig.proxy.key = Some("out-of-credit");
    for _ in 0..4 {
        assert_eq!(rig.turn(json!({}), [refusal(429, "insufficient_quota")]).degraded(), ["upstream"]);
    }
    rig.proxy.key = Some("in-credit");
    assert_eq!(rig.turn(json!({}), [says("Noted.")]).text, "Noted.");
    assert_eq!(rig.upstream.requests()[0].headers["authorization"], "Bearer in-credit");
    assert_eq!(spare.received::<9>().map(|request| request.headers.contains_key("authorization")), [false; 9]);
}

#[test]
fn a_content_filter_on_a_prefill_leg_does_not_turn_prefill_off() {
    let rig = Rig::new("upstreams.main.dialect = 'vllm'");
    let answer = rig.turn(json!({}), [says(FIRST_LEG), refusal(400, "content_filter"), says(SECOND_LEG)]);
    assert_eq!(answer.text, SPLICED);
    assert!(next_turn_prefills(&rig));
}

#[test]
fn a_refusal_that_names_a_field_teaches_nothing_unless_the_request_passes_without_it() {
    let rig = Rig::new("");
    rig.upstream.script([(); 2].map(|()| refusal(400, "unknown field `my_logprobs`")));
    assert_eq!(Response::to(rig.proxy.chat(json!({"my_logprobs": 1}))).status, 400);
    rig.turn(json!({}), [says("Noted.")]);
    assert_eq!(rig.upstream.requests()[0].body["logprobs"], true);
}

#[test]
fn a_probe_with_a_wrong_key_is_no_verdict() {
    let rig = Rig::new("upstreams.main.dialect = 'gemini'");
    rig.upstream.script([(); 3].map(|()| refusal(400, "API key not valid")));
    assert_eq!(Response::to(rig.proxy.chat(json!({}))).status, 400);
    rig.turn(json!({}), [says(" jumps over"), says("Noted.")]);
    assert!(next_turn_prefills(&rig));
}

#[test]
fn a_slow_probe_runs_on_and_counts_when_it_is_back() {
    let (rig, loading) = (Rig::new("upstreams.main.dialect = 'ollama'"), Gate::default());
    assert_eq!(rig.turn(json!({}), [says(" jumps over").after(&loading), says("Noted.")]).text, "Noted.");
    assert!(!next_turn_prefills(&rig));
    loading.open();
    eventually("turns are prefilled", || next_turn_prefills(&rig));
}

#[test]
fn a_request_gets_no_more_splices_than_its_profile_sets() {
    let rig = Rig::new("profiles.m.max_splices = 1\nprofiles.open = {}");
    for (model, legs) in [("m", 2), ("open", 7)] {
        let asking = (0..9).map(|n| says(&format!("Well. [RETRIEVE: topic{n}]")));
        let answer = rig.turn(json!({"model": model, "ragsplice": {"max_splices": 6}}), asking);
        assert_eq!(answer.report["legs"], legs, "{model}");
    }
}

#[test]
fn one_bad_call_does_not_turn_the_tool_trigger_off() {
    let rig = Rig::new("profiles.m.triggers = ['tool']");
    assert_eq!(rig.turn(json!({}), [refusal(400, "tool_use_failed"), says("Noted.")]).degraded(), ["tools"]);
    assert!(rig.turn(json!({}), [says("Noted.")]).degraded().is_empty());
}
