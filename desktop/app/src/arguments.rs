//! The window's command line.

use std::path::PathBuf;

use clap::Parser;
use muster_protocol::TaskKey;

/// Muster's window: chat, board, review and IDE.
#[derive(Clone, Parser)]
#[command(name = "muster-desktop", version)]
pub struct Arguments {
    /// The folder to open. Without it, the Welcome screen.
    #[arg(value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Work on the hub of this machine, through your own ssh. DIR is then a folder there.
    #[arg(long, value_name = "SSH_HOST")]
    pub host: Option<String>,
    /// Start on the board.
    #[arg(long, requires = "folder")]
    pub board: bool,
    /// Start on the board, with this task open.
    #[arg(long, value_name = "KEY", requires = "folder")]
    pub task: Option<TaskKey>,
    /// Print the licences of the built-in syntax definitions and themes.
    #[arg(long, exclusive = true)]
    pub syntax_licences: bool,
}
