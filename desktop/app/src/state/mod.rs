//! What the window knows: a copy of the hub's state, and where the user is in it.

mod actions;
mod command;
mod link;
mod memory;
pub mod tabs;
mod unsent;

use std::collections::{BTreeMap, BTreeSet};

pub use command::{Command, use_commands};
pub use link::{Link, Reach, muster_program};
pub use memory::{Draft, Memory, use_draft, use_keeping};
use tabs::Tabs;
pub use unsent::{LinePlace, Pasted, PastedImages};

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

    pub view: Signal<View>,
    /// The task whose panel is open.
    pub panel: Signal<Option<TaskKey>>,
    pub dialog: Signal<Option<Dialog>>,
    pub toast: Signal<Option<(Tone, String)>>,
    /// The last refusal about a task, which is shown on the task itself.
    pub refused: Signal<Option<(TaskKey, Refusal)>>,
    /// The task whose card takes the focus once it has moved.
    pub carried: CopyValue<Option<TaskKey>>,
    pub columns_in_view: Signal<BTreeSet<Column>>,
    /// Comments on diff lines that have not been sent yet.
    pub comments: Signal<BTreeMap<(WorkspaceId, TaskKey), BTreeMap<LinePlace, String>>>,
    /// The images of each chat's unsent message.
    pub pasted: CopyValue<BTreeMap<(WorkspaceId, String), PastedImages>>,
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
    Ide,
    Inbox,
    Usage,
    Setup,
    Settings,
}

#[derive(Clone, PartialEq)]
pub enum Dialog {
    Palette,
    MoveTo(TaskKey),
    NewTask,
    GoAway,
    /// On a new task, unless one is named.
    RunPipeline(Option<TaskKey>),
    AddAgent {
        key: TaskKey,
        stage: usize,
    },
    /// `through` is the last step to offer first, when a move has already named one.
    Approve {
        key: TaskKey,
        through: Option<GitStep>,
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
            panel: Signal::default(),
            dialog: Signal::default(),
            toast: Signal::default(),
            refused: Signal::default(),
            carried: CopyValue::new(None),
            columns_in_view: Signal::default(),
            comments: Signal::default(),
            pasted: CopyValue::default(),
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
