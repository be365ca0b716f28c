//! What every LoopX keeps about goals and their turns. For 2.1.1, which has no deltas, it is all there is.

mod events;
mod goals;
mod journal;
mod store;

pub(crate) use events::{Answer, EVENT_LOG, EventLog, RUN_INDEX, Row, RowKind, TurnRows, Waiver};
pub(crate) use goals::{Goal, goals};
pub(crate) use journal::{Process, TurnStatus, key_in_prompt, key_of_journal};
pub use journal::{TurnJournal, is_turn_journal};
pub(crate) use store::{Closed, GoalState, GoalStore, STORES, StoreVersion, Todo};
