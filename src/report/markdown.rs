//! The report as Markdown. It sees only the [`Report`], never the model.

use std::fmt::{self, Display, Formatter};

use itertools::Itertools;

use super::redacted::{Finding, Report, Response, Responses};
use crate::diagnose::Trigger;
use crate::model::Mode;
use crate::text::{Size, counted};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "# ctxscope report\n")?;
        writeln!(
            f,
            "Names are stand-ins and times are relative. No text, path or digest of the machine is included.\n"
        )?;
        self.write_setup(f)?;
        writeln!(f, "\n## Findings\n")?;
        if self.findings.is_empty() {
            writeln!(f, "None.")?;
        }
        for finding in &self.findings {
            writeln!(f, "- {finding}")?;
        }
        writeln!(f, "\n## Timeline")?;
        if self.sessions_omitted > 0 {
            writeln!(f, "\nLeft out: {}.", counted(self.sessions_omitted, "older session"))?;
        }
        for session in &self.sessions {
            let journal = match (session.has_journal, session.host.gets_deltas()) {
                (true, _) => "present",
                (false, true) => "missing",
                (false, false) => "not needed",
            };
            writeln!(f, "\n### {}\n\nSession journal {journal}, transcript {}.", session.session, session.transcript)?;
            session.responses.fmt(f)?;
        }
        if !self.unattributed.deliveries.is_empty() {
            write!(f, "\n### Not tied to a session\n{}", self.unattributed)?;
        } else if self.sessions.is_empty() {
            writeln!(f, "\nNo sessions were found.")?;
        }
        Ok(())
    }
}

impl Report {
    fn write_setup(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let versions = &self.versions;
        let or = |text: String, other: &str| if text.is_empty() { other.to_owned() } else { text };
        let loopx = versions.loopx.iter().map(ToString::to_string).chain([versions.loopx_state.into()]).join(", ");
        let preference = self.preference.value.map_or(self.preference.state.replace('_', " "), |it| it.to_string());
        let digests = self.digests.iter().map(|(status, count)| format!("{status} {count}")).join(", ");
        let turns = self.turns.iter().map(|(outcome, count)| format!("{outcome} {count}")).join(", ");
        let mut rows = vec![("ctxscope", format!("{} on {}", versions.ctxscope, versions.system)), ("LoopX", loopx)];
        // No hook is listed on a machine without Codex.
        if !self.hooks.is_empty() {
            rows.push(("Codex", or(versions.codex.iter().join(", "), "unknown")));
        }
        if !versions.claude_code.is_empty() {
            rows.push(("Claude Code", versions.claude_code.iter().join(", ")));
        }
        rows.push(("Preference", preference));
        rows.push(("Digests", or(digests, "none to check")));
        rows.push(("Turns", or(turns, "none")));
        let hooks = self.hooks.iter().map(|hook| [format!("{} hook", hook.event), hook.verdict.to_string()]);
        table(f, ["Setup", ""], rows.into_iter().map(|(label, value)| [label.into(), value]).chain(hooks))
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "**{}** {}", self.severity, coded(self.code, self.trigger))?;
        if let Some(session) = self.session {
            write!(f, " in {session}")?;
        }
        write!(f, " ({}", self.confidence)?;
        if self.responses > 0 {
            write!(f, "; {}", counted(self.responses, "response"))?;
        }
        if self.bytes_in_full > 0 {
            write!(f, ", {} in full", Size(self.bytes_in_full))?;
        }
        write!(f, "). {}", self.meaning)?;
        if !self.candidates.is_empty() {
            write!(f, " Not ruled out: `{}`.", self.candidates.iter().join("`, `"))?;
        }
        Ok(())
    }
}

impl Display for Responses {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.deliveries_omitted > 0 {
            writeln!(f, "\nLeft out: {}.", counted(self.deliveries_omitted, "earlier response"))?;
        }
        if self.deliveries.is_empty() {
            return writeln!(f, "\nNo responses.");
        }
        writeln!(f)?;
        let heading = ["Time", "Goal", "Agent", "Turn", "Epoch", "Mode", "Offered", "Full", "Why"];
        table(f, heading, self.deliveries.iter().map(Response::cells))
    }
}

impl Response {
    fn cells(&self) -> [String; 9] {
        let why = self.confidence.map(|confidence| match self.cause {
            Some(cause) => format!("{} ({confidence})", coded(cause, self.trigger)),
            None if !self.host_gets_deltas => "this host gets no deltas".into(),
            None => "unknown".into(),
        });
        let cut = self.is_cut.then(|| "cut by the host".to_owned());
        let damage = (self.damaged_files > 0).then(|| counted(self.damaged_files, "damaged file"));
        [
            format!("+{}:{:02}:{:02}", self.seconds / 3600, self.seconds / 60 % 60, self.seconds % 60),
            known(self.goal),
            known(self.agent),
            known(self.turn),
            known(self.epoch),
            if self.mode == Mode::Full && !self.bound {
                "full, in no session journal".into()
            } else {
                self.mode.to_string()
            },
            known(self.offered_bytes.map(Size)),
            known(self.full_bytes.map(Size)),
            [why, cut, damage].into_iter().flatten().join(", "),
        ]
    }
}

fn coded(code: impl Display, trigger: Option<Trigger>) -> String {
    trigger.map_or_else(|| format!("`{code}`"), |trigger| format!("`{code}` by `{trigger}`"))
}

fn known(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Padded, so that it reads as well in a terminal as on a page. Every cell is ASCII.
fn table<const N: usize>(
    f: &mut Formatter<'_>,
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let mut rows = [heading.map(str::to_owned)].into_iter().chain(rows).collect_vec();
    let widths: [usize; N] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    for row in rows {
        writeln!(f, "| {} |", row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).join(" | "))?;
    }
    Ok(())
}
