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

pub use configuration::Configuration;
pub(crate) use configuration::{NAMESPACE, Revision, Saved};
pub use editor::{Change, Editor};
pub(crate) use effect::Effect;
pub use effect::Support;
pub(crate) use error::Error;
pub(crate) use history::{Entry, Status};
pub(crate) use overview::Overview;
pub(crate) use plan::Action;
pub use plan::Plan;
pub(crate) use program::DEFAULT_TIMEOUT;
pub(crate) use proposal::{EffectChange, Proposal};
pub(crate) use receipts::TransactionId;
pub use referee::Referee;
pub(crate) use referee::{Installed, Probe};
pub use spelling::Record;
pub use store::Store;
pub(crate) use transaction::Receipt;
pub use transaction::Step;
pub(crate) use value::{ANTIGRAVITY_KEY, MODE_KEY};
pub use value::{DELTA_KEY, Delta, Generation, Preference, RequestedValue, Switch};
