//! The record's older format, and what the other tests of a record share.

mod contract;
#[expect(dead_code, reason = "the tests of the binary use the rest")]
pub(crate) mod postgres;

use std::path::Path;

use fastrand::Rng;
use rusqlite::Connection;
use serde_json::json;

use super::{
    Edit, NewUpload, Origin, Quota, Record,
    backend::{MIGRATIONS, Sqlite},
    sql::Value,
};
use crate::{
    config::{Database, Millis},
    index::{Attributes, Document, Passage},
};

const BASES: [&str; 2] = ["mill", "yard"];
/// The first two are also ids of uploads.
const LOCATIONS: [&str; 3] = ["file-a", "file-b", "notes"];
const NAMES: [&str; 3] = ["leave", "shed", "soup"];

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
fn a_record_of_format_1_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let record = of_format_1(&folder.path().join("record"));
    assert_eq!(table(&record, "PRAGMA user_version"), [[Value::Integer(3)]]);
    assert_eq!((record.id(), record.log.head().unwrap(), record.is_replica().unwrap()), ("c0ffee", 9, false));

    let base = record.knowledge.get("mill").unwrap().unwrap();
    assert_eq!((json!(base.metadata), base.description.as_str()), (json!({"team": "hr"}), ""));
    let upload = record.files.get("file-a").unwrap().unwrap();
    assert_eq!((upload.filename.as_str(), upload.owner.as_str()), ("leave.md", ""));
    assert_eq!(record.files.part("file-a", 0).unwrap().unwrap(), b"17 weeks");
    let document = record.documents.get("mill", "leave.md").unwrap().unwrap();
    assert_eq!((document.id, json!(document.attributes)), (5, json!({"year": 1})));
    let stored = record.passages.get([7]).unwrap().remove(0).unwrap();
    assert_eq!((stored.passage.text.as_str(), stored.passage.page), ("17 weeks", Some(2)));
    assert_eq!(record.vectors.get("space", [stored.hash]).unwrap(), [Some(vec![1.0_f32])]);
    assert!(record.hits.all().unwrap().is_empty());
}

#[test]
fn a_large_upload_of_an_earlier_format_is_cut_into_parts_and_loses_nothing() {
    let (folder, mut content) = (tempfile::tempdir().unwrap(), vec![0; (2 << 20) + 7]);
    Rng::with_seed(1).fill(&mut content);
    let old = Connection::open(folder.path().join("record")).unwrap();
    old.execute_batch(&[MIGRATIONS[0], FORMAT_1_ROWS].concat()).unwrap();
    old.execute("UPDATE files SET content = ?", [&content]).unwrap();
    let record = open(&folder.path().join("record"));
    let parts: Vec<_> = (0..).map_while(|part| record.files.part("file-a", part).unwrap()).collect();
    assert!(parts.len() == 3 && parts.concat() == content);
    assert_eq!(record.files.get("file-a").unwrap().unwrap().bytes, content.len() as u64);
}

pub(crate) fn open(path: &Path) -> Record {
    Record::on(Sqlite::open(path).unwrap().unsynced()).unwrap()
}

/// A record that has been migrated from format 1.
pub(crate) fn of_format_1(path: &Path) -> Record {
    Connection::open(path).unwrap().execute_batch(&[MIGRATIONS[0], FORMAT_1_ROWS].concat()).unwrap();
    drop(Record::open(path).unwrap());
    open(path)
}

pub(crate) fn table(record: &Record, sql: &str) -> Vec<Vec<Value<'static>>> {
    record.database.rows(sql, &[], |row| Ok(row.to_owned())).unwrap()
}

/// One random write. With so few names, most meet what an earlier one left.
pub(crate) fn change(record: &Record, random: &mut Rng) {
    let (knowledge, name) = (random.choice(BASES).unwrap(), random.choice(NAMES).unwrap());
    let (location, file) = (random.choice(LOCATIONS).unwrap(), LOCATIONS[random.usize(..2)]);
    let origin = Origin { knowledge: knowledge.into(), location: location.into(), name: location.into() };
    let labels = Attributes::from_iter([("year".to_owned(), json!(random.u8(..)))]);
    let outcome = match random.u8(..20) {
        0 => record.knowledge.remove(knowledge).map(drop),
        1 => record.documents.remove(knowledge, name).map(drop),
        2 => record.origins.apply(&[Edit::Remove(origin)]).map(drop),
        3 => record.attachments.detach(knowledge, file).map(drop),
        4 => record.files.remove(file).map(drop),
        5 => record.attachments.set_attributes(knowledge, file, &labels),
        6 => record.knowledge.set_description(knowledge, name),
        7 => return record.log.begin_epoch(),
        8..=10 => {
            if record.files.get(file).unwrap().is_none() {
                record
                    .files
                    .add(
                        NewUpload {
                            id: file,
                            filename: &format!("{file}.md"),
                            content: b"text",
                            ..NewUpload::default()
                        },
                        Quota::default(),
                    )
                    .unwrap()
                    .unwrap();
            }
            record.knowledge.create(knowledge).unwrap();
            record.attachments.attach(knowledge, &[(file.to_owned(), labels)], None).map(Result::unwrap)
        }
        _ => {
            let document = Box::new(document(name, random));
            record.origins.apply(&[Edit::Put { origin, revision: "r".into(), document }]).map(drop)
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

/// With a time-out that a busy machine does not reach.
pub(crate) fn database(url: Option<String>) -> Database {
    Database { url: url.map(|url| url.parse().unwrap()), timeout_ms: Millis(120_000), ..Database::default() }
}
