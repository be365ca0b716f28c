//! What drew a new epoch, going by the transcript.

use std::fmt;

use jiff::Timestamp;

use super::{Evidence, Trigger};
use crate::hosts::{MarkKind, record_pointer};
use crate::loopx::calls::ReadOutcome;
use crate::model::{Location, Step, Stretch};
use crate::text::clock;

/// Something in a transcript that makes LoopX draw a new epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reset {
    /// `None` when the thread moved to another directory, which is a cause of its own.
    pub trigger: Option<Trigger>,
    pub at: Timestamp,
    pub location: Location,
}

/// The start of a new epoch, just before a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEpoch {
    /// Only a transcript shows what drew it.
    pub reset: Option<Reset>,
}

impl NewEpoch {
    pub fn before(step: &Step<'_>) -> Option<Self> {
        let (ours, theirs) = (step.response.exact_binding()?, step.anchor()?.exact_binding()?);
        let is_new = ours.context_epoch != theirs.context_epoch;
        is_new.then(|| Self { reset: Reset::before(step) })
    }
}

impl Reset {
    /// What reset the epoch since the previous response, if anything can have.
    pub fn before(step: &Step<'_>) -> Option<Self> {
        let stretch = step.since_previous()?;
        let (record, at, trigger) = first_reset(&stretch)?;
        let location = Location { path: stretch.transcript.path.clone(), pointer: record_pointer(record) };
        Some(Self { trigger, at, location })
    }

    pub fn evidence(&self) -> Evidence {
        Evidence::at(self.location.clone(), self.to_string())
    }
}

fn first_reset(stretch: &Stretch<'_>) -> Option<(u64, Timestamp, Option<Trigger>)> {
    let marked =
        |kind, trigger| stretch.marks().iter().find(|it| it.kind == kind).map(|it| (it.record, it.at, trigger));
    let failed_read = stretch.reads().iter().find(|read| read.outcome == ReadOutcome::Failed);
    let failed_read = failed_read.map(|read| (read.record, read.at, Some(Trigger::FailedRead)));
    // An interrupt or a failed read resets only while the response is still unread.
    let interruption = marked(MarkKind::Interrupt, Some(Trigger::Interrupt)).into_iter().chain(failed_read).min();
    let finished = stretch.reads().iter().find(|read| matches!(read.outcome, ReadOutcome::Finished(_)));
    let while_unread = interruption.filter(|(record, ..)| finished.is_none_or(|read| *record < read.record));
    let certain = while_unread.into_iter().chain(marked(MarkKind::Compaction, Some(Trigger::Compaction))).min();
    marked(MarkKind::Moved, None).or(certain).or(marked(MarkKind::Resume, Some(Trigger::Resume))).or(interruption)
}

impl fmt::Display for Reset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.trigger {
            Some(Trigger::Compaction) => "Codex compacted",
            Some(Trigger::Interrupt) => "Codex was interrupted",
            Some(Trigger::FailedRead) => "a context-read failed",
            Some(_) => "the session was resumed",
            None => "the session resumed in another directory",
        };
        write!(f, "{what} at {}", clock(self.at))
    }
}
