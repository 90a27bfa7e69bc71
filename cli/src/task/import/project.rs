//! Chooses among the projects of a Vibe Kanban source.

use std::path::{Path, PathBuf};

use muster_protocol::{Code, Refusal};

use super::item::folded;

#[derive(Default)]
pub struct Choice {
    /// From `--project`: a name, or the path of a repository.
    pub name: Option<String>,
    pub workspace: PathBuf,
}

pub struct Project {
    pub id: String,
    pub name: String,
    /// A CSV export names none.
    pub repositories: Vec<PathBuf>,
}

impl Choice {
    /// Nothing if there are no projects and none was asked for.
    pub fn among<'a>(&self, projects: &'a [Project], source: &str) -> Result<Option<&'a Project>, Refusal> {
        let is_named = |project: &&Project| {
            self.name.as_ref().is_none_or(|name| {
                [&project.name, &project.id].iter().any(|it| folded(it) == folded(name)) || project.has(name.as_ref())
            })
        };
        let named: Vec<_> = projects.iter().filter(is_named).collect();
        let here: Vec<_> = named.iter().copied().filter(|project| self.is_here(project)).collect();
        let fault = match (named.as_slice(), here.as_slice(), &self.name) {
            ([only], _, _) | (_, [only], _) => return Ok(Some(only)),
            ([], _, None) => return Ok(None),
            ([], _, Some(name)) => format!("has no project \"{name}\""),
            (_, [], None) => "has several projects, and none is this workspace's".into(),
            _ => "has several projects that fit".into(),
        };
        let choices: String = projects.iter().map(|project| format!("\n  {}", project.label(projects))).collect();
        Err(Refusal::new(Code::Invalid, format!("{source} {fault}."), format!("Choose with `--project`:{choices}")))
    }

    pub fn is_here(&self, project: &Project) -> bool {
        let folder = self.workspace.file_name().unwrap_or_default().to_string_lossy();
        project.has(&self.workspace) || project.repositories.is_empty() && folded(&project.name) == folded(&folder)
    }
}

impl Project {
    fn has(&self, repository: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        self.repositories.iter().any(|own| real(own) == real(repository))
    }

    /// What to give `--project`, and the repositories.
    fn label(&self, all: &[Project]) -> String {
        let has_twin = all.iter().any(|other| other.id != self.id && folded(&other.name) == folded(&self.name));
        let (word, name) = if has_twin { (&self.id, Some(self.name.clone())) } else { (&self.name, None) };
        let paths = self.repositories.iter().map(|path| path.display().to_string());
        let about = name.into_iter().chain(paths).collect::<Vec<_>>().join(", ");
        let word = shell_words::quote(word);
        if about.is_empty() { word.into() } else { format!("{word} ({about})") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_project_is_the_named_one_or_else_this_workspaces() {
        let project = |id: &str, name: &str, paths: &[&str]| Project {
            id: id.into(),
            name: name.into(),
            repositories: paths.iter().map(PathBuf::from).collect(),
        };
        let projects = [
            project("01", "Web shop", &["/code/web/", "/code/api"]),
            project("02", "App", &["/code/app", "/code/api"]),
            project("03", "app", &["/old/app"]),
            project("04", "Notes", &[]),
        ];
        let choices = "\n  'Web shop' (/code/web/, /code/api)\n  02 (App, /code/app, /code/api)\n  03 (app, /old/app)";
        let cases = [
            (None, "/code/web", Ok("01")),
            (None, "/code/notes", Ok("04")),
            (Some("web  SHOP"), "/code/app", Ok("01")),
            (Some("app"), "/old/app", Ok("03")),
            (Some("/old/app"), "/x", Ok("03")),
            (Some("02"), "/x", Ok("02")),
            (Some("app"), "/x", Err("several projects that fit")),
            (None, "/code/api", Err("several projects that fit")),
            (Some("shop"), "/code/web", Err("has no project \"shop\"")),
            (None, "/x", Err(choices)),
        ];
        for (name, workspace, expected) in cases {
            let choice = Choice { name: name.map(String::from), workspace: workspace.into() };
            match (choice.among(&projects, "db"), expected) {
                (Ok(Some(project)), Ok(id)) => assert_eq!(project.id, id),
                (Err(refusal), Err(words)) => assert!(refusal.to_string().contains(words), "{refusal}"),
                _ => panic!("{name:?} in {workspace}"),
            }
        }
    }
}
