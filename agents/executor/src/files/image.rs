//! An image of a source, before or after its change.

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_protocol::messages::ReadImage;
use muster_protocol::{Code, Page, Refusal};

use super::guards::{self, Found, git_failure};
use super::source::Source;
use crate::git::secrets::is_secret_file;

const MAX_IMAGE_BYTES: u64 = 8_000_000;
const PIECE_BYTES: usize = 350_000;

impl Source {
    pub fn read_image(&self, ReadImage { path, before, from, .. }: &ReadImage) -> Result<Page<String>, Refusal> {
        let path = guards::clean_path(path)?;
        let is_shown = !is_secret_file(&path) && self.skipped(&path, false).is_none();
        let media_type = ReadImage::media_type(&path).filter(|_| is_shown).ok_or_else(|| {
            Refusal::new(Code::Invalid, format!("{path} is not an image that Muster shows."), "Open it in your editor.")
        })?;
        let found = match self.against.filter(|_| *before) {
            Some(tree) => self.find_in_tree(tree, &path, MAX_IMAGE_BYTES).map_err(git_failure)?,
            None => self.find_within(&path, MAX_IMAGE_BYTES)?,
        };
        let address = match found {
            Found::File(bytes) => format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes)),
            Found::Withheld(withheld) => return Err(Refusal::new(Code::Forbidden, withheld.message, "")),
            Found::Folder(_) | Found::Nothing => return Err(guards::not_found(&path)),
        };
        guards::page(address.as_bytes().chunks(PIECE_BYTES), *from, |piece| Ok(String::from_utf8_lossy(piece).into()))
    }
}
