//! What both back ends must do. Each check gets a way to open one new record, as often as it likes.

use std::{collections::BTreeSet, thread};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{BASES, NAMES, change, database, open, postgres::Server, table};
use crate::index::{Document, Edit, Full, Gap, Hits, NewUpload, Origin, Passage, Quota, Record, Span, Store};

type Open<'a> = &'a (dyn Fn() -> Record + Sync);

const CHECKS: [fn(Open); 7] = [
    namesakes_are_numbered_and_vectors_go_with_their_last_passage,
    a_follower_misses_nothing_that_threads_add_side_by_side,
    a_job_has_one_holder_at_a_time,
    lists_are_in_the_order_of_their_bytes_and_quotas_hold,
    a_failed_write_leaves_nothing,
    small_things_come_back_as_they_were_stored,
    a_restore_gives_back_what_was_backed_up,
];

#[test]
fn sqlite_keeps_the_contract() {
    for check in CHECKS {
        let folder = tempfile::tempdir().unwrap();
        drop(open(&folder.path().join("record")));
        check(&|| open(&folder.path().join("record")));
    }
}

#[test]
fn postgresql_keeps_the_contract() {
    let server = Server::start();
    for check in CHECKS {
        let url = server.new_database();
        check(&|| connect(&url));
    }
}

#[test]
fn the_same_random_writes_leave_both_alike_and_so_does_a_copy() {
    let server = Server::start();
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let (sqlite, postgres) = (open(&folder.path().join("record")), connect(&server.new_database()));
        let mut randoms = [(); 2].map(|()| Rng::with_seed(seed));
        for step in 0..80 {
            [&sqlite, &postgres].into_iter().zip(&mut randoms).for_each(|(record, random)| change(record, random));
            assert!(step % 8 != 7 || held(&sqlite) == held(&postgres), "seed {seed}, step {step}");
        }
        let copy = connect(&server.new_database());
        copy.restore(&sqlite).unwrap();
        assert!(held(&copy) == held(&sqlite), "seed {seed}");
    }
}

#[test]
fn instances_that_start_at_once_make_one_schema_and_a_newer_one_is_refused() {
    let server = Server::start();
    let url = server.new_database();
    let ids: BTreeSet<_> = thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| connect(&url).id().to_owned())).map(|thread| thread.join().unwrap()).into()
    });
    assert_eq!(ids.len(), 1);
    connect(&url).settings.set("format", "99").unwrap();
    assert!(Store::open_database(&database(Some(url))).unwrap_err().to_string().contains("format version 99"));
}

fn connect(url: &str) -> Record {
    Store::open_database(&database(Some(url.into()))).unwrap().unwrap()
}

/// All that a record holds, as its own methods give it, without ids and times.
fn held(record: &Record) -> Value {
    let span = Span { limit: 100, ..Span::default() };
    let base = |name: &str| {
        let documents = record.documents.all(name).unwrap();
        let passages =
            |id| Vec::from_iter(record.passages.of(id, u32::MAX).unwrap().into_iter().map(|it| (it.hash, it.passage)));
        let attached = record.attachments.page(name, &span, None, None).unwrap().into_iter();
        json!([
            documents.iter().map(|document| json!([document, passages(document.id)])).collect::<Value>(),
            attached.map(|it| json!([it.file, it.attributes, it.status])).collect::<Value>(),
            record
                .attachments
                .tally(name, None)
                .unwrap()
                .iter()
                .map(|it| json!([it.status, it.files, it.bytes]))
                .collect::<Value>(),
            record
                .origins
                .under(name, "")
                .unwrap()
                .into_iter()
                .map(|(origin, _)| origin.location)
                .collect::<BTreeSet<_>>(),
        ])
    };
    let files = record.files.page(&span, None, None).unwrap().into_iter();
    let files =
        files.map(|it| json!([it.id, record.files.part(&it.id, 0).unwrap(), BTreeSet::from_iter(it.knowledge)]));
    json!([BASES.map(base), files.collect::<Value>(), record.knowledge.descriptions().unwrap()])
}

fn put(location: &str, name: &str, passages: usize) -> Edit {
    let origin = Origin { knowledge: "mill".into(), location: location.into(), name: name.into() };
    let passages = vec![Passage { text: "17 weeks".into(), ..Passage::default() }; passages];
    Edit::Put {
        origin,
        revision: "r".into(),
        document: Document { name: name.into(), passages, ..Document::default() }.into(),
    }
}

fn namesakes_are_numbered_and_vectors_go_with_their_last_passage(open: Open) {
    let record = open();
    (1..=11).for_each(|copy| _ = record.origins.apply(&[put(&format!("x/{copy}"), "leave", 1)]).unwrap());
    assert_eq!(record.documents.get("mill", "leave (11)").unwrap().unwrap().origin, "x/11");
    let hash = record.passages.get([1]).unwrap().remove(0).unwrap().hash;
    record.vectors.add("space", &[(hash, vec![1.0, -0.5]), (hash, vec![1.0, -0.5])]).unwrap();
    assert_eq!(record.vectors.of("space", &[99, 2]).unwrap(), [None, Some(vec![1.0, -0.5])]);
    record.origins.relocate("mill", "x/1", "x/2").unwrap();
    record.origins.relocate("mill", "x/3", "x/3/moved").unwrap();
    let origins = record.origins.under("mill", "x").unwrap();
    assert!(["x/1", "x/3/moved"].iter().all(|place| origins.iter().any(|(origin, _)| origin.location == *place)));
    for (left, (origin, _)) in (0..11).rev().zip(origins) {
        record.origins.apply(&[Edit::Remove(origin)]).unwrap();
        record.vectors.prune().unwrap();
        assert_eq!(record.vectors.get("space", [hash]).unwrap()[0].is_some(), left > 0);
    }
}

/// A long write that began first must not commit behind a follower's back.
fn a_follower_misses_nothing_that_threads_add_side_by_side(open: Open) {
    let (follower, mut position, mut seen) = (open(), 0, Vec::new());
    thread::scope(|scope| {
        let write = |worker: usize| {
            let record = open();
            (0..12).for_each(|n| {
                _ = record.origins.apply(&[put("/", &format!("{worker} {n}"), [1, 200, 7][worker])]).unwrap()
            });
        };
        let workers = [0, 1, 2].map(|worker| scope.spawn(move || write(worker)));
        loop {
            let is_over = workers.iter().all(|worker| worker.is_finished());
            while let Some(change) = follower.log.changes_after(position, 50).unwrap() {
                seen.extend(change.added.iter().map(|passage| (passage.id, passage.document)));
                position = change.position;
            }
            if is_over {
                break;
            }
            thread::yield_now();
        }
    });
    assert!(seen.iter().map(|(id, _)| *id).eq(1..=12 * 208));
    assert!(seen.is_sorted_by_key(|(_, document)| *document), "a document's passages have consecutive ids");
}

fn a_job_has_one_holder_at_a_time(open: Open) {
    let (one, other) = (open(), open());
    let claim = one.claim("kiln").unwrap().unwrap();
    assert!(claim.is_held() && one.claim("kiln").unwrap().is_none() && other.claim("kiln").unwrap().is_none());
    assert!(other.claim("shed").unwrap().is_some());
    drop(claim);
    let is_free = |_| {
        thread::sleep(std::time::Duration::from_millis(10));
        other.claim("kiln").unwrap().is_some()
    };
    assert!((0..4000).any(is_free));
}

fn lists_are_in_the_order_of_their_bytes_and_quotas_hold(open: Open) {
    let (record, names) = (open(), ["B", "Z", "a", "é", "年"].map(String::from));
    names.iter().rev().for_each(|name| record.knowledge.create(name).unwrap());
    let page =
        |span, among| Vec::from_iter(record.knowledge.page(&span, among).unwrap().into_iter().map(|base| base.name));
    assert_eq!(page(Span { limit: 9, ..Span::default() }, None), names);
    assert_eq!(page(Span { limit: 2, is_falling: true, below: Some("年".into()), above: None }, None), ["é", "a"]);
    assert_eq!(page(Span { limit: 9, ..Span::default() }, Some(&names[1..3])), names[1..3]);

    let add = |id, owner, quota| {
        record.files.add(NewUpload { id, owner, content: &[7; 300_000], ..NewUpload::default() }, quota)
    };
    let quota = Quota { own: Some(500_000), all: Some(700_000) };
    let outcomes = [("1", "a"), ("2", "a"), ("3", "b"), ("4", "c")].map(|(id, owner)| add(id, owner, quota).unwrap());
    assert_eq!(outcomes, [Ok(()), Err(Full::Own(500_000)), Ok(()), Err(Full::All(700_000))]);
    assert_eq!((0..).map_while(|part| record.files.part("3", part).unwrap()).flatten().count(), 300_000);
    let span = Span { limit: 9, ..Span::default() };
    assert_eq!(record.files.page(&span, Some(""), Some(("b", &[]))).unwrap().len(), 1);
}

fn a_failed_write_leaves_nothing(open: Open) {
    let record = open();
    let failed = record.database.write(|db| {
        db.execute("INSERT INTO knowledge (name) VALUES ('mill')", &[])?;
        db.execute("INSERT INTO knowledge (name) VALUES ('mill')", &[])
    });
    assert!(failed.is_err() && record.knowledge.all().unwrap().is_empty());
    record.knowledge.create("mill").unwrap();
}

fn small_things_come_back_as_they_were_stored(open: Open) {
    let record = open();
    ["a/1", "a/1", "a/2", "b"]
        .iter()
        .zip(NAMES.iter().cycle())
        .for_each(|(key, value)| record.settings.set(key, value).unwrap());
    assert_eq!(record.settings.under("a/").unwrap(), [("1".into(), "shed".into()), ("2".into(), "soup".into())]);
    assert_eq!(record.settings.link_secret().unwrap(), open().settings.link_secret().unwrap());
    assert!(record.documents.get("mill", "a\0b'; --").unwrap().is_none());

    let hits = [Hits { passages: 2, used: 1, recent_passages: 2.0, recent_used: 1.0, ..Hits::default() }];
    record.hits.add(&hits).unwrap();
    assert_eq!(record.hits.add(&hits).unwrap(), open().hits.all().unwrap());
    assert_eq!(record.hits.all().unwrap()[0].passages, 4);

    let gap = |expires_at| Gap {
        question: "Why?".into(),
        outcome: "partial".into(),
        model: "m".into(),
        knowledge: vec!["mill".into()],
        asked_at: 1,
        expires_at,
    };
    record.gaps.add(&[gap(5), gap(9)]).unwrap();
    record.gaps.expire(5).unwrap();
    assert_eq!(json!(record.gaps.current(0).unwrap()), json!([gap(9)]));
}

fn a_restore_gives_back_what_was_backed_up(open: Open) {
    let (record, folder, mut random) = (open(), tempfile::tempdir().unwrap(), Rng::with_seed(1));
    (0..30).for_each(|_| change(&record, &mut random));
    record.vectors.add(&format!("{}_model", record.id()), &[([1; 16], vec![1.0])]).unwrap();
    let (before, file) = (held(&record), folder.path().join("backup"));
    record.back_up(&file).unwrap();
    (0..30).for_each(|_| change(&record, &mut random));
    record.vectors.prune().unwrap();
    assert!(held(&record) != before);
    record.restore(&super::open(&file)).unwrap();
    assert!(held(&record) == before);
    assert_eq!(table(&record, "SELECT space FROM vectors"), [[format!("{}_model", record.id()).into()]]);
}
