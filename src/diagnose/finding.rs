//! One thing that the doctor has to say.

use std::cmp::Reverse;
use std::fmt;
use std::str::FromStr;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};

use super::{Fix, Scope};
use crate::config::Acceptance;
use crate::diagnose::{Cause, Confidence, Evidence, Trigger, Why};
use crate::fs;
use crate::loopx::calls::Failure;
use crate::loopx::capture::ProblemKind;
use crate::model::{Location, Machine, Mode, Model, Name, Problem, Response, ResponseId, SessionKey, TimeRange};
use crate::text::{Size, counted};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Severity {
    /// Healed, harmless, or a LoopX without the feature.
    Info,
    Warning,
    /// Guard calls or turns fail, or an agent is stuck.
    Error,
}

/// What can be wrong besides the cause of a full response.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Display, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Issue {
    /// Full responses whose cause the evidence does not show.
    Unexplained,
    /// The host cut a guard's output before the model saw it.
    OutputCut,
    DamagedFile,
    /// A file has a format that we do not know, so nothing is concluded from it.
    UnsupportedFormat,
    /// Some hook other than SessionStart does not run.
    HooksIncomplete,
    /// Whole packets are all that the session's host can get.
    HostWithoutDeltas,
    TurnUnsettled,
    TurnsFailing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Code {
    Cause(Cause),
    Issue(Issue),
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub code: Code,
    pub trigger: Option<Trigger>,
    pub session_id: Option<Name>,
    /// `None` for the machine as a whole, and for responses with no session.
    #[serde(skip)]
    pub session: Option<SessionKey>,
    pub goal_id: Option<Name>,
    pub agent_id: Option<Name>,
    pub severity: Severity,
    /// The operator has said that it is intended, which makes it `info`.
    #[serde(rename = "accepted")]
    pub is_accepted: bool,
    pub confidence: Confidence,
    /// A few words.
    pub title: String,
    /// One sentence.
    pub meaning: &'static str,
    pub candidates: Vec<Cause>,
    pub evidence: Vec<Evidence>,
    #[serde(flatten)]
    pub fix: Fix,
    /// How many responses it accounts for. Zero if it will strike only the next.
    pub responses: usize,
    /// The bytes that those offered in full. Deltas would have saved a part of them.
    pub bytes_wasted: u64,
    /// The latest of them, to jump to.
    #[serde(skip)]
    pub latest: Option<ResponseId>,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cause(cause) => cause.fmt(f),
            Self::Issue(issue) => issue.fmt(f),
        }
    }
}

impl FromStr for Code {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let causes = Cause::VARIANTS.iter().copied().map(Self::Cause);
        let mut all = causes.chain(Issue::VARIANTS.iter().copied().map(Self::Issue));
        all.find(|code| code.to_string() == text)
            .ok_or_else(|| "no finding has that code; `ctxscope doctor` prints the code of each".to_owned())
    }
}

impl Issue {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Unexplained => "Responses were not deltas, and the evidence that would say why is gone.",
            Self::OutputCut => "The host cut the guard's output before the model saw it, and LoopX cannot tell.",
            Self::HostWithoutDeltas => "LoopX sends this host the whole packet every turn. That is not a fault.",
            Self::TurnUnsettled => {
                "A turn took a Todo and did not settle, that is, report its work and spend its quota. After a \
                 heartbeat, LoopX gives that agent no other work."
            }
            Self::TurnsFailing => "An agent's latest three turns failed, and LoopX starts the next as usual.",
            Self::DamagedFile => "A file cannot be read as what it should be.",
            Self::UnsupportedFormat => {
                "LoopX or a host wrote a format that this ctxscope does not know, so it cannot be checked."
            }
            Self::HooksIncomplete => {
                "A LoopX hook does not run, so a delta may build on a response that the model has lost."
            }
        }
    }
}

impl Finding {
    /// Whether it needs a hand.
    pub fn is_standing(&self) -> bool {
        self.severity > Severity::Info
    }

    /// Whether its session or agent was active in `range`. What concerns the whole machine always counts.
    pub fn concerns(&self, range: TimeRange, model: &Model) -> bool {
        if let Some(session) = self.session.and_then(|key| model.session(key)) {
            return session.is_active_in(range);
        }
        let mut unattributed = range.responses(&model.unattributed).iter();
        range.is_all()
            || self.goal_id.is_none()
            || unattributed.any(|it| (&it.goal_id, &it.agent_id) == (&self.goal_id, &self.agent_id))
    }

    /// What it has cost so far, in a few words.
    pub fn cost(&self) -> String {
        match (self.responses, self.bytes_wasted) {
            (0, _) => String::new(),
            (count, 0) => counted(count, "response"),
            (count, bytes) => format!("{}, {} in full", counted(count, "response"), Size(bytes)),
        }
    }

    /// Where LoopX says in its own words what failed, if this is about a call that did.
    pub fn failure_location(&self) -> Option<&Location> {
        let has_failed =
            matches!(self.code, Code::Cause(Cause::Rejected | Cause::GuardRefused | Cause::TransportFailed));
        if self.latest.is_none() || !(has_failed || self.trigger == Some(Trigger::FailedRead)) {
            return None;
        }
        self.evidence.first()?.location.as_ref()
    }

    /// Adds what was read at its [`failure_location`](Self::failure_location) to the evidence.
    pub fn quote(&mut self, failure: &Result<Failure, fs::Problem>) {
        let mut quotes = Vec::new();
        match failure {
            Ok(Failure { read, reason }) => {
                if self.trigger == Some(Trigger::FailedRead) {
                    quotes.extend(read.iter().map(|read| format!("the agent ran: {read}")));
                }
                quotes.extend(reason.iter().map(|reason| format!("LoopX said: {reason}")));
            }
            Err(problem) => quotes.push(format!("LoopX's own words could not be read: {problem}")),
        }
        let after_first = self.evidence.len().min(1);
        self.evidence.splice(after_first..after_first, quotes.into_iter().map(Evidence::note));
    }

    pub fn acceptances<'a>(&self, machine: &'a Machine) -> Vec<&'a Acceptance> {
        machine.acceptances(&self.code.to_string(), self.goal_id.as_deref(), self.agent_id.as_deref())
    }

    /// Call once its goal and agent are set.
    pub(super) fn apply_acceptance(&mut self, machine: &Machine) {
        if self.is_standing() && !self.acceptances(machine).is_empty() {
            (self.severity, self.is_accepted) = (Severity::Info, true);
        }
    }

    pub(super) fn of(why: &Why, severity: Severity, scope: Scope<'_>) -> Self {
        Self::with_fix(why, severity, why.fix(scope))
    }

    fn with_fix(why: &Why, severity: Severity, fix: Fix) -> Self {
        Self {
            code: why.cause.map_or(Code::Issue(Issue::Unexplained), Code::Cause),
            trigger: why.trigger,
            session_id: None,
            session: None,
            goal_id: None,
            agent_id: None,
            severity,
            is_accepted: false,
            confidence: why.confidence,
            title: why.label(),
            meaning: why.meaning().unwrap_or(Issue::Unexplained.meaning()),
            candidates: why.candidates.clone(),
            evidence: why.evidence.clone(),
            fix,
            responses: 0,
            bytes_wasted: 0,
            latest: None,
        }
    }

    /// A cause that will strike again: an error if it makes guard calls fail.
    pub(super) fn standing(why: &Why, scope: Scope<'_>) -> Self {
        use Cause::{OutputLimit, Rejected, UnsafeRoot, UnsafeSessionDir};
        let fails = matches!(why.cause, Some(Rejected | UnsafeRoot | UnsafeSessionDir | OutputLimit));
        Self::of(why, if fails { Severity::Error } else { Severity::Warning }, scope)
    }

    pub(super) fn issue(issue: Issue, severity: Severity, evidence: Evidence, fix: Fix) -> Self {
        Self {
            code: Code::Issue(issue),
            confidence: Confidence::Verified,
            title: issue.to_string().replace('_', " "),
            meaning: issue.meaning(),
            ..Self::with_fix(&Why::unknown(&[], evidence), severity, fix)
        }
    }

    pub(super) fn of_problem(problem: &Problem, severity: Severity, scope: Scope<'_>) -> Self {
        let evidence = Evidence::file(&problem.path, problem.to_string());
        match problem.kind {
            ProblemKind::Unsupported(_) => {
                let fix = Fix::new("Update ctxscope. The file itself is probably sound, so leave it as it is.");
                Self::issue(Issue::UnsupportedFormat, severity, evidence, fix)
            }
            ProblemKind::Unreadable(fs::Problem::Io(_)) => Self {
                title: "cannot be read".into(),
                meaning: "A file or directory could not be read, so problems may be missing from this list.",
                ..Self::issue(
                    Issue::DamagedFile,
                    severity,
                    evidence,
                    Fix::new("Make it readable, or run ctxscope as its owner."),
                )
            },
            _ => {
                let fix =
                    Fix::new("Find out what changed it, and restore it. The command below checks the other files.");
                Self::issue(Issue::DamagedFile, severity, evidence, fix.then(scope.ctxscope(["verify"])))
            }
        }
    }

    pub(super) fn counting<'a>(mut self, rows: impl IntoIterator<Item = &'a Response>) -> Self {
        for row in rows {
            self.responses += 1;
            if matches!(row.mode, Mode::Full | Mode::Inline) {
                self.bytes_wasted += row.offered_bytes().unwrap_or(0);
            }
            self.latest = Some(row.id.clone());
        }
        self
    }
}

/// Findings that say the same of several sessions, as one with their sums and the number of them.
pub fn merged<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<(Finding, usize)> {
    let mut groups: IndexMap<_, (Finding, usize)> = IndexMap::new();
    for finding in findings {
        let Finding { code, trigger, severity, goal_id, agent_id, fix, title, is_accepted, .. } = finding;
        let key = (code, trigger, severity, goal_id, agent_id, &fix.commands, title, is_accepted);
        let add = |(sum, count): &mut (Finding, usize)| {
            sum.responses += finding.responses;
            sum.bytes_wasted += finding.bytes_wasted;
            *count += 1;
        };
        groups.entry(key).and_modify(add).or_insert_with(|| (finding.clone(), 1));
    }
    groups.into_values().sorted_by_key(|(sum, _)| Reverse((sum.severity, sum.bytes_wasted))).collect()
}
