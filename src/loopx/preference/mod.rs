//! The `context_delivery` preference in LoopX's machine configuration, and the transaction that changes it.
//!
//! An entry that the installed LoopX does not know stops every agent on the machine. So [`Store`]
//! speaks LoopX's own transaction, and [`Editor`] lets a [`Referee`] judge each write before and after.

mod configuration;
mod editor;
mod effect;
mod error;
mod history;
mod hook_programs;
mod lock;
mod overview;
mod plan;
mod program;
mod proposal;
mod receipts;
mod referee;
mod spelling;
mod store;
mod transaction;
mod value;

pub use configuration::{Configuration, NAMESPACE, Revision, Saved};
pub use editor::{Change, Editor};
pub use effect::{Caller, Effect, Effective, Source, Support};
pub use error::Error;
pub use history::{Entry, Status};
pub use overview::{Alarm, Overview};
pub use plan::{Action, Plan};
pub use program::DEFAULT_PATIENCE;
pub use proposal::{Clearance, Proposal, Shift};
pub use receipts::{Transaction, TransactionId};
pub use referee::{Installed, Probe, Referee};
pub use spelling::Record;
pub use store::Store;
pub use transaction::{Receipt, Step};
pub use value::{ANTIGRAVITY_KEY, DELTA_KEY, Delta, Generation, MODE_KEY, Preference, RequestedValue, Schema, Switch};
