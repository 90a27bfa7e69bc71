//! The commands that the rules know, who may give each, and which rule takes it.

use std::path::PathBuf;

use muster_protocol::messages::*;
use muster_protocol::request::Received;
use muster_protocol::{Code, Refusal, Who};

use crate::transaction::Transaction;
use crate::{
    Reply, agents, approvals, attach, away, evidence, forge, imports, interrupt, limits, messaging, moves, outcomes,
    pipeline, prompts, results, retry, runners, runs, setup, side_workers, spending, tasks, team,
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
CheckoutChanged, CheckSetup, AnswerProposal, FinishSetup, RemoveWorkspace, LiftLimit, GoAway, ComeBack, }

/// Who a command is for.
enum Giver {
    User,
    UserOrCoordinator,
    UserOrHub,
    Worker,
    Runner,
    Hub,
    Executor,
}

impl Command {
    fn giver(&self) -> Giver {
        use Command::*;
        match self {
            CreateTask(_) | EditTask(_) | MoveTask(_) | ApproveTask(_) | Say(_) | StartWorker(_) | StopAgent(_)
            | ResetTeam(_) => Giver::UserOrCoordinator,
            Open(_) | BeginIn(_) | CommentOnTask(_) | FixTask(_) | RestoreTask(_) | DeleteTask(_) | GoAway(_)
            | ComeBack(_) | StopTask(_) | LandTask(_) | AttachAgent(_) | InterruptAgent(_) | AnswerPrompt(_)
            | PinWorkspace(_) | StartTeam(_) | PauseTeam(_) | AllowSpending(_) | StartRun(_) | FinishRun(_) => {
                Giver::User
            }
            ImportTask(_) | CheckSetup(_) | AnswerProposal(_) | RemoveWorkspace(_) => Giver::User,
            RunPipeline(_) | RetryTask(_) => Giver::UserOrCoordinator,
            PausePipeline(_) | NextStage(_) | ResumePipeline(_) | StopPipeline(_) | SetModes(_) | AddSlot(_)
            | RemoveSlot(_) | ResendRole(_) => Giver::User,
            Advise(_) => Giver::Hub,
            LiftLimit(_) => Giver::UserOrHub,
            Report(_) | SlotSignal(_) => Giver::Worker,
            RunnerStatus(_) => Giver::Runner,
            CheckoutChanged(_) | FinishSetup(_) => Giver::Hub,
            Tick | FinishJob(_) | AwaitChecks(_) | Observe(_) | RunnerSpawned(_) => Giver::Hub,
            RunnerGone(_) => Giver::Executor,
        }
    }

    pub(super) fn authorize(&self, tx: &Transaction) -> Result<(), Refusal> {
        let who = tx.who;
        let is_coordinator = matches!(who, Who::Agent(id) if tx.info.coordinator.as_ref() == Some(id));
        let is_worker = matches!(who, Who::Agent(id) if tx.find_agent(id).is_ok_and(|it| !it.role.is_coordinator()));
        let (allowed, whose) = match self.giver() {
            Giver::User => (*who == Who::User, "the user"),
            Giver::UserOrCoordinator => (*who == Who::User || is_coordinator, "the user or the Coordinator"),
            Giver::UserOrHub => (matches!(who, Who::User | Who::Hub), "the user or the hub"),
            Giver::Worker => (is_worker, "a worker"),
            Giver::Runner => (matches!(who, Who::Runner(id) if tx.find_agent(id).is_ok()), "an agent's runner"),
            Giver::Hub => (*who == Who::Hub, "the hub"),
            Giver::Executor => (matches!(who, Who::Hub | Who::Machine(_)), "the hub"),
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

    pub(super) fn carry_out(self, tx: &mut Transaction) -> Result<Reply, Refusal> {
        use Command::*;
        match self {
            Tick => {
                spending::renew_budgets(tx);
                Ok(Reply::Nothing)
            }
            Open(path) => team::open(tx, path),
            BeginIn(package) => {
                tx.info.setup.package = package;
                Ok(Reply::Workspace)
            }
            PinWorkspace(command) => team::pin(tx, *command),
            RemoveWorkspace(command) => team::remove(tx, *command),
            CheckSetup(command) => setup::check(tx, *command),
            AnswerProposal(command) => setup::answer(tx, *command),
            FinishSetup(command) => setup::finish(tx, *command),
            StartTeam(command) => team::start(tx, *command),
            PauseTeam(command) => team::pause(tx, *command),
            GoAway(command) => away::go(tx, *command),
            ComeBack(command) => away::come_back(tx, *command),
            ResetTeam(command) => team::reset(tx, *command),
            AllowSpending(command) => spending::allow_today(tx, *command),
            CreateTask(command) => tasks::create(tx, *command).map(Reply::Task),
            ImportTask(command) => imports::import(tx, *command),
            EditTask(command) => tasks::edit(tx, *command),
            CommentOnTask(command) => messaging::comment(tx, *command),
            DeleteTask(command) => tasks::delete(tx, command.key),
            RestoreTask(command) => tasks::restore(tx, *command),
            MoveTask(command) => moves::move_task(tx, *command),
            FixTask(command) => moves::fix(tx, *command),
            RetryTask(command) => retry::retry(tx, *command),
            StopTask(command) => interrupt::stop_task(tx, command.key),
            ApproveTask(command) => approvals::approve(tx, *command),
            LandTask(command) => approvals::land(tx, *command),
            Say(command) => messaging::say(tx, *command),
            StartWorker(command) => side_workers::start(tx, *command),
            AttachAgent(command) => attach::request(tx, *command),
            InterruptAgent(command) => agents::interrupt(tx, command.agent),
            StopAgent(command) => interrupt::stop_agent(tx, command.agent),
            AnswerPrompt(command) => prompts::answer(tx, *command),
            Report(report) => results::take_report(tx, *report),
            StartRun(command) => runs::start(tx, *command),
            FinishRun(command) => runs::finish(tx, *command),
            FinishJob(command) => outcomes::finish_job(tx, *command),
            AwaitChecks(command) => forge::await_checks(tx, *command),
            Observe(command) => evidence::observe(tx, *command),
            RunnerStatus(status) => runners::take_status(tx, *status),
            RunnerSpawned(command) => runners::spawned(tx, *command),
            RunnerGone(command) => runners::gone(tx, *command),
            RunPipeline(command) => pipeline::control::start(tx, *command),
            PausePipeline(command) => pipeline::control::pause(tx, command.key),
            NextStage(command) => pipeline::control::next(tx, command.key),
            ResumePipeline(command) => pipeline::control::resume(tx, *command),
            StopPipeline(command) => pipeline::control::stop(tx, command.key),
            SetModes(command) => pipeline::control::set_modes(tx, *command),
            AddSlot(command) => pipeline::control::add(tx, *command),
            RemoveSlot(command) => pipeline::control::remove(tx, *command),
            ResendRole(command) => pipeline::control::resend_role(tx, command.agent),
            SlotSignal(signal) => pipeline::signals::from_agent(tx, *signal),
            Advise(command) => prompts::take_advice(tx, *command),
            LiftLimit(command) => limits::lift(tx, *command),
            CheckoutChanged(command) => runners::checkout_changed(tx, *command),
        }
    }
}
