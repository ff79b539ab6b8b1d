//! Requests that real providers would refuse, and refusals in their own words.

use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, Mock, QUESTION, Reply, Request, Rig, SECOND_LEG, SPLICED, Site, assert_lacks, assert_mentions, column,
    refusal, says,
};

const ANSWER: &str = "Leave lasts 17 weeks [1].";

#[test]
fn an_answer_that_the_client_sends_back_goes_upstream_without_annotations() {
    let rig = Rig::new("");
    let first = rig.turn(json!({"stream": false}), [says(ANSWER)]);
    assert!(first.annotations.is_array());
    for enabled in [true, false] {
        let messages =
            json!([{"role": "user", "content": QUESTION}, first.message(), {"role": "user", "content": "Thanks"}]);
        rig.turn(json!({"messages": messages, "ragsplice": {"enabled": enabled}}), [says("Welcome.")]);
        assert_eq!(rig.upstream.requests()[0].messages()[1].get("annotations"), None);
    }
}

#[test]
fn no_system_message_is_added_and_those_of_a_response_become_one() {
    let rig = Rig::new("profiles.m.upfront = 'never'");
    rig.turn(json!({}), [says("Noted.")]);
    let [leg] = rig.upstream.received();
    assert_eq!(column(&leg.body["messages"], "role"), ["user"]);
    assert_mentions(&leg.prompt(), &["[RETRIEVE:"]);

    rig.upstream.script([says("Noted.")]);
    let input = json!([{"role": "user", "content": "Hello"}, {"role": "developer", "content": "Be brief."}]);
    rig.proxy.post("/v1/responses", json!({"model": "m", "instructions": "Be kind.", "input": input})).ok();
    let [leg] = rig.upstream.received();
    assert_eq!(column(&leg.body["messages"], "role"), ["system", "user"]);
    assert!(leg.prompt().starts_with("Be kind.\n\nBe brief."));
}

#[test]
fn the_providers_words_inside_openrouters_error_are_heeded() {
    let rig = Rig::new("");
    let wrapped = |raw: &str| {
        Reply::json(
            400,
            &json!({"error": {"message": "Provider returned error", "code": 400, "metadata": {"raw": raw}}}),
        )
    };
    let refusals = [wrapped("logprobs are not supported"), wrapped("longer than the maximum model length of 512")];
    rig.turn(json!({}), refusals.into_iter().chain([says("Noted.")]));
    let [_, _, last] = rig.upstream.received();
    assert_eq!(last.body.get("logprobs"), None);
    assert_lacks(&last.prompt(), &["17 weeks"]);
}

#[test]
fn mistral_and_ollama_get_fields_by_their_own_names() {
    let cases = [("mistral", json!([null, null, 7, null, 50])), ("ollama", json!(["u", 7, null, null, 50]))];
    for (dialect, expected) in cases {
        let rig =
            Rig::new(&format!("upstreams.main.dialect = '{dialect}'\nupstreams.main.continuation = 'instructed'"));
        rig.turn(json!({"user": "u", "seed": 7, "max_completion_tokens": 50}), [says("Noted.")]);
        let [leg] = rig.upstream.received();
        let names = ["user", "seed", "random_seed", "max_completion_tokens", "max_tokens"];
        assert_eq!(json!(names.map(|name| &leg.body[name])), expected, "{dialect}");
    }
}

#[test]
fn a_blocking_request_is_still_spliced_where_streams_are_refused() {
    let rig = Rig::new("");
    let legs = [FIRST_LEG, SECOND_LEG].map(|text| Reply::completion(&[json!({"role": "assistant", "content": text})]));
    let refused = refusal(400, "Your organization must be verified to stream this model.");
    assert_eq!(rig.turn(json!({"stream": false}), [refused].into_iter().chain(legs)).text, SPLICED);
    assert_eq!(rig.upstream.received().map(|leg| leg.body["stream"] == true), [true, false, false]);
}

#[test]
fn a_prefill_that_is_refused_with_a_500_is_instructed_at_once() {
    let rig = Rig::new("upstreams.main.dialect = 'llama.cpp'");
    let refused = refusal(500, "Assistant response prefill is incompatible with enable_thinking.");
    assert_eq!(rig.turn(json!({}), [says(FIRST_LEG), refused, says(SECOND_LEG)]).text, SPLICED);
    assert_eq!(rig.upstream.requests()[2].last_message()["role"], "user");
}

/// Refuses what OpenAI's reasoning models and DashScope's thinking ones do.
fn particular(request: &Request) -> Reply {
    let refused = ["max_tokens", "temperature"].into_iter().find(|name| request.body[name] != Value::Null);
    match refused {
        Some(name) => refusal(400, &format!("Unsupported parameter: '{name}'")),
        None if request.body["stream"] != true => refusal(400, "enable_thinking must be false for non-streaming calls"),
        None => says("Score: 5"),
    }
}

#[test]
fn doctor_and_the_judge_leave_out_what_a_reasoning_model_refuses() {
    let (site, upstream) = (Site::with_documents(), Mock::answering(particular));
    site.configure(&format!("upstreams.main.url = '{}'\nprofiles.m.max_refinements = 1", upstream.url()));
    assert_mentions(&site.run(&["doctor"]), &["ok    upstream main"]);
    assert_eq!(site.serve(&[]).ask(json!({})).report["review"]["score"], 5);
}

#[test]
fn sglangs_own_guided_output_is_taught_no_tag() {
    let rig = Rig::new("");
    rig.turn(json!({"regex": "[0-9]+"}), [says("17")]);
    assert_lacks(&rig.upstream.requests()[0].prompt(), &["RETRIEVE", "square brackets"]);
}
