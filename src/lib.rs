//! ctxscope shows what context a coding agent was handed, proves it, and says why it was not smaller.
//!
//! Data flows one way: files → facts → timeline → findings → screen or standard output.
//! `docs/architecture.md` has the map.

pub mod cli;

pub mod config;

pub mod digest;

pub mod fs;

pub mod json;

pub mod text;
