//! What each kind of upstream is sent, checked against its documented shape.

use serde_json::{Value, json};

use crate::harness::{Mock, Reply, Request, Rig, Site, refusal, says};

const WHOLE: &str = "The code is 5821.";

fn asking() -> Reply {
    says("The code is [RETRIEVE: bicycle shed code]")
}

fn passed_probe() -> Reply {
    says(" jumps over the lazy dog.")
}

/// How a later leg says that it is a prefill.
fn encoding(leg: &Request) -> &'static str {
    let last = leg.last_message();
    let marks =
        [&leg.body["continue_final_message"], &leg.body["add_generation_prompt"], &last["prefix"], &last["partial"]];
    match (last["role"].as_str().unwrap(), marks.map(Value::as_bool)) {
        ("user", [None, None, None, None]) => "instructed",
        ("assistant", [None, None, None, None]) => "trailing",
        ("assistant", [Some(true), Some(false), None, None]) => "flags",
        ("assistant", [None, None, Some(true), None]) => "prefix",
        ("assistant", [None, None, None, Some(true)]) => "partial",
        _ => panic!("no known encoding: {}", leg.body),
    }
}

#[test]
fn each_dialect_gets_its_own_prefill_logprobs_and_usage_fields() {
    let (asked, unasked) = (&json!({"include_usage": true}), &Value::Null);
    let continuous = &json!({"include_usage": true, "continuous_usage_stats": true});
    // The dialect, the path of its URL, whether it is probed, its encoding, whether it has logprobs, and its usage.
    let dialects = [
        ("generic", "v1", false, "instructed", true, asked),
        ("openai", "v1", false, "instructed", true, asked),
        ("azure", "v1", false, "instructed", true, asked),
        ("vllm", "v1", false, "flags", true, continuous),
        ("sglang", "v1", false, "flags", true, continuous),
        ("llama.cpp", "v1", false, "trailing", true, asked),
        ("ollama", "v1", true, "trailing", true, asked),
        ("deepseek", "v1", false, "instructed", true, asked),
        ("deepseek", "beta", false, "prefix", true, asked),
        ("mistral", "v1", false, "prefix", false, unasked),
        ("qwen", "v1", true, "partial", true, asked),
        ("kimi", "v1", false, "partial", false, asked),
        ("openrouter", "v1", true, "trailing", true, unasked),
        ("groq", "v1", false, "trailing", false, unasked),
        ("anthropic", "v1", true, "trailing", false, asked),
        ("gemini", "v1", true, "trailing", false, asked),
    ];
    let (site, upstream) = (Site::with_documents(), Mock::scripted());
    let tables = dialects.iter().enumerate().map(|(n, (dialect, path, ..))| {
        let url = format!("http://{}/{path}", upstream.address);
        format!("upstreams.u{n} = {{url = '{url}', dialect = '{dialect}'}}\nprofiles.p{n}.upstream = 'u{n}'")
    });
    site.configure(&tables.collect::<Vec<_>>().join("\n"));
    let proxy = site.serve(&[]);
    for (n, (dialect, _, probed, expected, logprobs, usage)) in dialects.into_iter().enumerate() {
        upstream.script(probed.then(passed_probe).into_iter().chain([asking(), says(" 5821.")]));
        assert_eq!(proxy.ask(json!({"model": format!("p{n}")})).text, WHOLE, "{dialect}");
        let leg = upstream.requests().pop().unwrap();
        let sent = (encoding(&leg), leg.body["logprobs"] == true, &leg.body["stream_options"]);
        assert_eq!(sent, (expected, logprobs, usage), "{dialect}");
    }
}

#[test]
fn an_echoed_prefill_is_not_shown_twice() {
    for dialect in ["mistral", "llama.cpp"] {
        let rig = Rig::new(&format!("upstreams.main.dialect = '{dialect}'"));
        assert_eq!(rig.turn(json!({}), [asking(), says(WHOLE)]).text, WHOLE, "{dialect}");
    }
}

#[test]
fn the_probe_runs_once_for_each_model_and_decides_how_it_is_continued() {
    let rig = Rig::new("upstreams.main.dialect = 'ollama'");
    let models = [
        ("continues", passed_probe(), "trailing"),
        ("restarts", says("The quick brown fox jumps over the lazy dog."), "instructed"),
        ("refuses", refusal(400, "the last message must be the user's"), "instructed"),
    ];
    for (model, probe, expected) in models {
        for probe in [Some(probe), None] {
            let answer = rig.turn(json!({"model": model}), probe.into_iter().chain([asking(), says(" 5821.")]));
            assert_eq!(answer.text, WHOLE, "{model}");
            assert_eq!(encoding(&rig.upstream.requests().pop().unwrap()), expected, "{model}");
        }
    }
}

#[test]
fn a_refused_prefill_falls_back_to_an_instruction_and_is_not_tried_again() {
    let rig = Rig::new("upstreams.main.dialect = 'vllm'");
    assert_eq!(rig.turn(json!({}), [asking(), refusal(400, "the template has no prefill"), says(WHOLE)]).text, WHOLE);
    let [_, refused, instructed] = rig.upstream.received();
    assert_eq!([encoding(&refused), encoding(&instructed)], ["flags", "instructed"]);
    rig.turn(json!({}), [asking(), says(WHOLE)]);
    assert_eq!(encoding(&rig.upstream.requests()[1]), "instructed");
}

#[test]
fn refused_stream_options_are_left_out_and_usage_is_estimated() {
    let rig = Rig::new("");
    let unmetered = Reply::stream().text("Hello there.").finish("stop").done();
    let answer = rig.turn(json!({}), [refusal(400, "unknown field: stream_options"), unmetered]);
    assert_eq!(rig.upstream.received().map(|leg| leg.body.get("stream_options").is_some()), [true, false]);
    assert_eq!((&answer.usage["completion_tokens"], &answer.report["usage_estimated"]), (&json!(2), &json!(true)));
}

#[test]
fn azure_gets_its_key_in_its_own_header_and_keeps_the_query_of_its_url() {
    let (site, upstream) = (Site::empty(), Mock::answering(|_| says("Hello.")));
    let url = format!("http://{}/openai/deployments/d?api-version=1", upstream.address);
    site.serve(&["--upstream", &url, "--dialect", "azure", "--upstream-key", "k"]).ask(json!({}));
    let [request] = upstream.received();
    assert_eq!(request.path, "/openai/deployments/d/chat/completions?api-version=1");
    assert_eq!((request.headers["api-key"].as_str(), request.headers.get("authorization")), ("k", None));
}
