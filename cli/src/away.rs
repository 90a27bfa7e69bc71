//! `muster away` and `muster back`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use muster_protocol::messages::{Away, ComeBack, GetNightPlan, GoAway, NightPlan, RunDoctor};
use muster_protocol::words::{self, bullets};
use serde::Serialize;

use crate::output::{indent, short_time};
use crate::session::Session;
use crate::{moment, setup, summary};

/// A longer check of the base goes on in the background.
const SETUP_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct AwayCommand {
    /// Such as 7:00, 7am or 8h [default: until `muster back`]
    #[arg(long, value_name = "TIME", value_parser = moment::future)]
    until: Option<Timestamp>,
    /// The most that this workspace may spend before `muster back`. Your caps hold too
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    budget: Option<f64>,
}

fn dollars(typed: &str) -> Result<f64, &'static str> {
    typed.trim().trim_matches('$').parse().map_err(|_| "Give a number of dollars, such as 25 or 7.50.")
}

#[derive(Serialize)]
struct Leaving {
    away: Option<Away>,
    #[serde(flatten)]
    plan: NightPlan,
}

pub async fn go(session: &Session, AwayCommand { until, budget }: AwayCommand) -> Result<()> {
    session.hand_over_environment().await?;
    let workspace = session.request(&GoAway { until, budget }).await?;
    // Whatever holds the check back is among the plan's blockers.
    let _ = setup::check(session, true, false, SETUP_PATIENCE).await;
    let plan = session.bus.request_within(&workspace.id, &GetNightPlan {}, RunDoctor::WAIT).await?;
    session.output.show(&Leaving { away: workspace.away, plan }, |Leaving { away, plan }| {
        let (until, budget) = away.as_ref().map(|away| (away.until, away.budget)).unwrap_or_default();
        let until = until.map_or("`muster back`".into(), short_time);
        let budget = budget.map(|dollars| format!(", on a budget of {}", words::dollars(dollars))).unwrap_or_default();
        let parts =
            [("Muster will", &plan.will), ("It will not", &plan.will_not), ("This would hold work up", &plan.blockers)];
        let parts = parts.iter().filter(|(_, lines)| !lines.is_empty());
        let parts: String =
            parts.map(|(heading, lines)| format!("\n{heading}:\n{}", indent(&bullets(*lines)))).collect();
        format!("You are away from {} until {until}{budget}.\n{parts}", workspace.name)
    })
}

pub async fn come_back(session: &Session) -> Result<()> {
    session.request(&ComeBack {}).await?;
    summary::show(session, None).await
}
