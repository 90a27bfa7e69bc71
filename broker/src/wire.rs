//! How values become payloads: MessagePack between Muster's own processes, JSON for anyone else.

use async_nats::{HeaderMap, Message};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Code, Refusal};

/// The broker's limit on a message, headers included.
pub const MAX_PAYLOAD: usize = 2 * 1024 * 1024;
/// What is left for the body once there is room for our headers.
pub const MAX_BODY: usize = MAX_PAYLOAD - 512;
const MAX_NESTING: usize = 64;

pub(crate) const ID_HEADER: &str = "Nats-Msg-Id";
/// Milliseconds since 1970, after which a command is not carried out.
pub(crate) const DEADLINE_HEADER: &str = "Muster-Deadline";
const TYPE_HEADER: &str = "Content-Type";
const MESSAGEPACK: &str = "application/msgpack";
/// A MessagePack map whose only key is `error`.
const REFUSAL_START: &[u8] = b"\x81\xa5error";
/// A MessagePack map of three whose first key is `next`.
const PAGE_START: &[u8] = b"\x83\xa4next";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    MessagePack,
    Json,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Refused {
    pub error: Refusal,
}

impl Encoding {
    pub fn of(message: &Message) -> Self {
        match header(message, TYPE_HEADER) {
            Some(media_type) if media_type.eq_ignore_ascii_case(MESSAGEPACK) => Self::MessagePack,
            _ => Self::Json,
        }
    }

    pub fn headers(self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if self == Self::MessagePack {
            headers.insert(TYPE_HEADER, MESSAGEPACK);
        }
        headers
    }

    /// Refuses a value that would not fit a message.
    pub fn encode<T: Serialize>(self, value: &T) -> Result<Vec<u8>, Refusal> {
        let encoded = match self {
            Self::MessagePack => rmp_serde::to_vec_named(value).map_err(|error| error.to_string()),
            Self::Json => serde_json::to_vec(value).map_err(|error| error.to_string()),
        };
        let body =
            encoded.map_err(|why| Refusal::new(Code::Invalid, format!("The message cannot be encoded: {why}."), ""))?;
        if body.len() > MAX_BODY {
            let message = format!("The message takes {} bytes, and the bus carries at most {MAX_BODY}.", body.len());
            return Err(Refusal::new(Code::TooLarge, message, "Send less, or ask for a smaller part."));
        }
        Ok(body)
    }

    /// An empty body counts as `{}`.
    pub fn decode<T: DeserializeOwned>(self, body: &[u8]) -> Result<T, String> {
        match self {
            _ if body.trim_ascii().is_empty() => serde_json::from_str("{}").map_err(|error| error.to_string()),
            // serde_json's own limit does not hold in a field that it skips.
            Self::Json if is_too_deep(body) => Err(too_deep()),
            Self::Json => serde_json::from_slice(body).map_err(|error| error.to_string()),
            Self::MessagePack => {
                let mut reader = rmp_serde::Deserializer::from_read_ref(body);
                reader.set_max_depth(MAX_NESTING + 1);
                T::deserialize(&mut reader).map_err(|error| match error {
                    rmp_serde::decode::Error::DepthLimitExceeded => too_deep(),
                    error => error.to_string(),
                })
            }
        }
    }

    pub fn encode_answer<T: Serialize>(self, answer: &Result<T, Refusal>) -> Vec<u8> {
        let refuse = |error| self.encode(&Refused { error });
        let encoded = match answer {
            Ok(value) => self.encode(value),
            Err(refusal) => refuse(refusal.clone()),
        };
        encoded.or_else(refuse).expect("our own refusals are short text")
    }
}

fn too_deep() -> String {
    format!("it is nested more than {MAX_NESTING} deep")
}

fn is_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, json.iter());
    while let Some(byte) = bytes.next().filter(|_| depth <= MAX_NESTING) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    depth > MAX_NESTING
}

/// Reads the answer to a request that was sent as MessagePack.
pub(crate) fn decode_answer<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    let answer = if body.starts_with(REFUSAL_START) {
        Encoding::MessagePack.decode(body).map(|Refused { error }| Err(error))
    } else {
        Encoding::MessagePack.decode(body).map(Ok)
    };
    answer.map_err(|why| {
        let hint = "The hub may be of another version. Run `muster hub stop` and try again.";
        Refusal::new(Code::Failed, format!("The hub's answer cannot be read: {why:.300}."), hint)
    })?
}

/// The `next` of an answer that is a page.
pub(crate) fn next_page(body: &[u8]) -> Result<Option<u64>, Refusal> {
    match body.strip_prefix(PAGE_START) {
        Some(rest) => decode_answer(rest),
        // Only a refusal is no page.
        None => decode_answer(body),
    }
}

/// A payload whose headers are lost, as JSON. No MessagePack map or array is also valid JSON.
pub fn to_json(payload: &[u8]) -> Result<serde_json::Value, Refusal> {
    Encoding::Json.decode(payload).or_else(|_| {
        let is_map_or_array = matches!(payload.first(), Some(0x80..=0x9f | 0xdc..=0xdf));
        let value = is_map_or_array.then(|| Encoding::MessagePack.decode(payload).ok()).flatten();
        value.ok_or_else(|| {
            Refusal::new(Code::Invalid, "This is neither JSON nor MessagePack.", "Give one whole payload from the bus.")
        })
    })
}

/// People type header names in any case.
pub(crate) fn header<'a>(message: &'a Message, name: &str) -> Option<&'a str> {
    let (_, values) = message.headers.as_ref()?.iter().find(|(key, _)| name.eq_ignore_ascii_case(key.as_ref()))?;
    values.first().map(|value| value.as_str().trim())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{Encoding, to_json};
    use crate::TaskKey;
    use crate::messages::Task;

    #[test]
    fn messagepack_leaves_out_what_is_unset_and_json_does_not() {
        let task = Task { key: TaskKey(7), branch: Some("muster/t-7".into()), attempts: 2, ..Task::default() };
        let [packed, text] = [Encoding::MessagePack, Encoding::Json].map(|encoding| {
            let body = encoding.encode(&task).unwrap();
            assert_eq!(encoding.decode::<Task>(&body).unwrap(), task);
            to_json(&body).unwrap()
        });
        assert_eq!([&packed["column"], &packed["branch"]], ["backlog", "muster/t-7"]);
        assert_eq!([packed.get("review"), packed.get("after")], [None, None]);
        assert_eq!([text.get("review"), text.get("after")], [Some(&Value::Null), Some(&json!([]))]);
    }
}
