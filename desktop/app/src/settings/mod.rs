//! Settings. Each change is saved at once, by the hub, which keeps the rest of the user's file as it is.

mod analyzer;
mod devices;
mod doctor;
mod form;
mod machines;
mod mcp_servers;
mod pipelines;
mod prompts;
mod roles;
mod stage_editor;
mod stage_form;
mod table;

pub use doctor::{FirstCheck, is_needed};

use dioxus_desktop::WindowEvent;
use dioxus_desktop::tao::event::Event as DesktopEvent;

use self::form::Form;
use self::table::{Table, named};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Roles,
    Pipelines,
    Analyzer,
    Git,
    Team,
    Programs,
    Machines,
    Phone,
    Appearance,
}

#[component]
pub fn Settings() -> Element {
    let app = use_app();
    let mut section = use_signal(|| Section::Roles);
    let mut view = use_resource(move || app.read(GetSettings {}));
    // A file may have been edited while the user was elsewhere.
    dioxus_desktop::use_wry_event_handler(move |event, _| {
        if let DesktopEvent::WindowEvent { event: WindowEvent::Focused(true), .. } = event {
            view.restart();
        }
    });
    let definitions = use_resource(move || app.read(ListDefinitions {}));
    use_context_provider(|| Form { app, view, definitions, scope: Signal::default(), refused: Signal::default() });
    let sections = [
        ("Roles", Section::Roles),
        ("Pipelines", Section::Pipelines),
        ("Analyzer and docs", Section::Analyzer),
        ("Git", Section::Git),
        ("Team and budgets", Section::Team),
        ("Programs", Section::Programs),
        ("Machines", Section::Machines),
        ("Phone", Section::Phone),
        ("Appearance", Section::Appearance),
    ];
    use_commands(move || {
        let command = |(label, choice)| {
            Command::new(Glyph::Settings, format!("Settings: {label}"), "", move || { section }.set(choice))
        };
        sections.map(command).into()
    });
    rsx! {
        Header { title: "Settings",
            div { class: "tabs sections", role: "tablist",
                for (label, choice) in sections {
                    Tab { label, selected: section() == choice, onclick: move |()| section.set(choice) }
                }
            }
        }
        // Drawn before the roles' files are in, the page would shift under the pointer.
        match view().filter(|_| definitions.read().is_some()) {
            None => rsx! { Loading {} },
            Some(Err(refusal)) => rsx! { Empty { glyph: Glyph::Alert, title: "The settings cannot be read", text: words::refusal(&refusal) } },
            Some(Ok(view)) => rsx! {
                // Each section starts at its top.
                for section in [section()] {
                    div { key: "{section as u8}", class: "page", tabindex: -1, "data-holds-focus": "",
                        div { class: "sheet", Sheet { section, view: view.clone() } }
                    }
                }
            },
        }
    }
}

#[component]
fn Sheet(section: Section, view: SettingsView) -> Element {
    let mut form = use_context::<Form>();
    let table = |title: &str, wanted: fn(&str) -> bool| {
        let settings = view.settings.iter().filter(|setting| wanted(&setting.key)).cloned().collect();
        rsx! { Table { title, settings } }
    };
    let own_file = view.project_file.as_ref().filter(|_| matches!(section, Section::Roles | Section::Pipelines));
    let for_team = own_file.filter(|_| form.scope.cloned() == Scope::Project);
    let mut place = for_team.unwrap_or(&view.user_file).clone();
    if section == Section::Pipelines {
        place.set_file_name("pipelines");
    }
    let passed_over =
        if matches!(section, Section::Roles | Section::Pipelines) { form.definitions().warnings } else { Vec::new() };
    rsx! {
        for warning in view.warnings.iter().chain(passed_over.iter().filter(|warning| !view.warnings.contains(warning))) {
            Note { tone: Tone::Caution, text: warning }
        }
        if let Some(Err(refusal)) = form.definitions.cloned() {
            Problem { refusal }
        }
        div { class: "line-of",
            p { class: "faint",
                match view.project_file.as_ref().filter(|_| for_team.is_none() && matches!(section, Section::Roles | Section::Git | Section::Team)) {
                    Some(file) => rsx! { "What is marked “project” is saved in {file.display()}, and the rest in {place.display()}" },
                    None => rsx! { "Changes are saved in {place.display()}" },
                }
            }
            span { class: "spacer" }
            if own_file.is_some() {
                label { class: "line-of",
                    input {
                        r#type: "checkbox",
                        checked: for_team.is_some(),
                        onchange: move |event| form.scope.set(if event.checked() { Scope::Project } else { Scope::User }),
                    }
                    "Apply to this team"
                }
            }
        }
        match section {
            Section::Roles => rsx! {
                roles::Roles { view: view.clone() }
                prompts::NewRole {}
            },
            Section::Pipelines => rsx! { pipelines::Pipelines { harnesses: view.harnesses.clone() } },
            Section::Analyzer => rsx! {
                {table("Local analyzer", |key| ANALYZER.contains(&key))}
                analyzer::Models { settings: view.settings.iter().filter(|setting| setting.key.starts_with("analyzer.")).cloned().collect::<Vec<_>>() }
                {table("Library docs", |key| key.starts_with("library_docs."))}
                {table("More about the analyzer", |key| key.starts_with("analyzer.") && !ANALYZER.contains(&key))}
            },
            Section::Git => rsx! {
                {table("Steps that need no OK", |key| key.starts_with("git.auto_"))}
                {table("Branches", |key| key.starts_with("git.") && !key.starts_with("git.auto_"))}
                p { class: "faint", "Under any setting, the team never commits, merges or pushes on the base branch, and never force-pushes." }
            },
            Section::Team => rsx! {
                {table("Budgets", is_budget)}
                {table("Team", |key| key.starts_with("team.") && !is_budget(key))}
                {table("Timeouts", |key| key.starts_with("timeouts."))}
            },
            Section::Programs => rsx! {
                doctor::Checks {}
                {table("Sandbox", |key| key.starts_with("sandbox."))}
                {table("Commands", |key| key.starts_with("commands."))}
                Table {
                    title: "Opening a worktree",
                    settings: vec![
                        own_command("desktop.editor", &view.desktop.editor, "The command that opens a folder in your editor."),
                        own_command("desktop.terminal", &view.desktop.terminal, "The command that opens your terminal."),
                    ],
                }
            },
            Section::Machines => rsx! {
                machines::Machines {}
                {table("Sharing the work", |key| key.starts_with("machines.") || key == "team.wip_limit")}
            },
            Section::Phone => rsx! {
                devices::Devices {}
                {table("Web pages", |key| key.starts_with("web."))}
                {table("Push", |key| key.starts_with("notify."))}
                devices::PushTest {}
            },
            Section::Appearance => rsx! { Themes {} },
        }
    }
}

/// The keys that most users of the analyzer need.
const ANALYZER: [&str; 4] = ["analyzer.enabled", "analyzer.backend", "analyzer.model", "analyzer.command"];

fn is_budget(key: &str) -> bool {
    key.starts_with("team.max_task_") || key.starts_with("team.max_day_")
}

fn own_command(key: &str, command: &str, about: &str) -> Setting {
    let source = if command.is_empty() { Origin::Default } else { Origin::User };
    Setting {
        key: key.into(),
        kind: SettingKind::Text,
        value: Some(SettingValue::Text(command.into())),
        source,
        usual_scope: Scope::User,
        may_be_projects: false,
        about: about.into(),
    }
}

#[component]
fn Themes() -> Element {
    let app = use_app();
    rsx! {
        section {
            h2 { class: "section-title", "Theme" }
            div { class: "themes",
                for (id, name) in Theme::CHOICES {
                    button { aria_pressed: "{app.desktop.read().theme == id}", onclick: move |_| app.set_theme(id),
                        div { class: "swatch", "data-theme": Theme::chosen(id, (app.system_is_dark)()).id(), i {} i {} i {} }
                        "{name}"
                    }
                }
            }
        }
    }
}
