//! Reads Vibe Kanban's SQLite database. Its tables differ by release, so each query is chosen by the columns at hand.

use std::path::{Path, PathBuf};

use muster_protocol::{Code, Refusal};
use rusqlite::{Connection, Row};

use super::item::{Found, folded};
use super::project::{Choice, Project};
use super::sqlite::{Database, has_column};
use super::tracker::{self, Record};

pub fn read(path: &Path, name: &str, choice: &Choice) -> Result<Found, Refusal> {
    let unreadable = |error: &dyn std::fmt::Display| {
        let hint = "Stop Vibe Kanban and try again, or import a backup of the file.";
        Refusal::new(Code::Invalid, format!("{name} cannot be read: {error}."), hint)
    };
    let failed = |error: rusqlite::Error| unreadable(&error);
    let database = Database::open(path).map_err(|error| unreadable(&error))?;
    let database = &database.connection;
    if !has_column(database, "tasks", "project_id").map_err(failed)? {
        let hint = "Name its `db.v2.sqlite` or `db.sqlite`. For Beads, run `bd export | muster task import -`.";
        return Err(Refusal::new(Code::Invalid, format!("{name} is not a database of Vibe Kanban."), hint));
    }
    let projects = projects(database).map_err(failed)?;
    let project = choice.among(&projects, name)?;
    let records = project.map_or(Ok(Vec::new()), |project| tasks(database, project)).map_err(failed)?;
    let mut found = tracker::link("Vibe Kanban", records, folded)?;
    if let Some(project) = project.filter(|project| choice.name.is_none() && !choice.is_here(project)) {
        found.notes.push(format!("the only project, \"{}\", does not name this repository.", project.name));
    }
    if name == "db.sqlite" && path.with_file_name("db.v2.sqlite").exists() {
        found.notes.push("db.v2.sqlite, beside this file, is the one that later releases of Vibe Kanban use.".into());
    }
    if found.items.is_empty() {
        found.notes.push("a board on Vibe Kanban's server is not in this file. Import its exported issues.csv.".into());
    }
    Ok(found)
}

fn projects(database: &Connection) -> rusqlite::Result<Vec<Project>> {
    let paths = match has_column(database, "project_repos", "repo_id")? {
        true => {
            "SELECT r.path FROM project_repos p JOIN repos r ON r.id = p.repo_id WHERE lower(hex(p.project_id)) = ?"
        }
        false => "SELECT git_repo_path FROM projects WHERE lower(hex(id)) = ?",
    };
    let mut paths = database.prepare(paths)?;
    let project = |row: &Row| {
        let id: String = row.get(0)?;
        let repositories = paths.query_map([&id], |row| text(row, 0).map(PathBuf::from))?.collect::<Result<_, _>>()?;
        Ok(Project { id, name: text(row, 1)?, repositories })
    };
    database.prepare("SELECT lower(hex(id)), name FROM projects ORDER BY name")?.query_map([], project)?.collect()
}

fn tasks(database: &Connection, project: &Project) -> rusqlite::Result<Vec<Record>> {
    // A subtask names the attempt at its parent that it was made from.
    let parent = if has_column(database, "tasks", "parent_workspace_id")? {
        "SELECT task_id FROM workspaces WHERE id = t.parent_workspace_id"
    } else if has_column(database, "tasks", "parent_task_attempt")? {
        "SELECT task_id FROM task_attempts WHERE id = t.parent_task_attempt"
    } else {
        "NULL"
    };
    let query = format!(
        "SELECT lower(hex(id)), title, description, status, lower(hex(({parent}))) FROM tasks t
         WHERE lower(hex(project_id)) = ? ORDER BY created_at, rowid"
    );
    let record = |row: &Row| {
        Ok(Record {
            id: row.get(0)?,
            title: text(row, 1)?,
            description: text(row, 2)?,
            done: tracker::is_finished(&text(row, 3)?),
            parent: Some(text(row, 4)?).filter(|id| !id.is_empty()),
            ..Record::default()
        })
    };
    database.prepare(&query)?.query_map([&project.id], record)?.collect()
}

fn text(row: &Row, column: usize) -> rusqlite::Result<String> {
    Ok(row.get::<_, Option<String>>(column)?.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLY: &str = "
        CREATE TABLE projects (id, name, git_repo_path);
        INSERT INTO projects VALUES (x'a1', 'Shop', '/code/web'), (x'a2', 'Blog', '/code/blog');
        CREATE TABLE task_attempts (id, task_id);
        INSERT INTO task_attempts VALUES (x'c1', x'b1'), (x'c2', NULL);
        CREATE TABLE tasks (id, project_id, title, description, status, created_at, parent_task_attempt);
        INSERT INTO tasks VALUES
            (x'b2', x'a1', 'Form', 'Two fields.', 'inreview', '2025-02', x'c1'),
            (x'b1', x'a1', 'Login', NULL, 'todo', '2025-01', x'c2'),
            (x'b3', x'a1', 'Old', NULL, 'cancelled', '2025-03', NULL),
            (x'b4', x'a2', 'Post', NULL, 'todo', '2025-04', NULL);";
    const TO_LATE: &str = "
        CREATE TABLE repos AS SELECT id, git_repo_path AS path FROM projects UNION SELECT x'd1', '/code/api';
        CREATE TABLE project_repos AS SELECT id AS project_id, id AS repo_id FROM projects UNION SELECT x'a1', x'd1';
        ALTER TABLE projects DROP COLUMN git_repo_path;
        ALTER TABLE task_attempts RENAME TO workspaces;
        ALTER TABLE tasks RENAME COLUMN parent_task_attempt TO parent_workspace_id;";

    fn of_shop(statements: &str) -> Result<Found, Refusal> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        Connection::open(&path).unwrap().execute_batch(statements).unwrap();
        read(&path, "db", &Choice { name: None, workspace: "/code/web".into() })
    }

    #[test]
    fn early_and_late_releases_give_the_same_tasks() {
        let found = of_shop(EARLY).unwrap();
        assert_eq!(tracker::outline(&found), ["Login (normal): ", "Form (normal) in Login: Two fields."]);
        assert_eq!((found.items.len(), &*found.items[0].1.id, found.notes.len()), (3, "vibe kanban b1", 0));
        assert_eq!(of_shop(&format!("{EARLY}{TO_LATE}")).unwrap(), found);
        let earliest = of_shop(&format!("{EARLY} ALTER TABLE tasks DROP COLUMN parent_task_attempt")).unwrap();
        assert_eq!(tracker::outline(&earliest)[1], "Form (normal): Two fields.");
    }

    #[test]
    fn another_programs_database_is_refused() {
        assert_eq!(of_shop("CREATE TABLE issues (id)").unwrap_err().message, "db is not a database of Vibe Kanban.");
    }
}
