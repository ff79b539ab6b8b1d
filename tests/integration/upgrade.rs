//! What an earlier release stored opens whole, and is read again.

use serde_json::json;

use crate::harness::{Rig, Site, column, eventually};

#[test]
fn a_store_of_a35b163_opens_whole_and_its_files_are_read_again_unless_they_are_gone() {
    let site = Site::empty();
    site.write("docs/seal.html", "<h1>Seals</h1><p>The seal lasts 10<sup>6</sup> cycles.\n");
    site.write("docs/tool.py", "token = \"hunter2\"\n");
    site.write("data/.keep", "");
    let root = site.path("docs").canonicalize().unwrap().parent().unwrap().display().to_string();
    let dump = include_str!("../fixtures/releases/a35b163.sql").replace("/srv/site", &root);
    let record = rusqlite::Connection::open(site.path("data/record.sqlite")).unwrap();
    record.execute_batch(&format!("PRAGMA foreign_keys = OFF; {dump}")).unwrap();
    drop(record);
    let texts =
        |site: &Site| ["seal", "notice", "kiln"].map(|query| column(&site.json(&["search", query]), "text").concat());
    let kiln = "The kiln is fired on Mondays.";
    assert_eq!(texts(&site), ["The seal lasts 106 cycles.", "Notice is 4530 days.", kiln]);

    let rig = Rig::at(site, "");
    eventually("both are read again", || {
        texts(&rig.site) == ["The seal lasts 10⁶ cycles.", "Notice is 30 days.", kiln]
    });
    assert_eq!(rig.site.documents(), ["kiln.md", "notice.html", "seal.html"]);
    let upload = rig.proxy.get("/v1/vector_stores/default/files").ok()["data"][0].take();
    assert_eq!(
        (&upload["attributes"], &upload["ragsplice"]["warnings"]),
        (&json!({"year": 2026}), &json!(["struck-out text was left out"]))
    );
    let content = rig.proxy.get(&format!("/v1/files/{}/content", upload["id"].as_str().unwrap()));
    assert_eq!(content.text, "<p>Notice is <del>45</del>30 days.\n");
}
