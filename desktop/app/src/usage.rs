//! Usage: what this workspace has spent, by day, task and role.

use std::collections::BTreeMap;

use jiff::ToSpan;

use crate::prelude::*;

const DAYS: i32 = 30;
const MAX_BARS: usize = 15;
const MEASURES: [(&str, Measure); 2] = [("Cost", Measure::Cost), ("Tokens", Measure::Tokens)];

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Cost,
    Tokens,
}

impl Measure {
    fn of(self, usage: &Usage) -> f64 {
        match self {
            Self::Cost => usage.cost.max(0.0),
            Self::Tokens => usage.tokens() as f64,
        }
    }

    fn say(self, usage: &Usage) -> String {
        match self {
            Self::Cost => words::spent(usage),
            Self::Tokens => words::tokens(usage.tokens()),
        }
    }

    fn percent(self, usage: &Usage, of: &Usage) -> f64 {
        100.0 * self.of(usage) / self.of(of).max(f64::MIN_POSITIVE)
    }
}

#[component]
pub fn UsageView() -> Element {
    let app = use_app();
    let mut measure = use_signal(|| Measure::Cost);
    let spent = use_memo(move || app.agents.read().iter().map(|agent| agent.usage).sum::<Usage>());
    let rows = use_resource(move || {
        spent();
        app.read_all(ListUsage::default())
    });
    use_commands(move || {
        let command = |(label, choice)| {
            Command::new(Glyph::Chart, format!("Usage: {label}"), "", move || { measure }.set(choice))
        };
        MEASURES.map(command).into()
    });
    rsx! {
        Header { title: "Usage of {app.workspace_name(&app.here())}",
            div { class: "tabs", role: "tablist",
                for (label, choice) in MEASURES {
                    Tab { label, selected: measure() == choice, onclick: move |()| measure.set(choice) }
                }
            }
        }
        DayCap {}
        match rows() {
            None => rsx! { Loading {} },
            Some(Err(refusal)) => rsx! { Empty { glyph: Glyph::Alert, title: "The usage cannot be read", text: words::refusal(&refusal) } },
            Some(Ok(rows)) if rows.is_empty() => rsx! {
                Empty { glyph: Glyph::Chart, title: "Nothing spent yet in this workspace", text: "Cost and tokens appear here as the team works." }
            },
            Some(Ok(rows)) => rsx! { Charts { rows, measure: measure() } },
        }
    }
}

/// The day's cap counts every workspace.
#[component]
fn DayCap() -> Element {
    let app = use_app();
    let settings = use_resource(move || app.read(GetSettings {}));
    let (Some(Ok(settings)), Some(workspace)) = (settings(), app.workspace.cloned()) else { return rsx! {} };
    let cap = |key| {
        let dollars = settings.setting(key)?.value.as_ref()?.to_string().parse().ok().filter(|cap| *cap > 0.0);
        dollars.map(muster_protocol::words::dollars)
    };
    let day = cap("team.max_day_cost").map_or(", with no cap".into(), |cap| format!(" of a cap of {cap}"));
    let task = cap("team.max_task_cost").map_or("A task has no cap.".into(), |cap| format!("A task may spend {cap}."));
    rsx! { p { class: "day-cap muted", "Today, all workspaces together have spent {workspace.today.dollars()}{day}. {task}" } }
}

#[component]
fn Charts(rows: Vec<UsageRow>, measure: Measure) -> Element {
    let app = use_app();
    let today = jiff::Zoned::now().date();
    let by_day = usage_totals(&rows, |row| row.day);
    let days: Vec<_> = (0..DAYS)
        .rev()
        .map(|ago| today - ago.days())
        .map(|day| (day, by_day.get(&day).copied().unwrap_or_default()))
        .collect();
    let spent = || days.iter().map(|&(_, usage)| usage);
    let peak = spent().max_by(|a, b| measure.of(a).total_cmp(&measure.of(b))).unwrap_or_default();
    let all: Usage = by_day.values().copied().sum();
    let figures = [
        ("Today", by_day.get(&today).copied().unwrap_or_default()),
        ("Last 30 days", spent().sum()),
        ("All time", all),
    ];
    let task_name = |row: &UsageRow| match row.task {
        Some(key) => format!("{key} {}", app.task(key).map(|task| task.title.clone()).unwrap_or_default()),
        None => "Outside any task".into(),
    };
    rsx! {
        div { class: "page",
            div { class: "sheet",
                div { class: "figures",
                    for (label, usage) in figures {
                        div { span { class: "muted", "{label}" } strong { if measure == Measure::Cost { {usage.dollars()} } else { {measure.say(&usage)} } } }
                    }
                }
                if all.estimated && measure == Measure::Cost {
                    p { class: "faint", "~ marks an estimate, such as what the tokens would have cost without a subscription." }
                }
                if all.unpriced > 0 && measure == Measure::Cost {
                    p { class: "faint", "{words::tokens(all.unpriced)} tokens were on harnesses that report no cost, and are in no bar here." }
                }
                section { aria_label: "By day",
                    h2 { class: "section-title", "By day" }
                    div { class: "days", "data-peak": measure.say(&peak),
                        for (day, usage) in &days {
                            div { title: "{day.strftime(\"%b %-d\")}: {measure.say(usage)}",
                                div { class: "bar", style: "height: {measure.percent(usage, &peak):.1}%" }
                            }
                        }
                    }
                    div { class: "line-of faint", "{days[0].0.strftime(\"%b %-d\")}" span { class: "spacer" } "Today" }
                }
                Bars { title: "By task", totals: usage_totals(&rows, task_name), measure }
                Bars { title: "By role", totals: usage_totals(&rows, |row| words::title(&row.role)), measure }
                Bars { title: "By harness", totals: usage_totals(&rows, |row| words::harness(&row.harness)), measure }
            }
        }
    }
}

#[component]
pub fn Bars(title: &'static str, totals: BTreeMap<String, Usage>, measure: Measure) -> Element {
    let mut bars: Vec<_> = totals.into_iter().collect();
    bars.sort_by(|(_, a), (_, b)| measure.of(b).total_cmp(&measure.of(a)));
    if bars.len() > MAX_BARS {
        let rest = bars.split_off(MAX_BARS - 1);
        bars.push((format!("{} others", rest.len()), rest.into_iter().map(|(_, usage)| usage).sum()));
    }
    let longest =
        bars.iter().map(|&(_, usage)| usage).max_by(|a, b| measure.of(a).total_cmp(&measure.of(b))).unwrap_or_default();
    rsx! {
        section { aria_label: title,
            h2 { class: "section-title", "{title}" }
            div { class: "bars",
                for (name, usage) in bars {
                    span { class: "clip", "{name}" }
                    div { div { class: "bar", style: "width: {measure.percent(&usage, &longest):.1}%" } }
                    span { class: "figure", {measure.say(&usage)} }
                }
            }
        }
    }
}
