//! Puts together all that a runner needs, since runners read no configuration.

use std::path::{Path, PathBuf};

use muster_config::{BYPASS, LaunchSettings, skills};
use muster_protocol::messages::{Access, Launch, Mode, RunnerIntent};
use muster_protocol::paths::expand_home;
use muster_protocol::{Code, Refusal};

use super::{instructions, nested};
use crate::machine::{Containment, Machine, Place, Tenant, WITHOUT_SANDBOX, cannot_make, home};
use crate::project::workshop::port_variables;

/// Also gives notes for the agent's chat: why it runs on its role's fallback, or without a sandbox.
/// A reviewer that has a `copy` of the change works there.
pub fn describe(
    machine: &Machine,
    intent: &RunnerIntent,
    LaunchSettings { work: settings, role, prompt }: LaunchSettings,
    copy: Option<&Path>,
) -> Result<(Launch, Vec<String>), Refusal> {
    let RunnerIntent { agent, root, mode, access, resume, budget, port, slot, package, .. } = intent.clone();
    let prompt = if access == Access::Edit { prompt } else { skills::for_reader(&prompt) };
    let skill = prompt + copy.map_or("", |_| skills::IN_COPY);
    let is_yolo = slot.as_ref().is_some_and(|slot| slot.yolo);
    let program = machine.harness(&agent.harness)?;
    // A finished worker can still answer when its worktree is gone.
    let folder = if mode == Mode::Reply && !agent.folder.is_dir() { root.clone() } else { agent.folder };
    let folder = copy.map_or(folder, PathBuf::from);
    if !folder.is_dir() {
        let hint = agent.task.map_or("Put it back.".into(), |key| format!("Restoring {key} makes it anew."));
        return Err(Refusal::new(Code::NotFound, format!("The folder {} is gone.", folder.display()), hint));
    }
    let known = muster_harness::of_program(&agent.harness, &program.path, program.acp_arguments.is_some());
    let (mut env, withheld_keys) = machine.harness_env(known, &settings.team.pass_env.0);
    // To name a token for one of the role's MCP servers is to pass it. A key that pays for a model needs `pass_env`.
    let for_servers = role.mcp_servers.values().flat_map(|server| server.env.iter().chain([&server.token_env]));
    env.extend(
        for_servers
            .filter(|name| !withheld_keys.contains(name))
            .filter_map(|name| Some((name.clone(), machine.variable(name)?))),
    );
    env.extend(port.into_iter().flat_map(port_variables).map(|(name, value)| (name.into(), value)));
    let store = machine.paths.workspace_dir(&agent.workspace);
    let mut readable = match &agent.run {
        _ if agent.role.is_coordinator() => vec![store.runs(), crate::jobs::worktrees_dir(&store, &settings)],
        run => run.iter().map(|run| store.run(run)).collect(),
    };
    let fallback_note = role
        .fallback_note
        .clone()
        .filter(|_| agent.launch == 1 && (&role.engine.harness, &role.engine.model) == (&agent.harness, &agent.model));
    readable.retain(|folder| std::fs::create_dir_all(folder).is_ok());
    let tenant = match access {
        _ if copy.is_some() => Tenant::Checker,
        Access::Edit => Tenant::Editor,
        Access::Inspect | Access::Read => Tenant::Reader,
    };
    if let Some(known) = known.filter(|_| program.acp_arguments.is_none()) {
        nested::refuse(machine, known, &agent.id, &mut env).map_err(cannot_make)?;
    }
    let Containment { mut sandbox, variables: env } =
        machine.contain(Place { root: &root, folder: &folder, package: &package }, tenant, env, &settings.sandbox)?;
    if let Some(sandbox) = &mut sandbox {
        readable.iter().for_each(|folder| sandbox.show(folder));
        let typed =
            role.mcp_servers.values().flat_map(|server| shell_words::split(&server.command).unwrap_or_default());
        let words = typed.chain(program.acp_arguments.iter().flatten().cloned());
        let servers = words.map(|word| expand_home(word, env.get("HOME"))).filter(|path| path.is_absolute());
        servers.chain([program.path.clone()]).for_each(|program| home::show_program(sandbox, &program));
        if tenant == Tenant::Reader && folder != root {
            instructions::hide_ignored(machine, sandbox, &folder).map_err(cannot_make)?;
        }
    }
    let sandbox_note = (sandbox.is_none() && agent.launch == 1).then(|| WITHOUT_SANDBOX.to_owned());
    let launch = Launch {
        paths: machine.paths.clone(),
        workspace: agent.workspace,
        agent: agent.id,
        launch: agent.launch,
        role: agent.role,
        task: agent.task,
        mode,
        harness: agent.harness,
        program: program.path,
        acp_arguments: program.acp_arguments,
        model: agent.model,
        effort: agent.effort,
        permission_mode: if is_yolo { BYPASS.into() } else { role.permission_mode.clone() },
        allowed_tools: role.allowed_tools.clone(),
        disallowed_tools: role.disallowed_tools.clone(),
        // A finished worker only answers, and a server's tools could change anything.
        mcp_servers: if mode == Mode::Reply { Default::default() } else { role.mcp_servers.clone() },
        access,
        compact_window: role.compact_window,
        skill,
        folder,
        readable,
        env,
        withheld_keys,
        muster: machine.muster.clone(),
        rtk: machine.program("rtk").ok(),
        terminal: intent.terminal.clone(),
        resume,
        budget,
        silence_secs: slot.as_ref().map_or(settings.timeouts.silence.as_secs(), |slot| slot.idle_secs),
        slot,
        sandbox,
        hub_folders: None,
    };
    Ok((launch, fallback_note.into_iter().chain(sandbox_note).collect()))
}
