//! How values become payloads: MessagePack between Muster's own processes, JSON for anyone else.

use async_nats::{HeaderMap, Message};
use muster_protocol::{Code, Refusal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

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
/// `refused` on an answer that is a refusal.
const STATUS_HEADER: &str = "Muster-Status";
const REFUSED: &str = "refused";
/// The `next` of an answer that is a page.
const NEXT_HEADER: &str = "Muster-Next";

/// An encoded answer, with what its headers say of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    #[serde(with = "serde_bytes")]
    body: Vec<u8>,
    is_refusal: bool,
    pub(crate) next: Option<u64>,
}

impl Answer {
    pub fn size(&self) -> usize {
        self.body.len()
    }

    pub(crate) fn into_parts(self, encoding: Encoding) -> (HeaderMap, Vec<u8>) {
        let mut headers = encoding.headers();
        if self.is_refusal {
            headers.insert(STATUS_HEADER, REFUSED);
        } else if let Some(next) = self.next {
            headers.insert(NEXT_HEADER, next.to_string());
        }
        (headers, self.body)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    MessagePack,
    Json,
}

#[derive(Serialize, Deserialize)]
pub struct Refused {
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

            Self::Json => serde_json::from_slice(body).map_err(|error| error.to_string()),
            Self::MessagePack => {
                let mut reader = rmp_serde::Deserializer::from_read_ref(body);
                reader.set_max_depth(MAX_NESTING + 1);
                T::deserialize(&mut reader).map_err(|error| match error {
                    rmp_serde::decode::Error::DepthLimitExceeded => {
                        format!("it is nested more than {MAX_NESTING} deep")
                    }
                    error => error.to_string(),
                })
            }
        }
    }

    /// An answer that is too large for the bus becomes a refusal.
    pub fn answer<T: Serialize>(self, answer: Result<T, Refusal>) -> Answer {
        match answer.and_then(|value| self.encode(&value)) {
            Ok(body) => Answer { body, is_refusal: false, next: None },
            Err(refusal) => self.refusal(refusal),
        }
    }

    pub fn refusal(self, error: Refusal) -> Answer {
        match self.encode(&Refused { error }) {
            Ok(body) => Answer { body, is_refusal: true, next: None },
            Err(too_large) => self.refusal(too_large),
        }
    }
}

/// Reads the answer to a request that was sent as MessagePack.
pub(crate) fn decode_answer<T: DeserializeOwned>(message: &Message) -> Result<T, Refusal> {
    let body = &message.payload;
    let answer = if header(message, STATUS_HEADER) == Some(REFUSED) {
        Encoding::MessagePack.decode(body).map(|Refused { error }| Err(error))
    } else {
        Encoding::MessagePack.decode(body).map(Ok)
    };
    answer.map_err(|why| {
        let hint = "The hub may be of another version. Run `muster hub stop` and try again.";
        Refusal::new(Code::Failed, format!("The hub's answer cannot be read: {why:.300}."), hint)
    })?
}

pub(crate) fn next_page(answer: &Message) -> Option<u64> {
    header(answer, NEXT_HEADER)?.parse().ok()
}

/// For `muster bus decode`, which is piped a payload without its headers. No MessagePack map or array is also valid JSON.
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
    use muster_protocol::TaskKey;
    use muster_protocol::messages::Task;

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
