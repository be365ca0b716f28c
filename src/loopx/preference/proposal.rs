//! A plan that the rules allow, and what to tell the operator before it is applied.

use std::fmt;

use itertools::Itertools;

use super::configuration::{Configuration, NAMESPACE, Saved};
use super::effect::{Effect, Effective, Support};
use super::plan::{Action, Plan};
use super::referee::Installed;
use super::spelling::Record;
use super::value::{Delta, Preference};

#[derive(Clone, Debug)]
pub struct Proposal {
    pub plan: Plan,
    pub approval: Approval,
}

/// On what grounds a plan may be applied.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Approval {
    /// It writes nothing, or only takes the entry out.
    NotNeeded,
    /// By every LoopX that was found.
    Confirmed(Vec<Installed>),
    /// No LoopX was found, and the plan does not add the entry.
    Unconfirmed,
    /// No LoopX was found, and `--unchecked` was given.
    Unchecked,
}

/// What one kind of caller gets before and after.
#[derive(Clone, Debug)]
pub struct EffectChange {
    pub before: Effective,
    pub after: Effective,
}

impl EffectChange {
    pub fn is_change(&self) -> bool {
        self.before.possible != self.after.possible
    }
}

impl Proposal {
    /// LoopX ties each baseline to the store's inode and time, so any write costs the deltas that are flowing.
    pub fn cost(&self) -> &'static str {
        match [&self.plan.current, &self.plan.desired].map(|side| side.saved().is_delta_off()) {
            [true, true] => "none: deltas are off, and stay off",
            [true, false] => "each session's first response is full",
            [false, true] => "no session gets deltas by default until you turn them on again",
            [false, false] => "one full response for each session that is getting deltas",
        }
    }

    /// The plan as labelled lines.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let Plan { current, desired, action, revision, undoes, .. } = &self.plan;
        let side = |side: &Configuration| match side.root() {
            Some(_) => format!("{} · revision {}", side.saved(), side.revision().short()),
            None => side.saved().to_string(),
        };
        let effect = match action {
            Action::Unchanged => "none: the configuration is already so, and nothing is written",
            Action::Blocked => "none: a later change would be lost",
            Action::Create => "creates the configuration",
            Action::Update => "rewrites the configuration; its other settings stay as they are",
            Action::Delete => "deletes the configuration, which would hold nothing",
            Action::Restore => "restores the whole configuration from the backup",
        };
        let mut facts = vec![("now", side(current)), ("after", side(desired)), ("write", effect.to_owned())];
        facts.extend(undoes.iter().map(|id| ("undoes", id.to_string())));
        let others: Vec<_> = self.plan.changed_namespaces().into_iter().filter(|name| name != NAMESPACE).collect();
        if !others.is_empty() {
            facts.push(("also", format!("changes {}", others.join(", "))));
        }
        if action.writes() {
            facts.push(("cost", self.cost().into()));
            facts.push(("check", self.approval.to_string()));
        }
        facts.push(("plan", revision.to_string()));
        facts
    }

    /// Whether deltas may have been off, and will not be afterwards.
    pub fn turns_deltas_on(&self) -> bool {
        let allows = |side: &Configuration| side.saved().value().map(Preference::allows_deltas);
        let sides = (allows(&self.plan.current), allows(&self.plan.desired));
        self.plan.action.writes() && matches!(sides, (Some(false), None) | (Some(false) | None, Some(true)))
    }

    pub fn effect_changes(&self, support: Support) -> impl Iterator<Item = EffectChange> + use<> {
        let [before, after] = [&self.plan.current, &self.plan.desired].map(|side| side.saved().effective(support));
        before.into_iter().zip(after).map(|(before, after)| EffectChange { before, after })
    }

    /// Consequences that the operator is unlikely to expect.
    pub fn cautions(&self, support: Support) -> Vec<&'static str> {
        let after = self.plan.desired.saved();
        let is_overridden = |value: Preference| value.delta_delivery == Some(Delta::Auto) && !value.allows_deltas();
        let starts_failing = |change: EffectChange| change.after.effect == Effect::Error && change.is_change();
        let may_start_failing = |change: EffectChange| {
            change.after.possible.len() > 1
                && change.after.possible.contains(&Effect::Error)
                && !change.before.possible.contains(&Effect::Error)
        };
        let is_removal = after == Saved::Nothing && self.plan.current.entry().is_some();
        let cautions = [
            (
                self.effect_changes(support).any(starts_failing),
                "Guard calls that name no host will start to fail. Those with --codex-app will not.",
            ),
            (
                !is_removal && self.effect_changes(support).any(may_start_failing),
                "On early builds of LoopX, guard calls that name no host will start to fail. Those with --codex-app will not.",
            ),
            (
                after.value().is_some_and(is_overridden),
                "In this version of the preference (v0), mode off turns deltas off as well.",
            ),
            (is_removal && support != Support::Lacking, "Removing is not turning off: LoopX's default applies."),
        ];
        cautions.into_iter().filter(|(applies, _)| *applies && self.plan.action.writes()).map(|(_, it)| it).collect()
    }

    /// The plan as LoopX prints it, and on what grounds it may be applied.
    pub fn record(&self) -> Record {
        self.plan.record().with("loopx_check", <&str>::from(&self.approval))
    }
}

impl Approval {
    pub fn is_doubtful(&self) -> bool {
        matches!(self, Self::Unconfirmed | Self::Unchecked)
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotNeeded => f.write_str("none needed: nothing is added to the configuration"),
            Self::Confirmed(installed) => write!(f, "accepted by {}", installed.iter().join(" and ")),
            Self::Unconfirmed => f.write_str("not confirmed by LoopX: name yours with --loopx PATH"),
            Self::Unchecked => f.write_str("not confirmed: a LoopX that does not know the entry will stop every agent"),
        }
    }
}
