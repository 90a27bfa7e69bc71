//! Keeps an agent's copy of a login and the user's own in step, since a refresh voids the token before it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use muster_protocol::messages::Launch;
use rustix::fs::{Mode, OFlags, openat};
use serde_json::Value;

use super::{folder_below, folders, own_folder, write_below};

const MAX_BYTES: u64 = 1 << 20;
/// A refresh changes only fields with one of these in their names.
const REFRESHED: [&str; 4] = ["token", "access", "refresh", "expir"];

pub struct Logins(Vec<Login>);

struct Login {
    users: PathBuf,
    own_folder: PathBuf,
    name: &'static str,
    /// What both last held.
    agreed: Option<Vec<u8>>,
    is_backed_up: bool,
}

impl Logins {
    pub fn of(launch: &Launch) -> Self {
        let mut logins = Vec::new();
        for state in folders(launch) {
            let Some((users, own_folder)) = state.path(&launch.env).zip(own_folder(launch, state)) else { continue };
            let login = |name| Login {
                users: users.join(name),
                own_folder: own_folder.clone(),
                name,
                agreed: None,
                is_backed_up: false,
            };
            logins.extend(state.logins.split_whitespace().map(login));
        }
        Self(logins)
    }

    pub fn synchronize(&mut self) {
        for login in &mut self.0 {
            if let Err(error) = login.synchronize() {
                tracing::warn!("{} is out of step with the agent's copy: {error}", login.users.display());
            }
        }
    }

    /// Passes on a last refresh, and leaves no token among Muster's data.
    pub fn close(&mut self) {
        self.synchronize();
        for Login { own_folder, name, .. } in self.0.iter().filter(|login| login.agreed.is_some()) {
            let file = Path::new(name);
            if let Ok(folder) = folder_below(own_folder, file) {
                // The agent may have removed it.
                let _ =
                    rustix::fs::unlinkat(folder, file.file_name().unwrap_or_default(), rustix::fs::AtFlags::empty());
            }
        }
    }
}

impl Login {
    fn synchronize(&mut self) -> io::Result<()> {
        let Ok(users) = fs::read(&self.users) else { return Ok(()) };
        if self.agreed.as_ref() != Some(&users) {
            write_below(&self.own_folder, self.name, &users)?;
            self.agreed = Some(users);
        } else if let Some(refreshed) = self.read_own().ok().and_then(|own| with_refresh(&users, &own)) {
            if !std::mem::replace(&mut self.is_backed_up, true) {
                // Nothing tells a refresh from tokens that the agent has made up.
                fs::copy(&self.users, format!("{}.before-muster", self.users.display()))?;
            }
            muster_platform::atomic_file::replace_file(&self.users.canonicalize()?, &refreshed)?;
            self.agreed = Some(refreshed.into());
        }
        Ok(())
    }

    fn read_own(&self) -> io::Result<Vec<u8>> {
        let (file, mut content) = (Path::new(self.name), Vec::new());
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let opened =
            openat(folder_below(&self.own_folder, file)?, file.file_name().unwrap_or_default(), flags, Mode::empty())?;
        File::from(opened).take(MAX_BYTES).read_to_end(&mut content).map(|_| content)
    }
}

/// The user's login with the tokens of the agent's copy, if those differ.
fn with_refresh(users: &[u8], own: &[u8]) -> Option<String> {
    let [before, own] = [users, own].map(|text| serde_json::from_slice::<Value>(text).ok());
    let mut after = before.clone()?;
    take_tokens(&mut after, &own?);
    (Some(&after) != before.as_ref()).then(|| after.to_string())
}

fn take_tokens(users: &mut Value, own: &Value) {
    if users["account_id"] != own["account_id"] {
        return;
    }
    for (name, value) in users.as_object_mut().into_iter().flatten() {
        let is_refreshed = REFRESHED.iter().any(|word| name.to_lowercase().contains(word));
        match (&*value, &own[name]) {
            (Value::Object(_), own) => take_tokens(value, own),
            (Value::String(_), Value::String(new)) if is_refreshed && !new.is_empty() => *value = new.clone().into(),
            (Value::Number(_), new @ Value::Number(_)) if is_refreshed => *value = new.clone(),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn only_tokens_go_back_and_no_logout_does() {
        let users = json!({"login": {"accessToken": "a", "expiresAt": 1, "url": "ours"}}).to_string();
        let after = |own: serde_json::Value| super::with_refresh(users.as_bytes(), own.to_string().as_bytes());
        let refreshed = after(json!({"login": {"accessToken": "b", "expiresAt": 2, "url": "theirs"}, "run": "this"}));
        assert_eq!(
            refreshed.unwrap(),
            json!({"login": {"accessToken": "b", "expiresAt": 2, "url": "ours"}}).to_string()
        );
        assert_eq!([after(json!({})), after(json!({"login": {"accessToken": ""}}))], [None, None]);
    }
}
