//! Opens another program's SQLite database, which may be in use, without changing or adding a file beside it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rusqlite::{Connection, OpenFlags};
use tempfile::TempDir;

const MAX_COPIES: usize = 3;

pub struct Database {
    /// In one transaction, so that all queries see the same state.
    pub connection: Connection,
    _copy: Option<TempDir>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize()?;
        let mut header = [0; 20];
        File::open(&path)?.read_exact(&mut header)?;
        // Even a read-only connection writes the index of a write-ahead log, so such a database is read from a copy.
        let copy = (header[19] == 2).then(|| copy_with_log(&path)).transpose()?;
        let path = copy.as_ref().map_or(path, |folder| folder.path().join("db"));
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.execute_batch("BEGIN")?;
        Ok(Self { connection, _copy: copy })
    }
}

fn copy_with_log(path: &Path) -> Result<TempDir> {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let files = [(path.to_owned(), "db"), (PathBuf::from(log), "db-wal")];
    let stamps = || files.each_ref().map(|(file, _)| file.metadata().ok().map(|it| (it.len(), it.modified().ok())));
    for _ in 0..MAX_COPIES {
        let (folder, before) = (tempfile::tempdir()?, stamps());
        for (file, name) in files.iter().filter(|(file, _)| file.exists()) {
            fs::copy(file, folder.path().join(name))?;
        }
        if stamps() == before {
            return Ok(folder);
        }
    }
    bail!("it keeps changing")
}

pub fn has_column(database: &Connection, table: &str, column: &str) -> rusqlite::Result<bool> {
    let query = "SELECT 1 FROM sqlite_master t, pragma_table_info(t.name) c
                 WHERE t.type = 'table' AND t.name = ? AND c.name = ?";
    database.prepare(query)?.exists([table, column])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_database_is_read_whole_and_left_as_it_is_whether_in_use_or_not() {
        for (mode, in_use) in [("wal", true), ("wal", false), ("delete", true), ("delete", false)] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("a b?.sqlite");
            let owner = Connection::open(&path).unwrap();
            let statements = "CREATE TABLE t (n); INSERT INTO t VALUES (1); BEGIN; INSERT INTO t VALUES (2)";
            owner.execute_batch(&format!("PRAGMA journal_mode = {mode}; {statements}")).unwrap();
            let _owner = in_use.then_some(owner);
            let files = || -> BTreeMap<_, _> {
                let paths = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
                paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
            };
            let before = files();
            let sum = Database::open(&path).unwrap().connection.query_row("SELECT sum(n) FROM t", [], |row| row.get(0));
            assert_eq!(sum, Ok(1), "{mode}");
            assert!(files() == before, "{mode}");
        }
    }
}
