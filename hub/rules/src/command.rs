//! The commands that the rules know, who may give each, and which rule takes it.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::request::Received;
use muster_protocol::{Code, Refusal, Who};

use crate::draft::Draft;
use crate::{
    Reply, agents, approvals, attach, evidence, imports, messaging, moves, outcomes, pipeline, prompts, results,
    runners, runs, setup, side_workers, spending, tasks, team,
};

macro_rules! commands {
    ($($name:ident),+ $(,)?) => {
        #[derive(Clone, Debug)]
        pub enum Command {
            /// Adds or revisits the workspace at this path.
            Open(PathBuf),
            /// A new workspace was opened from this package of a monorepo.
            BeginIn(String),
            /// Time has passed, or the settings have changed.
            Tick,
            $($name(Box<$name>),)+
        }

        impl Command {
            pub fn decode(request: &impl Received) -> Result<Self, Refusal> {
                $(if let Some(command) = request.read::<$name>() {
                    return command.map(Self::from);
                })+
                Err(request.refuse_as_unknown())
            }
        }

        $(impl From<$name> for Command {
            fn from(command: $name) -> Self {
                Self::$name(Box::new(command))
            }
        })+
    };
}

commands! {
    ImportTask,
    CreateTask, EditTask, MoveTask, ApproveTask, CommentOnTask, FixTask, RestoreTask, DeleteTask, RetryTask, StopTask,
    LandTask, Say, StartWorker, AttachAgent, InterruptAgent, StopAgent, AnswerPrompt, Report, PinWorkspace, StartTeam, PauseTeam,
    ResetTeam, AllowSpending, StartRun, FinishRun, FinishJob, AwaitChecks, Observe, RunnerStatus, RunnerSpawned,
    RunnerGone, RunPipeline, PausePipeline, NextStage, ResumePipeline, StopPipeline, SetModes, AddSlot, RemoveSlot,
    ResendRole, SlotSignal, Advise,
    CheckoutChanged, CheckSetup, AnswerProposal, FinishSetup, RemoveWorkspace,
}

/// Who a command is for.
enum Giver {
    User,
    UserOrCoordinator,
    Worker,
    Runner,
    Hub,
}

impl Command {
    fn giver(&self) -> Giver {
        use Command::*;
        match self {
            CreateTask(_) | EditTask(_) | MoveTask(_) | ApproveTask(_) | Say(_) | StartWorker(_) | StopAgent(_)
            | ResetTeam(_) => Giver::UserOrCoordinator,
            Open(_) | BeginIn(_) | CommentOnTask(_) | FixTask(_) | RestoreTask(_) | DeleteTask(_) | RetryTask(_)
            | StopTask(_) | LandTask(_) | AttachAgent(_) | InterruptAgent(_) | AnswerPrompt(_) | PinWorkspace(_)
            | StartTeam(_) | PauseTeam(_) | AllowSpending(_) | StartRun(_) | FinishRun(_) => Giver::User,
            ImportTask(_) | CheckSetup(_) | AnswerProposal(_) | RemoveWorkspace(_) => Giver::User,
            RunPipeline(_) => Giver::UserOrCoordinator,
            PausePipeline(_) | NextStage(_) | ResumePipeline(_) | StopPipeline(_) | SetModes(_) | AddSlot(_)
            | RemoveSlot(_) | ResendRole(_) => Giver::User,
            Advise(_) => Giver::Hub,
            Report(_) | SlotSignal(_) => Giver::Worker,
            RunnerStatus(_) => Giver::Runner,
            CheckoutChanged(_) | FinishSetup(_) => Giver::Hub,
            Tick | FinishJob(_) | AwaitChecks(_) | Observe(_) | RunnerSpawned(_) | RunnerGone(_) => Giver::Hub,
        }
    }

    pub(super) fn authorize(&self, draft: &Draft) -> Result<(), Refusal> {
        let who = draft.who;
        let is_coordinator = matches!(who, Who::Agent(id) if draft.info.coordinator.as_ref() == Some(id));
        let is_worker = matches!(who, Who::Agent(id) if draft.find_agent(id).is_ok_and(|it| !it.role.is_coordinator()));
        let (allowed, whose) = match self.giver() {
            Giver::User => (*who == Who::User, "the user"),
            Giver::UserOrCoordinator => (*who == Who::User || is_coordinator, "the user or the Coordinator"),
            Giver::Worker => (is_worker, "a worker"),
            Giver::Runner => (matches!(who, Who::Runner(id) if draft.find_agent(id).is_ok()), "an agent's runner"),
            Giver::Hub => (*who == Who::Hub, "the hub"),
        };
        if allowed {
            return Ok(());
        }
        let hint = match who {
            _ if is_worker => "Workers only read the board. Say what you need in your `report`.",
            _ if is_coordinator => "Tell the user what you would like them to do.",
            _ => "",
        };
        Err(Refusal::new(Code::Forbidden, format!("Only {whose} may do that, and this came from {who}."), hint))
    }

    pub(super) fn carry_out(self, draft: &mut Draft) -> Result<Reply, Refusal> {
        use Command::*;
        match self {
            Tick => Ok(Reply::Nothing),
            Open(path) => team::open(draft, path),
            BeginIn(package) => {
                draft.info.setup.package = package;
                Ok(Reply::Workspace)
            }
            PinWorkspace(command) => team::pin(draft, *command),
            RemoveWorkspace(command) => team::remove(draft, *command),
            CheckSetup(command) => setup::check(draft, *command),
            AnswerProposal(command) => setup::answer(draft, *command),
            FinishSetup(command) => setup::finish(draft, *command),
            StartTeam(command) => team::start(draft, *command),
            PauseTeam(command) => team::pause(draft, *command),
            ResetTeam(command) => team::reset(draft, *command),
            AllowSpending(command) => spending::allow_today(draft, *command),
            CreateTask(command) => tasks::create(draft, *command).map(Reply::Task),
            ImportTask(command) => imports::import(draft, *command),
            EditTask(command) => tasks::edit(draft, *command),
            CommentOnTask(command) => tasks::comment(draft, *command),
            DeleteTask(command) => tasks::delete(draft, command.key),
            RestoreTask(command) => tasks::restore(draft, *command),
            MoveTask(command) => moves::move_task(draft, *command),
            FixTask(command) => moves::fix(draft, *command),
            RetryTask(command) => moves::retry(draft, command.key),
            StopTask(command) => moves::stop(draft, command.key),
            ApproveTask(command) => approvals::approve(draft, *command),
            LandTask(command) => approvals::land(draft, *command),
            Say(command) => messaging::say(draft, *command),
            StartWorker(command) => side_workers::start(draft, *command),
            AttachAgent(command) => attach::request(draft, *command),
            InterruptAgent(command) => agents::interrupt(draft, command.agent),
            StopAgent(command) => agents::stop_on_request(draft, command.agent),
            AnswerPrompt(command) => prompts::answer(draft, *command),
            Report(report) => results::take_report(draft, *report),
            StartRun(command) => runs::start(draft, *command),
            FinishRun(command) => runs::finish(draft, *command),
            FinishJob(command) => outcomes::finish_job(draft, *command),
            AwaitChecks(command) => outcomes::await_checks(draft, *command),
            Observe(command) => evidence::observe(draft, *command),
            RunnerStatus(status) => runners::take_status(draft, *status),
            RunnerSpawned(command) => runners::spawned(draft, *command),
            RunnerGone(command) => runners::gone(draft, *command),
            RunPipeline(command) => pipeline::control::start(draft, *command),
            PausePipeline(command) => pipeline::control::pause(draft, command.key),
            NextStage(command) => pipeline::control::next(draft, command.key),
            ResumePipeline(command) => pipeline::control::resume(draft, *command),
            StopPipeline(command) => pipeline::control::stop(draft, command.key),
            SetModes(command) => pipeline::control::set_modes(draft, *command),
            AddSlot(command) => pipeline::control::add(draft, *command),
            RemoveSlot(command) => pipeline::control::remove(draft, *command),
            ResendRole(command) => pipeline::control::resend_role(draft, command.agent),
            SlotSignal(signal) => pipeline::signals::from_agent(draft, *signal),
            Advise(command) => pipeline::signals::advise(draft, *command),
            CheckoutChanged(command) => runners::checkout_changed(draft, *command),
        }
    }
}
