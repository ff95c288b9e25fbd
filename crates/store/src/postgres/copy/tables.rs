//! Where each PostgreSQL table's rows are in a SQLite store.

use Column::{Flag, Key, Plain};

pub(super) struct Table {
    pub(super) name: &'static str,
    /// What follows `FROM` in SQLite.
    pub(super) source: &'static str,
    /// Each column's name in PostgreSQL, its expression in SQLite, and how it changes on the way.
    pub(super) columns: &'static [(&'static str, &'static str, Column)],
}

#[derive(Clone, Copy)]
pub(super) enum Column {
    /// An integer as a `bigint`, and a text or blob as its bytes.
    Plain,
    /// An integer as a `boolean`.
    Flag,
    /// A text as its digest.
    Key,
}

const fn same(name: &'static str) -> (&'static str, &'static str, Column) {
    (name, name, Plain)
}

const USER: (&str, &str, Column) = ("user_key", "user_id", Key);

pub(super) const TABLES: &[Table] = &[
    Table { name: "secrets", source: "settings WHERE name = 'secret'", columns: &[same("name"), same("value")] },
    Table {
        name: "users",
        source: "(SELECT user_id FROM conversations UNION SELECT user_id FROM attachments
                  UNION SELECT user_id FROM message_rates) LEFT JOIN message_rates USING (user_id)",
        columns: &[
            USER,
            same("user_id"),
            ("started_at", "coalesce(started_at, 0)", Plain),
            ("messages", "coalesce(messages, 0)", Plain),
        ],
    },
    Table {
        name: "conversations",
        source: "conversations",
        columns: &[
            same("id"),
            USER,
            ("root_key", "iif(instr(name, '/'), substr(name, 1, instr(name, '/') - 1), name)", Key),
            ("name_key", "name", Key),
            same("name"),
            // An orphan, for the first node to adopt.
            ("owner", "iif(unfinished AND NOT instr(name, '/'), 0, NULL)", Plain),
            same("length"),
            same("resume_from"),
            ("unfinished", "unfinished", Flag),
            same("status"),
            same("updated_at"),
            same("title"),
            same("preview"),
        ],
    },
    Table {
        name: "records",
        source: "records",
        columns: &[
            same("conversation"),
            same("position"),
            same("version"),
            ("message_key", "message_id", Key),
            same("body"),
        ],
    },
    Table {
        name: "slots",
        source: "slots",
        columns: &[same("conversation"), ("slot_key", "name", Key), same("position")],
    },
    Table {
        name: "message_ids",
        source: "message_ids",
        columns: &[
            USER,
            ("message_key", "id", Key),
            same("conversation"),
            same("position"),
            same("run_id"),
            same("digest"),
        ],
    },
    Table {
        name: "files",
        source: "files",
        columns: &[
            USER,
            ("folder_key", "folder", Key),
            ("path_key", "path", Key),
            same("path"),
            same("size"),
            same("updated_at"),
            same("content"),
        ],
    },
    Table {
        name: "usage",
        source: "usage",
        columns: &[USER, same("day"), same("input_tokens"), same("output_tokens"), same("estimated_tokens")],
    },
    Table { name: "deleted_users", source: "deleted_users", columns: &[USER, same("last_day")] },
    Table {
        name: "attachments",
        source: "attachments",
        columns: &[
            same("id"),
            USER,
            ("id_key", "public_id", Key),
            same("name"),
            same("media_type"),
            same("size"),
            same("unsent_at"),
        ],
    },
    Table { name: "attachment_bytes", source: "attachment_bytes", columns: &[same("attachment"), same("data")] },
    Table {
        name: "attachment_links",
        source: "attachment_links",
        columns: &[same("conversation"), same("attachment")],
    },
    Table {
        name: "notices",
        source: "notices",
        columns: &[
            same("id"),
            ("endpoint_key", "endpoint", Key),
            same("public_id"),
            same("conversation"),
            same("created_at"),
            same("due_at"),
            same("attempts"),
            same("body"),
        ],
    },
];

impl Table {
    pub(super) fn select(&self) -> String {
        let expressions: Vec<_> = self.columns.iter().map(|(_, expression, _)| *expression).collect();
        format!("SELECT {} FROM {}", expressions.join(", "), self.source)
    }

    /// `direction` is `FROM STDIN` or `TO STDOUT`.
    pub(super) fn copy(&self, direction: &str) -> String {
        let names: Vec<_> = self.columns.iter().map(|(name, ..)| *name).collect();
        format!("COPY {} ({}) {direction} (FORMAT binary)", self.name, names.join(", "))
    }
}
