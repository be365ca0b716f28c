//! What a rollout says, one record at a time.

use std::iter::Sum;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Output;
use super::lines::LINE_LIMIT;
use crate::text::Size;

#[derive(Debug)]
pub struct Record {
    /// From 0, not counting blank lines: the first token of a pointer into the rollout.
    pub index: u64,
    /// From 1.
    pub line: u64,
    /// A record with no time of its own has that of the one before.
    pub at: Timestamp,
    pub event: Event,
}

#[derive(Debug)]
pub enum Event {
    Meta(Meta),
    TurnStarted,
    /// The directory of a turn. It is repeated after a compaction.
    Workspace(String),
    TurnAborted,
    /// Settings were applied between two turns, as a resume does. Some versions leave no such trace.
    Resumed,
    Compacted,
    Output(Box<Output>),
    /// What one response cost. Count each id once.
    Usage {
        response_id: Option<String>,
        tokens: Tokens,
    },
    /// Codex's running figures. The total misses server-side compaction and includes a fork's parent.
    Running {
        total: Tokens,
        occupied: u64,
        window: Option<u64>,
    },
    Broken(Flaw),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("is not a whole JSON record")]
    Invalid,
    #[error("is longer than the limit of {}", Size(LINE_LIMIT as u64).binary())]
    TooLong,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Meta {
    pub id: Option<String>,
    pub cwd: Option<String>,
    pub cli_version: Option<String>,
    pub forked_from_id: Option<String>,
}

/// The provider's counts. Cached input is part of input, and reasoning is part of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    #[serde(alias = "input_tokens")]
    pub input: u64,
    #[serde(alias = "cached_input_tokens")]
    pub cached_input: u64,
    #[serde(alias = "output_tokens")]
    pub output: u64,
    #[serde(alias = "reasoning_output_tokens")]
    pub reasoning_output: u64,
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            input: sum.input.saturating_add(part.input),
            cached_input: sum.cached_input.saturating_add(part.cached_input),
            output: sum.output.saturating_add(part.output),
            reasoning_output: sum.reasoning_output.saturating_add(part.reasoning_output),
        })
    }
}

/// The payload of the record on `line`.
pub(super) fn payload<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, Flaw> {
    #[derive(Deserialize)]
    struct Line<T> {
        payload: T,
    }
    parse(line).map(|line: Line<T>| line.payload)
}

pub(super) fn parse<'a, T: Deserialize<'a>>(line: &'a [u8]) -> Result<T, Flaw> {
    // Checked once here, so that serde need not check every key and string.
    serde_json::from_str(str::from_utf8(line).map_err(|_| Flaw::Invalid)?).map_err(|_| Flaw::Invalid)
}

impl Event {
    pub(super) fn workspace(line: &[u8]) -> Result<Option<Self>, Flaw> {
        #[derive(Deserialize)]
        struct Context {
            cwd: Option<String>,
        }
        Ok(payload::<Context>(line)?.cwd.map(Self::Workspace))
    }

    pub(super) fn usage(line: &[u8]) -> Result<Option<Self>, Flaw> {
        #[derive(Deserialize)]
        struct Usage {
            response_id: Option<String>,
            usage: Option<Tokens>,
        }
        let Usage { response_id, usage } = payload(line)?;
        Ok(usage.map(|tokens| Self::Usage { response_id, tokens }))
    }

    pub(super) fn running(line: &[u8]) -> Result<Option<Self>, Flaw> {
        #[derive(Deserialize)]
        struct Count {
            info: Option<Info>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Info {
            total_token_usage: Tokens,
            last_token_usage: Last,
            model_context_window: Option<u64>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Last {
            total_tokens: u64,
        }
        Ok(payload::<Count>(line)?.info.map(|info| Self::Running {
            total: info.total_token_usage,
            occupied: info.last_token_usage.total_tokens,
            window: info.model_context_window,
        }))
    }
}
