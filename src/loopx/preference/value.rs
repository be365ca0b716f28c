//! The `context_delivery` value, and what each generation of LoopX takes for one.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::json::{Kind, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schema {
    #[serde(rename = "context_delivery_machine_defaults_v0")]
    V0,
    #[serde(rename = "context_delivery_machine_defaults_v1")]
    V1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Switch {
    On,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Delta {
    Auto,
    Off,
}

/// A whole value, with its keys in the order that LoopX stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preference {
    pub schema_version: Schema,
    pub mode: Switch,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_delivery: Option<Delta>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub antigravity_mode: Option<Switch>,
}

/// What the operator asked for. A switch left out follows `mode`, or keeps its stored position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestedValue {
    pub mode: Switch,
    pub delta: Option<Delta>,
    pub antigravity: Option<Switch>,
}

/// The definitions of the namespace that LoopX has had, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Generation {
    /// `mode` alone, off unless saved.
    OptIn,
    /// `mode` alone, on unless saved.
    DefaultOn,
    /// Adds `antigravity_mode`.
    Antigravity,
    /// Adds `delta_delivery`, which `mode: off` still overrides.
    DeltaSwitch,
    /// Adds schema v1, in which the two switches are independent.
    TwoSwitches,
}

impl Preference {
    /// Reads a stored entry, or says why no known LoopX takes it.
    pub fn read(entry: Node<'_>) -> Result<Self, String> {
        if entry.kind() != Kind::Object {
            return Err(format!("it is of type {}, not an object", entry.kind().name()));
        }
        // Through a map, so that the last of duplicate keys wins as it does in LoopX.
        let fields: serde_json::Map<_, _> = entry.deserialize().map_err(|error| error.to_string())?;
        if let Some((key, _)) = fields.iter().find(|(_, value)| !value.is_string()) {
            return Err(format!("`{key}` is not a string"));
        }
        let value: Self = serde_json::from_value(fields.into()).map_err(|error| error.to_string())?;
        match (value.schema_version, value.delta_delivery) {
            (Schema::V1, None) => Err("schema v1 needs `delta_delivery`".into()),
            _ => Ok(value),
        }
    }

    /// Whether the switch is spelled out in this value.
    pub fn has(self, switch: &str) -> bool {
        match switch {
            DELTA_KEY => self.delta_delivery.is_some(),
            ANTIGRAVITY_KEY => self.antigravity_mode.is_some(),
            _ => switch == MODE_KEY,
        }
    }

    pub fn allows_progressive_reads(self) -> bool {
        self.mode == Switch::On
    }

    /// Under v0, `mode: off` turns deltas off whatever the file says of them.
    pub fn allows_deltas(self) -> bool {
        self.delta_delivery != Some(Delta::Off) && (self.mode == Switch::On || self.schema_version == Schema::V1)
    }
}

impl RequestedValue {
    pub fn of(mode: Switch) -> Self {
        Self { mode, delta: None, antigravity: None }
    }

    /// Off means off: unless named, the delta switch follows `mode`.
    pub fn delta_or_mode(self) -> Delta {
        self.delta.unwrap_or(if self.mode == Switch::On { Delta::Auto } else { Delta::Off })
    }

    /// The first switch asked for that `has` denies.
    pub(super) fn lacking(self, has: impl Fn(&str) -> bool) -> Option<&'static str> {
        let asked = [(DELTA_KEY, self.delta.is_some()), (ANTIGRAVITY_KEY, self.antigravity.is_some())];
        asked.into_iter().find(|(key, is_asked)| *is_asked && !has(key)).map(|(key, _)| key)
    }
}

pub const MODE_KEY: &str = "mode";
pub const DELTA_KEY: &str = "delta_delivery";
pub const ANTIGRAVITY_KEY: &str = "antigravity_mode";

impl Generation {
    pub const ALL: [Self; 5] = [Self::OptIn, Self::DefaultOn, Self::Antigravity, Self::DeltaSwitch, Self::TwoSwitches];

    /// Recognises a generation by its entry in LoopX's catalog.
    pub(super) fn described_by(entry: Node<'_>) -> Option<Self> {
        let schemas = entry.get("schema_versions")?;
        let takes = |schema| schemas.items().any(|listed| listed.deserialize::<Schema>().is_ok_and(|it| it == schema));
        let default = |key| entry.dig(&["configuration_template", key]).and_then(Node::string);
        if takes(Schema::V1) {
            Some(Self::TwoSwitches)
        } else if !takes(Schema::V0) {
            None
        } else if default(DELTA_KEY).is_some() {
            Some(Self::DeltaSwitch)
        } else if default(ANTIGRAVITY_KEY).is_some() {
            Some(Self::Antigravity)
        } else if default(MODE_KEY).is_some_and(|mode| mode == "on") {
            Some(Self::DefaultOn)
        } else {
            Some(Self::OptIn)
        }
    }

    pub fn switches(self) -> &'static [&'static str] {
        match self {
            Self::OptIn | Self::DefaultOn => &[MODE_KEY],
            Self::Antigravity => &[MODE_KEY, ANTIGRAVITY_KEY],
            Self::DeltaSwitch | Self::TwoSwitches => &[MODE_KEY, DELTA_KEY, ANTIGRAVITY_KEY],
        }
    }

    pub fn has(self, switch: &str) -> bool {
        self.switches().contains(&switch)
    }

    pub fn is_on_by_default(self) -> bool {
        self != Self::OptIn
    }

    fn newest_schema(self) -> Schema {
        if self == Self::TwoSwitches { Schema::V1 } else { Schema::V0 }
    }

    pub fn takes(self, value: Preference) -> bool {
        (value.schema_version == Schema::V0 || self.newest_schema() == Schema::V1)
            && [DELTA_KEY, ANTIGRAVITY_KEY].iter().all(|switch| self.has(switch) || !value.has(switch))
    }

    /// `value` as this generation stores it.
    pub fn normalize(self, value: Preference) -> Preference {
        Preference {
            delta_delivery: value.delta_delivery.or(self.has(DELTA_KEY).then_some(Delta::Auto)),
            antigravity_mode: value.antigravity_mode.or((self == Self::Antigravity).then_some(Switch::On)),
            ..value
        }
    }

    /// `value` as this generation prints it in plans and receipts. Never stored, never hashed.
    pub fn show(self, value: Preference) -> Preference {
        let is_overridden = self == Self::TwoSwitches && !value.allows_deltas();
        Preference { delta_delivery: if is_overridden { Some(Delta::Off) } else { value.delta_delivery }, ..value }
    }

    /// The value that grants `requested` over the `stored` entry.
    pub fn grant(self, requested: RequestedValue, stored: Option<Node<'_>>) -> Preference {
        let kept = stored.and_then(|entry| entry.get(ANTIGRAVITY_KEY)?.deserialize().ok());
        self.normalize(Preference {
            schema_version: self.newest_schema(),
            mode: requested.mode,
            delta_delivery: self.has(DELTA_KEY).then_some(requested.delta_or_mode()),
            antigravity_mode: if self.has(ANTIGRAVITY_KEY) { requested.antigravity.or(kept) } else { None },
        })
    }
}

/// `on, delta auto (v1)`.
impl fmt::Display for Preference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.mode)?;
        if let Some(delta) = self.delta_delivery {
            write!(f, ", delta {delta}")?;
        }
        if let Some(switch) = self.antigravity_mode {
            write!(f, ", antigravity {switch}")?;
        }
        f.write_str(if self.schema_version == Schema::V0 { " (v0)" } else { " (v1)" })
    }
}
