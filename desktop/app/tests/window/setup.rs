//! The check of the base, a scout's proposal, and evidence that has gaps.

use muster_kit::step::{bash, mcp, report};
use muster_kit::{json, story};

use crate::driver::{self, Window};

#[test]
fn a_proposal_is_accepted_gaps_in_the_evidence_show_and_the_workspace_is_removed() {
    let world = driver::world();
    world.sh("git rm Makefile; git commit --message 'Drop the Makefile'; git push");
    let fails_once = "test $MUSTER_TASK = base || ! mkdir $TMPDIR/ran 2>/dev/null && sh test.sh";
    let proposal = json!({"status": "done", "summary": "From the README.", "test_command": fails_once});
    world.model.script("scout", [mcp("report", proposal)]);
    world.model.script("coder", [bash(r"printf 'PNG\0' >logo.png"), report("done", "Drawn.")]);
    world.muster_json(&["start"]);

    let window = Window::open(&world, &[".", "--board"]);
    window.see(".banners", "No test command was found");
    window.click(".banners", "See the set-up");
    window.click("main", "Have a scout propose commands");
    window.see("[aria-label=Proposal]", "The tests pass");
    window.screenshot("setup-proposal");
    window.click("[aria-label=Proposal]", "Use these");
    window.see("[aria-label='The base']", "sh test.sh");

    world.muster_json(&["task", "create", "Draw a logo", "--details", story::DETAILS, "--queue"]);
    window.click(".sidebar", "Board");
    window.see("[data-column=to_commit] .card", "Flaky");
    window.see("[data-column=to_commit] .card", "Read in part");
    window.click(".card[data-key=T-1] .title", "");
    window.see(".panel", "cannot read logo.png");
    window.screenshot("evidence-gaps");

    window.command("Remove stats");
    window.screenshot("remove-workspace");
    window.click(".modal", "Remove");
    window.see("main", "Welcome to Muster");
    assert_eq!(world.muster_json(&["workspace", "list"]), json!([]));
}
