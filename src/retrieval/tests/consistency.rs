//! Random histories, run against the real store and against a plain map.

use std::collections::BTreeMap;

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use super::{KNOWLEDGE, Library};
use crate::{
    engine::Engine,
    index::{
        record::tests::{database, postgres::Server},
        vector::Scope,
    },
};

/// File names, each with the texts of its passages.
type Model = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone)]
enum Step {
    /// Adds or replaces.
    Write {
        file: u8,
        sections: Vec<u8>,
    },
    Delete {
        file: u8,
    },
    Rename {
        from: u8,
        to: u8,
    },
    /// Brings the record and the keyword index up to date, and leaves the vectors behind.
    Sync,
    Check,
    Reopen,
    LoseIndexes,
}

fn step() -> impl Strategy<Value = Step> {
    let file = || 0..4u8;
    prop_oneof![
        5 => (file(), prop_oneof![vec(0..6u8, 1..4), vec(0..99u8, 30..70)])
            .prop_map(|(file, sections)| Step::Write { file, sections }),
        2 => file().prop_map(|file| Step::Delete { file }),
        1 => (file(), file()).prop_map(|(from, to)| Step::Rename { from, to }),
        3 => Just(Step::Sync),
        2 => Just(Step::Check),
        2 => Just(Step::Reopen),
        1 => Just(Step::LoseIndexes),
    ]
}

async fn replay(steps: Vec<Step>, database_url: Option<String>) {
    let mut library = Library::new(|config| config.database = database(database_url)).await;
    let mut model = Model::new();
    let name = |file: u8| format!("{file}.md");
    for step in steps.into_iter().chain([Step::Check]) {
        match step {
            Step::Write { file, sections } => {
                let texts: Vec<_> = sections.iter().map(|n| format!("Everywhere word{n}.")).collect();
                let sections = texts.iter().enumerate().map(|(n, text)| format!("## Part {n}\n{text}\n"));
                std::fs::write(library.path(&name(file)), format!("# Title\n{}", String::from_iter(sections))).unwrap();
                model.insert(name(file), texts);
            }
            Step::Delete { file } => {
                if model.remove(&name(file)).is_some() {
                    std::fs::remove_file(library.path(&name(file))).unwrap();
                }
            }
            Step::Rename { from, to } => {
                if let Some(texts) = model.remove(&name(from)) {
                    std::fs::rename(library.path(&name(from)), library.path(&name(to))).unwrap();
                    model.insert(name(to), texts);
                }
            }
            Step::Sync => library.sync().await,
            Step::Check => check(&library, &model).await,
            Step::Reopen | Step::LoseIndexes => {
                if matches!(step, Step::LoseIndexes) {
                    let entries = library.config.data_dir.read_dir().unwrap().map(|entry| entry.unwrap().path());
                    entries.filter(|path| path.is_dir()).for_each(|index| std::fs::remove_dir_all(index).unwrap());
                }
                library.engine = Engine::open(&library.config).await.unwrap();
            }
        }
    }
}

async fn check(library: &Library, model: &Model) {
    library.sync().await;
    library.engine.catch_up().await.unwrap();
    let store = library.engine.store();
    let (mut recorded, mut ids) = (Model::new(), Vec::new());
    for document in store.record.documents.all(KNOWLEDGE).unwrap() {
        let passages = store.record.passages.of(document.id, u32::MAX).unwrap();
        ids.extend(passages.iter().map(|stored| stored.id));
        recorded.insert(document.name, passages.into_iter().map(|stored| stored.passage.text).collect());
    }
    assert_eq!(&recorded, model);

    ids.sort_unstable();
    let scope = Scope { knowledge: vec![KNOWLEDGE.into()], documents: None };
    let matches =
        store.keyword.search(&crate::index::analysis::query_terms("everywhere", &[], 1), &scope, 1000).unwrap();
    let mut by_keyword: Vec<_> = matches.passages.into_iter().map(|(id, _)| id).collect();
    by_keyword.sort_unstable();
    assert_eq!(by_keyword, ids, "the keyword index");
    assert_eq!(library.engine.retriever.vectors.as_ref().unwrap().indexed_passages().await, ids, "the vector index");
    // The same query each time, so a stale cache would show.
    assert_eq!(library.search("everywhere", |query| query.lookup.limit = 400).await.sources.len(), ids.len());
}

fn run(cases: u32, database_url: impl Fn() -> Option<String>) {
    let config =
        ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() };
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let case = |steps| {
        runtime().block_on(replay(steps, database_url()));
        Ok(())
    };
    TestRunner::new(config).run(&vec(step(), 1..20), case).unwrap();
}

#[test]
fn the_record_and_both_indexes_follow_any_history_of_the_files() {
    run(24, || None);
}

#[test]
fn and_so_they_do_on_postgresql() {
    let server = Server::start();
    run(12, || Some(server.new_database()));
}
