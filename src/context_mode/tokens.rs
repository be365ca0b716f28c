//! Provider token counters, added up as Gestalt adds them. Every total is a lower bound.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Coverage;
use crate::text::{counted, grouped};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Root,
    Child,
    Unknown,
}

/// Cache counters are part of the input, and reasoning is part of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Counter {
    Input,
    CacheRead,
    CacheCreation,
    Output,
    Reasoning,
}

const COUNTERS: [(Counter, &str); 5] = [
    (Counter::Input, "inputTokens"),
    (Counter::CacheRead, "cacheReadTokens"),
    (Counter::CacheCreation, "cacheCreationTokens"),
    (Counter::Output, "outputTokens"),
    (Counter::Reasoning, "reasoningTokens"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    Malformed,
    Repeated,
    MissingTimestamp,
    ChangedRoleOrScope,
    InvalidCounter,
    ReasoningExceedsOutput,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tokens {
    /// A counter that was never reported is absent, not zero.
    pub at_least: BTreeMap<Role, BTreeMap<Counter, u64>>,
    /// The counters that some sample left out, in a way that later ones did not make good.
    pub gaps: BTreeMap<Role, BTreeSet<Counter>>,
    pub coverage: Coverage,
    pub samples: usize,
    pub rejected: BTreeMap<Rejection, usize>,
    pub counter_resets: usize,
    /// The session counted more events than it still holds.
    pub lost_events: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    SourceCumulative,
    TurnDelta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Sample {
    capture_id: String,
    source_id: String,
    role: Role,
    scope: Scope,
    observed_at_ms: Option<f64>,
    counters: serde_json::Map<String, Value>,
}

/// What one transcript has reported so far.
struct SourceState {
    role: Role,
    scope: Scope,
    captures: HashSet<String>,
    last: BTreeMap<Counter, u64>,
    /// Left out of the latest sample.
    pending: BTreeSet<Counter>,
}

impl Sample {
    fn values(&self) -> Result<BTreeMap<Counter, u64>, Rejection> {
        let mut values = BTreeMap::new();
        for (counter, key) in COUNTERS {
            let Some(value) = self.counters.get(key).filter(|value| !value.is_null()) else { continue };
            let whole = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0);
            values.insert(counter, whole.ok_or(Rejection::InvalidCounter)? as u64);
        }
        match values.get(&Counter::Reasoning).zip(values.get(&Counter::Output)) {
            Some((reasoning, output)) if reasoning > output => Err(Rejection::ReasoningExceedsOutput),
            _ => Ok(values),
        }
    }
}

impl Tokens {
    pub(super) fn of(data: &[&str], lost_events: bool) -> Self {
        let mut tokens = Self { samples: data.len(), lost_events, ..Self::default() };
        let time = |sample: &Option<Sample>| sample.as_ref().and_then(|it| it.observed_at_ms).unwrap_or(f64::INFINITY);
        let samples = data.iter().map(|data| serde_json::from_str(data).ok());
        let mut sources = HashMap::default();
        for sample in samples.sorted_by(|one, other| time(one).total_cmp(&time(other))) {
            if let Err(why) = sample.ok_or(Rejection::Malformed).and_then(|it| tokens.take(it, &mut sources)) {
                *tokens.rejected.entry(why).or_default() += 1;
            }
        }
        for source in sources.into_values().filter(|source| !source.pending.is_empty()) {
            tokens.gaps.entry(source.role).or_default().extend(source.pending);
        }
        tokens.coverage = if tokens.doubts().is_empty() { Coverage::Complete } else { Coverage::Partial };
        tokens
    }

    fn take(&mut self, sample: Sample, sources: &mut HashMap<String, SourceState>) -> Result<(), Rejection> {
        let known = sources.get(&sample.source_id);
        if known.is_some_and(|known| known.captures.contains(&sample.capture_id)) {
            return Err(Rejection::Repeated);
        }
        sample.observed_at_ms.ok_or(Rejection::MissingTimestamp)?;
        if known.is_some_and(|known| (known.role, known.scope) != (sample.role, sample.scope)) {
            return Err(Rejection::ChangedRoleOrScope);
        }
        let values = sample.values()?;
        let source = sources.entry(sample.source_id).or_insert_with(|| SourceState {
            role: sample.role,
            scope: sample.scope,
            captures: HashSet::default(),
            last: BTreeMap::new(),
            pending: BTreeSet::new(),
        });
        source.captures.insert(sample.capture_id);
        for (counter, _) in COUNTERS {
            self.count(source, counter, values.get(&counter).copied());
        }
        Ok(())
    }

    fn count(&mut self, source: &mut SourceState, counter: Counter, value: Option<u64>) {
        let Some(value) = value else {
            source.pending.insert(counter);
            return;
        };
        let is_cumulative = source.scope == Scope::SourceCumulative;
        let last = if is_cumulative { source.last.insert(counter, value).unwrap_or(0) } else { 0 };
        let was_reset = value < last;
        self.counter_resets += usize::from(was_reset);
        // Only a running total that was not reset makes up for the samples that left it out.
        if source.pending.remove(&counter) && (was_reset || !is_cumulative) {
            self.gaps.entry(source.role).or_default().insert(counter);
        }
        let total = self.at_least.entry(source.role).or_default().entry(counter).or_default();
        *total = total.saturating_add(if was_reset { value } else { value - last });
    }

    /// Why the coverage is not complete.
    fn doubts(&self) -> Vec<String> {
        let gaps = self.gaps.values().flatten().sorted().dedup().join(", ");
        let rejected: usize = self.rejected.iter().filter(|(why, _)| **why != Rejection::Repeated).map(|it| it.1).sum();
        let doubts = [
            (!self.at_least.contains_key(&Role::Root), "no root source".to_owned()),
            (self.at_least.contains_key(&Role::Unknown), "a source's role is unknown".to_owned()),
            (!gaps.is_empty(), format!("gaps in {gaps}")),
            (rejected > 0, format!("{} rejected", counted(rejected, "sample"))),
            (self.lost_events, "events were evicted".to_owned()),
        ];
        doubts.into_iter().filter_map(|(holds, doubt)| holds.then_some(doubt)).collect()
    }

    pub(super) fn fields(&self) -> Vec<(&'static str, String)> {
        let of_role = |(role, totals): (&Role, &BTreeMap<Counter, u64>)| {
            let [input, read, created, output, reasoning] =
                COUNTERS.map(|(counter, _)| totals.get(&counter).map_or("unknown".into(), |total| grouped(*total)));
            let parts =
                format!("{input} in (cache read {read}, created {created}), {output} out (reasoning {reasoning})");
            ("tokens", format!("{role} role, at least {parts}"))
        };
        let resets = (self.counter_resets > 0).then(|| counted(self.counter_resets, "counter reset"));
        let coverage = [self.coverage.to_string()].into_iter().chain(self.doubts()).chain(resets).join("; ");
        self.at_least.iter().map(of_role).chain([("coverage", coverage)]).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Samples of a root source, each given as its input counter or as `None` to leave that out.
    fn tokens(scope: &str, inputs: &[Option<u64>]) -> Tokens {
        let sample = |(index, input): (usize, &Option<u64>)| {
            let mut counters: Value = COUNTERS.iter().map(|(_, key)| (*key, 0)).collect();
            counters["inputTokens"] = json!(input);
            let id = index.to_string();
            json!({"captureId": id, "sourceId": "s", "role": "root", "scope": scope, "observedAtMs": index, "counters": counters})
        };
        let data = inputs.iter().enumerate().map(sample).map(|sample| sample.to_string()).collect_vec();
        // Newest first and each twice: order and repeats must not matter.
        Tokens::of(&data.iter().rev().chain(&data).map(String::as_str).collect_vec(), false)
    }

    #[test]
    fn only_an_unbroken_running_total_heals_a_gap() {
        let summary = |it: Tokens| (it.at_least[&Role::Root][&Counter::Input], it.counter_resets, it.coverage);
        let cumulative = |inputs| summary(tokens("source_cumulative", inputs));
        assert_eq!(cumulative(&[Some(5), None, Some(9)]), (9, 0, Coverage::Complete));
        assert_eq!(cumulative(&[Some(5), Some(2)]), (7, 1, Coverage::Complete));
        assert_eq!(cumulative(&[Some(5), None, Some(2)]), (7, 1, Coverage::Partial));
        assert_eq!(cumulative(&[Some(5), None]), (5, 0, Coverage::Partial));
        assert_eq!(summary(tokens("turn_delta", &[Some(5), None, Some(9)])), (14, 0, Coverage::Partial));
    }
}
