//! `ctxscope turns`: what became of each turn and what it cost, one by one or in groups.

mod csv;

use std::io;
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::output::{Tone, plain, tell_problems};
use super::period::Period;
use super::{Answer, Options, Output};
use crate::model::{Group, GroupKey, Model, Turn};
use crate::text::counted;
use crate::view::json::{GroupJson, TurnJson};
use crate::view::turn;

/// In text, each agent shows only this many of its latest turns.
const RECENT: usize = 12;

#[derive(Debug, clap::Args)]
pub struct Turns {
    /// Only this session's turns; the start or end of its id is enough
    id: Option<String>,
    /// Only this goal's turns, by its id or its name
    #[arg(long, value_name = "GOAL")]
    goal: Option<String>,
    /// Only this agent's turns
    #[arg(long, value_name = "AGENT")]
    agent: Option<String>,
    /// Set groups of turns side by side
    #[arg(long, value_enum, value_name = "KEY", value_delimiter = ',')]
    by: Vec<GroupKey>,
    /// Print one row a turn, for a spreadsheet
    #[arg(long, conflicts_with = "by")]
    csv: bool,
    /// Show every turn, not only each agent's latest
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    period: Period,
}

impl Turns {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        anyhow::ensure!(!(self.csv && out.wants_json()), "give --csv or --json, not both");
        let range = self.period.range()?;
        // What is named must be found, however old it is.
        let is_named = self.id.is_some() || self.goal.is_some() || self.agent.is_some();
        let model = if is_named { options.model()? } else { options.model_within(options.places()?, range) };
        let mut turns = self.choose(&model)?;
        turns.retain(|turn| range.contains(turn.at));
        let of_runs = model.unreadable_runs();
        tell_problems(
            model.problems.iter().chain(model.blind_spots()).chain(of_runs).unique_by(|problem| &problem.path),
        );

        let now = Timestamp::now();
        let listed = || turns.iter().map(|turn| TurnJson::of(turn, &model, now));
        if self.csv {
            out.verbatim(&csv::of(listed())?)?;
        } else if turns.is_empty() && !out.wants_json() {
            out.line([plain("No turns found. `ctxscope sessions` says where ctxscope looked.")])?;
        } else if !self.by.is_empty() {
            let keys = self.by.iter().copied().unique().collect_vec();
            print_groups(&Group::all(&model, turns, &keys, now, &TimeZone::system()), &model, out)?;
        } else if out.wants_json() {
            out.json_under("turns", listed().collect_vec())?;
        } else {
            let limit = if self.all || is_named || !range.is_all() { usize::MAX } else { RECENT };
            print_turns(turns, limit, &model, now, out)?;
        }
        Ok(Answer::Yes)
    }

    /// A name that fits nothing is a mistake, not an empty answer.
    fn choose<'a>(&self, model: &'a Model) -> anyhow::Result<Vec<&'a Arc<Turn>>> {
        let mut turns = match &self.id {
            Some(id) => model.turns_of(model.find_session(id)?),
            None => model.turns().collect(),
        };
        if let Some(wanted) = &self.goal {
            let is_wanted = |id: &str| id == wanted || model.goal_name(id) == wanted;
            let registered = model.machine.goals.iter().map(|goal| &*goal.id);
            let known = registered.chain(model.agents.iter().map(|agent| &*agent.goal_id)).collect();
            require_known("goal", wanted, known, is_wanted)?;
            turns.retain(|turn| is_wanted(&turn.id.goal_id));
        }
        if let Some(wanted) = &self.agent {
            let known = model.agents.iter().filter_map(|agent| agent.agent_id.as_deref()).collect();
            require_known("agent", wanted, known, |id| id == wanted)?;
            turns.retain(|turn| turn.id.agent_id.as_deref() == Some(wanted));
        }
        Ok(turns)
    }
}

fn require_known(kind: &str, wanted: &str, known: Vec<&str>, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<()> {
    if known.iter().any(|id| is_wanted(id)) {
        return Ok(());
    }
    let others =
        if known.is_empty() { "none".to_owned() } else { known.into_iter().sorted().dedup().take(20).join(", ") };
    anyhow::bail!("--{kind} {wanted}: no such {kind}; found {others}")
}

fn print_turns(
    turns: Vec<&Arc<Turn>>,
    limit: usize,
    model: &Model,
    now: Timestamp,
    out: &mut Output,
) -> io::Result<()> {
    let mut last_goal = None;
    let by_agent = turns.into_iter().into_group_map_by(|turn| (&turn.id.goal_id, &turn.id.agent_id));
    for (index, ((goal_id, agent_id), turns)) in by_agent.into_iter().sorted_by_key(|(agent, _)| *agent).enumerate() {
        if index > 0 {
            out.line([])?;
        }
        let names = [&**goal_id].into_iter().chain(agent_id.as_deref()).join(" · ");
        if last_goal.replace(goal_id) != Some(goal_id) && model.goal_name(goal_id) != &**goal_id {
            out.line([Tone::Accent.of(model.goal_name(goal_id))])?;
        }
        let counts = turns.iter().counts_by(|turn| turn.outcome(now)).into_iter().collect();
        out.line([Tone::Heading.of(names), plain("  ")].into_iter().chain(turn::outcomes(&counts)))?;
        let (earlier, shown) = turns.split_at(turns.len().saturating_sub(limit));
        if !earlier.is_empty() {
            out.line([Tone::Dim.of(format_args!("{} not shown; add --all", counted(earlier.len(), "earlier turn")))])?;
        }
        out.table(&turn::LIST_HEADING, shown.iter().map(|shown| turn::row(shown, now)))?;
    }
    Ok(())
}

fn print_groups(groups: &[Group], model: &Model, out: &mut Output) -> io::Result<()> {
    if out.wants_json() {
        return out.json_under("groups", groups.iter().map(GroupJson::of).collect_vec());
    }
    turn::group_lines(groups, model).into_iter().try_for_each(|line| out.line(line))
}
