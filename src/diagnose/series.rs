//! From the causes of one session's responses to its findings.

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::rules::{bad_baseline, bad_journal, why};
use super::{
    Cause, Code, Confidence, Evidence, Finding, Fix, Issue, Nature, Scope, Severity, Trigger, Why, cuts, machine,
};
use crate::hosts::Host;
use crate::model::{Mode, Model, Response, Session, SessionTranscript, Step};
use crate::text::counted;

/// A response this young may be half written.
const SETTLING_SECONDS: i64 = 3;
/// So many full responses in a row stand, even if each has another cause.
const MIXED_RUN: usize = 3;
struct Explained<'a> {
    response: &'a Response,
    why: Option<Why>,
}

impl Explained<'_> {
    fn cause(&self) -> Option<Cause> {
        self.why.as_ref()?.cause
    }

    fn nature(&self) -> Nature {
        self.cause().map_or(Nature::Recurring, |cause| cause.about().nature)
    }
}

/// Leaves out a last response that LoopX may still be writing.
fn explained<'a>(steps: impl Iterator<Item = Step<'a>>, now: Timestamp) -> Vec<Explained<'a>> {
    // What we cannot read has a finding of its own, and is no evidence of anything else.
    let why = |step: &Step<'_>| if step.response.unsupported().is_some() { None } else { why(step) };
    let mut rows: Vec<_> = steps.map(|step| Explained { response: step.response, why: why(&step) }).collect();
    let is_young = |response: &Response| (0..SETTLING_SECONDS).contains(&(now.as_second() - response.at.as_second()));
    rows.pop_if(|last| !last.response.is_complete && is_young(last.response));
    rows
}

/// The responses of one session, or the unattributed ones of one goal and agent.
pub(super) struct ResponseSeries<'a> {
    rows: Vec<Explained<'a>>,
    /// The calls that were never meant to get a delta.
    exempt: Vec<Explained<'a>>,
    session: Option<&'a Session>,
    model: &'a Model,
    /// No session has since taken over from it.
    pub is_current: bool,
}

impl<'a> ResponseSeries<'a> {
    pub fn new(
        steps: impl Iterator<Item = Step<'a>>,
        session: Option<&'a Session>,
        model: &'a Model,
        now: Timestamp,
    ) -> Self {
        let is_exempt = |row: &Explained<'_>| row.why.as_ref().is_some_and(|why| why.exemption.is_some());
        let (exempt, rows) = explained(steps, now).into_iter().partition(is_exempt);
        Self { rows, exempt, session, model, is_current: true }
    }

    fn scope(&self) -> Scope<'a> {
        Scope {
            machine: &self.model.machine,
            session: self.session,
            response: self.rows.last().map(|row| row.response),
        }
    }

    pub fn latest_cause(&self) -> Option<Cause> {
        self.rows.last()?.cause()
    }

    pub fn has_succeeded(&self) -> bool {
        self.rows.iter().any(|row| row.response.mode != Mode::Error)
    }

    fn responses(&self) -> impl DoubleEndedIterator<Item = &Response> {
        self.rows.iter().map(|row| row.response)
    }

    fn is_latest(&self, response: &Response) -> bool {
        self.rows.last().is_some_and(|last| last.response.id == response.id)
    }

    pub fn findings(&self, new_each_turn: Option<&Why>) -> Vec<Finding> {
        let new_each_turn = new_each_turn.map(|why| Finding::standing(why, self.scope()).counting(self.responses()));
        let mut found = Vec::from_iter(new_each_turn.or_else(|| self.standing()));
        for why in self.session.map(|session| faults_of_directory(session, self.model)).unwrap_or_default() {
            match found.iter_mut().find(|finding| Some(finding.code) == why.cause.map(Code::Cause)) {
                Some(finding) => {
                    finding.fix = why.fix(self.scope());
                    for evidence in why.evidence {
                        if !finding.evidence.contains(&evidence) {
                            finding.evidence.push(evidence);
                        }
                    }
                }
                None => {
                    let affected = self.rows.last().filter(|row| row.cause() == why.cause);
                    found.push(Finding::standing(&why, self.scope()).counting(affected.map(|row| row.response)));
                }
            }
        }
        let needs_nothing_else = found.is_empty();
        found.extend(self.healed().filter(|healed| found.iter().all(|it| it.code != healed.code)).collect_vec());
        found.extend(self.awaits_resume());
        // Where no call is meant to get a delta, a cut matters all the same.
        let others = self
            .exempt
            .iter()
            .filter(|row| row.why.as_ref().is_some_and(|why| why.exemption == Some(super::Exemption::NoDeltas)));
        let guards = self.responses().merge_by(others.map(|row| row.response), |a, b| a.order() <= b.order());
        found.extend(cuts::of_guards(&guards.collect_vec(), self.scope()));
        found.extend(self.session.and_then(|session| cuts::of_reads(session, &self.model.machine)));
        found.extend(self.problems(needs_nothing_else));
        found
    }

    fn standing(&self) -> Option<Finding> {
        if !self.is_current {
            return None;
        }
        // A refusal says nothing about delivery, unless nothing else is happening.
        let is_refusal = |row: &&Explained<'_>| row.cause() == Some(Cause::GuardRefused);
        let refusals = self.rows.iter().rev().take_while(is_refusal);
        let refused_turns = refusals.map(|row| &row.response.turn_instance_id).dedup().count();
        let newest_first = self.rows.iter().rev().filter(|row| refused_turns > 1 || !is_refusal(row));
        let full: Vec<_> =
            newest_first.take_while(|row| row.why.is_some() && row.nature() != Nature::Passing).collect();
        let (latest, why) = (full.first()?, full.first()?.why.as_ref()?);
        let alike = full.iter().take_while(|row| row.cause() == why.cause).count();
        let stands = match latest.nature() {
            Nature::Lasting => !self.has_healed(why),
            // A lasting cause that gave way to another has ended, and says nothing of what comes next.
            _ => alike > 1 || full.iter().take_while(|row| row.nature() != Nature::Lasting).count() >= MIXED_RUN,
        };
        stands
            .then(|| Finding::standing(why, self.scope()).counting(full[..alike].iter().rev().map(|row| row.response)))
    }

    /// Whether what made the latest response full has since been put right.
    fn has_healed(&self, why: &Why) -> bool {
        let (machine, latest) = (&self.model.machine, self.responses().next_back());
        let preference = &machine.preference;
        let was_rewritten = preference.written.zip(latest).is_some_and(|(written, response)| written > response.at);
        match why.cause {
            Some(Cause::PreferenceOff) => !preference.is_off(),
            Some(Cause::DeltaOff) => why.trigger.is_none() && was_rewritten && !preference.is_delta_off(),
            Some(Cause::UnsafeRoot) => machine.unsafe_roots.is_empty(),
            Some(Cause::UnsafeSessionDir) => why.refusal.is_none(),
            Some(Cause::HooksMissing | Cause::JournalDiscarded | Cause::CwdMismatch) => {
                self.session.is_some_and(|session| session.usable_journal().is_some())
            }
            // Where there is no such feature, or no session to have it, there is nothing to put right.
            Some(Cause::NotActivated) if why.trigger.is_none() => {
                !machine.has_feature() || latest.is_some_and(|response| response.run().is_some())
            }
            _ => false,
        }
    }

    /// One note for each cause seen earlier.
    fn healed(&self) -> impl Iterator<Item = Finding> {
        let mut seen: IndexMap<_, (&Why, Vec<&Response>)> = IndexMap::new();
        for row in self.rows.iter().chain(&self.exempt) {
            let Some(why) = row.why.as_ref().filter(|why| why.cause != Some(Cause::ColdStart)) else { continue };
            let (latest, responses) = seen.entry((why.cause, why.trigger, why.exemption)).or_insert((why, Vec::new()));
            *latest = why;
            responses.push(row.response);
        }
        let note = |(why, responses)| {
            super::claude_code::named(Finding::of(why, Severity::Info, self.scope()).counting(responses), why)
        };
        seen.into_values().map(note).map(|finding| machine::for_this_loopx(finding, self.scope()))
    }

    /// Deltas have been turned on since its latest response. It stands only once a response shows it, as the
    /// thread may be resumed anyway.
    fn awaits_resume(&self) -> Option<Finding> {
        let (session, latest, preference) = (self.session?, self.rows.last()?, &self.model.machine.preference);
        let may_have_been_off = latest.why.as_ref().is_some_and(|why| {
            let mut causes = why.cause.iter().chain(&why.candidates);
            why.trigger.is_none() && causes.any(|cause| matches!(cause, Cause::PreferenceOff | Cause::DeltaOff))
        });
        let is_on_since = !preference.is_delta_off() && preference.written > Some(latest.response.at);
        if !may_have_been_off || !is_on_since || session.usable_journal().is_some() || session.host() != Host::Codex {
            return None;
        }
        let evidence = Evidence::preference(preference, "deltas were turned on after its latest response");
        let why = Why::new(Cause::HooksMissing, Confidence::Inferred, evidence).by(Trigger::BeganOff);
        Some(Finding::of(&why, Severity::Info, self.scope()))
    }

    /// A problem with the latest response needs a hand, unless a cause already tells of it.
    fn problems(&self, may_warn: bool) -> Vec<Finding> {
        let mut found = Vec::new();
        for is_unsupported in [true, false] {
            let has_such = |it: &&Response| {
                // A run record that cannot be read is a finding of the machine's.
                let is_told = it.run().is_some_and(|run| run.journal.is_err());
                !is_told && !it.problems.is_empty() && it.unsupported().is_some() == is_unsupported
            };
            let Some(response) = self.responses().rfind(has_such) else { continue };
            let warns = is_unsupported || (may_warn && self.is_latest(response));
            let problem = response.unsupported().unwrap_or(&response.problems[0]);
            found.push(Finding {
                responses: self.responses().filter(has_such).count(),
                latest: Some(response.id.clone()),
                ..Finding::of_problem(problem, if warns { Severity::Warning } else { Severity::Info }, self.scope())
            });
        }
        if let Some(session) = self.session {
            // A transcript's problem is a finding of the machine's, which leaves the journal's.
            let of_journal = session.directory.as_ref().and_then(|directory| directory.problem.as_ref());
            found.extend(of_journal.map(|problem| Finding::of_problem(problem, Severity::Info, self.scope())));
            let gap = session.transcript().filter(|it| it.content.missing_member.is_none()).and_then(|it| gap_in(it));
            found.extend(
                gap.map(|gap| Finding::issue(Issue::DamagedFile, Severity::Info, gap, Fix::new("Nothing to do."))),
            );
        }
        found
    }
}

/// What keeps a transcript from being a whole witness, if it could be read at all.
fn gap_in(transcript: &SessionTranscript) -> Option<Evidence> {
    let text = match transcript.content.broken_lines.len() {
        0 if transcript.is_unfinished => "the transcript ends in half a line; it may still be being written".to_owned(),
        0 => return None,
        count => format!("the transcript has {}, so causes near there are less certain", counted(count, "broken line")),
    };
    Some(Evidence::file(&transcript.path, text))
}

/// LoopX keeps a session's directory for ever, beside its captures. One that a flag named may lie anywhere.
fn lost_directory(session: &Session, model: &Model) -> Option<Why> {
    let latest = session.witnessed().next_back().filter(|response| response.bound)?;
    let area = latest.capture()?.parent()?;
    let is_usual_place = model.machine.places.roots.iter().any(|root| root.context_delivery() == area);
    if !is_usual_place || latest.invocation()?.shares_directory || model.machine.area_holding(area).is_none() {
        return None;
    }
    let evidence = Evidence::note("it had a session journal, and its whole directory is gone now");
    Some(Why::new(Cause::JournalDiscarded, Confidence::Inferred, evidence))
}

/// What is wrong in a session's directory now, and will spoil its next response.
fn faults_of_directory(session: &Session, model: &Model) -> Vec<Why> {
    let Some(directory) = &session.directory else { return Vec::from_iter(lost_directory(session, model)) };
    let mut found = Vec::new();
    if let Some(refused) = &directory.refusal {
        found.push(Why::refused(Cause::UnsafeSessionDir, Confidence::Verified, refused));
    }
    found.extend(directory.journal_refusal.iter().map(bad_journal));
    let was_bound = session.witnessed().next_back().is_some_and(|response| response.bound);
    if was_bound && directory.journal_stamp.is_none() && directory.refusal.is_none() && directory.problem.is_none() {
        let evidence = Evidence::file(&directory.path, "it had a session journal, and has none now");
        found.push(Why::new(Cause::JournalDiscarded, Confidence::Inferred, evidence));
    }
    if let (Some(view), Some(state)) = (session.next_baseline(), &session.baselines.next) {
        found.extend(bad_baseline(view, state));
    }
    found
}
