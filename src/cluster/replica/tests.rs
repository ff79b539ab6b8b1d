//! A replica's record ends equal to its writer's.

use std::path::Path;

use fastrand::Rng;

use super::{Cursor, Page, pages::become_replica};
use crate::index::{
    Record,
    record::tests::{change, of_format_1, open, table},
};

/// All that a search on a replica reads.
const COPIED: [&str; 5] = [
    "SELECT * FROM passages ORDER BY id",
    "SELECT position, added, first, last FROM changes ORDER BY position",
    "SELECT name, description FROM knowledge ORDER BY name",
    "SELECT d.id, d.knowledge, d.name, d.title, d.title_key, d.uri, d.attributes, o.location
     FROM documents d JOIN origins o ON o.id = d.origin ORDER BY d.id",
    "SELECT a.knowledge, a.file, a.attributes, f.filename FROM attachments a JOIN files f ON f.id = a.file
     ORDER BY a.knowledge, a.file",
];

#[test]
fn a_replica_ends_equal_to_its_writer_whenever_it_reads_its_pages() {
    let mut short_pages = 0;
    for seed in 0..12 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let writer = open(&folder.path().join("record"));
        writer.log.begin_epoch();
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

#[test]
fn a_replica_follows_a_migrated_record_and_its_restore() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let record = of_format_1(&folder.path().join("record"));
    let replica = replica_of(&record, &folder.path().join("copy"));
    assert_catches_up(&replica, &record, "after the migration");
    let (record, file) = (open(&folder.path().join("new")), folder.path().join("backup"));
    record.log.begin_epoch();
    let replica = replica_of(&record, &folder.path().join("new copy"));
    (0..30).for_each(|_| change(&record, &mut random));
    record.back_up(&file).unwrap();
    (0..30).for_each(|_| change(&record, &mut random));
    assert_catches_up(&replica, &record, "before the restore");
    record.restore(&open(&file)).unwrap();
    assert_catches_up(&replica, &record, "after it");
}

fn replica_of(writer: &Record, path: &Path) -> Record {
    become_replica(&open(path), writer.id()).unwrap();
    open(path)
}

/// Applies one page, which `meanwhile` makes stale on its way. True if it reached the head that it named.
fn follow(replica: &Record, writer: &Record, meanwhile: impl FnOnce()) -> bool {
    let page = Page::after(writer, Cursor::of(replica).unwrap().unwrap()).unwrap();
    meanwhile();
    page.apply(replica).unwrap();
    // Documents are never half there.
    let sizes = "SELECT d.id FROM documents d JOIN passages p ON p.document = d.id GROUP BY d.id
                 HAVING count(*) != json_extract(d.attributes, '$.passages')";
    assert!(table(replica, sizes).is_empty());
    Cursor::of(replica).unwrap() == Some(page.head)
}

#[track_caller]
fn assert_catches_up(replica: &Record, writer: &Record, case: &str) {
    assert!((0..100).any(|_| follow(replica, writer, || ())), "{case}: the head is never reached");
    assert_eq!((replica.id(), replica.log.head().unwrap()), (writer.id(), writer.log.head().unwrap()), "{case}");
    assert!(
        (0..=writer.log.head().unwrap()).all(|at| replica.log.mark(at).unwrap() == writer.log.mark(at).unwrap()),
        "{case}"
    );
    for sql in COPIED {
        assert!(table(replica, sql) == table(writer, sql), "{case}: {sql}");
    }
    let strays = "SELECT id FROM files WHERE id NOT IN (SELECT file FROM attachments)";
    assert!(table(replica, strays).is_empty(), "{case}: {strays}");
}
