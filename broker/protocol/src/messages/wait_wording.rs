//! A wait in words: its cause, which suits any screen, and the commands that end it, which suit only a terminal.

use std::fmt;

use super::{Commands, Destination, GitStep, Wait};
use crate::TaskKey;
use crate::words::{bullets, dollars, shorten, some_of};

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause())
    }
}

impl Wait {
    fn cause(&self) -> String {
        match self {
            Self::Approval { step, touches_hooks, gaps, overrules_switch, destination } => {
                let forge = Destination::forge_of(destination.as_deref());
                let (step, noun) = (forge.step_label(*step), forge.request_noun());
                let place = destination.as_ref().map(|it| format!(" Its {noun} goes to {it}.")).unwrap_or_default();
                let hook = touches_hooks.then_some(" A git hook has changed, and may run as you.");
                let switch = overrules_switch.then_some(" No switch acts on it.");
                let gaps: String = gaps.iter().map(|gap| format!(" {gap}")).collect();
                format!("It needs your OK to {step}.{}{}{gaps}{place}", hook.unwrap_or(""), switch.unwrap_or(""))
            }
            Self::Alarms { step, alarms, .. } => {
                let what = if *step == GitStep::Commit { "commit" } else { "branch" };
                let history = alarms.iter().any(|alarm| alarm.commit.is_some()).then_some(
"\nNo coder can take a file out of a commit. Drop that commit with `git rebase -i` in the task's worktree, then retry.");
                format!("The {what} is blocked by:\n{}{}", bullets(alarms), history.unwrap_or_default())
            }
            Self::Findings { findings } => {
                let lines = findings.iter().map(|finding| shorten(&finding.to_string(), 300));
                format!("The review has findings:\n{}", bullets(lines))
            }
            Self::ChecksFailed { checks } => format!("Checks failed: {}.", some_of(checks)),
            Self::ChangesAsked { by } => format!("Changes were asked for by {}.", some_of(by)),
            Self::ForgeDown { why } => format!("{why} Muster tries again by itself."),
            Self::HookRefused { hook, output } => format!("The {hook} hook refused it. {output}"),
            Self::PlanProposed { details } => format!("Its Details need your OK before a coder starts:\n{details}"),
            Self::CannotPublish { why }
            | Self::Failed { why, .. }
            | Self::WorktreeLost { why }
            | Self::Misconfigured { why } | Self::NoMachine { why }
            | Self::CoordinatorFailing { why }
            | Self::Migrated { why, .. } => why.clone(),
            Self::NoChangeNeeded { reason } => format!("Its coder found that no change is needed: {reason}"),
            Self::NoChange => "There is no change to go on with.".into(),
            Self::AttemptsUsed { attempts, allowed, last_failure } => {
                format!("Attempt {attempts} of {allowed} failed. {last_failure}")
            }
            Self::Blocked { agent, summary } => format!("{agent} is blocked: {summary}"),
            Self::Stopped => "It was stopped, and its work is kept.".into(),
            Self::NoRepository => "A task needs a git repository with a commit, and this folder has none.".into(),
            Self::WorkerUnfinished { agent, why } => format!("{agent} did not finish: {why}"),
            Self::DeletedDependency { task } => format!("It comes after {task}, which was deleted."),
            Self::NoTeam => "No team is started, so nobody writes its Details.".into(),
            Self::NoDetails => {
                "The Coordinator has written no Details, and may have asked you something in the chat.".into()
            }
            Self::BaseNotSetUp { output } => format!("The project could not be set up, so no coder starts. {output}"),
            Self::Untrusted { lines } => {
                format!(
                    "The project's .team/config.toml brings settings that you have not trusted: {}.",
                    some_of(lines)
                )
            }
Self::Overage { harness, local_time } => format!("{harness} has used up your subscription, and further work is billed as extra usage. Unless you allow that, the work goes on at {local_time}."),
Self::CoordinatorLooping => "The Coordinator has set workers going several times without a word from you. It starts no more until you write to it.".into(),
            Self::DayCap { cap } => format!("Today's spending has reached {cap}. All work is kept."),
            Self::AwayBudget { dollars: budget } => format!("The {} for your time away is spent. All work is kept.", dollars(*budget)),
            Self::TaskCap { task, cap } => format!("{task} has reached {cap}. Its work is kept."),
            Self::Prompt { agent, ask } => format!("{agent} asks: {}", shorten(&ask.to_string(), 500)),
            Self::Interrupted { agent } => format!("{agent} was interrupted."),
            Self::Silent { agent } => format!("{agent} has long been silent, with no CPU use or file change."),
            Self::Attached { agent } => format!("{agent} is attached to a terminal. Quit there to let it go on."),
            Self::PipelineProposed { name, stages } => {
                format!("The Coordinator proposes the pipeline `{name}` ({}).", some_of(stages))
            }
            Self::StageUnfinished { stage, slots } => {
                format!("Not every slot of {stage} has finished:\n{}", bullets(slots))
            }
            Self::StageOver { stage } => format!("{stage} is over."),
            Self::PipelineChangedNothing => "Its pipeline is over and changed nothing.".into(),
            Self::SetupProposed { commands, result } => {
                let Commands { setup_command, test_command, .. } = &**commands;
                let [set_up, test] = [setup_command, test_command].map(|command| command.as_deref().unwrap_or("none"));
                let result = result.label();
                format!(
                    "A scout proposes these. The hub tried them on the base, and {result}.\nSet-up: {set_up}\nTests: {test}"
                )
            }
            Self::Unsaved { why } => {
                format!("The hub cannot save changes, so no task moves and the board may be out of date. {why}")
            }
            Self::Details => "The Coordinator is writing its Details.".into(),
            Self::WipLimit { limit } => format!("Waiting for another task to finish (`wip_limit` is {limit})."),
            Self::WorkerLimit { limit } => format!("Waiting for a worker to finish ({limit} may run at once)."),
            Self::TurnToLand { first } => format!("Tasks land one at a time, and {first} is first."),
            Self::Dependencies { tasks, in_backlog, are_subtasks, will_stack } => {
                let name = |key| format!("{key}{}", if in_backlog.contains(key) { " (still in Backlog)" } else { "" });
                let what = if *are_subtasks { "its subtasks: " } else { "" };
                let event = if *will_stack { "review" } else { "merge" };
                format!("It waits for the {event} of {what}{}.", some_of(tasks.iter().map(name)))
            }
            Self::Stacked { tasks } => format!("It is built on {}, which must land first.", some_of(tasks)),
            Self::Worktree => "Its worktree is not ready yet.".into(),
            Self::MachineSlot => "Waiting for a free slot on a machine.".into(),
            Self::MachineCutOff { machine } => format!("{machine} is cut off. Unless it is back soon, the work goes on elsewhere."),
            Self::UsageLimit { harness, local_time, guessed: true, .. } => {
                format!("{harness} is at its usage limit and gave no reset time. Muster tries again at {local_time}.")
            }
            Self::UsageLimit { harness, local_time, .. } => {
                format!(
                    "{harness} is at its usage limit, which resets at {local_time}. The work then goes on by itself."
                )
            }
            Self::Outage { why, local_time, .. } => {
                format!("{why} Muster tries again at {local_time}, and it costs no attempt.")
            }
            Self::TeamPaused => "The team is paused.".into(),
            Self::PipelinePaused => "Its pipeline is paused.".into(),
            Self::WorkspaceRemoved => "The workspace is removed.".into(),
            Self::Checks { checks } => format!("The merge waits for: {}.", some_of(checks)),
            Self::BaseCheck => "The hub first sets up and tests the base.".into(),
            Self::Scout => "The set-up or the tests fail on the base. A scout is looking for other commands.".into(),
            Self::SetupAnswer => "Commands to set up and test the project await your answer.".into(),
        }
    }

    /// The cause and the commands. `muster` is how a command line starts.
    pub fn for_terminal(&self, task: Option<TaskKey>, muster: &str) -> String {
        let cause = self.cause();
        match self.commands(task, muster) {
            None => cause,
            Some(commands) if cause.ends_with('.') && !cause.contains('\n') => format!("{cause} {commands}"),
            Some(commands) => format!("{cause}\n{commands}"),
        }
    }

    pub fn commands(&self, task: Option<TaskKey>, muster: &str) -> Option<String> {
        let key = task.map(String::from).unwrap_or_default();
        let task = |verb: &str| format!("`{muster} task {verb} {key}`");
        let with = |verb: &str, more: &str| format!("`{muster} task {verb} {key} {more}`");
        let pipeline = |verb: &str| format!("`{muster} pipeline {verb} {key}`");
        let (retry, fix) = (task("retry"), task("fix"));
        Some(match self {
            Self::Approval { .. } => format!("{} gives the OK.", task("approve")),
            Self::Alarms { step, lands_locally, alarms } => {
                let (verb, does) = match step {
                    _ if *lands_locally => ("land", "lands"),
                    GitStep::Commit => ("approve", "commits"),
                    _ => ("approve", "sends"),
                };
                let remedy = match alarms.iter().any(|alarm| alarm.commit.is_some()) {
                    true => format!("{retry} looks again"),
                    false => format!("{fix} has a coder remove them"),
                };
                format!("{remedy}; {} {does} them all the same.", with(verb, "--override"))
            }
            Self::Findings { .. } => {
                format!("{fix} gives them to a fresh coder; {} accepts them.", with("move", "to_commit"))
            }
            Self::ChecksFailed { .. } => format!("{fix} gives them to a fresh coder; {retry} tries again."),
            Self::ChangesAsked { .. } => format!("{fix} gives their comments to a fresh coder."),
            Self::CannotPublish { .. } => {
                format!("{} merges it into your local base instead; {retry} tries again.", task("land"))
            }
            Self::NoChangeNeeded { .. } => {
                format!("{} closes it; {} says what is missing.", with("move", "done"), with("fix", "TEXT"))
            }
            Self::NoChange => format!("{} starts a coder.", with("move", "working")),
            Self::AttemptsUsed { .. } => format!("{retry} starts over."),
            Self::Failed { can_give_up: true, .. } => format!("{retry} tries again; {} gives it up.", task("stop")),
            Self::Failed { .. } => format!("{retry} tries again."),
            Self::Blocked { .. } => format!("{} answers it; {retry} tries again.", with("retry", "ANSWER")),
            Self::HookRefused { .. } => format!("{retry} tries again; {fix} gives it to a fresh coder."),
            Self::PlanProposed { .. } => {
                format!("{} accepts them; {} replaces them.", task("approve"), with("details", "TEXT"))
            }
            Self::AwayBudget { .. } => {
                format!("`{muster} back` lifts it; `{muster} usage allow` or a retry allows as much again.")
            }
            Self::WorktreeLost { .. } => format!("{} does that.", task("restore")),
            Self::Stopped => format!("{retry} goes on."),
            Self::NoRepository => format!("`{muster} init` runs `git init` and makes a first commit."),
            Self::WorkerUnfinished { .. } => {
                format!("{} starts a coder on it; {} drops it.", with("move", "working"), task("delete"))
            }
            Self::DeletedDependency { .. } => format!("{} drops its dependencies.", with("edit", "--after none")),
            Self::NoTeam => format!("Run `{muster} start`, or write them yourself with {}.", with("details", "TEXT")),
            Self::NoDetails => {
                format!("Answer there, write them with {}, or ask again with {retry}.", with("details", "TEXT"))
            }
            Self::BaseNotSetUp { .. } => format!(
                "Mend the cause and run `{muster} setup`, or name the command with \
                 `{muster} config set --project team.setup_command …`."
            ),
            Self::Untrusted { .. } => format!("`{muster} start` trusts them."),
            Self::Overage { .. } => format!("`{muster} usage allow` allows it until then, within your caps."),
            Self::DayCap { .. } => format!("`{muster} usage allow` allows as much again."),
            Self::TaskCap { .. } => format!("{retry} allows as much again."),
            Self::Prompt { agent, .. } if self.is_question() => {
                format!("`{muster} inbox answer {agent} ANSWER` answers it.")
            }
            Self::Prompt { .. } => format!("Answer with `{muster} inbox`."),
            Self::Interrupted { agent } | Self::Silent { agent } => {
                format!("`{muster} say --to {agent} TEXT` steers it; `{muster} workers stop {agent}` stops it.")
            }
            Self::CoordinatorFailing { .. } => format!("`{muster} start` or a message tries again."),
            Self::PipelineProposed { .. } => {
                format!("{} accepts it; {} gives the task to one coder.", pipeline("next"), pipeline("stop"))
            }
            Self::StageUnfinished { .. } => {
                format!("{} runs those again; {} goes on without them.", pipeline("resume"), pipeline("next"))
            }
            Self::StageOver { .. } => format!("{} goes on.", pipeline("next")),
            Self::PipelineChangedNothing => {
                format!("`{muster} pipeline resume {key} --from STAGE` runs it again; {retry} gives it to a coder.")
            }
            Self::SetupProposed { .. } => {
                format!("`{muster} setup --accept` takes them; `{muster} setup --decline` does not.")
            }
            Self::NoMachine { .. } => format!("`{muster} machine list` shows the machines."),
            Self::TeamPaused => format!("`{muster} resume` lets it go on."),
            Self::PipelinePaused => format!("{} lets it go on.", pipeline("resume")),
            Self::SetupAnswer => format!("`{muster} setup` shows them."),
            _ => return None,
        })
    }
}
