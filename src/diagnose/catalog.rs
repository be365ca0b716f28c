//! What each cause means and what to do about it. `docs/causes.md` is checked against this.

use super::fix::RESUME;
use super::{Cause, Trigger, Why};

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
    /// A few words, for a row of a list.
    pub label: &'static str,
    pub meaning: &'static str,
    pub advice: &'static str,
}

impl Cause {
    #[rustfmt::skip]
    pub fn about(self) -> About {
        use Nature::{Lasting, Passing, Recurring};
        let (nature, label, meaning, advice) = match self {
            Self::PreferenceOff => (Lasting, "preference off",
                "With the preference saved as off, LoopX prints the whole packet.",
                "Turn the preference on. A session that began while it was off must then be resumed."),
            Self::NotActivated => (Lasting, "delivery not used",
                "LoopX printed the whole packet, because the call did not use context delivery (saved packets and deltas).",
                "Give the guard (`loopx quota should-run`) --codex-app, and neither --context-delivery off nor LOOPX_CONTEXT_DELIVERY=off."),
            Self::OtherLocation => (Lasting, "other location",
                "The call kept its files under another runtime root, or left it to the host to deliver them.",
                "Look there with --runtime-root, and give the hooks and the guard the same root."),
            Self::Rejected => (Lasting, "call rejected",
                "LoopX rejected the call before deciding.",
                "Read the error and correct the call: it needs --format json, a turn id and one supported host."),
            Self::GuardRefused => (Recurring, "turn refused",
                "LoopX refused the turn.",
                "Deal with LoopX's reason, which is in its decision."),
            Self::TransportFailed => (Lasting, "response failed",
                "LoopX let the turn run, and then failed to put its response together.",
                "Read the reason in the decision, and check LoopX's Node. LoopX has already admitted the turn, so do not run the guard again."),
            Self::UnsafeRoot => (Lasting, "root not private",
                "The context-delivery directory is not private, so every guard call fails.",
                "Make it a real directory of mode 700, owned by the agent's user."),
            Self::UnsafeSessionDir => (Lasting, "session not private",
                "The session's directory is not private, or its lock is not a regular file.",
                "Make it a real directory of mode 700. LoopX has already admitted the turn, so do not run the guard again."),
            Self::NoThreadId => (Lasting, "no thread id",
                "CODEX_THREAD_ID was not set, so LoopX could not find the session.",
                "Run the guard from Codex's own shell tool, with its environment intact."),
            Self::OutputLimit => (Lasting, "output limit",
                "The response did not fit in --max-page-output-bytes.",
                "Raise --max-page-output-bytes, or leave it out."),
            Self::DeltaOff => (Lasting, "deltas off",
                "With deltas switched off, every response is full.",
                "Turn deltas on in the preference. A session that began while they were off must then be resumed."),
            Self::HooksMissing => (Lasting, "hooks missing",
                "LoopX's SessionStart hook never ran, so nothing records what this session was sent.",
                "Apply the setup that LoopX prints, trust its hooks in Codex, then resume the session."),
            Self::JournalDiscarded => (Lasting, "session journal deleted",
                "LoopX could not use the session journal, its list of what this session was sent, and deleted it.",
                "Stop whatever changes session.json, check Node and free space, then resume the session."),
            Self::CwdMismatch => (Lasting, "guard ran elsewhere",
                "The guard ran outside the workspace, which makes early builds of LoopX delete the session journal.",
                "Run the guard from the workspace, then resume the session."),
            Self::ForeignJournal => (Lasting, "shared session journal",
                "Several sessions share one session journal, and another of them owns it now.",
                "Use --codex-context-root in place of --codex-context-dir, in the hooks and the guard."),
            Self::EncoderFailed => (Lasting, "encoder failed",
                "The Node program with which LoopX makes deltas failed.",
                "Repair the Node that LoopX runs."),
            Self::ColdStart => (Passing, "cold start",
                "The first response of a session has nothing to be compared with.",
                "Nothing to do."),
            Self::NewSession => (Recurring, "new session",
                "Each turn opens a new session, so no response has an earlier one to build on.",
                "Have the heartbeat resume one session."),
            Self::EpochChanged => (Recurring, "baseline reset",
                "A compaction, interrupt, failed read or resume made LoopX start again from a full response.",
                "Nothing, if it is rare. Otherwise look in the transcript for what happens between turns."),
            Self::WorkspaceChanged => (Recurring, "workspace changed",
                "The session resumed under another working directory, so LoopX began a new session journal.",
                "Always resume from the same path."),
            Self::BaselineMissing => (Recurring, "baseline missing",
                "The saved response that a delta would build on was deleted.",
                "Keep cleaners away from the context-delivery directory."),
            Self::BaselineTampered => (Recurring, "baseline tampered",
                "The saved response that a delta would build on was changed.",
                "Keep formatters and sync tools away from the context-delivery directory."),
            Self::BaselineUnsafe => (Recurring, "baseline not private",
                "The saved response that a delta would build on is not a private regular file.",
                "Give it mode 600, and stop whatever loosens it."),
            Self::BaselineTooLarge => (Recurring, "baseline too large",
                "The saved response that a delta would build on is over LoopX's limit: 2 MiB, or 8 MiB in later builds.",
                "Shrink the packet; `ctxscope sizes` shows where its bytes go."),
            Self::ScopeChanged => (Recurring, "request changed",
                "The call asked about another goal or agent than the one before, or for another form of answer.",
                "Keep to one goal, one agent and one form of answer in each session."),
            Self::ConfigChanged => (Recurring, "configuration changed",
                "LoopX's machine configuration was rewritten, which makes it start again from a full response.",
                "Stop rewriting machine/configuration.json between turns."),
            Self::NoPreviousTarget => (Passing, "no baseline yet",
                "The response before was not noted in a session journal, so there is nothing to build on.",
                "Nothing to do."),
            Self::NumericGuard => (Recurring, "unsafe number",
                "A number would not survive JavaScript: a huge integer, or a float such as 1.0 that changed.",
                "Store huge integers as strings. A changed float costs one full response."),
            Self::NotRead => (Recurring, "not read",
                "Early builds of LoopX need the previous response to have been read to its end.",
                "Have the agent read each response to its end, or update LoopX."),
            Self::FullRefreshDue => (Passing, "refresh due",
                "Early builds of LoopX send one full response after 32 deltas.",
                "Nothing to do."),
            Self::SourceNotReusable => (Recurring, "source failing",
                "Early builds of LoopX make no delta while a source of the work context is failing.",
                "Repair the source."),
            Self::DeltaNotSmaller => (Recurring, "delta not smaller",
                "A delta would have been no smaller than the full response.",
                "Nothing: full is the smaller answer."),
            Self::FullCheaper => (Recurring, "full cheaper",
                "Reading a delta would have cost as much as reading the full response.",
                "Nothing: full is the cheaper answer."),
            Self::ReconstructionFailed => (Recurring, "reconstruction failed",
                "LoopX made a delta that failed its own check.",
                "Report it to LoopX; `ctxscope report` writes something safe to attach."),
        };
        About { nature, label, meaning, advice }
    }
}

impl Trigger {
    /// Its label, and the meaning and advice that replace those of `cause`.
    #[rustfmt::skip]
    fn about(self, cause: Cause) -> (&'static str, Option<&'static str>, Option<&'static str>) {
        let (label, meaning, advice) = match self {
            Self::Compaction => ("compaction",
                "Codex compacted its context, so LoopX started again from a full response.",
                "Nothing, if it is rare. Otherwise have each turn read less, or give Codex a larger context window."),
            Self::Interrupt => ("interrupt",
                "Codex was interrupted at work, so LoopX started again from a full response.",
                "Nothing, if it is rare. Otherwise let Codex finish; look for a timeout that is too short."),
            Self::FailedRead => ("failed read",
                "The agent's `context-read` of a saved response failed, so LoopX started again from a full response.",
                "Correct the agent's context-read. Even one bad --select makes it fail, and --list shows the pointers."),
            Self::Resume => ("resume",
                "The session was resumed, and LoopX could not tell what the model still held.",
                "Keep the session open between turns. A resume resets if the latest response was read only in part, \
                 or the model or permission mode changed."),
            Self::Untrusted => ("untrusted",
                "Codex does not run LoopX's hook, because nobody has trusted it.",
                "Review and trust LoopX's hooks in Codex, then resume the session."),
            Self::Modified => ("modified",
                "Codex does not run LoopX's hook, because it was edited after it was trusted.",
                "Review and trust LoopX's hooks in Codex again, then resume the session."),
            Self::Disabled => ("disabled",
                "A setting of Codex's turns LoopX's hook off.",
                "Take that setting out of Codex's config.toml, then resume the session."),
            Self::BrokenFile => ("broken file",
                "Codex cannot use a settings file that LoopX's hook depends on.",
                "Repair that file, then resume the session. Trusting the hooks again will not help."),
            Self::Matcher => ("matcher",
                "The matcher of LoopX's hook leaves out an occasion on which it must run.",
                "Take the matcher out, trust the hook again in Codex, then resume the session."),
            Self::Worktree => ("worktree",
                "The project's hooks do not reach the worktree that the session runs in.",
                "Create that folder in the worktree, then resume the session."),
            Self::OtherRoot => ("other root",
                "LoopX's hooks keep the session journal under one runtime root, and the guard seeks it under another.",
                "Give the hooks the runtime root that the guard uses, trust them again, then resume the session."),
            Self::BeganOff => ("began while off",
                "The session began while deltas were off, so LoopX keeps no session journal of what it was sent.",
                RESUME),
            Self::NoHost if cause == Cause::HooksMissing => ("no host",
                "LoopX's hook does nothing, because its command does not say which host runs it.",
                "Add the guard's host flag to each hook's command, trust them again, then resume the session."),
            Self::NoHost => ("no host",
                "The guard's command line names no host that gets deltas.",
                "Add --codex-app to the guard, or --runtime-profile codex_app_ssh_goal for an SSH Goal, as its only \
                 host flag."),
            Self::Goal => ("goal",
                "The call asked about another goal than the one before.",
                "Give each goal a session of its own."),
            Self::Agent => ("agent",
                "The call named another agent than the one before.",
                "Give each agent a session of its own."),
            Self::Surface => ("form",
                "The call asked for another form of answer than the one before.",
                "Pass --turn-envelope on every guard call of the session, or on none."),
            Self::Flag => ("flag",
                "A flag on the guard's command line turns it off.",
                "Take the `off` flag out of the guard's command line."),
            Self::Environment => ("environment",
                "LOOPX_CONTEXT_DELIVERY=off turns context delivery off for the guard.",
                "Unset LOOPX_CONTEXT_DELIVERY where the guard runs."),
            Self::JournalMode => return ("not private", None, None),
            Self::JournalCorrupt => return ("corrupt", None, None),
        };
        (label, Some(meaning), Some(advice))
    }
}

pub(super) fn advice(cause: Cause, trigger: Option<Trigger>) -> &'static str {
    trigger.and_then(|trigger| trigger.about(cause).2).unwrap_or(cause.about().advice)
}

impl Why {
    /// A few words: `baseline reset (compaction)`, or the likeliest candidates.
    pub fn label(&self) -> String {
        if let Some(exemption) = self.exemption {
            return exemption.label().to_owned();
        }
        match (self.cause, self.trigger, self.candidates.as_slice()) {
            (Some(Cause::HooksMissing), Some(Trigger::BeganOff), _) => "began while deltas were off".to_owned(),
            (Some(cause), Some(trigger), _) => format!("{} ({})", cause.about().label, trigger.about(cause).0),
            (Some(cause), None, _) => cause.about().label.to_owned(),
            (None, _, [first, second]) => format!("{} or {}", first.about().label, second.about().label),
            (None, ..) => "cause unknown".to_owned(),
        }
    }

    /// One sentence, about the trigger alone if that is known. `None` with no cause.
    pub fn meaning(&self) -> Option<&'static str> {
        if let Some(exemption) = self.exemption {
            return Some(exemption.meaning());
        }
        let cause = self.cause?;
        Some(self.trigger.and_then(|trigger| trigger.about(cause).1).unwrap_or(cause.about().meaning))
    }
}
