//! What one tool output adds to a session's usage.

use super::{CutOutput, ReaderCalls};
use crate::home::Home;
use crate::hosts::codex::{Body, CutKind, Flaw, Output};
use crate::loopx::capture::guard::{OUTPUT_NEEDLES, Printed, Reply};
use crate::loopx::turns::{Exchange, lost_fields};
use crate::timeline::Mode;

const READER: &str = "quota context-read";

pub(super) fn needles() -> Vec<&'static str> {
    OUTPUT_NEEDLES.into_iter().chain([READER, "context-project"]).collect()
}

#[derive(Debug)]
pub(super) struct Observed {
    /// The mode and the offered bytes of each guard call, as far as they show.
    pub guards: Vec<(Option<Mode>, Option<u64>)>,
    pub reader: ReaderCalls,
    pub cut: Option<CutOutput>,
}

impl Observed {
    /// Naming the fields in a gap costs another parse, so it is done only `with_fields`.
    pub fn of(output: &Output, with_fields: bool, home: &Home) -> Result<Self, Flaw> {
        let exchange = Exchange::of(output, home)?;
        let guards = printed(&exchange).map(|(printed, body)| (printed.mode(), offered_bytes(printed, body)));
        Ok(Self { guards: guards.collect(), reader: reader_calls(&exchange), cut: cut(output, &exchange, with_fields) })
    }
}

fn printed(exchange: &Exchange) -> impl Iterator<Item = (&Printed, Option<&Body>)> {
    exchange.heard().filter_map(|(reply, body)| if let Reply::Guard(it) = reply { Some((it, body)) } else { None })
}

fn offered_bytes(printed: &Printed, body: Option<&Body>) -> Option<u64> {
    match printed {
        // A script that printed something else offered the model no packet.
        Printed::Packet { bytes, .. } => Some(body?.cut.as_ref().map_or(*bytes, |cut| cut.original_bytes)),
        _ => printed.record()?.sent.as_ref()?.bytes,
    }
}

/// The pages in the output or, if a filter hid them, the one call that the command shows.
fn reader_calls(exchange: &Exchange) -> ReaderCalls {
    let count = |test: fn(&Reply) -> bool| exchange.heard().filter(|(reply, _)| test(reply)).count() as u64;
    let runs_reader = |(before, after): (&str, &str)| before.contains("loopx") && !after.contains("--help");
    match count(|reply| !matches!(reply, Reply::Guard(_))) {
        0 if exchange.command().split_once(READER).is_some_and(runs_reader) => {
            ReaderCalls { calls: 1, failed: exchange.reply.has_failed.into() }
        }
        calls => ReaderCalls { calls, failed: count(|reply| *reply == Reply::FailedPage) },
    }
}

/// A call has one entry, which adds up its cut bodies. The caller knows where it stands.
fn cut(output: &Output, exchange: &Exchange, with_fields: bool) -> Option<CutOutput> {
    let cuts = exchange.reply.bodies.iter().filter_map(|body| body.cut.as_ref());
    let kind = cuts.clone().next()?.kind;
    let packet = printed(exchange).find_map(|(printed, body)| {
        body.filter(|body| body.cut.is_some() && matches!(printed, Printed::Packet { .. }))
    });
    Some(CutOutput {
        call_id: output.call_id.clone(),
        kind,
        rollout: 0,
        record: 0,
        line: 0,
        original_bytes: cuts.clone().map(|cut| cut.original_bytes).fold(0, u64::saturating_add),
        received_bytes: cuts.map(|cut| cut.received_bytes).sum(),
        is_packet: packet.is_some(),
        is_limit_assumed: exchange.reply.is_limit_assumed && kind == CutKind::Inferred,
        lost_fields: packet.filter(|_| with_fields).and_then(|body| lost_fields(output, body)).map(Box::new),
    })
}
