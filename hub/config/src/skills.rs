//! Each role's prompt: the built-in ones, and how any is put together for a launch.

use muster_protocol::Role;
use muster_protocol::messages::RoleFile;

pub const BUILT_IN: &[(&str, &str)] = &[
    (Role::COORDINATOR, include_str!("../../../skills/coordinator.md")),
    (Role::CODER, include_str!("../../../skills/coder.md")),
    (Role::REVIEWER, include_str!("../../../skills/reviewer.md")),
    (Role::GIT_CODER, include_str!("../../../skills/git-coder.md")),
    (Role::SCOUT, include_str!("../../../skills/scout.md")),
    ("pm", include_str!("../../../skills/pm.md")),
    ("architect", include_str!("../../../skills/architect.md")),
    ("backend", include_str!("../../../skills/backend.md")),
    ("frontend", include_str!("../../../skills/frontend.md")),
    ("qa", include_str!("../../../skills/qa.md")),
];
const WORKER: &str = include_str!("../../../skills/worker.md");
const SLOT: &str = include_str!("../../../skills/slot.md");
pub const IN_COPY: &str = include_str!("../../../skills/in-copy.md");
const HEADING: &str = "Muster role:";

/// Whether it is one of the built-in pipeline's.
pub fn is_of_pipeline(role: &Role) -> bool {
    !Role::built_in().contains(role) && BUILT_IN.iter().any(|(name, _)| *name == role.as_str())
}

pub fn compose(RoleFile { role, prompt, .. }: &RoleFile, is_slot: bool) -> String {
    // A copy of another role's file starts with that role's heading.
    let body = prompt.strip_prefix(HEADING).map_or(&**prompt, |rest| rest.split_once('\n').unwrap_or_default().1);
    let mut skill = format!("{HEADING} {role}\n\n{}\n", body.trim());
    for (part, applies) in [(WORKER, !role.is_coordinator()), (SLOT, is_slot)] {
        if applies {
            skill = format!("{skill}\n{part}");
        }
    }
    skill
}

/// Without the git-coder's section on conflicts, for a launch that cannot edit files.
pub fn for_reader(prompt: &str) -> String {
    let sections = prompt.split("\n## ").filter(|section| !section.starts_with("A merge conflict\n"));
    sections.collect::<Vec<_>>().join("\n## ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_git_coder_that_only_writes_texts_is_not_told_about_conflicts() {
        let (_, own) = super::BUILT_IN.iter().find(|(role, _)| *role == "git-coder").unwrap();
        let prompt = super::for_reader(&format!("{own}\n{}", super::WORKER));
        let headings: Vec<_> = prompt.lines().filter(|line| line.starts_with("## ")).collect();
        assert_eq!(headings, ["## Commit and pull request texts", "## For every worker"]);
    }
}
