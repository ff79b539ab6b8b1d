-- From format version 2 to 3.

-- The version and settings of the reader that last read the origin, and a list of what it warned of.
ALTER TABLE origins ADD COLUMN reader TEXT NOT NULL DEFAULT '';
ALTER TABLE origins ADD COLUMN warnings TEXT NOT NULL DEFAULT '[]';

-- The files that the last sync of a path did not read, as JSON.
CREATE TABLE unread (
    knowledge TEXT NOT NULL,
    root TEXT NOT NULL,
    files TEXT NOT NULL,
    PRIMARY KEY (knowledge, root)
) WITHOUT ROWID;

-- Uploads are kept in parts, so that neither a download nor a list has to read a whole one.
CREATE TABLE file_parts (
    file TEXT NOT NULL REFERENCES files (id) ON DELETE CASCADE,
    part INTEGER NOT NULL,
    content BLOB NOT NULL,
    UNIQUE (file, part)
);
WITH RECURSIVE parts (file, part, size) AS (
    SELECT id, 0, length(content) FROM files WHERE length(content) > 0
    UNION ALL
    SELECT file, part + 1, size FROM parts WHERE (part + 1) * 1048576 < size
)
INSERT INTO file_parts
SELECT file, part, (SELECT substr(content, part * 1048576 + 1, 1048576) FROM files WHERE id = file) FROM parts;
ALTER TABLE files ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE files SET bytes = length(content), content = x'';
ALTER TABLE files DROP COLUMN content;
CREATE INDEX files_by_owner ON files (owner, bytes);

-- How many readings of the file have begun and not ended. One that takes the process down never ends.
ALTER TABLE attachments ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;
-- The file's owner again, so that each key's next waiting file is one step in an index.
ALTER TABLE attachments ADD COLUMN owner TEXT NOT NULL DEFAULT '';
UPDATE attachments SET owner = (SELECT owner FROM files WHERE id = file);
DROP INDEX attachments_waiting;
CREATE INDEX attachments_waiting ON attachments (owner, knowledge, serial) WHERE status = 'in_progress';
CREATE INDEX attachments_by_knowledge ON attachments (knowledge, file);

-- Empty where it is not known. Such a change counts for every knowledge base.
ALTER TABLE changes ADD COLUMN knowledge TEXT NOT NULL DEFAULT '';

-- The end user who uploaded the file, if the request named one.
ALTER TABLE files ADD COLUMN uploader TEXT NOT NULL DEFAULT '';
-- Whether its text or an attachment has ever named readers. It stays set, so that detaching publishes nothing.
ALTER TABLE files ADD COLUMN may_have_readers INTEGER NOT NULL DEFAULT 0;
UPDATE files SET may_have_readers = 1 WHERE id IN (
    SELECT file FROM attachments WHERE attributes LIKE '%ragsplice_readers%'
    UNION ALL
    SELECT file FROM file_parts WHERE instr(content, CAST('ragsplice_readers' AS BLOB)) > 0
);

CREATE TABLE gaps (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    question TEXT NOT NULL,
    outcome TEXT NOT NULL,
    model TEXT NOT NULL,
    knowledge TEXT NOT NULL,
    asked_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
);
