//! Calls that were never meant to get a delta. They do not stand, and neither end nor hide a cause that does.

use super::Issue;
use crate::hosts::Host;
use crate::model::{Mode, Step};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exemption {
    /// It had no turn id.
    Query,
    OtherHost,
    /// Its transcript is that of a host which gets none.
    NoDeltas,
    /// A script asked for the whole packet of a turn that the agent had got already.
    RawCopy,
}

impl Exemption {
    pub(super) fn of(step: &Step<'_>) -> Option<Self> {
        let response = step.response;
        if response.bound {
            return None;
        }
        let lacks_turn = response.turn_instance_id.is_none()
            && response.invocation().map_or(response.is_stateless(), |flags| !flags.has_turn);
        // If such calls fail and the session has had nothing else, they are its heartbeat.
        if lacks_turn && (response.mode != Mode::Error || step.previous().is_some()) {
            return Some(Self::Query);
        }
        if response.is_stateless() && response.call.as_ref().is_none_or(|call| call.host != Host::Codex) {
            return Some(Self::OtherHost);
        }
        let is_repeat = step.previous()?.turn_instance_id.as_ref() == Some(response.turn_instance_id.as_ref()?);
        (is_repeat && response.mode == Mode::Inline).then_some(Self::RawCopy)
    }

    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Query => "a question, not a turn",
            Self::OtherHost => "not from Codex",
            Self::NoDeltas => "this host gets no deltas",
            Self::RawCopy => "copy for a script",
        }
    }

    pub(super) fn meaning(self) -> &'static str {
        match self {
            Self::Query => "The call had no turn id, so it only asked a question. Deltas are for turns.",
            Self::OtherHost => "No Codex transcript holds this call, so it may be that of a host without deltas.",
            Self::NoDeltas => Issue::HostWithoutDeltas.meaning(),
            Self::RawCopy => "A script asked for the whole packet of a turn that the agent had already been given.",
        }
    }
}
