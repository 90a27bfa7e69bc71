//! Requests and their answers, from Muster's client and from a stock one.

use async_nats::HeaderMap;
use muster_bus::chat_file;
use muster_bus::wire::{self, MAX_BODY};
use muster_protocol::messages::{ChatItem, LiveChat, Message};
use muster_protocol::{AgentId, Code, subject};
use serde_json::{Value, json};

use super::*;

const REPEAT: &str = "muster.cmd.user.all.test.repeat";

async fn ask(client: &Client, subject: &str, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Value {
    let mut map = HeaderMap::new();
    headers.iter().for_each(|(name, value)| map.insert(*name, *value));
    let answer = client.request_with_headers(subject.to_owned(), map, body.into().into()).await.unwrap();
    wire::to_json(&answer.payload).unwrap()
}

#[tokio::test]
async fn the_user_gets_answers_pages_and_refusals_for_what_is_too_large() {
    let hub = Hub::start().await;
    serve(&hub.broker).await;
    let user = hub.user().await;
    assert_eq!(user.request(&all(), &once("hi")).await, Ok(Repeated { text: "hi".into(), by: Who::User }));
    assert_eq!(user.request_all(&all(), Count { from: 0 }).await, Ok((vec![0, 1, 2], 7)));

    let largest = "x".repeat(MAX_BODY - 20);
    assert_eq!(user.request(&all(), &once(&largest)).await.unwrap().text, largest);
    for request in [once(&"x".repeat(MAX_BODY)), Repeat { text: "x".into(), times: MAX_BODY }] {
        assert_eq!(user.request(&all(), &request).await.unwrap_err().code, Code::TooLarge);
    }
    assert_eq!(user.tap("muster..x".into()).await.err().unwrap().code, Code::Invalid);
}

#[tokio::test]
async fn a_stock_client_speaks_json_and_is_told_what_is_wrong() {
    let hub = Hub::start().await;
    serve(&hub.broker).await;
    let stock = hub.stock(true).await;
    let good = r#"{"text": "é", "times": 2}"#;
    assert_eq!(stock.request(REPEAT, good.into()).await.unwrap().payload, r#"{"text":"éé","by":"user"}"#);
    assert_eq!(ask(&stock, "muster.ask.user.all.test.count", &[], "").await["items"], json!([0]));

    let packed = [("content-type", "application/msgpack")];
    let nested = [&b"\x81\xa1x"[..], &[0x91; 100_000]].concat();
    let answers = [
        (ask(&stock, REPEAT, &[], "{not json").await, "invalid"),
        (ask(&stock, REPEAT, &[], r#"{"text": 1}"#).await, "invalid"),
        (ask(&stock, REPEAT, &[], "[".repeat(100_000)).await, "invalid"),
        (ask(&stock, REPEAT, &packed, nested).await, "invalid"),
        (ask(&stock, REPEAT, &packed, b"\xdf\xff\xff\xff\xff").await, "invalid"),
        (ask(&stock, "muster.cmd.user.all.test.repeat.more", &[], good).await, "invalid"),
        (ask(&stock, "muster.cmd.user.a/b.test.repeat", &[], good).await, "invalid"),
        (ask(&stock, "muster.ask.user.all.test.repeat", &[], good).await, "not_found"),
        (ask(&stock, REPEAT, &[("Muster-Deadline", "1000")], good).await, "expired"),
        (ask(&stock, REPEAT, &[("Muster-Deadline", "noon")], good).await, "invalid"),
        (ask(&stock, REPEAT, &[("Nats-Msg-Id", &"x".repeat(200))], good).await, "invalid"),
    ];
    for (number, (answer, code)) in answers.iter().enumerate() {
        assert_eq!(answer["error"]["code"], *code, "case {number}: {answer}");
    }
    assert_eq!(ask(&stock, REPEAT, &[], good).await["text"], "éé");
}

#[tokio::test]
async fn a_request_that_wants_its_answer_outside_its_own_inbox_is_not_served() {
    let hub = Hub::start().await;
    let mut requests = hub.broker.bus().serve(&["test"]).await.unwrap();
    let stock = hub.stock(true).await;
    for reply in ["muster.agent.coder-1.stop", "_IN.hub.x", "_IN.username.x", "_INBOXES.x"] {
        stock.publish_with_reply(REPEAT, reply, "{}".into()).await.unwrap();
    }
    stock.publish("muster.cmd.user.all.test.last", "{}".into()).await.unwrap();
    assert_eq!(next(&mut requests).await.verb, "last");
}

#[tokio::test]
async fn a_listener_sees_requests_and_live_chat() {
    let hub = Hub::start().await;
    serve(&hub.broker).await;
    let (user, listener) = (hub.user().await, hub.stock(false).await);
    let mut heard = listener.subscribe(subject::EVERYTHING).await.unwrap();
    // A listener has no way to learn that its subscription is in force, other than to hear something.
    let first = soon(async {
        loop {
            user.request(&all(), &once("hi")).await.unwrap();
            if let Ok(message) = tokio::time::timeout(Duration::from_millis(50), heard.next()).await {
                break message.unwrap();
            }
        }
    });
    assert_eq!(wire::to_json(&first.await.payload), Ok(json!({"text": "hi", "times": 1})));

    let agent: AgentId = "coder-1".parse().unwrap();
    let mut chat = user.subscribe::<LiveChat>(subject::live_chat(&all(), &agent)).await.unwrap();
    let message =
        Message { id: 1, from: Who::User, task: Some(muster_protocol::TaskKey(2)), text: "go".into(), images: vec![] };
    hub.broker.bus().post_chat(&hub.paths, &all(), &agent, ChatItem::Message(message)).await.unwrap();
    let saved = chat_file::page(&hub.paths.chat_file(&agent), None, 10).unwrap().lines.remove(0);
    assert_eq!(next(&mut chat).await, LiveChat::Line(saved));
    while next(&mut heard).await.subject.as_str() != "muster.live.all.chat.coder-1" {}
}
