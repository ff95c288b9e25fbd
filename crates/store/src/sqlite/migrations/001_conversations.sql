CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value ANY NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO settings VALUES ('next_epoch', 1);

-- One row for each log. Everything after `name` is derived from the log, in the transaction that appends to it.
CREATE TABLE conversations (
    id          INTEGER PRIMARY KEY,
    user_id     TEXT NOT NULL,
    name        TEXT NOT NULL,
    length      INTEGER NOT NULL,
    resume_from INTEGER NOT NULL,
    unfinished  INTEGER NOT NULL,
    status      TEXT NOT NULL,
    updated_at  INTEGER NOT NULL,
    title       TEXT,
    preview     TEXT NOT NULL,
    UNIQUE (user_id, name)
) STRICT;

-- A name with a slash is a sub-agent's conversation, under its parent's name.
CREATE INDEX conversations_by_age ON conversations (user_id, updated_at, name) WHERE NOT instr(name, '/');
CREATE INDEX conversations_unfinished ON conversations (id) WHERE unfinished;

-- Rows go to the end of the table, so one commit for many conversations touches few pages.
CREATE TABLE records (
    conversation INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    version      INTEGER NOT NULL,
    message_id   TEXT,
    body         TEXT NOT NULL,
    UNIQUE (conversation, position)
) STRICT;

-- Where the newest record of each slot is.
CREATE TABLE slots (
    conversation INTEGER NOT NULL,
    name         TEXT NOT NULL,
    position     INTEGER NOT NULL,
    PRIMARY KEY (conversation, name)
) STRICT, WITHOUT ROWID;

-- Where each message is. `run_id` and `digest` are the receipt of a user's message.
-- The id comes first because the server's ids grow with time, which keeps new rows together.
CREATE TABLE message_ids (
    id           TEXT NOT NULL,
    user_id      TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    position     INTEGER NOT NULL,
    run_id       TEXT,
    digest       BLOB,
    PRIMARY KEY (id, user_id)
) STRICT, WITHOUT ROWID;

-- `folder` is a conversation's name, or empty for the files that a user's conversations share.
CREATE TABLE files (
    user_id    TEXT NOT NULL,
    folder     TEXT NOT NULL,
    path       TEXT NOT NULL,
    size       INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    content    TEXT NOT NULL,
    UNIQUE (user_id, folder, path)
) STRICT;
