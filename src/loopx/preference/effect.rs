//! What a saved value means for each kind of caller. It says nothing of what they really got.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::configuration::Saved;
use super::value::{Generation, Preference};

/// What is known of the installed LoopX's support for the preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    /// No LoopX answered, or it defines the namespace in a way that we do not know.
    Unknown,
    /// It does not know the namespace, and refuses any store that holds it.
    Lacking,
    Known(Generation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Caller {
    /// A Codex App heartbeat or SSH Goal, or the benchmark worker, with no flag or variable.
    Supported,
    OtherHost,
    Undeclared,
    EnvironmentOff,
    FlagOff,
    FlagOn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// Progressive reads, and deltas between turns.
    On,
    ProgressiveOnly,
    DeltasOnly,
    Off,
    /// The call fails.
    Error,
    Unknown,
}

/// The layer that decides, highest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Flag,
    Environment,
    Saved,
    Default,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Effective {
    pub caller: Caller,
    pub source: Source,
    /// Unknown unless every LoopX that may be installed agrees.
    pub effect: Effect,
    /// Each effect that one of them would have.
    pub possible: Vec<Effect>,
}

impl Caller {
    pub const ALL: [Self; 6] =
        [Self::Supported, Self::OtherHost, Self::Undeclared, Self::EnvironmentOff, Self::FlagOff, Self::FlagOn];

    pub fn label(self) -> &'static str {
        match self {
            Self::Supported => "Codex App heartbeat, SSH Goal",
            Self::OtherHost => "any other named host",
            Self::Undeclared => "no host named",
            Self::EnvironmentOff => "LOOPX_CONTEXT_DELIVERY=off",
            Self::FlagOff => "--context-delivery off",
            Self::FlagOn => "--context-delivery on",
        }
    }

    /// What this caller gets with `saved` in the store.
    pub fn gets(self, saved: &Saved, support: Support) -> Effective {
        let source = match self {
            Self::FlagOn | Self::FlagOff => Source::Flag,
            Self::EnvironmentOff => Source::Environment,
            _ if *saved == Saved::Nothing => Source::Default,
            _ => Source::Saved,
        };
        let under_each = |value: Option<Preference>| {
            let takers = Generation::ALL.into_iter().filter(|it| value.is_none_or(|value| it.takes(value)));
            takers.map(|generation| self.under(generation, value)).unique().collect()
        };
        let possible: Vec<_> = match (saved, support) {
            (Saved::Nothing, Support::Lacking) if self != Self::FlagOn => vec![Effect::Off],
            (Saved::Nothing, Support::Known(generation)) => vec![self.under(generation, None)],
            // It may be a LoopX that does not know the flag.
            (Saved::Nothing, Support::Unknown) if self == Self::FlagOn => vec![Effect::On, Effect::Error],
            (Saved::Nothing, Support::Unknown) => under_each(None),
            (&Saved::Value(value), Support::Known(it)) if it.takes(value) => vec![self.under(it, Some(value))],
            (&Saved::Value(value), Support::Unknown) => under_each(Some(value)),
            (_, Support::Lacking) => vec![Effect::Error],
            // A newer LoopX may take what we cannot read, and an override may spare it the store.
            (Saved::Invalid(_), _) => Vec::new(),
            _ if source == Source::Saved => vec![Effect::Error],
            _ => Vec::new(),
        };
        let effect = possible.iter().copied().exactly_one().unwrap_or(Effect::Unknown);
        Effective { caller: self, source, effect, possible }
    }

    fn under(self, generation: Generation, saved: Option<Preference>) -> Effect {
        let by_default = generation.is_on_by_default();
        let reads = saved.map_or(by_default, Preference::allows_progressive_reads);
        let deltas = saved.map_or(by_default, Preference::allows_deltas);
        match self {
            Self::FlagOn => Effect::On,
            Self::FlagOff | Self::EnvironmentOff => Effect::Off,
            Self::Supported => Effect::of(reads, deltas),
            _ if generation >= Generation::DeltaSwitch => Effect::of(reads, false),
            Self::Undeclared if saved.is_some() && reads => Effect::Error,
            Self::Undeclared | Self::OtherHost => Effect::Off,
        }
    }
}

impl Saved {
    /// What each kind of caller gets.
    pub fn effective(&self, support: Support) -> [Effective; 6] {
        Caller::ALL.map(|caller| caller.gets(self, support))
    }
}

impl Effect {
    fn of(reads: bool, deltas: bool) -> Self {
        match (reads, deltas) {
            (true, true) => Self::On,
            (true, false) => Self::ProgressiveOnly,
            (false, true) => Self::DeltasOnly,
            (false, false) => Self::Off,
        }
    }

    /// What the labels mean.
    pub const LEGEND: &str = "inline: printed whole · full: saved whole, read in pages · deltas: changes";

    /// What it means when there are several.
    pub const BY_VERSION: &str = "\"or\": versions of LoopX differ here. With --loopx PATH, yours is asked.";

    /// The timeline's word for the responses that it gives.
    pub fn label(self) -> &'static str {
        match self {
            Self::On => "deltas",
            Self::ProgressiveOnly => "full",
            Self::DeltasOnly => "deltas only",
            Self::Off => "inline",
            Self::Error => "error",
            Self::Unknown => "unknown",
        }
    }
}

/// Several, joined by "or", where it depends on the version of LoopX.
impl fmt::Display for Effective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.possible.as_slice() {
            [] => f.pad(self.effect.label()),
            effects => f.pad(&effects.iter().map(|effect| effect.label()).join(" or ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::value::{Delta, Schema, Switch};
    use super::Effect::*;
    use super::*;

    fn saved(schema_version: Schema, mode: Switch, delta_delivery: Option<Delta>) -> Saved {
        Saved::Value(Preference { schema_version, mode, delta_delivery, antigravity_mode: None })
    }

    fn effects(saved: &Saved, generation: Generation) -> [Effect; 6] {
        saved.effective(Support::Known(generation)).map(|row| row.effect)
    }

    #[test]
    fn nothing_saved_is_not_off() {
        assert_eq!(effects(&Saved::Nothing, Generation::OptIn), [Off, Off, Off, Off, Off, On]);
        assert_eq!(effects(&Saved::Nothing, Generation::DefaultOn), [On, Off, Off, Off, Off, On]);
        let unasked = Caller::Supported.gets(&Saved::Nothing, Support::Unknown);
        assert_eq!((unasked.effect, unasked.source, unasked.possible), (Unknown, Source::Default, vec![Off, On]));
    }

    #[test]
    fn a_saved_on_fails_undeclared_callers_until_there_are_two_switches() {
        let on = saved(Schema::V0, Switch::On, None);
        assert_eq!(effects(&on, Generation::Antigravity), [On, Off, Error, Off, Off, On]);
        assert_eq!(effects(&on, Generation::DeltaSwitch), [On, ProgressiveOnly, ProgressiveOnly, Off, Off, On]);
    }

    #[test]
    fn only_v1_keeps_deltas_with_mode_off() {
        let supported = |schema| effects(&saved(schema, Switch::Off, Some(Delta::Auto)), Generation::TwoSwitches)[0];
        assert_eq!([supported(Schema::V0), supported(Schema::V1)], [Off, DeltasOnly]);
    }

    #[test]
    fn any_entry_stops_a_loopx_without_the_namespace() {
        let rows = saved(Schema::V0, Switch::Off, None).effective(Support::Lacking);
        assert!(rows.iter().all(|row| row.effect == Error));
    }
}
