//! A SQLite store, read out in the binary format of PostgreSQL's `COPY`.

use std::{mem, path::Path};

use rusqlite::{Connection, Row, types::ValueRef};
use tokio::sync::mpsc;

use super::{
    CopyError,
    tables::{Column, TABLES, Table},
};
use crate::{postgres::values::key_of, sqlite::file::DataDirectory};

/// The signature, no flags and no extension.
pub(super) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const TRAILER: &[u8] = &[0xff, 0xff];
/// A chunk ends with the row that takes it past this.
pub(super) const CHUNK_BYTES: usize = 1 << 20;

/// Sums up a set of rows, whatever their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally {
    pub(super) rows: u64,
    pub(super) bytes: u64,
    digest: u128,
}

impl Tally {
    pub(super) fn add(&mut self, row: &[u8]) {
        self.rows += 1;
        self.bytes += row.len() as u64;
        self.digest = self.digest.wrapping_add(u128::from_le_bytes(key_of(row).as_chunks().0[0]));
    }
}

pub(super) struct Chunk {
    pub(super) data: Vec<u8>,
    /// Of the table so far.
    pub(super) tally: Tally,
}

pub(super) struct Source {
    // First, so that it is closed before the lock is let go.
    file: Connection,
    directory: DataDirectory,
    pub(super) rows: u64,
}

impl Source {
    /// This blocks.
    pub(super) fn lock(path: &Path) -> Result<Self, CopyError> {
        DataDirectory::find(path)?;
        let directory = DataDirectory::lock(path)?;
        let file = directory.connect()?;
        let measure = || {
            // The list of users need not fit in memory.
            file.pragma_update(None, "temp_store", "FILE")?;
            let counts = TABLES.iter().map(|table| format!("SELECT count(*) FROM {}", table.source));
            counts.map(|count| file.query_one(&count, [], |row| row.get::<_, u64>(0))).sum::<rusqlite::Result<u64>>()
        };
        let rows = measure().map_err(|error| directory.failed(error))?;
        Ok(Self { file, directory, rows })
    }

    /// Sends all of a table, unless the receiver goes away. This blocks.
    pub(super) fn read(&self, table: &Table, chunks: &mpsc::Sender<Chunk>) -> Result<(), CopyError> {
        let read = || {
            let (mut data, mut tally) = (HEADER.to_vec(), Tally::default());
            let mut select = self.file.prepare(&table.select())?;
            let mut rows = select.query([])?;
            while let Some(row) = rows.next()? {
                let start = data.len();
                encode(table, row, &mut data)?;
                tally.add(&data[start..]);
                if data.len() >= CHUNK_BYTES
                    && chunks.blocking_send(Chunk { data: mem::take(&mut data), tally }).is_err()
                {
                    return Ok(());
                }
            }
            data.extend(TRAILER);
            _ = chunks.blocking_send(Chunk { data, tally });
            Ok(())
        };
        Ok(read().map_err(|error| self.directory.failed(error))?)
    }
}

fn encode(table: &Table, row: &Row<'_>, data: &mut Vec<u8>) -> rusqlite::Result<()> {
    // SQLite holds no value of 2 GiB.
    let field = |data: &mut Vec<u8>, bytes: &[u8]| {
        data.extend((bytes.len() as i32).to_be_bytes());
        data.extend_from_slice(bytes);
    };
    data.extend((table.columns.len() as i16).to_be_bytes());
    for (index, (.., column)) in table.columns.iter().enumerate() {
        match (column, row.get_ref(index)?) {
            (_, ValueRef::Null) => data.extend((-1i32).to_be_bytes()),
            (Column::Flag, _) => field(data, &[row.get::<_, bool>(index)?.into()]),
            (Column::Key, value) => field(data, &key_of(value.as_bytes()?)),
            (Column::Plain, ValueRef::Integer(number)) => field(data, &number.to_be_bytes()),
            (Column::Plain, value) => field(data, value.as_bytes()?),
        }
    }
    Ok(())
}
