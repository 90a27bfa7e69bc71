//! What the user has added to a message that is not sent yet.

use std::path::PathBuf;

use crate::foreign::*;

pub type PastedImages = Signal<Vec<Pasted>>;

#[derive(Clone)]
pub struct Pasted {
    pub path: PathBuf,
    pub data_url: String,
}
