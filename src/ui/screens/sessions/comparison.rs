//! The selected row's turns in groups, side by side.

use strum::VariantArray;

use super::{Sessions, Topic};
use crate::model::{Group, GroupKey};
use crate::ui::jobs::Slot;
use crate::ui::overlay::Choice;
use crate::ui::shell::Shell;
use crate::view::activity::Scope;

const COMPARE: Slot = Slot::quiet("compare");

pub(super) struct Comparison {
    pub key: GroupKey,
    /// With the scope that they are of.
    pub groups: Option<(Scope, Vec<Group>)>,
}

impl Default for Comparison {
    fn default() -> Self {
        Self { key: GroupKey::Delivery, groups: None }
    }
}

impl Sessions {
    /// Call whenever the selected row, its turns or the key may have changed.
    pub(super) fn compare(&mut self, shell: &mut Shell) {
        let (Some(activity), Topic::Trends) = (self.activity().cloned(), self.topic) else { return };
        let (model, key) = (self.listing.model.clone(), self.comparison.key);
        let group = move |_: &_| {
            let (now, zone) = (jiff::Timestamp::now(), jiff::tz::TimeZone::system());
            (activity.scope.clone(), Group::all(&model, &activity.turns, &[key], now, &zone))
        };
        shell.spawn(COMPARE, group, |sessions: &mut Self, groups, _| sessions.comparison.groups = Some(groups));
    }
}

pub(super) fn ask_for_key(shell: &mut Shell) {
    let choice = |key: &GroupKey| {
        let (letter, meaning) = match key {
            GroupKey::Goal => ('g', ""),
            GroupKey::Agent => ('a', ""),
            GroupKey::Host => ('h', "Codex or Claude Code"),
            GroupKey::Model => ('m', ""),
            GroupKey::Mode => ('s', "sent in full, as a delta or inline"),
            GroupKey::Delivery => ('d', "on against off, as observed"),
            GroupKey::Preference => ('p', "before against after each change of settings"),
            GroupKey::Day => ('y', ""),
        };
        Choice::new(key.to_string(), meaning).on(letter)
    };
    shell.menu(
        "Compare turns by",
        GroupKey::VARIANTS.iter().map(choice).collect(),
        |sessions: &mut Sessions, at, shell| {
            sessions.comparison = Comparison { key: GroupKey::VARIANTS[at], groups: None };
            sessions.compare(shell);
        },
    );
}
