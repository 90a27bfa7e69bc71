//! Starting, killing and restarting the broker and the hub.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use muster_platform::process::{OsProcess, Process, Signal};
use muster_protocol::Code;

use super::*;

#[tokio::test]
async fn a_command_is_sent_again_under_its_id_when_the_broker_is_killed() {
    let hub = Hub::start().await;
    let mut requests = hub.broker.bus().serve(&["test"]).await.unwrap();
    let user = hub.user().await;
    let mut news = user.subscribe::<String>("muster.live.all.news.x".into()).await.unwrap();
    let (connection, address) = (user.connection(), *hub.broker.acceptor.supervisor.address().borrow());
    let answer = tokio::spawn(async move { user.request(&all(), &once("hi")).await });

    let (first, killed) = (next(&mut requests).await, hub.broker.pid());
    Process::of(killed).unwrap().signal(Signal::KILL).unwrap();
    let second = next(&mut requests).await;
    assert!(first.id.is_some() && first.id == second.id);
    second.route().on(|_: Repeat| Ok(Repeated { text: "late".into(), by: Who::User })).reply().await;
    assert_eq!(soon(answer).await.unwrap().unwrap().text, "late");

    hub.broker.bus().publish("muster.live.all.news.x".into(), &"back").await.unwrap();
    assert_eq!(next(&mut news).await, "back");
    assert!(connection.has_changed().unwrap());
    assert_ne!(hub.broker.pid(), killed);
    assert_eq!(*hub.broker.acceptor.supervisor.address().borrow(), address);
}

#[tokio::test]
async fn a_client_follows_a_new_hub_to_a_new_port() {
    let Hub { broker, paths, _folder, .. } = Hub::start().await;
    let user = Bus::connect(&paths).await.unwrap();
    let (server, address) =
        (Process::of(broker.pid()).unwrap(), broker.acceptor.supervisor.address().borrow().unwrap());
    broker.shutdown().await;
    drop(broker);
    assert!(!server.is_alive());
    soon(user.connection().wait_for(|connected| !connected)).await.unwrap();
    assert_eq!(Bus::connect(&paths).await.unwrap_err().code, Code::Unavailable);
    let unanswered = user.request_within(&all(), &once("hi"), Duration::from_millis(20)).await;
    assert_eq!(unanswered.unwrap_err().code, Code::Unavailable);

    let _squatter = std::net::TcpListener::bind(address).unwrap();
    let answer = tokio::spawn(async move { user.request(&all(), &once("hi")).await });
    let broker = Broker::start(&paths, Runners::new()).await.unwrap();
    serve(&broker).await;
    assert_eq!(Bus::connect(&paths).await.unwrap_err().code, Code::Unavailable, "not open yet");
    broker.open().await.unwrap();
    assert_eq!(soon(answer).await.unwrap().unwrap().text, "hi");

    let server = Process::of(broker.pid()).unwrap();
    drop(broker);
    soon(server.exited()).await;
}

#[tokio::test]
async fn unusable_sockets_get_one_clear_message() {
    let hub = Hub::start().await;
    let second = Paths { data: hub.paths.data.join("second"), ..hub.paths.clone() };
    let refusal = Broker::start(&second, Runners::new()).await.err().unwrap();
    assert!(refusal.message.starts_with("Another hub is using the sockets"), "{refusal}");
    assert_eq!(hub.user().await.who(), &Who::User);
    assert_eq!(fs::metadata(hub.paths.bus_socket()).unwrap().permissions().mode() & 0o777, 0o600);

    let long = Paths { runtime: hub.paths.runtime.join("x".repeat(100)), ..second };
    let refusal = Broker::start(&long, Runners::new()).await.err().unwrap();
    assert!(refusal.message.contains("too long for a socket"), "{refusal}");
    assert_eq!(Bus::connect_or_start(&long, "false".as_ref()).await.unwrap_err(), refusal);
}

#[tokio::test]
async fn a_hub_that_cannot_start_is_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let paths = paths_in(folder.path());
    // `echo hub run` prints its arguments and ends.
    for _ in 0..2 {
        let refusal = Bus::connect_or_start(&paths, "echo".as_ref()).await.unwrap_err();
        assert_eq!(refusal.message, "The hub could not start:\nhub run");
    }
}
