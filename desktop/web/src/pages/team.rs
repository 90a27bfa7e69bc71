//! The team as a whole: what it waits for, pause and away, its machines, and what it has spent.

use axum::extract::{Extension, Path};
use maud::{Markup, html};
use muster_protocol::WorkspaceId;
use muster_protocol::messages::*;
use muster_protocol::words::dollars;
use muster_views::{links, machines, words};

use super::frame::{Frame, Tab};
use super::waits;
use crate::visitor::{Refused, Visitor};

const USAGE_ROWS: usize = 10;

pub async fn page(Extension(visitor): Extension<Visitor>, Path(workspace): Path<String>) -> Result<Markup, Refused> {
    let (frame, here) = Frame::of(&visitor, &workspace).await?;
    let (inbox, _) = visitor.bus.request_all(&here.id, ListInbox::default()).await?;
    let (usage, _) = visitor.bus.request_all(&here.id, ListUsage::default()).await?;
    let joined = visitor.bus.request(&WorkspaceId::all(), &ListMachines {}).await?;
    let pause = html! {
        h2 { @if here.paused { "The team is paused" } @else { "Pause" } }
        p .faint { "A pause stops every agent where it is, and starts nothing." }
        div .buttons {
            @if frame.workspaces.iter().any(|other| other.id != here.id && !other.paused) { button name="do" value="pause_all" { "Pause every team" } }
            @if frame.workspaces.iter().any(|other| other.id != here.id && other.paused) { button name="do" value="resume_all" { "Resume every team" } }
            @if here.paused { button .primary name="do" value="resume" { "Resume" } } @else { button name="do" value="pause" { "Pause" } }
        }
    };
    let content = html! {
        @for item in inbox.iter().filter(|item| item.task.is_none()) { (waits::of_item(&visitor, item)) }
        section #pause .card { (visitor.form(if here.paused { "resume" } else { "pause" }, &here.id, &[], pause)) }
        section #away .card { (visitor.form(if here.away.is_some() { "back" } else { "away" }, &here.id, &[], away(here.away.as_ref()))) }
        @if !joined.is_empty() { section #machines { h2 { "Machines" } @for it in &joined { (machine(it)) } } }
        section #usage {
            h2 { "Usage" }
            p { "Today, all teams have spent " b { (words::spent(&here.today)) } "." }
            (totals("Day", usage_totals(&usage, |row| row.day).into_iter().rev().map(|(day, usage)| (day.to_string(), usage)).collect()))
            (totals("Role", dearest_first(&usage, |row| words::title(&row.role))))
            (totals("Harness", dearest_first(&usage, |row| words::harness(&row.harness))))
            (totals("Task", dearest_first(&usage, |row| row.task.map_or("No task".into(), String::from))))
        }
    };
    Ok(frame.draw(Tab::Team, "Team", content))
}

fn machine(machine: &Machine) -> Markup {
    html! {
        div .card {
            p { b { (machine.name) } " " span data-tone=(machines::tone(machine).id()) { (machine.state.label()) } }
            p .faint { (machines::summary(machine)) }
            @for task in &machine.tasks { p { a href=(links::task(&task.workspace, task.key)) { (machines::task(machine, task)) " " (task.title) } } }
            @if let Some(problem) = &machine.problem { p .note data-tone="caution" { (problem) } }
        }
    }
}

fn away(away: Option<&Away>) -> Markup {
    html! {
        @if let Some(away) = away {
            h2 { "You are away from this team" }
            p .faint {
                "Since " (words::moment(away.since))
                @if let Some(until) = away.until { ", until " (words::moment(until)) }
                @if let Some(budget) = away.budget { ", on a budget of " (dollars(budget)) } "."
            }
            button name="do" value="back" { "I am back" }
        } @else {
            h2 { "Away" }
            p .faint { "The team settles by itself what needs no judgement. It gets no OK for any git step, and your caps hold." }
            div .buttons {
                input name="hours" aria-label="Hours" placeholder="Hours" inputmode="decimal";
                input name="budget" aria-label="Budget in dollars" placeholder="Budget in $" inputmode="decimal";
            }
            button name="do" value="away" { "Go away" }
        }
    }
}

fn dearest_first(usage: &[UsageRow], name: impl Fn(&UsageRow) -> String) -> Vec<(String, Usage)> {
    let mut rows = Vec::from_iter(usage_totals(usage, name));
    rows.sort_by(|(_, one), (_, other)| other.cost.total_cmp(&one.cost).then(other.tokens().cmp(&one.tokens())));
    rows
}

fn totals(heading: &str, mut rows: Vec<(String, Usage)>) -> Markup {
    let rest = rows.split_off(rows.len().min(USAGE_ROWS));
    rows.extend(
        (!rest.is_empty()).then(|| (format!("{} more", rest.len()), rest.iter().map(|(_, usage)| *usage).sum())),
    );
    html! {
        @if !rows.is_empty() {
            table .totals {
                tr { th { (heading) } th { "Tokens" } th { "Cost" } }
                @for (name, usage) in rows { tr { td { (name) } td { (words::tokens(usage.tokens())) } td { (words::spent(&usage)) } } }
            }
        }
    }
}
