//! Looks into the page through WebKit's inspector server, which debug builds allow. Input never goes this way.

use std::net::TcpStream;

use muster_kit::{DEADLINE, Value, json};
use tungstenite::{Message, WebSocket};

pub struct Inspector {
    socket: WebSocket<TcpStream>,
    target: Value,
    sent: u64,
}

impl Inspector {
    /// `None` until the page exists.
    pub fn connect(address: &str) -> Option<Self> {
        let mut listing = TcpStream::connect(address).ok()?;
        std::io::Write::write_all(&mut listing, b"GET / HTTP/1.0\r\n\r\n").ok()?;
        let listing = std::io::read_to_string(listing).ok()?;
        let path = listing.split(['\'', '"']).find(|part| part.starts_with("/socket/"))?;
        let stream = TcpStream::connect(address).ok()?;
        stream.set_read_timeout(Some(DEADLINE)).ok()?;
        stream.set_nodelay(true).ok()?;
        let (socket, _) = tungstenite::client(format!("ws://{address}{path}"), stream).ok()?;
        let mut inspector = Self { socket, target: Value::Null, sent: 0 };
        while inspector.target.is_null() {
            inspector.receive();
        }
        Some(inspector)
    }

    /// Waits for no answer, since the expression may end the window before one is sent.
    pub fn start(&mut self, expression: &str) {
        self.sent += 1;
        let parameters = json!({"expression": expression, "returnByValue": true});
        let inner = json!({"id": self.sent, "method": "Runtime.evaluate", "params": parameters});
        let parameters = json!({"targetId": self.target, "message": inner.to_string()});
        let outer = json!({"id": self.sent, "method": "Target.sendMessageToTarget", "params": parameters});
        self.socket.send(Message::text(outer.to_string())).expect("a living window");
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.start(expression);
        loop {
            let message = self.receive();
            assert!(message["error"].is_null(), "{message}");
            let Some(answer) = message["params"]["message"].as_str() else { continue };
            let answer: Value = serde_json::from_str(answer).expect("JSON from the page");
            if answer["id"] == self.sent {
                assert_ne!(answer["result"]["wasThrown"], true, "{expression} threw: {answer}");
                return answer["result"]["result"]["value"].clone();
            }
        }
    }

    fn receive(&mut self) -> Value {
        let message = self.socket.read().expect("a window that answers");
        let message: Value = serde_json::from_slice(&message.into_data()).expect("JSON from the inspector");
        if message["method"] == "Target.targetCreated" && message["params"]["targetInfo"]["type"] == "page" {
            self.target = message["params"]["targetInfo"]["targetId"].clone();
        }
        message
    }
}
