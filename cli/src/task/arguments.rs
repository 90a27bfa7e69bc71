//! The command line of `muster task`.

use std::path::PathBuf;

use clap::{ArgGroup, Args, Subcommand};
use muster_protocol::messages::{Column, GitStep, Priority};
use muster_protocol::{Refusal, TaskKey};

const FOLLOWS: &str = "It prints each step until the task rests or waits for the pull request's checks, and exits 1 if \
    the task stopped short of what you asked for. With several keys, --json gives an array.";

#[derive(Subcommand)]
pub enum TaskCommand {
    /// List the board
    #[command(alias = "ls")]
    List {
        /// Archived tasks too
        #[arg(long)]
        all: bool,
    },
    /// Show one task in full
    Show { key: TaskKey },
    /// Print a task's change, as the reviewer gets it
    Diff { key: TaskKey },
    /// Add a task to Backlog
    #[command(aliases = ["add", "new"])]
    Create {
        #[arg(required = true)]
        title: Vec<String>,
        #[command(flatten)]
        fields: Fields,
        /// Make it a subtask of this one
        #[arg(long, value_name = "KEY")]
        parent: Option<TaskKey>,
        /// Put it On Queue at once
        #[arg(long)]
        queue: bool,
    },
    /// Change a task
    #[command(group(ArgGroup::new("change").required(true).multiple(true).args(
        ["title", "description", "description_file", "details", "details_file", "priority", "after", "model", "effort"]
    )))]
    Edit {
        key: TaskKey,
        /// What is wanted, in a line
        #[arg(long)]
        title: Option<String>,
        #[command(flatten)]
        fields: Fields,
    },
    /// Print a task's Details, or set them
    Details {
        key: TaskKey,
        #[arg(allow_hyphen_values = true)]
        text: Option<String>,
        /// Read them from a file ("-" for stdin)
        #[arg(long, conflicts_with = "text")]
        file: Option<PathBuf>,
    },
    /// Put tasks On Queue, in this order
    Queue {
        #[arg(required = true)]
        keys: Vec<TaskKey>,
    },
    /// Move a task. Between git columns, a forward move is your OK for each step that it passes
    Move {
        key: TaskKey,
        /// backlog, queue, working, testing, review, to_commit, to_push, to_open_pr, to_merge or done
        #[arg(required = true)]
        column: Vec<String>,
        /// Put it above this task
        #[arg(long, value_name = "KEY")]
        before: Option<TaskKey>,
        /// For the log, and on a move to Working for the coder
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Give your OK for the next git step, or for a task's Details
    #[command(after_help = FOLLOWS)]
    Approve(Approve),
    /// Show what the workers reported, findings first
    Result { key: TaskKey },
    /// Comment on a task. It answers a worker that waits for you, and else the Coordinator reads it
    Comment {
        key: TaskKey,
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Give the findings, or the pull request's failed checks and comments, to a fresh coder
    Fix {
        key: TaskKey,
        /// What else to put right, or more keys, such as T-8
        text: Vec<String>,
        /// Also pass on the comments of these logins, though they have no write access
        #[arg(long, value_name = "LOGINS", value_delimiter = ',')]
        comments_from: Vec<String>,
    },
    /// Try again what a task waits on. After a cap, allow as much again
    Retry {
        key: TaskKey,
        /// An answer for whoever carries on, or more keys, such as T-8
        text: Vec<String>,
    },
    /// Stop a task's worker or tests, and keep the work
    Stop { key: TaskKey },
    /// Commit a task if need be, and merge it into your local base branch, with no push or pull request
    #[command(after_help = FOLLOWS)]
    Land(Land),
    /// Delete a task. Its work stays in a checkpoint
    Delete { key: TaskKey },
    /// List the saved states of a task's worktree
    Checkpoints { key: TaskKey },
    /// Bring back a checkpoint, or a deleted task
    Restore {
        key: TaskKey,
        /// [default: the latest]
        checkpoint: Option<u32>,
    },
    /// Show who did what to a task
    Log { key: TaskKey },
    /// Add tasks from a Markdown list, another board or open issues. Importing again adds only what is new
    Import(super::import::Import),
    /// Write the board as Markdown
    Export {
        /// "-" for stdout [default: docs/board.md in the project]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Archived tasks too
        #[arg(long)]
        all: bool,
    },
}

#[derive(Args)]
pub struct Fields {
    /// What you want, in your own words
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub description: Option<String>,
    /// Read the description from a file ("-" for stdin)
    #[arg(long, value_name = "FILE", conflicts_with = "description")]
    pub description_file: Option<PathBuf>,
    /// The coder's brief. A task that has one needs no Coordinator
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub details: Option<String>,
    /// Read the Details from a file ("-" for stdin)
    #[arg(long, value_name = "FILE", conflicts_with = "details")]
    pub details_file: Option<PathBuf>,
    /// low, normal, high or urgent
    #[arg(long)]
    pub priority: Option<Priority>,
    /// Land only after these, and start once they have landed or can be built on ("none" for no task)
    #[arg(long, value_name = "KEYS", value_parser = keys)]
    pub after: Option<Vec<Keys>>,
    /// This task's own coder model ("" for the role's)
    #[arg(long)]
    pub model: Option<String>,
    /// This task's own coder effort ("" for the role's)
    #[arg(long)]
    pub effort: Option<String>,
}

#[derive(Clone)]
pub struct Keys(pub Vec<TaskKey>);

fn keys(typed: &str) -> Result<Keys, Refusal> {
    let words = typed.split([',', ';', ' ']).filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none"));
    words.map(str::parse).collect::<Result<_, _>>().map(Keys)
}

#[derive(Args)]
pub struct Approve {
    #[arg(required_unless_present = "ready")]
    pub keys: Vec<TaskKey>,
    /// List all that is ready, and after one confirmation take it through the merge, or as far as --through
    #[arg(long, conflicts_with_all = ["keys", "tree", "commit_message", "pr_title", "pr_body", "override_alarms"])]
    pub ready: bool,
    /// With --ready, do not ask
    #[arg(long, short, requires = "ready", conflicts_with = "keys")]
    pub yes: bool,
    /// Also for every step up to this one: commit, push, open_pr or merge
    #[arg(long, value_name = "STEP")]
    pub through: Option<GitStep>,
    /// Only if the task still holds this tree
    #[arg(long, value_name = "ID")]
    pub tree: Option<String>,
    /// Instead of the git-coder's
    #[arg(long, short = 'm', value_name = "TEXT")]
    pub commit_message: Option<String>,
    /// Instead of the git-coder's
    #[arg(long, value_name = "TEXT")]
    pub pr_title: Option<String>,
    /// Instead of the git-coder's
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub pr_body: Option<String>,
    /// Commit in spite of the secrets or large files that were found
    #[arg(long = "override")]
    pub override_alarms: bool,
    /// Return once the OK is recorded
    #[arg(long)]
    pub no_wait: bool,
}

#[derive(Args)]
pub struct Land {
    #[arg(required = true)]
    pub keys: Vec<TaskKey>,
    /// Only if the task still holds this tree
    #[arg(long, value_name = "ID")]
    pub tree: Option<String>,
    /// Land in spite of the secrets or large files that were found
    #[arg(long = "override")]
    pub override_alarms: bool,
    /// Return once the OK is recorded
    #[arg(long)]
    pub no_wait: bool,
}

/// `On Queue` may come as two words. A wrong one is wrong usage, like any other argument.
pub fn column(words: &[String]) -> Column {
    words.join(" ").parse().unwrap_or_else(|refusal: Refusal| {
        clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{refusal}\n")).exit()
    })
}
