//! What every screen shares, and that needs no toolkit: wording, themes, and Markdown and code taken apart for drawing.

pub mod diff;
pub mod evidence;
pub mod file_tree;
pub mod highlight;
pub mod inbox;
pub mod links;
pub mod machines;
pub mod outline;
pub mod qr;
pub mod shipping;
pub mod standing;
pub mod theme;
pub mod tone;
pub mod words;
