//! Reads what is still open of a pull request's reviews and comments, and who may push to its repository.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::http::Http;
use crate::forge::api::{Api, encode, items, number, text};
use crate::forge::model::Comment;

/// What Gitea answers when asked for the teams of a person's repository.
const NO_ORGANISATION: u16 = 405;

/// `path` is the repository's `owner/name`.
pub fn read(http: &Http, path: &str, pull: u64) -> Result<Vec<Comment>> {
    let reviews = http.all(&format!("repos/{path}/pulls/{pull}/reviews"))?;
    let submitted = reviews.iter().filter(|review| review["state"] != "PENDING");
    let mut on_lines = Vec::new();
    for review in submitted.clone().filter(|review| review["comments_count"].as_u64() > Some(0)) {
        on_lines.extend(
            items(&http.get(&format!("repos/{path}/pulls/{pull}/reviews/{}/comments", number(&review["id"])?))?)
                .cloned(),
        );
    }
    let on_the_whole = http.get(&format!("repos/{path}/issues/{pull}/comments"))?;
    let standing = submitted.filter(|review| review["dismissed"] != true);

    let mut writers = Writers::new(http, path, &reviews)?;
    let read = |said: &Value| {
        let author = text(&said["user"]["login"]);
        Ok(Comment {
            is_trusted: writers.include(&author)?,
            author,
            at: text(said.get("submitted_at").unwrap_or(&said["created_at"])).parse().ok(),
            text: text(&said["body"]),
            file: text(&said["path"]),
            line: ["position", "original_position"]
                .iter()
                .find_map(|side| said[side].as_u64().filter(|line| *line > 0)),
        })
    };
    items(&on_the_whole).chain(standing).chain(unresolved(&on_lines)).map(read).collect()
}

/// A thread is all that was said on one line, and only its first comment is marked as resolved.
fn unresolved(on_lines: &[Value]) -> impl Iterator<Item = &Value> {
    let thread = |said: &Value| ["path", "position", "original_position"].map(|field| said[field].to_string());
    let resolved: BTreeSet<_> = on_lines.iter().filter(|said| !said["resolver"].is_null()).map(thread).collect();
    on_lines.iter().filter(move |said| !resolved.contains(&thread(said)))
}

struct Writers<'a> {
    http: &'a Http,
    path: &'a str,
    known: BTreeMap<String, bool>,
    /// Only a repository's admin may ask for another's permission. Anyone else goes by these.
    evident: BTreeSet<String>,
}

impl<'a> Writers<'a> {
    fn new(http: &'a Http, path: &'a str, reviews: &[Value]) -> Result<Self> {
        let official = reviews.iter().filter(|review| review["official"] == true);
        let mut evident: BTreeSet<_> = official.map(|review| text(&review["user"]["login"])).collect();
        // In an organisation, teams that may only read can be assigned too.
        if http.send("GET", &format!("repos/{path}/teams"), None)?.status == NO_ORGANISATION {
            let assignable = http.get_if_visible(&format!("repos/{path}/assignees"))?;
            evident.extend(assignable.iter().flat_map(items).map(|user| text(&user["login"])));
        }
        let known = http.get_if_visible("user")?.iter().map(|user| (text(&user["login"]), true)).collect();
        Ok(Self { http, path, known, evident })
    }

    fn include(&mut self, login: &str) -> Result<bool> {
        if !self.known.contains_key(login) {
            let told =
                self.http.get_if_visible(&format!("repos/{}/collaborators/{}/permission", self.path, encode(login)))?;
            let may_write = told.map(|it| ["write", "admin", "owner"].iter().any(|level| it["permission"] == *level));
            self.known.insert(login.into(), may_write.unwrap_or(self.evident.contains(login)));
        }
        Ok(self.known[login])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_replies_in_a_resolved_thread_are_resolved_too() {
        let said = [
            json!({"path": "a", "position": 1, "resolver": {"login": "mate"}}),
            json!({"path": "a", "position": 1, "resolver": null}),
            json!({"path": "a", "position": 2, "resolver": null}),
        ];
        assert_eq!(Vec::from_iter(super::unresolved(&said)), [&said[2]]);
    }
}
