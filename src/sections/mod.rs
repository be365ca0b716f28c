//! LifeOS-style installs: skills with a `Context.json` manifest, and the system sources.
//!
//! Their loaders keep no log, so everything here is what a load *would* deliver now. The rules,
//! odd ones included, are those of `ContextLoad` and `SystemContext`, not CommonMark's.

mod check;
mod discovery;
mod fault;
mod install;
mod load;
mod manifest;
mod markdown;
mod skill;
mod system;

pub(crate) use check::Finding;
pub(crate) use discovery::{Found, Page, Scope, parse_offset};
pub(crate) use fault::{Code, Fault};
pub use install::Install;
pub(crate) use load::Block;
pub(crate) use manifest::{Manifest, Section};
pub(crate) use markdown::{Extract, LineHit};
pub(crate) use skill::{SectionHit, Skill};
pub(crate) use system::Source;
