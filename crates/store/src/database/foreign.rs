//! Another program's SQLite file, which is only ever read.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, Params};
use skillhold_model::{Result, err};

use super::{SqlResult, TIMEOUT, immutable};

/// Shows `visit` the first column of each row that `sql` gives, or `None` where that is not text.
pub fn each_foreign_row(
    path: &Path,
    sql: &str,
    params: impl Params,
    visit: &mut dyn FnMut(Option<&str>),
) -> Result<()> {
    // With no log the file is all there is, and a reader that looked for one would leave it behind.
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let address = if Path::new(&log).exists() { path.to_owned() } else { immutable(path) };
    let read = || -> SqlResult<()> {
        let db = Connection::open_with_flags(address, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
        db.busy_timeout(TIMEOUT)?;
        let mut statement = db.prepare(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row.get_ref(0)?.as_str().ok());
        }
        Ok(())
    };
    read().map_err(|cause| err!(Io, "the database cannot be read: {cause}"))
}
