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

pub use check::Finding;
pub use discovery::{Discovered, Found, Page, Scope, parse_offset};
pub use fault::{Code, Fault};
pub use install::Install;
pub use load::{Block, Load};
pub use manifest::{Manifest, Section};
pub use markdown::{Extract, LineHit};
pub use skill::{SectionHit, Skill};
pub use system::{Source, SourceHits};
