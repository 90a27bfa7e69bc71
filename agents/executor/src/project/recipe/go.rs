//! Go modules and workspaces. `go test` fetches what it needs and changes neither `go.mod` nor `go.sum`.

use super::folder::Folder;
use super::plan::{Context, Ecosystem, Plan};
use super::shell::quote;

pub const ECOSYSTEM: Ecosystem = Ecosystem {
    package_files: &["go.mod", "go.work"],
    other_manifests: &["go.sum", "go.work.sum"],
    tools: &["go"],
    runners: &["gotestsum", "ginkgo"],
    plan,
    formatter,
};

fn plan(folder: &Folder, _: &Context) -> Option<Plan> {
    // `./...` stops at the edge of a module, so each module of a workspace is named.
    let mut patterns: Vec<_> = workspace_modules(&folder.read("go.work"))
        .filter(|module| !module.starts_with("..") && folder.has(&format!("{module}/go.mod")))
        .map(|module| format!("./{}", format!("{module}/...").trim_start_matches("./")))
        .map(|pattern| quote(&pattern).into_owned())
        .collect();
    if patterns.is_empty() && folder.has("go.mod") {
        patterns.push("./...".to_owned());
    }
    (!patterns.is_empty()).then(|| Plan::test_only(format!("go test {}", patterns.join(" ")), &["go"]))
}

fn workspace_modules(go_work: &str) -> impl Iterator<Item = &str> {
    let mut is_in_block = false;
    go_work.lines().filter_map(move |line| {
        let line = line.split("//").next().unwrap_or_default().trim();
        let module = match line.strip_prefix("use").map(str::trim) {
            _ if line == ")" => {
                is_in_block = false;
                None
            }
            _ if is_in_block => Some(line),
            Some("(") => {
                is_in_block = true;
                None
            }
            module => module,
        };
        module.map(|module| module.trim_matches('"').trim_end_matches('/')).filter(|module| !module.is_empty())
    })
}

fn formatter(folder: &Folder) -> Option<String> {
    folder.has("go.mod").then(|| "go fmt ./...".to_owned())
}
