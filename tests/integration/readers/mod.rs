//! Each person reads their own documents.

mod model;
mod tokens;

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    dify::{cited, marked},
    harness::{Proxy, QUESTION, Reply, Response, Rig, assert_lacks, assert_mentions, call, eventually, says, tools},
};

const KEYS: &str = "api_key = 'owner'\nrecord_turns = true
    keys.app = {key = 'app', identity = 'header', write = true, inspect = true}
    keys.dify = {key = 'dify', identity = 'user'}
    keys.plain = {key = 'plain', write = true, inspect = true}\n";
const BOARD: (&str, &str) = (
    "board.md",
    "---\nragsplice_readers: [ann, group:board]\n---\n# Board\n\nParental leave is 40 weeks for directors.",
);

fn act_as(proxy: &mut Proxy, key: &'static str, user: &str, groups: &str) {
    let headers = [("x-ragsplice-user", user.to_owned()), ("x-ragsplice-groups", groups.to_owned())];
    (proxy.key, proxy.headers) = (Some(key), headers.into_iter().filter(|(_, value)| !value.is_empty()).collect());
}

fn reads_board(rig: &Rig, fields: Value) -> bool {
    rig.turn(fields, [says("Noted.")]);
    rig.upstream.requests()[0].prompt().contains("40 weeks")
}

#[test]
fn only_a_key_with_identity_names_a_user_and_only_in_its_own_way() {
    let mut rig = Rig::holding(&[BOARD], KEYS);
    let cases = [
        ("app", "ann", "", "", true),
        ("app", "bo", "staff, board", "", true),
        ("app", "bo", "staff", "ann", false),
        ("app", "Ann", "", "", false),
        ("app", "", "", "", false),
        ("dify", "", "", "ann", true),
        ("dify", "ann", "board", "bo", false),
        ("plain", "ann", "board", "ann", false),
        ("owner", "", "", "", true),
        ("owner", "bo", "", "", false),
    ];
    for (key, user, groups, field, reads) in cases {
        act_as(&mut rig.proxy, key, user, groups);
        assert_eq!(reads_board(&rig, json!({"user": field})), reads, "{key} {user} {groups} {field}");
    }
    act_as(&mut rig.proxy, "dify", "", "");
    assert_mentions(&Response::to(rig.proxy.chat(json!({"user": "group:board"}))).error(400), &["group:"]);
    act_as(&mut rig.proxy, "app", "bo", "");
    rig.proxy.headers.push(("x-ragsplice-user", "ann".into()));
    assert_mentions(&rig.proxy.get("/v1/models").error(400), &["once"]);
}

#[test]
fn without_keys_nobody_can_be_named() {
    let mut rig = Rig::holding(&[BOARD], "");
    act_as(&mut rig.proxy, "any", "ann", "board");
    assert!(!reads_board(&rig, json!({"user": "ann"})));
}

#[test]
fn readers_are_found_however_they_are_written_and_a_list_that_cannot_be_read_hides_its_document() {
    let readable = [
        ("commas.md", "---\nragsplice_readers: bo, ann\n---\nkiln"),
        ("lines.md", "\u{feff}---\r\nRagsplice-Readers:\r\n  - bo\r\n  - \"ann\"\r\n---\r\nkiln"),
        ("page.html", "<meta name=ragsplice_readers content='ann'><p>kiln</p>"),
        ("record.json", r#"{"ragsplice_readers": ["ann"], "what": "kiln"}"#),
        ("corpus.jsonl", r#"{"_id": "row", "text": "kiln", "metadata": {"ragsplice_readers": ["ann"]}}"#),
    ];
    let broken = [
        ("empty.md", "---\nragsplice_readers:\n---\nkiln"),
        ("none.md", "---\nragsplice_readers: []\n---\nkiln"),
        ("mapping.md", "---\nragsplice_readers:\n  - group: board\n---\nkiln"),
        ("invalid.md", "---\ntitle: a: b\nragsplice_readers: ann\n---\nkiln"),
        ("open.md", "---\nragsplice_readers: ann\n\nkiln"),
        ("toml.md", "+++\nragsplice_readers = ['ann']\n+++\nkiln"),
        ("plain.txt", "---\nragsplice_readers: ann\n---\nkiln"),
    ];
    let mut rig = Rig::holding(&[&readable[..], &broken].concat(), KEYS);
    let mut found = |key, user| {
        act_as(&mut rig.proxy, key, user, "");
        let listing = rig.proxy.get("/ragsplice/knowledge/default").ok();
        listing["total"].as_u64().unwrap() as usize - 4
    };
    assert_eq!([found("plain", ""), found("app", "ann"), found("owner", "")], [0, 5, 12]);
    assert_mentions(&rig.proxy.process.stderr(), &["mapping.md", "the document is hidden"]);
}

#[test]
fn the_longest_glob_gives_a_folder_its_readers_unless_a_document_names_its_own() {
    let files =
        [("hr/a.md", "kiln a"), ("hr/pay/b.md", "kiln b"), ("hr/c.md", "---\nragsplice_readers: bo\n---\nkiln c")];
    let rules = "knowledge.default.readers = {'hr/' = ['group:hr'], 'hr/pay/' = 'group:pay, cy'}";
    let mut rig = Rig::holding(&files, &format!("{KEYS}{rules}"));
    for (user, groups, found) in
        [("x", "hr", &["hr/a.md"][..]), ("cy", "", &["hr/pay/b.md"]), ("bo", "", &["hr/c.md"]), ("x", "", &[])]
    {
        act_as(&mut rig.proxy, "app", user, groups);
        assert_eq!(rig.proxy.find("kiln"), found);
    }
}

#[test]
fn an_uploader_manages_a_file_that_it_may_not_read_and_nobody_else_can_take_it_over() {
    let mut rig = Rig::new(KEYS);
    act_as(&mut rig.proxy, "plain", "", "");
    let id = rig.proxy.upload("bonus.md", "The bonus is 9000.").ok()["id"].as_str().unwrap().to_owned();
    let (files, attachment) = ("/v1/vector_stores/default/files", format!("/v1/vector_stores/default/files/{id}"));
    rig.proxy.post(files, json!({"file_id": id, "attributes": {"ragsplice_readers": ["ann"]}})).ok();
    assert_eq!(rig.proxy.settled(&attachment)["status"], "completed");
    rig.proxy.get(&format!("/v1/files/{id}/content")).error(404);

    act_as(&mut rig.proxy, "app", "bo", "");
    rig.proxy.post("/v1/vector_stores", json!({"name": "mine"})).ok();
    rig.proxy.post("/v1/vector_stores/mine/files", json!({"file_id": id})).error(404);
    rig.proxy.post(files, json!({"file_id": id})).error(404);
    rig.proxy.post(&attachment, json!({"attributes": {}})).error(404);
    for path in [&attachment, &format!("/v1/files/{id}")] {
        Response::to(rig.proxy.request(Method::DELETE, path)).error(404);
    }

    act_as(&mut rig.proxy, "plain", "", "");
    rig.proxy.post(&attachment, json!({"attributes": {"ragsplice_readers": "bo"}})).ok();
    act_as(&mut rig.proxy, "app", "bo", "");
    assert_eq!(rig.proxy.find("bonus"), ["bonus.md"]);
    Response::to(rig.proxy.request(Method::DELETE, &attachment)).ok();
    rig.proxy.get(&format!("/v1/files/{id}/content")).error(404);
}

#[test]
fn a_page_of_files_is_filled_past_those_that_are_hidden() {
    let mut rig = Rig::new(KEYS);
    for user in ["bo", "ann", "ann", "ann", "ann", "bo", "ann", "bo"] {
        act_as(&mut rig.proxy, "app", user, "");
        rig.proxy.upload(&format!("{user}.md"), "text").ok();
    }
    let page = |query: &str| rig.proxy.get(&format!("/v1/files?limit=2{query}")).ok();
    let first = page("");
    let second = page(&format!("&after={}", first["last_id"].as_str().unwrap()));
    assert_eq!(
        [&first, &second].map(|page| (page["data"].as_array().unwrap().len(), page["has_more"] == true)),
        [(2, true), (1, false)]
    );
    assert_lacks(&format!("{first}{second}"), &["ann.md"]);
}

#[test]
fn what_was_kept_for_a_later_request_is_not_given_to_a_reader_who_has_lost_it() {
    let mut rig =
        Rig::holding(&[("board.md", "---\nragsplice_readers: ann\n---\nThe safe combination is 7741.")], KEYS);
    act_as(&mut rig.proxy, "app", "ann", "");
    let asks = || says("[RETRIEVE: safe combination]");
    rig.turn(marked("ann", "run"), [asks(), says("The safe combination is 7741 [2].")]);
    let calling = Reply::stream().calling(&[call("c1", "unlock", ("code", "1"))]);
    let first = rig.turn(json!({"stream": false, "tools": tools("unlock")}), [asks(), calling]);
    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "Done."});
    let next =
        json!({"tools": tools("unlock"), "messages": [{"role": "user", "content": QUESTION}, first.message(), result]});
    let seen = |rig: &Rig| {
        let turn = rig.proxy.get(&format!("/ragsplice/turns/{}", first.report["turn_id"].as_str().unwrap())).text;
        let round = rig.turn(next.clone(), [says("Open.")]).report.to_string();
        [cited(&rig.proxy, "ann", "run").to_string(), round, turn].map(|text| text.contains("is 7741"))
    };
    assert_eq!(seen(&rig), [true; 3]);
    rig.site.write("docs/board.md", "---\nragsplice_readers: bo\n---\nThe safe combination is 7741.");
    eventually("the new readers are read", || rig.proxy.find("safe combination").is_empty());
    assert_eq!(seen(&rig), [false; 3]);
}
