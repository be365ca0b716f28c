//! What each cause means and what to do about it. `docs/causes.md` is checked against this.

use serde::Serialize;

use crate::diagnose::{Cause, Trigger, Why};
use crate::loopx::journal::{UnsafeFile, UnsafeReason};
use crate::text::shell_command;

/// When a cause stands in the way of deltas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// Never: it is part of normal life.
    Passing,
    /// Once it has repeated up to the latest response.
    Recurring,
    /// From the first time, until it is removed.
    Lasting,
}

#[derive(Clone, Copy, Debug)]
pub struct About {
    pub nature: Nature,
    /// A few words, for a row of the model.
    pub label: &'static str,
    pub meaning: &'static str,
    pub advice: &'static str,
}

/// We repair nothing: a fix is words, with a command to copy or a screen to go to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Fix {
    #[serde(rename = "fix")]
    pub advice: String,
    #[serde(rename = "fix_command")]
    pub command: Option<String>,
    /// The Preference screen does it.
    #[serde(skip)]
    pub is_preference: bool,
}

impl Cause {
    #[rustfmt::skip]
    pub fn about(self) -> About {
        use Nature::{Lasting, Passing, Recurring};
        let (nature, label, meaning, advice) = match self {
            Self::PreferenceOff => (Lasting, "preference off",
                "The saved preference turns context delivery off.",
                "Turn the preference on."),
            Self::NotActivated => (Lasting, "not activated",
                "A flag or variable turns delivery off, the host is not supported, or this LoopX has no deltas.",
                "Check the guard's command line and environment, and the version of LoopX."),
            Self::OtherLocation => (Lasting, "other location",
                "The call used another runtime root, or handed its decision to the host.",
                "Look there with --runtime-root, and give the hooks and the guard the same root."),
            Self::Rejected => (Lasting, "call rejected",
                "LoopX rejected the call before deciding.",
                "Read the error and correct the call: it needs --format json, a turn id and one supported host."),
            Self::GuardRefused => (Recurring, "guard refused",
                "The guard itself said no.",
                "Read the reason in the decision."),
            Self::TransportFailed => (Lasting, "transport failed",
                "LoopX admitted the turn, and then failed to present it.",
                "Read the reason in the decision, and check LoopX's Node. Do not run the guard again."),
            Self::UnsafeRoot => (Lasting, "unsafe root",
                "The context-delivery directory is not private, so every guard fails.",
                "Make it a real directory of mode 700, owned by the agent's user."),
            Self::UnsafeSessionDir => (Lasting, "unsafe session directory",
                "The session's directory is not private, or its lock is not a regular file.",
                "Make it a real directory of mode 700. The turn was admitted, so do not run the guard again."),
            Self::NoThreadId => (Lasting, "no thread id",
                "CODEX_THREAD_ID was not set, so LoopX could not find the session.",
                "Run the guard from Codex's own shell tool, with its environment intact."),
            Self::OutputLimit => (Lasting, "output limit",
                "The response did not fit in --max-page-output-bytes.",
                "Raise --max-page-output-bytes, or leave it out."),
            Self::DeltaOff => (Lasting, "deltas off",
                "Deltas are switched off, or the call has no turn id or supported host.",
                "Set delta delivery to auto, and call the guard with a turn id from a supported host."),
            Self::HooksMissing => (Lasting, "hooks missing",
                "LoopX's SessionStart hook never ran for this session, so it has no journal.",
                "Install the hooks that LoopX prints, trust them in Codex, then start or resume the session."),
            Self::JournalDiscarded => (Lasting, "journal discarded",
                "LoopX could not use the session's journal, and deleted it.",
                "Stop whatever changes session.json, check Node and free space, then resume the session."),
            Self::CwdMismatch => (Lasting, "guard ran elsewhere",
                "The guard ran outside the workspace, which makes early builds delete the journal.",
                "Run the guard from the workspace, then resume the session."),
            Self::ForeignJournal => (Lasting, "foreign journal",
                "Sessions share one journal, and it belongs to another.",
                "Use --codex-context-root in place of --codex-context-dir, in the hooks and the guard."),
            Self::EncoderFailed => (Lasting, "encoder failed",
                "LoopX's Node runtime failed while encoding.",
                "Repair the Node that LoopX runs."),
            Self::ColdStart => (Passing, "cold start",
                "The first response of a session has nothing to be compared with.",
                "Nothing to do."),
            Self::NewSession => (Recurring, "new session",
                "Each turn opens a new session, so each is a cold start.",
                "Have the heartbeat resume one thread."),
            Self::EpochChanged => (Recurring, "epoch changed",
                "A compaction, interrupt, failed read or resume reset the session's baseline.",
                "Nothing, if it is rare. Otherwise remove the trigger."),
            Self::WorkspaceChanged => (Recurring, "workspace changed",
                "The thread resumed under another working directory, which rebuilds the journal.",
                "Always resume from the same path."),
            Self::BaselineMissing => (Recurring, "baseline missing",
                "The previous full view was deleted.",
                "Keep cleaners away from the context-delivery directory."),
            Self::BaselineTampered => (Recurring, "baseline tampered",
                "The bytes of the previous full view were changed.",
                "Keep formatters and sync tools away from the context-delivery directory."),
            Self::BaselineUnsafe => (Recurring, "baseline unsafe",
                "The previous full view is not a private regular file.",
                "Give it mode 600, and stop whatever loosens it."),
            Self::BaselineTooLarge => (Recurring, "baseline too large",
                "The previous full view is over LoopX's limit: 2 MiB, or 8 MiB in later builds.",
                "Shrink the packet; `ctxscope sizes` shows where its bytes go."),
            Self::ScopeChanged => (Recurring, "scope changed",
                "The goal, agent or view differs from that of the response before.",
                "Keep to one goal, agent and view in each session."),
            Self::ConfigChanged => (Recurring, "configuration changed",
                "The machine configuration was replaced or touched.",
                "Stop rewriting machine/configuration.json between turns."),
            Self::NoPreviousTarget => (Passing, "no previous binding",
                "The response before was unbound, so it left no baseline.",
                "Nothing to do."),
            Self::NumericGuard => (Recurring, "numeric guard",
                "A number would not survive JavaScript: a huge integer, or a float such as 1.0 that changed.",
                "Store huge integers as strings. A changed float costs one full response."),
            Self::NotRead => (Recurring, "not read",
                "Early builds need the previous response to have been read to its end.",
                "Have the agent read each response to its end, or update LoopX."),
            Self::FullRefreshDue => (Passing, "refresh due",
                "Early builds send one full response after 32 deltas.",
                "Nothing to do."),
            Self::SourceNotReusable => (Recurring, "source not reusable",
                "Early builds make no delta while a source of the work context is failing.",
                "Repair the source."),
            Self::DeltaNotSmaller => (Recurring, "delta not smaller",
                "The encoded delta was no smaller than the full view.",
                "Nothing: full is the smaller answer."),
            Self::FullCheaper => (Recurring, "full cheaper",
                "Reading the delta would have cost as much as reading the full view.",
                "Nothing: full is the cheaper answer."),
            Self::ReconstructionFailed => (Recurring, "reconstruction failed",
                "LoopX's codec failed its own check.",
                "Report it to LoopX; `ctxscope report` writes something safe to attach."),
        };
        About { nature, label, meaning, advice }
    }
}

impl Why {
    /// A few words: `epoch changed (compaction)`, or the likeliest candidates.
    pub fn label(&self) -> String {
        match (self.cause, self.trigger, self.candidates.as_slice()) {
            (Some(cause), Some(trigger), _) => {
                format!("{} ({})", cause.about().label, trigger.to_string().replace('_', " "))
            }
            (Some(cause), None, _) => cause.about().label.to_owned(),
            (None, _, [first, second]) => format!("{} or {}", first.about().label, second.about().label),
            (None, ..) => "cause unknown".to_owned(),
        }
    }

    pub fn fix(&self) -> Fix {
        let Some(cause) = self.cause else {
            let advice =
                "Keep Codex's transcripts, or leave `ctxscope watch` running, so that the next one can be explained.";
            return Fix { advice: advice.into(), command: Some("ctxscope watch".into()), is_preference: false };
        };
        let is_preference = cause == Cause::PreferenceOff || (cause == Cause::DeltaOff && self.trigger.is_none());
        let command = match cause {
            _ if is_preference => Some("ctxscope pref set on".to_owned()),
            Cause::HooksMissing if matches!(self.trigger, None | Some(Trigger::OtherRoot)) => {
                Some("loopx quota context-config".to_owned())
            }
            Cause::BaselineMissing | Cause::BaselineTampered => Some("ctxscope verify".to_owned()),
            Cause::UnsafeRoot | Cause::UnsafeSessionDir => self.refusal.as_ref().and_then(|it| repair(it, "700")),
            _ => self.refusal.as_ref().and_then(|it| repair(it, "600")),
        };
        let advice = self.trigger.and_then(advice_for).unwrap_or(cause.about().advice);
        Fix { advice: advice.into(), command, is_preference }
    }
}

fn advice_for(trigger: Trigger) -> Option<&'static str> {
    Some(match trigger {
        Trigger::Compaction => {
            "Nothing, if it is rare. Otherwise have each turn read less, or give Codex a larger context window."
        }
        Trigger::FailedRead => {
            "Correct the failing context-read: one bad --select is enough. Use --list to find pointers."
        }
        Trigger::Interrupt => {
            "Nothing, if it is rare. Otherwise let turns finish; look for a timeout that is too short."
        }
        Trigger::Resume => "Keep the model and permission mode the same across resumes, or keep the thread open.",
        Trigger::Untrusted | Trigger::Modified => {
            "Review and trust LoopX's hooks in Codex, then start or resume the session."
        }
        Trigger::Disabled => "Take that setting out of Codex's config.toml, then start or resume the session.",
        Trigger::BrokenFile => {
            "Repair that file, then start or resume the session. Trusting the hooks again will not help."
        }
        Trigger::Matcher => "Take the matcher out, trust the hook again in Codex, then start or resume the session.",
        Trigger::Worktree => "Create that folder in the worktree, then start or resume the session.",
        Trigger::OtherRoot => {
            "Give the hooks the runtime root that the guard uses, trust them again, then resume the session."
        }
        Trigger::Flag => "Take the `off` flag out of the guard's command line.",
        Trigger::Environment => "Unset LOOPX_CONTEXT_DELIVERY where the guard runs.",
        _ => return None,
    })
}

fn repair(refusal: &UnsafeFile, mode: &str) -> Option<String> {
    let path = refusal.path.to_str()?;
    match refusal.reason {
        UnsafeReason::Loose { .. } => Some(shell_command(["chmod", mode, path])),
        UnsafeReason::OtherOwner => Some(format!("sudo chown \"$(id -u)\" {}", crate::text::shell_word(path))),
        _ => None,
    }
}
