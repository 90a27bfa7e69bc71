//! Numbers, times and names as the window says them.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use muster_protocol::messages::{Agent, ForgeKind, GitStep, Usage};
pub use muster_protocol::words::count;
use muster_protocol::{AgentId, Harness, Refusal, Role, Who};

pub fn tokens(tokens: u64) -> String {
    match tokens {
        0..1_000 => tokens.to_string(),
        1_000..999_950 => format!("{:.1}k", tokens as f64 / 1e3),
        _ => format!("{:.1}M", tokens as f64 / 1e6),
    }
}

/// Dollars, with tokens in their place for a harness that reports no cost.
pub fn spent(usage: &Usage) -> String {
    match usage.unpriced {
        0 => usage.dollars(),
        unpriced if usage.cost > 0.0 => format!("{} + {} tokens", usage.dollars(), tokens(unpriced)),
        unpriced => format!("{} tokens", tokens(unpriced)),
    }
}

pub fn elapsed(from: Timestamp, to: Timestamp) -> String {
    match to.duration_since(from).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// The local time, with the date unless it is today's.
pub fn moment(at: Timestamp) -> String {
    let at = at.to_zoned(TimeZone::system());
    let pattern = if at.date() == jiff::Zoned::now().date() { "%H:%M" } else { "%b %-d, %H:%M" };
    at.strftime(pattern).to_string()
}

/// `Git coder` for `git-coder`, `Max day cost` for `max_day_cost`, `QA 3` for `qa-3`.
pub fn title(name: impl ToString) -> String {
    let name = name.to_string().replace(['-', '_'], " ");
    match name.split(' ').next() {
        Some("pm" | "qa") => name[..2].to_uppercase() + &name[2..],
        _ => capital(&name),
    }
}

/// `Claude Code` for `claude-code`.
pub fn harness(id: &Harness) -> String {
    muster_harness::title(id).into()
}

pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub fn agent_name(agent: &Agent) -> String {
    match agent.task {
        Some(key) => format!("{} · {key}", name(&agent.id)),
        None => name(&agent.id),
    }
}

/// `Coder 20`. A workspace has one Coordinator at a time, which needs no number.
pub fn name(id: &AgentId) -> String {
    match id.as_str().rsplit_once('-') {
        Some((Role::COORDINATOR, _)) => title(Role::COORDINATOR),
        _ => title(id),
    }
}

/// One of the hub's sentences, with each id that `is_agent` knows as that agent's name.
pub fn with_names(text: &str, is_agent: impl Fn(&AgentId) -> bool) -> String {
    let named = |piece: &str| {
        let word = piece.trim_end().trim_end_matches(['.', ',', ':']);
        let id = word.parse().ok().filter(|id: &AgentId| word.contains('-') && id.as_str() == word && is_agent(id));
        id.map_or(piece.into(), |id| name(&id) + &piece[word.len()..])
    };
    text.split_inclusive([' ', '\n']).map(named).collect()
}

/// What a tool call did, where the tool is one of Muster's own.
pub fn tool(name: &str) -> &str {
    let short = name.rsplit("__").next().unwrap_or(name);
    match short.trim_start_matches("muster_") {
        _ if !name.contains("muster") => short,
        "task_create" => "Create a task",
        "task_update" => "Edit a task",
        "task_move" => "Move a task",
        "task_get" => "Read a task",
        "task_log" => "Read a task's log",
        "task_list" => "Read the board",
        "task_approve" => "Pass on your OK",
        "task_retry" => "Retry a task",
        "worker_start" => "Start a worker",
        "worker_stop" => "Stop a worker",
        "worker_message" => "Write to a worker",
        "worker_list" => "List the workers",
        "pipeline_list" => "List the pipelines",
        "pipeline_propose" => "Propose a pipeline",
        "stage_done" => "End the stage",
        "report" => "Report",
        "ask" => "Ask",
        _ => short,
    }
}

/// `now`, `5m`, `7h`, `3d`.
pub fn age(since: Timestamp, now: Timestamp) -> String {
    match now.duration_since(since).as_mins() {
        ..1 => "now".into(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes @ ..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}

pub fn who(who: &Who) -> String {
    match who {
        Who::User => "You".into(),
        Who::Machine(machine) => machine.to_string(),
        Who::Device(id) => format!("You, on {id}"),
        Who::Hub | Who::Reader => "Muster".into(),
        Who::Agent(id) | Who::Runner(id) => name(id),
    }
}

/// `commit, push and open PR`.
pub fn steps(forge: ForgeKind, steps: &[GitStep]) -> String {
    let names: Vec<_> = steps.iter().map(|step| forge.step_label(*step)).collect();
    match names.split_last() {
        Some((last, earlier @ [_, ..])) => format!("{} and {last}", earlier.join(", ")),
        _ => names.concat(),
    }
}

/// Without a hint that is only for a terminal.
pub fn refusal(refusal: &Refusal) -> String {
    if refusal.hint_is_for_cli { refusal.message.clone() } else { refusal.to_string() }
}

pub fn short_hash(hash: &str) -> String {
    format!("{hash:.8}")
}

pub fn first_line(text: &str) -> &str {
    text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default()
}

/// Whether each word of `query` is somewhere in `text`, in any letter case.
pub fn matches(query: &str, text: &str) -> bool {
    let text = text.to_lowercase();
    query.to_lowercase().split_whitespace().all(|word| text.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_steps_read_as_a_sentence() {
        assert_eq!(steps(ForgeKind::GitHub, &[GitStep::Merge]), "merge");
        assert_eq!(steps(ForgeKind::GitHub, &GitStep::ALL[..2]), "commit and push");
        assert_eq!(steps(ForgeKind::GitHub, GitStep::ALL), "commit, push, open PR and merge");
    }

    #[test]
    fn figures_are_short() {
        assert_eq!([999, 1_000, 999_999, 2_450_001].map(tokens), ["999", "1.0k", "1.0M", "2.5M"]);
        let usages = [(0.0, 0), (1.5, 0), (0.0, 1_200), (1.5, 1_200)];
        let usages = usages.map(|(cost, unpriced)| spent(&Usage { cost, unpriced, ..Usage::default() }));
        assert_eq!(usages, ["$0.00", "$1.50", "1.2k tokens", "$1.50 + 1.2k tokens"]);
        let after = |seconds| elapsed(Timestamp::UNIX_EPOCH, Timestamp::from_second(seconds).unwrap());
        assert_eq!([-5, 59, 61, 7_500].map(after), ["0s", "59s", "1m 01s", "2h 05m"]);
    }

    #[test]
    fn an_agent_has_one_name() {
        let said = with_names("git-coder-7 asks coordinator-1: is utf-8 in coder-2.log?", |id| id.as_str() != "utf-8");
        assert_eq!(said, "Git coder 7 asks Coordinator: is utf-8 in coder-2.log?");
    }

    #[test]
    fn a_search_ignores_case_and_word_order() {
        assert!(matches(" LOGIN t-3 ", "T-3 Add a login"));
        assert!(!matches("login t-4", "T-3 Add a login"));
    }
}
