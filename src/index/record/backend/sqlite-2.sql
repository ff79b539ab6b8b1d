-- From format version 1 to 2.

ALTER TABLE knowledge ADD COLUMN description TEXT NOT NULL DEFAULT '';

-- The name of the key that uploaded the file; empty for `api_key`, and when there are no keys.
ALTER TABLE files ADD COLUMN owner TEXT NOT NULL DEFAULT '';

-- A second log for replicas: each attachment that was made, relabelled or removed, at its latest change.
CREATE TABLE attachment_changes (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    knowledge TEXT NOT NULL,
    file TEXT NOT NULL,
    UNIQUE (knowledge, file)
);
INSERT INTO attachment_changes (knowledge, file) SELECT knowledge, file FROM attachments;

CREATE TRIGGER attachment_made AFTER INSERT ON attachments BEGIN
    DELETE FROM attachment_changes WHERE knowledge = new.knowledge AND file = new.file;
    INSERT INTO attachment_changes (knowledge, file) VALUES (new.knowledge, new.file);
END;
CREATE TRIGGER attachment_relabelled AFTER UPDATE OF attributes ON attachments BEGIN
    DELETE FROM attachment_changes WHERE knowledge = new.knowledge AND file = new.file;
    INSERT INTO attachment_changes (knowledge, file) VALUES (new.knowledge, new.file);
END;
CREATE TRIGGER attachment_removed AFTER DELETE ON attachments BEGIN
    DELETE FROM attachment_changes WHERE knowledge = old.knowledge AND file = old.file;
    INSERT INTO attachment_changes (knowledge, file) VALUES (old.knowledge, old.file);
END;

-- How many passages were put in prompts, and how many the answers used. In the `recent` pair, older ones fade.
CREATE TABLE hits (
    profile TEXT NOT NULL,
    model TEXT NOT NULL,
    knowledge TEXT NOT NULL,
    trigger TEXT NOT NULL,
    passages INTEGER NOT NULL,
    used INTEGER NOT NULL,
    recent_passages REAL NOT NULL,
    recent_used REAL NOT NULL,
    PRIMARY KEY (profile, model, knowledge, trigger)
) WITHOUT ROWID;

-- One row for each time that a process set out to write, with the ends of both logs then. A record restored from a
-- backup starts a new epoch too early, by which a replica can tell that what it has read is no longer true.
CREATE TABLE epochs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    id INTEGER NOT NULL UNIQUE,
    changes INTEGER NOT NULL,
    attachments INTEGER NOT NULL
);
