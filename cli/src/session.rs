//! One command's connection to the hub, and the workspace that it is about.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use muster_bus::Bus;
use muster_protocol::messages::{FindWorkspace, OpenWorkspace, RefreshEnvironment, Workspace};
use muster_protocol::{Code, Paged, Paths, Refusal, Request, Who, WorkspaceId};
use tokio::sync::OnceCell;

use crate::elsewhere;
use crate::output::{self, Output};

pub struct Session {
    pub bus: Bus,
    pub paths: Paths,
    pub output: Output,
    pub folder: PathBuf,
    /// The folder was given with `--workspace`.
    pub is_named: bool,
    /// The command came with `--host`.
    is_from_afar: bool,
    /// Why such a command is about no folder.
    no_folder: Option<Refusal>,
    workspace: OnceCell<Workspace>,
}

impl Session {
    pub async fn connect(
        paths: Paths,
        folder: Option<PathBuf>,
        asked_from: Option<PathBuf>,
        output: Output,
    ) -> Result<Self> {
        let (is_named, is_from_afar) = (folder.is_some(), asked_from.is_some());
        let bus = Bus::connect_or_start(&paths, &muster_platform::process::own_program()?).await?;
        let is_here = |folder: &PathBuf| is_from_afar && folder.components().all(|part| part == Component::CurDir);
        let folder = match (folder.filter(|folder| !is_here(folder)), &asked_from) {
            // A command over SSH starts in the home folder.
            (Some(folder), Some(_)) => Ok(Path::new(".").join(folder.strip_prefix("~").unwrap_or(&folder))),
            (None, Some(theirs)) => elsewhere::project_for(&bus, theirs).await,
            (folder, None) => Ok(folder.unwrap_or(".".into())),
        };
        let no_folder = folder.clone().err();
        let folder = std::path::absolute(folder.ok().or(asked_from).unwrap_or_default())
            .context("The current folder cannot be found")?;
        Ok(Self { bus, paths, output, folder, is_named, is_from_afar, no_folder, workspace: OnceCell::new() })
    }

    /// A command over SSH lacks the keys that a login there exports, so the hub keeps those.
    pub async fn hand_over_environment(&self) -> Result<()> {
        let request = RefreshEnvironment { keep_logins: self.is_from_afar, ..RefreshEnvironment::from_this_process() };
        Ok(self.bus.request(&WorkspaceId::all(), &request).await.map(drop)?)
    }

    /// As it was when the command first needed it. The user's first command in a folder adds it.
    pub async fn workspace(&self) -> Result<&Workspace> {
        let find = async || match self.find().await {
            Err(Refusal { code: Code::NotFound, .. }) if *self.bus.who() == Who::User => self.open().await,
            found => Ok(warn_of_mistakes(found?)),
        };
        self.workspace.get_or_try_init(find).await
    }

    /// Adds none.
    pub async fn find(&self) -> Result<Workspace, Refusal> {
        self.no_folder.clone().map_or(Ok(()), Err)?;
        self.bus.request(&WorkspaceId::all(), &FindWorkspace { path: self.folder.clone() }).await
    }

    /// Also makes it the most recent workspace.
    pub async fn open(&self) -> Result<Workspace> {
        self.no_folder.clone().map_or(Ok(()), Err)?;
        let open = OpenWorkspace { path: self.folder.clone(), create: false };
        let workspace = self.bus.request(&WorkspaceId::all(), &open).await?;
        // Once set, it has been warned of already.
        Ok(if self.workspace.initialized() { workspace } else { warn_of_mistakes(workspace) })
    }

    pub async fn request<R: Request>(&self, request: &R) -> Result<R::Reply> {
        Ok(self.bus.request(&self.workspace().await?.id, request).await?)
    }

    /// For the user's own settings: it goes to the folder's workspace if there is one, and adds none.
    pub async fn request_anywhere<R: Request>(&self, request: &R) -> Result<R::Reply> {
        let workspace = match self.find().await {
            Err(Refusal { code: Code::NotFound, .. }) if !self.is_named => WorkspaceId::all(),
            _ => self.workspace().await?.id.clone(),
        };
        Ok(self.bus.request(&workspace, request).await?)
    }

    pub async fn list<R: Paged>(&self, request: R) -> Result<Vec<R::Item>> {
        Ok(self.bus.request_all(&self.workspace().await?.id, request).await?.0)
    }
}

fn warn_of_mistakes(workspace: Workspace) -> Workspace {
    workspace.warnings.iter().for_each(|warning| output::aside(&format!("Warning: {warning}")));
    workspace
}
