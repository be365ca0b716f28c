//! Codex's two ways of counting tokens: a record for each response, and before that a running total.

use serde::{Deserialize, Serialize};

use crate::hosts::{Occupancy, Tokens};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    input_tokens: Option<u64>,
    cached_input_tokens: u64,
    output_tokens: Option<u64>,
    reasoning_output_tokens: u64,
    total_tokens: u64,
}

/// The payload of a `token_usage_record`.
#[derive(Deserialize)]
pub struct UsageRecord {
    pub thread_id: Option<String>,
    pub response_id: Option<String>,
    pub usage: Option<Usage>,
}

/// The payload of a `token_count` event.
#[derive(Deserialize)]
pub struct TokenCount {
    pub info: Option<RunningTotal>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RunningTotal {
    pub total_token_usage: Usage,
    last_token_usage: Usage,
    model_context_window: Option<u64>,
}

impl Usage {
    pub fn missing_count(self) -> Option<&'static str> {
        match (self.input_tokens, self.output_tokens) {
            (None, _) => Some("input_tokens"),
            (_, None) => Some("output_tokens"),
            _ => None,
        }
    }

    pub fn tokens(self) -> Tokens {
        Tokens {
            input: self.input_tokens.unwrap_or(0),
            cached_input: self.cached_input_tokens,
            output: self.output_tokens.unwrap_or(0),
            reasoning_output: self.reasoning_output_tokens,
        }
    }
}

impl RunningTotal {
    /// What was spent since the total was `previous`. It restarts after an overflow and, in old versions, a resume.
    pub fn growth(&self, previous: Option<Usage>) -> Tokens {
        let (total, last) = (self.total_token_usage, self.last_token_usage);
        match previous {
            Some(previous) if previous == total => Tokens::default(),
            Some(previous) if total.input_tokens >= previous.input_tokens && total != last => {
                total.tokens().zip(previous.tokens(), u64::saturating_sub)
            }
            _ => last.tokens(),
        }
    }

    pub fn occupancy(&self) -> Occupancy {
        Occupancy { tokens: self.last_token_usage.total_tokens, window: self.model_context_window }
    }
}
