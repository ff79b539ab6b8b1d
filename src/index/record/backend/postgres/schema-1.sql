-- Format version 1 in PostgreSQL, which holds what version 3 does in SQLite. The comments there apply.

-- Ordered by bytes, as in SQLite, whatever the database's locale is.
CREATE DOMAIN label AS TEXT COLLATE "C";

CREATE FUNCTION unixepoch() RETURNS BIGINT LANGUAGE sql AS 'SELECT floor(extract(epoch FROM now()))::BIGINT';

CREATE TABLE settings (key label PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE knowledge (
    name label PRIMARY KEY,
    metadata TEXT NOT NULL DEFAULT '{}',
    created_at BIGINT NOT NULL DEFAULT unixepoch(),
    description TEXT NOT NULL DEFAULT ''
);

CREATE TABLE files (
    id label PRIMARY KEY,
    filename TEXT NOT NULL,
    purpose TEXT NOT NULL,
    created_at BIGINT NOT NULL DEFAULT unixepoch(),
    owner label NOT NULL DEFAULT '',
    bytes BIGINT NOT NULL DEFAULT 0,
    uploader TEXT NOT NULL DEFAULT '',
    may_have_readers BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX files_by_owner ON files (owner, bytes);

CREATE TABLE file_parts (
    file label NOT NULL REFERENCES files ON DELETE CASCADE,
    part BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (file, part)
);

CREATE TABLE attachments (
    serial BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    knowledge label NOT NULL REFERENCES knowledge ON DELETE CASCADE,
    file label NOT NULL REFERENCES files,
    batch TEXT,
    attributes TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'in_progress',
    error_code TEXT,
    error TEXT,
    created_at BIGINT NOT NULL DEFAULT unixepoch(),
    attempts BIGINT NOT NULL DEFAULT 0,
    owner label NOT NULL DEFAULT '',
    UNIQUE (file, knowledge)
);
CREATE INDEX attachments_waiting ON attachments (owner, knowledge, serial) WHERE status = 'in_progress';
CREATE INDEX attachments_by_knowledge ON attachments (knowledge, file);

CREATE TABLE attachment_changes (
    position BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    knowledge label NOT NULL,
    file label NOT NULL,
    UNIQUE (knowledge, file)
);

CREATE FUNCTION log_attachment() RETURNS TRIGGER LANGUAGE plpgsql SET search_path = ragsplice AS $$
DECLARE
    changed attachments := CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END;
BEGIN
    DELETE FROM attachment_changes WHERE knowledge = changed.knowledge AND file = changed.file;
    INSERT INTO attachment_changes (knowledge, file) VALUES (changed.knowledge, changed.file);
    RETURN NULL;
END $$;
CREATE TRIGGER attachment_changed AFTER INSERT OR DELETE OR UPDATE OF attributes ON attachments
    FOR EACH ROW EXECUTE FUNCTION log_attachment();

CREATE TABLE origins (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    knowledge label NOT NULL REFERENCES knowledge,
    location label NOT NULL,
    name TEXT NOT NULL,
    hash TEXT NOT NULL DEFAULT '',
    metadata TEXT NOT NULL DEFAULT '',
    anchor TEXT NOT NULL DEFAULT '',
    reader TEXT NOT NULL DEFAULT '',
    warnings TEXT NOT NULL DEFAULT '[]',
    UNIQUE (knowledge, location)
);

CREATE TABLE documents (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    origin BIGINT NOT NULL REFERENCES origins,
    knowledge label NOT NULL,
    name label NOT NULL,
    own_name label NOT NULL,
    hash BYTEA NOT NULL,
    revision TEXT NOT NULL,
    title TEXT NOT NULL,
    title_key label NOT NULL,
    uri TEXT,
    attributes TEXT NOT NULL,
    UNIQUE (knowledge, name),
    UNIQUE (origin, own_name)
);
-- With the knowledge base first, a planner that has no statistics yet would also take this one to look up a name.
CREATE INDEX documents_by_title ON documents (title_key, knowledge);

CREATE TABLE passages (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document BIGINT NOT NULL REFERENCES documents,
    hash BYTEA NOT NULL,
    section BIGINT NOT NULL,
    page BIGINT,
    headings TEXT NOT NULL,
    links TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX passages_by_document ON passages (document, id);

CREATE TABLE vectors (space label NOT NULL, hash BYTEA NOT NULL, vector BYTEA NOT NULL, PRIMARY KEY (hash, space));
-- Floats do not compress.
ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;

CREATE TABLE changes (
    position BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    added BIGINT NOT NULL,
    first BIGINT NOT NULL,
    last BIGINT NOT NULL,
    knowledge label NOT NULL DEFAULT ''
);
CREATE INDEX changes_by_passage ON changes (first);

CREATE TABLE epochs (
    serial BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id BIGINT NOT NULL UNIQUE,
    changes BIGINT NOT NULL,
    attachments BIGINT NOT NULL
);

CREATE TABLE unread (knowledge label, root label, files TEXT NOT NULL, PRIMARY KEY (knowledge, root));

CREATE TABLE hits (
    profile label,
    model label,
    knowledge label,
    trigger label,
    passages BIGINT NOT NULL,
    used BIGINT NOT NULL,
    recent_passages DOUBLE PRECISION NOT NULL,
    recent_used DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (profile, model, knowledge, trigger)
);

CREATE TABLE gaps (
    id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    question TEXT NOT NULL,
    outcome TEXT NOT NULL,
    model TEXT NOT NULL,
    knowledge TEXT NOT NULL,
    asked_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
