//! The runner's loop: carries orders to the harness and its output to the hub, turn by turn, until an ending.

use muster_harness::state::{self, Logins};
use std::sync::Arc;
use std::time::Duration;

use muster_harness::adapter::{Adapter, Event, Input, Outcome, Port, Steering};
use muster_protocol::messages::{Asked, ChatItem, Ending, Launch, LiveChat, Mode, Prompt, RunnerStatus, SlotSignal};
use muster_protocol::secrets;
use muster_protocol::text::{clip, head};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::{Instant, MissedTickBehavior, sleep_until};

use super::link::{Heard, Link};
use super::mailbox::Mailbox;
use super::markers;
use super::phase::{Cut, Pause, Phase, Turn};
use super::signals::Signals;
use super::silence::Silence;
use super::tree::{MAX_LINE_BYTES, Output, Tree};
use super::withholding::{self, Withholding};

/// How long a turn may go on after the hub has its report.
const AFTER_REPORT: Duration = Duration::from_secs(30);
/// How long an idle harness has to leave by itself once its stdin is closed.
const LEAVE_WAIT: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_secs(1);
const MAX_LAST_WORDS_BYTES: usize = 2000;
/// With these three, a status always fits a bus message.
const MAX_SESSION_BYTES: usize = 1 << 10;
const MAX_PROMPT_BYTES: usize = 16 << 10;
const MAX_SHOWN_PROMPTS: usize = 8;

const REMINDER: &str = "[Muster] Your turn ended without a report, so nobody knows how it went. Finish the work if \
    any is left, then call the `report` tool of the `muster` server: `done`, `blocked` or `failed`, with a summary.";
const CARRY_ON: &str = "[Muster] You were stopped and have been started again. Carry on where you left off.";

pub async fn run(launch: Arc<Launch>) -> anyhow::Result<()> {
    let mut terminated = signal(SignalKind::terminate())?;
    let link = Link::start(launch.clone());
    let mut status = RunnerStatus { launch: launch.launch, ..RunnerStatus::default() };
    let (mailbox, resume) = Mailbox::resume(launch.resume.clone());
    let (port, events) = mpsc::unbounded_channel();
    let Some(adapter) = muster_harness::adapter(launch.clone(), resume, Port(port)) else {
        let why = format!("Muster has no adapter for {}. Choose another harness for the role.", launch.harness);
        link.chat(ChatItem::Notice { text: why.clone(), failure: true });
        status.ending = Some(Ending::Unusable { why });
        link.close(&mut status).await;
        return Ok(());
    };
    let mut runner = Runner {
        logins: Logins::of(&launch),
        silence: Silence::new(Duration::from_secs(launch.silence_secs)),
        phase: Phase::Syncing { revision: 1, after: Pause::Start, until: None },
        launch,
        link,
        adapter,
        events,
        mailbox,
        status,
        withholding: Withholding::default(),
        tree: None,
        prompts: Vec::new(),
        signals: Signals::default(),
        denied: Vec::new(),
        interrupts: 0,
        reported: false,
        reminded: false,
    };
    let mut tick = tokio::time::interval(TICK);
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        runner.advance();
        if let (Phase::Ending { ending, .. }, None) = (&runner.phase, &runner.tree) {
            let ending = ending.clone();
            runner.finish(ending).await;
            return Ok(());
        }
        let deadline = runner.phase.deadline();
        // Orders come first, so that no flood of output delays a stop.
        tokio::select! {
            biased;
            _ = terminated.recv() => runner.end(Ending::Stopped),
            Some(heard) = runner.link.heard.recv() => runner.obey(heard),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => runner.time_is_up(),
            _ = tick.tick() => runner.look_around().await,
            Some(event) = runner.events.recv() => runner.handle(event),
            Some(output) = async { runner.tree.as_mut()?.output.recv().await } => runner.read(output),
        }
    }
}

struct Runner {
    launch: Arc<Launch>,
    link: Link,
    adapter: Box<dyn Adapter>,
    events: mpsc::UnboundedReceiver<Event>,
    mailbox: Mailbox,
    logins: Logins,
    silence: Silence,
    withholding: Withholding,
    tree: Option<Tree>,
    phase: Phase,
    status: RunnerStatus,
    /// Open prompts, under the adapter's ids.
    prompts: Vec<Prompt>,
    signals: Signals,
    denied: Vec<String>,
    interrupts: u32,
    reported: bool,
    reminded: bool,
}

impl Runner {
    /// Does whatever the present state calls for, and tells the hub.
    fn advance(&mut self) {
        self.drain_events();
        if self.is_over_budget() && matches!(self.phase, Phase::Turn(_)) {
            self.end(Ending::OverBudget);
        }
        let steering = self.adapter.steering();
        match &mut self.phase {
            Phase::Idle { .. } | Phase::Syncing { .. } if self.mailbox.has_new() => {
                self.reminded = false;
                let message = self.mailbox.compose(true);
                self.start_turn(message);
            }
            // The hub has finished the slot on a signal.
            Phase::Idle { .. } if self.reported && self.launch.slot.is_some() => self.end(Ending::Completed),
            Phase::Turn(turn) => {
                if self.mailbox.has_new() && turn.cut.is_none() {
                    turn.report_deadline = None;
                    match steering {
                        Steering::Join => self.adapter.send(defused(&self.launch, self.mailbox.compose(false))),
                        // The Coordinator's own calls bring it messages, which must not cut it off among those calls.
                        _ if matches!(self.launch.mode, Mode::Conversation { .. }) && self.prompts.is_empty() => {}
                        Steering::Interrupt | Steering::Restart => turn.cut_short(),
                    }
                }
                match (turn.cut, &self.tree) {
                    (Some(Cut::Wanted { .. }), Some(tree)) if turn.begun && steering == Steering::Restart => {
                        turn.cut = Some(Cut::Forced);
                        tree.stop();
                    }
                    (Some(Cut::Wanted { by }), _) if turn.begun => {
                        turn.cut = Some(Cut::Asked { by });
                        self.adapter.interrupt();
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        self.refresh_status();
        self.link.report(&mut self.status);
    }

    fn refresh_status(&mut self) {
        let shown = |prompt: &Prompt| Prompt { id: public_id(&self.launch, &prompt.id), ask: prompt.ask.clone() };
        self.status.prompts = self.prompts.iter().take(MAX_SHOWN_PROMPTS).map(shown).collect();
        let session = self.adapter.session().filter(|session| session.id.len() <= MAX_SESSION_BYTES);
        self.status.session = session.map(|session| self.mailbox.annotate(session));
        self.status.signals = self.signals.shown();
        self.status.usage = self.adapter.usage();
        self.status.delivered = self.mailbox.delivered();
        self.status.silent = self.silence.is_silent();
        self.status.working = match self.phase {
            Phase::Turn(_) => true,
            Phase::Idle { .. } => false,
            Phase::Syncing { .. } | Phase::Ending { .. } => self.status.working,
        };
    }

    fn is_over_budget(&self) -> bool {
        self.link.is_over_budget(&self.adapter.usage())
    }

    fn obey(&mut self, Heard { orders, answers }: Heard) {
        if orders.ends(self.launch.launch) {
            return self.end(Ending::Stopped);
        }
        if orders.launch != self.launch.launch {
            return;
        }
        self.mailbox.receive(orders.messages);
        self.prompts.retain(|prompt| {
            let answer = orders.answers.get(&public_id(&self.launch, &prompt.id));
            answer.inspect(|answer| self.adapter.answer(&prompt.id, answer)).is_none()
        });
        self.signals.confirm(orders.signalled);
        let newly_reported = orders.reported && !self.reported;
        // A slot that is given more work has to report again.
        self.reported = orders.reported || (self.reported && self.launch.slot.is_none());
        if let Phase::Syncing { revision, after, .. } = self.phase
            && (answers >= revision || self.mailbox.has_new())
        {
            self.go_on(after);
            if after == Pause::Start {
                // An interrupt that came while the runner was starting is meant for its first turn.
                self.advance();
            }
        }
        if let Phase::Turn(turn) = &mut self.phase {
            if orders.interrupts > self.interrupts {
                turn.cut_short();
            }
            // A turn that still has a message to answer takes the time that it needs.
            if newly_reported && self.mailbox.all_delivered() {
                turn.report_deadline = Some(Instant::now() + AFTER_REPORT);
            }
        }
        self.interrupts = self.interrupts.max(orders.interrupts);
    }

    /// Decides what follows a pause, now that the hub's view is known.
    fn go_on(&mut self, after: Pause) {
        match (self.launch.mode, after) {
            _ if self.mailbox.has_new() => self.rest(),
            (Mode::Conversation { .. }, _) => self.rest(),
            (Mode::Job, _) if self.reported => self.end(Ending::Completed),
            (Mode::Job, Pause::Start) if self.launch.resume.is_some() => self.start_turn(self.mailbox.aside(CARRY_ON)),
            (Mode::Job, Pause::Start | Pause::Interrupted) => self.rest(),
            (Mode::Job, Pause::Finished) if self.launch.slot.is_some() => {
                self.signals.push(SlotSignal::Quiet { last_words: self.status.last_words.clone() });
                self.rest();
            }
            (Mode::Job, Pause::Finished) if !self.reminded => {
                self.reminded = true;
                self.notice("The turn ended without a report. Muster has asked for one.", false);
                self.start_turn(self.mailbox.aside(REMINDER));
            }
            (Mode::Job, Pause::Finished) if self.denied.is_empty() => self.end(Ending::Unreported),
            (Mode::Job, Pause::Finished) => {
                let (tools, fix) = (self.denied.join(", "), self.adapter.how_to_allow());
                self.end(Ending::Unusable {
                    why: format!("It gave up after it was denied these tools: {tools}. {fix}"),
                });
            }
            (Mode::Reply, _) => self.end(Ending::Completed),
        }
    }

    fn rest(&mut self) {
        let until = match self.launch.mode {
            Mode::Conversation { listen_secs } => Instant::now().checked_add(Duration::from_secs(listen_secs)),
            Mode::Job | Mode::Reply => None,
        };
        self.phase = Phase::Idle { until };
    }

    fn start_turn(&mut self, message: Input) {
        if self.is_over_budget() {
            return self.end(Ending::OverBudget);
        }
        let message = defused(&self.launch, message);
        if self.tree.is_none() {
            let spawn = |command| {
                let sandbox = state::sandbox(&self.launch, &message.images)?;
                self.logins.synchronize();
                Ok(Tree::spawn(command, sandbox)?)
            };
            match self.adapter.command(&message).and_then(spawn) {
                Ok(tree) => self.tree = Some(tree),
                Err(error) => {
                    let (program, folder) = (self.launch.program.display(), self.launch.folder.display());
                    let why = format!("Cannot start {program} in {folder}: {error:#}.");
                    return self.end(Ending::Unusable { why });
                }
            }
        }
        self.phase = Phase::Turn(Turn::default());
        self.silence.reset();
        self.adapter.send(message);
        self.drain_events();
        if let (Steering::Restart, Some(tree)) = (self.adapter.steering(), &mut self.tree) {
            tree.close_input();
        }
    }

    fn read(&mut self, output: Output) {
        match output {
            Output::Line(line) => {
                self.silence.reset();
                self.adapter.read(&line);
            }
            Output::ErrorLine(line) => self.adapter.read_error(&line),
            Output::Oversized => {
                self.notice(&format!("Skipped a line of output over {} MiB.", MAX_LINE_BYTES >> 20), false)
            }
            Output::Exit(exit) => {
                self.tree = None;
                let outcome = self.adapter.exited(&exit);
                self.drain_events();
                // A harness that dies between turns is simply started again for the next.
                match self.phase {
                    Phase::Turn(Turn { cut: Some(Cut::Forced), .. }) => self.end_turn(Outcome::Interrupted),
                    Phase::Turn(_) => self.end_turn(outcome),
                    _ => {}
                }
            }
        }
    }

    fn drain_events(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.handle(event);
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Write(line) => self.tree.iter().for_each(|tree| tree.write(line.clone())),
            Event::Held(message) => {
                self.mailbox.hold(message);
                self.handle(Event::Begun);
            }
            Event::Begun => {
                if let Phase::Turn(turn) = &mut self.phase {
                    turn.begun = true;
                }
            }
            Event::Delta(text) => {
                self.mailbox.confirm();
                self.link.show(LiveChat::Delta(head(&text, MAX_PROMPT_BYTES).into()));
            }
            Event::Chat(item) => {
                if matches!(item, ChatItem::Text { .. } | ChatItem::ToolCall { .. }) {
                    self.mailbox.confirm();
                }
                self.signals.read(&self.launch, &item, &self.status.last_words);
                if let ChatItem::Text { text } = &item {
                    self.status.last_words = secrets::scrub(&clip(text.trim(), MAX_LAST_WORDS_BYTES));
                }
                self.link.chat(self.withholding.chat(item));
            }
            Event::Asked { id, ask } => self.prompts.push(Prompt { id, ask: fit(withholding::prompt(ask)) }),
            Event::Edited(file) => self.signals.note_edit(&self.launch, &file),
            Event::Withdrawn { id } => self.prompts.retain(|prompt| prompt.id != id),
            Event::Compacted => {
                self.status.compactions += 1;
                self.notice("The conversation was compacted.", false);
            }
            Event::TurnEnded(Outcome::Ended(ending)) => self.end(ending),
            // With the process on its way out, the turn ends when it has gone.
            Event::TurnEnded(_) if matches!(self.phase, Phase::Turn(Turn { cut: Some(Cut::Forced), .. })) => {}
            Event::TurnEnded(outcome) => self.end_turn(outcome),
        }
    }

    fn end_turn(&mut self, outcome: Outcome) {
        let Phase::Turn(turn) = &self.phase else { return };
        let after = match outcome {
            Outcome::Ended(ending) => return self.end(ending),
            // Nobody knows of an interrupt that was the harness's own, so nobody would tell it to go on.
            Outcome::Interrupted if turn.cut.is_none() => Pause::Finished,
            Outcome::Interrupted => Pause::Interrupted,
            Outcome::Finished { denied } => {
                let after = if turn.cut.is_some() { Pause::Interrupted } else { Pause::Finished };
                if !denied.is_empty() {
                    self.notice(
                        &format!("These tools were denied: {}. {}", denied.join(", "), self.adapter.how_to_allow()),
                        false,
                    );
                }
                self.denied.extend(denied);
                self.denied.sort();
                self.denied.dedup();
                after
            }
        };
        self.mailbox.confirm();
        self.prompts.clear();
        self.silence.reset();
        if let Mode::Conversation { .. } = self.launch.mode {
            return self.rest();
        }
        // The report or a message may be on its way. A new revision makes the hub say.
        self.status.revision += 1;
        let until = self.reported.then(|| Instant::now() + LEAVE_WAIT);
        self.phase = Phase::Syncing { revision: self.status.revision, after, until };
    }

    fn time_is_up(&mut self) {
        match &mut self.phase {
            Phase::Turn(Turn { cut: Some(cut @ (Cut::Wanted { .. } | Cut::Asked { .. })), .. }) => *cut = Cut::Forced,
            Phase::Ending { stop_at, .. } => *stop_at = None,
            Phase::Turn(_) | Phase::Idle { .. } | Phase::Syncing { .. } => return self.end(Ending::Completed),
        }
        self.tree.iter().for_each(Tree::stop);
    }

    async fn look_around(&mut self) {
        self.adapter.poll();
        if self.tree.is_some() {
            self.logins.synchronize();
        }
        if self.link.is_orphaned() {
            self.end(Ending::Stopped);
        }
        match (&self.phase, &self.tree) {
            (Phase::Turn(_), Some(tree)) if self.prompts.is_empty() => {
                self.silence.check(|| tree.harness(), &self.launch.folder).await
            }
            (Phase::Idle { .. }, tree) if self.launch.slot.is_some() => {
                self.silence.check(|| tree.as_ref().map_or(0, Tree::harness), &self.launch.folder).await
            }
            _ => self.silence.reset(),
        }
    }

    /// The first ending stands. It is reported once every process is gone.
    fn end(&mut self, ending: Ending) {
        let mut stop_at = None;
        match (&self.phase, &mut self.tree) {
            (Phase::Ending { .. }, _) => return,
            (Phase::Idle { .. } | Phase::Syncing { .. }, Some(tree)) if ending != Ending::Stopped => {
                tree.close_input();
                stop_at = Some(Instant::now() + LEAVE_WAIT);
            }
            (_, Some(tree)) => tree.stop(),
            (_, None) => {}
        }
        self.prompts.clear();
        self.silence.reset();
        self.phase = Phase::Ending { ending, stop_at };
    }

    async fn finish(mut self, ending: Ending) {
        // What fails in a worker's closing words takes nothing from its report. A limit is still news to the hub.
        let is_done = self.reported && self.launch.mode == Mode::Job && self.mailbox.all_delivered();
        let mut ending = match ending {
            Ending::Failed { .. } | Ending::Outage { .. } | Ending::OverBudget if is_done => Ending::Completed,
            ending => ending,
        };
        if let Ending::Unusable { why } | Ending::Failed { why } | Ending::Outage { why } = &mut ending {
            *why = secrets::scrub(&clip(why, MAX_PROMPT_BYTES));
        }
        match &ending {
            Ending::Completed | Ending::Stopped | Ending::Lost => {}
            Ending::Unreported => self.notice("It ended without a report, even after a reminder.", true),
            Ending::UsageLimit { resets_at } => {
                let local = resets_at.map(|at| at.to_zoned(jiff::tz::TimeZone::system()));
                let until = local.map(|at| at.strftime(" until %b %-d, %H:%M %Z").to_string()).unwrap_or_default();
                self.notice(&format!("{} has reached its usage limit{until}.", self.launch.harness), true);
            }
            Ending::ModelLimit { family, .. } => {
                self.notice(&format!("The usage limit for {family} is reached."), true)
            }
            Ending::Overage { .. } => self.notice("Stopped, since the subscription has turned to paid overage.", true),
            Ending::OverBudget => self.notice("Stopped at the spending cap. The work so far is kept.", true),
            Ending::SessionLost => self.notice("The harness no longer has this conversation.", true),
            Ending::Unusable { why } | Ending::Failed { why } | Ending::Outage { why } => self.notice(why, true),
        }
        self.adapter.finish();
        self.logins.close();
        self.drain_events();
        self.refresh_status();
        self.status.session.take_if(|_| ending == Ending::SessionLost);
        self.status.working = false;
        self.status.ending = Some(ending);
        if !self.link.is_orphaned() {
            self.link.close(&mut self.status).await;
        }
    }

    fn notice(&self, text: &str, failure: bool) {
        self.link.chat(ChatItem::Notice { text: text.into(), failure });
    }
}

fn defused(launch: &Launch, message: Input) -> Input {
    match &launch.slot {
        Some(slot) => Input { text: markers::defuse(&message.text, &slot.sentinel), ..message },
        None => message,
    }
}

/// A prompt's id as the hub knows it, which no other launch repeats.
fn public_id(launch: &Launch, id: &str) -> String {
    format!("{}-{id}", launch.launch)
}

fn fit(mut ask: Asked) -> Asked {
    match &mut ask {
        Asked::Permission { detail, .. } => *detail = clip(detail, MAX_PROMPT_BYTES),
        Asked::Questions { questions } => {
            let texts: Vec<_> = questions
                .iter_mut()
                .flat_map(|asked| asked.options.iter_mut().chain(&mut asked.descriptions).chain([&mut asked.text]))
                .collect();
            let share = MAX_PROMPT_BYTES / texts.len().max(1);
            texts.into_iter().for_each(|text| *text = clip(text, share));
        }
    }
    ask
}
