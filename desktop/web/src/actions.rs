//! Turns a form into a command to the hub. Its field `do` says which.

use std::str::FromStr;

use axum::extract::{Extension, Form, Path};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use jiff::{SignedDuration, Timestamp};
use muster_bus::Bus;
use muster_protocol::messages::*;
use muster_protocol::{Code, Refusal, WorkspaceId};
use muster_views::links;
use muster_views::shipping::Goal;

use crate::devices::digest;
use crate::guard::{text_of, unpaired};
use crate::pages::waits::mark_of;
use crate::pairing::KEY_HEADER;
use crate::visitor::{Refused, Visitor};

/// The same each time that a form is sent, until its page has heard that it took effect.
const ONCE_HEADER: &str = "muster-once";
const REMEMBERED_FORMS: usize = 64;

struct Fields(Vec<(String, String)>);

impl Fields {
    fn text(&self, name: &str) -> String {
        let value = self.0.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value);
        value.trim().replace("\r\n", "\n")
    }

    fn read<T: FromStr<Err = Refusal>>(&self, name: &str) -> Result<T, Refusal> {
        self.text(name).parse()
    }

    /// `None` if it was left empty.
    fn number(&self, name: &str) -> Result<Option<f64>, Refusal> {
        let typed = Some(self.text(name)).filter(|typed| !typed.is_empty());
        let read = |typed: String| typed.trim_matches('$').parse().ok().filter(|number| *number > 0.0 && *number < 1e6);
        typed
            .map(|typed| {
                read(typed).ok_or_else(|| {
                    invalid(&format!("Give the {name} as a number above 0 with no comma, such as 8 or 7.5."))
                })
            })
            .transpose()
    }
}

fn invalid(message: &str) -> Refusal {
    Refusal::new(Code::Invalid, message, "")
}

pub async fn take(
    Extension(visitor): Extension<Visitor>,
    Path(workspace): Path<String>,
    headers: HeaderMap,
    Form(fields): Form<Vec<(String, String)>>,
) -> Result<Response, Refused> {
    let (fields, workspace) = (Fields(fields), workspace.parse()?);
    if digest(&fields.text("token")) != digest(&visitor.form_token) {
        return Err(Refusal::new(
            Code::Forbidden,
            "This form is not from this device's own page.",
            "Load the page again.",
        )
        .into());
    }
    if visitor.paired.key.is_some() && visitor.paired.key != text_of(&headers, KEY_HEADER).map(digest) {
        return Ok(unpaired());
    }
    let once = text_of(&headers, ONCE_HEADER).map(|once| digest(&format!("{once} {:?}", fields.0)));
    // A task of its own, so that it is noted even if the connection drops meanwhile.
    let sending = tokio::spawn(async move {
        let mut sent = visitor.paired.session.sent.lock().await;
        if let Some((_, page)) = sent.iter().find(|(earlier, _)| Some(earlier) == once.as_ref()) {
            return Ok(page.clone());
        }
        let page = carry_out(&visitor.bus, &workspace, &fields).await?;
        once.into_iter().for_each(|once| sent.push_front((once, page.clone())));
        sent.truncate(REMEMBERED_FORMS);
        Ok::<_, Refusal>(page)
    });
    Ok(Redirect::to(&sending.await.map_err(|error| Refusal::new(Code::Failed, error.to_string(), ""))??)
        .into_response())
}

/// Gives the page to show next.
async fn carry_out(bus: &Bus, workspace: &WorkspaceId, fields: &Fields) -> Result<String, Refusal> {
    let (verb, text, team) = (fields.text("do"), fields.text("text"), format!("/w/{workspace}/team"));
    Ok(match &*verb {
        "create" | "create_and_queue" => {
            let (title, priority, queue) = (fields.text("title"), fields.read("priority")?, verb != "create");
            let request = CreateTask { title, description: text, priority, queue, ..CreateTask::default() };
            bus.request(workspace, &request).await.map(|_| links::board(workspace))?
        }
        "say" => bus
            .request(workspace, &Say { to: None, text, images: Vec::new() })
            .await
            .map(|_| format!("/w/{workspace}/chat"))?,
        "allow" | "allow_always" | "deny" | "answer" => {
            let request = AnswerPrompt {
                agent: fields.read("agent")?,
                prompt: fields.text("prompt"),
                answer: answer(&verb, fields)?,
            };
            bus.request(workspace, &request).await.map(|_| "/".into())?
        }
        "pause" | "resume" => bus.request(workspace, &PauseTeam { paused: verb == "pause" }).await.map(|_| team)?,
        "pause_all" | "resume_all" => {
            bus.request(&WorkspaceId::all(), &PauseTeam { paused: verb == "pause_all" }).await.map(|_| team)?
        }
        "away" => {
            let until =
                fields.number("hours")?.map(|hours| Timestamp::now() + SignedDuration::from_secs_f64(hours * 3600.0));
            bus.request(workspace, &GoAway { until, budget: fields.number("budget")? }).await.map(|_| team)?
        }
        "back" => bus.request(workspace, &ComeBack {}).await.map(|_| links::summary(workspace))?,
        "spend" => bus.request(workspace, &AllowSpending {}).await.map(|_| "/".into())?,
        "start" => bus.request(workspace, &StartTeam { trust: Vec::new() }).await.map(|_| "/".into())?,
        _ => act_on_task(bus, workspace, &verb, fields).await?,
    })
}

fn answer(verb: &str, fields: &Fields) -> Result<Answer, Refusal> {
    let to_question = |number| {
        let parts = [fields.text(&format!("choice-{number}")), fields.text(&format!("text-{number}"))];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        Some(parts.join(". "))
            .filter(|answer| !answer.is_empty())
            .ok_or_else(|| invalid("Choose or write an answer to each question."))
    };
    Ok(match verb {
        "allow" => Answer::Allow,
        "allow_always" => Answer::AllowForAgent,
        "deny" => Answer::Deny { reason: fields.text("text") },
        _ => Answer::Reply {
            answers: (0..fields.text("questions").parse::<u8>().unwrap_or(1))
                .map(to_question)
                .collect::<Result<_, _>>()?,
        },
    })
}

async fn act_on_task(bus: &Bus, workspace: &WorkspaceId, verb: &str, fields: &Fields) -> Result<String, Refusal> {
    let (key, text, seen) = (fields.read("key")?, fields.text("text"), fields.text("seen"));
    if !seen.is_empty() && seen != mark_of(&bus.request(workspace, &GetTask { key }).await?) {
        return Err(Refusal::new(
            Code::Conflict,
            format!("{key} has changed since this page was drawn."),
            "Look at it again.",
        ));
    }
    let (tree, override_alarms) =
        (Some(fields.text("tree")).filter(|tree| !tree.is_empty()), !fields.text("override").is_empty());
    let task = match verb {
        "approve" => match Goal::from_id(&fields.text("goal")).ok_or_else(|| invalid("Choose how far it is to go."))? {
            Goal::Land => bus.request(workspace, &LandTask { key, tree, override_alarms, commit_message: None }).await,
            Goal::Through(last) => {
                bus.request(
                    workspace,
                    &ApproveTask { through: Some(last), tree, override_alarms, ..ApproveTask::next_step(key) },
                )
                .await
            }
        },
        "accept_plan" => bus.request(workspace, &ApproveTask::next_step(key)).await,
        "fix" => bus.request(workspace, &FixTask::new(key, text)).await,
        "reply" if text.is_empty() => Err(invalid("Write your answer first.")),
        "retry" | "reply" => bus.request(workspace, &RetryTask { text, ..RetryTask::new(key) }).await,
        "next" => bus.request(workspace, &NextStage { key }).await,
        "stop" => bus.request(workspace, &StopTask { key }).await,
        _ => bus.request(workspace, &MoveTask::to(key, verb.parse()?)).await,
    }?;
    Ok(if ["queue", "backlog", "to_commit", "stop"].contains(&verb) {
        links::task(workspace, task.key)
    } else {
        "/".into()
    })
}
