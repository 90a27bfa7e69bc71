//! `muster agents`, `config`, `git-policy` and `settings`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Subcommand;
use muster_hub::host::Host;
use muster_protocol::messages::*;
use muster_protocol::{Paths, Request, Role};
use serde_json::json;

use crate::output::{self, Output, indent, table};
use crate::session::Session;

const PROMISE: &str = "The team never commits, merges or pushes on the base branch, and never force-pushes, \
                       under any setting.";

#[derive(Subcommand)]
pub enum AgentsCommand {
    /// Show each role's harness, model, effort and permissions, and where each comes from
    Show,
    /// Change what a role runs on, for its next worker or for the Coordinator after a reset
    #[command(group(clap::ArgGroup::new("engine").required(true).multiple(true)))]
    Set {
        role: Role,
        /// claude-code, codex, gemini, opencode, antigravity, or an ACP agent of your configuration
        #[arg(long, group = "engine")]
        harness: Option<String>,
        #[arg(long, group = "engine")]
        model: Option<String>,
        /// low, medium, high, xhigh, max or ultra
        #[arg(long, group = "engine")]
        effort: Option<String>,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(Subcommand)]
pub enum ConfigCommand {
    /// Show each setting and where it comes from
    Show,
    /// Save one setting, such as `git.auto_push true`
    Set {
        key: String,
        /// Several make a list
        #[arg(required = true, allow_negative_numbers = true)]
        value: Vec<String>,
        #[command(flatten)]
        place: Place,
    },
    /// Remove one setting
    Unset {
        key: String,
        #[command(flatten)]
        place: Place,
    },
}

#[derive(clap::Args)]
pub struct Place {
    /// Save it in the project's .team/config.toml, not in your own settings
    #[arg(long)]
    project: bool,
}

impl Place {
    fn scope(&self) -> Scope {
        if self.project { Scope::Project } else { Scope::User }
    }

    async fn save<R: Request>(&self, session: &Session, request: &R) -> Result<R::Reply> {
        if self.project { session.request(request).await } else { session.request_anywhere(request).await }
    }

    fn saved(&self, view: &SettingsView) -> String {
        format!(
            "Saved in {}.",
            view.project_file.as_ref().filter(|_| self.project).unwrap_or(&view.user_file).display()
        )
    }
}

pub async fn agents(session: &Session, command: Option<AgentsCommand>) -> Result<()> {
    let Some(AgentsCommand::Set { role, harness, model, effort, place }) = command else {
        let view = session.request(&GetSettings {}).await?;
        return session.output.show(&by_role(&view), |_| view.roles.iter().map(describe_role).collect());
    };
    let view =
        place.save(session, &SetRole { role: role.clone(), harness, model, effort, scope: place.scope() }).await?;
    let changed = view.roles.iter().find(|view| view.role == role);
    if !place.project && changed.is_some_and(|view| view.sources["harness"] == Origin::ProjectRole) {
        output::aside(
            "Warning: This project has its own table for the role, which comes first. --project changes that.",
        );
    }
    session.output.show(&by_role(&view), |_| {
        let when = if role.is_coordinator() { "after `muster reset`" } else { "to the role's next worker" };
        format!("{}{} It applies {when}.", changed.map(describe_role).unwrap_or_default(), place.saved(&view))
    })
}

fn by_role(view: &SettingsView) -> BTreeMap<&Role, &RoleView> {
    view.roles.iter().map(|view| (&view.role, view)).collect()
}

fn describe_role(view: &RoleView) -> String {
    let or_own = |value: &str| if value.is_empty() { "the harness's own".into() } else { value.to_owned() };
    let fields = [
        ("harness", view.harness.to_string()),
        ("model", or_own(&view.model)),
        ("effort", or_own(&view.effort)),
        ("permission_mode", view.permission_mode.clone()),
        ("allowed_tools", view.allowed_tools.join(", ")),
        ("disallowed_tools", view.disallowed_tools.join(", ")),
        ("compact_window", view.compact_window.to_string()),
    ];
    let fields = fields.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| {
        [name.into(), value, view.sources.get(name).map(|source| format!("({source})")).unwrap_or_default()]
    });
    let engines = [("instead of", &view.instead_of), ("at a usage limit", &view.on_limit)];
    let engines = engines.into_iter().filter_map(|(name, engine)| {
        let EngineView { harness, model, effort } = engine.as_ref()?;
        Some([name.into(), harness.to_string(), format!("{model} {effort}").trim().into()])
    });
    let servers = view.mcp_servers.iter().map(|(name, server)| {
        let source = view.sources.get(&format!("mcp_servers.{name}")).map(|source| format!("({source})"));
        [format!("MCP server {name}"), format!("{}{}", server.command, server.url), source.unwrap_or_default()]
    });
    let notes: String = view.warnings.iter().map(|warning| format!("Note: {warning}\n")).collect();
    format!("{}\n{}\n", view.role, indent(&(table(fields.chain(servers).chain(engines)) + &notes)))
}

pub async fn config(session: &Session, command: Option<ConfigCommand>) -> Result<()> {
    let (key, value, place) = match command {
        Some(ConfigCommand::Set { key, mut value, place }) => match value.len() {
            1 => (key, value.pop().map(SettingValue::Text), place),
            _ => (key, Some(SettingValue::List(value)), place),
        },
        Some(ConfigCommand::Unset { key, place }) => (key, None, place),
        Some(ConfigCommand::Show) | None => {
            let view = session.request(&GetSettings {}).await?;
            return session.output.show(&view, |view| table(view.settings.iter().map(|it| setting_row(&it.key, it))));
        }
    };
    let view = place.save(session, &SetSetting { scope: place.scope(), key: key.clone(), value }).await?;
    if !place.project && view.setting(&key).is_some_and(|setting| setting.source == Origin::Project) {
        output::aside("Warning: This project has its own value, which comes first. --project changes that.");
    }
    let is_shared = |it: &Setting| it.source == Origin::User && it.usual_scope == Scope::Project;
    if !place.project && view.setting(&key).is_some_and(is_shared) {
        output::aside(
            "Warning: This holds in every project that has no value of its own. --project is for this one alone.",
        );
    }
    let unasked = view.roles.iter().filter(|role| role.permission_mode == "bypassPermissions");
    for role in unasked.filter(|_| key.to_lowercase().ends_with("mode")) {
        output::aside(&format!("Warning: Permissions are skipped: the {} runs any command without asking.", role.role));
    }
    session.output.show(&view, |view| place.saved(view))
}

fn setting_row(name: &str, setting: &Setting) -> [String; 3] {
    let value = setting.value.as_ref().map_or("-".into(), |value| value.to_string().replace('\n', ", "));
    [name.into(), value, format!("({})", setting.source)]
}

pub async fn git_policy(session: &Session) -> Result<()> {
    let view = session.request(&GetSettings {}).await?;
    let git: Vec<_> = view.settings.iter().filter_map(|it| Some((it.key.strip_prefix("git.")?, it))).collect();
    let values = git.iter().map(|(name, setting)| (*name, json!(setting.value)));
    let policy: BTreeMap<_, _> = values.chain([("promise", json!(PROMISE))]).collect();
    session.output.show(&policy, |_| {
        let rows = table(git.iter().map(|(name, setting)| setting_row(name, setting)));
        format!("{rows}\nA step whose switch is off waits for your OK.\n{PROMISE}")
    })
}

/// Needs no hub: it names programs, as this terminal finds them.
pub fn print_for_claude(paths: Paths, mcp: bool, output: Output) -> Result<()> {
    let muster = muster_platform::process::own_program()?;
    let settings = match mcp {
        true => muster_harness::claude::adapter::claude_mcp_config(&muster),
        false => muster_harness::claude::adapter::claude_settings(
            &muster,
            Host::new(paths, std::env::current_exe()?).machine.program("rtk").ok().as_deref(),
        ),
    };
    output.show(&settings, |settings| format!("{settings:#}"))
}
