//! What became of a turn. LoopX stores no single outcome, so these names and rules are ours.

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::loopx::turns::{Answer, Closed, Process, TurnJournal, TurnRows, TurnStatus, Waiver};
use crate::text::Name;

/// LoopX has no time limit and a killed host writes no end, so this much silence is taken for one.
const SILENCE: SignedDuration = SignedDuration::from_mins(30);
/// How long a turn that owes nothing, and that no transcript shows, may take to pick a Todo.
const CHOOSING: SignedDuration = SignedDuration::from_mins(2);
/// A process id can be used again, so a live one does not count for ever.
const LONGEST_RUN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    /// Its work was written back and its quota spent.
    Settled,
    Running,
    /// It ended without a spend, and owes none.
    Stopped,
    /// The guard said not to run.
    Skipped,
    /// The guard answered with an error.
    Refused,
    /// It was held up by an earlier turn that is unsettled.
    Recovery,
    /// It took a Todo and ended without settling.
    Unsettled,
    Failed,
    /// There is a response, but no record of LoopX's that can be read.
    Unknown,
}

/// What a transcript shows of the host's turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum HostState {
    #[default]
    Unseen,
    Working,
    Ended,
}

/// All that an outcome rests on.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Evidence<'a> {
    /// `Err` if there is a journal that cannot be read.
    pub journal: Option<Result<(&'a TurnJournal, Option<Process>), ()>>,
    pub rows: Option<&'a TurnRows>,
    /// The guard's refusal, with its reason if that is on record.
    pub refusal: Option<Option<&'a Name>>,
    pub waiver: Option<&'a Waiver>,
    pub todo_closed: Option<Closed>,
    pub host: HostState,
    /// Its agent has asked the guard for another turn since.
    pub is_followed: bool,
    pub last_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::model) struct Ending {
    /// If nothing more happens.
    pub outcome: Outcome,
    pub reason: Option<Name>,
    /// Until then, more may happen.
    pub open_until: Option<Timestamp>,
    /// Something shows that it is under way, and not only that it may be.
    is_under_way: bool,
    pub hides_earlier_turns: bool,
}

impl Ending {
    pub(super) fn of(evidence: &Evidence<'_>) -> Self {
        match evidence.journal {
            Some(Ok((journal, process))) => Self::of_journal(journal, process, evidence),
            Some(Err(())) if evidence.rows.is_some_and(|rows| rows.is_spent) => Self::over(Outcome::Settled, None),
            Some(Err(())) => Self::over(Outcome::Unknown, Some("its run record cannot be read".into())),
            None => Self::of_heartbeat(evidence),
        }
    }

    pub fn outcome_at(&self, now: Timestamp) -> Outcome {
        let is_running = self.is_under_way && self.open_until.is_some_and(|until| now < until);
        if is_running { Outcome::Running } else { self.outcome }
    }

    fn over(outcome: Outcome, reason: Option<Name>) -> Self {
        Self { outcome, reason, open_until: None, is_under_way: false, hides_earlier_turns: false }
    }

    fn open_for(self, wait: SignedDuration, evidence: &Evidence<'_>) -> Self {
        Self { open_until: Some(evidence.last_at.checked_add(wait).unwrap_or(Timestamp::MAX)), ..self }
    }

    fn under_way_for(self, wait: SignedDuration, evidence: &Evidence<'_>) -> Self {
        Self { is_under_way: true, ..self.open_for(wait, evidence) }
    }

    fn of_journal(journal: &TurnJournal, process: Option<Process>, evidence: &Evidence<'_>) -> Self {
        let unfinished = Self::over(Outcome::Unsettled, Some("its process ended before the turn did".into()));
        match (journal.status(), process) {
            (Some(TurnStatus::Committed), _) => Self::over(Outcome::Settled, None),
            (Some(TurnStatus::Failed), _) => Self::over(Outcome::Failed, journal.reason.clone()),
            (Some(TurnStatus::Stopped), _) => Self::over(Outcome::Stopped, journal.reason.clone()),
            (Some(TurnStatus::InProgress), Some(Process::Alive)) => unfinished.under_way_for(LONGEST_RUN, evidence),
            (Some(TurnStatus::InProgress), Some(Process::Gone)) => unfinished,
            (Some(TurnStatus::InProgress), _) => unfinished.under_way_for(SILENCE, evidence),
            (None, _) if evidence.rows.is_some_and(|rows| rows.is_spent) => Self::over(Outcome::Settled, None),
            (None, _) => Self::over(Outcome::Unknown, journal.status.clone()),
        }
    }

    fn of_heartbeat(evidence: &Evidence<'_>) -> Self {
        let ending = match (evidence.rows, evidence.refusal) {
            (Some(rows), _) => Self::of_rows(rows, evidence),
            (None, Some(reason)) => Self::over(Outcome::Refused, reason.cloned()),
            (None, None) => return Self::over(Outcome::Unknown, None),
        };
        let is_final = matches!(ending.outcome, Outcome::Settled | Outcome::Skipped);
        if is_final || evidence.is_followed || evidence.host == HostState::Ended {
            ending
        } else if ending.outcome == Outcome::Unsettled || evidence.host == HostState::Working {
            ending.under_way_for(SILENCE, evidence)
        } else {
            ending.open_for(CHOOSING, evidence)
        }
    }

    pub(super) fn of_rows(rows: &TurnRows, evidence: &Evidence<'_>) -> Self {
        let ending = |outcome, reason: &str| Self::over(outcome, Some(reason.into()));
        if rows.is_spent {
            return Self::over(Outcome::Settled, None);
        }
        if rows.must_settle {
            let closed = |reason: &str| Self { hides_earlier_turns: true, ..ending(Outcome::Stopped, reason) };
            return match (evidence.waiver, evidence.todo_closed) {
                (Some(Waiver::Blocker), _) => ending(Outcome::Stopped, "it reported a blocker"),
                (Some(Waiver::Poll { .. }), _) => closed("it polled its monitor"),
                (None, Some(state)) => closed(&format!("its Todo is now {state}")),
                (None, None) if rows.is_written_back => ending(Outcome::Unsettled, "written back, but not spent"),
                (None, None) => ending(Outcome::Unsettled, "neither written back nor spent"),
            };
        }
        match &rows.answer {
            Answer::Recover => ending(Outcome::Recovery, "held up by an earlier turn that was not settled"),
            Answer::Skip(why) => Self::over(Outcome::Skipped, why.clone()),
            Answer::RunOnce => ending(Outcome::Unknown, "its run record is missing or cannot be read"),
            Answer::Run if rows.todo_id.is_some() => ending(Outcome::Stopped, "it had nothing to settle"),
            Answer::Run => ending(Outcome::Stopped, "it picked no Todo"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn asked(answer: Answer) -> TurnRows {
        TurnRows { answer, ..TurnRows::new(minute(0)) }
    }

    fn bound() -> TurnRows {
        TurnRows { must_settle: true, todo_id: Some("todo".into()), ..asked(Answer::Run) }
    }

    /// After a minute, and after an hour.
    fn outcomes(evidence: Evidence<'_>) -> [Outcome; 2] {
        [1, 60].map(|now| Ending::of(&evidence).outcome_at(minute(now)))
    }

    #[test]
    fn a_heartbeat_that_owes_runs_until_something_ends_it() {
        let rows = bound();
        let owing = Evidence { rows: Some(&rows), ..Evidence::default() };
        assert_eq!(outcomes(owing), [Outcome::Running, Outcome::Unsettled]);
        assert_eq!(outcomes(Evidence { last_at: minute(45), ..owing }), [Outcome::Running; 2]);
        assert_eq!(outcomes(Evidence { host: HostState::Ended, ..owing }), [Outcome::Unsettled; 2]);
        assert_eq!(outcomes(Evidence { is_followed: true, ..owing }), [Outcome::Unsettled; 2]);
    }

    #[test]
    fn a_blocker_or_a_closed_todo_ends_the_debt_and_a_spend_settles_it() {
        let (rows, spent) = (bound(), TurnRows { is_spent: true, ..bound() });
        let owing = Evidence { rows: Some(&rows), host: HostState::Ended, ..Evidence::default() };
        assert_eq!(outcomes(Evidence { waiver: Some(&Waiver::Blocker), ..owing }), [Outcome::Stopped; 2]);
        let done = Evidence { todo_closed: Some(Closed::Done), ..owing };
        assert_eq!(outcomes(done), [Outcome::Stopped; 2]);
        assert_eq!(outcomes(Evidence { rows: Some(&spent), ..done }), [Outcome::Settled; 2]);
    }

    #[test]
    fn a_turn_that_owes_nothing_goes_by_its_last_answer_once_its_host_is_done() {
        for (answer, outcome) in [(Answer::Run, Outcome::Stopped), (Answer::Recover, Outcome::Recovery)] {
            let rows = asked(answer);
            let evidence = Evidence { rows: Some(&rows), ..Evidence::default() };
            assert_eq!(outcomes(evidence), [outcome; 2]);
            assert_eq!(outcomes(Evidence { host: HostState::Working, ..evidence }), [Outcome::Running, outcome]);
        }
        let rows = asked(Answer::Skip(None));
        let skipped = Evidence { rows: Some(&rows), host: HostState::Working, ..Evidence::default() };
        assert_eq!(outcomes(skipped), [Outcome::Skipped; 2]);
    }

    #[test]
    fn rows_overrule_a_refusal_and_nothing_at_all_is_unknown() {
        let refused = Evidence { refusal: Some(None), ..Evidence::default() };
        assert_eq!(outcomes(refused), [Outcome::Refused; 2]);
        let rows = TurnRows { is_spent: true, ..bound() };
        assert_eq!(outcomes(Evidence { rows: Some(&rows), ..refused }), [Outcome::Settled; 2]);
        assert_eq!(outcomes(Evidence::default()), [Outcome::Unknown; 2]);
    }

    #[test]
    fn a_journal_overrules_the_rows_and_runs_only_while_its_process_may() {
        let rows = bound();
        let of = |status: &str, process| {
            let journal = TurnJournal { status: Some(status.into()), ..TurnJournal::default() };
            outcomes(Evidence { journal: Some(Ok((&journal, process))), rows: Some(&rows), ..Evidence::default() })
        };
        assert_eq!(of("committed", None), [Outcome::Settled; 2]);
        assert_eq!(of("failed", None), [Outcome::Failed; 2]);
        assert_eq!(of("stopped", None), [Outcome::Stopped; 2]);
        assert_eq!(of("paused_by_a_later_release", None), [Outcome::Unknown; 2]);
        assert_eq!(of("in_progress", Some(Process::Alive)), [Outcome::Running; 2]);
        assert_eq!(of("in_progress", Some(Process::Gone)), [Outcome::Unsettled; 2]);
        assert_eq!(of("in_progress", Some(Process::Unknown)), [Outcome::Running, Outcome::Unsettled]);
    }
}
