//! Gets each message to the model exactly once.
//!
//! A message is *sent* to the harness, then *held* by its conversation, and *delivered* once the model has answered.
//! Only then is it confirmed, so one that met a limit or a missing login comes again with the next launch. By then
//! the conversation holds it, and the model is only asked to take it up.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use muster_harness::adapter::Input;
use muster_protocol::messages::{ModelMessage, Session};

const MAX_ATTACHMENT_BYTES: u64 = muster_protocol::messages::Change::MAX_SHOWN_BYTES + 1;
const TAKE_UP: &str = "[Muster] You were cut off before you could answer the last message above. Take it up now.";

#[derive(Default)]
pub struct Mailbox {
    waiting: BTreeMap<u64, ModelMessage>,
    sent: u64,
    held: u64,
    held_by_earlier_launches: u64,
    delivered: u64,
}

impl Mailbox {
    /// Takes the runner's own note out of a saved session, and gives the adapter its part.
    pub fn resume(saved: Option<Session>) -> (Self, Option<Session>) {
        let Some(Session { id, memo }) = saved else { return (Self::default(), None) };
        let (held, memo) = memo.split_once(' ').unwrap_or_default();
        let mailbox = Self { held_by_earlier_launches: held.parse().unwrap_or_default(), ..Self::default() };
        (mailbox, Some(Session { id, memo: memo.into() }))
    }

    /// The adapter's session with the runner's note, for the hub to save.
    pub fn annotate(&self, session: Session) -> Session {
        Session { memo: format!("{} {}", self.held.max(self.held_by_earlier_launches), session.memo), ..session }
    }

    pub fn receive(&mut self, messages: Vec<ModelMessage>) {
        self.waiting
            .extend(messages.into_iter().filter(|message| message.id > self.held).map(|message| (message.id, message)));
    }

    pub fn has_new(&self) -> bool {
        self.waiting.range(self.sent + 1..).next().is_some()
    }

    pub fn all_delivered(&self) -> bool {
        self.sent <= self.delivered && !self.has_new()
    }

    /// The new messages as one message. A new turn also brings any that an ended one never took.
    pub fn compose(&mut self, new_turn: bool) -> Input {
        let after = if new_turn { self.held } else { self.sent };
        let (known, fresh): (Vec<_>, Vec<_>) = self
            .waiting
            .range(after + 1..)
            .map(|(_, message)| message)
            .partition(|message| message.id <= self.held_by_earlier_launches);
        let texts = fresh
            .iter()
            .flat_map(|message| [Some(message.text.clone()), message.attachment.as_deref().map(attachment)]);
        let texts: Vec<_> = known.first().map(|_| TAKE_UP.to_owned()).into_iter().chain(texts.flatten()).collect();
        self.sent = self.waiting.keys().fold(self.sent, |highest, id| highest.max(*id));
        Input {
            last_message: self.sent,
            text: texts.join("\n\n"),
            images: fresh.iter().flat_map(|message| message.images.clone()).collect(),
        }
    }

    /// A message of the runner's own.
    pub fn aside(&self, text: &str) -> Input {
        Input { last_message: self.held, text: text.into(), images: Vec::new() }
    }

    pub fn hold(&mut self, message: u64) {
        self.held = self.held.max(message);
        self.waiting = self.waiting.split_off(&(self.held + 1));
    }

    /// The model has read what the conversation holds.
    pub fn confirm(&mut self) {
        self.delivered = self.held;
    }

    pub fn delivered(&self) -> u64 {
        self.delivered
    }
}

fn attachment(path: &Path) -> String {
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_ATTACHMENT_BYTES).read_to_end(&mut start));
    let (text, path) = (String::from_utf8_lossy(&start), path.display());
    match read {
        Ok(bytes) if (bytes as u64) < MAX_ATTACHMENT_BYTES => text.into_owned(),
        Ok(_) => format!("{text}\n\n[Muster] That is only the start. Read the rest in {path}."),
        Err(error) => format!("[Muster] {path} belongs here but could not be read: {error}."),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(ids: &[u64]) -> Vec<ModelMessage> {
        ids.iter()
            .map(|&id| ModelMessage { id, text: format!("message {id}"), attachment: None, images: Vec::new() })
            .collect()
    }

    #[test]
    fn repeated_orders_send_nothing_twice() {
        let mut mailbox = Mailbox::default();
        mailbox.receive(messages(&[1, 2]));
        assert_eq!(mailbox.compose(true).text, "message 1\n\nmessage 2");
        mailbox.receive(messages(&[1, 2]));
        assert!(!mailbox.has_new());
        mailbox.receive(messages(&[1, 2, 5]));
        assert_eq!(mailbox.compose(false).text, "message 5");
    }

    #[test]
    fn a_message_that_an_ended_process_never_took_goes_with_the_next() {
        let mut mailbox = Mailbox::default();
        mailbox.receive(messages(&[1]));
        mailbox.compose(true);
        mailbox.receive(messages(&[1, 2]));
        assert_eq!(mailbox.compose(true).text, "message 1\n\nmessage 2");
    }

    #[test]
    fn an_unanswered_message_stays_unconfirmed_and_is_not_repeated() {
        let mut mailbox = Mailbox::default();
        mailbox.receive(messages(&[1]));
        let sent = mailbox.compose(true);
        mailbox.hold(sent.last_message);
        assert_eq!(mailbox.delivered(), 0);

        let session = Session { id: "s".into(), memo: "the adapter's own".into() };
        let (mut mailbox, resumed) = Mailbox::resume(Some(mailbox.annotate(session.clone())));
        assert_eq!(resumed, Some(session));
        mailbox.receive(messages(&[1, 2]));
        assert_eq!(mailbox.compose(true).text, format!("{TAKE_UP}\n\nmessage 2"));
    }

    #[test]
    fn a_long_attachment_gives_its_start_and_its_path() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "x".repeat(1 << 20)).unwrap();
        let text = attachment(file.path());
        assert!(text.len() < 101_000 && text.ends_with(&format!("{}.", file.path().display())));
    }
}
