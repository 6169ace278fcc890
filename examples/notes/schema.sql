-- Version 1.

CREATE TABLE notes (
    -- AUTOINCREMENT never uses an id again, so an old link cannot lead to another note.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- The caller's key, or NULL for the anonymous caller.
    owner TEXT,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 1,
    updated TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

CREATE INDEX notes_by_owner ON notes (owner, id);

CREATE VIRTUAL TABLE words USING fts5 (title, body, content = notes, content_rowid = id);

CREATE TRIGGER note_created AFTER INSERT ON notes BEGIN
    INSERT INTO words (rowid, title, body) VALUES (new.id, new.title, new.body);
END;

CREATE TRIGGER note_updated AFTER UPDATE ON notes BEGIN
    INSERT INTO words (words, rowid, title, body) VALUES ('delete', old.id, old.title, old.body);
    INSERT INTO words (rowid, title, body) VALUES (new.id, new.title, new.body);
END;

CREATE TRIGGER note_deleted AFTER DELETE ON notes BEGIN
    INSERT INTO words (words, rowid, title, body) VALUES ('delete', old.id, old.title, old.body);
END;
