//! Seeded changes to a good request for every route. None may give a server error, hang or panic.

use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Mock, Reply, Response, Site, assert_lacks, says, tools};

const ROUNDS: usize = 60;
const TEXTS: [&str; 12] =
    ["", " ", "\0", "default", "..", "%", "'\";--", "年假", "\u{10ffff}", "[RETRIEVE: x]", "-1", "[[ragsplice:"];

/// Each route, and for a POST a body that it accepts. `$` stands for a name in the path.
fn routes(file: &str) -> Vec<(&'static str, &'static str, Value)> {
    let filters = json!({"type": "and", "filters": [{"type": "in", "key": "a", "value": [1, "b"]}, {"type": "gt", "key": "a", "value": 1}]});
    let options = json!({"knowledge": ["default"], "triggers": ["tag", "tool"], "grounding": "strict", "max_splices": 2, "progress": true});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "parental leave"}]},
        {"role": "assistant", "content": null, "tool_calls": [{"id": "c", "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "1"},
    ]);
    let search =
        json!({"type": "file_search", "vector_store_ids": ["default"], "filters": filters, "max_num_results": 2});
    let input = json!([{"role": "user", "content": [{"type": "input_text", "text": "leave"}]}, {"type": "function_call_output", "call_id": "c", "output": "1"}]);
    let condition = json!({"logical_operator": "or", "conditions": [{"name": ["a"], "comparison_operator": "before", "value": "2026-01-01"}]});
    let cursor = json!({"changes": 0, "attachments": 0, "epoch": 0});
    let hits = json!({"profile": "p", "model": "m", "knowledge": "k", "trigger": "t", "passages": 1, "used": 1, "recent_passages": 1.0, "recent_used": 1.0});
    let posts = [
        (
            "/v1/chat/completions",
            json!({"model": "m", "messages": messages, "stream": true, "stop": ["x"], "n": 1, "max_tokens": 9, "tools": tools("f"), "logprobs": true, "top_logprobs": 1, "ragsplice": options}),
        ),
        (
            "/v1/responses",
            json!({"model": "m", "input": input, "tools": [search], "stream": true, "max_output_tokens": 9, "text": {"format": {"type": "text"}}}),
        ),
        ("/v1/embeddings", json!({"model": "m", "input": ["a"]})),
        ("/v1/files", json!({})),
        ("/v1/vector_stores", json!({"name": "other", "file_ids": [file], "metadata": {"a": 1}, "description": "d"})),
        ("/v1/vector_stores/$", json!({"metadata": {"a": 1}, "description": "d"})),
        (
            "/v1/vector_stores/$/search",
            json!({"query": ["leave"], "filters": filters, "max_num_results": 2, "ranking_options": {"score_threshold": 0.1}}),
        ),
        ("/v1/vector_stores/$/files", json!({"file_id": file, "attributes": {"a": 1}})),
        ("/v1/vector_stores/$/files/$", json!({"attributes": {"a": "b"}})),
        (
            "/v1/vector_stores/$/file_batches",
            json!({"file_ids": [file], "files": [{"file_id": file}], "attributes": {"a": true}}),
        ),
        ("/v1/vector_stores/$/file_batches/$/cancel", json!({})),
        (
            "/dify/retrieval",
            json!({"knowledge_id": "default", "query": "leave", "retrieval_setting": {"top_k": 2, "score_threshold": 0}, "metadata_condition": condition}),
        ),
        ("/ragsplice/replication/head", cursor.clone()),
        ("/ragsplice/replication/changes", cursor),
        ("/ragsplice/replication/vectors", json!({"space": "s", "hashes": [vec![0; 16]]})),
        ("/ragsplice/replication/hits", json!({"hits": [hits]})),
    ];
    let gets = "/v1/models /v1/models/$ /v1/files /v1/files/$ /v1/files/$/content /v1/vector_stores /v1/vector_stores/$ \
                /v1/vector_stores/$/files /v1/vector_stores/$/files/$ /v1/vector_stores/$/files/$/content \
                /v1/vector_stores/$/file_batches/$ /v1/vector_stores/$/file_batches/$/files /documents/$/$ \
                /ragsplice/knowledge/$ /ragsplice/turns /ragsplice/turns/$ /ragsplice/status /metrics /ui/$ /healthz /readyz";
    let deletes = ["/v1/vector_stores/$/files/$", "/v1/files/$", "/v1/vector_stores/$"];
    let bare = gets.split(' ').map(|path| ("GET", path)).chain(deletes.map(|path| ("DELETE", path)));
    posts
        .into_iter()
        .map(|(path, body)| ("POST", path, body))
        .chain(bare.map(|(method, path)| (method, path, Value::Null)))
        .collect()
}

fn odd_value(random: &mut Rng) -> Value {
    let numbers = [json!(0), json!(-1), json!(u64::MAX), json!(i64::MAX), json!(u32::MAX), json!(1e308), json!(0.5)];
    match random.u8(..8) {
        0..3 => random.choice(numbers).unwrap(),
        3..5 => json!(random.choice(TEXTS)),
        5 => json!(random.choice(TEXTS).unwrap().repeat(3000)),
        _ => random.choice([json!(null), json!(true), json!([]), json!({}), json!([[null]]), json!([{}])]).unwrap(),
    }
}

fn change(value: &mut Value, random: &mut Rng, is_root: bool) {
    let mut inner: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if !inner.is_empty() && (is_root || random.u8(..5) > 0) {
        change(inner.swap_remove(random.usize(..inner.len())), random, false);
    } else {
        *value = odd_value(random);
    }
}

#[test]
fn no_request_gives_a_server_error() {
    let (site, mut random) = (Site::with_documents(), Rng::with_seed(1));
    let upstream = Mock::answering(|request| match request.path.as_str() {
        "/v1/chat/completions" => says("Leave lasts 17 weeks [1]."),
        _ => Reply::json(200, &json!({"data": []})),
    });
    site.configure(&format!("upstreams.main.url = '{}'\nrecord_turns = true", upstream.url()));
    let proxy = site.serve(&[]);
    let file = proxy.attach("a.md", "Text.").rsplit('/').next().unwrap().to_owned();
    let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
    for (method, route, good) in routes(&file) {
        let mut served = 0;
        for round in 0..if good.is_null() { ROUNDS / 4 } else { ROUNDS } {
            let mut name = |usual: &str| {
                if round == 0 || random.u8(..5) > 0 { usual.into() } else { encoded(random.choice(TEXTS).unwrap()) }
            };
            let first = if route.starts_with("/v1/files") { &file } else { "default" };
            let mut path = route.replacen('$', &name(first), 1).replacen('$', &name(&file), 1);
            let mut body = good.clone();
            for _ in 0..round.min(1 + random.usize(..2)) {
                change(&mut body, &mut random, true);
                let parameter = random.choice(["limit", "after", "before", "order", "filter", "purpose"]).unwrap();
                let value = odd_value(&mut random).to_string().trim_matches('"').chars().take(50).collect::<String>();
                path += &format!("{}{parameter}={}", if path.contains('?') { '&' } else { '?' }, encoded(&value));
            }
            let request = proxy.request(Method::from_bytes(method.as_bytes()).unwrap(), &path);
            let answer = Response::to(if good.is_null() { request } else { request.json(&body) });
            // The scripted model finishes only one of several choices.
            assert!(
                answer.status < 500 || body["n"] != 1 && answer.status == 502,
                "{method} {path} {body}: {answer:?}"
            );
            served += usize::from(answer.status == 200);
        }
        assert!(
            served > 0 || good.as_object().is_none_or(|fields| fields.is_empty() || fields.contains_key("space")),
            "{route}"
        );
    }
    assert_lacks(&proxy.process.stderr(), &["panicked"]);
    assert_eq!(proxy.get("/readyz").status, 200);
}
