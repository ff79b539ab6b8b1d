//! Passages are embedded once, by the writer, and only the writer fills Qdrant.

use std::{collections::BTreeSet, time::Duration};

use super::{Node, stand_in::StandIn};
use crate::harness::{
    Mock, Site, eventually,
    services::{PARAPHRASE, embedder},
};

/// Means the same as [`PARAPHRASE`] to the embedder.
const CRECHE: (&str, &str) = ("docs/creche.md", "Parental help is at the creche.");
/// Several rounds of a replica's upkeep, in which something must not happen.
const A_WHILE: Duration = Duration::from_millis(1500);

#[track_caller]
fn await_paraphrase(node: &Node, documents: &[&str]) {
    eventually("the vectors are in", || {
        let answer = node.look_up(PARAPHRASE);
        let mut found = answer.documents();
        found.sort();
        found == documents && answer.degraded().is_empty()
    });
}

/// The keys with which the embedder was sent this text.
fn senders(embedder: &Mock, text: &str) -> BTreeSet<String> {
    let requests = embedder.requests().into_iter().filter(|request| request.body.to_string().contains(text));
    requests.map(|request| request.headers["authorization"].replace("Bearer ", "")).collect()
}

#[track_caller]
fn assert_takes_vectors_from_the_writer(index: &str) {
    let (embedder, embedding) = embedder("plain", 0);
    let settings = |key| format!("{embedding}embedding.api_key = '{key}'\n{index}");
    let writer = Node::writer(&settings("writer"));
    let replica = writer.replica(&settings("replica"));
    await_paraphrase(&replica, &["leave.md"]);
    writer.site.write(CRECHE.0, CRECHE.1);
    await_paraphrase(&replica, &["creche.md", "leave.md"]);
    std::fs::remove_file(writer.site.path("docs/leave.md")).unwrap();
    await_paraphrase(&replica, &["creche.md"]);

    assert_eq!(senders(&embedder, PARAPHRASE), ["replica".into()].into(), "a replica embeds its own queries");
    for passage in ["17 weeks", "5821", CRECHE.1] {
        assert_eq!(senders(&embedder, passage), ["writer".into()].into(), "{passage}");
    }
}

#[test]
fn a_replica_fills_its_own_index_with_the_writers_vectors() {
    assert_takes_vectors_from_the_writer("");
}

#[test]
fn a_replica_searches_the_qdrant_that_the_writer_fills() {
    let qdrant = StandIn::start();
    assert_takes_vectors_from_the_writer(&format!("qdrant.url = '{}'", qdrant.url()));
}

#[test]
fn a_replica_leaves_an_emptied_qdrant_for_the_writer_to_refill() {
    let (mut qdrant, (_embedder, embedding)) = (StandIn::start(), embedder("plain", 0));
    let settings = format!("{embedding}qdrant.url = '{}'\nsearch.cache_bytes = 0", qdrant.url());
    let mut writer = Node::writer(&settings);
    let mut replica = writer.replica(&settings);
    await_paraphrase(&replica, &["leave.md"]);

    writer.stop();
    qdrant.restart_empty();
    eventually("the loss shows", || replica.look_up(PARAPHRASE).degraded() == ["vector"]);
    // It has every vector in its record, and a restart replays them all.
    replica.restart();
    std::thread::sleep(A_WHILE);
    assert!(replica.look_up(PARAPHRASE).documents().is_empty());

    writer.restart();
    await_paraphrase(&replica, &["leave.md"]);
}

#[test]
fn a_search_from_the_command_line_of_a_lagging_replica_leaves_qdrant_alone() {
    let (qdrant, (_embedder, embedding)) = (StandIn::start(), embedder("plain", 0));
    let settings = format!("{embedding}qdrant.url = '{}'\nsearch.cache_bytes = 0", qdrant.url());
    let mut writer = Node::writer(&settings);
    let witness = writer.replica(&settings);
    // As in a container, only `serve` is told of the writer.
    let lagging = Node::new(Site::empty(), &settings);
    drop(lagging.site.serve(&["--writer", &writer.origin]));
    writer.site.write(CRECHE.0, CRECHE.1);
    await_paraphrase(&witness, &["creche.md", "leave.md"]);

    writer.stop();
    lagging.site.run(&["search", "soup"]);
    let answer = witness.look_up(PARAPHRASE);
    assert_eq!((answer.documents().len(), answer.degraded()), (2, vec![]));
}

#[test]
fn a_replica_with_another_embedding_model_says_so_and_searches_by_keyword() {
    let [(_first, writer_settings), (second, replica_settings)] = [embedder("first", 0), embedder("second", 1)];
    let writer = Node::writer(&writer_settings);
    let replica = writer.replica(&replica_settings);
    eventually("it says why", || replica.process.stderr().contains("another embedding model"));
    assert_eq!(replica.look_up("lentil soup").documents(), ["canteen.md"]);
    assert!(senders(&second, "17 weeks").is_empty());
}
