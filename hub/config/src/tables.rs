//! The one declaration of each key: its type, what it takes, its default, and the sentence that users read about it.
//!
//! Parsing, `muster config show`, the window's Settings and the manual's table all follow from it.

use std::path::PathBuf;
use std::time::Duration;

use muster_protocol::messages::{AnalyzerBackend, ForgeKind, GitStep};

use crate::key::{FromSetting, Key, MergeMethod, Names, table};
use crate::rule::Rule::{Address, Choice, Dollars, List, Switch, Text, Tokens, Whole};

const YEAR: i64 = 365 * 24 * 3600;

table!(Team = "team" {
    /// The command that tests a task. Unset, it is worked out from the project.
    test_command: Option<String> = Text, "";
    /// Installs a checkout's dependencies. Unset, it is worked out from the project.
    setup_command: Option<String> = Text, "";
    /// Starts the project on `$PORT`, for Run in a review.
    run_command: Option<String> = Text, "";
    /// Also run a change's tests without the rest of it.
    check_new_tests: bool = Switch, "true";
    /// Where worktrees go, from `/` or `~`. Unset, in Muster's data folder.
    worktree_dir: Option<PathBuf> = Text, "";
    /// How many tasks may be in Working, Testing and Review at once.
    wip_limit: usize = Whole(1, 256), "1";
    /// How often findings, failed checks and a hook's refusal go to a coder unasked. Unset, twice while you are away.
    auto_fix_rounds: Option<u32> = Whole(0, 10), "";
    /// Start a task on top of a dependency that is reviewed and has not landed, as while you are away.
    stack: bool = Switch, "false";
    /// Start no coder on Details that an agent wrote until you have accepted or edited them.
    approve_plans: bool = Switch, "false";
    /// How many coders may fail before a task waits for you.
    max_attempts: u32 = Whole(1, 100), "3";
    /// Dollars that one task may spend. 0 is no cap.
    max_task_cost: Option<f64> = Dollars, "20";
    /// Dollars that all teams may spend in a day. 0 is no cap.
    max_day_cost: Option<f64> = Dollars, "100";
    /// One task's tokens on harnesses that report no cost. 0 is no cap.
    max_task_tokens: Option<u64> = Tokens, "4000000";
    /// A day's tokens on harnesses that report no cost. 0 is no cap.
    max_day_tokens: Option<u64> = Tokens, "20000000";
    /// Go on when a subscription turns to paid overage.
    allow_overage: bool = Switch, "false";
    /// Names of the keys and tokens in your environment that agents may use.
    pass_env: Names = List, "";
});

table!(Git = "git" {
    /// Commit after a clean review without asking.
    auto_commit: bool = Switch, "false";
    /// Push the task's branch without asking.
    auto_push: bool = Switch, "false";
    /// Open the pull request without asking.
    auto_open_pr: bool = Switch, "false";
    /// Merge the pull request without asking, once its checks pass.
    auto_merge_pr: bool = Switch, "false";
    /// The name of a task's branch, from {key}, {slug} and {title}.
    branch_pattern: String = Text, "muster/{key}";
    /// The branch that tasks start from. Unset, it is the default branch.
    base_branch: Option<String> = Text, "";
    /// How a pull request is merged.
    merge_method: MergeMethod = Choice(&["merge", "squash", "rebase"]), "merge";
    /// What runs on a self-hosted remote. Unset, your logins tell.
    forge: Option<ForgeKind> = Choice(&["github", "gitlab", "gitea"]), "";
});

table!(Timeouts = "timeouts" {
    /// How long an idle Coordinator keeps its process.
    listen as "listen_secs": Duration = Whole(0, YEAR), "3000";
    /// How long after a usage limit's reset the work goes on.
    limit_grace as "limit_grace_secs": Duration = Whole(0, YEAR), "30";
    /// How long a worker may show no sign of life before you are told.
    silence as "silence_secs": Duration = Whole(1, YEAR), "600";
    /// The limit for one run of the test or set-up command.
    test as "test_secs": Duration = Whole(1, YEAR), "3600";
    /// The limit for one run of git, gh or glab, hooks included.
    git as "git_secs": Duration = Whole(1, YEAR), "600";
    /// How long a merge waits for running checks, and any step for a forge that is down.
    checks as "checks_secs": Duration = Whole(1, YEAR), "7200";
    /// How often an open pull request is looked at.
    pr_poll as "pr_poll_secs": Duration = Whole(1, YEAR), "30";
});

table!(SandboxSettings = "sandbox" {
    /// Run agents, tests and set-up commands in bubblewrap.
    enabled: bool = Switch, "true";
    /// More files and folders that they may read, such as ~/.npmrc.
    readable: Vec<String> = List, "";
    /// More files and folders that they may write, such as ~/.ivy2.
    writable: Vec<String> = List, "";
    /// Names of the keys and tokens in your environment that tests and set-up commands may use.
    test_env: Names = List, "";
});

table!(AnalyzerSettings = "analyzer" {
    /// A local model classes the last words of a slot that did not report.
    enabled: bool = Switch, "false";
    /// What runs the model.
    backend: AnalyzerBackend = Choice(&["llama.cpp", "ollama"]), "llama.cpp";
    /// One of Ollama's models, or for llama.cpp the path of a GGUF file.
    model: String = Text, "qwen2.5:1.5b";
    /// The name or path of llama.cpp's llama-completion.
    command: String = Text, "llama-completion";
    /// Where llama.cpp finds Ollama's models. Unset, it is where Ollama keeps them.
    models_dir: Option<String> = Text, "";
    /// Where Ollama listens.
    url: String = Text, "http://127.0.0.1:11434";
    /// How many threads the model takes. 0 leaves it to the back end.
    threads: u32 = Whole(0, 1024), "0";
    /// The limit for one verdict or answer.
    timeout as "timeout_secs": Duration = Whole(1, 600), "60";
});

table!(LibraryDocsSettings = "library_docs" {
    /// Give each stage current docs. This sends library names to Context7.
    enabled: bool = Switch, "false";
    /// The command line of Context7's MCP server.
    command: String = Text, "npx -y @upstash/context7-mcp@4.7.1";
    /// How many libraries are looked up for a task.
    max_libraries: usize = Whole(1, 10), "3";
    /// The size of the whole excerpt.
    max_bytes: usize = Whole(2000, 60_000), "12000";
    /// How long a stage waits for the docs.
    timeout as "timeout_secs": Duration = Whole(1, 600), "45";
});

table!(WebSettings = "web" {
    /// Where the web pages are served, such as 127.0.0.1:7420. Unset, they are off.
    listen: Option<String> = Text, "";
    /// Their address for your devices, if that is another, as behind Tailscale.
    url: Option<String> = Text, "";
    /// The certificate's PEM file, which any address beyond loopback needs.
    tls_cert: Option<PathBuf> = Text, "";
    /// The PEM file of its key.
    tls_key: Option<PathBuf> = Text, "";
});

table!(NotifySettings = "notify" {
    /// An ntfy topic's address, such as https://ntfy.sh/a-long-random-name.
    ntfy_url: Option<String> = Text, "";
    /// An address that gets each message as JSON.
    webhook_url: Option<String> = Text, "";
});

table!(MachineSettings = "machines" {
    /// Where other machines reach this hub, such as 0.0.0.0:7422. Unset, nothing listens.
    listen: Option<String> = Address, "";
    /// The host and port that an invitation names, if that is another, as behind a router.
    address: Option<String> = Text, "";
    /// How many tasks this machine runs at once. 0 leaves all workers and tests to other machines.
    local_slots: Option<u32> = Whole(0, 256), "";
    /// How long a task waits for a machine that is cut off, before it goes on elsewhere.
    give_up as "give_up_secs": Duration = Whole(1, YEAR), "300";
});

impl Git {
    pub fn is_automatic(&self, step: GitStep) -> bool {
        match step {
            GitStep::Commit => self.auto_commit,
            GitStep::Push => self.auto_push,
            GitStep::OpenPr => self.auto_open_pr,
            GitStep::Merge => self.auto_merge_pr,
        }
    }
}
