//! Parts of the search are taken away. The answer completes, `degraded` names the part, and it comes back.

use serde_json::json;

use crate::harness::{
    Answer, Gate, QUESTION, Reply, Rig, SECOND_LEG, SPLICED, eventually, refusal, says,
    services::{PARAPHRASE, embedder, reranker, rig_with_embedder},
};

/// The usual spliced turn, with `fault` striking after the first sentence.
fn struck_in_mid_answer(rig: &Rig, second_leg: &str, fault: impl FnOnce()) -> Answer {
    let gate = Gate::default();
    let first = Reply::stream().text("Leave lasts 17 weeks [1].").wait(&gate).text(" [RETRIEVE: bicycle shed code]");
    rig.upstream.script([first.end(), says(second_leg)]);
    let mut stream = rig.proxy.open(json!({}));
    stream.await_text("weeks");
    fault();
    gate.open();
    stream.finish()
}

/// Asks what the failed search asked, which also shows that its result was not cached.
#[track_caller]
fn await_recovery(rig: &Rig) {
    eventually("the search is whole again", || {
        let answer = rig.turn(json!({}), [says("[RETRIEVE: bicycle shed code]"), says("Noted.")]);
        answer.degraded().is_empty() && answer.documents() == ["leave.md", "shed.md"]
    });
}

#[test]
fn when_the_embedder_dies_the_search_goes_on_by_keyword() {
    let (rig, embedder) = rig_with_embedder("");
    let answer = struck_in_mid_answer(&rig, SECOND_LEG, || embedder.fail_with(Reply::stream().abort()));
    assert_eq!((answer.text.as_str(), answer.degraded()), (SPLICED, vec!["vector"]));
    embedder.recover();
    await_recovery(&rig);
}

#[test]
fn an_embedder_that_is_down_at_the_start_stops_nothing_and_joins_later() {
    let (embedder, settings) = embedder("plain", 0);
    embedder.fail_with(refusal(503, "loading"));
    let rig = Rig::new(&settings);
    eventually("the failure shows", || rig.look_up(QUESTION).degraded() == ["vector"]);
    assert_eq!(rig.look_up(QUESTION).documents(), ["leave.md"]);
    embedder.recover();
    eventually("the vectors are in", || rig.look_up(PARAPHRASE).documents() == ["leave.md"]);
}

#[test]
fn when_the_reranker_dies_the_fused_order_stands() {
    for fault in [refusal(500, "out of memory"), Reply::json(200, &json!({"results": []}))] {
        let (reranker, settings) = reranker();
        let rig = Rig::new(&settings);
        let answer = struck_in_mid_answer(&rig, SECOND_LEG, || reranker.fail_with(fault));
        assert_eq!((answer.text.as_str(), answer.degraded()), (SPLICED, vec!["rerank"]));
        reranker.recover();
        await_recovery(&rig);
    }
}

#[test]
fn a_reranker_over_its_budget_is_left_out() {
    let (reranker, settings) = reranker();
    reranker.fail_with(Reply::stream().after(&Gate::default()));
    let answer = Rig::new(&settings.replace("600000", "50")).look_up(QUESTION);
    assert_eq!((answer.documents(), answer.degraded()), (vec!["leave.md".into()], vec!["rerank"]));
}

#[test]
fn when_the_store_fails_the_model_finishes_on_its_own() {
    let rig = Rig::new("");
    let record = rusqlite::Connection::open(rig.site.path("data/record.sqlite")).unwrap();
    let rename = |from: &str, to: &str| record.execute_batch(&format!("ALTER TABLE {from} RENAME TO {to}")).unwrap();
    let answer = struck_in_mid_answer(&rig, "Ask the porter.", || rename("passages", "misplaced"));
    assert_eq!(answer.text, "Leave lasts 17 weeks [1]. Ask the porter.");
    assert_eq!(answer.degraded(), ["retrieval"]);
    rename("misplaced", "passages");
    await_recovery(&rig);
}

#[test]
fn when_the_upfront_search_times_out_the_plain_model_answers() {
    let (reranker, settings) = reranker();
    reranker.fail_with(Reply::stream().after(&Gate::default()));
    let rig = Rig::new(&(settings + "search.timeout_ms = 500"));
    let answer = rig.look_up(QUESTION);
    assert_eq!((answer.text.as_str(), answer.degraded()), ("Noted.", vec!["retrieval"]));
    assert_eq!(rig.upstream.requests()[0].messages(), [json!({"role": "user", "content": QUESTION})]);
    reranker.recover();
    await_recovery(&rig);
}
