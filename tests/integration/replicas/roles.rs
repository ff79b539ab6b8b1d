//! Who may follow whom, and the guards that keep a copy and an original apart.

use std::fs;

use reqwest::Method;
use serde_json::json;

use super::{FERRY, Node};
use crate::harness::{DOCUMENTS, QUESTION, Response, Site, assert_mentions, eventually};

const SERVE: [&str; 3] = ["serve", "--listen", "127.0.0.1:0"];
const KEYS: &str = "api_key = 'owner-key'
    keys.clerk = { key = 'clerk-key', write = true, monitor = true, inspect = true }
    keys.guest = { key = 'guest-key' }\n";

/// The replica says why it has stopped following, answers from its old copy, and starts a new one when restarted.
#[track_caller]
fn assert_starts_over(replica: &mut Node, old: (&str, &str), new: (&str, &str)) {
    eventually("the replica notices", || replica.dependency("writer").1.contains("has been replaced"));
    assert_eq!(replica.look_up(old.0).documents(), [old.1]);
    replica.restart();
    assert_eq!(replica.look_up(new.0).documents(), [new.1]);
    assert!(replica.look_up(old.0).documents().is_empty());
}

#[test]
fn a_data_directory_with_documents_of_its_own_is_not_made_a_replica() {
    let (writer, site) = (Node::writer(""), Site::empty());
    site.write("docs/ferry.md", FERRY);
    site.run(&["ingest", "docs"]);
    let node = Node::new(site, &writer.as_writer());
    assert_mentions(&node.site.fail(&SERVE), &["documents of its own", "--data-dir"]);
    assert_eq!(node.site.documents(), ["ferry.md"]);
}

#[test]
fn nor_is_the_directory_of_a_writer_that_has_no_documents_yet() {
    let mut writer = Node::new(Site::empty(), "");
    writer.restart();
    let url = format!("http://{}", writer.port.address());
    let refusal = writer.site.fail(&["serve", "--listen", "127.0.0.1:0", "--writer", &url]);
    assert_mentions(&refusal, &["the writer's own data directory"]);
}

#[test]
fn a_new_replica_takes_no_request_before_it_has_the_documents() {
    let writer = Node::writer("");
    let mut replica = Node::new(Site::empty(), &writer.as_writer());
    replica.start();
    assert_eq!(replica.look_up("bicycle shed code").documents(), writer.look_up("bicycle shed code").documents());
}

#[test]
fn a_replicas_data_directory_takes_no_changes_of_its_own() {
    let writer = Node::writer("");
    let mut replica = writer.replica("");
    replica.stop();
    let site = replica.site;
    site.write("docs/ferry.md", FERRY);
    site.configure(&format!("upstreams.main.url = '{}'", replica.upstream.url()));
    for command in [&["ingest", "docs"][..], &["remove", "shed.md"], &SERVE] {
        assert_mentions(&site.fail(command), &["a replica's copy", "on the writer"]);
    }
    assert_eq!(site.documents(), writer.site.documents());
}

#[test]
fn a_replica_of_a_replaced_writer_keeps_its_copy_until_it_is_restarted() {
    let mut writer = Node::writer("");
    let mut replica = writer.replica("");
    writer.stop();
    fs::remove_dir_all(writer.site.path("data")).unwrap();
    // The new log is as long as the old one, so only the record's id tells them apart.
    fs::remove_file(writer.site.path("docs/leave.md")).unwrap();
    writer.site.write("docs/ferry.md", FERRY);
    writer.restart();
    assert_starts_over(&mut replica, (QUESTION, "leave.md"), ("ferry pier", "ferry.md"));
}

#[test]
fn a_writer_restored_from_a_backup_counts_as_replaced_even_once_its_log_is_as_long_again() {
    let site = Site::with_documents();
    site.run(&["ingest", "docs"]);
    fs::copy(site.path("data/record.sqlite"), site.path("backup")).unwrap();
    site.write("docs/tide.md", "The quay floods at spring tide.");
    let mut writer = Node::new(site, "");
    writer.restart();
    let mut replica = writer.replica("");

    writer.stop();
    fs::remove_dir_all(writer.site.path("data")).unwrap();
    writer.site.write("data/record.sqlite", fs::read(writer.site.path("backup")).unwrap());
    fs::remove_file(writer.site.path("docs/tide.md")).unwrap();
    writer.site.write("docs/ferry.md", FERRY);
    assert_mentions(&writer.site.run(&["ingest", "docs"]), &[&format!("{} files unchanged", DOCUMENTS.len())]);
    writer.restart();
    assert_starts_over(&mut replica, ("spring tide", "tide.md"), ("ferry pier", "ferry.md"));
}

#[test]
fn only_the_api_key_may_replicate() {
    let writer = Node::writer(KEYS);
    let routes = [
        ("changes", json!({"changes": 0, "attachments": 0})),
        ("vectors", json!({"space": "any", "hashes": []})),
        ("hits", json!({"hits": []})),
    ];
    for (route, body) in routes {
        let request = || writer.request(Method::POST, &format!("/ragsplice/replication/{route}")).json(&body);
        Response::to(request()).error(401);
        assert_mentions(&Response::to(request().bearer_auth("clerk-key")).error(403), &["api_key"]);
    }

    let impostor = Node::new(Site::empty(), &(writer.as_writer() + "api_key = 'clerk-key'"));
    let process = impostor.site.spawn(&SERVE);
    eventually("it says why it waits", || process.stderr().contains("must present the writer's `api_key`"));
    assert_eq!(process.stdout(), "", "it must not serve");
}

#[test]
fn a_forwarded_write_has_the_clients_rights_and_not_the_replicas() {
    let writer = Node::writer(KEYS);
    // The replica lets the guest write, so a refusal can only be the writer's.
    let replica = writer.replica(&KEYS.replace("'guest-key'", "'guest-key', write = true"));
    let create = |key| {
        let request = replica.request(Method::POST, "/v1/vector_stores").bearer_auth(key);
        Response::to(request.json(&json!({"name": "harbour"})))
    };
    assert_mentions(&create("guest-key").error(403), &["keys.guest.write"]);
    assert_eq!(create("clerk-key").ok()["id"], "harbour");
}

#[test]
fn a_replica_cannot_be_followed() {
    let writer = Node::writer("");
    let replica = writer.replica("");
    let follower = Node::new(Site::empty(), &replica.as_writer());
    let process = follower.site.spawn(&SERVE);
    eventually("it says why it waits", || process.stderr().contains("itself a replica"));
}

#[test]
fn a_replica_heeds_readers_opens_the_writers_links_and_passes_users_and_gaps_on() {
    let settings = "api_key = 'owner-key'\nkeep_gaps_days = 1\nknowledge.default.readers = {'shed.md' = ['ann']}\n";
    let mut writer = Node::writer(settings);
    let mut replica = writer.replica(settings);
    let act_as = |node: &mut Node, user: &str| {
        let proxy = node.proxy.as_mut().unwrap();
        (proxy.key, proxy.headers) = (Some("owner-key"), vec![("x-ragsplice-user", user.into())]);
    };
    act_as(&mut writer, "ann");
    act_as(&mut replica, "ann");
    let ferry = replica.add("default", "ferry.md", &format!("---\nragsplice_readers: ann\n---\n{FERRY}"));
    eventually("the replica has the file", || replica.find("pier shed").len() == 2);
    let link = writer.look_up("bicycle shed").report["citations"][0]["uri"]
        .as_str()
        .unwrap()
        .replace(&writer.origin, &replica.origin);
    assert_mentions(&Response::to(crate::harness::http_client().get(link)).text, &["5821"]);

    act_as(&mut replica, "bo");
    assert!(replica.find("pier shed").is_empty());
    replica.get(&ferry).error(404);
    replica.look_up("Where is the pier?");
    eventually("the writer has the question", || replica.get("/ragsplice/gaps").text.contains("Where is the pier?"));
}
