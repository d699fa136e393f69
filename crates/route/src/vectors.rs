//! Skills' vectors by the digest of the text that was embedded, for every project on the machine.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};
use skillhold_model::{Digest, Error, OrLog, Result, err};
use skillhold_store::disk;

use crate::embedder::{DIMENSIONS, Embedding, direction};
use crate::model::EmbeddingModel;

/// The files beside the model: the vectors of skills, and of the texts that they have been taught.
pub(crate) const SKILLS: &str = "vectors.db";
pub(crate) const LESSONS: &str = "lessons.db";
/// A text's vector depends on the tokenizer too, so a change to that needs a new table. The file stays the same, so
/// that deleting it still forgets every text.
const TABLE: &str = "vectors_2";
const OUTDATED_TABLE: &str = "vectors";
/// A writer holds the file only while it inserts a few rows.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A direction in one byte a dimension, scaled so that its largest is 127.
pub(crate) type Vector = [i8; DIMENSIONS];

/// What the vector of `text` is kept under.
pub(crate) fn key(text: &str) -> u64 {
    u64::from_str_radix(&format!("{:.16}", Digest::of(text)), 16).unwrap_or_default()
}

pub(crate) fn quantised(embedding: &Embedding) -> Vector {
    let largest = embedding.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    embedding.map(|value| (value / largest * 127.0).round() as i8)
}

pub(crate) fn restored(vector: &Vector) -> Embedding {
    direction([(1.0, &vector.map(f32::from))])
}

/// Changes when vectors are added to a file.
pub(crate) type VectorsVersion = (u64, SystemTime);

#[derive(Debug)]
pub(crate) struct Vectors {
    connection: Connection,
    path: PathBuf,
}

impl Vectors {
    pub(crate) fn version(model: &EmbeddingModel, file: &str) -> Option<VectorsVersion> {
        let file = model.folder.join(file).metadata().ok()?;
        Some((file.len(), file.modified().ok()?))
    }

    /// The vectors that there are, if any can be read.
    pub(crate) fn open(model: &EmbeddingModel, file: &str) -> Option<Self> {
        let path = model.folder.join(file);
        // Only with the right to write can SQLite roll back what a kill has left.
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).ok()?;
        connection.busy_timeout(TIMEOUT).or_log()?;
        Some(Self { connection, path })
    }

    /// Opens the file for writing. One that is damaged is begun anew.
    pub(crate) fn create(model: &EmbeddingModel, file: &str) -> Result<Self> {
        let path = model.folder.join(file);
        let connect = || -> rusqlite::Result<Option<Connection>> {
            let connection = Connection::open(&path)?;
            connection.busy_timeout(TIMEOUT)?;
            connection.execute_batch(&format!(
                "DROP TABLE IF EXISTS {OUTDATED_TABLE};
                CREATE TABLE IF NOT EXISTS {TABLE} (key INTEGER PRIMARY KEY, vector BLOB NOT NULL)"
            ))?;
            let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            Ok((verdict == "ok").then_some(connection))
        };
        let is_damage = |error: &rusqlite::Error| {
            matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        };
        let connection = match connect() {
            Ok(Some(connection)) => Ok(Some(connection)),
            Err(error) if !is_damage(&error) => Err(error),
            _ => {
                disk::if_present(fs_err::remove_file(&path))?;
                connect()
            }
        };
        let connection =
            connection.map_err(|cause| failure(&path, cause))?.ok_or_else(|| failure(&path, "it is damaged"))?;
        Ok(Self { connection, path })
    }

    /// Gives `take` the vector of each key that has one.
    pub(crate) fn each<T>(&self, keys: impl Iterator<Item = (T, u64)>, mut take: impl FnMut(T, Vector)) -> Result<()> {
        let read = || -> rusqlite::Result<()> {
            let snapshot = self.connection.unchecked_transaction()?;
            let mut select = snapshot.prepare(&format!("SELECT vector FROM {TABLE} WHERE key = ?"))?;
            for (tag, key) in keys {
                let bytes = |row: &rusqlite::Row<'_>| Ok(row.get::<_, [u8; DIMENSIONS]>(0).ok());
                if let Some(bytes) = select.query_row([key.cast_signed()], bytes).optional()?.flatten() {
                    take(tag, bytes.map(u8::cast_signed));
                }
            }
            Ok(())
        };
        read().map_err(|cause| failure(&self.path, cause))
    }

    pub(crate) fn insert(&self, vectors: &[(u64, Vector)]) -> Result<()> {
        let write = || -> rusqlite::Result<()> {
            let transaction = self.connection.unchecked_transaction()?;
            for (key, vector) in vectors {
                let row = (key.cast_signed(), vector.map(i8::cast_unsigned));
                transaction.execute(&format!("INSERT OR REPLACE INTO {TABLE} VALUES (?, ?)"), row)?;
            }
            transaction.commit()
        };
        write().map_err(|cause| failure(&self.path, cause))
    }
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    err!(Io, "the vectors cannot be used: {cause}").in_file(path.display())
}
