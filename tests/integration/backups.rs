//! `backup` and `restore`, copies that are put back by hand, and records that are damaged.

use std::fs;

use crate::harness::{
    Site, assert_mentions, eventually,
    services::{PARAPHRASE, embedder, rig_with_embedder},
};

#[test]
fn a_running_server_follows_a_restore_without_embedding_again() {
    let (rig, embedder) = rig_with_embedder("");
    let kept = rig.proxy.attach("fares.md", "The ferry fare is 12 pounds.");
    rig.proxy.settled(&kept);
    rig.site.run(&["backup", "monday"]);
    assert_mentions(&rig.site.fail(&["backup", "monday"]), &["exists"]);
    rig.site.run(&["remove", "fares.md"]);
    rig.proxy.settled(&rig.proxy.attach("price.md", "The ferry fare is 99 pounds."));
    assert_eq!(rig.proxy.find("ferry fare")[0], "price.md");

    embedder.script([]);
    assert_mentions(&rig.site.run(&["restore", "monday"]), &["restored 5 documents", "before-restore.sqlite"]);
    eventually("the backup's document is found", || {
        rig.proxy.find("ferry fare").first().is_some_and(|best| best == "fares.md")
    });
    eventually("the vectors are in", || rig.look_up(PARAPHRASE).documents() == ["leave.md"]);
    assert!(embedder.requests().iter().all(|request| !request.body.to_string().contains("17 weeks")));
    assert_eq!(rig.proxy.get(&kept).ok()["status"], "completed");

    rig.site.run(&["restore", "data/before-restore.sqlite"]);
    assert!(rig.site.documents().contains(&"price.md".into()));
}

#[test]
fn no_index_is_trusted_after_another_history_has_been_copied_over_the_record() {
    let (site, (_embedder, embedding)) = (Site::empty(), embedder("plain", 0));
    site.configure(&embedding);
    let add = |name: &str, text: &str| {
        site.write(name, text);
        site.run(&["ingest", name]);
    };
    let put_back = |backup: &str| {
        ["", "-wal", "-shm"].iter().for_each(|end| _ = fs::remove_file(site.path(&format!("data/record.sqlite{end}"))));
        fs::copy(site.path(backup), site.path("data/record.sqlite")).unwrap();
    };
    add("shed.md", "The bicycle shed.");
    site.run(&["backup", "monday"]);
    add("leave.md", "Parental leave.");
    site.run(&["backup", "tuesday"]);
    put_back("monday");
    add("soup.md", "Lentil soup.");
    put_back("tuesday");
    for query in ["parental", PARAPHRASE] {
        assert_eq!(site.json(&["search", query, "--gate"])[0]["document"], "leave.md", "{query}");
    }
    assert_eq!(site.json(&["search", "lentil", "--gate"]), serde_json::json!([]));
}

#[test]
fn an_empty_or_missing_record_is_refused_until_a_backup_is_restored() {
    let site = Site::with_documents();
    site.run(&["ingest", "docs"]);
    site.run(&["backup", "good"]);
    let record = site.path("data/record.sqlite");
    for (harm, cause) in
        [(&(|| fs::write(&record, "")) as &dyn Fn() -> _, "is empty"), (&|| fs::remove_file(&record), "is gone")]
    {
        harm().unwrap();
        assert_mentions(&site.fail(&["serve", "--upstream", "http://127.0.0.1:1"]), &[cause, "ragsplice restore"]);
        site.run(&["restore", "good"]);
        assert_eq!(site.json(&["search", "parental"])[0]["document"], "leave.md");
    }
    site.write("bad", "not a backup");
    assert_mentions(&site.fail(&["restore", "bad"]), &["no sound backup", "nothing was changed"]);
    assert_eq!(site.documents().len(), 4);
}

#[test]
fn a_record_with_damaged_pages_is_never_ready_and_is_not_backed_up() {
    let site = Site::empty();
    site.write("long.md", "A line about kilns.\n\n".repeat(20_000));
    site.run(&["ingest", "long.md"]);
    site.run(&["backup", "copy"]);
    let mut bytes = fs::read(site.path("copy")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 20_000].fill(0xff);
    site.write("other/record.sqlite", bytes);
    let arguments = ["serve", "--listen", "127.0.0.1:0", "--upstream", "http://127.0.0.1:1", "--data-dir", "other"];
    let proxy = crate::harness::Proxy::of(site.spawn(&arguments));
    eventually("the damage is found", || {
        let answer = proxy.get("/readyz");
        assert_eq!(answer.status, 503);
        answer.text.contains("damaged")
    });
    assert_ne!(proxy.health("record"), "up");
    assert_mentions(&site.fail(&["backup", "second", "--data-dir", "other"]), &["damaged"]);
}
