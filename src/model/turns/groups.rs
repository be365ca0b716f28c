//! Sets groups of turns side by side. A figure covers the turns for which it is known, and says how many those are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};
use strum::VariantArray;

use super::{Outcome, Turn};
use crate::hosts::Host;
use crate::loopx::preference::Revision;
use crate::model::{Mode, Model};
use crate::text::Name;

/// What turns can be grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, clap::ValueEnum, strum::Display, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GroupKey {
    Goal,
    Agent,
    Host,
    Model,
    /// Of the turn's first response
    Mode,
    /// On or off, as observed
    Delivery,
    /// The revision of the machine's settings that was in force
    Preference,
    Day,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum KeyValue {
    Name(Name),
    Host(Host),
    Mode(Mode),
    Delivery(bool),
    Preference(Revision),
    Day(Date),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, VariantArray)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    InputTokens,
    CachedInputTokens,
    OutputTokens,
    OfferedBytes,
    ReceivedBytes,
    ReaderCalls,
    Seconds,
}

/// One measure over one group. With nothing measured, every figure is unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spread {
    pub measured: usize,
    #[serde(serialize_with = "whole_if_possible")]
    pub sum: Option<f64>,
    #[serde(serialize_with = "whole_if_possible")]
    pub median: Option<f64>,
    #[serde(serialize_with = "whole_if_possible")]
    pub min: Option<f64>,
    #[serde(serialize_with = "whole_if_possible")]
    pub max: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub key: Vec<(GroupKey, KeyValue)>,
    pub turns: usize,
    pub outcomes: BTreeMap<Outcome, usize>,
    pub measures: BTreeMap<Measure, Spread>,
}

impl Group {
    /// In the order of their first turns, so that "before" stands ahead of "after". Days are those of `zone`.
    pub fn all<'a>(
        model: &Model,
        turns: impl IntoIterator<Item = &'a Arc<Turn>>,
        keys: &[GroupKey],
        now: Timestamp,
        zone: &TimeZone,
    ) -> Vec<Self> {
        let mut members = HashMap::<Vec<_>, Vec<&Turn>>::default();
        for turn in turns {
            let key = keys.iter().map(|key| (*key, key.value(turn, model, zone))).collect();
            members.entry(key).or_default().push(turn);
        }
        let mut members = Vec::from_iter(members);
        members.sort_by_cached_key(|(_, turns)| turns.iter().map(|turn| turn.order()).min());
        members.into_iter().map(|(key, turns)| Self::of(key, &turns, now)).collect()
    }

    fn of(key: Vec<(GroupKey, KeyValue)>, turns: &[&Turn], now: Timestamp) -> Self {
        let mut outcomes = BTreeMap::new();
        for turn in turns {
            *outcomes.entry(turn.outcome(now)).or_default() += 1;
        }
        // What a running turn has cost so far would pull every figure down.
        let finished = || turns.iter().filter(|turn| turn.outcome(now) != Outcome::Running);
        let spread = |measure: &Measure| (*measure, Spread::of(finished().filter_map(|it| measure.of(it)).collect()));
        Self { key, turns: turns.len(), outcomes, measures: Measure::VARIANTS.iter().map(spread).collect() }
    }
}

impl GroupKey {
    pub fn value(self, turn: &Turn, model: &Model, zone: &TimeZone) -> KeyValue {
        let value = match self {
            Self::Goal => Some(KeyValue::Name(turn.id.goal_id.clone())),
            Self::Agent => turn.id.agent_id.clone().map(KeyValue::Name),
            Self::Host => turn.session().and_then(|key| model.session(key)).map(|it| KeyValue::Host(it.host())),
            Self::Model => turn.model().cloned().map(KeyValue::Name),
            Self::Mode => turn.mode().map(KeyValue::Mode),
            Self::Delivery => turn.has_delivery().map(KeyValue::Delivery),
            Self::Preference => model.machine.preference.revision_at(turn.at).map(KeyValue::Preference),
            Self::Day => Some(KeyValue::Day(zone.to_datetime(turn.at).date())),
        };
        value.unwrap_or(KeyValue::Unknown)
    }
}

impl fmt::Display for KeyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Host(host) => host.fmt(f),
            Self::Mode(mode) => mode.fmt(f),
            Self::Delivery(is_on) => f.write_str(if *is_on { "on" } else { "off" }),
            Self::Preference(revision) => revision.fmt(f),
            Self::Day(day) => day.fmt(f),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

impl Serialize for KeyValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Host(host) => host.serialize(serializer),
            Self::Unknown => serializer.serialize_none(),
            other => serializer.collect_str(other),
        }
    }
}

impl Measure {
    pub fn of(self, turn: &Turn) -> Option<f64> {
        let count = match self {
            Self::InputTokens => turn.tokens()?.input,
            Self::CachedInputTokens => turn.tokens()?.cached_input,
            Self::OutputTokens => turn.tokens()?.output,
            Self::OfferedBytes => turn.offered_bytes()?,
            Self::ReceivedBytes => turn.received_bytes()?,
            Self::ReaderCalls => turn.reader_calls()?,
            Self::Seconds => return Some(turn.duration()?.as_millis() as f64 / 1000.0),
        };
        Some(count as f64)
    }
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Self {
        if values.is_empty() {
            return Self::default();
        }
        values.sort_by(f64::total_cmp);
        let count = values.len();
        // Times are in milliseconds, and adding them leaves dust beyond that.
        let rounded = |value: f64| if value.fract() == 0.0 { value } else { (value * 1e4).round() / 1e4 };
        Self {
            measured: count,
            sum: Some(rounded(values.iter().sum())),
            median: Some(rounded(values[(count - 1) / 2].midpoint(values[count / 2]))),
            min: Some(values[0]),
            max: Some(values[count - 1]),
        }
    }
}

/// A count is printed as `3`, not `3.0`.
fn whole_if_possible<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    match value {
        Some(value) if *value == (*value as u64) as f64 => serializer.serialize_u64(*value as u64),
        other => other.serialize(serializer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spread_has_the_middle_of_its_values_and_of_none_nothing() {
        let json = |values: &[f64]| serde_json::to_string(&Spread::of(values.to_vec())).unwrap();
        assert_eq!(json(&[9.0, 1.0, 2.0]), r#"{"measured":3,"sum":12,"median":2,"min":1,"max":9}"#);
        assert_eq!(json(&[0.1, 0.2]), r#"{"measured":2,"sum":0.3,"median":0.15,"min":0.1,"max":0.2}"#);
        assert_eq!(json(&[]), r#"{"measured":0,"sum":null,"median":null,"min":null,"max":null}"#);
    }
}
