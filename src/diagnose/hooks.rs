//! What Codex's hook settings mean for a session's journal.

use std::path::Path;

use super::{Evidence, Trigger};
use crate::hosts::codex::hooks::{Aim, Hook, HookEvent, Verdict};
use crate::model::{Location, Machine, Session};

/// Why LoopX's SessionStart hook would not give a session its journal.
#[derive(Clone, Debug)]
pub struct HookFault {
    /// `None` when it was not found at all.
    pub trigger: Option<Trigger>,
    pub evidence: Evidence,
}

impl Evidence {
    pub fn hook(hook: &Hook, text: impl Into<String>) -> Self {
        let is_json = hook.file.extension().is_some_and(|extension| extension == "json");
        let pointer = if is_json { hook.pointer.clone() } else { Default::default() };
        Self::at(Location { path: hook.file.as_path().into(), pointer }, text)
    }
}

/// What is wrong with the hook for `session`, or with no session for the roots in general.
pub fn hook_fault(machine: &Machine, session: Option<&Session>) -> Option<HookFault> {
    let workspace = session.and_then(|session| session.workspace()).map(Path::new);
    let Some(hook) = machine.hooks.best(HookEvent::SessionStart, workspace) else {
        let evidence = Evidence::note("no LoopX hook for SessionStart was found in Codex's hooks.json or config.toml");
        return Some(HookFault { trigger: None, evidence });
    };
    let (trigger, state) = match hook.verdict {
        Verdict::Modified => (Trigger::Modified, "has changed since it was trusted"),
        Verdict::Untrusted | Verdict::NotFound => (Trigger::Untrusted, "is not trusted"),
        Verdict::Disabled | Verdict::Unmatched | Verdict::Unloaded | Verdict::Broken => {
            (Trigger::Disabled, "is disabled")
        }
        Verdict::Trusted if is_aimed_at(machine, hook, session) => return None,
        Verdict::Trusted => (Trigger::OtherRoot, "keeps its journals under another root than the guard's"),
    };
    Some(HookFault {
        trigger: Some(trigger),
        evidence: Evidence::hook(hook, hook.fault.clone().unwrap_or_else(|| format!("the SessionStart hook {state}"))),
    })
}

fn is_aimed_at(machine: &Machine, hook: &Hook, session: Option<&Session>) -> bool {
    let Some(place) = machine.journal_place(hook) else { return false };
    match session.and_then(|session| session.directory.as_ref()) {
        Some(directory) => directory.path.starts_with(place),
        None => machine.areas.iter().any(|area| area.path == place),
    }
}

/// The hook that makes all sessions share one journal.
pub fn shared_journal(machine: &Machine) -> Option<Evidence> {
    let hook =
        machine.hooks.best(HookEvent::SessionStart, None).filter(|hook| matches!(hook.aim, Aim::Directory(_)))?;
    Some(Evidence::hook(hook, "the hooks use --codex-context-dir, so each new session takes over the one journal"))
}
