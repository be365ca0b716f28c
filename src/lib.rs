//! ctxscope shows what context a coding agent was handed, proves it, and says why it was not smaller.
//!
//! Data flows one way: files → facts → model → findings → view → screen or standard output.
//! `docs/architecture.md` has the map.

pub mod cli;
pub mod config;
pub mod context_mode;
pub mod demo;
pub mod diagnose;
pub mod digest;
pub mod fs;
pub mod history;
pub mod home;
pub mod hosts;
pub mod json;
mod lines;
pub mod live;
pub mod loopx;
pub mod model;
mod report;
pub mod scan;
pub mod sections;
mod shell;
mod sqlite;
pub mod text;
mod ui;
pub mod view;
