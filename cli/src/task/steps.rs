//! `muster task approve`, `land`, `fix` and `retry`, each of which takes several tasks.

use anyhow::Result;
use muster_bus::Subscription;
use muster_protocol::messages::{
    ApproveTask, Column, Event, FixTask, GetTask, GitStep, LandTask, RetryTask, Task, WaitingOn,
};
use muster_protocol::{Code, Refusal, Request, TaskKey};

use super::arguments::{Approve, Land};
use super::describe;
use super::follow::{fell_short, send, watch};
use crate::output;
use crate::session::Session;

pub async fn approve(session: &Session, command: Approve) -> Result<()> {
    let Approve { keys, through, tree, commit_message, pr_title, pr_body, override_alarms, no_wait, .. } = command;
    let is_for_one = [&tree, &commit_message, &pr_title, &pr_body].iter().any(|given| given.is_some());
    let requests = look_up(session, keys, is_for_one).await?.into_iter().map(|Task { key, column, .. }| {
        let [tree, commit_message, pr_title, pr_body] = [&tree, &commit_message, &pr_title, &pr_body].map(Clone::clone);
        let request =
            ApproveTask { key, through, tree, commit_message, pr_title, pr_body, override_alarms, cite: None };
        (request, through.or(column.git_step()).filter(|_| !no_wait))
    });
    send_all(session, requests.collect()).await
}

pub async fn land(session: &Session, Land { keys, tree, override_alarms, no_wait }: Land) -> Result<()> {
    let tasks = look_up(session, keys, tree.is_some()).await?;
    let request = |task: &Task| LandTask { key: task.key, tree: tree.clone(), override_alarms, commit_message: None };
    send_all(session, tasks.iter().map(|task| (request(task), (!no_wait).then_some(GitStep::Merge))).collect()).await
}

pub async fn fix(session: &Session, first: TaskKey, words: Vec<String>, comments_from: Vec<String>) -> Result<()> {
    let (more, text) = keys_or_text(&words)?;
    if let Ok(key) = words.first().map_or("", String::as_str).parse::<TaskKey>()
        && more.is_empty()
        && words.iter().all(|word| word.parse::<TaskKey>().is_ok())
        && key != first
        && session.request(&GetTask { key }).await.is_ok()
    {
        let hint = format!("Write {key} for the task, or \"finding {}\" for the finding.", key.0);
        return Err(Refusal::new(Code::Invalid, format!("{} may be another task, or a finding.", key.0), hint).into());
    }
    let tasks = look_up(session, [vec![first], more].concat(), false).await?;
    let request =
        |task: &Task| FixTask { comments_from: comments_from.clone(), ..FixTask::new(task.key, text.clone()) };
    send_all(session, tasks.iter().map(|task| (request(task), None)).collect()).await
}

pub async fn retry(session: &Session, first: TaskKey, words: Vec<String>) -> Result<()> {
    let (mut more, mut text) = keys_or_text(&words)?;
    // Bare numbers are keys, unless the task waits for an answer.
    if let Ok(keys) = words.iter().map(|word| word.parse()).collect::<Result<Vec<TaskKey>, _>>()
        && !text.is_empty()
        && !session.request(&GetTask { key: first }).await?.waiting.is_some_and(|it| it.cause.is_question())
    {
        (more, text) = (keys, String::new());
    }
    let tasks = look_up(session, [vec![first], more].concat(), false).await?;
    let request = |task: &Task| RetryTask { text: text.clone(), ..RetryTask::new(task.key) };
    send_all(session, tasks.iter().map(|task| (request(task), None)).collect()).await
}

/// The words after the first key of `task fix` or `task retry` are more keys, or a text.
fn keys_or_text(words: &[String]) -> Result<(Vec<TaskKey>, String), Refusal> {
    // A bare number may well name a finding.
    let as_key = |word: &String| word.parse::<TaskKey>().ok().filter(|_| word.starts_with(['T', 't']));
    if let Some(keys) = words.iter().map(as_key).collect() {
        return Ok((keys, String::new()));
    }
    match words.first().filter(|word| as_key(word).is_some()) {
        Some(word) => {
            let hint = "Give only keys for several tasks, or put the text for one task in quotes.";
            Err(Refusal::new(Code::Invalid, format!("{word} may be another task, or the start of the text."), hint))
        }
        None => Ok((Vec::new(), words.join(" "))),
    }
}

/// Each task once. A mistyped key stops the command before it has done anything.
async fn look_up(session: &Session, keys: Vec<TaskKey>, is_for_one: bool) -> Result<Vec<Task>> {
    let (mut tasks, is_one_of_several) = (Vec::<Task>::new(), keys.len() > 1);
    for key in keys {
        if tasks.iter().all(|task| task.key != key) {
            let say_so = |_: &_| {
                if is_one_of_several {
                    output::aside("Nothing was done to any of the tasks.")
                }
            };
            tasks.push(session.request(&GetTask { key }).await.inspect_err(say_so)?);
        }
    }
    if is_for_one && tasks.len() > 1 {
        return Err(Refusal::new(Code::Invalid, "A tree or a text belongs to one task.", "Give one key.").into());
    }
    Ok(tasks)
}

/// A request that comes with a step is followed, and fails if its task stops short of that step.
/// A task that fails or is refused does not hold up the others.
pub async fn send_all<R: Request<Reply = Task>>(session: &Session, requests: Vec<(R, Option<GitStep>)>) -> Result<()> {
    // All are sent before any is followed. An OK sent minutes later could meet a change that the user has not seen.
    let mut answers = Vec::new();
    for (request, last) in requests {
        answers.push((send(session, &request).await, last));
    }
    let is_single = answers.len() == 1;
    follow_all(session, answers, is_single).await
}

pub type Sent = Result<(Task, Subscription<Event>)>;

pub async fn follow_all(session: &Session, answers: Vec<(Sent, Option<GitStep>)>, is_single: bool) -> Result<()> {
    let (mut tasks, mut has_failed) = (Vec::new(), false);
    for (answer, last) in answers {
        let sent = match answer {
            Ok((task, events)) if last.is_some() => watch(session, task, events).await,
            answer => answer.map(|(task, _)| task),
        };
        match sent {
            Err(error) if is_single => return Err(error),
            Err(error) => {
                output::aside(&format!("Error: {error}"));
                has_failed = true;
            }
            Ok(task) => {
                if last.is_some_and(|last| fell_short(&task, last)) {
                    let cause = task.waiting.as_ref().map(|it| &it.why).or(task.notices.last());
                    let cause = match task.column < Column::ToCommit && task.waiting.is_none() {
                        true => {
                            "It has changed on its way, as after a conflict. It comes back for a new OK once it is tested and reviewed."
                        }
                        false => cause.map_or("", String::as_str),
                    };
                    let is_paused = task.waiting.as_ref().is_some_and(|waiting| waiting.on == WaitingOn::Paused);
                    let kept = if is_paused { " Your OK is recorded." } else { "" };
                    output::aside(&format!("Error: {} stopped in {}.{kept} {cause}", task.key, task.column));
                    has_failed = true;
                }
                tasks.push(task);
            }
        }
    }
    match &tasks[..] {
        [task] if is_single => session.output.show(task, describe::in_brief)?,
        all => session.output.show(all, |all| all.iter().map(describe::in_brief).collect())?,
    }
    if has_failed {
        // The tasks are the whole answer, so no error is printed after them.
        std::process::exit(1);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_after_a_key_are_keys_or_text_and_never_a_guess() {
        let read = |words: &[&str]| keys_or_text(&words.iter().map(|&word| word.into()).collect::<Vec<_>>()).ok();
        assert_eq!(read(&["t-8", "T-9"]), Some((vec![TaskKey(8), TaskKey(9)], String::new())));
        assert_eq!(read(&["2"]), Some((Vec::new(), "2".into())));
        assert_eq!(read(&["3", "tests", "fail"]), Some((Vec::new(), "3 tests fail".into())));
        assert_eq!(read(&["T-8 does it better"]), Some((Vec::new(), "T-8 does it better".into())));
        assert_eq!(read(&["T-8", "does", "it", "better"]), None);
    }
}
