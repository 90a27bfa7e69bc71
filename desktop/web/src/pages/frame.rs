//! What is around every page: its heading, the choice of workspace, what holds the team up, and the tabs.

use maud::{DOCTYPE, Markup, html};
use muster_protocol::messages::{ListWorkspaces, Workspace};
use muster_protocol::{Code, Refusal, WorkspaceId};
use muster_views::{links, machines, words};

use crate::assets;
use crate::visitor::Visitor;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Inbox,
    Board,
    Chat,
    Summary,
    Team,
}

impl Tab {
    const ALL: [(Self, &str); 5] = [
        (Self::Inbox, "Inbox"),
        (Self::Board, "Board"),
        (Self::Chat, "Chat"),
        (Self::Summary, "Summary"),
        (Self::Team, "Team"),
    ];

    fn link(self, workspace: &WorkspaceId) -> String {
        match self {
            Self::Inbox => format!("/?at={workspace}"),
            Self::Board => links::board(workspace),
            Self::Chat => format!("/w/{workspace}/chat"),
            Self::Summary => links::summary(workspace),
            Self::Team => format!("/w/{workspace}/team"),
        }
    }
}

pub struct Frame {
    pub workspaces: Vec<Workspace>,
    /// The workspace that the tabs lead to.
    pub here: Option<Workspace>,
    /// The query under which the page reads itself again, if it is not its own.
    pub again: Option<String>,
    /// The query of its live stream.
    pub live: String,
    is_bound: bool,
}

impl Frame {
    /// In the workspace `wanted`, or else the first.
    pub async fn around(visitor: &Visitor, wanted: &str) -> Result<Self, Refusal> {
        let workspaces = visitor.bus.request(&WorkspaceId::all(), &ListWorkspaces {}).await?;
        let here = workspaces.iter().find(|it| it.id.as_str() == wanted).or(workspaces.first()).cloned();
        Ok(Self { workspaces, here, again: None, live: String::new(), is_bound: visitor.paired.key.is_some() })
    }

    pub async fn of(visitor: &Visitor, workspace: &str) -> Result<(Self, Workspace), Refusal> {
        let frame = Self::around(visitor, workspace).await?;
        let here = frame.here.clone().filter(|here| here.id.as_str() == workspace);
        Ok((frame, here.ok_or_else(|| Refusal::new(Code::NotFound, "There is no such workspace.", ""))?))
    }

    pub fn draw(&self, tab: Tab, title: &str, content: Markup) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" data-theme="light" {
                (assets::head(&format!("{title} · Muster")))
                body data-again=[&self.again] data-live=(self.live) data-unbound[!self.is_bound] {
                    p #status role="alert" data-keep hidden {}
                    header {
                        h1 { (title) }
                        @if let Some(here) = self.here.as_ref().filter(|_| tab != Tab::Inbox) { (self.chooser(tab, here)) }
                    }
                    main {
                        div #banners { @for workspace in self.workspaces.iter().filter(|it| tab == Tab::Inbox || Some(*it) == self.here.as_ref()) { (banner(workspace)) } }
                        (content)
                    }
                    @if let Some(here) = &self.here {
                        nav aria-label="Pages" {
                            @for (other, label) in Tab::ALL {
                                a href=(other.link(&here.id)) aria-current=[(other == tab).then_some("page")] { (label) }
                            }
                        }
                    }
                }
            }
        }
    }

    fn chooser(&self, tab: Tab, here: &Workspace) -> Markup {
        html! {
            @if self.workspaces.len() == 1 {
                span .faint { (here.name) }
            } @else {
                details .chooser {
                    summary { (here.name) }
                    div .list { @for other in &self.workspaces { a href=(tab.link(&other.id)) { (other.name) } } }
                }
            }
        }
    }
}

fn banner(workspace: &Workspace) -> Markup {
    let limits = workspace.limits.iter().map(|limit| {
        format!(
            "{}{} goes on at {}",
            words::harness(&limit.harness),
            machines::where_limited(limit),
            words::moment(limit.resets_at)
        )
    });
    let paused = workspace.paused.then(|| "The team is paused".into());
    html! {
        @for line in paused.into_iter().chain(limits) {
            a .note data-tone="caution" href=(Tab::Team.link(&workspace.id)) { (workspace.name) ": " (line) "." }
        }
    }
}
