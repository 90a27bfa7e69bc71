//! Puts together all that a runner needs, since runners read no configuration.

use std::path::{Path, PathBuf};

use muster_config::{BYPASS, LaunchSettings, skills};
use muster_platform::sandbox::Mount;
use muster_protocol::messages::{Access, Launch, Mode, RunnerIntent};
use muster_protocol::{Code, Refusal};

use crate::machine::{Containment, Machine, Place, WITHOUT_SANDBOX};

/// Also gives notes for the agent's chat: why it runs on its role's fallback, or without a sandbox.
/// A reviewer that has a `copy` of the change works there.
pub fn describe(
    machine: &Machine,
    intent: &RunnerIntent,
    LaunchSettings { work: settings, role, prompt }: LaunchSettings,
    copy: Option<&Path>,
    muster: PathBuf,
) -> Result<(Launch, Vec<String>), Refusal> {
    let RunnerIntent { agent, root, mode, access, resume, budget, port, slot, package, .. } = intent.clone();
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
    let (mut env, withheld_keys) = machine.harness_env(&settings.team.pass_env);
    env.extend(port.into_iter().flat_map(crate::jobs::port_variables).map(|(name, value)| (name.into(), value)));
    let store = machine.paths.workspace_dir(&agent.workspace);
    let readable = match &agent.run {
        _ if agent.role.is_coordinator() => vec![store.runs(), crate::jobs::worktrees_dir(&store, &settings)],
        run => run.iter().map(|run| store.run(run)).collect(),
    };
    let fallback_note = role
        .fallback_note
        .clone()
        .filter(|_| agent.launch == 1 && (&role.engine.harness, &role.engine.model) == (&agent.harness, &agent.model));
    let mount = if access == Access::Edit || copy.is_some() { Mount::Writable } else { Mount::ReadOnly };
    let Containment { sandbox, unavailable, variables: env } =
        machine.contain(Place { root: &root, folder: &folder, package: &package }, mount, env, &settings.sandbox);
    let sandbox_note = unavailable.map(|why| format!("{} {WITHOUT_SANDBOX} {}", why.message, why.hint));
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
        readable: readable.into_iter().filter(|folder| std::fs::create_dir_all(folder).is_ok()).collect(),
        env,
        withheld_keys,
        muster,
        rtk: machine.program("rtk").ok(),
        terminal: intent.terminal.clone(),
        resume,
        budget,
        silence_secs: slot.as_ref().map_or(settings.timeouts.silence.as_secs(), |slot| slot.idle_secs),
        slot,
        sandbox,
    };
    Ok((launch, fallback_note.into_iter().chain(sandbox_note).collect()))
}
