//! What every LoopX keeps about goals and their turns. For 2.1.1, which has no deltas, it is all there is.

mod events;
mod goals;
mod journal;

pub use events::{EVENT_LOG, EventLog, Receipt};
pub use goals::{Goal, goals};
pub use journal::{TurnJournal, is_turn_journal};
