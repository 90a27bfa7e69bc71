//! What the team will and will not do while the user is away, and what would hold it up, in sentences.

use std::sync::Arc;

use muster_config::Settings;
use muster_protocol::messages::*;
use muster_protocol::words::{count, dollars, shorten, some_of};
use muster_rules::ROUNDS_WHILE_AWAY;

pub struct Outlook {
    pub workspace: Workspace,
    pub settings: Arc<Settings>,
    pub tasks: Vec<Task>,
    pub inbox: Vec<InboxItem>,
    pub checks: Vec<Check>,
    pub can_stay_awake: bool,
}

pub fn of(outlook: &Outlook) -> NightPlan {
    let Outlook { settings, tasks, can_stay_awake, .. } = outlook;
    let (team, mut plan) = (&settings.team, NightPlan { blockers: blockers(outlook), ..NightPlan::default() });
    let mut say = |will: bool, sentence: String| if will { &mut plan.will } else { &mut plan.will_not }.push(sentence);

    let open = tasks.iter().filter(|task| (Column::Queue..=Column::Review).contains(&task.column)).count();
    say(true, format!("Work on {}, {} at a time.", count(open, "task"), team.wip_limit));
    match team.auto_fix_rounds.unwrap_or(ROUNDS_WHILE_AWAY) {
        0 => say(false, "Send findings or failed checks back to a coder, since `auto_fix_rounds` is 0.".into()),
        rounds => say(
            true,
            format!(
                "Send findings, failed checks and a hook's refusal to a fresh coder, for up to {}.",
                count(rounds as usize, "round")
            ),
        ),
    }
    say(true, "Start a task on top of a dependency that is reviewed and has not landed.".into());
    say(true, "Bring a moved base into ready tasks, resolve conflicts, and test them again.".into());
    let (automatic, by_hand): (Vec<&GitStep>, _) =
        GitStep::ALL.iter().partition(|step| settings.git.is_automatic(**step));
    if !automatic.is_empty() {
        say(true, format!("Take the git steps whose switches are on: {}.", some_of(automatic)));
    }
    if !by_hand.is_empty() {
        say(false, format!("Take these git steps without your OK: {}.", some_of(by_hand)));
    }
    say(false, "Answer a worker's question or permission request. Other tasks go on meanwhile.".into());
    let caps = [(team.max_task_cost, "on a task"), (team.max_day_cost, "in a day")];
    let caps = some_of(caps.iter().filter_map(|(cap, scope)| Some(format!("{} {scope}", dollars((*cap)?)))));
    if !caps.is_empty() {
        say(false, format!("Spend beyond your caps: {caps}."));
    }
    let unpriced = outlook
        .checks
        .iter()
        .filter(|check| check.required && !muster_harness::built_in(&check.name).is_some_and(|it| it.reports_cost));
    let unpriced = some_of(
        unpriced.filter(|check| settings.installed.keys().any(|id| id.as_str() == check.name)).map(|it| &it.title),
    );
    if !unpriced.is_empty() {
        say(false, format!("Count {unpriced} in dollars, for want of a price. Only the token caps hold there."));
    }
    match can_stay_awake {
        true => say(
            true,
            "Keep this machine from sleeping while work is under way. A closed lid may still suspend it.".into(),
        ),
        false => say(
            false,
            "Keep this machine awake, since logind is absent or does not allow it. Nothing runs while it sleeps."
                .into(),
        ),
    }
    plan
}

fn blockers(Outlook { workspace, settings, tasks, inbox, checks, .. }: &Outlook) -> Vec<String> {
    let (git, mut blockers) = (&settings.git, Vec::new());
    let keys = |wanted: &dyn Fn(&Task) -> bool| some_of(tasks.iter().filter(|task| wanted(task)).map(|task| task.key));
    let is_needed =
        |check: &&Check| check.required || (check.name == "forge" && (git.auto_open_pr || git.auto_merge_pr));
    blockers.extend(checks.iter().filter(is_needed).filter_map(|check| check.problem.clone()));
    blockers.extend(workspace.paused.then(|| "The team is paused, so nothing starts.".into()));
    blockers.extend(match workspace.setup.check.state {
        SetupState::Red => Some("The tests fail on the base, so a task that does not mend them cannot pass.".into()),
        SetupState::Failed => Some("The project could not be set up, so no coder starts.".into()),
        SetupState::NoTests => {
            Some("No test command is known, so each change stays unverified and waits for you.".into())
        }
        SetupState::Checking => Some("The base is still being tested, so it is not known to pass.".into()),
        SetupState::Passed | SetupState::Unchecked => None,
    });

    let has_no_team = |task: &Task| task.waiting.as_ref().is_some_and(|waiting| waiting.cause == Wait::NoTeam);
    let is_unbriefed = |task: &Task| task.column == Column::Queue && task.details.is_empty();
    let follows_backlog = |task: &Task| {
        let cause = task.waiting.as_ref().map(|waiting| &waiting.cause);
        matches!(cause, Some(Wait::Dependencies { in_backlog, .. }) if !in_backlog.is_empty())
    };
    let lists = [
        (keys(&has_no_team), "No team is started, so nobody writes the Details of"),
        (
            keys(&|task| is_unbriefed(task) && settings.team.approve_plans),
            "`approve_plans` is on, so you must accept the Details of",
        ),
        (keys(&follows_backlog), "Queue the tasks in Backlog that come before"),
    ];
    blockers.extend(lists.iter().filter(|(keys, _)| !keys.is_empty()).map(|(keys, cause)| format!("{cause} {keys}.")));

    let is_settled_or_said = |item: &&InboxItem| match item.cause {
        Wait::Findings { .. } | Wait::ChecksFailed { .. } | Wait::HookRefused { .. } => {
            settings.team.auto_fix_rounds != Some(0)
        }
        Wait::Approval { .. } | Wait::CannotPublish { .. } | Wait::NoTeam | Wait::BaseNotSetUp { .. } => true,
        _ => false,
    };
    let mut waits: Vec<(String, Vec<String>)> = Vec::new();
    for item in inbox.iter().filter(|item| !is_settled_or_said(item)) {
        let cause = shorten(item.cause.to_string().lines().next().unwrap_or_default().trim_end_matches(':'), 200);
        let name = item.task.map_or(item.title.clone(), String::from);
        match waits.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, names)) => names.push(name),
            None => waits.push((cause, vec![name])),
        }
    }
    blockers.extend(waits.iter().map(|(cause, names)| format!("{}: {cause}", some_of(names))));
    if !tasks.iter().any(|task| !matches!(task.column, Column::Backlog | Column::Done)) {
        blockers.push("No task is queued.".into());
    }
    blockers
}
