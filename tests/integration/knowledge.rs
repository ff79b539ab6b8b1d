//! `ingest`, `search`, `list` and `remove`.

use std::path::Path;

use serde_json::json;

use crate::harness::{
    DOCUMENTS, Mock, Site, assert_mentions, column, refusal,
    services::{PARAPHRASE, embedder},
};

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats").join(name)).unwrap()
}

/// The documents of the passages that would enter a prompt.
fn relevant(site: &Site, query: &str) -> Vec<String> {
    column(&site.json(&["search", query, "--gate"]), "document")
}

/// How many of the usual documents the embedder has been sent.
fn embedded(embedder: &Mock) -> usize {
    let sent: Vec<_> = embedder.requests().iter().map(|request| request.body.to_string()).collect();
    DOCUMENTS.iter().filter(|(_, text)| sent.concat().contains(text.lines().last().unwrap())).count()
}

#[test]
fn ingest_writes_only_what_changed() {
    let site = Site::with_documents();
    assert_mentions(&site.run(&["ingest", "docs"]), &["4 documents written"]);
    site.write("docs/leave.md", DOCUMENTS[0].1);
    site.write("docs/shed.md", "The bicycle shed code is 9034.");
    std::fs::remove_file(site.path("docs/canteen.md")).unwrap();
    assert_mentions(&site.run(&["ingest", "docs"]), &["1 document written, 1 removed; 2 files unchanged"]);
    assert_eq!(site.documents(), ["annual.md", "leave.md", "shed.md"]);
    assert_eq!(column(&site.json(&["search", "shed code"]), "text"), ["The bicycle shed code is 9034."]);
}

#[test]
fn files_with_the_same_name_in_two_folders_are_both_kept() {
    let site = Site::empty();
    site.write("kitchen/notes.md", "The soup is lentil.");
    site.write("yard/notes.md", "The shed is locked.");
    site.run(&["ingest", "kitchen", "yard"]);
    for (query, text) in [("soup", "The soup is lentil."), ("shed", "The shed is locked.")] {
        assert_eq!(column(&site.json(&["search", query]), "text"), [text]);
    }
}

#[test]
fn search_reads_chinese_codes_and_text_that_looks_like_syntax() {
    let site = Site::with_documents();
    site.write("docs/jam.md", "ERR-4012 means a paper jam.");
    site.write("docs/toner.md", "ERR-4013 means no toner.");
    site.run(&["ingest", "docs"]);
    for (query, best) in
        [("带薪年假", "annual.md"), ("err-4013", "toner.md"), ("-soup AND (\"title:* ^2", "canteen.md")]
    {
        assert_eq!(column(&site.json(&["search", query, "--top-k", "1"]), "document"), [best]);
    }
    assert_eq!(site.json(&["search", ""]), json!([]));
    assert_mentions(&site.run(&["search", "soup"]), &["Canteen (canteen.md)", "lentil soup"]);
}

#[test]
fn list_and_remove_manage_documents_and_knowledge_bases() {
    let site = Site::with_documents();
    site.run(&["ingest", "docs"]);
    site.run(&["ingest", "docs/shed.md", "--knowledge", "yard"]);
    assert_mentions(&site.run(&["list"]), &["default\t4 documents", "yard\t1 document\n"]);

    assert_mentions(&site.fail(&["remove", "shed.md", "absent.md"]), &["absent.md", "nothing was removed"]);
    site.run(&["remove", "shed.md", "annual.md"]);
    assert_eq!(site.documents(), ["canteen.md", "leave.md"]);
    assert_eq!(site.json(&["search", "shed"]), json!([]));
    assert_eq!(column(&site.json(&["search", "shed", "--knowledge", "yard"]), "document"), ["shed.md"]);

    site.run(&["remove", "--knowledge", "yard", "--all"]);
    assert_eq!(site.json(&["list"]), json!([{"knowledge": "default", "documents": 2}]));
}

#[test]
fn a_mistyped_path_store_or_knowledge_base_is_an_error_and_not_an_empty_result() {
    let site = Site::with_documents();
    assert_mentions(&site.fail(&["search", "soup"]), &["no store", "ragsplice ingest"]);
    assert_mentions(&site.fail(&["ingest", "dcos"]), &["dcos"]);
    site.run(&["ingest", "docs"]);
    assert_mentions(&site.fail(&["search", "soup", "--knowledge", "defualt"]), &["defualt", "default"]);
}

#[test]
fn a_store_in_a_newer_format_is_refused_and_left_as_it_is() {
    let site = Site::with_documents();
    site.run(&["ingest", "docs"]);
    let record = site.path("data/record.sqlite");
    rusqlite::Connection::open(&record).unwrap().pragma_update(None, "user_version", 999).unwrap();
    let before = std::fs::read(&record).unwrap();
    for command in [["ingest", "docs"], ["search", "soup"]] {
        assert_mentions(&site.fail(&command), &["format version 999", "upgrade"]);
    }
    assert!(std::fs::read(&record).unwrap() == before);
}

#[test]
fn pdf_and_office_files_are_found_with_their_pages() {
    let site = Site::empty();
    let files = [
        ("cafe.pdf", "Tea costs", json!(3)),
        ("cafe.pptx", "Prices rise in May", json!(2)),
        ("cafe.docx", "Keys go in the safe", json!(null)),
        ("cafe.xlsx", "Tax: 19%", json!(null)),
    ];
    files.iter().for_each(|(name, ..)| site.write(&format!("docs/{name}"), fixture(name)));
    site.run(&["ingest", "docs"]);
    for (name, text, page) in files {
        let best = &site.json(&["search", text])[0];
        assert_eq!((&best["document"], &best["page"]), (&json!(name), &page));
        assert_mentions(best["text"].as_str().unwrap(), &[text]);
    }
    assert_mentions(&site.run(&["search", "Tea costs"]), &["(cafe.pdf, p. 3)"]);
}

#[test]
fn unreadable_files_are_named_with_their_cause_and_stop_nothing() {
    let site = Site::with_documents();
    let unreadable = [
        ("a.pdf", fixture("encrypted.pdf"), "encrypted"),
        ("b.pdf", fixture("cafe.pdf")[..500].to_vec(), "broken"),
        ("c.docx", fixture("cafe.docx")[..2000].to_vec(), "broken"),
        ("d.txt", fixture("cafe.xlsx"), "binary"),
    ];
    unreadable.iter().for_each(|(name, bytes, _)| site.write(&format!("docs/{name}"), bytes));
    let complaints = site.spawn(&["ingest", "docs"]).ended_with(true).stderr();
    for (name, _, cause) in unreadable {
        assert!(complaints.lines().any(|line| line.contains(name) && line.contains(cause)), "{name}: {complaints}");
    }
    assert_eq!(site.documents().len(), DOCUMENTS.len());
    assert_mentions(&site.fail(&["ingest", "docs/a.pdf"]), &["nothing could be read"]);
}

#[test]
fn another_embedding_model_embeds_again_from_the_record_and_never_meets_the_old_vectors() {
    let site = Site::with_documents();
    // To the second model, the first one's vector of `shed.md` means parental leave.
    let [(first, first_settings), (second, second_settings)] = [embedder("first", 0), embedder("second", 1)];
    site.configure(&first_settings);
    site.run(&["ingest", "docs"]);
    assert_eq!(relevant(&site, PARAPHRASE), ["leave.md"]);
    first.script([]);
    site.run(&["ingest", "docs"]);
    assert_eq!(embedded(&first), 0, "nothing has changed");

    site.configure(&second_settings);
    assert!(!relevant(&site, PARAPHRASE).contains(&"shed.md".into()));
    std::fs::remove_dir_all(site.path("docs")).unwrap();
    site.write("other/note.md", "A note.");
    site.run(&["ingest", "other"]);
    assert_eq!(embedded(&second), DOCUMENTS.len());
    assert_eq!(relevant(&site, PARAPHRASE), ["leave.md"]);
}

#[test]
fn documents_ingested_while_the_embedder_is_down_are_kept_and_embedded_later() {
    let (site, (embedder, settings)) = (Site::with_documents(), embedder("plain", 0));
    site.configure(&settings);
    embedder.fail_with(refusal(503, "loading"));
    assert_mentions(&site.fail(&["ingest", "docs"]), &["found by keyword", "loading"]);
    assert_eq!(relevant(&site, "lentil soup"), ["canteen.md"]);
    embedder.recover();
    site.run(&["ingest", "docs"]);
    assert_eq!(relevant(&site, PARAPHRASE), ["leave.md"]);
}
