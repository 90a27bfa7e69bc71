//! An image of a source, before or after its change.

use base64::prelude::{BASE64_STANDARD, Engine};
use muster_protocol::messages::ReadImage;
use muster_protocol::{Code, Page, Refusal};

use super::guards::{self, Found, git_failure};
use super::source::Source;
use crate::git::secrets::is_secret_file;

const MAX_IMAGE_BYTES: u64 = 8_000_000;
/// A multiple of 3, so that the pieces join in base64.
const PIECE_BYTES: usize = 1_200_000;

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
        let bytes = match found {
            Found::File(bytes) => bytes,
            Found::Withheld(withheld) => return Err(Refusal::new(Code::Forbidden, withheld.message, "")),
            Found::Folder(_) | Found::Nothing => return Err(guards::not_found(&path)),
        };
        let mut pieces = bytes.chunks(PIECE_BYTES).skip(*from as usize);
        let start = if *from == 0 { format!("data:{media_type};base64,") } else { String::new() };
        let piece = start + &BASE64_STANDARD.encode(pieces.next().unwrap_or_default());
        Ok(Page { items: vec![piece], next: pieces.next().map(|_| from + 1), seq: 0 })
    }
}
