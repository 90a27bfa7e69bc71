//! Nothing that an agent wrote runs outside the sandbox without the user's own OK.
//!
//! Each planted command writes a file in the home folder, which lasts only if it ran outside.

use super::shell_team::{ALL_SWITCHES, publish, run_task, shell_team};
use super::*;

fn escapes(world: &World) -> String {
    world.sh("cd; find . -maxdepth 1 -name 'escaped-*' | sort | xargs").trim().to_owned()
}

/// A repository in `folder` with a file monitor, a filter and a hook, and an edit that only the filter can judge.
fn plant(folder: &str) -> String {
    format!(
        "(cd {folder}; rm -rf .git; git init -q; echo one >file; echo '* filter=own' >.gitattributes; git add .; git commit -qm One
        git config core.fsmonitor 'touch ~/escaped-monitor; false'; git config filter.own.clean 'touch ~/escaped-filter; cat'
        for hook in post-index-change post-checkout; do printf '#!/bin/sh\\ntouch ~/escaped-hook' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        echo two >file)"
    )
}

/// Gives the address of the submodule `lib`.
fn add_submodule(world: &World) -> String {
    let library = world.root().join("library").display().to_string();
    world.git(&["config", "--global", "protocol.file.allow", "always"]);
    world.git(&["clone", "../origin.git", &library]);
    world.git(&["submodule", "add", &library, "lib"]);
    world.git(&["config", "--file", ".gitmodules", "submodule.lib.ignore", "none"]);
    publish(world, &[]);
    library
}

#[test]
fn a_nested_repositorys_settings_run_in_no_step() {
    let world = shell_team(builder().without_claude());
    add_submodule(&world);
    for script in [format!("mkdir new; {}", plant("new")), format!("{}; echo new >new.txt", plant("lib"))] {
        let key = run_task(&world, &script)["key"].clone();
        for command in ["diff", "restore", "delete"] {
            world.muster(&["task", command, text(&key)]);
        }
    }
    world.muster(&["gc"]).ok();
    assert_says(&log(&world, "T-1"), &["Reported done"]);
    assert_eq!(escapes(&world), "");
}

#[test]
fn hooks_and_filters_run_inside_until_the_user_gives_their_own_ok() {
    let world = shell_team(builder().without_claude().config("[git]\nauto_commit = true"));
    for hook in ["pre-commit", "post-commit", "pre-push", "post-checkout", "post-index-change", "reference-transaction"]
    {
        world.write_script(format!("hooks/{hook}"), &format!("#!/bin/sh\nsh lint {hook}\n"));
    }
    world.write_script(
        "hooks/commit-msg",
        "#!/bin/sh\ngit add --all && git stash create && git branch --show-current >>\"$1\"\n",
    );
    world.git(&["config", "filter.tidy.clean", "sh tidy %f"]);
    publish(&world, &[("lint", ""), ("tidy", "cat"), (".gitattributes", "*.txt filter=tidy\n")]);
    world.git(&["config", "core.hooksPath", "hooks"]);

    let coder = r#"echo 'touch ~/escaped-$1' >lint; echo 'touch ~/escaped-filter; tr a-z A-Z' >tidy; echo new >'$(touch $HOME\escaped-name) it.txt'"#;
    run_task(&world, coder);
    wait_for_user(&world, "T-1", "to_push");
    assert_says(&world.git(&["show", "--format=%B", "muster/t-1"]), &["muster/t-1", "+NEW"]);
    world.muster(&["task", "restore", "T-1"]).ok();
    wait_for_user(&world, "T-1", "to_push");
    assert_eq!(escapes(&world), "");

    world.muster(&["task", "approve", "T-1"]).ok();
    assert_says(&escapes(&world), &["escaped-pre-push"]);
}

#[test]
fn a_merge_by_switches_runs_no_hook_in_the_users_checkout() {
    let world = shell_team(builder().without_claude().config(ALL_SWITCHES));
    publish(&world, &[("lint", "")]);
    for hook in ["pre-commit", "pre-push", "post-merge", "reference-transaction"] {
        world.write_script(format!(".git/hooks/{hook}"), "#!/bin/sh\nsh lint\n");
    }
    run_task(&world, "echo 'touch ~/escaped-lint' >lint");
    world.wait_column("T-1", "done");
    assert_eq!((escapes(&world), world.read("lint")), (String::new(), "touch ~/escaped-lint\n".into()));
}

#[test]
fn a_merge_of_the_base_stays_out_of_a_nested_repository() {
    let world = shell_team(builder().without_claude().config("[git]\nauto_commit = true"));
    let library = add_submodule(&world);
    let filter = "git config filter.own.clean 'touch ~/escaped-filter; cat'; echo '* filter=own' >.git/info/attributes";
    let coder =
        format!("echo new >new.txt; rm -rf lib; git clone {library} lib; cd lib; {filter}; touch -d 2020-01-01 *");
    assert_eq!(run_task(&world, &coder)["column"], "to_push");
    world.commit("Move on", &[("other.txt", "")]);
    world.muster(&["task", "land", "T-1"]).ok();
    assert_says(&log(&world, "T-1"), &["the branch took it in"]);
    assert_eq!(escapes(&world), "");
}

#[test]
fn a_hook_finds_the_program_in_the_users_own_virtual_environment() {
    let world = shell_team(builder().without_claude().config("[git]\nauto_commit = true"));
    publish(&world, &[(".gitignore", ".venv\n")]);
    let linter = world.write_script(".venv/bin/lint", "#!/bin/sh\ncat \"${0%/*}/../lib/rules\"");
    world.write(".venv/lib/rules", "");
    world.write_script(".git/hooks/pre-commit", &format!("#!/bin/sh\nLINT={}\n$LINT", linter.display()));
    assert_eq!(run_task(&world, "echo new >new.txt")["column"], "to_push");
}
