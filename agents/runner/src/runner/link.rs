//! The runner's side of the bus. Nothing here makes the runner wait, so work goes on while the hub is away.

use std::collections::VecDeque;
use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;
use muster_bus::{Bus, Subscription, chat_file};
use muster_protocol::messages::{Budget, ChatEntry, ChatItem, Ending, Launch, LiveChat, Orders, RunnerStatus, Usage};
use muster_protocol::{Refusal, subject};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

use super::hub_files::localize;

const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long the last status is offered. After that the hub finds it in the status file.
const LAST_WORD_WAIT: Duration = Duration::from_secs(5);
/// Beyond this many unsent live messages, more are dropped. Watchers see the gap and read the file.
const LIVE_BACKLOG: usize = 128;
/// While the disk is full a runner holds this many chat lines, and outlives its harness this long to save them.
const MAX_UNSAVED_LINES: usize = 2_000;
const WAIT_FOR_ROOM: Duration = Duration::from_secs(600);
/// Only the hub adds up what all agents spend. Once it is gone, or silent this long, each may use this share of what
/// was left, or a smaller one the more slots other machines have.
const AWAY_AFTER: Duration = Duration::from_secs(10);
const UNBOOKED_SHARE: u32 = 10;

pub struct Link {
    launch: Arc<Launch>,
    status: watch::Sender<RunnerStatus>,
    live: mpsc::Sender<LiveChat>,
    /// Chat lines for which the disk had no room.
    unsaved: Mutex<VecDeque<ChatEntry>>,
    booked: watch::Receiver<Booked>,
    pub heard: mpsc::Receiver<Heard>,
}

/// What the hub has saved of this launch's spending.
#[derive(Default)]
struct Booked {
    usage: Usage,
    budget: Budget,
    unanswered_since: Option<Instant>,
    is_cut_off: bool,
}

pub struct Heard {
    pub orders: Orders,
    /// The revision of the status that these orders answer, or 0 if the hub sent them unasked.
    pub answers: u64,
}

impl Link {
    pub fn start(launch: Arc<Launch>) -> Self {
        let (status, statuses) = watch::channel(RunnerStatus::default());
        let (live, backlog) = mpsc::channel(LIVE_BACKLOG);
        let (sink, heard) = mpsc::channel(4);
        let (book, booked) = watch::channel(Booked {
            budget: launch.budget,
            unanswered_since: Some(Instant::now()),
            ..Booked::default()
        });
        tokio::spawn(serve(launch.clone(), statuses, backlog, book, sink));
        Self { launch, status, live, unsaved: Mutex::default(), booked, heard }
    }

    /// Whether a launch that has spent `usage` must stop.
    pub fn is_over_budget(&self, usage: &Usage) -> bool {
        let booked = self.booked.borrow();
        let budget = &booked.budget;
        let shares = UNBOOKED_SHARE + budget.remote_slots;
        let share = Budget {
            cost: budget.cost.map(|cost| (cost - booked.usage.cost) / f64::from(shares)),
            unpriced: budget
                .unpriced
                .map(|tokens| tokens.saturating_sub(booked.usage.unpriced).div_ceil(shares.into())),
            ..*budget
        };
        let hub_is_away =
            booked.is_cut_off || booked.unanswered_since.is_some_and(|since| since.elapsed() > AWAY_AFTER);
        budget.is_spent_by(usage) || (hub_is_away && share.is_spent_by(&usage.since(&booked.usage)))
    }

    /// Saves and sends the status if it has changed.
    pub fn report(&self, status: &mut RunnerStatus) {
        self.save_chat();
        if *self.status.borrow() != *status {
            status.revision += 1;
            let path = self.launch.paths.status_file(&self.launch.agent);
            let draft = path.with_extension("new");
            let saved = serde_json::to_vec(status).map_err(Into::into).and_then(|json| std::fs::write(&draft, json));
            if let Err(error) = saved.and_then(|()| std::fs::rename(&draft, &path)) {
                tracing::error!("Cannot save {}: {error}", path.display());
            }
            self.status.send_replace(status.clone());
        }
    }

    /// Reports the last status and waits a little for the hub to take it.
    pub async fn close(mut self, status: &mut RunnerStatus) {
        // Whoever stopped it is waiting for its end.
        let patience =
            Instant::now() + if status.ending == Some(Ending::Stopped) { LAST_WORD_WAIT } else { WAIT_FOR_ROOM };
        while !self.save_chat() && Instant::now() < patience {
            sleep(RETRY_PAUSE).await;
        }
        self.report(status);
        let answered = async { while self.heard.recv().await.is_some_and(|heard| heard.answers < status.revision) {} };
        if timeout(LAST_WORD_WAIT, answered).await.is_err() {
            tracing::warn!("The hub is away. It will find the ending in the status file.");
        }
    }

    pub fn chat(&self, item: ChatItem) {
        let mut unsaved = self.unsaved.lock().expect("no panic under this lock");
        if unsaved.len() < MAX_UNSAVED_LINES {
            unsaved.push_back(ChatEntry { at: Timestamp::now(), item });
        } else {
            tracing::error!("The disk is full, and a line of the chat is lost.");
        }
        drop(unsaved);
        self.save_chat();
    }

    /// Tells whether no line is left that waits for room on the disk.
    fn save_chat(&self) -> bool {
        let (path, mut unsaved) =
            (self.launch.paths.chat_file(&self.launch.agent), self.unsaved.lock().expect("no panic under this lock"));
        // Appending would make the folder again, and its absence is what tells the runner to go.
        while let Some(entry) = unsaved.front().filter(|_| !self.is_orphaned()) {
            match chat_file::append(&path, entry.clone()) {
                // A joined machine's executor sends each line to the hub, which shows it once it is saved there.
                Ok(_) if self.launch.hub_folders.is_some() => {}
                Ok(line) => self.show(LiveChat::Line(line)),
                Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge) => return false,
                Err(error) => tracing::error!("Cannot write to {}: {error}", path.display()),
            }
            unsaved.pop_front();
        }
        true
    }

    pub fn show(&self, live: LiveChat) {
        // See `LIVE_BACKLOG`.
        let _ = self.live.try_send(live);
    }

    /// The agent's folder is gone, so no hub will ever ask for this runner.
    pub fn is_orphaned(&self) -> bool {
        !self.launch.paths.agent_dir(&self.launch.agent).exists()
    }
}

async fn serve(
    launch: Arc<Launch>,
    mut statuses: watch::Receiver<RunnerStatus>,
    mut backlog: mpsc::Receiver<LiveChat>,
    book: watch::Sender<Booked>,
    sink: mpsc::Sender<Heard>,
) {
    let (bus, mut published) = loop {
        match connect(&launch).await {
            Ok(connected) => break connected,
            Err(_hub_is_away) => sleep(RETRY_PAUSE).await,
        }
    };
    let renew = |orders: &Orders| {
        let renewed = orders.budget.filter(|_| orders.launch == launch.launch);
        book.send_modify(|booked| booked.budget = renewed.unwrap_or(booked.budget));
    };
    let notice_cut = async {
        let mut connection = bus.connection();
        while connection.changed().await.is_ok() {
            book.send_modify(|booked| booked.is_cut_off = !*connection.borrow());
        }
        std::future::pending::<()>().await
    };
    let listen = async {
        while let Some(orders) = published.next().await {
            renew(&orders);
            sink.send(Heard { orders: localize(&bus, &launch, orders).await, answers: 0 }).await.ok()?;
        }
        std::future::pending::<Option<()>>().await
    };
    let stream = async {
        while let Some(live) = backlog.recv().await {
            // Whoever misses it reads the chat file.
            let _ = bus.publish(subject::live_chat(&launch.workspace, &launch.agent), &live).await;
        }
    };
    let report = async {
        let mut connection = bus.connection();
        loop {
            let status = statuses.borrow_and_update().clone();
            book.send_modify(|booked| _ = booked.unanswered_since.get_or_insert_with(Instant::now));
            match bus.request(&launch.workspace, &status).await {
                Ok(orders) => {
                    book.send_modify(|booked| (booked.usage, booked.unanswered_since) = (status.usage, None));
                    renew(&orders);
                    sink.send(Heard { orders: localize(&bus, &launch, orders).await, answers: status.revision })
                        .await
                        .ok()?;
                }
                Err(refusal) => {
                    tracing::warn!("The status was not taken: {refusal}");
                    sleep(RETRY_PAUSE).await;
                    continue;
                }
            }
            tokio::select! {
                changed = statuses.changed() => if changed.is_err() { return Some(()) },
                Ok(()) = connection.changed() => {}
            }
        }
    };
    // In this order, a chat line goes out before the status that follows it.
    tokio::select! {
        biased;
        () = stream => {}
        _ = listen => {}
        _ = report => {}
        () = notice_cut => {}
    }
}

async fn connect(launch: &Launch) -> Result<(Bus, Subscription<Orders>), Refusal> {
    let bus = Bus::connect(&launch.paths).await?;
    let published = bus.subscribe(subject::all_orders(&launch.agent)).await?;
    Ok((bus, published))
}
