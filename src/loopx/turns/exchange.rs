//! What passed between the agent and LoopX in one tool call of a rollout.

use crate::home::Home;
use crate::hosts::codex::{self, Body, Flaw, Output};
use crate::loopx::capture::guard::{self, Invocation, OUTPUT_NEEDLES, Printed, Reply};

#[derive(Debug)]
pub struct Exchange {
    pub call: Option<codex::Call>,
    pub reply: codex::Reply,
    /// The guard's command line, if the call shows one.
    pub invocation: Option<Invocation>,
    /// The guard's own exit status where Codex recorded it, else the call's.
    pub has_failed: bool,
    /// Each with the index of its body, or none if only Codex's stored copy shows it.
    heard: Vec<(Reply, Option<usize>)>,
}

impl Exchange {
    pub fn of(output: &Output, home: &Home) -> Result<Self, Flaw> {
        let (reply, call) = (output.reply()?, output.call());
        let command = call.as_ref().map_or("", |call| call.command.as_str());
        let is_direct = reply.bodies.iter().any(|body| body.item.is_none() && body.exit_code.is_some());
        // What a script or a long-running command really ran is only in Codex's own record of it.
        let executed = (!is_direct || command.is_empty())
            .then(|| output.executions().find_map(|it| Some((Invocation::parse(&it.command())?, it))));
        let (flags, execution) = executed.flatten().unzip();
        let invocation = flags.or_else(|| Invocation::parse(command));

        let in_body = |(index, body): (usize, &Body)| {
            Vec::from_iter(guard::replies(&body.text, home).map(|it| (it, Some(index))))
        };
        let may_be_loopx = |(_, body): &(usize, &Body)| invocation.is_some() || has_needle(&body.text);
        let mut heard: Vec<_> = reply.bodies.iter().enumerate().filter(may_be_loopx).flat_map(in_body).collect();
        let has_guard = |heard: &[(Reply, _)]| heard.iter().any(|(reply, _)| matches!(reply, Reply::Guard(_)));
        if let Some(execution) = execution.as_ref().filter(|_| !has_guard(&heard)) {
            heard.extend(guard::replies(execution.output().0, home).map(|reply| (reply, None)));
        }
        let is_identified = invocation.as_ref().is_some_and(|flags| flags.ids.goal_id.is_some());
        if (is_direct || execution.is_some()) && is_identified && !has_guard(&heard) {
            heard.push((Reply::Guard(Printed::Other), None));
        }
        keep_calls(&mut heard, command, invocation.is_some());
        let has_failed = execution.map_or(reply.has_failed, |it| it.exit_code.is_some_and(|code| code != 0));
        Ok(Self { call, reply, invocation, has_failed, heard })
    }

    /// The shell line or script. Empty if its record is lost.
    pub fn command(&self) -> &str {
        self.call.as_ref().map_or("", |call| &call.command)
    }

    /// LoopX's replies in order, each with the body in which the model got it.
    pub fn heard(&self) -> impl Iterator<Item = (&Reply, Option<&Body>)> {
        self.heard.iter().map(|(reply, body)| (reply, body.map(|index| &self.reply.bodies[index])))
    }
}

fn has_needle(text: &str) -> bool {
    OUTPUT_NEEDLES.iter().any(|needle| memchr::memmem::find(text.as_bytes(), needle.as_bytes()).is_some())
}

/// Drops what looks like a guard's reply but came from a saved file or another command.
fn keep_calls(heard: &mut Vec<(Reply, Option<usize>)>, command: &str, runs_guard: bool) {
    let mut is_first = true;
    heard.retain(|(reply, _)| {
        let Reply::Guard(printed) = reply else { return true };
        let is_call = match printed {
            Printed::Reference(_) | Printed::TransportFailed { .. } => true,
            Printed::Packet { .. } => runs_guard || !command.contains(".json"),
            Printed::Rejected { .. } | Printed::Other => runs_guard && is_first,
        };
        is_first &= !is_call;
        is_call
    });
}
