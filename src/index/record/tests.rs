//! The record's older format, and copying it to a replica.

use std::path::Path;

use fastrand::Rng;
use rusqlite::{Connection, types::Value};
use serde_json::json;

use super::{Edit, MIGRATIONS, Origin, Record, rows};
use crate::index::{Attributes, Document, Passage};

const BASES: [&str; 2] = ["mill", "yard"];
/// The first two are also ids of uploads.
const LOCATIONS: [&str; 3] = ["file-a", "file-b", "notes"];
const NAMES: [&str; 3] = ["leave", "shed", "soup"];

/// All that a search on a replica reads.
const COPIED: [&str; 5] = [
    "SELECT * FROM passages ORDER BY id",
    "SELECT * FROM changes ORDER BY position",
    "SELECT name, description FROM knowledge ORDER BY name",
    "SELECT d.id, d.knowledge, d.name, d.title, d.title_key, d.uri, d.attributes, o.location
     FROM documents d JOIN origins o ON o.id = d.origin ORDER BY d.id",
    "SELECT a.knowledge, a.file, a.attributes, f.filename FROM attachments a JOIN files f ON f.id = a.file
     ORDER BY a.knowledge, a.file",
];

const FORMAT_1_ROWS: &str = r#"
    INSERT INTO settings VALUES ('id', 'c0ffee');
    INSERT INTO knowledge VALUES ('mill', '{"team":"hr"}', 1700000000);
    INSERT INTO files VALUES ('file-a', 'leave.md', 'assistants', 1700000001, CAST('17 weeks' AS BLOB));
    INSERT INTO attachments (knowledge, file, attributes, status) VALUES ('mill', 'file-a', '{"year":1}', 'completed');
    INSERT INTO origins (id, knowledge, location, name, hash) VALUES (3, 'mill', 'file-a', 'leave.md', 'abc');
    INSERT INTO documents
        VALUES (5, 3, 'mill', 'leave.md', 'leave.md', zeroblob(16), 'abc', 'Leave', 'leave ', NULL, '{}');
    INSERT INTO passages VALUES (7, 5, zeroblob(16), 0, 2, '["Length"]', '[]', '17 weeks');
    INSERT INTO vectors VALUES ('space', zeroblob(16), x'0000803f');
    INSERT INTO changes VALUES (9, 1, 7, 7);
    PRAGMA user_version = 1;
"#;

#[test]
fn a_record_of_format_1_opens_whole_as_format_2_and_can_be_copied() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("record");
    Connection::open(&path).unwrap().execute_batch(&[MIGRATIONS[0], FORMAT_1_ROWS].concat()).unwrap();
    // The second opening finds it migrated.
    drop(Record::open(&path).unwrap());
    let record = Record::open(&path).unwrap();
    assert_eq!(table(&record, "PRAGMA user_version"), [[Value::Integer(2)]]);
    assert_eq!((record.id(), record.head().unwrap(), record.cursor().unwrap()), ("c0ffee", 9, None));

    let base = record.knowledge_base("mill").unwrap().unwrap();
    assert_eq!((json!(base.metadata), base.description.as_str(), base.documents), (json!({"team": "hr"}), "", 1));
    let upload = record.upload("file-a").unwrap().unwrap();
    assert_eq!((upload.filename.as_str(), upload.owner.as_str()), ("leave.md", ""));
    assert_eq!(record.upload_content("file-a").unwrap().unwrap(), b"17 weeks");
    let document = record.document("mill", "leave.md").unwrap().unwrap();
    assert_eq!((document.id, json!(document.attributes)), (5, json!({"year": 1})));
    let stored = record.passages([7]).unwrap().remove(0).unwrap();
    assert_eq!((stored.passage.text.as_str(), stored.passage.page), ("17 weeks", Some(2)));
    assert_eq!(record.vectors("space", [stored.hash]).unwrap(), [Some(vec![1.0_f32])]);
    assert!(record.hits().unwrap().is_empty());

    let replica = replica_of(&record, &folder.path().join("copy"));
    assert_catches_up(&replica, &record, "after the migration");
}

#[test]
fn a_replica_ends_equal_to_its_writer_whenever_it_reads_its_pages() {
    let mut short_pages = 0;
    for seed in 0..12 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let writer = open(&folder.path().join("record"));
        writer.begin_epoch().unwrap();
        let [eager, idle] = ["eager", "idle"].map(|name| replica_of(&writer, &folder.path().join(name)));
        for _ in 0..60 {
            change(&writer, &mut random);
            if random.u8(..6) == 0 {
                short_pages += usize::from(!follow(&eager, &writer, || change(&writer, &mut random)));
            }
        }
        for replica in [&eager, &idle] {
            assert_catches_up(replica, &writer, &format!("seed {seed}"));
        }
    }
    assert!(short_pages > 0, "no page ended before the log did");
}

/// Without the wait for the disk, which would be most of these tests' time.
fn open(path: &Path) -> Record {
    let record = Record::open(path).unwrap();
    record.writer.lock().unwrap().execute_batch("PRAGMA synchronous = OFF").unwrap();
    record
}

fn replica_of(writer: &Record, path: &Path) -> Record {
    open(path).become_replica(writer.id()).unwrap();
    open(path)
}

/// Applies one page, which `meanwhile` makes stale on its way. True if it reached the head that it named.
fn follow(replica: &Record, writer: &Record, meanwhile: impl FnOnce()) -> bool {
    let page = writer.page(replica.cursor().unwrap().unwrap()).unwrap();
    meanwhile();
    replica.apply_page(&page).unwrap();
    // Documents are never half there.
    let sizes = "SELECT d.id FROM documents d JOIN passages p ON p.document = d.id GROUP BY d.id
                 HAVING count(*) != json_extract(d.attributes, '$.passages')";
    assert!(table(replica, sizes).is_empty());
    replica.cursor().unwrap() == Some(page.head)
}

#[track_caller]
fn assert_catches_up(replica: &Record, writer: &Record, case: &str) {
    assert!((0..100).any(|_| follow(replica, writer, || ())), "{case}: the head is never reached");
    assert_eq!((replica.id(), replica.head().unwrap()), (writer.id(), writer.head().unwrap()), "{case}");
    for sql in COPIED {
        assert!(table(replica, sql) == table(writer, sql), "{case}: {sql}");
    }
    let strays = "SELECT id FROM files WHERE id NOT IN (SELECT file FROM attachments)";
    assert!(table(replica, strays).is_empty(), "{case}: {strays}");
}

fn table(record: &Record, sql: &str) -> Vec<Vec<Value>> {
    let values = |row: &rusqlite::Row| (0..row.as_ref().column_count()).map(|at| row.get(at)).collect();
    record.read(|db| rows(db, sql, [], values)).unwrap()
}

/// One random write. With so few names, most meet what an earlier one left.
fn change(record: &Record, random: &mut Rng) {
    let (knowledge, name) = (random.choice(BASES).unwrap(), random.choice(NAMES).unwrap());
    let (location, file) = (random.choice(LOCATIONS).unwrap(), LOCATIONS[random.usize(..2)]);
    let origin = Origin { knowledge: knowledge.into(), location: location.into(), name: location.into() };
    let labels = Attributes::from_iter([("year".to_owned(), json!(random.u8(..)))]);
    let outcome = match random.u8(..20) {
        0 => record.remove_knowledge(knowledge).map(drop),
        1 => record.remove_document(knowledge, name).map(drop),
        2 => record.apply(&[Edit::Remove(origin)]).map(drop),
        3 => record.detach(knowledge, file).map(drop),
        4 => record.remove_upload(file).map(drop),
        5 => record.set_attributes(knowledge, file, &labels),
        6 => record.set_description(knowledge, name),
        7 => record.begin_epoch(),
        8..=10 => {
            if record.upload(file).unwrap().is_none() {
                record.add_upload(file, &format!("{file}.md"), "assistants", "", b"text").unwrap();
            }
            record.create_knowledge(knowledge).unwrap();
            record.attach(knowledge, &[(file.to_owned(), labels)], None).map(Result::unwrap)
        }
        _ => {
            let document = Box::new(document(name, random));
            record.apply(&[Edit::Put { origin, revision: "r".into(), document }]).map(drop)
        }
    };
    outcome.unwrap();
}

/// Some take several log entries, and some more than a page.
fn document(name: &str, random: &mut Rng) -> Document {
    let (size, version) = (random.choice([1, 1, 1, 1, 2, 2, 3, 33, 70, 520_u32]).unwrap(), random.u16(..));
    let passage = |at: u32| Passage {
        text: format!("{name} {version} {at}"),
        headings: vec![format!("Part {}", at / 8)],
        page: at.checked_sub(1),
        section: at / 8,
        links: vec![NAMES[0].into()],
    };
    Document {
        name: name.into(),
        title: format!("On {name}"),
        uri: random.bool().then(|| format!("https://example.com/{name}")),
        attributes: Attributes::from_iter([("passages".to_owned(), json!(size))]),
        passages: (0..size).map(passage).collect(),
    }
}
