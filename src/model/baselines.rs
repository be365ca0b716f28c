//! What a second look at a baseline found. The model says where one is needed, and `scan` takes it.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Response, ResponseId, Session, Step};
use crate::loopx::capture::Mode;
use crate::loopx::journal::UnsafeFile;

/// Without both bindings the encoder is asked only about views this small, where size can decide.
const SMALL_VIEW_BYTES: u64 = 8000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baselines {
    /// Of [`Session::next_baseline`].
    pub next: Option<BaselineState>,
    /// Of the view before each response that [needs it](Session::doubtful_responses).
    pub earlier: HashMap<ResponseId, BaselineCheck>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BaselineCheck {
    pub state: BaselineState,
    pub comparison: Option<Comparison>,
}

/// A full view, judged as LoopX judges a baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BaselineState {
    Intact,
    /// It is there and safe, but no digest of it survives.
    NotRecorded,
    /// Outside the copy, or closed to us.
    Unreadable,
    Missing,
    Unsafe(UnsafeFile),
    Changed {
        at: Timestamp,
    },
}

/// What our encoder makes of two views.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// The pointer of an integer too large for JavaScript.
    pub unsafe_integer: Option<String>,
    /// The pointer of a whole float that came, went or changed.
    pub whole_float: Option<String>,
    /// LoopX's codec would have found the delta smaller than the full envelope.
    pub is_smaller: bool,
    /// About what `delivery.json` would have weighed.
    pub delta_bytes: u64,
    pub full_bytes: u64,
    /// Either view has an incomplete work context, which early builds refuse to reuse.
    pub has_unusable_source: bool,
}

/// A full response whose binding gives no reason for that, so that its baseline may.
pub struct Doubtful<'a> {
    pub previous: &'a Response,
    pub response: &'a Response,
    pub is_worth_encoding: bool,
}

impl Session {
    pub fn doubtful_responses(&self) -> impl Iterator<Item = Doubtful<'_>> {
        self.responses.iter().enumerate().filter_map(|(index, response)| {
            if response.mode != Mode::Full || !response.bound {
                return None;
            }
            let previous = self.previous(index)?;
            let is_small = response.full_bytes().is_some_and(|bytes| bytes <= SMALL_VIEW_BYTES);
            let continues = self.bindings(index).is_none_or(|(theirs, ours)| ours.continues(theirs));
            continues.then_some(Doubtful {
                previous,
                response,
                is_worth_encoding: response.binding.is_some() || is_small,
            })
        })
    }
}

impl<'a> Step<'a> {
    pub fn baseline_check(&self) -> Option<&'a BaselineCheck> {
        self.session?.baselines.earlier.get(&self.response.id)
    }
}
