//! How a program tells whether it is logged in, and who would pay for its work. No model is called, so a login is only
//! seen to exist. No part of a key or token is passed on.

use std::collections::BTreeMap;

pub const BY_USE: &str = "The API key's account, billed by use";

pub struct Evidence<'a> {
    /// The program's answer to its question about the login.
    pub answer: Ran,
    pub variables: &'a BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Ran {
    pub succeeded: bool,
    /// The end of stdout and stderr together.
    pub output: String,
}

pub enum Login {
    Present {
        login: String,
        pays: Option<String>,
    },
    /// `keys` are the starts of the names of variables that would serve instead.
    Missing {
        problem: &'static str,
        fix: &'static str,
        keys: &'static [&'static str],
    },
    Unknown,
}

pub fn present(login: impl Into<String>, pays: impl Into<String>) -> Login {
    Login::Present { login: login.into(), pays: Some(pays.into()) }
}

pub fn logged_out(fix: &'static str, keys: &'static [&'static str]) -> Login {
    Login::Missing { problem: "is not logged in", fix, keys }
}
