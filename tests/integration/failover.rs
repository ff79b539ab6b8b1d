//! A profile's fallback takes over from an upstream that is down, and `/v1/embeddings` is relayed.

use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, Gate, Mock, Reply, Response, Rig, SECOND_LEG, SPLICED, assert_mentions, eventually, refusal, says,
};

fn with_spare(settings: &str) -> (Rig, Mock) {
    let spare = Mock::answering(|_| says("From the spare."));
    let settings = format!(
        "upstreams.spare.url = '{}'\nupstreams.spare.api_key = 'second'\nupstreams.main.api_key = 'first'
        profiles.m = {{upstream = 'main', model = 'large', fallback = {{upstream = 'spare', model = 'small'}}}}
        {settings}",
        spare.url()
    );
    (Rig::new(&settings), spare)
}

fn state_of_main(rig: &Rig) -> Value {
    let status = rig.proxy.get("/ragsplice/status").ok();
    let mut all = status["dependencies"].as_array().unwrap().iter();
    all.find(|dependency| dependency["name"] == "upstream main").unwrap()["state"].clone()
}

#[test]
fn a_first_leg_that_fails_goes_to_the_fallback_with_its_own_model_and_key() {
    let overloaded = Reply::stream().event(json!({"error": {"message": "queue full", "code": 503}}));
    let faults = [refusal(503, "down"), refusal(429, "slow down"), Reply::stream().abort(), overloaded];
    for (fault, stream) in faults.into_iter().zip([true, false, true, false]) {
        // A proxy each, since three faults in a row would open the breaker.
        let (rig, spare) = with_spare("");
        let answer = rig.turn(json!({"stream": stream}), [fault]);
        assert_eq!((answer.text.as_str(), answer.degraded()), ("From the spare.", vec!["upstream"]));
        let ([failed], [leg]) = (rig.upstream.received(), spare.received());
        assert_eq!((&leg.body["model"], leg.headers["authorization"].as_str()), (&json!("small"), "Bearer second"));
        assert_eq!(leg.messages(), failed.messages());
    }
}

#[test]
fn a_silent_upstream_is_failed_over_too() {
    let (rig, _spare) = with_spare("upstreams.main.timeout_ms = 100");
    assert_eq!(rig.turn(json!({}), [says("Late.").after(&Gate::default())]).text, "From the spare.");
}

#[test]
fn between_legs_the_fallback_continues_in_its_own_dialect() {
    for (main, second, role) in [("vllm", "openai", "user"), ("openai", "vllm", "assistant")] {
        let (rig, spare) =
            with_spare(&format!("upstreams.main.dialect = '{main}'\nupstreams.spare.dialect = '{second}'"));
        spare.script([says(&format!(" {SECOND_LEG}"))]);
        let answer = rig.turn(json!({}), [says(FIRST_LEG), refusal(503, "down")]);
        assert_eq!((answer.text.as_str(), answer.degraded()), (SPLICED, vec!["upstream"]));
        let [leg] = spare.received();
        assert_eq!(leg.last_message()["role"], role);
        assert_eq!(leg.body.get("continue_final_message").is_some(), second == "vllm");
        assert_mentions(&leg.prompt(), &["Leave lasts 17 weeks [1].", "5821"]);
    }
}

#[test]
fn an_upstream_that_keeps_failing_is_passed_by_until_it_is_back() {
    let (rig, _spare) = with_spare("");
    rig.upstream.fail_with(refusal(503, "down"));
    eventually("a turn does not try it", || {
        assert_eq!(rig.turn(json!({}), []).degraded(), ["upstream"]);
        rig.upstream.requests().is_empty()
    });
    assert_eq!(state_of_main(&rig), "down");
    rig.upstream.fail_with(says("From the main one."));
    eventually("it answers again", || rig.proxy.ask(json!({})).text == "From the main one.");
    assert_eq!(state_of_main(&rig), "up");
}

#[test]
fn so_is_one_that_says_200_and_then_fails() {
    let (rig, _spare) = with_spare("");
    for _ in 0..3 {
        rig.turn(json!({}), [Reply::stream().delta(json!({"role": "assistant"})).abort()]);
    }
    assert_eq!(state_of_main(&rig), "down");
}

#[test]
fn the_fallback_judges_its_own_draft() {
    let spare = Mock::scripted();
    let url = spare.url();
    let settings = format!(
        "upstreams.spare.url = '{url}'
        profiles.m = {{upstream = 'main', fallback.upstream = 'spare', max_refinements = 1}}"
    );
    spare.script([says("From the spare."), says("Score: 5")]);
    assert_eq!(Rig::new(&settings).turn(json!({}), [refusal(503, "down")]).degraded(), ["upstream"]);
    assert_mentions(&spare.received::<2>()[1].prompt(), &["Score:"]);
}

#[test]
fn neither_a_refused_request_nor_half_a_leg_is_sent_to_the_fallback() {
    let (rig, spare) = with_spare("");
    for status in [400, 401, 404, 422] {
        rig.upstream.script([refusal(status, "no")]);
        assert_eq!(Response::to(rig.proxy.chat(json!({}))).status, status);
    }
    assert_eq!(state_of_main(&rig), "up");
    rig.upstream.script([Reply::stream().text("It lasts").abort()]);
    assert_eq!(rig.proxy.open(json!({})).failure().0, "It lasts");
    assert!(spare.requests().is_empty());
}

#[test]
fn when_both_are_down_the_client_gets_the_fallbacks_error() {
    let (rig, spare) = with_spare("");
    rig.upstream.fail_with(refusal(500, "down"));
    spare.fail_with(refusal(503, "down too"));
    let response = Response::to(rig.proxy.chat(json!({})));
    assert!(response.status == 503 && response.text.contains("down too"), "{response:?}");
}

#[test]
fn embeddings_are_relayed_unchanged_and_never_failed_over() {
    let (rig, spare) = with_spare("");
    let request = |model| json!({"model": model, "input": ["a", "b"], "dimensions": 1});
    for (status, body) in [(200, r#"{"data":  [{"embedding": [0.10]}]}"#), (503, r#"{"error": "loading"}"#)] {
        rig.upstream.script([Reply::new(status, "application/json").header("x-request-id", "r1").raw(body)]);
        let response = rig.proxy.post("/v1/embeddings", request("m"));
        assert_eq!((response.status, response.text.as_str()), (status, body));
        assert_eq!([&response.headers["content-type"], &response.headers["x-request-id"]], ["application/json", "r1"]);
        let [sent] = rig.upstream.received();
        assert_eq!((sent.path.as_str(), sent.body), ("/v1/embeddings", request("large")));
        assert_eq!(sent.headers["authorization"], "Bearer first");
    }
    assert!(spare.requests().is_empty());
    assert_mentions(&rig.proxy.post("/v1/embeddings", json!({"input": "a"})).error(400), &["model"]);
}
