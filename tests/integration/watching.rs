//! A running `serve` follows its folders, and other processes that use its store.

use std::fs;

use crate::{
    harness::{
        DOCUMENTS, Rig, Site, column, eventually,
        services::{PARAPHRASE, rig_with_embedder},
    },
    knowledge::fixture,
};

/// Repeats one question, so that a result that stayed in the cache would show.
#[track_caller]
fn await_passages(rig: &Rig, query: &str, field: &str, expected: &[&str]) {
    eventually(&format!("{query:?} finds {expected:?}"), || {
        column(&rig.look_up(query).report["citations"], field) == expected
    });
}

#[track_caller]
fn await_log(rig: &Rig, parts: [&str; 2]) {
    let tells = |line: &str| parts.iter().all(|part| line.contains(part));
    eventually(&format!("the log has {parts:?}"), || rig.proxy.process.stderr().lines().any(tells));
}

#[test]
fn an_addition_an_edit_a_rename_and_a_deletion_all_show() {
    let (rig, query) = (Rig::new(""), "visitor parking");
    await_passages(&rig, query, "text", &[]);
    for text in ["Visitor parking is free.", "Visitor parking is full."] {
        rig.site.write("docs/new/parking.md", text);
        await_passages(&rig, query, "text", &[text]);
    }
    fs::rename(rig.site.path("docs/new"), rig.site.path("docs/moved")).unwrap();
    await_passages(&rig, query, "document", &["moved/parking.md"]);
    fs::remove_file(rig.site.path("docs/moved/parking.md")).unwrap();
    await_passages(&rig, query, "document", &[]);
}

#[test]
fn a_repeated_search_is_cached_until_a_document_changes() {
    let (rig, embedder) = rig_with_embedder("");
    eventually("a search is answered without the embedder", || {
        embedder.script([]);
        rig.look_up(PARAPHRASE).documents() == ["leave.md"] && embedder.requests().is_empty()
    });
    rig.site.write("docs/leave.md", "Parental leave now lasts 21 weeks.");
    await_passages(&rig, PARAPHRASE, "text", &["Parental leave now lasts 21 weeks."]);
}

#[test]
fn a_write_to_one_knowledge_base_leaves_the_cached_searches_of_another() {
    let rig = Rig::new("");
    rig.look_up("bicycle shed");
    rig.site.write("other.md", "The bicycle shed is full.");
    rig.site.run(&["ingest", "other.md", "--knowledge", "other"]);
    let other = || rig.proxy.post("/v1/vector_stores/other/search", serde_json::json!({"query": "shed"})).ok();
    eventually("the other has it", || other()["data"][0].is_object());
    let misses = || rig.proxy.metric("search_cache_total{outcome=\"miss\"}");
    let before = misses();
    assert_eq!((rig.look_up("bicycle shed").documents(), misses()), (vec!["shed.md".into()], before));
}

#[test]
fn a_file_that_breaks_keeps_its_last_good_version_and_stops_nothing() {
    let site = Site::empty();
    site.write("docs/cafe.docx", fixture("cafe.docx"));
    let rig = Rig::at(site, "");
    rig.site.write("docs/cafe.docx", &fixture("cafe.docx")[..2000]);
    await_log(&rig, ["cafe.docx", "broken"]);
    rig.site.write("docs/parking.md", "Visitor parking is free.");
    await_passages(&rig, "visitor parking", "document", &["parking.md"]);
    assert_eq!(rig.look_up("empty the grinder").documents(), ["cafe.docx"]);
}

#[test]
fn a_folder_that_goes_away_deletes_nothing_and_is_followed_when_it_returns() {
    let rig = Rig::new("");
    let (mounted, unmounted) = (rig.site.path("docs"), rig.site.path("unmounted"));
    fs::rename(&mounted, &unmounted).unwrap();
    await_log(&rig, ["skipped", "docs"]);
    assert_eq!(rig.site.documents().len(), DOCUMENTS.len());

    // An unmounted disk leaves a bare folder behind. `ingest` is a sync whose end can be waited for.
    rig.site.write("docs/.gitkeep", "");
    rig.site.run(&["ingest", "docs"]);
    assert_eq!(rig.site.documents().len(), DOCUMENTS.len());

    fs::remove_dir_all(&mounted).unwrap();
    fs::remove_file(unmounted.join("shed.md")).unwrap();
    fs::rename(&unmounted, &mounted).unwrap();
    await_passages(&rig, "bicycle shed", "document", &[]);
    assert_eq!(rig.site.documents(), ["annual.md", "canteen.md", "leave.md"]);
}

#[test]
fn ingest_search_and_remove_work_while_serve_runs() {
    let (rig, _embedder) = rig_with_embedder("search.min_relevance = 0.4");
    assert_eq!(column(&rig.site.json(&["search", PARAPHRASE, "--gate"]), "document"), ["leave.md"]);
    rig.site.write("elsewhere/parking.md", "Visitor parking is free.");
    rig.site.run(&["ingest", "elsewhere"]);
    await_passages(&rig, "visitor parking is free", "document", &["parking.md"]);
    rig.site.run(&["remove", "parking.md"]);
    await_passages(&rig, "visitor parking is free", "document", &[]);
}

#[test]
fn changes_made_while_serve_was_down_show_when_it_is_ready() {
    let Rig { site, proxy, .. } = Rig::new("");
    drop(proxy);
    fs::remove_file(site.path("docs/leave.md")).unwrap();
    site.write("docs/rules.md", "Parental leave now lasts 21 weeks.");
    assert_eq!(Rig::at(site, "").look_up("parental leave").documents(), ["rules.md"]);
}

#[cfg(unix)]
#[test]
fn a_link_that_is_pointed_at_a_new_release_replaces_the_documents() {
    let site = Site::empty();
    for (release, files) in [("v1", ["leave.md", "old.md"]), ("v2", ["leave.md", "new.md"])] {
        files.iter().for_each(|file| site.write(&format!("{release}/docs/{file}"), format!("{file} of {release}")));
        std::os::unix::fs::symlink(release, site.path("next")).unwrap();
        fs::rename(site.path("next"), site.path("current")).unwrap();
        site.run(&["ingest", "current/docs"]);
        assert_eq!(site.documents(), files);
    }
    assert_eq!(site.json(&["search", "v1"]), serde_json::json!([]));
}

#[test]
fn a_single_watched_file_can_be_deleted() {
    let rig = Rig::new("knowledge.default.paths = ['docs/shed.md']");
    await_passages(&rig, "bicycle shed", "document", &["shed.md"]);
    fs::remove_file(rig.site.path("docs/shed.md")).unwrap();
    await_passages(&rig, "bicycle shed", "document", &[]);
}
