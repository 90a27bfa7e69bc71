//! The sources, marks, diffs and guards, on real repositories.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use git2::{IndexAddOption, Oid, Repository, RepositoryInitOptions, Signature};
use muster_protocol::messages::{FileDiff, FileEntry, FileGuard, FileKind, FileSource, ListFolder, ReadImage};
use muster_protocol::{Code, Page, Refusal, TaskKey};

use super::source::{Source, base_sources};

/// A repository on `trunk`, whose checkout stands in for a task's worktree.
struct Project {
    scratch: tempfile::TempDir,
    repo: Repository,
}

fn init(folder: &Path) -> Repository {
    Repository::init_opts(folder, RepositoryInitOptions::new().initial_head("trunk")).unwrap()
}

fn tree(repo: &Repository) -> Oid {
    let mut index = repo.index().unwrap();
    index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
    index.write().unwrap();
    index.write_tree().unwrap()
}

fn commit(repo: &Repository) {
    let author = Signature::now("Test", "test@example.com").unwrap();
    let parent = repo.head().and_then(|head| head.peel_to_commit()).ok();
    let tree = repo.find_tree(tree(repo)).unwrap();
    repo.commit(Some("HEAD"), &author, &author, "Commit", &tree, &Vec::from_iter(&parent)).unwrap();
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let project = Self { repo: init(&scratch.path().join("project")), scratch };
        files.iter().for_each(|(path, text)| project.write(path, text));
        commit(&project.repo);
        project.repo.branch("task", &project.repo.head().unwrap().peel_to_commit().unwrap(), false).unwrap();
        project.repo.set_head("refs/heads/task").unwrap();
        project
    }

    fn path(&self, path: &str) -> PathBuf {
        self.scratch.path().join("project").join(path)
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    fn base(&self) -> Source {
        Source::base(&self.path(""), "", None).unwrap()
    }

    fn task(&self) -> Source {
        Source::task(TaskKey(1), Some(&self.path("")), Some("trunk")).unwrap()
    }

    fn change(&self) -> Source {
        let base = self.repo.refname_to_id("refs/heads/trunk").unwrap();
        Source::change(&self.path(""), &tree(&self.repo).to_string(), &base.to_string()).unwrap()
    }
}

fn list_page(source: &Source, path: &str, changed_only: bool, from: u64) -> Result<Page<FileEntry>, Refusal> {
    let unused = FileSource::Base { repository: String::new() };
    source.list_folder(&ListFolder { source: unused, path: path.into(), changed_only, from })
}

/// Such as `src/:M a.txt .env!`, where `!` is a lock.
fn names(entries: &[FileEntry]) -> String {
    let name = |entry: &FileEntry| {
        let mark = entry.mark.map(|mark| format!(":{}", mark.letter())).unwrap_or_default();
        let folder = if entry.kind == FileKind::Folder { "/" } else { "" };
        format!("{}{folder}{mark}{}", entry.name(), if entry.secret { "!" } else { "" })
    };
    entries.iter().map(name).collect::<Vec<_>>().join(" ")
}

fn list(source: &Source, path: &str) -> String {
    names(&list_page(source, path, false, 0).unwrap().items)
}

/// Each line with its sign, and brackets around what is marked.
fn lines(diff: &FileDiff) -> Vec<String> {
    let shown = diff.hunks.iter().flat_map(|hunk| &hunk.lines).map(|line| {
        let mut text = line.text.clone();
        for &(start, end) in line.marked.iter().rev() {
            text.insert(end as usize, ']');
            text.insert(start as usize, '[');
        }
        format!("{}{text}", line.sign())
    });
    shown.collect()
}

fn guard_of_file(source: &Source, path: &str) -> Option<FileGuard> {
    let content = source.read(path).unwrap();
    content.withheld.map(|withheld| withheld.guard).inspect(|_| assert_eq!(content.text, "", "{path}"))
}

fn guard_of_diff(source: &Source, path: &str) -> Option<FileGuard> {
    let diff = source.diff_file(path).unwrap();
    diff.withheld.map(|withheld| withheld.guard).inspect(|_| assert_eq!(diff.hunks, [], "{path}"))
}

#[test]
fn a_worktree_is_marked_against_its_merge_base_and_the_base_shows_only_what_is_committed() {
    let long = "one\ntwo\nthree\nfour\nfive\n";
    let project =
        Project::with(&[("B.txt", "b\n"), ("a.txt", "a\n"), ("old.txt", long), ("gone/x", "x\n"), ("src/l", "l\n")]);
    project.write("src/l", "committed on the task's branch\n");
    commit(&project.repo);
    project.write("a.txt", "edited\n");
    project.write("new/n.txt", "n\n");
    fs::rename(project.path("old.txt"), project.path("moved.txt")).unwrap();
    fs::remove_dir_all(project.path("gone")).unwrap();

    for source in [project.task(), project.change()] {
        assert_eq!(list(&source, ""), "gone/:M new/:M src/:M a.txt:M B.txt moved.txt:R");
        assert_eq!(names(&list_page(&source, "", true, 0).unwrap().items), "gone/:M new/:M src/:M a.txt:M moved.txt:R");
        assert_eq!(list(&source, "./gone/"), "x:D");
        assert_eq!(names(&source.list_changed(0).unwrap().items), "a.txt:M x:D moved.txt:R n.txt:A l:M");
        assert_eq!(source.read("a.txt").unwrap().text, "edited\n");
        assert_eq!(guard_of_file(&source, "gone/x"), Some(FileGuard::Deleted));
        assert_eq!(lines(&source.diff_file("gone/x").unwrap()), ["-x"]);
        assert_eq!(source.diff_file("moved.txt").unwrap().renamed_from.as_deref(), Some("old.txt"));
        assert_eq!(source.diff_file("B.txt").unwrap().mark, None);
        assert_eq!(source.read("nothing").unwrap_err().code, Code::NotFound);
    }
    assert_eq!(list(&project.base(), ""), "gone/ src/ a.txt B.txt old.txt");
    assert_eq!(project.base().read("src/l").unwrap().text, "l\n");
}

#[test]
fn a_diff_marks_what_changed_inside_a_line() {
    let project = Project::with(&[("a", "same\nlet café = total / count;\nend\n")]);
    project.write("a", "same\nlet café = total / length;\nend\nmore\n");
    let diff = project.task().diff_file("a").unwrap();
    assert_eq!(
        lines(&diff),
        [" same", "-let café = total / [count;]", "+let café = total / [length;]", " end", "+more"]
    );
    assert_eq!((diff.added, diff.removed, &*diff.hunks[0].header), (2, 1, "@@ -1,3 +1,4 @@"));
    let numbers: Vec<_> = diff.hunks[0].lines.iter().map(|line| (line.old, line.new)).collect();
    assert_eq!(numbers[1..4], [(Some(2), None), (None, Some(2)), (Some(3), Some(3))]);
}

#[test]
fn a_change_that_lines_do_not_show_gets_a_note() {
    let project = Project::with(&[("run", "x\n"), ("crlf", "x\n"), ("cut", "x\n"), ("mended", "x"), ("link", "x\n")]);
    fs::set_permissions(project.path("run"), fs::Permissions::from_mode(0o755)).unwrap();
    project.write("crlf", "x\r\n");
    project.write("cut", "x");
    project.write("mended", "x\n");
    fs::remove_file(project.path("link")).unwrap();
    symlink("run", project.path("link")).unwrap();
    for source in [project.task(), project.change()] {
        for (path, note) in [
            ("run", "Made executable."),
            ("crlf", "Line ends became CRLF."),
            ("cut", "The last line has no line end."),
            ("mended", "The last line had no line end."),
            ("link", "This is a symbolic link: its line is where it leads."),
        ] {
            assert_eq!(source.diff_file(path).unwrap().note.as_deref(), Some(note), "{path}");
        }
        assert_eq!(lines(&source.diff_file("link").unwrap()), ["-x", "+run"]);
    }
}

#[test]
fn no_answer_holds_a_secret_files_content() {
    let secrets =
        [".env", ".ENV.local", "tls/a.pem", "a.key", "id_rsa", "credentials.json", "a.p12", ".npmrc", ".pypirc"];
    let mut files: Vec<_> = secrets.iter().map(|path| (*path, "hunter2\n")).collect();
    files.extend([(".env.example", "A=\n"), (".env.old", "1\n2\n3\n4\n5\nhunter2 hunter2\n")]);
    let project = Project::with(&files);
    secrets.iter().for_each(|path| project.write(path, "hunter2 changed\n"));
    fs::remove_file(project.path(".env.old")).unwrap();
    project.write("notes", "1\n2\n3\n4\n5\nhunter2 hunter2\n6\n");
    for source in [project.base(), project.task(), project.change()] {
        for path in secrets.into_iter().chain([".env/", "./.env"]) {
            assert_eq!(
                [guard_of_file(&source, path), guard_of_diff(&source, path)],
                [Some(FileGuard::Secret); 2],
                "{path}"
            );
        }
        assert!(!format!("{:?}", source.diff_all(0).unwrap()).contains("hunter2"));
        assert_eq!(guard_of_file(&source, ".env.example"), None);
        assert!(list(&source, "tls").ends_with('!'));
    }
    assert_eq!(guard_of_file(&project.task(), "notes"), Some(FileGuard::Secret));
}

#[test]
fn no_path_leaves_the_root_and_no_link_is_followed() {
    let project = Project::with(&[(".env", "hunter2\n")]);
    fs::write(project.scratch.path().join("outside"), "hunter2\n").unwrap();
    for (link, target) in [("file", "../outside"), ("up", ".."), ("inside", ".env")] {
        symlink(target, project.path(link)).unwrap();
    }
    let absolute = project.scratch.path().join("outside");
    for source in [project.task(), project.change()] {
        for path in ["file", "up/outside", "inside"] {
            assert_eq!(guard_of_file(&source, path), Some(FileGuard::Symlink), "{path}");
        }
        assert!(list_page(&source, "up", false, 0).unwrap_err().message.contains("symbolic link"));
        assert!(!format!("{:?}", source.diff_all(0).unwrap()).contains("hunter2"));
        for path in ["../outside", "a/../../outside", absolute.to_str().unwrap()] {
            for refusal in
                [source.read(path).err(), source.diff_file(path).err(), list_page(&source, path, false, 0).err()]
            {
                assert!(refusal.unwrap().message.ends_with("is outside the repository."), "{path}");
            }
        }
    }
}

#[test]
fn a_named_pipe_is_neither_listed_nor_waited_for() {
    let project = Project::with(&[("a", "a\n")]);
    rustix::fs::mkfifoat(rustix::fs::CWD, project.path("pipe"), rustix::fs::Mode::RWXU).unwrap();
    assert_eq!(list(&project.task(), ""), "a");
    assert_eq!(project.task().read("pipe").unwrap_err().code, Code::NotFound);
}

#[test]
fn build_folders_are_skipped_except_in_a_change_that_is_up_for_approval() {
    let project = Project::with(&[("bin/target", "a script\n"), (".team/config.toml", "\n")]);
    for path in ["target/a", "web/node_modules/a", ".team/config.toml"] {
        project.write(path, "new\n");
    }
    let task = project.task();
    assert_eq!([list(&task, ""), list(&task, "web"), list(&task, "bin")], ["bin/ web/", "", "target"]);
    assert_eq!(task.list_changed(0).unwrap().items, []);
    for path in ["target/a", "web/node_modules/a", ".team/config.toml", ".git/config", ".git"] {
        assert_eq!([guard_of_file(&task, path), guard_of_diff(&task, path)], [Some(FileGuard::Skipped); 2], "{path}");
    }
    assert_eq!(list_page(&task, "target", false, 0).unwrap_err().message, "Muster does not show what is in target.");
    assert_eq!(
        project.change().diff_all(0).unwrap().items.iter().map(|diff| diff.added).collect::<Vec<_>>(),
        [1, 1, 1]
    );
}

#[test]
fn an_attribute_cannot_hide_lines_from_the_approver() {
    let project = Project::with(&[("a", "old\n")]);
    project.write(".gitattributes", "* -diff\n");
    project.write("a", "new\n");
    assert_eq!(lines(&project.change().diff_file("a").unwrap()), ["-[old]", "+[new]"]);
}

#[test]
fn binary_and_large_files_and_diffs_each_have_their_own_message() {
    let lock_file: String = (0..15_000).map(|line| format!("{line:0100}\n")).collect();
    let project = Project::with(&[("lock", &lock_file)]);
    project.write("lock", format!("{lock_file}one more\n"));
    project.write("image", b"\x89PNG\0\0");
    project.write("latin-1", b"caf\xe9\n");
    project.write("at-limit", "x".repeat(1_000_000));
    project.write("wide", "x".repeat(1_000_001));
    project.write("long", "x\n".repeat(20_001));
    project.write("longest", "x\n".repeat(20_000));
    for source in [project.task(), project.change()] {
        let of_file = |path| source.read(path).unwrap().withheld.map(|withheld| withheld.message).unwrap_or_default();
        let of_diff =
            |path| source.diff_file(path).unwrap().withheld.map(|withheld| withheld.message).unwrap_or_default();
        assert_eq!([of_file("image"), of_diff("image")], ["This is a binary file."; 2]);
        assert!(
            of_file("wide").starts_with("This file is 1.1 MB") && of_file("lock").starts_with("This file is 1.6 MB")
        );
        assert!(of_diff("wide").starts_with("This diff is over 1 MB"));
        assert!(of_diff("long").starts_with("This diff is over 20,000 lines"));
        assert_eq!([of_file("at-limit"), of_diff("longest"), of_diff("lock")], [""; 3]);
        assert_eq!(source.read("latin-1").unwrap().text, "caf\u{fffd}\n");
    }
}

#[test]
fn long_answers_come_in_pages_and_a_listing_past_its_limit_is_refused() {
    let project = Project::with(&[(".gitignore", "many/\n")]);
    for number in 0..20_000 {
        project.write(&format!("many/{number}"), "");
    }
    for number in 0..5 {
        project.write(&format!("big-{number}"), format!("{number:0999}\n").repeat(300));
    }
    fn count<T: serde::Serialize>(page_from: impl Fn(u64) -> Page<T>) -> usize {
        let pages = std::iter::successors(Some(page_from(0)), |page| page.next.map(&page_from));
        pages.inspect(|page| assert!(super::guards::encoded_len(page) < 1_000_000)).map(|page| page.items.len()).sum()
    }
    let task = project.task();
    assert_eq!(count(|from| list_page(&task, "many", false, from).unwrap()), 20_000);
    assert_eq!(count(|from| task.diff_all(from).unwrap()), 5);
    project.write("many/one-more", "");
    assert_eq!(list_page(&task, "many", false, 0).unwrap_err().message, "This folder has over 20,000 entries.");
}

#[test]
fn a_plain_folder_lists_the_repositories_one_level_down() {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path();
    assert!(base_sources(root, None).note.unwrap().contains("not a git repository"));
    for name in ["web", "Api", ".hidden", "node_modules", "target", "deep/er"] {
        commit(&init(&root.join(name)));
    }
    symlink("web", root.join("link")).unwrap();
    let labels: Vec<_> = base_sources(root, None).sources.into_iter().map(|source| source.label).collect();
    assert_eq!(labels, ["Api (trunk)", "web (trunk)"]);
    assert!(Source::base(root, "web", None).is_ok());
    for name in ["", "link", ".hidden", "deep/er", "web/../web"] {
        assert_eq!(Source::base(root, name, None).err().map(|refusal| refusal.code), Some(Code::NotFound), "{name}");
    }
    init(&root.join("empty"));
    assert!(base_sources(&root.join("empty"), None).note.unwrap().contains("no commit yet"));
}

fn change_of(project: &Project) -> (String, String) {
    (tree(&project.repo).to_string(), project.repo.refname_to_id("HEAD").unwrap().to_string())
}

#[test]
fn what_changed_since_an_earlier_look_leaves_out_what_the_base_brought() {
    let lines = |first, middle, last| format!("{first}\n2\n3\n4\n{middle}\n6\n7\n8\n{last}\n");
    let project = Project::with(&[("a.txt", &lines("1", "5", "9"))]);
    project.write("a.txt", lines("1", "seen", "9"));
    let (earlier_tree, earlier_base) = change_of(&project);
    project.write("a.txt", lines("base", "5", "9"));
    project.write("from-base.txt", "new");
    commit(&project.repo);
    project.write("a.txt", lines("base", "seen", "9"));
    let open = |(tree, base): (String, String)| Source::change(&project.path(""), &tree, &base).unwrap();
    let version = |change| open(change).diff_file("a.txt").unwrap().version;
    assert_eq!(version(change_of(&project)), version((earlier_tree.clone(), earlier_base.clone())));

    project.write("a.txt", lines("base", "seen", "unseen"));
    assert_ne!(version(change_of(&project)), version((earlier_tree.clone(), earlier_base.clone())));
    let since = open(change_of(&project)).since(&earlier_tree, &earlier_base).unwrap().diff_all(0).unwrap().items;
    let changed = since.iter().flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.lines).filter(|it| it.sign() != ' ');
    assert_eq!(changed.map(|line| line.text.as_str()).collect::<Vec<_>>(), ["9", "unseen"]);
}

#[test]
fn generated_files_are_known_by_name_or_by_attribute() {
    let project = Project::with(&[(".gitattributes", "api/** linguist-generated\nhand.lock -linguist-generated\n")]);
    for path in ["api/client.ts", "hand.lock", "src/lock.rs", "web/package-lock.json"] {
        project.write(path, "new");
    }
    let (tree, base) = change_of(&project);
    let files = Source::change(&project.path(""), &tree, &base).unwrap().diff_all(0).unwrap().items;
    assert_eq!(files.iter().map(|file| file.is_generated).collect::<Vec<_>>(), [true, false, false, true]);
}

#[test]
fn an_image_is_read_before_and_after_and_every_path_is_listed() {
    let project = Project::with(&[("art/Logo.PNG", "old"), ("notes.txt", "")]);
    project.write("art/Logo.PNG", "new");
    project.write("huge.png", vec![0; 8_000_001]);
    let source = Source::task(TaskKey(1), Some(&project.path("")), Some("trunk")).unwrap();
    let read = |path: &str, before| {
        let ask = ReadImage { source: FileSource::Task { key: TaskKey(1) }, path: path.into(), before, from: 0 };
        source.read_image(&ask).map(|page| page.items.concat()).unwrap_or_else(|refusal| refusal.message)
    };
    assert_eq!(read("art/Logo.PNG", true), "data:image/png;base64,b2xk");
    assert_eq!(read("art/Logo.PNG", false), "data:image/png;base64,bmV3");
    assert!(read("huge.png", false).contains("the limit is 8 MB"));
    assert!(read("notes.txt", false).contains("not an image"));
    assert_eq!(source.list_paths(0).unwrap().items, ["art/Logo.PNG", "huge.png", "notes.txt"]);
}
