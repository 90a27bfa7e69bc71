//! Makes a folder a repository, and leaves secrets and build output out of its first commit.

use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use muster_protocol::messages::FirstCommit;

use super::context::open_repository;
use crate::git::record::lock_repository;
use crate::git::worktree::{self, Worktree};
use crate::git::{diff, ignored, secrets};
use crate::shell::Shell;

/// A folder with more files than this is hardly one project.
const MAX_FIRST_FILES: usize = 20_000;

/// A repository that has a commit is left as it is.
pub fn init(root: &Path, shell: &Shell) -> Result<FirstCommit> {
    if open_repository(root)?.is_none() {
        if dirs::home_dir().is_some_and(|home| home.starts_with(root)) {
            bail!("{} holds your whole home folder. Open the project's own folder instead.", root.display());
        }
        shell.git(root, ["init", "--quiet"]).run()?;
    }
    let main = Worktree::open(root, shell).context("`git init` left no repository.")?;
    let _lock = lock_repository(&main.repo)?;
    worktree::exclude_team_dir(&main.repo)?;
    if main.head().is_ok() {
        return Ok(FirstCommit::default());
    }
    let mut files = main.git(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]).paths()?;
    files.retain(|file| !ignored::is_in_build_output(root, file));
    if files.len() > MAX_FIRST_FILES {
        bail!(
            "The folder has more than {MAX_FIRST_FILES} files. Write a .gitignore or make the first commit yourself."
        );
    }
    let (mut left_out, wanted): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|file| secrets::is_secret_file(&file.to_string_lossy()));
    with_paths(&main, &["add"], &wanted)?;
    diff::each_file(&main.repo, None, main.git(["write-tree"]).run()?.parse()?, |file| {
        if !file.alarms().is_empty() && !left_out.iter().any(|known| *known == Path::new(&file.path)) {
            left_out.push(file.path.into());
        }
        Ok(())
    })?;
    with_paths(&main, &["rm", "--cached", "--force", "--quiet", "--ignore-unmatch"], &left_out)?;

    let mut message = tempfile::NamedTempFile::new()?;
    writeln!(message, "Start the repository")?;
    if !left_out.is_empty() {
        writeln!(message, "\nLeft out, because they seem to hold secrets or are very large:")?;
        left_out.iter().try_for_each(|file| writeln!(message, "- {}", file.display()))?;
    }
    main.run_with_hooks(
        &main.hooks_dir(),
        true,
        ["commit", "--quiet", "--allow-empty", "--file", &message.path().to_string_lossy()],
    )?;
    Ok(FirstCommit { left_out: left_out.iter().map(|file| file.display().to_string()).collect() })
}

fn with_paths(main: &Worktree, command: &[&str], paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut list = tempfile::NamedTempFile::new()?;
    list.write_all(&paths.iter().map(|path| path.as_os_str().as_bytes()).collect::<Vec<_>>().join(&0))?;
    let call = main.git(["--literal-pathspecs"]).args(command).args(["--pathspec-file-nul", "--pathspec-from-file"]);
    call.arg(list.path()).run().map(drop)
}
