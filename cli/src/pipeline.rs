//! `muster pipeline`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use muster_protocol::messages::*;
use muster_protocol::{AgentId, Code, Harness, Refusal, Role, TaskKey};

use crate::input::text_or_file;
use crate::output::{self, indent, table};
use crate::session::Session;

#[derive(Subcommand)]
pub enum PipelineCommand {
    /// Make a task and have a pipeline work it
    #[command(group(clap::ArgGroup::new("what").required(true)))]
    Run {
        /// What is to be done. Its first line is the title
        #[arg(group = "what")]
        text: Option<String>,
        /// Read that from a file ("-" for stdin)
        #[arg(long, value_name = "FILE", group = "what")]
        file: Option<PathBuf>,
        /// Work a task that exists
        #[arg(long, value_name = "KEY", group = "what")]
        task: Option<TaskKey>,
        /// As `muster pipeline list` names it [default: default]
        #[arg(long, value_name = "NAME")]
        pipeline: Option<String>,
        #[command(flatten)]
        modes: ModeFlags,
    },
    /// Show the stages and their slots
    Status(Which),
    /// Stop the slots where they are
    Pause(Which),
    /// Go on to the next stage, or accept the Coordinator's proposal
    Next(Which),
    /// Go on after a pause or a stop, at the first unfinished slot
    Resume {
        #[command(flatten)]
        which: Which,
        /// Go back to the checkpoint at the start of this stage, by name or number
        #[arg(long, value_name = "STAGE")]
        from: Option<String>,
    },
    /// End the slots and keep their work, or decline the Coordinator's proposal
    Stop(Which),
    /// Change the modes of a run
    Modes {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        modes: ModeFlags,
    },
    /// Add an agent, for this run only
    Add {
        role: Role,
        /// What it in particular is to do
        text: Option<String>,
        /// Instead of the role's own
        #[arg(long)]
        harness: Option<Harness>,
        #[command(flatten)]
        place: Place,
    },
    /// End one slot, for this run only
    Remove {
        slot: String,
        #[command(flatten)]
        place: Place,
    },
    /// Give a running slot's agent its role and brief again
    Resend { agent: AgentId },
    /// List the pipelines and roles, and any mistake in their files
    List,
}

#[derive(Args)]
pub struct Which {
    /// [default: the one whose pipeline is under way, else the latest that had one]
    key: Option<TaskKey>,
}

#[derive(Args)]
pub struct Place {
    /// By name or number [default: the present one]
    #[arg(long)]
    stage: Option<String>,
    /// [default: the one whose pipeline is under way, else the latest that had one]
    #[arg(long, value_name = "KEY")]
    task: Option<TaskKey>,
}

#[derive(Args)]
pub struct ModeFlags {
    /// Go from stage to stage without `next` (on unless turned off)
    #[arg(long, overrides_with = "no_continuous")]
    continuous: bool,
    /// Wait for `next` after each stage
    #[arg(long)]
    no_continuous: bool,
    /// Ask about a slot that is unreported, idle or over its time (on unless turned off)
    #[arg(long, overrides_with = "no_strict")]
    strict: bool,
    /// Mark such a slot, tell the next stage, and go on
    #[arg(long)]
    no_strict: bool,
    /// Let the analyzer's model answer the slots' questions
    #[arg(long, overrides_with = "no_full_auto")]
    full_auto: bool,
    /// Send their questions to the inbox
    #[arg(long)]
    no_full_auto: bool,
    /// Skip all permission prompts: the slots run any command unasked
    #[arg(long, overrides_with = "no_yolo")]
    yolo: bool,
    /// Use each role's own permissions
    #[arg(long)]
    no_yolo: bool,
}

impl ModeFlags {
    fn over(&self, modes: Modes) -> Modes {
        if self.yolo {
            output::aside(&format!("Warning: {}", Modes::YOLO_WARNING));
        }
        Modes {
            continuous: (modes.continuous || self.continuous) && !self.no_continuous,
            strict: (modes.strict || self.strict) && !self.no_strict,
            full_auto: (modes.full_auto || self.full_auto) && !self.no_full_auto,
            yolo: (modes.yolo || self.yolo) && !self.no_yolo,
        }
    }
}

pub async fn run(session: &Session, command: PipelineCommand) -> Result<()> {
    use PipelineCommand::{Add, List, Modes, Next, Pause, Remove, Resend, Resume, Run, Status, Stop};
    let key = async |typed| find(session, typed).await.map(|task| task.key);
    if matches!(command, Run { .. } | Resume { .. }) {
        // No team need have been started, and the slots need this terminal's PATH and logins.
        session.hand_over_environment().await?;
    }
    let task = match command {
        Run { text, file, task, pipeline, modes } => {
            let text = text_or_file(text, file)?.unwrap_or_default();
            session.request(&RunPipeline { text, key: task, pipeline, modes: modes.over(Default::default()) }).await?
        }
        Status(which) => find(session, which.key).await?,
        Pause(which) => session.request(&PausePipeline { key: key(which.key).await? }).await?,
        Next(which) => session.request(&NextStage { key: key(which.key).await? }).await?,
        Resume { which, from } => session.request(&ResumePipeline { key: key(which.key).await?, from }).await?,
        Stop(which) => session.request(&StopPipeline { key: key(which.key).await? }).await?,
        Modes { which, modes } => {
            let task = find(session, which.key).await?;
            let modes = modes.over(task.pipeline.map(|run| run.modes).unwrap_or_default());
            session.request(&SetModes { key: task.key, modes }).await?
        }
        Add { role, text, harness, place: Place { stage, task } } => {
            let text = text.unwrap_or_default();
            session.request(&AddSlot { key: key(task).await?, stage, role, harness, text }).await?
        }
        Remove { slot, place: Place { stage, task } } => {
            session.request(&RemoveSlot { key: key(task).await?, stage, slot }).await?
        }
        Resend { agent } => {
            let agent = session.request(&ResendRole { agent }).await?;
            return session.output.show(&agent, |agent| format!("Sent {} its role and brief again.", agent.id));
        }
        List => return session.output.show(&session.request(&ListDefinitions {}).await?, list),
    };
    session.output.show(&task, status)
}

/// The task named, else the one whose pipeline is open, else the latest that had one.
async fn find(session: &Session, key: Option<TaskKey>) -> Result<Task> {
    if let Some(key) = key {
        return session.request(&GetTask { key }).await;
    }
    let mut open = session.list(ListPipelines::default()).await?;
    open.retain(|task| task.pipeline.as_ref().is_some_and(|run| run.is_open()));
    if open.len() > 1 {
        let keys = open.iter().map(|task| task.key.to_string()).collect::<Vec<_>>().join(", ");
        return Err(
            Refusal::new(Code::Conflict, "Several pipelines are under way.", format!("Name one of {keys}.")).into()
        );
    }
    if open.is_empty() {
        open = session.list(ListTasks::default()).await?;
    }
    let none = || Refusal::new(Code::NotFound, "No task has a pipeline.", "`muster pipeline run TEXT` starts one.");
    Ok(open.into_iter().rfind(|task| task.pipeline.is_some()).ok_or_else(none)?)
}

fn status(task: &Task) -> String {
    let brief = crate::task::describe::in_brief(task);
    let Some(run) = &task.pipeline else { return format!("{brief}It has no pipeline.") };
    let Modes { continuous, strict, full_auto, yolo } = run.modes;
    let modes = [("continuous", continuous), ("strict", strict), ("full auto", full_auto), ("yolo", yolo)];
    let modes: String = modes.iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!(", {name}")).collect();
    let state = match run.state {
        PipelineState::Proposed => "proposed",
        PipelineState::Running if task.waiting.is_some() => "waiting",
        PipelineState::Running => "running",
        PipelineState::Paused => "paused",
        PipelineState::Finished => "finished",
        PipelineState::Dropped => "left unfinished",
    };
    let rows = run.stages.iter().enumerate().flat_map(|(index, stage)| {
        let mark = if index == run.stage && run.is_open() { ">" } else { " " };
        stage.slots.iter().enumerate().map(move |(row, slot)| {
            [
                if row == 0 { format!("{mark} {}. {}", index + 1, stage.name) } else { String::new() },
                format!("{}{}", slot.name, if slot.manager { " (manager)" } else { "" }),
                slot.harness.to_string(),
                slot.agent.as_ref().map(ToString::to_string).unwrap_or_default(),
                slot.state.label().to_owned(),
                format!("{:.60}", slot.summary.lines().next().unwrap_or_default()),
            ]
        })
    });
    let notices: String = task.notices.iter().map(|notice| format!("Note: {notice}\n")).collect();
    let spent = task.usage.summary();
    format!("{brief}\nPipeline {}: {state}{modes}. Spent: {spent}.\n{}{notices}", run.name, table(rows))
}

fn list(Definitions { pipelines, roles, .. }: &Definitions) -> String {
    let source = |file: &Option<PathBuf>| file.as_ref().map_or("built in".into(), |file| file.display().to_string());
    let pipelines = pipelines.iter().map(|PipelineFile { name, file, pipeline, mistake, .. }| {
        let stages = pipeline.stages.iter().map(|stage| {
            format!("{} ({})", stage.name, stage.slots.iter().map(|slot| &*slot.name).collect::<Vec<_>>().join(", "))
        });
        let stages = mistake.as_ref().map_or(stages.collect::<Vec<_>>().join(" → "), |it| format!("Mistake: {it}"));
        format!("{name} ({})\n{}", source(file), indent(format!("{}\n{stages}", pipeline.about).trim()))
    });
    let roles = roles.iter().map(|role| [role.role.to_string(), role.mistake.clone().unwrap_or(source(&role.file))]);
    format!("{}\nRoles\n{}", pipelines.collect::<String>(), indent(&table(roles)))
}
