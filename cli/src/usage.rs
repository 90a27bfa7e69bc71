//! `muster usage`.

use anyhow::Result;
use clap::Subcommand;
use muster_protocol::messages::{AllowSpending, ListUsage, Usage, UsageRow, usage_totals};
use serde::Serialize;

use crate::output::table;
use crate::session::Session;

#[derive(Subcommand)]
pub enum UsageCommand {
    /// Allow as much again today, once `max_day_cost` is reached, or paid overage until the subscription resets
    Allow,
}

#[derive(Serialize)]
struct Breakdown {
    total: Usage,
    by_task: Vec<Share>,
    by_role: Vec<Share>,
    by_harness: Vec<Share>,
    by_day: Vec<Share>,
    /// What `max_day_cost` is held against.
    today_in_all_workspaces: Usage,
}

#[derive(Serialize)]
struct Share {
    name: String,
    #[serde(flatten)]
    usage: Usage,
}

pub async fn run(session: &Session, command: Option<UsageCommand>) -> Result<()> {
    if let Some(UsageCommand::Allow) = command {
        return session.output.show(&session.request(&AllowSpending {}).await?, |_| "The teams go on.".into());
    }
    let rows = session.list(ListUsage::default()).await?;
    let breakdown = Breakdown {
        total: rows.iter().map(|row| row.usage).sum(),
        by_task: shares(&rows, |row| row.task, |task| task.map_or("no task".into(), |key| key.to_string())),
        by_role: shares(&rows, |row| row.role.clone(), |role| role.to_string()),
        by_harness: shares(&rows, |row| row.harness.clone(), |harness| harness.to_string()),
        by_day: shares(&rows, |row| row.day, |day| day.to_string()),
        today_in_all_workspaces: session.workspace().await?.today,
    };
    session.output.show(&breakdown, describe)
}

fn shares<K: Ord>(rows: &[UsageRow], key: impl Fn(&UsageRow) -> K, name: impl Fn(K) -> String) -> Vec<Share> {
    usage_totals(rows, key).into_iter().map(|(key, usage)| Share { name: name(key), usage }).collect()
}

fn describe(breakdown: &Breakdown) -> String {
    let Breakdown { total, by_task, by_role, by_harness, by_day, today_in_all_workspaces: today } = breakdown;
    let row = |name: &str, usage: &Usage| {
        [name.to_owned(), usage.input.to_string(), usage.cached.to_string(), usage.output.to_string(), usage.dollars()]
    };
    let mut rows = vec![["", "INPUT", "CACHED", "OUTPUT", "COST"].map(String::from), row("Total", total)];
    for (heading, shares) in
        [("By task", by_task), ("By role", by_role), ("By harness", by_harness), ("By day", by_day)]
    {
        rows.extend((!shares.is_empty()).then(|| [heading, "", "", "", ""].map(String::from)));
        rows.extend(shares.iter().map(|share| row(&format!("  {}", share.name), &share.usage)));
    }
    let mut text = format!("{}\nToday in all workspaces: {}\n", table(rows), today.dollars());
    if total.estimated || today.estimated {
        text += "~ marks an estimate. On a subscription it is what the tokens would have cost, and no bill.\n";
    }
    if total.unpriced > 0 {
        text += &format!("{} tokens were on harnesses that report no cost. Token caps bound those.\n", total.unpriced);
    }
    text
}
