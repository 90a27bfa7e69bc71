//! The actor for the topic `notify`. It keeps each push service in step with the inbox, each in a task of its own.

mod ledger;
mod message;
mod service;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use muster_bus::Bus;
use muster_bus::listener::{Heard, Listener};
use muster_protocol::messages::{Check, Fact, GetSummary, InboxItem, ListInbox, ListWorkspaces, TestPush, Workspace};
use muster_protocol::{Code, Refusal, WorkspaceId, cli};
use tokio::time::sleep;

use self::ledger::{Ledger, wait_of};
use self::message::Message;
use self::service::{Kind, Service};
use crate::host::Host;
use crate::web::WEB_CHECK;

/// News is sent once nothing more has come for this long, or after `MAX_LULLS` of these.
const LULL: Duration = Duration::from_secs(3);
const MAX_LULLS: u32 = 10;
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

pub async fn start(bus: Bus, host: Arc<Host>) -> Result<(), Refusal> {
    let mut requests = bus.serve(&["notify"]).await?;
    for kind in Kind::ALL {
        tokio::spawn(follow_settings(bus.clone(), host.clone(), kind));
    }
    tokio::spawn(async move {
        while let Some(request) = requests.next().await {
            request.route().only_user("send a push message").on_async(|TestPush {}| test(&host)).reply().await;
        }
    });
    Ok(())
}

async fn test(host: &Arc<Host>) -> Result<Vec<Check>, Refusal> {
    let message = &Message::test(site(host).as_deref());
    let send = |service: Service| async move { service.report(service.send(message).await.err()) };
    let checks = join_all(Kind::ALL.into_iter().filter_map(|kind| Service::of(host, kind)).map(send)).await;
    let hint = cli("Run `muster config set notify.ntfy_url https://ntfy.sh/TOPIC`, or set `notify.webhook_url`.");
    Some(checks)
        .filter(|checks| !checks.is_empty())
        .ok_or_else(|| Refusal::new(Code::NotFound, "No push service is set up.", hint))
}

fn site(host: &Host) -> Option<String> {
    host.reported(WEB_CHECK).and_then(|check| check.address)
}

async fn follow_settings(bus: Bus, host: Arc<Host>, kind: Kind) {
    let mut changes = host.changes();
    loop {
        let service = Service::of(&host, kind);
        let address = service.as_ref().map(|service| service.address.clone());
        let changed = async {
            while Service::of(&host, kind).map(|service| service.address) == address {
                changes.changed().await.ok()?;
            }
            Some(())
        };
        let work = async {
            match service {
                Some(service) => Pusher::run(&bus, &host, service).await,
                None => host.report(kind.name(), None),
            }
            std::future::pending().await
        };
        if tokio::select! { changed = changed => changed, never = work => never }.is_none() {
            return;
        }
    }
}

struct Pusher<'a> {
    bus: &'a Bus,
    host: &'a Host,
    service: Service,
    ledger: Ledger,
}

impl<'a> Pusher<'a> {
    async fn run(bus: &'a Bus, host: &'a Host, service: Service) {
        service.report(None);
        let Ok(mut listener) = Listener::start(bus).await else { return };
        let file = host.paths.data.join(format!("pushed-{}.json", service.kind.name()));
        let mut pusher = Self { bus, host, ledger: Ledger::load(&file, &service.address), service };
        let (mut retry, mut saved) = (None::<Duration>, pusher.ledger.clone());
        loop {
            let mut heard = match retry {
                Some(pause) => sleep(pause).map(|()| Some(Heard::Behind)).await,
                None => listener.next().await,
            };
            if heard.is_none() {
                return;
            }
            while let Some(now) = heard {
                if let Heard::Event(event) = now
                    && let Fact::Workspace(workspace) = &event.fact
                {
                    pusher.note(workspace);
                }
                heard = listener.next().now_or_never().flatten();
            }
            retry = match pusher.bring_up_to_date().await {
                Ok(()) => None,
                Err(why) => {
                    pusher.service.report(Some(why));
                    Some(retry.map_or(FIRST_RETRY, |pause| LONGEST_RETRY.min(pause * 2)))
                }
            };
            if saved != pusher.ledger {
                saved.clone_from(&pusher.ledger);
                tokio::task::block_in_place(|| saved.save(&file));
            }
        }
    }

    fn note(&mut self, workspace: &Workspace) {
        match &workspace.away {
            Some(away) if away.is_busy => drop(self.ledger.owed_summaries.insert(workspace.id.clone())),
            Some(_) => {}
            None => {
                self.ledger.owed_summaries.remove(&workspace.id);
                self.ledger.summed_up.remove(&workspace.id);
            }
        }
    }

    async fn bring_up_to_date(&mut self) -> Result<(), String> {
        let inbox = self.inbox_after_burst().await.map_err(|refusal| refusal.message)?;
        let (news, site) = (self.ledger.news(&inbox), site(self.host));
        if !news.is_empty() {
            let id = self.send(&Message::waiting(&news, site.as_deref())).await?;
            self.ledger.told.insert(id, news.into_iter().map(wait_of).collect());
        }
        for id in self.ledger.settle(&inbox) {
            self.service.withdraw(&id).await?;
            self.ledger.told.remove(&id);
            if self.service.kind == Kind::Ntfy {
                self.service.report(None);
            }
        }
        for workspace in self.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await.map_err(|it| it.message)? {
            self.note(&workspace);
            let is_idle = workspace.away.as_ref().is_some_and(|away| !away.is_busy) && !workspace.paused;
            if is_idle && self.ledger.owed_summaries.contains(&workspace.id) {
                let summary =
                    self.bus.request(&workspace.id, &GetSummary { since: None }).await.map_err(|it| it.message)?;
                let ended = summary.landed.iter().map(|it| it.key).chain(summary.ready.iter().map(|it| it.key));
                let ended: BTreeSet<_> = ended.chain(summary.needs_you.iter().filter_map(|it| it.task)).collect();
                let is_news = self.ledger.summed_up.get(&workspace.id).is_none_or(|told| !ended.is_subset(told));
                if let Some(message) = Message::summary(&workspace, &summary, site.as_deref()).filter(|_| is_news) {
                    self.send(&message).await?;
                }
                self.ledger.owed_summaries.remove(&workspace.id);
                self.ledger.summed_up.entry(workspace.id).or_default().extend(ended);
            }
        }
        Ok(())
    }

    async fn send(&self, message: &Message) -> Result<String, String> {
        self.service.send(message).await?;
        self.service.report(None);
        Ok(message.id.clone())
    }

    /// It always takes one lull, which also bounds how often the inbox is read.
    async fn inbox_after_burst(&self) -> Result<Vec<InboxItem>, Refusal> {
        let read =
            || async { self.bus.request_all(&WorkspaceId::all(), ListInbox::default()).await.map(|(items, _)| items) };
        let mut inbox = read().await?;
        for _ in 0..MAX_LULLS {
            sleep(LULL).await;
            let before: BTreeSet<_> = std::mem::replace(&mut inbox, read().await?).iter().map(wait_of).collect();
            if inbox.iter().all(|item| before.contains(&wait_of(item))) {
                break;
            }
        }
        Ok(inbox)
    }
}
