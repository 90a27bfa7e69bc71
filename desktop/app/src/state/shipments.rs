//! The user's OK for git steps. No git step can be taken back, so the OK is held for a moment, in which it can.

use std::cell::Cell;
use std::time::{Duration, Instant};

use muster_bus::Bus;
use muster_protocol::{Code, TreeId};
use muster_views::shipping::Goal;

use super::App;
use super::toast::TOAST_TIME;
use crate::foreign::*;

/// A remote or a login may turn up.
const ROUTE_KNOWN_FOR: Duration = Duration::from_secs(120);
const LONGEST_GOODBYE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Shipment {
    workspace: WorkspaceId,
    key: TaskKey,
    tree: TreeId,
    goal: Goal,
    accepts_findings: bool,
    consent: Rc<Consent>,
    pub label: String,
}

/// What the user has added to their OK. A text that is `None` stays the git-coder's.
#[derive(Clone, Default)]
pub struct Consent {
    pub override_alarms: bool,
    pub commit_message: Option<String>,
    pub pr_title: Option<String>,
    pub pr_body: Option<String>,
}

impl Consent {
    /// What the drafts of the three texts are called, before their task's key.
    pub const DRAFTS: [&str; 3] = ["commit", "pr-title", "pr-body"];
}

impl Shipment {
    pub fn new(workspace: WorkspaceId, task: &Task, tree: TreeId, goal: Goal, consent: Consent) -> Self {
        let (key, accepts_findings, label) = (task.key, task.column == Column::Review, goal.label(task));
        Self { workspace, key, tree, goal, accepts_findings, consent: consent.into(), label }
    }

    fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.consent, &other.consent)
    }

    fn send(&self, bus: Bus) -> impl Future<Output = Result<(), Refusal>> + Send + use<> {
        let Self { workspace, key, tree, goal, accepts_findings, .. } = self.clone();
        let Consent { override_alarms, commit_message, pr_title, pr_body } = Consent::clone(&self.consent);
        async move {
            if accepts_findings {
                let now = bus.request(&workspace, &GetTask { key }).await?;
                if now.column != Column::Review || now.change.is_none_or(|change| change.tree != tree) {
                    return Err(Refusal::new(Code::Conflict, "It has changed since you looked.", "Look at it again."));
                }
                bus.request(&workspace, &MoveTask::to(key, Column::ToCommit)).await?;
            }
            let tree = Some(tree.to_string());
            let Goal::Through(step) = goal else {
                return bus
                    .request(&workspace, &LandTask { key, tree, override_alarms, commit_message })
                    .await
                    .map(drop);
            };
            let (through, cite) = (Some(step), None);
            let approval = ApproveTask { key, through, tree, commit_message, pr_title, pr_body, override_alarms, cite };
            bus.request(&workspace, &approval).await.map(drop)
        }
    }
}

impl App {
    pub fn ship(mut self, mut shipments: Vec<Shipment>) {
        shipments.retain(|shipment| !self.is_held(&shipment.workspace, shipment.key));
        let Some(first) = shipments.first() else { return };
        if self.report(self.bus()).is_none() {
            return;
        }
        let has_several = self.workspaces.peek().len() > 1;
        let name = move |it: &Shipment| match has_several {
            true => format!("{} of {}", it.key, self.workspace_name(&it.workspace)),
            false => it.key.to_string(),
        };
        let names = muster_protocol::words::some_of(shipments.iter().map(name));
        let text = if shipments.len() == 1 {
            format!("Approved {names}: {}.", first.label)
        } else {
            format!("Approved {names}.")
        };
        self.decided.set(Some(InboxItem::id_of(&first.workspace, first.key)));
        self.held.write().extend(shipments.clone());
        let (undone, is_sent) = (shipments.clone(), Rc::new(Cell::new(false)));
        let is_too_late = is_sent.clone();
        let undo = move || {
            if is_too_late.get() || self.held.peek().is_empty() {
                return self
                    .tell(Tone::Caution, "The OK has been sent. Stop on the task withdraws what has not run.".into());
            }
            { self.held }.write().retain(|held| !undone.iter().any(|it| it.is(held)));
            self.tell(Tone::Good, format!("Took back the OK for {names}."));
            let id = InboxItem::id_of(&undone[0].workspace, undone[0].key);
            if let Some(item) = self.inbox.peek().iter().find(|item| item.id == id) {
                { self.decided }.set(None);
                { self.triage }.write().selected = Some(item.clone());
            }
        };
        self.tell_held(text, Rc::new(undo));
        spawn_forever(async move {
            tokio::time::sleep(TOAST_TIME).await;
            is_sent.set(true);
            shipments.retain(|shipment| self.held.peek().iter().any(|held| held.is(shipment)));
            let mut failures = Vec::new();
            for shipment in &shipments {
                let sent = async { shipment.send(self.bus()?).await }.await;
                if sent.is_ok() {
                    let drafts = Consent::DRAFTS.map(|name| format!("{}/{name}-{}", shipment.workspace, shipment.key));
                    self.forget_drafts(&drafts);
                }
                failures.extend(
                    sent.err().map(|why| format!("{} was not approved. {}", name(shipment), words::refusal(&why))),
                );
            }
            if !failures.is_empty() {
                self.tell(Tone::Bad, failures.join("\n"));
            }
            // The items would show again until the inbox is next read. If this fails, they do.
            _ = self.read_inbox().await;
            self.held.write().retain(|held| !shipments.iter().any(|it| it.is(held)));
        });
    }

    pub fn is_held(self, workspace: &WorkspaceId, key: TaskKey) -> bool {
        self.held.read().iter().any(|held| held.workspace == *workspace && held.key == key)
    }

    /// For a window that is closing. What the hub refuses is still in the inbox next time.
    pub fn ship_at_once(mut self) {
        let Ok(bus) = self.bus() else { return };
        let sendings: Vec<_> = self.held.take().iter().map(|held| held.send(bus.clone())).collect();
        let (done, wait) = std::sync::mpsc::channel();
        tokio::spawn(async move {
            for sending in sendings {
                _ = sending.await;
            }
            done.send(())
        });
        _ = wait.recv_timeout(LONGEST_GOODBYE);
    }

    /// If the hub cannot tell, every step is offered, and one that fails says why.
    pub async fn route(mut self, workspace: WorkspaceId, key: TaskKey) -> ShippingRoute {
        let known = self.routes.read().get(&workspace).cloned();
        if let Some((_, route)) = known.filter(|(at, _)| at.elapsed() < ROUTE_KNOWN_FOR) {
            return route;
        }
        let route = self.ask_in_patiently(&workspace, GetRoute { key }, GetRoute::WAIT).await;
        let route = route.inspect(|route| _ = self.routes.write().insert(workspace, (Instant::now(), route.clone())));
        route.unwrap_or(ShippingRoute { last_step: GitStep::Merge, why: None })
    }

    pub fn usual_goal(self, workspace: &WorkspaceId) -> Option<Goal> {
        Goal::from_id(self.memory.read().goals.get(workspace)?)
    }
}
