//! Which commands are Muster's to run, and what an agent is told instead.

use super::shell::{self, UNKNOWN};

/// How many shells, wrappers and aliases deep a command is followed.
const MAX_DEPTH: usize = 16;

const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash", "fish"];
/// Programs that run the rest of their arguments as a command.
const WRAPPERS: &[&str] = &[
    "builtin", "busybox", "chronic", "command", "doas", "env", "exec", "flock", "ionice", "nice", "nohup", "parallel",
    "rtk", "setsid", "stdbuf", "sudo", "time", "timeout", "unbuffer", "watch", "xargs",
];

const SHIP: &str = "Muster commits, pushes and opens the pull request itself once the user approves. \
    Leave your changes uncommitted in the working tree and finish with the `report` tool.";
const HISTORY: &str = "Muster merges the base and keeps the history itself. Edit the files to the state that you \
    want (`git show REV:PATH` and `git apply` help), or report `blocked` if that is not enough.";
const STASH: &str = "All worktrees share one stash, so work gets lost there. \
    Read an old version with `git show HEAD:PATH`, or copy the file aside.";
const REFS: &str = "Muster owns the branches, tags and worktrees. \
    Stay on this branch and change only files; `git show HEAD:PATH > PATH` undoes an edit.";

type Verdict = Result<(), String>;

pub struct Rules<'a> {
    pub git_alias: &'a dyn Fn(&str) -> Option<String>,
    /// Whether a word names a file in the agent's folder, and no branch or commit.
    pub is_only_file: &'a dyn Fn(&str) -> bool,
    pub is_commit: &'a dyn Fn(&str) -> bool,
}

impl Rules<'_> {
    pub fn script(&self, script: &str, depth: usize) -> Verdict {
        let commands = shell::commands(script).ok_or(
            "Muster's guard could not parse this command, so it was not run. \
             Check its quotes and brackets, or split it into simpler commands.",
        )?;
        commands.iter().try_for_each(|command| {
            self.command(&command.words.iter().map(String::as_str).collect::<Vec<_>>(), &command.input, depth)
        })
    }

    fn command(&self, words: &[&str], input: &[String], depth: usize) -> Verdict {
        let [program, arguments @ ..] = words else { return Ok(()) };
        if depth > MAX_DEPTH {
            return Err("This command is nested too deeply for Muster's guard. Run it more directly.".into());
        }
        let depth = depth + 1;
        match file_name(program) {
            "git" => self.git(arguments, depth),
            "gh" => gh(arguments),
            "glab" => glab(arguments),
            "tea" => tea(arguments),
            name if crate::BUILT_IN.iter().any(|harness| harness.executable == name) && arguments != ["--version"] => {
                Err(crate::NO_NESTING.into())
            }
            "eval" => self.script(&arguments.join(" "), depth),
            "trap" => arguments.first().map_or(Ok(()), |handler| self.script(handler, depth)),
            "find" => arguments
                .split(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(word))
                .skip(1)
                .try_for_each(|command| self.command(command, &[], depth)),
            name if SHELLS.contains(&name) => self.shell(arguments, input, depth),
            name if WRAPPERS.contains(&name) => match wrapped(name, arguments) {
                [line, rest @ ..] if line.contains(' ') && !line.starts_with('/') => {
                    self.script(&format!("{line} {}", shell_words::join(rest)), depth)
                }
                command => self.command(command, input, depth),
            },
            // `$GIT push`, `$(which git) push`
            name if name == UNKNOWN.to_string() => match git_verb(arguments) {
                [verb, rest @ ..] => git_rule(verb, rest).and(gh_pr(arguments)),
                [] => Ok(()),
            },
            name => name.strip_prefix("git-").map_or(Ok(()), |verb| git_rule(verb, arguments)),
        }
    }

    fn shell(&self, arguments: &[&str], input: &[String], depth: usize) -> Verdict {
        let operands = operands(arguments, &["-o", "-O", "-eo", "-euo", "-euxo", "--rcfile"]);
        match operands.first() {
            Some(script) if has_flag(arguments, "c", &["--command"]) => self.script(script, depth),
            Some(_file) if !has_flag(arguments, "s", &[]) => Ok(()),
            _ => input.iter().try_for_each(|script| self.script(script, depth)),
        }
    }

    fn git(&self, arguments: &[&str], depth: usize) -> Verdict {
        let [verb, rest @ ..] = git_verb(arguments) else { return Ok(()) };
        let options = &arguments[..arguments.len() - rest.len() - 1];
        if verb.contains(UNKNOWN) || options.iter().any(|option| option.to_lowercase().starts_with("alias.")) {
            return Err("Muster's guard cannot tell which git command this is. Write the command out.".into());
        }
        git_rule(verb, rest)?;
        if *verb == "checkout" && lone_target(rest).is_some_and(|word| !(self.is_only_file)(word)) {
            return Err(format!("Muster does not let agents run this `git checkout`. {REFS}"));
        }
        match (*verb, operands(rest, &[]).as_slice()) {
            // Only git can tell a branch called `develop` from a file.
            ("reset", _) if lone_target(rest).is_some_and(|word| word != "@" && (self.is_commit)(word)) => {
                Err(format!("Muster does not let agents run this `git reset`. {REFS}"))
            }
            ("submodule", ["foreach", ..]) | ("bisect", ["run", ..]) => {
                let command = rest.iter().skip_while(|word| word.starts_with('-') || ["foreach", "run"].contains(word));
                self.script(&command.copied().collect::<Vec<_>>().join(" "), depth)
            }
            // No alias can replace these, so the commonest commands need no look-up.
            ("status" | "diff" | "log" | "show" | "add" | "grep" | "ls-files" | "rev-parse", _) => Ok(()),
            _ => (self.git_alias)(verb).map_or(Ok(()), |alias| {
                let start = alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
                self.script(&format!("{start} {}", shell_words::join(rest)), depth)
            }),
        }
    }
}

/// The command that a wrapper runs. A word after an option counts as its value, unless the guard knows it as a program.
fn wrapped<'a>(wrapper: &str, arguments: &'a [&'a str]) -> &'a [&'a str] {
    let mut is_value = wrapper == "flock";
    let start = arguments.iter().position(|word| {
        let name = file_name(word.split(' ').next().unwrap_or(word));
        let known = ["git", "gh", "glab", "tea"].iter().chain(SHELLS).chain(WRAPPERS).any(|program| *program == name);
        let is_setting = word.starts_with(|c: char| c.is_ascii_digit() || c == UNKNOWN);
        let is_verb = wrapper == "rtk" && ["proxy", "run", "err", "test", "summary"].contains(word);
        let was_value = std::mem::replace(&mut is_value, word.starts_with('-') && *word != "--");
        let assigns = word.split_once('=').is_some_and(|(variable, _)| !variable.contains(' '));
        !assigns && (known || !(word.starts_with('-') || was_value || is_setting || is_verb))
    });
    &arguments[start.unwrap_or(arguments.len())..]
}

/// The arguments from git's subcommand on.
fn git_verb<'a>(mut arguments: &'a [&'a str]) -> &'a [&'a str] {
    loop {
        arguments = match arguments {
            ["-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" | "--config-env", _, rest @ ..] => rest,
            ["--help" | "-h", ..] => return &[],
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments,
        }
    }
}

fn git_rule(verb: &str, arguments: &[&str]) -> Verdict {
    let flag = |short, long| has_flag(arguments, short, long);
    let operands = operands(arguments, &["--sort", "--format"]);
    let first = operands.first().copied().unwrap_or_default();
    let lists = || {
        operands.is_empty()
            || flag("l", &["--list", "--contains", "--no-contains", "--merged", "--no-merged", "--points-at"])
    };
    let advice = match verb {
        _ if matches!(arguments, ["--help" | "-h"]) => return Ok(()),
        "commit" | "push" | "send-pack" => SHIP,
        "merge" | "pull" | "rebase" | "cherry-pick" | "revert" | "am" => HISTORY,
        "filter-branch" | "filter-repo" | "fast-import" => HISTORY,
        "subtree" if !operands.is_empty() => HISTORY,
        "stash" if !matches!(arguments.first(), Some(&"list" | &"show")) => STASH,
        "branch" if flag("dDmMcCf", &["--delete", "--move", "--copy", "--force"]) || !lists() => REFS,
        "tag" if flag("d", &["--delete"]) || !(lists() || flag("nv", &["--verify"])) => REFS,
        "update-ref" | "switch" => REFS,
        "checkout" if flag("bBdt", &["--orphan", "--detach", "--track"]) => REFS,
        "symbolic-ref" if operands.len() > 1 || flag("d", &["--delete"]) => REFS,
        "replace" if !lists() => REFS,
        "reflog" if ["expire", "delete", "drop"].contains(&first) => REFS,
        "worktree" if !["", "list"].contains(&first) => REFS,
        "fetch" if operands.iter().skip(1).any(|refspec| refspec.contains(':')) => REFS,
        "reset" if reset_moves_branch(arguments, &operands) => REFS,
        _ => return Ok(()),
    };
    Err(format!("Muster does not let agents run this `git {verb}`. {advice}"))
}

/// The word that may be a branch to switch or reset to. A lone one can be a file too, but git takes the branch first.
fn lone_target<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    let names_files = arguments.iter().rev().skip(1).any(|word| *word == "--")
        || has_flag(arguments, "p", &["--patch", "--ours", "--theirs", "--pathspec-from-file"]);
    match operands(arguments, &["--conflict"])[..] {
        _ if names_files => None,
        [] => arguments.contains(&"-").then_some("-"),
        [word] if word != "HEAD" && !word.starts_with('.') && !word.contains('*') => Some(word),
        _ => None,
    }
}

/// With paths, or with no commit but `HEAD`, a reset changes only the index and the files.
fn reset_moves_branch(arguments: &[&str], operands: &[&str]) -> bool {
    let [target] = operands else { return false };
    let is_path = arguments.iter().rev().skip(1).any(|word| *word == "--");
    let is_commit = has_flag(arguments, "", &["--soft", "--mixed", "--hard", "--keep", "--merge"])
        || target.contains(['~', '^', '@'])
        || target.ends_with("_HEAD")
        || target.starts_with("origin/")
        || ["main", "master"].contains(target)
        || (target.len() >= 7 && target.bytes().all(|byte| byte.is_ascii_hexdigit()));
    is_commit && !is_path && !["HEAD", "@"].contains(target)
}

fn gh(arguments: &[&str]) -> Verdict {
    gh_pr(arguments)?;
    match operands(arguments, &["-R", "--repo"]).as_slice() {
        ["api", rest @ ..] if api_writes(arguments, rest.contains(&"graphql")) => {
            Err(format!("Muster does not let agents write through `gh api`. {SHIP}"))
        }
        ["repo", verb @ ("sync" | "delete"), ..] => {
            Err(format!("Muster does not let agents run `gh repo {verb}`. {REFS}"))
        }
        _ => Ok(()),
    }
}

fn gh_pr(arguments: &[&str]) -> Verdict {
    match operands(arguments, &["-R", "--repo"]).as_slice() {
        ["pr", "view" | "list" | "ls" | "diff" | "checks" | "status", ..] => Ok(()),
        ["pr", _] if arguments.last() == Some(&"--help") => Ok(()),
        ["pr", verb, ..] => Err(format!("Muster does not let agents run `gh pr {verb}`. {SHIP}")),
        _ => Ok(()),
    }
}

fn glab(arguments: &[&str]) -> Verdict {
    match operands(arguments, &["-R", "--repo"]).as_slice() {
        _ if arguments.last() == Some(&"--help") => Ok(()),
        ["mr", "view" | "show" | "list" | "ls" | "diff" | "issues" | "approvers", ..] => Ok(()),
        ["api", rest @ ..] if api_writes(arguments, rest.contains(&"graphql")) => {
            Err(format!("Muster does not let agents write through `glab api`. {SHIP}"))
        }
        [noun @ ("mr" | "stack"), verb, ..] => {
            Err(format!("Muster does not let agents run `glab {noun} {verb}`. {SHIP}"))
        }
        ["repo" | "project", verb @ ("delete" | "mirror" | "transfer"), ..] => {
            Err(format!("Muster does not let agents run `glab repo {verb}`. {REFS}"))
        }
        _ => Ok(()),
    }
}

fn tea(arguments: &[&str]) -> Verdict {
    match operands(
        arguments,
        &["-r", "--repo", "-R", "--remote", "-l", "--login", "-o", "--output", "--state", "--fields"],
    )
    .as_slice()
    {
        _ if arguments.last() == Some(&"--help") => Ok(()),
        ["api", ..] if api_writes(arguments, false) || has_flag(arguments, "d", &["--data"]) => {
            Err(format!("Muster does not let agents write through `tea api`. {SHIP}"))
        }
        ["pulls" | "pull" | "pr", verb, ..] if !["list", "ls"].contains(verb) && verb.parse::<u64>().is_err() => {
            Err(format!("Muster does not let agents run `tea pulls {verb}`. {SHIP}"))
        }
        ["comment" | "c", ..] => Err(format!("Muster does not let agents run `tea comment`. {SHIP}")),
        ["repos" | "repo", "delete" | "rm", ..] => {
            Err(format!("Muster does not let agents run `tea repos delete`. {REFS}"))
        }
        _ => Ok(()),
    }
}

fn api_writes(arguments: &[&str], is_graphql: bool) -> bool {
    if is_graphql {
        let hidden = |word: &str| {
            word.starts_with("--input") || word.contains("query=@") || word.ends_with(&format!("query={UNKNOWN}"))
        };
        return arguments.iter().any(|word| word.contains("mutation") || hidden(word));
    }
    let method = arguments.iter().enumerate().find_map(|(index, word)| {
        let attached = word.strip_prefix("--method").or(word.strip_prefix("-X"))?.trim_start_matches('=');
        if attached.is_empty() { arguments.get(index + 1).copied() } else { Some(attached) }
    });
    match method {
        Some(method) => !["GET", "HEAD"].contains(&method.to_uppercase().as_str()),
        // A field or a body makes the request a POST.
        None => {
            let starts = ["-f", "-F", "--field", "--raw-field", "--input", "--form"];
            arguments.iter().any(|word| starts.iter().any(|start| word.starts_with(start)))
        }
    }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

/// Whether one of the `short` letters, also in a cluster, or one of the `long` options is given.
fn has_flag(arguments: &[&str], short: &str, long: &[&str]) -> bool {
    let words = arguments.iter().take_while(|word| **word != "--").zip(std::iter::once(&"").chain(arguments));
    words.filter(|(_, previous)| **previous != "--sort").any(|(word, _)| match word.strip_prefix('-') {
        Some(rest) if rest.starts_with('-') => long.contains(&word.split('=').next().unwrap_or(word)),
        Some(letters) => letters.contains(|letter| short.contains(letter)),
        None => false,
    })
}

/// The words that are neither options nor the values of `valued` options.
fn operands<'a>(arguments: &[&'a str], valued: &[&str]) -> Vec<&'a str> {
    let previous = std::iter::once(&"").chain(arguments);
    let pairs = arguments.iter().zip(previous);
    pairs
        .filter(|(word, previous)| !word.starts_with('-') && !valued.contains(previous))
        .map(|(word, _)| *word)
        .collect()
}
