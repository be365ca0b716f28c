//! `pref set`, `remove` and `rollback`: preview, consent, apply.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use super::print_record;
use crate::cli::output::{Tone, plain, tell};
use crate::cli::{Answer, Output};
use crate::history::History;
use crate::loopx::preference::{Action, Change, Editor, Effect, Error, Probe, Proposal, Receipt, Referee, Store};
use crate::loopx::root::Places;
use crate::scan::Scanner;
use crate::view::doctor::threads_to_resume;

/// A change that needs no referee asks one only to word its effects, and a broken LoopX must not hold up the cure.
const SHORT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Debug, clap::Args)]
pub struct Consent {
    /// Apply the change, if its plan still has this revision
    #[arg(long, value_name = "PLAN_REVISION", conflicts_with = "yes")]
    apply: Option<String>,
    /// Apply the change without asking
    #[arg(long, short)]
    yes: bool,
}

pub struct Writer<'a> {
    pub places: &'a Places,
    pub referee: &'a Referee,
    pub unchecked: bool,
}

impl Writer<'_> {
    pub fn run(
        &self,
        change: impl FnOnce(&Store) -> Result<Change, Error>,
        consent: &Consent,
        out: &mut Output,
    ) -> anyhow::Result<Answer> {
        let editor = match Editor::new(self.places, self.referee.clone()) {
            Ok(editor) => editor.unchecked(self.unchecked),
            Err(error) => return fail(error, None, out),
        };
        let done = change(&editor.store)
            .map_err(Into::into)
            .and_then(|change| edit(&editor, self.places, &change, consent, out));
        done.or_else(|error| fail(error.downcast()?, None, out))
    }
}

fn edit(
    editor: &Editor,
    places: &Places,
    change: &Change,
    consent: &Consent,
    out: &mut Output,
) -> anyhow::Result<Answer> {
    let proposal = editor.preview(change)?;
    if consent.apply.as_ref().is_some_and(|expected| *expected != proposal.plan.revision.to_string()) {
        return stale(editor, &proposal, out);
    }
    let mut threads = None;
    if proposal.turns_deltas_on() {
        threads = threads_to_resume(&Scanner::new(places.clone(), History::off()).load(), &proposal);
    }
    let threads = threads.as_deref();
    if consent.yes || consent.apply.is_some() {
        return match editor.apply(&proposal, &mut |_| {}) {
            Err(Error::Stale) => stale(editor, &editor.preview(change)?, out),
            applied => report(editor, &proposal, &applied?, threads, out),
        };
    }
    print_preview(editor, &proposal, out)?;
    print_caution(threads, out)?;
    if out.wants_json() || !proposal.plan.action.writes() || editor.read_only.is_some() {
        return Ok(Answer::Yes);
    }
    out.line([])?;
    if !(out.is_terminal() && io::stdin().is_terminal()) {
        let flag = Tone::Accent.of(format_args!("--apply {}", proposal.plan.revision));
        out.line([plain("Nothing was written. To go ahead, add "), flag])?;
        return Ok(Answer::Yes);
    }
    if !is_confirmed(out)? {
        tell("nothing was written");
        return Ok(Answer::No);
    }
    match editor.apply(&proposal, &mut |_| {}) {
        Err(Error::Stale) => {
            tell("the configuration changed meanwhile, so nothing was written. This is the new plan:");
            edit(editor, places, change, consent, out)
        }
        applied => report(editor, &proposal, &applied?, threads, out),
    }
}

fn is_confirmed(out: &mut Output) -> io::Result<bool> {
    write!(out, "Apply? [y/N] ")?;
    out.flush()?;
    let mut reply = String::new();
    io::stdin().read_line(&mut reply)?;
    Ok(matches!(reply.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn stale(editor: &Editor, fresh: &Proposal, out: &mut Output) -> anyhow::Result<Answer> {
    if !out.wants_json() {
        print_preview(editor, fresh, out)?;
        out.flush()?;
    }
    fail(Error::Stale, Some(fresh), out)
}

fn fail(error: Error, fresh: Option<&Proposal>, out: &mut Output) -> anyhow::Result<Answer> {
    if out.wants_json() {
        let plan = fresh.map_or("null".into(), |proposal| proposal.record().to_string());
        print_record(&error.record().with_source("plan", &plan), out)?;
    }
    if !error.is_refusal() {
        return Err(error.into());
    }
    tell(error);
    Ok(Answer::No)
}

fn print_preview(editor: &Editor, proposal: &Proposal, out: &mut Output) -> io::Result<()> {
    if let Some(reason) = &editor.read_only {
        tell(format_args!("this plan cannot be applied here: {reason}"));
    }
    if out.wants_json() {
        warn_if_doubtful(proposal);
        return print_record(&proposal.record(), out);
    }
    out.facts(proposal.facts().into_iter().map(|(label, fact)| (label, plain(fact))))?;
    if proposal.plan.action == Action::Blocked {
        out.line([])?;
        out.line([Tone::Bad.of(format_args!("✗ {}", Error::Blocked))])?;
    }
    if !proposal.plan.action.writes() {
        return Ok(());
    }
    let ask_briefly = || editor.referee.clone().with_timeout(SHORT_TIMEOUT).probe().support();
    let support = editor.referee.known().map_or_else(ask_briefly, Probe::support);
    let rows = proposal.effect_changes(support).map(|shift| {
        let after = if shift.is_change() { Tone::Heading.of(&shift.after) } else { Tone::Dim.of("the same") };
        vec![plain(shift.before.caller.label()), plain(&shift.before), after]
    });
    out.line([])?;
    out.table(&["guard call", "gets now", "after"], rows)?;
    out.line([Tone::Dim.of(Effect::LEGEND)])?;
    proposal.cautions(support).iter().try_for_each(|caution| out.line([Tone::Warning.of(format_args!("! {caution}"))]))
}

fn print_caution(caution: Option<&str>, out: &mut Output) -> io::Result<()> {
    match caution {
        Some(caution) if out.wants_json() => tell(caution),
        Some(caution) => out.line([Tone::Warning.of(format_args!("! {caution}"))])?,
        None => {}
    }
    Ok(())
}

fn warn_if_doubtful(proposal: &Proposal) {
    if proposal.approval.is_doubtful() {
        tell(format_args!("the value was {}", proposal.approval));
    }
}

fn report(
    editor: &Editor,
    proposal: &Proposal,
    receipt: &Receipt,
    threads: Option<&str>,
    out: &mut Output,
) -> anyhow::Result<Answer> {
    warn_if_doubtful(proposal);
    if out.wants_json() {
        print_record(&receipt.record, out)?;
        print_caution(threads, out)?;
        return Ok(Answer::Yes);
    }
    let (before, stored) = (proposal.plan.current.saved(), &receipt.stored);
    if !proposal.plan.action.writes() {
        out.line([plain(format_args!("Unchanged: {before}. Nothing was written."))])?;
        return Ok(Answer::Yes);
    }
    let verb = if proposal.plan.undoes.is_some() { "rolled back" } else { "applied" };
    let mut rows = vec![
        (verb, plain(format_args!("{before} → {}", stored.saved()))),
        ("read back", Tone::Good.of(format_args!("✓ {}", stored.revision()))),
        ("cost", plain(proposal.cost())),
    ];
    let undo = |id| Tone::Accent.of(editor.command(&Change::Rollback(id)));
    rows.extend(receipt.transaction.clone().map(|id| ("to undo", undo(id))));
    out.facts(rows)?;
    print_caution(threads, out)?;
    Ok(Answer::Yes)
}
