//! What the programs that run agents leave on disk.

pub mod codex;
