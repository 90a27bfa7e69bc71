//! Text from agents and files, drawn as text: Markdown, highlighted code and diffs.
//!
//! Everything here builds elements and text nodes. No string is ever handed to the page as HTML.

mod code;
mod diff;
mod image;
mod markdown;

pub use code::{CodeBlock, FileText};
pub use diff::{DiffStat, DiffView, LayoutButton, MarkLetter, height_of};
pub use markdown::{Markdown, PathLink, WebLink};
