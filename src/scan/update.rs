//! What one look at the files found.

use std::sync::Arc;

use itertools::Itertools;

use crate::loopx::journal::SessionDirectory;
use crate::model::{Model, Response, SessionKey};

#[derive(Clone, Debug)]
pub struct Update {
    pub model: Arc<Model>,
    /// Responses that are new or different, oldest first.
    pub changed: Vec<Arc<Response>>,
    pub journals: Vec<JournalChange>,
}

/// A session's directory, as it was and as it is.
#[derive(Clone, Debug)]
pub struct JournalChange {
    pub session: SessionKey,
    pub before: Option<Arc<SessionDirectory>>,
    pub after: Option<Arc<SessionDirectory>>,
}

/// An [`Update`] whose changes have not been sorted out, as a first load has no use for them.
pub(super) struct Settled {
    pub model: Arc<Model>,
    /// As each join made them, so a response may be here in several states.
    pub changed: Vec<Arc<Response>>,
    pub journals: Vec<JournalChange>,
}

impl From<Settled> for Update {
    fn from(Settled { model, changed, journals }: Settled) -> Self {
        let latest = changed.into_iter().rev().unique_by(|response| response.id.clone());
        let mut changed: Vec<_> = latest.filter(|response| model.shows(response)).collect();
        changed.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
        Self { model, changed, journals }
    }
}
