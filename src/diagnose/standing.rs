//! From the causes of single responses to what stands in the way of deltas.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;

use super::rules::{bad_baseline, bad_journal};
use super::{Code, Finding, Issue, Nature, Severity, machine};
use crate::timeline::{Cause, Confidence, Delivery, Evidence, Location, Session, SessionKey, Setting, Timeline, Why};

/// A response this young may be half written.
const SETTLING_SECONDS: i64 = 3;

/// So many full responses in a row stand, even if each has another cause.
const MIXED_RUN: usize = 3;

/// Everything worth saying: what stands first, ranked by bytes wasted. Does no I/O.
pub fn findings(timeline: &Timeline) -> Vec<Finding> {
    let (setting, churning) = (&*timeline.setting, churning_sessions(timeline));
    let mut all = Vec::new();
    let mut last_active = HashMap::default();
    for session in &timeline.sessions {
        let run = Run { rows: settled(&session.likely), session: Some(session), setting, is_current: true };
        let found = run.findings(churning.get(&session.key).copied());
        let (session_id, goal_id, agent_id) = (&session.id, &session.goal_id, &session.agent_id);
        last_active.entry((goal_id, agent_id)).or_insert(session.last_active);
        all.extend(found.into_iter().map(|finding| Finding {
            session: Some(session.key),
            session_id: session_id.clone(),
            goal_id: goal_id.clone(),
            agent_id: agent_id.clone(),
            ..finding
        }));
    }
    let mut strays: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in timeline.unattributed.iter().filter(|row| row.likely_session.is_none()) {
        strays.entry((&row.goal_id, &row.agent_id)).or_default().push(row.clone());
    }
    for (stream @ (goal_id, agent_id), rows) in strays {
        let is_current = last_active.get(&stream).is_none_or(|at| rows.last().is_some_and(|row| row.at > *at));
        let found = Run { rows: settled(&rows), session: None, setting, is_current }.findings(None);
        all.extend(found.into_iter().map(|it| Finding { goal_id: goal_id.clone(), agent_id: agent_id.clone(), ..it }));
    }
    let standing: HashSet<_> = all.iter().filter(|finding| finding.is_standing()).map(|finding| finding.code).collect();
    all.extend(machine::findings(timeline).into_iter().filter(|finding| !standing.contains(&finding.code)));
    all.sort_by_key(|finding| Reverse((finding.is_standing(), finding.severity, finding.bytes_wasted)));
    all
}

fn settled(rows: &[Arc<Delivery>]) -> &[Arc<Delivery>] {
    let now = Timestamp::now().as_second();
    let is_in_flight = |row: &Delivery| !row.is_complete && (0..SETTLING_SECONDS).contains(&(now - row.at.as_second()));
    rows.split_last().filter(|(last, _)| is_in_flight(last)).map_or(rows, |(_, earlier)| earlier)
}

/// The sessions of each goal and agent that keeps opening a new one, with the cause to show for them.
fn churning_sessions(timeline: &Timeline) -> HashMap<SessionKey, &Why> {
    fn opening(session: &Session) -> Option<&Why> {
        session.likely.first()?.why.as_ref().filter(|why| why.cause == Some(Cause::NewSession))
    }
    let streams = timeline.sessions.iter().into_group_map_by(|session| (&session.goal_id, &session.agent_id));
    let mut churning = HashMap::default();
    for newest_first in streams.into_values() {
        let run: Vec<_> = newest_first.iter().map_while(|session| opening(session)).collect();
        if let [_, .., oldest] = run[..] {
            // The session before the run began it, though its own start looked like any other.
            churning.extend(newest_first.iter().map(|session| session.key).zip(run.into_iter().chain([oldest])));
        }
    }
    churning
}

/// The responses of one session, or the unattributed ones of one goal and agent.
struct Run<'a> {
    rows: &'a [Arc<Delivery>],
    session: Option<&'a Session>,
    setting: &'a Setting,
    /// No session has since taken over from it.
    is_current: bool,
}

impl Run<'_> {
    fn findings(&self, churn: Option<&Why>) -> Vec<Finding> {
        let churn = churn.map(|why| Finding::standing(why).counting(self.rows.iter().map(|row| &**row)));
        let mut found: Vec<_> = churn.or_else(|| self.standing()).into_iter().collect();
        for why in self.session.into_iter().flat_map(looming) {
            match found.iter_mut().find(|finding| Some(finding.code) == why.cause.map(Code::Cause)) {
                Some(finding) => {
                    finding.fix = why.fix();
                    finding
                        .evidence
                        .extend(why.evidence.into_iter().filter(|it| !finding.evidence.contains(it)).collect_vec());
                }
                None => {
                    let cause = why.cause;
                    let struck = self.rows.last().map(|row| &**row).filter(|row| row.cause() == cause);
                    found.push(Finding::standing(&why).counting(struck));
                }
            }
        }
        let needs_nothing_else = found.is_empty();
        found.extend(self.healed().filter(|healed| found.iter().all(|it| it.code != healed.code)).collect_vec());
        found.extend(self.cut());
        found.extend(self.damage(needs_nothing_else));
        found
    }

    fn standing(&self) -> Option<Finding> {
        // A refusal says nothing about delivery, unless nothing else is happening.
        let is_refusal = |row: &&Arc<Delivery>| row.cause() == Some(Cause::GuardRefused);
        let refused_turns =
            self.rows.iter().rev().take_while(is_refusal).map(|row| &row.turn_instance_id).dedup().count();
        let newest_first = || self.rows.iter().rev().filter(move |row| refused_turns > 1 || !is_refusal(row));
        let why = newest_first().next()?.why.as_ref().filter(|_| self.is_current)?;
        let nature = |row: &Delivery| row.cause().map_or(Nature::Recurring, |cause| cause.about().nature);
        let is_full = |row: &&Arc<Delivery>| row.why.is_some() && nature(row) != Nature::Passing;
        let run: Vec<_> = newest_first().take_while(is_full).take_while(|row| row.cause() == why.cause).collect();
        let stands = match nature(run.first()?) {
            Nature::Lasting => !self.has_healed(why),
            _ => run.len() > 1 || newest_first().take_while(is_full).nth(MIXED_RUN - 1).is_some(),
        };
        let finding = Finding::standing(why).counting(run.into_iter().rev().map(|row| &**row));
        stands.then_some(finding)
    }

    /// Whether what made the latest response full has since been put right.
    fn has_healed(&self, why: &Why) -> bool {
        let (preference, directory) = (&self.setting.preference, self.session.and_then(|it| it.directory.as_ref()));
        let latest = self.rows.last();
        let was_rewritten = preference.written.zip(latest).is_some_and(|(written, row)| written > row.at);
        match why.cause {
            Some(Cause::PreferenceOff) => !preference.is_off,
            Some(Cause::DeltaOff) => why.trigger.is_none() && was_rewritten && !preference.is_delta_off,
            Some(Cause::UnsafeRoot) => self.setting.unsafe_roots.is_empty(),
            Some(Cause::HooksMissing | Cause::JournalDiscarded | Cause::CwdMismatch) => {
                directory.is_some_and(|directory| directory.usable_journal().is_some())
            }
            // Where there is no such feature, or no session to have it, there is nothing to put right.
            Some(Cause::NotActivated) if why.trigger.is_none() => {
                !self.setting.has_feature() || latest.is_some_and(|row| row.turn().is_some())
            }
            _ => false,
        }
    }

    /// One note for each cause seen earlier.
    fn healed(&self) -> impl Iterator<Item = Finding> {
        let mut seen: IndexMap<_, (&Why, Vec<&Delivery>)> = IndexMap::new();
        for (row, why) in self.rows.iter().filter_map(|row| Some((row, row.why.as_ref()?))) {
            let (latest, rows) = seen.entry((why.cause, why.trigger)).or_insert((why, Vec::new()));
            *latest = why;
            rows.push(row);
        }
        let notable = seen.into_values().filter(|(why, _)| why.cause != Some(Cause::ColdStart));
        notable
            .map(|(why, rows)| machine::for_this_loopx(Finding::of(why, Severity::Info).counting(rows), self.setting))
    }

    fn cut(&self) -> Option<Finding> {
        let cuts: Vec<_> = self.rows.iter().filter_map(|row| Some((row, row.call()?.cut.as_ref()?))).collect();
        let (row, cut) = cuts.last()?;
        let is_latest = self.rows.last().is_some_and(|last| last.id == row.id);
        let advice =
            "Raise tool_output_token_limit in Codex's config.toml, or have the guard print less with --turn-envelope.";
        let evidence = Evidence { text: cut.to_string(), location: row.transcript_location() };
        Some(Finding {
            confidence: if cut.is_inferred { Confidence::Inferred } else { Confidence::Recorded },
            responses: cuts.len(),
            latest: Some(row.id.clone()),
            ..Finding::issue(
                Issue::OutputCut,
                if is_latest { Severity::Warning } else { Severity::Info },
                evidence,
                advice,
            )
        })
    }

    /// ProblemKind to the latest response needs a hand, unless a cause already tells of it.
    fn damage(&self, may_warn: bool) -> Vec<Finding> {
        let damaged: Vec<_> = self.rows.iter().filter(|row| !row.problems.is_empty()).collect();
        let of_rows = damaged.last().map(|row| {
            let is_latest = self.rows.last().is_some_and(|last| last.id == row.id);
            let severity = if may_warn && is_latest { Severity::Warning } else { Severity::Info };
            Finding {
                responses: damaged.len(),
                latest: Some(row.id.clone()),
                ..Finding::damage(&row.problems[0], severity)
            }
        });
        let of_session = self.session.into_iter().flat_map(Session::problems);
        let of_session = of_session.map(|problem| Finding::damage(problem, Severity::Info));
        let reason = self.session.and_then(|session| session.transcript.as_ref()?.flaw());
        let of_transcript =
            reason.map(|reason| Finding::issue(Issue::DamagedFile, Severity::Info, reason, "Nothing to do."));
        of_rows.into_iter().chain(of_session).chain(of_transcript).collect()
    }
}

/// What is wrong in a session's directory now, and will spoil its next response.
fn looming(session: &Session) -> Vec<Why> {
    let Some(directory) = &session.directory else { return Vec::new() };
    let refused =
        directory.refusal.iter().map(|refusal| Why::refused(Cause::UnsafeSessionDir, Confidence::Verified, refusal));
    let was_bound = session.deliveries.last().is_some_and(|row| row.bound) && directory.refusal.is_none();
    let discarded = (was_bound && directory.journal_stamp.is_none()).then(|| {
        let place = Location { path: directory.path.clone(), pointer: Default::default() };
        Why::new(
            Cause::JournalDiscarded,
            Confidence::Inferred,
            Evidence::at(place, "the session had a journal, and has none now"),
        )
    });
    let view = session.journal().and_then(|journal| journal.latest.as_ref()?.recovery.as_ref());
    let baseline = view.zip(session.next_baseline.as_ref()).and_then(|(view, state)| bad_baseline(view, state));
    refused.chain(directory.journal_refusal.iter().map(bad_journal)).chain(discarded).chain(baseline).collect()
}
