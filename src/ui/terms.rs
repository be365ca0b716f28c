//! The words and marks that help explains.

use super::screen::Tab;

pub(super) struct Term {
    pub name: &'static str,
    /// It is explained while the screen shows this, in any case.
    sign: &'static str,
    pub meaning: &'static str,
}

const fn word(name: &'static str, meaning: &'static str) -> Term {
    Term { name, sign: name, meaning }
}

const fn marks(name: &'static str, sign: &'static str, meaning: &'static str) -> Term {
    Term { name, sign, meaning }
}

const EVERYWHERE: &[Term] = &[
    marks("✓", "✓", "Checked, and found right"),
    marks("!  ✗", "", "Needs a look; is wrong"),
    marks("→", " →", "Enter on this line opens what it names"),
    marks("(2)", "", "On the Doctor tab: how many problems will not go away by themselves"),
    word("session", "One conversation of Codex or Claude Code"),
    word("turn", "One round of LoopX's: the agent asks what to do, works, and reports back"),
    word("prompt", "One message to the host, and all the work on it"),
    word("guard", "The command with which an agent asks LoopX what to do: quota should-run"),
    word("response", "The guard's answer to one call"),
    word("packet", "The work context in a response: the goal, the Todo and the requirements"),
    word("capture", "The folder in which LoopX saved the files of one response"),
    word("inline", "The packet was printed into the conversation, as LoopX 2.1.1 always does"),
    word("full", "The agent was pointed at a file with the whole packet"),
    word("delta", "The agent was pointed at only what changed since the response before"),
    word("baseline", "The earlier packet that a delta is measured against"),
    word("recovery", "A turn that was held up by an earlier, unsettled one"),
    word("epoch", "The stretch from one fresh start to the next. Its first response is always full"),
    word("session journal", "LoopX's list of what one session was sent"),
    word("run record", "LoopX's record of one `loopx turn run-once`"),
    word("context-read", "The command with which an agent reads a saved response, page by page"),
    word("hook", "A command that Codex runs to tell LoopX of a start, a compaction or a read"),
    word("digest", "A SHA-256 checksum. If one byte changes, it no longer matches"),
    word("offered", "The bytes that LoopX printed or pointed at, whether or not they arrived"),
    word("received", "The bytes that reached the model. Paging adds to them, and what goes unread is not among them"),
    marks("cut", " cut", "The host left part of a long output out before the model saw it"),
    marks("compaction", "compact", "The host replaced the conversation so far with a summary"),
    word("unsettled", "The turn took a Todo and ended without reporting back. That holds up the next"),
    marks("+1", " · +", "After a problem: how many others there are"),
];

const SESSIONS: &[Term] = &[
    marks("F Δ i x", "latest", "A row's latest responses: full, delta, inline, error"),
    marks("● … · -", "latest", "Or its latest turns: settled, running, stopped, skipped"),
    marks("x r ! ✗ ?", "latest", "And: refused, recovery, unsettled, failed, unknown"),
    marks("━━┄┄", "━", "What was offered, as a share of the whole packet"),
    word(
        "tokens in",
        "The input of all of a session's requests, also between turns. One that serves two goals gives each its turns'",
    ),
    marks("settled", " settled", "The turn's work was written back and its quota spent"),
];

const CAPTURE: &[Term] = &[
    marks("pointer", "", "The path to a value, such as /selected_todo/text. The selected one is always shown"),
    marks("▸ ▾", "", "A folded and an unfolded object or list"),
    marks("◌", "◌", "LoopX kept part of this value in the original file, for the agent to read if it needs to"),
    marks("8›", "›", "Stands for eight levels of indent"),
];

const DOCTOR: &[Term] = &[word("accept", "Say that a problem is intended, so that it no longer alarms")];

const CHANGES: &[Term] = &[marks("+ − ~", "", "Added, removed, changed")];

const PREFERENCE: &[Term] = &[
    word("entry", "The context_delivery part of LoopX's settings for this machine"),
    word("revision", "A checksum of the settings. A write is refused if it changed since the preview"),
    marks("SSH Goal", "ssh goal", "A goal that the Codex App runs over SSH"),
    word("receipt", "LoopX's record of one write, from which it can be rolled back"),
];

const SOURCES: &[Term] = &[
    word("store", "A database in which context-mode keeps long outputs out of the conversation"),
    word("context-mode", "A tool that keeps long outputs out of the conversation, and lets the agent search them"),
    word("fresh", "The file is still the one whose text was stored"),
    word("no file", "The text came from a command or a web page, so there is no file to compare"),
    word("report", "The whole output of a command, saved because it did not fit into the reply"),
    word("chunk", "One piece of such an output, as a search returns it"),
    word("section", "A part of a skill that can be loaded alone. A bundle is several"),
];

const WINDOW: &[Term] = &[
    marks("window", "", "Everything that the model is sent with one request"),
    marks("request", "", "One call of the model. Each bar of the chart is one, as high as its tokens"),
    marks("T  C  ▲", "", "Under the chart: a LoopX turn begins, a compaction, the chosen request"),
    word("requirement", "A statement in LoopX's packet that the work has to meet"),
    word("old wording", "The window holds only an earlier wording of it"),
    word("not read", "It is in a file that the agent was pointed at and has not read"),
    marks("2nd copy", " copy", "The window holds the same text more than once"),
];

/// The terms that `shown`, the text of the screen, has use for.
pub(super) fn on_screen(tab: Tab, shown: &str) -> Vec<&'static Term> {
    let own = match tab {
        Tab::Sessions => SESSIONS,
        Tab::Capture => CAPTURE,
        Tab::Changes => CHANGES,
        Tab::Preference => PREFERENCE,
        Tab::Sources => SOURCES,
        Tab::Window => WINDOW,
        Tab::Doctor => DOCTOR,
        Tab::Live | Tab::Reader => &[],
    };
    let shown = shown.to_lowercase();
    own.iter().chain(EVERYWHERE).filter(|term| shown.contains(term.sign)).collect()
}
