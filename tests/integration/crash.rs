//! The process is killed at random points, and nothing that it acknowledged is lost.

use std::{
    collections::BTreeMap,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::harness::{Rig, Site, column, eventually, postgres::Server, services};

/// More than one commit's worth, with fewer passages than `search` can show.
const FILES: usize = 300;
const SECTIONS: usize = 3;
const ROUNDS: usize = 8;

fn document(file: usize, revision: usize) -> String {
    (0..SECTIONS).map(|part| format!("# Part {part}\n\nParental rule {file}, revision {revision}\n\n")).collect()
}

/// The revision of each document that `query` finds. Each must be whole, and of one revision.
fn revisions(site: &Site, query: &str) -> BTreeMap<String, usize> {
    let mut found = BTreeMap::<_, Vec<usize>>::new();
    for passage in site.json(&["search", query, "--top-k", "1000"]).as_array().unwrap() {
        let revision = passage["text"].as_str().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        found.entry(passage["document"].as_str().unwrap().to_owned()).or_default().push(revision);
    }
    assert!(found.iter().all(|(_, parts)| *parts == [parts[0]; SECTIONS]), "a document is torn: {found:?}");
    found.into_iter().map(|(name, parts)| (name, parts[0])).collect()
}

#[test]
fn an_ingest_killed_anywhere_leaves_whole_documents_and_indexes_that_agree() {
    kill_ingests("");
}

#[test]
fn files_that_were_attached_before_a_kill_are_read_after_the_restart() {
    kill_servers("");
}

#[test]
fn and_both_hold_on_postgresql() {
    let server = Server::start();
    kill_ingests(&server.settings());
    kill_servers(&server.settings());
}

fn kill_ingests(database: &str) {
    let (site, (_embedder, settings)) = (Site::empty(), services::embedder("plain", 0));
    site.configure(&(settings + database));
    std::fs::create_dir(site.path("nothing")).unwrap();
    let write_all = |revision| (0..FILES).for_each(|n| site.write(&format!("docs/{n}.md"), document(n, revision)));
    write_all(0);
    let started = Instant::now();
    site.run(&["ingest", "docs"]);
    let (whole_run, mut acknowledged) = (started.elapsed(), revisions(&site, "revision"));

    let mut random = fastrand::Rng::with_seed(1);
    for round in 1..=ROUNDS {
        write_all(round);
        let mut ingest = site.spawn(&["ingest", "docs"]);
        // Each round takes its own slice of the run, so that reading, indexing and embedding are all hit.
        sleep(whole_run.mul_f64((round as f64 - random.f64()) / ROUNDS as f64));
        ingest.child.kill().unwrap();
        ingest.wait();
        if ingest.stdout().contains("documents written") {
            acknowledged.values_mut().for_each(|revision| *revision = round);
        }

        // This restart reads no file, so it can only recover from the record.
        site.run(&["ingest", "nothing"]);
        let by_keyword = revisions(&site, "revision");
        assert!(by_keyword.keys().eq(acknowledged.keys()) && by_keyword.keys().eq(&site.documents()));
        assert!(
            by_keyword.iter().all(|(name, revision)| *revision >= acknowledged[name]),
            "round {round} lost an edit"
        );
        assert_eq!(revisions(&site, services::PARAPHRASE), by_keyword, "the vector index, in round {round}");
        let keyword_index = tantivy::Index::open_in_dir(site.path("data/keyword-4")).unwrap();
        assert_eq!(keyword_index.reader().unwrap().searcher().num_docs(), (FILES * SECTIONS) as u64);
        acknowledged = by_keyword;
    }
    site.run(&["ingest", "docs"]);
    assert!(revisions(&site, "revision").into_values().eq([ROUNDS; FILES]));
}

fn kill_servers(database: &str) {
    let (mut rig, mut random) = (Rig::at(Site::empty(), database), fastrand::Rng::with_seed(1));
    for file in 0..ROUNDS {
        rig.proxy.attach(&format!("{file}.md"), document(file, 0));
        sleep(Duration::from_millis(random.u64(..300)));
        rig.proxy.process.child.kill().unwrap();
        rig.proxy = rig.site.serve(&[]);
    }
    let statuses = || column(&rig.proxy.get("/v1/vector_stores/default/files").ok()["data"], "status");
    eventually("every file is read", || statuses() == ["completed"; ROUNDS]);
    assert_eq!(revisions(&rig.site, "revision").len(), ROUNDS);
}
