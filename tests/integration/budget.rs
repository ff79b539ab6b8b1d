//! What one caller can take of the memory, the disk and the readers.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

use crate::harness::{Gate, Mock, Reply, Response, Rig, assert_mentions, conversation, eventually, says};

const MIB: usize = 1 << 20;
const KEYS: &str =
    "keys.a = { key = 'a', write = true, monitor = true }\nkeys.b = { key = 'b', write = true, storage_bytes = 10 }\n";

#[test]
fn a_large_request_is_refused_by_name_while_another_holds_the_memory_and_a_small_one_passes() {
    let (rig, gate) = (Rig::new("limits.memory_bytes = 5000000"), Gate::default());
    let large = |bytes: usize| conversation(&[&"kiln ".repeat(bytes / 5)]);
    assert_mentions(&Response::to(rig.proxy.chat(large(2 * MIB))).error(413), &["limits.memory_bytes"]);

    rig.upstream.script([Reply::stream().text("So").wait(&gate).end(), says("Yes."), says("Yes.")]);
    let first = rig.proxy.open(large(MIB));
    let refused = Response::to(rig.proxy.chat(large(MIB)));
    assert_mentions(&refused.error(429), &["limits.memory_bytes"]);
    assert_eq!(refused.headers["retry-after"], "1");
    assert_eq!(rig.proxy.ask(json!({})).text, "Yes.");
    gate.open();
    first.finish();
    eventually("the memory is given back", || rig.proxy.metric("reserved_bytes") == 0.0);
    assert_eq!(rig.proxy.ask(large(MIB)).text, "Yes.");
}

#[test]
fn many_values_are_relayed_unparsed_in_a_field_of_anothers_and_refused_in_one_of_ours() {
    let (rig, numbers) = (Rig::new("limits.memory_bytes = 5000000"), vec![0; 50_000]);
    rig.turn(json!({"x": numbers}), [says("Yes.")]);
    assert_eq!(rig.upstream.requests()[0].body["x"], json!(numbers));
    rig.upstream.script([Reply::json(200, &json!({"data": []}))]);
    rig.proxy.post("/v1/embeddings", json!({"model": "m", "input": numbers})).ok();
    assert_eq!(rig.upstream.requests()[0].body["input"], json!(numbers));
    assert_mentions(&Response::to(rig.proxy.chat(json!({"tools": numbers}))).error(413), &["limits.memory_bytes"]);
}

#[test]
fn a_filter_may_list_many_values_but_not_make_many_conditions() {
    let rig = Rig::holding(&[("rota.md", "---\nteam: deck\n---\nThe shed rota.")], "");
    let search = |filters: Value| {
        rig.proxy.post("/v1/vector_stores/default/search", json!({"query": "shed", "filters": filters}))
    };
    let teams: Vec<_> = (0..5000).map(|team| format!("t{team}")).chain(["deck".into()]).collect();
    let found = search(json!({"type": "in", "key": "team", "value": teams})).ok();
    assert_eq!(found["data"].as_array().unwrap().iter().map(|hit| &hit["filename"]).collect::<Vec<_>>(), ["rota.md"]);
    let each: Vec<_> = teams.iter().map(|team| json!({"type": "eq", "key": "team", "value": team})).collect();
    assert_mentions(&search(json!({"type": "or", "filters": each})).error(400), &["up to 1000 conditions"]);
}

#[test]
fn an_unread_download_keeps_its_place_among_the_concurrent_requests() {
    let (rig, content) = (Rig::new("limits.concurrent_requests = 1"), "0123456789".repeat(3 * MIB));
    let path = format!("/v1/files/{}/content", rig.proxy.upload("a.bin", &content).ok()["id"].as_str().unwrap());
    assert!(rig.proxy.get(&path).text == content);
    let host = rig.proxy.origin.trim_start_matches("http://");
    let (mut socket, mut status) = (TcpStream::connect(host).unwrap(), [0; 12]);
    write!(socket, "GET {path} HTTP/1.1\r\nhost: {host}\r\n\r\n").unwrap();
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    assert_mentions(&rig.proxy.get("/v1/files").error(429), &["concurrent_requests"]);
    drop(socket);
    eventually("the place is free", || rig.proxy.get("/v1/files").status == 200);
}

#[test]
fn uploads_stop_at_a_quota_until_some_are_deleted() {
    let mut rig = Rig::new(&format!("{KEYS}limits.storage_bytes = 30"));
    rig.proxy.key = Some("b");
    let first = rig.proxy.upload("a.md", "123456").ok();
    assert_mentions(&rig.proxy.upload("a.md", "123456").error(403), &["this key's `storage_bytes` of 10"]);
    Response::to(rig.proxy.request(reqwest::Method::DELETE, &format!("/v1/files/{}", first["id"].as_str().unwrap())))
        .ok();
    rig.proxy.upload("a.md", "1234567890").ok();
    rig.proxy.key = Some("a");
    assert_mentions(&rig.proxy.upload("a.md", "x".repeat(21)).error(403), &["the proxy's `storage_bytes` of 30"]);
}

#[test]
fn a_small_file_whose_text_would_be_vast_fails_alone() {
    let rig = Rig::new("");
    let header: Vec<_> =
        ('a'..='t').map(|letter| format!("{letter} {}", "how satisfied were you ".repeat(12))).collect();
    let survey = format!("{}\n{}", header.join(","), format!("{}\n", ["y"; 20].join(",")).repeat(8000));
    let failed = rig.proxy.settled(&rig.proxy.attach("survey.csv", survey));
    assert_mentions(failed["last_error"]["message"].as_str().unwrap(), &["its text grows, to more than"]);
    assert_eq!(rig.proxy.settled(&rig.proxy.attach("a.md", "Text."))["status"], "completed");
}

/// A rig whose document service never answers, so that a `.doc` file is being read for as long as a test likes.
fn rig_with_stalled_reader() -> (Rig, Mock) {
    let service = Mock::answering(|_| Reply::stream().wait(&Gate::default()));
    let mut rig = Rig::new(&format!("{KEYS}reading.service = {{ kind = 'tika', url = '{}' }}", service.url()));
    rig.proxy.key = Some("a");
    (rig, service)
}

#[test]
fn one_keys_uploads_do_not_wait_behind_anothers() {
    let (mut rig, service) = rig_with_stalled_reader();
    let slow = rig.proxy.attach("slow.doc", "{}");
    eventually("the first is being read", || service.requests().len() == 1);
    rig.proxy.key = Some("b");
    assert_eq!(rig.proxy.settled(&rig.proxy.attach("a.md", "Text."))["status"], "completed");
    assert_eq!(rig.proxy.get(&slow).ok()["status"], "in_progress");
}

#[test]
fn a_file_fails_once_the_proxy_has_died_twice_while_reading_it_but_not_for_a_stop() {
    let (mut rig, service) = rig_with_stalled_reader();
    let (fatal, next) = (rig.proxy.attach("fatal.doc", "{}"), rig.proxy.attach("a.md", "Text."));
    for (reading, signal) in (1..).zip(["TERM", "KILL", "TERM", "KILL"]) {
        eventually("it is being read", || service.requests().len() == reading);
        rig.proxy.process.signal(signal);
        rig.proxy.process.wait();
        rig.proxy = rig.site.serve(&[]);
        rig.proxy.key = Some("a");
    }
    assert_mentions(rig.proxy.settled(&fatal)["last_error"]["message"].as_str().unwrap(), &["ended twice"]);
    assert_eq!(rig.proxy.settled(&next)["status"], "completed");
}

#[test]
fn an_upload_is_tried_again_after_a_failure_of_the_machine() {
    let mut site = crate::harness::Site::empty();
    site.env.push(("TMPDIR", site.path("scratch").display().to_string()));
    let rig = Rig::at(site, "");
    let file = rig.proxy.attach("a.md", "Text.");
    eventually("it has failed", || rig.proxy.process.stderr().contains("will be tried again"));
    std::fs::create_dir(rig.site.path("scratch")).unwrap();
    assert_eq!(rig.proxy.settled(&file)["status"], "completed");
}
