//! What instances share, and what is left when Redis is lost.

use serde_json::{Value, json};

use super::{FERRY, Node};
use crate::harness::{
    FIRST_LEG, QUESTION, Response, SECOND_LEG, SPLICED, column, eventually, redis::Redis, refusal, says,
    services::reranker,
};

/// A writer and two replicas, all with these settings.
#[track_caller]
fn three(settings: &str) -> [Node; 3] {
    let writer = Node::writer(settings);
    let (first, second) = (writer.replica(settings), writer.replica(settings));
    [writer, first, second]
}

/// The usual spliced turn, marked as Dify's chatflow does it. Gives its `degraded`.
#[track_caller]
fn marked_turn(node: &Node, id: &str) -> Value {
    node.upstream.script([says(FIRST_LEG), says(SECOND_LEG)]);
    let marker = json!({"role": "system", "content": format!("[[ragsplice:turn {id}]]")});
    let answer = node.ask(json!({"user": "ann", "messages": [marker, {"role": "user", "content": QUESTION}]}));
    assert_eq!(answer.text, SPLICED);
    answer.report["degraded"].clone()
}

/// The titles of the passages that are stored for a turn.
#[track_caller]
fn citations(node: &Node, user: &str, id: &str) -> Vec<String> {
    let marker = json!({"role": "user", "content": format!("[[ragsplice:citations {id}]]")});
    let stored: Value = serde_json::from_str(&node.ask(json!({"user": user, "messages": [marker]})).text).unwrap();
    column(&stored["passages"], "title")
}

#[test]
fn a_turns_citations_can_be_fetched_from_any_instance() {
    let redis = Redis::start();
    let nodes = three(&redis.settings());
    assert_eq!(marked_turn(&nodes[1], "run-1"), json!([]));
    for node in &nodes {
        assert_eq!(citations(node, "ann", "run-1"), ["Parental leave", "Bicycle shed"]);
        assert!(citations(node, "bob", "run-1").is_empty());
    }
}

#[test]
fn a_search_runs_once_for_all_instances_until_the_documents_change() {
    let (redis, (reranker, reranking)) = (Redis::start(), reranker());
    let nodes = three(&(redis.settings() + &reranking));
    let runs = || reranker.requests().iter().filter(|request| request.body["query"] == "ferry shed code").count();
    let texts = |node: &Node| {
        let results = node.post("/v1/vector_stores/default/search", json!({"query": "ferry shed code"})).ok();
        results["data"].as_array().unwrap().iter().map(|hit| hit["content"].clone()).collect::<Vec<_>>()
    };
    for node in &nodes {
        assert_eq!(texts(node), [json!([{"type": "text", "text": "The bicycle shed code is 5821."}])]);
    }
    assert_eq!(runs(), 1);
    assert!(nodes[2].get("/metrics").text.contains("ragsplice_search_cache_total{outcome=\"shared\"} 1\n"));

    nodes[0].site.write("docs/ferry.md", FERRY);
    eventually("no instance gives the old result", || nodes.iter().all(|node| texts(node).len() == 2));
}

#[test]
fn a_rate_limit_counts_the_requests_to_all_instances_and_outlasts_redis() {
    let mut redis = Redis::start();
    let keys = "api_key = 'owner-key'\nkeys.ann = { key = 'ann-key', requests_per_minute = 1 }\n";
    let [writer, first, second] = three(&(redis.settings() + keys));
    let ask = |node: &Node, key| Response::to(node.chat(json!({})).bearer_auth(key));
    assert_eq!(ask(&first, "ann-key").status, 200);
    for node in [&second, &writer] {
        let refused = ask(node, "ann-key");
        refused.error(429);
        assert!((2..=60).contains(&refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
    }
    assert_eq!(ask(&second, "owner-key").status, 200);

    redis.stop();
    assert_eq!([ask(&first, "ann-key").status, ask(&first, "owner-key").status], [429, 200]);
}

#[test]
fn an_outage_that_one_instance_finds_spares_the_others_the_call() {
    let (redis, (reranker, reranking)) = (Redis::start(), reranker());
    let writer = Node::writer(&(redis.settings() + &reranking));
    let replica = writer.replica(&(redis.settings() + &reranking));
    reranker.fail_with(refusal(500, "out of memory"));
    eventually("the replica hears of it", || {
        assert_eq!(writer.look_up(QUESTION).degraded(), ["rerank"]);
        replica.dependency("rerank") == ("down".into(), "another replica found it down".into())
    });
    reranker.script([]);
    assert_eq!(replica.look_up(QUESTION).degraded(), ["rerank"]);
    reranker.received::<0>();

    reranker.recover();
    eventually("the replica tries for itself", || replica.look_up(QUESTION).degraded().is_empty());
}

#[test]
fn hit_rates_add_up_over_all_instances_and_wait_for_the_writer() {
    let [mut writer, first, second] = three("");
    let counts = |node: &Node| ["passages", "used"].map(|field| node.status()["hit_rates"][0][field].clone());
    first.upstream.script([says("Parental leave lasts 17 weeks."), says("Parental leave lasts 17 weeks.")]);
    first.look_up(QUESTION);
    second.upstream.script([says("No idea.")]);
    second.look_up(QUESTION);
    eventually("all have the sum", || [&writer, &first, &second].iter().all(|node| counts(node) == [2, 1]));

    writer.stop();
    first.look_up(QUESTION);
    writer.restart();
    eventually("the late count is in, once", || [&writer, &first, &second].iter().all(|node| counts(node) == [3, 2]));
}

#[test]
fn losing_redis_costs_only_the_sharing_which_comes_back_with_it() {
    let mut redis = Redis::start();
    let [_writer, mut first, second] = three(&redis.settings());
    redis.stop();
    // The second round is on an instance that has started without Redis.
    for id in ["run-1", "run-2"] {
        assert_eq!(marked_turn(&first, id), json!(["cache"]));
        assert_eq!(citations(&first, "ann", id).len(), 2);
        assert!(citations(&second, "ann", id).is_empty());
        eventually("the loss shows", || first.dependency("redis").0 == "down");
        first.restart();
    }
    first.add("default", "ferry.md", FERRY);
    eventually("writes still spread", || second.look_up("ferry pier").documents() == ["ferry.md"]);

    redis.restart();
    eventually("both are back", || [&first, &second].iter().all(|node| node.dependency("redis").0 == "up"));
    assert_eq!(marked_turn(&first, "run-3"), json!([]));
    assert_eq!(citations(&second, "ann", "run-3").len(), 2);
}

#[test]
fn after_a_failover_the_silent_connection_is_replaced() {
    let redis = Redis::start();
    let node = Node::writer(&redis.settings().replace("600000", "500"));
    eventually("it has connected", || marked_turn(&node, "run-1") == json!([]));
    redis.command(&["CLIENT", "PAUSE", "600000", "WRITE"]);
    let before = redis.newest_connection();
    eventually("it connects anew", || {
        marked_turn(&node, "run-2") == json!(["cache"]) && redis.newest_connection() > before
    });
}
