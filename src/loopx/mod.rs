//! What LoopX leaves on disk. Knowledge of its formats stays in here.

pub(crate) mod calls;
pub(crate) mod capture;
pub mod delta;
pub mod journal;
pub mod paste;
pub mod preference;
pub mod reader;
pub mod reference;
pub(crate) mod requirements;
pub mod root;
pub mod turns;
