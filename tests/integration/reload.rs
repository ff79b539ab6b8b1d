//! SIGHUP takes new keys, profiles and folders, and cuts no stream.

use serde_json::json;

use crate::harness::{Gate, Reply, Response, Rig, SECOND_LEG, SPLICED, assert_mentions, column, eventually, says};

fn rewrite(rig: &Rig, settings: &str) -> bool {
    rig.site.configure(&format!("upstreams.main.url = '{}'\n{settings}", rig.upstream.url()));
    rig.proxy.reload()
}

#[test]
fn a_key_is_rotated_under_an_open_stream() {
    let (mut rig, gate) = (Rig::new("keys.app.key = 'old'"), Gate::default());
    let first =
        Reply::stream().text("Leave lasts 17 weeks [1]. ").wait(&gate).text("[RETRIEVE: bicycle shed code]").end();
    rig.upstream.script([first, says(SECOND_LEG)]);
    rig.proxy.key = Some("old");
    let stream = rig.proxy.open(json!({}));
    assert_eq!(rig.proxy.get("/ragsplice/status").status, 200);

    assert!(rewrite(&rig, "keys.app.key = 'new'"));
    rig.proxy.get("/ragsplice/status").error(401);
    rig.proxy.key = Some("new");
    assert_eq!(rig.proxy.get("/ragsplice/status").ok()["key"], "app");
    gate.open();
    assert_eq!(stream.finish().text, SPLICED);
}

#[test]
fn a_new_profile_and_its_folder_are_served_and_a_rate_is_not_reset() {
    let key = "api_key = 'owner'\nkeys.slow = {key = 'slow', requests_per_minute = 1}\n";
    let mut rig = Rig::new(&format!("{key}profiles.m = {{}}"));
    rig.proxy.key = Some("slow");
    rig.proxy.get("/v1/models").ok();
    rig.site.write("yard/kiln.md", "The kiln cools for 9 hours.");
    assert!(rewrite(&rig, &format!("{key}knowledge.yard.paths = ['yard']\nprofiles.yard.knowledge = ['yard']")));
    rig.proxy.get("/v1/models").error(429);
    rig.proxy.key = Some("owner");
    assert_eq!(column(&rig.proxy.get("/v1/models").ok()["data"], "id"), ["yard"]);
    eventually("the folder is read", || rig.proxy.get("/documents/yard/kiln.md").status == 200);
}

#[test]
fn a_bad_file_keeps_the_old_settings_and_what_needs_a_restart_is_named() {
    let mut rig = Rig::new("api_key = 'old'");
    rig.proxy.key = Some("old");
    for bad in
        ["api_key = ", "api_key = 'new'\nprofiles.m.top_k = 0", "api_key = 'new'\nknowledge.a.paths = ['gone']", ""]
    {
        assert!(!rewrite(&rig, bad), "{bad}");
        assert_eq!(rig.proxy.get("/ragsplice/status").status, 200);
    }
    assert_mentions(&rig.proxy.process.stderr(), &["not valid TOML", "profiles.m.top_k", "gone", "no key left"]);
    assert!(rewrite(&rig, "api_key = 'old'") && !rig.proxy.process.stderr().contains("need a restart"));
    assert!(rewrite(&rig, "api_key = 'new'\nlimits.tag_bytes = 99"));
    assert_mentions(&rig.proxy.process.stderr(), &["need a restart"]);
    Response::to(rig.proxy.chat(json!({}))).error(401);
}
