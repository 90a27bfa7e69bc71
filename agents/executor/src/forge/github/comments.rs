//! Reads what is still open of a pull request's reviews and comments, and who may push to its repository.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::gh::{self, Gh};
use crate::forge::api::{Api, encode, items, text};
use crate::forge::model::Comment;

const LISTS: [&str; 3] = ["comments", "reviews", "reviewThreads"];
const MAX_PAGES: usize = 10;
/// An association says little of write access, but those with any other have none.
const MAY_HAVE_ACCESS: [&str; 3] = ["MEMBER", "COLLABORATOR", "CONTRIBUTOR"];

/// `variables` name the pull request, and `repository` is its repository's path in the API.
pub fn read(gh: &Gh, variables: Value, repository: &str) -> Result<Vec<Comment>> {
    let [comments, reviews, threads] = lists(gh, variables)?;
    let login = |said: &Value| said["author"]["login"].as_str().unwrap_or("ghost").to_owned();
    let is_settled = |review: &Value| {
        let is_later = |other: &&Value| {
            login(other) == login(review) && other["createdAt"].as_str() > review["createdAt"].as_str()
        };
        review["state"] == "CHANGES_REQUESTED"
            && reviews.iter().filter(is_later).any(|other| other["state"] == "APPROVED")
    };
    let on_the_whole = comments.iter().chain(reviews.iter().filter(|review| !is_settled(review)));
    let open_threads = threads.iter().filter(|thread| thread["isResolved"] != true);
    let on_lines = open_threads.flat_map(|thread| items(&thread["comments"]["nodes"]).map(move |said| (said, thread)));
    let is_shown =
        |said: &Value| said["isMinimized"] != true && said["state"] != "DISMISSED" && said["state"] != "PENDING";

    let pushers = reviews.iter().filter(|review| review["authorCanPushToRepository"] == true);
    let mut may_push: BTreeMap<_, _> = pushers.map(|review| (login(review), true)).collect();
    let mut open = Vec::new();
    for (said, thread) in
        on_the_whole.map(|said| (said, &Value::Null)).chain(on_lines).filter(|(said, _)| is_shown(said))
    {
        let (author, association) = (login(said), text(&said["authorAssociation"]));
        if !may_push.contains_key(&author) && MAY_HAVE_ACCESS.contains(&association.as_str()) {
            let known = gh.get_if_visible(&format!("{repository}/collaborators/{}/permission", encode(&author)))?;
            may_push.insert(
                author.clone(),
                known.is_some_and(|it| it["permission"] == "admin" || it["permission"] == "write"),
            );
        }
        open.push(Comment {
            is_trusted: association == "OWNER"
                || said["viewerDidAuthor"] == true
                || may_push.get(&author) == Some(&true),
            author,
            at: text(&said["createdAt"]).parse().ok(),
            text: text(&said["body"]),
            file: text(&thread["path"]),
            line: thread["line"].as_u64().or(thread["originalLine"].as_u64()),
        });
    }
    Ok(open)
}

/// The newest pages of each of the `LISTS`.
fn lists(gh: &Gh, mut variables: Value) -> Result<[Vec<Value>; 3]> {
    let mut lists: [Vec<Value>; 3] = Default::default();
    for _ in 0..MAX_PAGES {
        let answer = gh.graphql(include_str!("comments.graphql"), variables.clone())?;
        if let Some(errors) = gh::errors(&answer) {
            bail!("GitHub answered: {errors}");
        }
        let mut has_more = false;
        for (name, list) in LISTS.into_iter().zip(&mut lists) {
            let page = &answer["data"]["repository"]["pullRequest"][name];
            list.extend(items(&page["nodes"]).cloned());
            has_more |= page["pageInfo"]["hasPreviousPage"] == true;
            if let Some(cursor) = page["pageInfo"]["startCursor"].as_str() {
                variables[name] = cursor.into();
            }
        }
        if !has_more {
            break;
        }
    }
    Ok(lists)
}
