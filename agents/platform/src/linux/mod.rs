//! Processes by `/proc` and pidfds, the sandbox by bubblewrap, and glibc's allocator.

pub mod descriptors;
pub mod memory;
pub mod process;
pub mod sandbox;
