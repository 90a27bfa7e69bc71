//! Puts what a program says of its login into its check.

use muster_harness::login::{Evidence, Login, Ran};
use muster_protocol::messages::Check;

/// The arguments that ask a program about its login, and the reader of its answer.
pub type Probe = (&'static [&'static str], fn(&Evidence) -> Login);

pub fn probe(check: &str) -> Option<Probe> {
    match check {
        "git" => Some((&["var", "GIT_COMMITTER_IDENT"], |evidence| git(&evidence.answer))),
        "gh" => Some((&["auth", "status"], |evidence| gh(&evidence.answer))),
        harness => muster_harness::built_in(harness).map(|known| (known.login_question, known.login)),
    }
}

/// `withheld` names the API keys that were kept from the program.
pub fn fill_in(check: &mut Check, login: Login, withheld: &[String]) {
    match login {
        Login::Present { login, pays } => (check.login, check.pays) = (Some(format!("{login:.200}")), pays),
        Login::Unknown => check.login = Some("not known until it runs".into()),
        Login::Missing { problem, fix, keys } => {
            let withheld = withheld.iter().filter(|name| keys.iter().any(|start| name.starts_with(start)));
            let withheld: Vec<_> = withheld.map(String::as_str).collect();
            let other_way = match withheld.join(", ") {
                names if names.is_empty() => names,
                names => format!(" Muster withheld {names}: to be billed by use, name it in `[team] pass_env`."),
            };
            check.problem = Some(format!("{} {problem}.", check.title));
            check.fix = Some(format!("{fix}{other_way}"));
        }
    }
}

fn git(answer: &Ran) -> Login {
    match answer.output.rsplit_once('>').filter(|_| answer.succeeded) {
        Some((identity, _)) => Login::Present { login: format!("{identity}>"), pays: None },
        None => Login::Missing {
            problem: "has no name and address to commit under",
            fix: "Run `git config --global user.name NAME` and `git config --global user.email ADDRESS`.",
            keys: &[],
        },
    }
}

/// `gh` exits 1 if any one host fails, so its words are what counts.
fn gh(answer: &Ran) -> Login {
    let line = answer.output.lines().find_map(|line| line.split_once("Logged in to "));
    match line.map(|(_, rest)| rest.split_whitespace().collect::<Vec<_>>()).as_deref() {
        Some([host, _, account, ..]) => Login::Present { login: format!("{account} on {host}"), pays: None },
        _ => Login::Missing {
            problem: "is not logged in, or cannot reach GitHub",
            fix: "For a project on GitHub, run `gh auth login`. Until then, its tasks stop before their pull request.",
            keys: &[],
        },
    }
}
