//! What `/metrics` counts.

use serde_json::json;

use crate::harness::{
    FIRST_LEG, Gate, QUESTION, Reply, Response, Rig, SECOND_LEG, eventually, refusal, says,
    services::{PARAPHRASE, embedder, reranker},
};

#[track_caller]
fn assert_values(rig: &Rig, expected: &[(&str, f64)]) {
    for &(series, value) in expected {
        assert_eq!(rig.proxy.metric(series), value, "{series} in:\n{}", rig.proxy.get("/metrics").text);
    }
}

#[test]
fn a_spliced_turn_counts_its_searches_pause_and_tokens() {
    let rig = Rig::new("profiles.m = {}");
    let answer = rig.turn(json!({}), [says(FIRST_LEG), says("[RETRIEVE: zebra]"), says(SECOND_LEG)]);
    let tokens = |kind: &str| answer.usage[kind].as_f64().unwrap();
    let expected = [
        (r#"turns_total{profile="m",outcome="answered"}"#, 1.0),
        (r#"triggers_total{trigger="upfront"}"#, 1.0),
        (r#"triggers_total{trigger="tag"}"#, 2.0),
        (r#"splices_total{trigger="tag"}"#, 1.0),
        (r#"tokens_total{profile="m",kind="prompt"}"#, tokens("prompt_tokens")),
        (r#"tokens_total{profile="m",kind="completion"}"#, tokens("completion_tokens")),
        ("pause_seconds_count", 1.0),
        ("open_turns", 0.0),
    ];
    assert_values(&rig, &expected);
}

#[test]
fn failed_and_cancelled_turns_and_refusals_are_counted() {
    let (rig, gate) = (Rig::new("profiles.m = {}"), Gate::default());
    rig.upstream.script([refusal(500, "down"), Reply::stream().wait(&gate)]);
    assert_eq!(Response::to(rig.proxy.chat(json!({}))).status, 500);
    assert_values(&rig, &[(r#"dependency_up{dependency="upstream main"}"#, 0.0)]);
    Response::to(rig.proxy.chat(json!({})).header("origin", "null")).error(403);
    let client = rig.proxy.connect(json!({}));
    gate.await_arrival();
    assert_values(&rig, &[("open_turns", 1.0)]);
    drop(client);
    eventually("the turn is over", || rig.proxy.metric("open_turns") == 0.0);
    let expected = [
        (r#"turns_total{profile="m",outcome="failed"}"#, 1.0),
        (r#"turns_total{profile="m",outcome="cancelled"}"#, 1.0),
        (r#"refusals_total{reason="access"}"#, 1.0),
    ];
    assert_values(&rig, &expected);
}

#[test]
fn every_stage_of_a_search_is_timed_and_a_failing_part_shows() {
    let (reranker, settings) = reranker();
    let (_embedder, embedding) = embedder("plain", 0);
    let rig = Rig::new(&(settings + &embedding));
    eventually("the vectors are in", || rig.look_up(PARAPHRASE).documents().contains(&"leave.md".into()));
    for stage in ["embed", "keyword", "vector", "fusion", "rerank", "mentions", "widen", "total"] {
        assert!(rig.proxy.metric(&format!("search_stage_seconds_count{{stage=\"{stage}\"}}")) > 0.0, "{stage}");
    }
    eventually("the batch is timed", || rig.proxy.metric("embedding_batch_seconds_count") > 0.0);
    let up = r#"dependency_up{dependency="rerank"}"#;
    assert_values(&rig, &[(up, 1.0)]);
    reranker.fail_with(refusal(500, "out of memory"));
    rig.look_up(QUESTION);
    assert_values(&rig, &[(up, 0.0), (r#"degradations_total{part="rerank"}"#, 1.0)]);
}

#[test]
fn a_repeated_search_is_a_cache_hit_and_runs_no_stage() {
    let rig = Rig::new("");
    for _ in 0..3 {
        rig.look_up(QUESTION);
    }
    let expected = [
        (r#"search_cache_total{outcome="miss"}"#, 1.0),
        (r#"search_cache_total{outcome="local"}"#, 2.0),
        (r#"search_stage_seconds_count{stage="total"}"#, 1.0),
    ];
    assert_values(&rig, &expected);
}

#[test]
fn a_model_name_with_quotes_and_line_breaks_does_not_spoil_the_scrape() {
    let rig = Rig::new("");
    rig.turn(json!({"model": "a\"b\\c\nd"}), [says("Noted.")]);
    let scrape = rig.proxy.get("/metrics");
    assert!(scrape.headers["content-type"].to_str().unwrap().starts_with("application/openmetrics-text"));
    assert!(scrape.text.ends_with("# EOF\n"));
    let stray: Vec<_> = scrape.text.lines().filter(|line| !line.starts_with(['#', 'r'])).collect();
    assert!(stray.is_empty() && scrape.text.contains(r#"model="a\"b\\c\nd""#), "{stray:?}");
}
