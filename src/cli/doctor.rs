use std::io;

use itertools::Itertools;

use super::output::{Cell, Tone, plain};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::diagnose::{self, Code, Examination, Finding, Item, Subject, Verdict};
use crate::diagnose::{Cause, Evidence};
use crate::home::Home;
use crate::loopx::preference::Referee;
use crate::model::{Model, TimeRange};
use crate::text::counted;

/// The checklist names only this many sessions; the findings speak for the rest.
const SESSIONS_SHOWN: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Doctor {
    /// Examine only this session; the start or end of its id is enough
    id: Option<String>,
    /// Show the evidence for healed causes too, and list every session
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    period: Period,
}

impl Doctor {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let (places, range) = (options.places()?, self.period.range()?);
        let referee = options.referee(&places);
        let model = std::thread::scope(|scope| {
            scope.spawn(|| referee.as_ref().map(Referee::probe));
            options.model_within(places, if self.id.is_some() { TimeRange::ALL } else { range })
        });
        let chosen = self.id.as_deref().map(|id| model.find_session(id)).transpose()?.map(|session| session.key);
        let Examination { mut findings, mut checklist } =
            diagnose::examine(&model, referee.as_ref().map(Referee::probe), jiff::Timestamp::now());
        findings.retain(|finding| finding.concerns(range, &model));
        checklist
            .retain(|item| item.session.and_then(|key| model.session(key)).is_none_or(|it| it.is_active_in(range)));
        if chosen.is_some() {
            findings.retain(|finding| {
                finding.session == chosen || (finding.session.is_none() && finding.goal_id.is_none())
            });
            checklist.retain(|item| item.session.is_none() || item.session == chosen);
        }
        let is_fine = !findings.iter().any(Finding::is_standing);
        if out.wants_json() {
            out.json(&Examination { findings, checklist })?;
        } else {
            self.print_checklist(&checklist, out)?;
            self.print_findings(&findings, &model, out)?;
        }
        Ok(is_fine.into())
    }

    fn print_checklist(&self, checklist: &[Item], out: &mut Output) -> io::Result<()> {
        let machine = checklist.iter().take_while(|item| item.subject != Subject::Session).count();
        let shown = if self.all { checklist.len() } else { checklist.len().min(machine + SESSIONS_SHOWN) };
        let row = |item: &Item| vec![mark(item.verdict, ""), Tone::Dim.of(item.subject), plain(&item.text)];
        out.table(&[], checklist[..shown].iter().map(row))?;
        if shown < checklist.len() {
            out.line([Tone::Dim
                .of(format_args!("   and {} (--all lists them)", counted(checklist.len() - shown, "older session")))])?;
        }
        Ok(())
    }

    fn print_findings(&self, findings: &[Finding], model: &Model, out: &mut Output) -> io::Result<()> {
        let (standing, notes): (Vec<_>, Vec<_>) =
            diagnose::merged(findings).into_iter().partition(|(it, _)| it.is_standing() || self.all);
        for (finding, sessions) in &standing {
            out.line([])?;
            let place = place(finding, *sessions, model);
            out.line([
                mark(finding.severity.into(), &format!(" {}", finding.title)),
                plain("  "),
                Tone::Heading.of(place),
            ])?;
            print_details(finding, &model.machine.places.home, out)?;
        }
        out.line([])?;
        if !notes.is_empty() {
            out.line([Tone::Dim.of("Also seen, needing nothing now (--all shows the evidence):")])?;
            let row = |(note, sessions): &(Finding, usize)| {
                vec![
                    Cell::default(),
                    plain(&note.title),
                    plain(place(note, *sessions, model)),
                    Tone::Dim.of(note.toll()),
                ]
            };
            out.table(&[], notes.iter().take(SESSIONS_SHOWN).map(row))?;
            out.line([])?;
        }
        let lacks_feature =
            |note: &&Finding| note.code == Code::Cause(Cause::NotActivated) && !model.machine.has_feature();
        if let Some(note) = notes.iter().map(|(note, _)| note).find(lacks_feature) {
            out.line([plain(note.meaning)])?;
            out.line([plain(&note.fix.advice)])?;
        }
        match findings.iter().any(Finding::is_standing) {
            _ if model.is_empty() => super::sessions::print_nothing_found(&model.machine.places, out),
            false => out.line([Tone::Good.of("✓ "), plain("No standing problem.")]),
            true => Ok(()),
        }
    }
}

fn mark(verdict: Verdict, text: &str) -> Cell {
    let (tone, sign) = match verdict {
        Verdict::Good => (Tone::Good, '✓'),
        Verdict::Note => (Tone::Dim, '·'),
        Verdict::Warning => (Tone::Warning, '!'),
        Verdict::Bad => (Tone::Bad, '✗'),
    };
    tone.of(format_args!("{sign}{text}"))
}

/// Whose problem it is.
fn place(finding: &Finding, sessions: usize, model: &Model) -> String {
    let session = match finding.session {
        Some(_) if sessions > 1 => Some(counted(sessions, "session")),
        Some(key) => model.session(key).map(|session| session.short_id()),
        None => None,
    };
    let names = [&finding.goal_id, &finding.agent_id].into_iter().flatten().map(ToString::to_string);
    Some(names.chain(session).join(" · ")).filter(|place| !place.is_empty()).unwrap_or_else(|| "this machine".into())
}

fn print_details(finding: &Finding, home: &Home, out: &mut Output) -> io::Result<()> {
    let row = |label: &str, cell| vec![Cell::default(), Tone::Dim.of(label), cell];
    let mut rows =
        vec![row("cause", plain(format_args!("{} ({}, {})", finding.meaning, finding.code, finding.confidence)))];
    if !finding.candidates.is_empty() {
        rows.push(row("could be", plain(finding.candidates.iter().join(", "))));
    }
    if finding.responses > 0 {
        rows.push(row("so far", plain(finding.toll())));
    }
    for (at, Evidence { text, location }) in finding.evidence.iter().enumerate() {
        rows.push(row(if at == 0 { "evidence" } else { "" }, plain(text)));
        rows.extend(
            location
                .iter()
                .map(|it| row("", Tone::Dim.of(format!("  {} {}", home.abbreviate(&it.path), it.pointer).trim_end()))),
        );
    }
    rows.push(row("fix", plain(&finding.fix.advice)));
    rows.extend(finding.fix.commands.iter().map(|command| row("", Tone::Accent.of(format_args!("  {command}")))));
    out.table(&[], rows)
}
