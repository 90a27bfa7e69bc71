//! The top of the command line. Each group of commands has its own arguments beside its code.

use std::path::PathBuf;

use clap::{Parser, Subcommand};
use muster_protocol::AgentId;

use crate::{bus, chat, hub, inbox, runs, settings, task, usage, workers};

const AFTER_HELP: &str = "To begin, run `muster start` in your project, and then `muster chat`.
Exit status: 0 done, 1 refused or failed, 2 wrong usage.";

/// Run a team of AI coding agents on your own repositories.
#[derive(Parser)]
#[command(name = "muster", version, after_help = AFTER_HELP)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The project's folder [default: the current one]
    #[arg(long, global = true, value_name = "DIR")]
    pub workspace: Option<PathBuf>,
    /// Run it on this machine, through your own ssh. Folders and files are then those there
    #[arg(long, global = true, value_name = "SSH_HOST")]
    pub host: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Trust a folder and start its team
    Start { dir: Option<PathBuf> },
    /// Set up and test a fresh checkout of the base, and show the commands and the result
    Setup(crate::setup::SetupCommand),
    /// List or remove workspaces
    #[command(subcommand, alias = "workspaces")]
    Workspace(crate::workspaces::WorkspaceCommand),
    /// Send one message to the Coordinator or a worker
    Say(chat::SayCommand),
    /// Follow a chat and talk in it
    Chat {
        /// [default: the Coordinator]
        agent: Option<AgentId>,
    },
    /// Take an agent's conversation into its harness's own terminal UI, until you quit there
    Attach {
        /// [default: the Coordinator]
        agent: Option<AgentId>,
    },
    /// Work with the board
    #[command(subcommand, alias = "tasks")]
    Task(Box<task::TaskCommand>),
    /// Have stages of agents work a task that is too big for one coder
    #[command(subcommand)]
    Pipeline(Box<crate::pipeline::PipelineCommand>),
    /// List and answer what waits for you, in all workspaces
    Inbox {
        #[command(subcommand)]
        command: Option<inbox::InboxCommand>,
    },
    /// Start one worker by hand
    Worker(workers::StartCommand),
    /// List, interrupt or stop agents
    Workers {
        #[command(subcommand)]
        command: Option<workers::WorkersCommand>,
        /// Those of finished runs too
        #[arg(long)]
        all: bool,
    },
    /// Print an agent's whole chat, or the hub's log
    Logs {
        /// An agent, or a task's key for its latest worker
        agent: Option<AgentId>,
        /// Keep printing what is added
        #[arg(short, long)]
        follow: bool,
        /// Print what its runner and harness wrote to stderr instead
        #[arg(long, requires = "agent")]
        stderr: bool,
    },
    /// Stop every agent where it is, and start nothing
    Pause {
        /// In every workspace
        #[arg(long)]
        all: bool,
    },
    /// Go on after a pause
    Resume {
        /// In every workspace
        #[arg(long)]
        all: bool,
    },
    /// Leave the team to settle by itself what needs no judgement. It grants no git step
    Away(crate::away::AwayCommand),
    /// End your time away, and show the summary
    Back,
    /// Show what landed, what is ready, what needs you, and the cost
    Summary {
        /// Such as 22:00, 8h or 2030-01-07 [default: when you last went away, or a day ago]
        #[arg(long, value_name = "TIME", value_parser = crate::moment::past)]
        since: Option<jiff::Timestamp>,
    },
    /// Pair, list and revoke the devices that may use the web pages
    #[command(subcommand)]
    Web(crate::web::WebCommand),
    /// Have other machines run workers and tests
    #[command(subcommand, alias = "machines")]
    Machine(crate::machine::MachineCommand),
    /// Try the push messages
    #[command(subcommand)]
    Notify(crate::web::NotifyCommand),
    /// Hand over to a fresh Coordinator
    Reset {
        /// What it should know ("-" for stdin)
        #[arg(long, value_name = "FILE")]
        summary: PathBuf,
    },
    /// Open, finish and list runs
    #[command(subcommand)]
    Run(runs::RunCommand),
    /// Show tokens and cost by task, role, harness and day
    Usage {
        #[command(subcommand)]
        command: Option<usage::UsageCommand>,
    },
    /// Show or change what each role runs on
    Agents {
        #[command(subcommand)]
        command: Option<settings::AgentsCommand>,
    },
    /// Show or change the other settings
    Config {
        #[command(subcommand)]
        command: Option<settings::ConfigCommand>,
    },
    /// Look at the local analyzer, manage its models, and try it
    Analyzer {
        #[command(subcommand)]
        command: Option<crate::analyzer::AnalyzerCommand>,
    },
    /// Show which git steps run without your OK
    GitPolicy,
    /// Print Muster's hooks for `claude --settings`, to start Claude Code by hand
    Settings {
        /// Print its MCP server instead, for `claude --mcp-config`
        #[arg(long)]
        mcp: bool,
    },
    /// Check the programs that Muster runs, their logins, and who would pay
    Doctor,
    /// Run `git init` and make a first commit, for a folder that has none
    Init,
    /// Show each task's disk use, and free what is safe to free
    Gc {
        /// Only show
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy every board and chat to a new folder. The hub may be running
    Backup { dir: PathBuf },
    /// Replace every board and chat with a backup's. What was there is kept
    Restore { dir: PathBuf },
    /// Start, stop or look at the hub
    #[command(subcommand)]
    Hub(hub::HubCommand),
    /// Listen to the bus, or log another client in to it
    #[command(subcommand)]
    Bus(bus::BusCommand),
    /// Print a shell's completion script
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a folder
    Man { dir: PathBuf },
}
