//! Clients that send too deep a payload, or read nothing.

use muster_bus::wire::Encoding;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::*;

#[test]
fn both_encodings_take_64_levels_and_survive_far_more() {
    for encoding in [Encoding::Json, Encoding::MessagePack] {
        let decode = |levels| {
            let unknown = (1..levels).fold(serde_json::json!("\\\"[[{{"), |inner, _| serde_json::json!([inner]));
            let body = encoding.encode(&serde_json::json!({"unknown": unknown, "from": 7})).unwrap();
            encoding.decode::<Count>(&body).map(|count| count.from)
        };
        assert_eq!(decode(64), Ok(7), "{encoding:?}");
        let (open, depth) = (if encoding == Encoding::Json { b'[' } else { 0x91 }, 1_000_000);
        assert!(encoding.decode::<serde_json::Value>(&vec![open; depth]).is_err(), "{encoding:?}");
    }
}

#[tokio::test]
async fn a_subscriber_that_never_reads_is_dropped_and_the_others_miss_nothing() {
    let hub = Hub::start().await;
    let (user, publisher) = (hub.user().await, hub.broker.bus());
    let login = user.request(&all(), &BusEnv { publish: false }).await.unwrap();
    let mut deaf = BufReader::new(TcpStream::connect(login.url.trim_start_matches("nats://")).await.unwrap());
    let connect = serde_json::json!({"user": login.user, "pass": login.password, "verbose": false});
    deaf.write_all(format!("CONNECT {connect}\r\nSUB muster.> 1\r\nPING\r\n").as_bytes()).await.unwrap();
    let mut lines = deaf.lines();
    while soon(lines.next_line()).await.unwrap().unwrap() != "PONG" {}

    let mut heard = user.tap("muster.live.all.test.x".into()).await.unwrap();
    let text = "x".repeat(100_000);
    for _ in 0..300 {
        publisher.publish("muster.live.all.test.x".into(), &text).await.unwrap();
        assert!(next(&mut heard).await.1.unwrap() == text);
    }

    let mut deaf = lines.into_inner();
    soon(async {
        while deaf.write_all(b"PONG\r\n").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    })
    .await;
}
