//! Filters on a request, a profile and a key, and the options that a Dify node writes into its system message.

use serde_json::{Value, json};

use crate::harness::{QUESTION, Response, Rig, assert_mentions, says};

const FILES: [(&str, &str); 3] = [
    ("a.md", "---\nsite: north\ntags: [deck, galley]\nyear: 2026\n---\nParental leave at the north mill is long."),
    ("b.md", "---\nsite: north\ntags:\n  - engine\nyear: 2020\n---\nParental leave for engineers was short."),
    ("c.md", "---\nsite: south\ntags: [deck]\nyear: 2026\n---\nParental leave down south starts early."),
];
const SETTINGS: &str = "api_key = 'owner'\nprofiles.m = {}\nknowledge.other.paths = []
    profiles.recent.filters = {type = 'gte', key = 'year', value = 2025}
    keys.north = {key = 'north', filters = {type = 'eq', key = 'site', value = 'north'}}";

fn tagged(tag: &str) -> Value {
    json!({"type": "eq", "key": "tags", "value": tag})
}

fn found(rig: &Rig, fields: Value) -> Vec<String> {
    let mut documents = rig.turn(fields, [says("Noted.")]).documents();
    documents.sort();
    documents
}

fn with_system(text: &str) -> Value {
    json!({"messages": [{"role": "system", "content": text}, {"role": "user", "content": QUESTION}]})
}

#[test]
fn the_filters_of_the_request_the_profile_and_the_key_all_hold() {
    let mut rig = Rig::holding(&FILES, SETTINGS);
    rig.proxy.key = Some("owner");
    assert_eq!(found(&rig, json!({"ragsplice": {"filters": tagged("deck")}})), ["a.md", "c.md"]);
    assert_eq!(found(&rig, json!({"model": "recent"})), ["a.md", "c.md"]);
    rig.proxy.key = Some("north");
    assert_eq!(found(&rig, json!({})), ["a.md", "b.md"]);
    assert_eq!(found(&rig, json!({"model": "recent"})), ["a.md"]);
    assert_eq!(found(&rig, json!({"model": "recent", "ragsplice": {"filters": tagged("engine")}})), [""; 0]);
    assert_eq!(["a.md", "c.md"].map(|name| rig.proxy.get(&format!("/documents/default/{name}")).status), [200, 404]);
    assert_eq!(rig.proxy.find("down south"), [""; 0]);
    let wrong = rig.proxy.chat(json!({"ragsplice": {"filters": {"type": "like"}}}));
    assert_mentions(&Response::to(wrong).error(400), &["ragsplice.filters"]);
}

#[test]
fn a_marker_in_the_system_message_gives_options_that_only_narrow() {
    let mut rig = Rig::holding(&FILES, SETTINGS);
    rig.proxy.key = Some("north");
    let marker =
        format!("[[ragsplice:options {}]]", json!({"filters": {"type": "in", "key": "tags", "value": ["deck"]}}));
    assert_eq!(found(&rig, with_system(&format!("Be brief. {marker} Be kind."))), ["a.md"]);
    assert!(rig.upstream.requests()[0].prompt().starts_with("Be brief. Be kind."));

    let mut both = with_system(&marker);
    both["ragsplice"] = json!({"filters": tagged("engine")});
    assert_eq!(found(&rig, both), [""; 0]);
    let from_user = json!({"messages": [{"role": "user", "content": format!("{QUESTION} {marker}")}]});
    assert_eq!(found(&rig, from_user), ["a.md", "b.md"]);

    let refusal = |text| Response::to(rig.proxy.chat(with_system(text))).error(400);
    assert_mentions(&refusal(r#"[[ragsplice:options {"knowledge": ["other"]}]]"#), &["no knowledge base"]);
    assert_mentions(&refusal("[[ragsplice:options {filters: 1}]]"), &["options marker"]);
}
