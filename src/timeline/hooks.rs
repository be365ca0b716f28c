//! What Codex's hook settings mean for a session's journal.

use std::path::{Path, PathBuf};

use super::{Evidence, Location, Session, Setting, Trigger};
use crate::home::real;
use crate::hosts::codex::hooks::{Aim, Hook, HookEvent, Verdict};
use crate::loopx::root::Places;

/// Why LoopX's SessionStart hook would not give a session its journal.
#[derive(Clone, Debug)]
pub struct HookFault {
    /// `None` when it was not found at all.
    pub trigger: Option<Trigger>,
    pub evidence: Evidence,
}

/// The directory that a hook's journals go into.
pub(super) fn place_of(aim: &Aim, places: &Places) -> Option<PathBuf> {
    match aim {
        Aim::Directory(path) | Aim::Root(path) => places.home.rebase(path).map(|path| real(&path)),
        Aim::RuntimeRoot(root) => Some(real(&places.home.rebase(root)?).join("context-delivery")),
        Aim::Default => places.root().map(|root| root.context_delivery()),
    }
}

impl Evidence {
    pub fn hook(hook: &Hook, text: impl Into<String>) -> Self {
        let is_json = hook.file.extension().is_some_and(|extension| extension == "json");
        let pointer = if is_json { hook.pointer.clone() } else { Default::default() };
        Self::at(Location { path: hook.file.as_path().into(), pointer }, text)
    }
}

impl Setting {
    /// What is wrong with the hook for `session`, or with no session for the roots in general.
    pub fn hook_fault(&self, session: Option<&Session>) -> Option<HookFault> {
        let workspace = session.and_then(|session| session.transcript.as_ref()?.cwd.as_deref()).map(Path::new);
        let Some(hook) = self.hooks.best(HookEvent::SessionStart, workspace) else {
            let evidence =
                Evidence::note("no LoopX hook for SessionStart was found in Codex's hooks.json or config.toml");
            return Some(HookFault { trigger: None, evidence });
        };
        let (trigger, state) = match hook.verdict {
            Verdict::Modified => (Trigger::Modified, "has changed since it was trusted"),
            Verdict::Untrusted | Verdict::NotFound => (Trigger::Untrusted, "is not trusted"),
            Verdict::Disabled | Verdict::Unmatched | Verdict::Unloaded | Verdict::Broken => {
                (Trigger::Disabled, "is disabled")
            }
            Verdict::Trusted if self.is_aimed_at(hook, session) => return None,
            Verdict::Trusted => (Trigger::OtherRoot, "keeps its journals under another root than the guard's"),
        };
        Some(HookFault {
            trigger: Some(trigger),
            evidence: Evidence::hook(
                hook,
                hook.fault.clone().unwrap_or_else(|| format!("the SessionStart hook {state}")),
            ),
        })
    }

    fn is_aimed_at(&self, hook: &Hook, session: Option<&Session>) -> bool {
        let place = self.hooks.declared.iter().zip(&self.aims).find(|(it, _)| it.aim == hook.aim);
        let Some(place) = place.and_then(|(_, place)| place.as_ref()) else { return false };
        match session.and_then(|session| session.directory.as_ref()) {
            Some(directory) => directory.path.starts_with(place) || real(&directory.path).starts_with(place),
            None => self.areas.iter().any(|area| area.path == *place),
        }
    }

    /// The hook that makes all sessions share one journal.
    pub fn shared_journal(&self) -> Option<Evidence> {
        let hook =
            self.hooks.best(HookEvent::SessionStart, None).filter(|hook| matches!(hook.aim, Aim::Directory(_)))?;
        Some(Evidence::hook(hook, "the hooks use --codex-context-dir, so each new session takes over the one journal"))
    }
}
