//! An invitation as one word: where the hub is, its certificate, and a login that works once.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use muster_bus::tls::HubAddress;
use muster_protocol::{Code, MachineId, Refusal};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "muster1_";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub name: MachineId,
    pub password: String,
    pub hub: HubAddress,
}

impl Token {
    pub fn encode(&self) -> String {
        let mut bytes = rmp_serde::to_vec(self).expect("a token is plain data");
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }

    /// A terminal or a mail may have broken it into lines, or put quotes around it.
    pub fn decode(typed: &str) -> Result<Self, Refusal> {
        let word: String = typed.split_whitespace().collect();
        let read = || {
            let bytes =
                BASE64_URL_SAFE_NO_PAD.decode(word.trim_matches(['"', '\'', '`']).strip_prefix(PREFIX)?).ok()?;
            let (body, checksum) = bytes.split_last_chunk()?;
            (crc32fast::hash(body).to_be_bytes() == *checksum).then(|| rmp_serde::from_slice(body).ok())?
        };
        let hint = format!("Copy all of what `muster machine invite` printed, from {PREFIX} on.");
        read().ok_or_else(|| Refusal::new(Code::Invalid, "That is not a whole token.", hint))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_line_breaks_and_quotes_but_not_a_cut_or_a_wrong_letter() {
        let hub = HubAddress { hosts: vec!["hub:7422".into()], certificate: vec![7; 250] };
        let token = Token { name: "box".parse().unwrap(), password: "secret".into(), hub };
        let text = token.encode();
        let (start, end) = text.split_at(80);
        assert!(Token::decode(&format!(" \"{start}\r\n  {end}\"\n")) == Ok(token));
        for wrong in [start, end, "", &format!("{start}AAAA{}", &end[4..])] {
            assert_eq!(Token::decode(wrong).err().map(|refusal| refusal.code), Some(Code::Invalid));
        }
    }
}
