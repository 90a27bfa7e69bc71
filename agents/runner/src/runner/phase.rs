//! Where a runner stands, and until when.

use std::time::Duration;

use muster_protocol::messages::Ending;
use tokio::time::Instant;

/// How long a harness has to obey an interrupt, before its process is ended.
const INTERRUPT_WAIT: Duration = Duration::from_secs(15);

pub enum Phase {
    /// Waits for the hub's answer to this revision before it decides how to go on. Only a worker known
    /// to have reported gives up on a hub that is away: an idle harness costs nothing, and a guess could cost a result.
    Syncing {
        revision: u64,
        after: Pause,
        until: Option<Instant>,
    },
    Idle {
        until: Option<Instant>,
    },
    Turn(Turn),
    Ending {
        ending: Ending,
        stop_at: Option<Instant>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pause {
    Start,
    Finished,
    Interrupted,
}

#[derive(Default)]
pub struct Turn {
    /// The conversation has the turn's first message, so cutting the turn short loses nothing.
    pub begun: bool,
    pub cut: Option<Cut>,
    pub report_deadline: Option<Instant>,
}

#[derive(Clone, Copy)]
pub enum Cut {
    Wanted {
        by: Instant,
    },
    Asked {
        by: Instant,
    },
    /// The process is being ended.
    Forced,
}

impl Phase {
    pub fn deadline(&self) -> Option<Instant> {
        match self {
            Self::Syncing { until, .. } | Self::Idle { until } => *until,
            Self::Turn(Turn { cut: Some(Cut::Wanted { by } | Cut::Asked { by }), .. }) => Some(*by),
            Self::Turn(turn) => turn.report_deadline,
            Self::Ending { stop_at, .. } => *stop_at,
        }
    }
}

impl Turn {
    pub fn cut_short(&mut self) {
        self.cut.get_or_insert(Cut::Wanted { by: Instant::now() + INTERRUPT_WAIT });
    }
}
