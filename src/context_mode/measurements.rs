//! What a session's replies weighed and what its provider counted: two things, never converted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{DEFAULT_BUDGET, Event, Session, Tokens};
use crate::text::{Size, counted, grouped};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Coverage {
    Complete,
    Partial,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize)]
pub struct Measurements {
    /// `None` for a writer that does not measure: only the current Gestalt does.
    pub replies: Option<Replies>,
    pub provider_tokens: Option<Tokens>,
}

/// Serialized tool results, page fetches included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Replies {
    pub calls: u64,
    pub measured_calls: u64,
    /// Calls that were counted but left no measurement.
    pub missing_calls: u64,
    pub known_bytes: u64,
    /// Only when every call was measured.
    pub total_bytes: Option<u64>,
    pub coverage: Coverage,
    /// Replies above the default budget.
    pub oversized: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    tool: String,
    serialized_visible_bytes: Option<u64>,
    observed_at_ms: Option<f64>,
}

impl Measurements {
    pub fn of(session: &Session, events: &[Event]) -> Self {
        let data = |kind: &str| events.iter().filter(|it| it.kind == kind).map(|it| &*it.data).collect::<Vec<_>>();
        let (replies, samples) = (data("tool_response_measurement"), data("efficiency_usage"));
        let lost_events = session.event_count > events.len() as u64;
        Self {
            replies: (!replies.is_empty() || !samples.is_empty()).then(|| Replies::of(session, &replies)),
            provider_tokens: (!samples.is_empty()).then(|| Tokens::of(&samples, lost_events)),
        }
    }

    /// Its figures for people, each with its name.
    pub fn fields(&self, session: &Session) -> Vec<(&'static str, String)> {
        let mut fields = vec![("replies", self.replies.as_ref().map_or_else(|| unmeasured(session), Replies::summary))];
        match &self.provider_tokens {
            Some(tokens) => fields.extend(tokens.fields()),
            None => fields.push(("tokens", "not recorded".into())),
        }
        fields
    }
}

/// The other writers count the text of replies only, and may credit it to a parallel session.
fn unmeasured(session: &Session) -> String {
    let sum = |field: fn(&super::ToolCalls) -> u64| session.tool_calls.iter().map(field).fold(0, u64::saturating_add);
    match sum(|tool| tool.calls) {
        0 => "no calls recorded".into(),
        calls => {
            let bytes = Size(sum(|tool| tool.bytes_returned));
            format!("{bytes} in {}, by the server's own count", counted(calls as usize, "call"))
        }
    }
}

impl Replies {
    fn of(session: &Session, data: &[&str]) -> Self {
        let replies: Vec<Reply> = data.iter().filter_map(|data| serde_json::from_str(data).ok()).collect();
        // For each tool, the calls that were counted and those that were measured.
        let mut by_tool: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
        for tool in &session.tool_calls {
            by_tool.entry(&tool.tool).or_default().0 = tool.calls;
        }
        for reply in &replies {
            by_tool.entry(&reply.tool).or_default().1 += 1;
        }
        let sizes: Vec<_> =
            replies.iter().filter_map(|it| it.observed_at_ms.and(it.serialized_visible_bytes)).collect();
        let sum = |term: fn(u64, u64) -> u64| by_tool.values().map(|it| term(it.0, it.1)).fold(0, u64::saturating_add);
        let (calls, known_bytes) = (sum(u64::max), sizes.iter().copied().fold(0, u64::saturating_add));
        let is_complete = calls > 0 && sum(u64::abs_diff) == 0 && sizes.len() == data.len();
        Self {
            calls,
            measured_calls: sizes.len() as u64,
            missing_calls: sum(u64::saturating_sub),
            known_bytes,
            total_bytes: is_complete.then_some(known_bytes),
            coverage: if is_complete { Coverage::Complete } else { Coverage::Partial },
            oversized: sizes.iter().filter(|&&bytes| bytes > DEFAULT_BUDGET as u64).count(),
        }
    }

    fn summary(&self) -> String {
        let (bytes, calls) = (grouped(self.known_bytes), counted(self.calls as usize, "call"));
        let weight = match self.total_bytes {
            Some(_) => format!("{bytes} serialized bytes in {calls}, all measured"),
            None => format!("at least {bytes} serialized bytes; {} of {calls} measured", self.measured_calls),
        };
        if self.oversized == 0 { weight } else { format!("{weight}; {} over the default budget", self.oversized) }
    }
}
