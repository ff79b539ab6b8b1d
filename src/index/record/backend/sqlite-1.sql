-- Format version 1. AUTOINCREMENT keeps ids from being reused, so an index can never mistake one row for another.

CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE knowledge (
    name TEXT PRIMARY KEY,
    metadata TEXT NOT NULL DEFAULT '{}',
    created_at INTEGER NOT NULL DEFAULT (unixepoch())
);

-- Uploads, as they came.
CREATE TABLE files (
    id TEXT NOT NULL PRIMARY KEY,
    filename TEXT NOT NULL,
    purpose TEXT NOT NULL,
    created_at INTEGER NOT NULL DEFAULT (unixepoch()),
    content BLOB NOT NULL
);

CREATE TABLE attachments (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    knowledge TEXT NOT NULL REFERENCES knowledge ON DELETE CASCADE,
    file TEXT NOT NULL REFERENCES files (id),
    batch TEXT,
    attributes TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'in_progress',
    error_code TEXT,
    error TEXT,
    created_at INTEGER NOT NULL DEFAULT (unixepoch()),
    UNIQUE (file, knowledge)
);
CREATE INDEX attachments_waiting ON attachments (serial) WHERE status = 'in_progress';

-- Where documents come from: a file's absolute path, or an upload's id.
CREATE TABLE origins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    knowledge TEXT NOT NULL REFERENCES knowledge,
    location TEXT NOT NULL,
    name TEXT NOT NULL,
    -- Empty until the origin has been read to its end.
    hash TEXT NOT NULL DEFAULT '',
    metadata TEXT NOT NULL DEFAULT '',
    anchor TEXT NOT NULL DEFAULT '',
    UNIQUE (knowledge, location)
);

CREATE TABLE documents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    origin INTEGER NOT NULL REFERENCES origins,
    knowledge TEXT NOT NULL,
    -- `name` is `own_name`, with a suffix if another origin already had that one.
    name TEXT NOT NULL,
    own_name TEXT NOT NULL,
    hash BLOB NOT NULL,
    -- The hash of the origin in which the document was last seen.
    revision TEXT NOT NULL,
    title TEXT NOT NULL,
    title_key TEXT NOT NULL,
    uri TEXT,
    attributes TEXT NOT NULL,
    UNIQUE (knowledge, name),
    UNIQUE (origin, own_name)
);
CREATE INDEX documents_by_title ON documents (knowledge, title_key);

-- The passages of a document have consecutive ids, in reading order.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    document INTEGER NOT NULL REFERENCES documents,
    hash BLOB NOT NULL,
    section INTEGER NOT NULL,
    page INTEGER,
    headings TEXT NOT NULL,
    links TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (document);

-- Keyed by content, so an edit or a rename embeds only the passages that changed. Little-endian f32.
CREATE TABLE vectors (
    space TEXT NOT NULL,
    hash BLOB NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (space, hash)
);

-- The change log: passages `first` to `last` were added or removed.
CREATE TABLE changes (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    added INTEGER NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL
);
CREATE INDEX changes_by_passage ON changes (first);
