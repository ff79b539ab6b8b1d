//! Recorded turns, and the page that shows them.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    harness::{Answer, Gate, QUESTION, Reply, Rig, assert_mentions, column, eventually, says},
    triggers::{CORRECTED, INVENTED, guessing, relying_on},
};

fn id(answer: &Answer) -> String {
    answer.report["turn_id"].as_str().unwrap().into()
}

fn listed(rig: &Rig, field: &str) -> Vec<String> {
    column(&rig.proxy.get("/ragsplice/turns").ok()["data"], field)
}

#[track_caller]
fn assert_fields(actual: &Value, expected: Value) {
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(actual.get(name), Some(value), "{name}"));
}

#[test]
fn nothing_is_recorded_by_default() {
    let rig = Rig::new("");
    let answer = rig.turn(json!({}), [says("Hello.")]);
    assert!(listed(&rig, "id").is_empty());
    assert_mentions(&rig.proxy.get(&format!("/ragsplice/turns/{}", id(&answer))).error(404), &["--record-turns"]);
    assert_eq!(rig.proxy.get("/ragsplice/status").ok()["recording"], false);
}

#[test]
fn a_recorded_turn_has_its_tokens_its_search_and_the_withheld_sentence() {
    let (rig, mut fields) = (Rig::new("record_turns = true"), relying_on("confidence"));
    fields["user"] = "ann".into();
    let legs = [guessing(Reply::stream().scored("Olé! ", 0.99)), Reply::stream().scored(CORRECTED, 0.99).end()];
    let answer = rig.turn(fields, legs);
    let turn = rig.proxy.get(&format!("/ragsplice/turns/{}", id(&answer))).ok();
    let shared = json!({"id": id(&answer), "profile": "m", "user": "ann", "question": QUESTION, "status": "answered"});
    let summary = &rig.proxy.get("/ragsplice/turns").ok()["data"][0];
    [&turn, summary].iter().for_each(|view| assert_fields(view, shared.clone()));
    assert_fields(summary, json!({"legs": 2, "searches": 1}));
    assert_fields(&turn, json!({"answer": answer.text, "usage": answer.usage, "report": answer.report, "error": null}));

    assert_eq!(column(&turn["legs"], "upstream"), ["main", "main"]);
    let tokens = &turn["legs"][0]["tokens"];
    assert_eq!(column(tokens, "text").concat(), format!("Olé! {INVENTED}"));
    let is_doubted = |token: &&Value| token["probability"].as_f64() < turn["threshold"].as_f64();
    assert_eq!(column(&tokens.as_array().unwrap().iter().filter(is_doubted).cloned().collect(), "text"), [" 30"]);

    let search = &turn["searches"][0];
    let expected = json!({"trigger": "confidence", "withheld": INVENTED, "legs_before": 1, "passages": [1]});
    assert_fields(search, expected);
    let replacement: String = answer.text.chars().skip(search["offset"].as_u64().unwrap() as usize).collect();
    assert_eq!(replacement.trim_start(), CORRECTED);
    assert_fields(&search["candidates"][0], json!({"document": "leave.md", "left_out": null, "n": 1, "vector": null}));
    assert!(search["candidates"][0]["keyword"].as_f64() > Some(0.0), "{search}");
}

#[test]
fn failed_and_cancelled_turns_are_listed_once_they_end() {
    let (rig, gate) = (Rig::new("record_turns = true"), Gate::default());
    let begun = || Reply::stream().text("It lasts");
    rig.upstream.script([begun().abort(), begun().wait(&gate)]);
    let (text, message) = rig.proxy.open(json!({})).failure();
    let client = rig.proxy.connect(json!({}));
    gate.await_arrival();
    assert_eq!(listed(&rig, "status"), ["failed"]);
    drop(client);
    eventually("both are listed", || listed(&rig, "status") == ["cancelled", "failed"]);
    let failed = rig.proxy.get(&format!("/ragsplice/turns/{}", listed(&rig, "id")[1])).ok();
    assert_fields(&failed, json!({"answer": text, "error": message, "report": null}));
}

#[test]
fn the_oldest_turns_make_room_within_recorded_bytes() {
    let rig = Rig::new("record_turns = true\nlimits.recorded_bytes = 8000");
    let mut ids: Vec<_> = (0..12).map(|_| id(&rig.turn(json!({}), [says("Hello.")]))).collect();
    ids.reverse();
    let kept = listed(&rig, "id");
    assert!((2..12).contains(&kept.len()) && ids.starts_with(&kept), "{kept:?} of {ids:?}");
    let bytes: usize = kept.iter().map(|id| rig.proxy.get(&format!("/ragsplice/turns/{id}")).text.len()).sum();
    assert!(bytes <= 8000, "{bytes}");
}

#[test]
fn a_turn_too_large_to_keep_does_not_take_the_others_with_it() {
    let rig = Rig::new("record_turns = true\nlimits.recorded_bytes = 8000");
    let small = id(&rig.turn(json!({}), [says("Hello.")]));
    rig.turn(json!({"stream": false}), [says(&"a".repeat(8000))]);
    assert_eq!(listed(&rig, "id"), [small]);
}

#[test]
fn every_file_of_the_page_is_served_without_a_key_under_a_strict_policy() {
    let rig = Rig::new("api_key = 'sesame'");
    let kinds = [("js", "text/javascript"), ("css", "text/css"), ("svg", "image/svg+xml"), ("html", "text/html")];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/ui");
    let files = [root.clone(), root.join("vendor")].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.is_file()) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let served = rig.proxy.get(&format!("/ui/{name}"));
        assert_eq!(served.status, 200, "{name} is not among the page's files");
        assert!(served.text == fs::read_to_string(&path).unwrap(), "{name} is not what was compiled in");
        let header = |name: &str| served.headers[name].to_str().unwrap();
        let kind = kinds.iter().find(|(ending, _)| name.ends_with(ending)).map_or("text/plain", |(_, kind)| kind);
        assert!(header("content-type").starts_with(kind) && header("x-content-type-options") == "nosniff", "{name}");
        let rules = ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for"];
        assert_mentions(header("content-security-policy"), &rules);
    }
    for path in ["/ui", "/ui/"] {
        assert_eq!(rig.proxy.get(path).text, rig.proxy.get("/ui/index.html").text);
    }
    rig.proxy.get("/ui/absent.js").error(404);
    rig.proxy.get("/ragsplice/status").error(401);
}
