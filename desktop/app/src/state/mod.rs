//! What the window knows: a copy of the hub's state, and where the user is in it.

mod actions;
mod command;
mod elsewhere;
mod link;
mod memory;
mod navigation;
mod notes;
mod shipments;
pub mod tabs;
mod toast;
mod unsent;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

pub use command::{Command, use_commands};
pub use elsewhere::own_paths;
pub use link::{Link, Reach, muster_program};
pub use memory::{Draft, Memory, use_draft, use_keeping};
use navigation::Trail;
pub use navigation::{AboutTask, Spot};
pub use notes::{Comment, LinePlace, ReviewNotes, Version};
pub use shipments::{Consent, Shipment};
use tabs::Tabs;
use toast::Toast;
pub use unsent::PastedImages;

use crate::foreign::*;

/// Each field is a signal of its own, so a view is drawn again only for what it reads.
#[derive(Clone, Copy)]
pub struct App {
    pub link: CopyValue<Link>,
    pub reach: Signal<Reach>,
    /// Counts the times that the hub was reached. What a view has read is read again when it changes.
    pub visits: Signal<u32>,
    /// The settings and the workspaces have been read, so there is something to draw.
    pub ready: Signal<bool>,
    pub desktop: Signal<DesktopSettings>,
    pub system_is_dark: Signal<bool>,
    pub theme: Memo<Theme>,
    pub workspaces: Signal<Vec<Workspace>>,
    pub inbox: Signal<Vec<InboxItem>>,

    pub current: Signal<Option<WorkspaceId>>,
    pub workspace: Memo<Option<Workspace>>,
    /// The current workspace's tasks and agents have been read.
    pub loaded: Signal<bool>,
    pub tasks: Signal<BTreeMap<TaskKey, Rc<Task>>>,
    /// Oldest first.
    pub agents: Signal<Vec<Rc<Agent>>>,
    /// For each task, the number of the event that last added to its log.
    pub logged: Signal<BTreeMap<TaskKey, u64>>,

    /// Those that were deleted while this workspace was the current one.
    pub deleted: Signal<BTreeSet<TaskKey>>,

    pub view: Signal<View>,
    trail: Signal<Trail>,
    /// What stands beside a review's diff.
    pub side: Signal<Option<Side>>,
    /// The line or file that the user has asked to see.
    pub spot: Signal<Option<Spot>>,
    /// The chat line that they have asked to see, by its `end`, and the number of that wish.
    pub chat_spot: Signal<Option<(AgentId, u64, u64)>>,
    pub side_by_side: Signal<bool>,
    pub triage: Signal<Triage>,
    /// The `id` of the inbox item that the user has just settled.
    pub decided: Signal<Option<String>>,
    /// The same of those whose decision is on its way to the hub.
    deciding: CopyValue<BTreeSet<String>>,
    /// Approvals that can still be undone.
    pub held: Signal<Vec<Shipment>>,
    /// How far each workspace can ship, and when the hub said so.
    routes: CopyValue<BTreeMap<WorkspaceId, (Instant, ShippingRoute)>>,
    /// The task whose panel is open.
    pub panel: Signal<Option<TaskKey>>,
    pub dialog: Signal<Option<Dialog>>,
    /// Oldest first.
    pub toasts: Signal<Vec<Toast>>,
    /// The last refusal about a task, which is shown on the task itself.
    pub refused: Signal<Option<(TaskKey, Refusal)>>,
    /// The task whose card takes the focus once it has moved.
    pub carried: CopyValue<Option<TaskKey>>,
    pub columns_in_view: Signal<BTreeSet<Column>>,
    previews: unsent::Previews,
    /// What the views on screen add to the palette, by their scope.
    pub offers: CopyValue<BTreeMap<usize, Callback<(), Vec<Command>>>>,
    pub tabs: Signal<Tabs>,
    pub memory: CopyValue<Memory>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum View {
    Welcome,
    /// The check of the programs that Muster needs.
    Check,
    Coordinator,
    /// A worker's chat, or an archived one.
    Chat(AgentId),
    Board,
    Pipeline(TaskKey),
    /// `through` is the last git step to offer first, when a move has already named one.
    Review {
        key: TaskKey,
        through: Option<GitStep>,
    },
    Ide,
    Inbox,
    Usage,
    Setup,
    Settings,
}

#[derive(Clone, PartialEq)]
pub enum Side {
    /// Without an agent, whoever has the task.
    Chat(Option<AgentId>),
    Run,
}

/// Where the user is in the inbox.
#[derive(Clone, Default, PartialEq)]
pub struct Triage {
    /// Without one, the summary.
    pub selected: Option<InboxItem>,
    pub marked: BTreeSet<String>,
    /// Where the summary begins, after a break that was not announced with Away.
    pub since: Option<jiff::Timestamp>,
}

#[derive(Clone, PartialEq)]
pub enum Dialog {
    Palette,
    GoToFile,
    Menu {
        at: (f64, f64),
        commands: Vec<Command>,
    },
    MoveTo(TaskKey),
    AddDependency(TaskKey),
    NewTask {
        parent: Option<TaskKey>,
    },
    GoAway,
    /// On a new task, unless one is named.
    RunPipeline(Option<TaskKey>),
    AddAgent {
        key: TaskKey,
        stage: usize,
    },
    Confirm(Confirmation),
}

#[derive(Clone)]
pub struct Confirmation {
    pub title: String,
    pub text: String,
    /// Commands or settings, shown as they are.
    pub lines: Vec<String>,
    pub button: String,
    pub destructive: bool,
    pub action: Rc<dyn Fn()>,
}

impl PartialEq for Confirmation {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.action, &other.action)
    }
}

pub fn use_app() -> App {
    use_context()
}

impl App {
    pub fn new(link: Link, memory: Memory) -> Self {
        let desktop = Signal::new(DesktopSettings::default());
        let system_is_dark = Signal::new(false);
        let workspaces = Signal::new(Vec::<Workspace>::new());
        let current = Signal::new(None);
        Self {
            link: CopyValue::new(link),
            reach: Signal::new(Reach::Connecting),
            visits: Signal::default(),
            ready: Signal::default(),
            desktop,
            system_is_dark,
            theme: Memo::new(move || Theme::chosen(&desktop.read().theme, system_is_dark())),
            workspaces,
            inbox: Signal::default(),
            current,
            workspace: Memo::new(move || {
                workspaces.read().iter().find(|workspace| Some(&workspace.id) == current.read().as_ref()).cloned()
            }),
            loaded: Signal::default(),
            tasks: Signal::default(),
            agents: Signal::default(),
            logged: Signal::default(),
            view: Signal::new(View::Welcome),
            deleted: Signal::default(),
            trail: Signal::default(),
            side: Signal::default(),
            spot: Signal::default(),
            chat_spot: Signal::default(),
            side_by_side: Signal::new(memory.side_by_side),
            triage: Signal::default(),
            decided: Signal::default(),
            deciding: CopyValue::default(),
            held: Signal::default(),
            routes: CopyValue::default(),
            panel: Signal::default(),
            dialog: Signal::default(),
            toasts: Signal::default(),
            refused: Signal::default(),
            carried: CopyValue::new(None),
            columns_in_view: Signal::default(),
            previews: Signal::default(),
            offers: CopyValue::default(),
            tabs: Signal::default(),
            memory: CopyValue::new(memory),
        }
    }

    /// Where requests go: the current workspace, or `all` while none is open.
    pub fn here(self) -> WorkspaceId {
        self.current.peek().clone().unwrap_or_else(WorkspaceId::all)
    }

    pub fn task(self, key: TaskKey) -> Option<Rc<Task>> {
        self.tasks.read().get(&key).cloned()
    }

    pub fn agent(self, id: &AgentId) -> Option<Rc<Agent>> {
        self.agents.read().iter().rfind(|agent| agent.id == *id).cloned()
    }

    pub fn coordinator(self) -> Option<AgentId> {
        self.workspace.read().as_ref()?.coordinator.clone()
    }

    pub fn workspace_name(self, id: &WorkspaceId) -> String {
        self.workspaces.read().iter().find(|known| known.id == *id).map(|known| known.name.clone()).unwrap_or_default()
    }

    /// What waits for the user, less what they have approved a moment ago.
    pub fn waiting(self) -> Vec<InboxItem> {
        let is_held = |item: &InboxItem| item.task.is_some_and(|key| self.is_held(&item.workspace, key));
        self.inbox.read().iter().filter(|item| !is_held(item)).cloned().collect()
    }

    /// One of the hub's sentences, with agents named as the window names them.
    pub fn with_names(self, text: &str) -> String {
        words::with_names(text, |id| self.agents.peek().iter().any(|agent| agent.id == *id))
    }

    pub fn all_paused(self) -> bool {
        let workspaces = self.workspaces.read();
        !workspaces.is_empty() && workspaces.iter().all(|workspace| workspace.paused)
    }
}

/// A task as it is now. The caller is drawn again only when this one changes.
pub fn use_task(key: TaskKey) -> Option<Rc<Task>> {
    let app = use_app();
    use_memo(use_reactive!(|key| app.task(key)))()
}

pub fn use_agent(id: Option<AgentId>) -> Option<Rc<Agent>> {
    let app = use_app();
    use_memo(use_reactive!(|id| app.agent(&id?)))()
}
