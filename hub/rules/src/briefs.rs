//! What the hub writes to agents about a task. How to work is in their skills; this is only what the case is.

use muster_protocol::messages::*;
use muster_protocol::{Role, TreeId, Who};

use crate::state::TaskRecord;
use crate::text;
use crate::transaction::Transaction;

const BOARD_LINES: usize = 100;
const BASE_IS_RED: &str = "The tests fail on the base too, without this change.";
/// GitHub refuses a body of more than 65,536 characters.
const MAX_BODY_CHARS: usize = 60_000;

/// What a new agent is to do.
#[derive(Default)]
pub struct Assignment {
    pub title: String,
    /// Its first message. A Coordinator has none.
    pub brief: String,
    pub attachment: Option<std::path::PathBuf>,
    pub edits: bool,
    pub tree: Option<TreeId>,
    pub started_by: Option<Who>,
    pub seat: Option<Seat>,
}

/// Joins the parts that have a text, each under its heading.
pub fn sections(opening: String, parts: &[(&str, &str)]) -> String {
    let parts = parts.iter().filter(|(_, text)| !text.trim().is_empty());
    parts.fold(opening, |whole, (heading, text)| format!("{whole}\n\n## {heading}\n{}", text.trim()))
}

pub fn the_task(order: &str, task: &Task) -> String {
    let opening = format!("{order} {}: {}", task.key, task.title_for_model());
    let heading = if task.origin.is_some() { "Description" } else { "The user's description" };
    sections(opening, &[(heading, &task.description_for_model()), ("Details", &task.details)])
}

fn assignment(task: &Task, brief: String) -> Assignment {
    Assignment { title: task.title.clone(), brief, ..Assignment::default() }
}

/// The diff follows the message.
fn with_diff(task: &Task, brief: String) -> Assignment {
    let change = task.change.as_ref().filter(|change| !change.is_empty());
    let files = change.map(|change| text::bullets(change.file_lines())).unwrap_or_default();
    Assignment {
        attachment: change.map(|change| change.diff_file.clone()),
        tree: change.map(|change| change.tree.clone()),
        ..assignment(task, sections(brief, &[("Changed files", &files)]))
    }
}

pub fn queued(task: &Task) -> String {
    let opening =
        format!("{} was queued: {}\nWrite its Details, then move it to Working.", task.key, task.title_for_model());
    sections(opening, &[("Description", &task.description_for_model())])
}

pub fn coding(TaskRecord { task, progress }: &TaskRecord) -> Assignment {
    let (branch, base) = (task.branch.as_deref().unwrap_or_default(), task.base.as_deref().unwrap_or_default());
    let folder = if task.package.is_empty() { String::new() } else { format!(" in {}", task.package) };
    let tests = match &task.test_command {
        Some(command) => format!(
            "After your report the hub runs `{command}`{folder}, on a fresh checkout that it sets up from the \
             manifests. Files that git ignores, and packages that no manifest names, are not there."
        ),
        None => "No test command is known, so say in `tests` exactly what you ran and saw.".to_owned(),
    };
    let readiness = progress.environment.readiness.as_deref().cloned().unwrap_or_default();
    let installed = match readiness.set_up_with {
        Some(command) if command.contains(".venv") || command.contains("uv sync") => {
            format!("It is ready: `{command}` has run{folder}, and its `.venv` is first on your PATH.")
        }
        Some(command) => format!("It is ready: `{command}` has run{folder}."),
        None => "No install step was run in it.".to_owned(),
    };
    let red_base = match progress.environment.base_output.as_str() {
        // The feedback on a red run has the base's output already.
        output
            if output.is_empty()
                || task
                    .tests
                    .as_ref()
                    .is_some_and(|tests| tests.status == TestStatus::Failed && tests.base_red == Some(true)) =>
        {
            String::new()
        }
        output => format!("Without any change, they end like this:\n{}", text::fence(&text::last_lines(output, 60))),
    };
    let earlier = match task.change.as_ref().filter(|change| !change.is_empty()) {
        Some(change) => format!("\nIt already holds earlier work: {}.", text::some_of(&change.files)),
        None => String::new(),
    };
    let below = match text::some_of(task.stacked_on.iter().map(|layer| layer.key)) {
        tasks if tasks.is_empty() => tasks,
        tasks => format!(" with the reviewed work of {tasks}, which is no part of your change"),
    };
    let place =
        format!("You are in the task's worktree, on {branch}, from {base}{below}. {installed} {tests}{earlier}");
    let parts = [
        ("Your worktree", &*place),
        (
            "The project's formatters, linters and hooks, which your change must satisfy",
            &text::bullets(readiness.checks),
        ),
        ("The tests already fail on the base", &red_base),
        ("Said to an earlier coder, and still in force", &progress.notes.guidance),
        ("What to put right", &progress.notes.feedback),
        ("Resuming", &progress.notes.resume_brief),
    ];
    Assignment { edits: true, ..assignment(task, sections(the_task("Do", task), &parts)) }
}

pub fn resolving(TaskRecord { task, progress }: &TaskRecord) -> Assignment {
    let files = format!("{}\n{}", progress.notes.conflict_cause, text::bullets(&progress.notes.resolving));
    let parts = [
        ("Files in conflict", &*files),
        ("Said to an earlier worker, and still in force", &progress.notes.guidance),
        ("What to put right", &progress.notes.feedback),
        ("Resuming", &progress.notes.resume_brief),
    ];
    Assignment { edits: true, ..assignment(task, sections(the_task("Resolve the merge conflict of", task), &parts)) }
}

pub fn reviewing(TaskRecord { task, progress }: &TaskRecord) -> Assignment {
    let remarks = task.change.iter().flat_map(|change| [&change.unread, &change.untested, &change.cautions]);
    let cautions = text::bullets(remarks.flatten());
    let alarms = task.change.as_ref().map(|change| text::bullets(&change.alarms)).unwrap_or_default();
    let parts = [
        ("Tests", &*tests_in_brief(task)),
        ("Its coder's report, which is a claim to check", &coders_report(task)),
        ("What its coders assumed", &text::quote(&task.assumptions.join("\n"))),
        ("Said to its coder, or to an earlier reviewer", &progress.notes.guidance),
        ("A pipeline made it, and these slots did not report done", &text::bullets(shortfalls(task))),
        ("It was sent back for this, so check that it is done", &progress.notes.asked),
        ("Look closely at", &cautions),
        ("The hub's scan found", &alarms),
    ];
    with_diff(task, sections(the_task("Review the change for", task), &parts))
}

pub fn describing(TaskRecord { task, progress }: &TaskRecord) -> Assignment {
    let earlier = match &task.commit {
        Some(_) => "The branch already has a commit. The message is for what is new since: see `git diff HEAD`.",
        None => "",
    };
    let parts = [
        ("Its coder's report", &*coders_report(task)),
        ("Tests", &tests_in_brief(task)),
        ("Earlier commits", earlier),
        ("A hook refused the last commit", &text::quote(&progress.notes.hook_refusal)),
    ];
    with_diff(task, sections(the_task("Write the commit and pull request texts for", task), &parts))
}

pub fn by_hand(TaskRecord { task, .. }: &TaskRecord, request: &str) -> Assignment {
    let request = if request == task.details { "" } else { request };
    with_diff(task, sections(the_task("Work on", task), &[("What you are asked to do", request)]))
}

pub fn scouting(check: &BaseCheck) -> String {
    let Commands { package, setup_command, test_command } = &check.commands;
    let [setup, test] = [setup_command, test_command].map(|command| command.as_deref().unwrap_or("none"));
    let folder = if package.is_empty() { "the project's root" } else { package };
    let opening = format!("Find the commands that set up and test this project. They will run in {folder}.");
    let tried = format!("Set-up: {setup}\nTests: {test}\nResult: {}.", check.state.label());
    let output = if check.output.is_empty() { String::new() } else { text::fence(&check.output) };
    sections(opening, &[("What the hub tried on a fresh checkout", &tried), ("Its output", &output)])
}

fn coders_report(task: &Task) -> String {
    let is_coders = |result: &&WorkerResult| ![Role::reviewer(), Role::git_coder()].contains(&result.role);
    let Some(WorkerResult { report, .. }) = task.results.iter().rfind(is_coders) else { return String::new() };
    let ran = report.tests.as_deref().unwrap_or("It does not say.");
    text::quote(&format!("{}\nWhat it ran: {}", text::whole_lines(&report.summary, 6000), text::whole_lines(ran, 3000)))
}

fn tests_in_brief(task: &Task) -> String {
    let Some(tests) = &task.tests else { return "The user chose to skip them.".into() };
    let command = tests.command.as_deref().unwrap_or_default();
    let result = match tests.status {
        TestStatus::Passed => format!("The hub ran `{command}` on exactly this change, and it passed."),
        TestStatus::Flaky => format!("The hub ran `{command}` twice on exactly this change."),
        TestStatus::Failed => format!("`{command}` failed, and the user chose to go on."),
        TestStatus::Unverified => format!("None were run by the hub. The coder says:\n{}", text::quote(&tests.output)),
    };
    [result].into_iter().chain(tests.remarks()).collect::<Vec<_>>().join(" ")
}

pub fn red_tests(tests: &TestResult) -> String {
    let command = tests.command.as_deref().unwrap_or_default();
    let did = if tests.setup_failed { "set up".into() } else { format!("ran `{command}` on") };
    let mut told = format!("The hub {did} a fresh checkout, and it failed:\n{}", text::fence(&tests.output));
    if !tests.ignored_files.is_empty() {
        told += &format!(
            "\nThe likely cause is that git ignores {}. What it ignores is neither tested nor committed: move it, or \
             make an exception in .gitignore.",
            tests.ignored_files.join(", ")
        );
    }
    if tests.base_red == Some(true) {
        told += &format!(
            "\n{BASE_IS_RED} Report `blocked` unless that failure is this task's to fix. The base's output ends:\n{}",
            text::fence(&text::last_lines(&tests.base_output, 60))
        );
    }
    told
}

/// All that stands against the change as it is.
pub fn objections(TaskRecord { task, progress }: &TaskRecord, dismissed: &[Finding]) -> String {
    let listed = |heading: &str, list: String| (!list.is_empty()).then(|| format!("{heading}\n{list}"));
    let findings = task.review.iter().flat_map(|review| &review.findings);
    let findings = text::bullets(findings.filter(|finding| !dismissed.contains(finding)));
    let alarms = text::bullets(task.change.iter().flat_map(|change| &change.alarms));
    let parts = [
        task.tests.as_ref().filter(|tests| tests.status == TestStatus::Failed).map(red_tests),
        listed("The review found:", findings),
        listed("These must not be committed:", alarms),
        listed(
            "A git hook refused the change. Mend the change, and leave the hook alone:",
            text::quote(&progress.notes.hook_refusal),
        ),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

pub fn cut_off(last_words: &str) -> String {
    let opening = "An earlier worker was cut off. Its edits are in the worktree: read `git status` and `git diff`, and go on from there.";
    if last_words.is_empty() { opening.into() } else { format!("{opening} It last said:\n{}", text::quote(last_words)) }
}

pub fn plain_texts(task: &Task) -> GitTexts {
    // A forge would act on the keywords and mentions in an imported description.
    let description = if task.origin.is_some() { "" } else { &task.description };
    let pr_body = task.closing_its_issue(&text::whole_lines(description, MAX_BODY_CHARS));
    GitTexts { commit_message: task.title.clone(), pr_title: task.title.clone(), pr_body }
}

/// For a Coordinator that has not seen the board, or has compacted it away.
pub fn board(tx: &Transaction) -> String {
    let mut open: Vec<_> = tx.board().filter(|task| task.column != Column::Done).collect();
    if open.is_empty() {
        return String::new();
    }
    open.sort_by_key(|task| std::cmp::Reverse(task.column));
    let lines = open.iter().take(BOARD_LINES).map(|task| {
        let waiting =
            task.waiting.as_ref().map(|it| format!(" (waiting: {})", text::first_line(&it.cause.to_string())));
        format!(
            "{} [{}] {}{}",
            task.key,
            task.column,
            text::shorten(&task.title_for_model(), 100),
            waiting.unwrap_or_default()
        )
    });
    let more = if open.len() > BOARD_LINES { "\ntask_list has the rest." } else { "" };
    format!("[From Muster]\nThe board now:\n{}{more}\n\n", text::bullets(lines))
}

/// The slots that ended in any other way than by their own word, a line each.
pub fn shortfalls(task: &Task) -> Vec<String> {
    let stages = task.pipeline.iter().flat_map(|run| &run.stages);
    let slots = stages.flat_map(|stage| stage.slots.iter().map(move |slot| (stage, slot)));
    let short = slots.filter(|(_, slot)| slot.state != SlotState::Done);
    short.map(|(stage, slot)| format!("{} / {}: {}", stage.name, slot.name, slot.state.label())).collect()
}

pub fn merge_message(task: &Task) -> String {
    format!(
        "Merge branch '{}' into {}",
        task.base.as_deref().unwrap_or_default(),
        task.branch.as_deref().unwrap_or_default()
    )
}
