//! Knowledge that another server searches.

use serde_json::{Value, json};

use crate::harness::{Gate, Mock, QUESTION, Reply, Rig, assert_mentions, column, eventually, refusal, says};

const ADOPTION: &str = "Parental leave at Brindle Mill covers adoption.";

fn with_source(kind: &str, fields: &str) -> (Rig, Mock) {
    let source = Mock::answering(|_| records(json!([])));
    let timeout = if fields.contains("timeout_ms") { "" } else { "timeout_ms = 300000" };
    let settings = format!(
        "profiles.m.knowledge = ['default', 'wiki']\n[sources.wiki]
        kind = '{kind}'\nurl = '{}'\nid = 'kb-1'\napi_key = 'theirs'\n{timeout}\n{fields}",
        source.url()
    );
    (Rig::new(&settings), source)
}

fn records(records: Value) -> Reply {
    Reply::json(200, &json!({"records": records}))
}

fn from_wiki(citations: &Value) -> Value {
    citations.as_array().unwrap().iter().filter(|citation| citation["knowledge"] == "wiki").cloned().collect()
}

#[test]
fn an_external_servers_relevant_records_are_fused_with_local_passages() {
    let (rig, source) = with_source("external", "min_score = 0.25");
    let metadata = json!({"document_id": "d7", "url": "https://wiki.example/adoption", "page": 3});
    source.script([records(json!([
        {"content": ADOPTION, "title": "Adoption", "score": 0.9, "metadata": metadata},
        {"content": "Ferries sail hourly.", "title": "Ferries", "score": 0.3},
    ]))]);
    let answer = rig.look_up(QUESTION);
    let mut documents = answer.documents();
    documents.sort();
    assert_eq!((documents, answer.degraded()), (vec!["d7".into(), "leave.md".into()], vec![]));
    let cited = &from_wiki(&answer.report["citations"])[0];
    assert_eq!(json!([cited["title"], cited["uri"], cited["page"]]), json!(["Adoption", metadata["url"], 3]));
    assert_mentions(&rig.upstream.requests()[0].prompt(), &[ADOPTION, "17 weeks"]);

    let [asked] = source.received();
    assert_eq!([&asked.path, &asked.headers["authorization"]], ["/v1/retrieval", "Bearer theirs"]);
    let setting = json!({"top_k": 12, "score_threshold": 0.25});
    assert_eq!(asked.body, json!({"knowledge_id": "kb-1", "query": QUESTION, "retrieval_setting": setting}));
}

#[test]
fn a_dify_knowledge_base_is_searched_in_mid_stream_once_for_a_tag() {
    let (rig, source) = with_source("dify", "search_method = 'keyword_search'");
    let segment = json!({"content": "When do ferries sail?", "answer": "Hourly.", "document": {"name": "faq.csv"}});
    source.script([records(json!([{"segment": segment, "score": 0.0}]))]);
    let legs = [says("[RETRIEVE: when ferries sail]"), says("Hourly [1].")];
    let answer = rig.turn(json!({"ragsplice": {"upfront": "never", "citations": "list"}}), legs);
    assert_eq!(answer.text, "Hourly [1].\n\n**Sources**\n\n- [1] faq.csv");
    assert_eq!(column(&answer.report["citations"], "text"), ["When do ferries sail?\nHourly."]);
    let [asked] = source.received();
    assert_eq!(asked.path, "/v1/datasets/kb-1/retrieve");
    assert_eq!(asked.body["query"], "when ferries sail");
    assert_eq!(asked.body["retrieval_model"]["search_method"], "keyword_search");
}

#[test]
fn dify_gets_no_longer_a_query_than_it_accepts() {
    let (rig, source) = with_source("dify", "");
    rig.look_up(&"é1".repeat(130));
    assert_eq!(source.received::<1>()[0].body, json!({"query": "é1".repeat(125)}));
}

#[test]
fn records_below_min_score_are_left_out() {
    let (rig, source) = with_source("external", "min_score = 0.5");
    let record =
        |score: f64| json!({"content": format!("{ADOPTION} {score}"), "title": score.to_string(), "score": score});
    source.script([records([0.6, 0.4, 0.0].map(record).into())]);
    assert_eq!(column(&from_wiki(&rig.look_up(QUESTION).report["citations"]), "title"), ["0.6"]);
}

#[test]
fn odd_records_are_skipped_and_only_web_links_are_kept() {
    let (rig, source) = with_source("external", "");
    let odd = json!({"content": ADOPTION, "title": 7, "score": "high", "metadata": {"url": "javascript:void(0)"}});
    source.script([records(json!([null, 3, {"content": " "}, {"content": ["a"]}, odd]))]);
    let answer = rig.look_up(QUESTION);
    let cited = from_wiki(&answer.report["citations"]);
    assert_eq!([column(&cited, "title"), column(&cited, "uri")], [["wiki"], [""]]);
    assert!(answer.degraded().is_empty());
}

#[test]
fn a_source_that_is_late_costs_only_its_own_passages() {
    let ((rig, source), gate) = (with_source("external", "timeout_ms = 100"), Gate::default());
    source.fail_with(records(json!([])).after(&gate));
    let answer = rig.look_up(QUESTION);
    assert_eq!((answer.documents(), answer.degraded()), (vec!["leave.md".into()], vec!["source"]));
}

#[test]
fn a_source_that_fails_or_talks_nonsense_is_named_and_asked_again_later() {
    let (rig, source) = with_source("external", "");
    let faults = [
        refusal(401, "wrong key"),
        Reply::new(200, "text/html").raw("<h1>Sign in</h1>"),
        Reply::json(200, &json!({"records": null})),
        Reply::new(200, "application/json").raw("{\"records\": [").abort(),
        records(json!([{"content": "a".repeat(9 << 20)}])),
    ];
    for (index, fault) in faults.into_iter().enumerate() {
        let question = format!("{QUESTION} {index}");
        source.script([fault, records(json!([{"content": ADOPTION, "title": "Adoption"}]))]);
        let answer = rig.look_up(&question);
        assert_eq!((answer.documents(), answer.degraded()), (vec!["leave.md".into()], vec!["source"]), "{index}");
        assert_eq!(rig.proxy.metric(r#"dependency_up{dependency="source wiki"}"#), 0.0);
        assert!(rig.look_up(&question).documents().contains(&"Adoption".into()), "{index}");
    }
    source.fail_with(refusal(500, "down"));
    eventually("a source that stays down is left alone", || {
        source.script([]);
        rig.look_up(QUESTION).degraded() == ["source"] && source.requests().is_empty()
    });
}

#[test]
fn a_source_out_of_a_keys_scope_is_neither_asked_nor_shown() {
    let (mut rig, source) = with_source("external", "[keys.app]\nkey = 'app'\nknowledge = ['default']\nmonitor = true");
    rig.proxy.key = Some("app");
    assert_eq!(rig.look_up(QUESTION).searched(), &json!(["default"]));
    assert!(source.requests().is_empty());
    assert!(!rig.proxy.get("/ragsplice/status").text.contains("wiki"));
}
