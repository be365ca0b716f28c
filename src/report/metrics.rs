//! Prometheus text, for node_exporter's textfile collector.
//!
//! Everything is a gauge, because LoopX deletes old captures and a count of them can fall.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::Display;

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use strum::VariantArray;

use crate::diagnose::{self, Code, Finding, Issue};
use crate::hosts::codex::hooks::Verdict;
use crate::model::{Mode, Model, Name, Outcome, Response};
use crate::scan::verify::{Check, Status};
use crate::text;

/// Only the most recently active pairs of goal and agent have series of their own.
const SCOPE_LIMIT: usize = 50;
const LABEL_LIMIT: usize = 64;
const OTHER: &str = "(other)";

/// After a pause this long, a full response starts a new streak.
const PAUSE: SignedDuration = SignedDuration::from_hours(2);

const MODES: [Mode; 4] = [Mode::Full, Mode::Delta, Mode::Inline, Mode::Error];

/// The responses of each goal and agent, oldest first, by their labels.
type Scopes<'a> = BTreeMap<String, Vec<&'a Response>>;

pub fn metrics(model: &Model, checks: &[Check], now: Timestamp) -> String {
    let mut page = Page::default();
    let scopes = scopes(model);
    page.responses(&scopes, now);
    let findings = diagnose::findings(model, now);
    page.turns(model, &scopes, &findings, now);
    page.findings(&findings);
    let checked = checks.iter().filter(|check| !check.excused).counts_by(|check| check.status);
    let by_status = Status::VARIANTS.iter().map(|it| (label("status", it), checked.get(it).copied().unwrap_or(0)));
    page.gauge("digest_checks", "Checks of files against recorded digests, by outcome.", by_status);
    let failed = checks.iter().filter(|check| check.is_failure()).count();
    page.single("failed_digests", "Checks whose file differs, is missing or is unreadable.", failed);
    let hooks =
        super::hook_verdicts(model).map(|(event, it)| (label("event", event), u8::from(it == Verdict::Trusted)));
    if !model.is_without_codex() {
        page.gauge("hook_trusted", "Whether Codex's files declare and trust LoopX's hook.", hooks);
    }
    let unread = model.blind_spots().count();
    page.single(
        "unreadable_places",
        "Directories and files that could not be read, so that checks are missing.",
        unread,
    );
    page.single("sessions", "Sessions found.", model.sessions.len());
    let has_feature = u8::from(model.machine.has_feature());
    page.single("native_delivery", "Whether this LoopX has shown that it has context delivery.", has_feature);
    page.0
}

fn labels(goal: &str, agent: &str) -> String {
    format!("{},{}", label("goal", goal), label("agent", agent))
}

fn scopes(model: &Model) -> Scopes<'_> {
    let text = |name: &Option<Name>| name.clone().unwrap_or_default();
    let groups = model.responses().into_group_map_by(|row| (text(&row.goal_id), text(&row.agent_id)));
    let ranked = groups.iter().sorted_by_cached_key(|(key, rows)| (Reverse(rows.iter().map(|row| row.at).max()), *key));
    let mut scopes = Scopes::new();
    for (rank, ((goal, agent), rows)) in ranked.enumerate() {
        // Names that are alike once clipped share a series, since a repeated one spoils the whole file.
        let labels = if rank < SCOPE_LIMIT { labels(goal, agent) } else { labels(OTHER, OTHER) };
        scopes.entry(labels).or_default().extend(rows.iter().map(|row| &***row));
    }
    scopes.values_mut().for_each(|rows| rows.sort_by_key(|row| row.at));
    scopes
}

/// Seconds from the first to the last of the responses since the latest delta or pause.
fn full_streak(rows: &[&Response]) -> i64 {
    let answered = rows.iter().rev().filter(|row| row.mode != Mode::Error);
    let times = answered.take_while(|row| row.mode != Mode::Delta).map(|row| row.at);
    let gaps = times.tuple_windows().map(|(later, earlier)| later.duration_since(earlier));
    gaps.take_while(|gap| *gap < PAUSE).sum::<SignedDuration>().as_secs()
}

fn label(name: &str, value: impl Display) -> String {
    let clipped: String = value.to_string().chars().take(LABEL_LIMIT).collect();
    format!("{name}=\"{}\"", text::visible(&clipped).replace('\\', "\\\\").replace('"', "\\\""))
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn responses(&mut self, scopes: &Scopes<'_>, now: Timestamp) {
        let by_mode = |weigh: fn(&Response) -> u64| {
            scopes.iter().cartesian_product(MODES).map(move |((labels, rows), mode)| {
                let sum = rows.iter().filter(|row| row.mode == mode).map(|row| weigh(row)).fold(0, u64::saturating_add);
                (format!("{labels},{}", label("mode", mode)), sum)
            })
        };
        self.gauge("responses", "Guard responses on record, by mode.", by_mode(|_| 1));
        let offered = by_mode(|row| row.offered_bytes().unwrap_or(0));
        self.gauge("offered_bytes", "Bytes that those responses offered, where the size is known.", offered);
        let ages = scopes.iter().filter_map(|(labels, rows)| Some((labels, now.duration_since(rows.last()?.at))));
        let ages = ages.map(|(labels, age)| (labels.clone(), age.as_secs().max(0)));
        self.gauge("last_response_age_seconds", "Time since the latest response.", ages);
        let streaks = scopes.iter().map(|(labels, rows)| (labels.clone(), full_streak(rows)));
        self.gauge("full_streak_seconds", "Time spanned by the latest run of responses with no delta.", streaks);
    }

    fn turns(&mut self, model: &Model, scopes: &Scopes<'_>, findings: &[Finding], now: Timestamp) {
        let mut counts = BTreeMap::<_, BTreeMap<_, usize>>::new();
        for agent in &model.agents {
            let own = labels(&agent.goal_id, agent.agent_id.as_deref().unwrap_or_default());
            let labels = if scopes.contains_key(&own) { own } else { labels(OTHER, OTHER) };
            let counts = counts.entry(labels).or_insert_with(|| Outcome::VARIANTS.iter().map(|it| (*it, 0)).collect());
            for turn in &agent.turns {
                *counts.entry(turn.outcome(now)).or_default() += 1;
            }
        }
        let series = counts.iter().flat_map(|(labels, counts)| {
            counts.iter().map(move |(outcome, count)| (format!("{labels},{}", label("outcome", outcome)), count))
        });
        self.gauge("turns", "Turns on record, by outcome.", series);

        // A stuck agent may have been silent for long, and must be named all the same.
        let is_stuck = |it: &&Finding| matches!(it.code, Code::Issue(Issue::TurnUnsettled | Issue::TurnsFailing));
        let stuck = findings.iter().filter(|it| it.is_standing()).filter(is_stuck).map(|it| {
            let [goal, agent] = [&it.goal_id, &it.agent_id].map(|name| name.as_deref().unwrap_or_default());
            format!("{},{}", labels(goal, agent), label("cause", it.code))
        });
        let help = "1 for an agent that has an unsettled turn, or whose turns keep failing.";
        self.gauge("agent_stuck", help, stuck.sorted().dedup().map(|labels| (labels, 1)));
    }

    fn findings(&mut self, findings: &[Finding]) {
        let standing = findings.iter().filter(|finding| finding.is_standing());
        let counts = standing.counts_by(|it| format!("{},{}", label("cause", it.code), label("severity", it.severity)));
        self.gauge("standing_causes", "Findings that need a hand, by cause.", counts.into_iter().sorted());
    }

    fn gauge(&mut self, name: &str, help: &str, series: impl IntoIterator<Item = (String, impl Display)>) {
        self.0 += &format!("# HELP ctxscope_{name} {help}\n# TYPE ctxscope_{name} gauge\n");
        for (labels, value) in series {
            let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
            self.0 += &format!("ctxscope_{name}{labels} {value}\n");
        }
    }

    fn single(&mut self, name: &str, help: &str, value: impl Display) {
        self.gauge(name, help, [(String::new(), value)]);
    }
}
