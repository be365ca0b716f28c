//! Fetches a packet that LoopX printed and saved nowhere. Its text never enters the facts, so nothing stores it.

use anyhow::Context;

use super::quotes::outputs_in;
use crate::fs::{self, Links};
use crate::lines::LINE_LIMIT;
use crate::loopx::calls::guard_replies;
use crate::loopx::delta::news::Source;
use crate::model::Call;
use crate::text;

/// The whole packet of `call`, to compare.
pub fn printed_packet(call: &Call) -> anyhow::Result<Source> {
    let name = call.packet_name();
    anyhow::ensure!(call.has_whole_packet(), "{}: no whole copy of this packet is left", name.display());
    Ok(Source::Printed { name, text: printed_text(call)?.into() })
}

/// The packet of `call`, or as much of its start as is left: from the copy that its host saved, or else from its transcript.
pub fn printed_text(call: &Call) -> anyhow::Result<String> {
    let name = call.packet_name();
    let output = match call.saved_copy.as_ref().and_then(|copy| copy.path()) {
        Some(path) => {
            let bytes = fs::read(path, Links::Refuse, LINE_LIMIT as u64).with_context(|| path.display().to_string())?;
            call.host.unwrapped(&text::decode(&bytes))
        }
        None => recorded_output(call).with_context(|| name.display().to_string())?,
    };
    let packet = guard_replies(&output).nth(call.rank as usize);
    Ok(packet.with_context(|| format!("{}: the output no longer holds this packet", name.display()))?.to_owned())
}

/// All parts of the call's output, each on lines of its own.
fn recorded_output(call: &Call) -> Result<String, fs::Problem> {
    let outputs = outputs_in(&call.location(), call.host, call.record)?;
    let output = outputs.iter().find(|output| output.call_id == call.call_id).ok_or(fs::Problem::Missing)?;
    Ok(output.parts.iter().map(|part| output.fullest_copy(part).0).collect::<Vec<_>>().join("\n"))
}
