//! A role's MCP servers besides Muster's own.

use muster_protocol::Code;
use muster_protocol::ids::slug;

use super::Form;
use crate::prelude::*;

#[component]
pub fn McpServers(role: ReadSignal<RoleView>) -> Element {
    let mut form = use_context::<Form>();
    let (name, place, variables) = (use_signal(String::new), use_signal(String::new), use_signal(String::new));
    let add = use_one_at_a_time(move |()| async move {
        let RoleView { role, mcp_servers, .. } = role();
        let request = SetMcpServer {
            role: role.clone(),
            name: name().trim().into(),
            server: Some(server(place().trim(), variables().trim())),
            scope: form.scope.cloned(),
        };
        let added = match mcp_servers.contains_key(&slug(&request.name, 64)) {
            true => Err(Refusal::new(Code::Conflict, "It has a server of that name.", "Remove that one first.")),
            false => form.app.ask(request).await,
        };
        if let Some(view) = form.conclude(role.as_str(), added).filter(|_| form.refused.try_peek().is_ok()) {
            form.view.set(Some(Ok(view)));
            [name, place, variables].into_iter().for_each(|mut field| field.set(String::new()));
        }
    });
    let remove = move |name: String| {
        let RoleView { role, sources, .. } = role();
        let is_projects = sources.get(&format!("mcp_servers.{name}")) == Some(&Origin::ProjectRole);
        let scope = if is_projects { Scope::Project } else { Scope::User };
        form.save(role.to_string(), SetMcpServer { role, name, server: None, scope });
    };
    let RoleView { role, mcp_servers, .. } = role();
    let title = words::title(&role);
    rsx! {
        details { class: "servers",
            summary { class: "muted", "MCP servers" if !mcp_servers.is_empty() { span { class: "faint", " · {mcp_servers.len()}" } } }
            div { class: "definition",
                for (name, McpServer { command, url, env, token_env }) in mcp_servers {
                    div { key: "{name}", class: "server line-of",
                        strong { "{name}" }
                        span { class: "muted clip", "{command}{url}" }
                        span { class: "faint clip", {env.join(" ") + &token_env} }
                        span { class: "spacer" }
                        button { class: "button small quiet", aria_label: "Remove {name}", onclick: move |_| remove(name.clone()), "Remove" }
                    }
                }
                div { class: "new-server",
                    Field { value: name, label: "{title} server name", placeholder: "Name", on_submit: add }
                    Field { value: place, label: "{title} server command or URL", placeholder: "Command line or URL", on_submit: add }
                    Field { value: variables, label: "{title} server variables", placeholder: "Variable names", on_submit: add }
                    button { class: "button", disabled: name.read().trim().is_empty(), onclick: move |_| add(()), "Add" }
                }
                span { class: "faint", "Its tools run without asking. Name the variables that a command needs, or the one that holds a URL's token." }
            }
        }
    }
}

fn server(place: &str, variables: &str) -> McpServer {
    if place.split_whitespace().next().is_some_and(|first| first.contains("://")) {
        return McpServer { url: place.into(), token_env: variables.into(), ..McpServer::default() };
    }
    let env = variables.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect();
    McpServer { command: place.into(), env, ..McpServer::default() }
}
