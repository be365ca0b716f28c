use std::io;

use anyhow::{Context, bail};
use rayon::prelude::*;

use super::output::{Cell, Tone, plain, tell};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::config::{Acceptance, Settings};
use crate::diagnose::{self, Cause, Code, Examination, Finding, Item, Subject};
use crate::home::Home;
use crate::loopx::preference::Referee;
use crate::loopx::root::Places;
use crate::model::{Model, TimeRange};
use crate::scan;
use crate::text::counted;
use crate::view::doctor::{self, mark};
use crate::view::{Field, Link};

/// The checklist names only this many sessions; the findings speak for the rest.
const SESSIONS_SHOWN: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Doctor {
    /// Examine only this session; the start or end of its id is enough
    id: Option<String>,
    /// Show the evidence for healed causes too, and list every session
    #[arg(long, short)]
    all: bool,
    /// Record that this finding is intended here, so that it no longer alarms. With ID, for that goal and agent only
    #[arg(long, value_name = "CODE", group = "decision")]
    accept: Option<Code>,
    /// Take back what --accept recorded
    #[arg(long, value_name = "CODE", group = "decision")]
    revoke: Option<Code>,
    /// Accept or revoke for this goal only
    #[arg(long, requires = "decision", conflicts_with = "id")]
    goal: Option<String>,
    /// Accept or revoke for this agent only
    #[arg(long, requires = "decision", conflicts_with = "id")]
    agent: Option<String>,
    #[command(flatten)]
    period: Period,
}

impl Doctor {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let (places, range) = (options.places()?, self.period.range()?);
        if let Some(code) = self.accept.or(self.revoke) {
            return self.decide(code, places, options, out);
        }
        let referee = options.referee(&places);
        let model = std::thread::scope(|scope| {
            scope.spawn(|| referee.as_ref().map(Referee::probe));
            options.model_for_findings(places, if self.id.is_some() { TimeRange::ALL } else { range })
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
        findings.par_iter_mut().filter(|it| it.is_standing() || self.all || chosen.is_some()).for_each(|finding| {
            if let Some(location) = finding.failure_location() {
                finding.quote(&scan::failure_at(location, &model));
            }
        });
        let is_fine = !findings.iter().any(Finding::is_standing);
        if out.wants_json() {
            out.json(&Examination { findings, checklist })?;
        } else {
            self.print_checklist(&checklist, out)?;
            self.print_findings(&findings, &model, out)?;
        }
        Ok(is_fine.into())
    }

    /// Accepts findings with `code`, or takes that back.
    fn decide(&self, code: Code, places: Places, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let model = options.model_of(places);
        let (mut goal, mut agent) = (self.goal.clone(), self.agent.clone());
        if let Some(id) = &self.id {
            let session = model.find_session(id)?;
            goal = Some(session.goal_id.as_deref().context("that session has no goal")?.to_owned());
            agent = session.agent_id.as_deref().map(str::to_owned);
        }
        let root = model.machine.root_of(goal.as_deref());
        let root = root.context("no LoopX runtime root was found; name one with --runtime-root")?.path.clone();
        let wanted = Acceptance { code: code.to_string(), root, goal, agent };
        if self.accept.is_some() {
            for root in
                model.machine.places.roots.iter().filter(|root| wanted.goal.is_none() || root.path == wanted.root)
            {
                Acceptance { root: root.path.clone(), ..wanted.clone() }.save()?;
            }
            let findings = diagnose::findings(&model, jiff::Timestamp::now());
            if !findings
                .iter()
                .any(|it| wanted.covers(&it.code.to_string(), it.goal_id.as_deref(), it.agent_id.as_deref()))
            {
                tell("no finding fits that now; it will count for any that comes");
            }
        } else {
            let is_within = |it: &&Acceptance| wanted.covers(&it.code, it.goal.as_deref(), it.agent.as_deref());
            let saved: Vec<_> = model.machine.accepted.iter().map(|(_, it)| it).filter(is_within).collect();
            if saved.is_empty() {
                bail!(
                    "{wanted} was not accepted; without ID, --goal and --agent this takes back every {code} of the root"
                );
            }
            for acceptance in saved {
                acceptance.revoke()?;
            }
        }
        let path = Settings::path().unwrap_or_default();
        if out.wants_json() {
            let Acceptance { code, root, goal, agent } = wanted;
            out.json(&serde_json::json!({
                "accepted": self.accept.is_some(), "code": code, "root": root.to_string_lossy(),
                "goal_id": goal, "agent_id": agent, "settings": path.to_string_lossy(),
            }))?;
        } else {
            let verb = if self.accept.is_some() { "Accepted" } else { "No longer accepted" };
            out.line([plain(format_args!("{verb}: {wanted}. Saved in {}.", path.display()))])?;
        }
        Ok(Answer::Yes)
    }

    fn print_checklist(&self, checklist: &[Item], out: &mut Output) -> io::Result<()> {
        let machine = checklist.iter().take_while(|item| item.subject != Subject::Session).count();
        let shown = if self.all { checklist.len() } else { checklist.len().min(machine + SESSIONS_SHOWN) };
        let row = |item: &Item| vec![mark(item.verdict), Tone::Dim.of(item.subject), plain(&item.text)];
        out.table(&[], checklist[..shown].iter().map(row))?;
        if shown < checklist.len() {
            let rest = counted(checklist.len() - shown, "more session");
            out.line([Tone::Dim.of(format_args!("   and {rest} (--all lists them)"))])?;
        }
        Ok(())
    }

    fn print_findings(&self, findings: &[Finding], model: &Model, out: &mut Output) -> io::Result<()> {
        // The one thing to know about a LoopX without deltas is said in full.
        let lacks_feature = |it: &Finding| it.code == Code::Cause(Cause::NotActivated) && !model.machine.has_feature();
        let (standing, mut notes): (Vec<_>, Vec<_>) =
            diagnose::merged(findings).into_iter().partition(|(it, _)| it.is_standing() || self.all);
        notes.sort_by_key(|(note, _)| !note.is_accepted);
        let lack = notes.iter().position(|(note, _)| lacks_feature(note)).map(|at| notes.remove(at));
        for (finding, sessions) in standing.iter().chain(&lack) {
            out.line([])?;
            out.line(doctor::heading(finding, *sessions))?;
            out.fields(&with_paths(doctor::fields(finding), &model.machine.places.home))?;
        }
        out.line([])?;
        if !notes.is_empty() {
            out.line([Tone::Dim.of("Also seen, needing nothing now (--all shows the evidence):")])?;
            let row = |(note, sessions): &(Finding, usize)| {
                let owner = plain(doctor::owner(note, *sessions));
                vec![Cell::default(), plain(doctor::title(note)), owner, Tone::Dim.of(note.cost())]
            };
            out.table(&[], notes.iter().take(SESSIONS_SHOWN).map(row))?;
            out.line([])?;
        }
        if findings.iter().any(Finding::is_standing) {
            out.line([Tone::Dim.of("If one of these is intended, add --accept and its code.")])
        } else if model.is_empty() {
            super::sessions::print_nothing_found(&model.machine.places, out)
        } else {
            out.line([Tone::Good.of("✓ "), plain("No standing problem.")])
        }
    }
}

/// Spells out where the evidence is, and drops what only a screen can follow.
fn with_paths(fields: Vec<Field>, home: &Home) -> Vec<Field> {
    let mut printed = Vec::new();
    for field in fields {
        match field.link.clone() {
            Some(Link::Preference(_)) => {}
            Some(Link::Evidence(location)) => {
                let place = Tone::Dim.of(format_args!("{} {}", home.abbreviate(&location.path), location.pointer));
                printed.extend([field, Field::new("", [place])]);
            }
            _ => printed.push(field),
        }
    }
    printed
}
