//! The terminal UI, and the only user of ratatui and crossterm.
//!
//! A key becomes an action, an action changes a screen's state, and drawing only reads state.
//! Files are read by [jobs], not by the UI thread, but for the pages of a JSON Lines file.

mod app;
mod canvas;
mod chrome;
mod commands;
mod event_loop;
mod export;
mod help;
mod input;
mod jobs;
mod keys;
mod overlay;
mod screen;
mod screens;
mod shared;
mod shell;
mod terminal;
mod terms;
mod theme;
mod widgets;

pub use event_loop::run;
pub use screens::capture::Opening;
pub use shared::{Launch, Start};
