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

-- `day` counts days in UTC from 1970.
CREATE TABLE usage (
    user_id          TEXT NOT NULL,
    day              INTEGER NOT NULL,
    input_tokens     INTEGER NOT NULL,
    output_tokens    INTEGER NOT NULL,
    estimated_tokens INTEGER NOT NULL,
    PRIMARY KEY (user_id, day)
) STRICT, WITHOUT ROWID;

-- Each user's latest minute of messages.
CREATE TABLE message_rates (
    user_id    TEXT PRIMARY KEY,
    started_at INTEGER NOT NULL,
    messages   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Users whose data was deleted. Their usage and their minute of messages go once `last_day` is over.
CREATE TABLE deleted_users (
    user_id  TEXT PRIMARY KEY,
    last_day INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- `unsent_at` is the time of the last upload, until a message uses it or it expires.
CREATE TABLE attachments (
    id         INTEGER PRIMARY KEY,
    user_id    TEXT NOT NULL,
    public_id  TEXT NOT NULL,
    name       TEXT NOT NULL,
    media_type TEXT NOT NULL,
    size       INTEGER NOT NULL,
    unsent_at  INTEGER,
    UNIQUE (user_id, public_id)
) STRICT;

CREATE INDEX attachments_unsent ON attachments (user_id, unsent_at, size) WHERE unsent_at IS NOT NULL;

CREATE TABLE attachment_bytes (
    attachment INTEGER PRIMARY KEY,
    data       BLOB NOT NULL
) STRICT;

CREATE TABLE attachment_links (
    conversation INTEGER NOT NULL,
    attachment   INTEGER NOT NULL,
    PRIMARY KEY (conversation, attachment)
) STRICT, WITHOUT ROWID;

CREATE INDEX attachment_links_by_attachment ON attachment_links (attachment);

-- `due_at` starts at 0, which is due whatever the clock says.
CREATE TABLE notices (
    id           INTEGER PRIMARY KEY,
    endpoint     TEXT NOT NULL,
    public_id    TEXT NOT NULL,
    conversation INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    due_at       INTEGER NOT NULL,
    attempts     INTEGER NOT NULL,
    body         TEXT NOT NULL,
    UNIQUE (endpoint, public_id)
) STRICT;

CREATE INDEX notices_due ON notices (endpoint, due_at, created_at);
CREATE INDEX notices_by_conversation ON notices (conversation);
