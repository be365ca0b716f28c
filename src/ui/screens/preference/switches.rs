//! The switches that the installed LoopX has, and what flipping each would ask for.

use ratatui::text::Line;

use super::panes::LABEL_CELLS;
use crate::loopx::preference::{
    ANTIGRAVITY_KEY, DELTA_KEY, Delta, Generation, MODE_KEY, Preference, RequestedValue, Saved, Support, Switch,
};
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::pad;

pub struct SwitchRow {
    key: &'static str,
    /// The name of the position that is not `off`.
    on_name: &'static str,
    meaning: &'static str,
    /// The position in force, if it is known.
    is_on: Option<bool>,
    is_saved: bool,
    pub flipped: RequestedValue,
}

impl SwitchRow {
    /// With no word from LoopX, only the switches already stored are known to exist.
    pub fn all(saved: &Saved, support: Option<Support>) -> Vec<Self> {
        let generation = match support {
            Some(Support::Lacking) => return Vec::new(),
            Some(Support::Known(generation)) => Some(generation),
            Some(Support::Unknown) | None => None,
        };
        let value = saved.value();
        let by_default = if *saved == Saved::Nothing { generation.map(Generation::is_on_by_default) } else { None };
        let reads = value.map(Preference::allows_progressive_reads).or(by_default);
        let deltas = value.map(Preference::allows_deltas).or(by_default);
        let antigravity = value.map(|value| value.antigravity_mode != Some(Switch::Off)).or(by_default);
        let is_saved = |key| value.is_some_and(|value| value.has(key));
        let exists = |key| generation.map_or(key == MODE_KEY || is_saved(key), |generation| generation.has(key));

        let switch = |is_on| if is_on { Switch::On } else { Switch::Off };
        let delta = |is_on| exists(DELTA_KEY).then_some(if is_on { Delta::Auto } else { Delta::Off });
        // Flipping a lesser switch must leave the others where they are in effect.
        let kept =
            RequestedValue { delta: delta(deltas != Some(false)), ..RequestedValue::of(switch(reads != Some(false))) };
        let row = |key, on_name, meaning, is_on, flipped| Self {
            key,
            on_name,
            meaning,
            is_on,
            is_saved: is_saved(key),
            flipped,
        };
        let other_mode = RequestedValue::of(switch(reads != Some(true)));
        let other_delta = RequestedValue { delta: delta(deltas != Some(true)), ..kept };
        let other_antigravity = RequestedValue { antigravity: Some(switch(antigravity != Some(true))), ..kept };
        let mut rows = vec![
            row(MODE_KEY, "on", "if on: packets as files, deltas", reads, other_mode),
            row(DELTA_KEY, "auto", "if auto: deltas between turns", deltas, other_delta),
            row(ANTIGRAVITY_KEY, "on", "Antigravity reads history by file", antigravity, other_antigravity),
        ];
        rows.retain(|row| exists(row.key));
        rows
    }

    pub fn line(&self, theme: &Theme) -> Line<'static> {
        let position = |name: &str, is_on, cells| match self.is_on == Some(is_on) {
            true => theme.span(if self.is_saved { Role::Accent } else { Role::Text }, pad(&format!("● {name}"), cells)),
            false => theme.span(Role::Dim, pad(&format!("○ {name}"), cells)),
        };
        let origin = match (self.is_saved, self.is_on) {
            (true, _) => "(saved)",
            (false, Some(_)) => "(default)",
            (false, None) => "",
        };
        Line::from(vec![
            theme.span(Role::Key, pad(self.key, LABEL_CELLS)),
            position(self.on_name, true, 8),
            position("off", false, 7),
            theme.span(Role::Text, pad(origin, 10)),
            theme.span(Role::Dim, self.meaning),
        ])
    }
}
