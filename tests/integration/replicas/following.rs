//! What is written anywhere reaches every replica, which goes on without the writer.

use reqwest::Method;
use serde_json::{Value, json};

use super::{FERRY, LAG, Node};
use crate::harness::{QUESTION, Response, assert_mentions, column, eventually, says, within};

/// The text of each result of a search in a store.
#[track_caller]
fn found(node: &Node, store: &str, search: Value) -> Vec<String> {
    let page = node.post(&format!("/v1/vector_stores/{store}/search"), search).ok();
    page["data"].as_array().unwrap().iter().map(|hit| hit["content"][0]["text"].as_str().unwrap().into()).collect()
}

#[test]
fn a_document_written_through_one_replica_is_cited_by_the_other_within_five_seconds() {
    let writer = Node::writer("");
    let [first, second] = [(); 2].map(|()| writer.replica(""));
    assert_eq!((&writer.status()["role"], &first.status()["role"]), (&json!("writer"), &json!("replica")));
    let ask = || {
        second.upstream.script([says("Let me see. [RETRIEVE: ferry pier]"), says("Pier 9 [1].")]);
        let messages = json!([{"role": "user", "content": "Where does the ferry depart from?"}]);
        second.ask(json!({"messages": messages, "ragsplice": {"upfront": "never"}}))
    };
    assert!(ask().documents().is_empty());

    let attachment = first.add("default", "ferry.md", FERRY);
    within(LAG, "the other replica finds it", || ask().documents() == ["ferry.md"]);
    let answer = ask();
    let citation = &answer.report["citations"][0];
    assert_eq!((answer.text.as_str(), &citation["used"]), ("Let me see. Pier 9 [1].", &json!(true)));
    assert_eq!(citation["file_id"], second.get(&attachment).ok()["id"]);
    let link = citation["uri"].as_str().unwrap().strip_prefix(&second.origin).unwrap();
    assert_mentions(&second.get(link).text, &["departs from pier 9"]);
}

#[test]
fn a_client_that_has_seen_its_upload_completed_finds_it_on_the_same_replica_at_once() {
    let writer = Node::writer("");
    let replica = writer.replica("");
    let attachment = replica.add("default", "ferry.md", FERRY);
    eventually("the file is read", || replica.get(&attachment).ok()["status"] == "completed");
    assert_eq!(replica.look_up("ferry pier").documents(), ["ferry.md"]);
}

#[test]
fn replaced_and_deleted_files_of_the_writers_folder_reach_a_replica() {
    let writer = Node::writer("");
    let replica = writer.replica("");
    let search = |query| found(&replica, "default", json!({"query": query}));
    assert_eq!(search("shed"), ["The bicycle shed code is 5821."]);

    writer.site.write("docs/shed.md", "The bicycle shed code is 9034.");
    std::fs::remove_file(writer.site.path("docs/canteen.md")).unwrap();
    eventually("both show", || search("shed") == ["The bicycle shed code is 9034."] && search("soup").is_empty());
    let listed = |node: &Node| node.get("/ragsplice/knowledge/default").ok();
    assert_eq!(listed(&replica), listed(&writer));
}

#[test]
fn attributes_detached_files_and_deleted_stores_reach_a_replica() {
    let writer = Node::writer("");
    let replica = writer.replica("");
    writer.post("/v1/vector_stores", json!({"name": "harbour"})).ok();
    let [ferry, tide] =
        [("ferry.md", FERRY), ("tide.md", "The pier floods.")].map(|(name, text)| writer.add("harbour", name, text));
    let search = || replica.post("/v1/vector_stores/harbour/search", json!({"query": "pier"}));
    eventually("both files show", || search().status == 200 && search().ok()["data"][1].is_object());

    let in_season = |season| {
        let filters = json!({"type": "eq", "key": "season", "value": season});
        found(&replica, "harbour", json!({"query": "pier", "filters": filters}))
    };
    for season in ["summer", "winter"] {
        writer.post(&ferry, json!({"attributes": {"season": season}})).ok();
        within(LAG, "the attribute shows", || in_season(season) == ["The ferry departs from pier 9."]);
    }
    assert!(in_season("summer").is_empty());

    writer.delete(&tide);
    within(LAG, "the detached file is gone", || column(&search().ok()["data"], "filename") == ["ferry.md"]);
    writer.delete("/v1/vector_stores/harbour");
    within(LAG, "the store is gone", || search().status == 404);
}

#[test]
fn a_replica_answers_and_restarts_while_the_writer_is_down_and_then_catches_up() {
    let mut writer = Node::writer("");
    let mut replica = writer.replica("");
    writer.stop();
    eventually("the loss shows", || replica.dependency("writer").0 == "down");
    for _ in 0..2 {
        let answer = replica.look_up(QUESTION);
        assert_eq!((answer.documents(), answer.degraded()), (vec!["leave.md".into()], vec![]));
        let write = Response::to(replica.request(Method::DELETE, "/v1/vector_stores/default"));
        assert_mentions(&write.error(503), &["the writer failed", "still answers"]);
        assert!(write.headers.contains_key("retry-after"));
        replica.restart();
    }

    writer.site.write("docs/ferry.md", FERRY);
    writer.restart();
    within(LAG, "the new document shows", || replica.look_up("ferry pier").documents() == ["ferry.md"]);
    eventually("the writer counts as up", || replica.dependency("writer").0 == "up");
}

#[test]
fn a_replica_restarts_while_the_writer_takes_connections_and_never_answers() {
    let mut writer = Node::writer("");
    let mut replica = writer.replica("");
    writer.stop();
    let _silent = std::net::TcpListener::bind(writer.port.address()).unwrap();
    replica.restart();
    assert_eq!(replica.look_up(QUESTION).documents(), ["leave.md"]);
}
