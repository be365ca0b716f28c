//! What every LoopX keeps about goals and their turns. For 2.1.1, which has no deltas, it is all there is.

mod events;
mod goals;
mod journal;
mod store;

pub use events::{Answer, EVENT_LOG, EventLog, RUN_INDEX, Row, RowKind, TurnRows};
pub use goals::{Goal, goals};
pub use journal::{Process, TurnJournal, TurnStatus, is_turn_journal, key_in_prompt, key_of_journal};
pub use store::{Closed, GoalState, GoalStore, Requirement, STORES, StoreVersion, Todo};
