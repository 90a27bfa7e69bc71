//! The HTTP that the fakes need: one request per connection, each on a thread of its own, so that
//! a held answer never delays another.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub(crate) struct HttpRequest {
    pub method: String,
    /// Without the query.
    pub path: String,
    pub query: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// Null when there is no JSON body.
    pub body: Value,
}

impl HttpRequest {
    pub fn parameter(&self, name: &str) -> Option<String> {
        form_urlencoded::parse(self.query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
    }

    /// The items of the page that it asks for.
    pub fn page(&self, items: impl Iterator<Item = Value>, usual_size: usize) -> Value {
        let number = |name| self.parameter(name).and_then(|number| number.parse().ok());
        let size = number("per_page").unwrap_or(usual_size).min(100);
        items.skip((number("page").unwrap_or(1) - 1) * size).take(size).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

pub(crate) trait Handler: Fn(HttpRequest, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static {}
impl<F: Fn(HttpRequest, &mut dyn Write) -> io::Result<()> + Send + Sync + 'static> Handler for F {}

/// Stops listening when dropped.
pub(crate) struct Server(OwnedFd);

impl Server {
    /// Also gives the base URL.
    pub fn on_loopback(handler: impl Handler) -> io::Result<(Self, String)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let url = format!("http://{}", listener.local_addr()?);
        let server = Self(listener.as_fd().try_clone_to_owned()?);
        serve(move || listener.accept().map(|(stream, _)| stream), handler);
        Ok((server, url))
    }

    /// Hands each connection to `relay` as it is. Also gives the base URL.
    pub fn relaying(relay: impl Fn(TcpStream) -> io::Result<()> + Send + Sync + 'static) -> io::Result<(Self, String)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (server, url) =
            (Self(listener.as_fd().try_clone_to_owned()?), format!("http://{}", listener.local_addr()?));
        let relay = Arc::new(relay);
        std::thread::spawn(move || {
            while let Ok((stream, _)) = listener.accept() {
                let relay = relay.clone();
                std::thread::spawn(move || relay(stream));
            }
        });
        Ok((server, url))
    }

    pub fn on_socket(path: &Path, handler: impl Handler) -> io::Result<Self> {
        let listener = UnixListener::bind(path)?;
        let server = Self(listener.as_fd().try_clone_to_owned()?);
        serve(move || listener.accept().map(|(stream, _)| stream), handler);
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // This fails the blocked `accept`. If it could not, one idle thread would be left until the tests end.
        let _ = rustix::net::shutdown(&self.0, rustix::net::Shutdown::Both);
    }
}

fn serve<S: Read + Write + Send + 'static>(accept: impl Fn() -> io::Result<S> + Send + 'static, handler: impl Handler) {
    let handler = Arc::new(handler);
    std::thread::spawn(move || {
        while let Ok(mut stream) = accept() {
            let handler = handler.clone();
            // An error here is a client that hung up, which tests bring about on purpose.
            std::thread::spawn(move || read_request(&mut stream).and_then(|request| handler(request, &mut stream)));
        }
    });
}

fn read_request(stream: impl Read) -> io::Result<HttpRequest> {
    let mut reader = BufReader::new(stream);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let header = |header: &httparse::Header| (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into());
    let mut request = HttpRequest {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: parsed.path.and_then(|path| path.split('?').next()).unwrap_or_default().to_owned(),
        query: parsed.path.and_then(|path| path.split_once('?')).map_or("", |(_, query)| query).to_owned(),
        headers: parsed.headers.iter().map(header).collect(),
        body: Value::Null,
    };
    let mut body = vec![0; request.header("content-length").unwrap_or("0").parse().map_err(io::Error::other)?];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(request)
}

pub(crate) struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
}

impl Response {
    pub fn new(status: u16, content_type: &str, body: Vec<u8>) -> Self {
        Self { status, headers: String::new(), body }.header("content-type", content_type)
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, "application/json", body.to_string().into())
    }

    pub fn header(self, name: &str, value: impl Display) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    pub fn send(self, out: &mut dyn Write) -> io::Result<()> {
        let length = self.body.len();
        let Self { status, headers, body } = self.header("content-length", length).header("connection", "close");
        out.write_all(&[format!("HTTP/1.1 {status} Scripted\r\n{headers}\r\n").into_bytes(), body].concat())
    }
}

/// Begins a stream of server-sent events, which ends when the connection closes.
/// Each line of `headers` ends in CRLF.
pub(crate) fn begin_events(out: &mut dyn Write, headers: &str) -> io::Result<()> {
    write!(out, "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n{headers}connection: close\r\n\r\n")
}
