//! A document goes only when it is removed, or its file is known to be gone.

use std::fs;

use crate::harness::{Rig, Site, assert_lacks, assert_mentions};

#[test]
fn a_namesake_never_replaces_a_document_whose_folder_is_missing_but_a_moved_file_does() {
    let site = Site::empty();
    site.write("acme/contract.md", "Acme pays in ninety days.");
    site.write("globex/contract.md", "Globex pays in ten days.");
    site.run(&["ingest", "acme"]);
    fs::rename(site.path("acme"), site.path("moved")).unwrap();
    assert_mentions(&site.run(&["ingest", "globex"]), &["1 document written, 0 removed"]);
    assert_eq!(site.documents(), ["contract.md", "contract.md (2)"]);
    assert_mentions(&site.run(&["ingest", "moved"]), &["1 document written, 1 removed"]);
    assert_eq!(site.documents(), ["contract.md", "contract.md (2)"]);
}

#[test]
fn an_upload_leaves_the_documents_of_a_missing_folder_alone() {
    let rig = Rig::new("");
    fs::rename(rig.site.path("docs"), rig.site.path("away")).unwrap();
    rig.proxy.settled(&rig.proxy.attach("leave.md", "The glaze rests overnight."));
    assert_eq!([rig.proxy.find("parental"), rig.proxy.find("glaze")], [["leave.md"], ["leave.md (2)"]]);
}

#[test]
fn a_folder_that_is_no_longer_watched_is_named_with_the_command_that_removes_it() {
    let site = Site::with_documents();
    site.write("docs/kept/rota.md", "The rota.");
    site.write("notes/a.md", "Ingested on purpose.");
    site.run(&["ingest", "notes"]);
    let Rig { site, .. } = Rig::at(site, "");
    let rig = Rig::at(site, "knowledge.default.paths = ['docs/kept']");
    let folder = rig.site.path("docs").display().to_string();
    let advice = format!("ragsplice remove --knowledge 'default' --path '{folder}'");
    let mut doctor = rig.site.spawn(&["doctor"]);
    doctor.wait();
    for said in [rig.proxy.process.stderr(), doctor.stdout()] {
        assert_mentions(&said, &[&format!("{folder} is no longer watched, but 4 of its files"), &advice]);
        assert_lacks(&said, &["notes"]);
    }
    assert_eq!(rig.site.run(&["remove", "--path", "docs"]), "removed 4 documents\n");
    assert_eq!(rig.site.documents(), ["a.md", "kept/rota.md"]);
    assert_mentions(&rig.site.fail(&["remove", "--path", "docs"]), &["has never been filled from"]);
}
