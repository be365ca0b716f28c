//! What one tool output adds to a session's usage.

use super::{CutOutput, ReaderCalls};
use crate::codex::{Body, Flaw, Output};
use crate::home::Home;
use crate::loopx::capture::guard::{self, Invocation, OUTPUT_NEEDLES, Printed, Reply};
use crate::loopx::turns::lost_fields;
use crate::timeline::Mode;

const READER: &str = "quota context-read";

pub(super) fn needles() -> Vec<&'static str> {
    OUTPUT_NEEDLES.into_iter().chain(["context-read", "context-project"]).collect()
}

#[derive(Debug, Default)]
pub(super) struct Observed {
    /// The mode and the offered bytes of each guard call, as far as they show.
    pub guards: Vec<(Option<Mode>, Option<u64>)>,
    pub reader: ReaderCalls,
    pub cut: Option<CutOutput>,
}

impl Observed {
    /// Naming the fields in a gap costs another parse, so it is done only `with_fields`.
    pub fn of(output: &Output, with_fields: bool, home: &Home) -> Result<Self, Flaw> {
        let reply = output.reply()?;
        let command = output.call().map(|call| call.command).unwrap_or_default();
        let runs_guard = Invocation::parse(&command).is_some();
        let mut observed = Self::default();
        for body in &reply.bodies {
            let is_packet = observed.read(body, runs_guard, &command, home);
            let Some(cut) = &body.cut else { continue };
            // A call has one entry, which adds up its cut bodies.
            let entry = observed.cut.get_or_insert_with(|| CutOutput {
                call_id: output.call_id.clone(),
                kind: cut.kind,
                rollout: 0,
                record: 0,
                line: 0,
                original_bytes: 0,
                received_bytes: 0,
                is_packet: false,
                is_limit_assumed: reply.is_limit_assumed && cut.kind == crate::codex::CutKind::Inferred,
                lost_fields: None,
            });
            entry.original_bytes = entry.original_bytes.saturating_add(cut.original_bytes);
            entry.received_bytes += cut.received_bytes;
            if is_packet && !std::mem::replace(&mut entry.is_packet, true) && with_fields {
                entry.lost_fields = lost_fields(output, body).map(Box::new);
            }
        }
        if runs_guard && observed.guards.is_empty() {
            observed.guards.push((None, None));
        }
        if observed.reader.calls == 0 && runs_reader(&command) {
            observed.reader = ReaderCalls { calls: 1, failed: reply.has_failed.into() };
        }
        Ok(observed)
    }

    /// Counts LoopX's replies in `body`, and says whether one is a packet.
    fn read(&mut self, body: &Body, runs_guard: bool, command: &str, home: &Home) -> bool {
        // A wrapper script can run the guard, but a command that names a JSON file only shows an old reply.
        let may_run_guard = runs_guard || !command.contains(".json");
        let mut has_packet = false;
        for reply in guard::replies(&body.text, home) {
            match reply {
                Reply::Page { .. } => self.reader.calls += 1,
                Reply::FailedPage => {
                    self.reader = ReaderCalls { calls: self.reader.calls + 1, failed: self.reader.failed + 1 };
                }
                // Any program may print `"ok": false`.
                Reply::Guard(Printed::Rejected { .. }) if !runs_guard => {}
                Reply::Guard(printed) => {
                    has_packet |= matches!(printed, Printed::Packet { .. });
                    self.guards.extend(may_run_guard.then(|| (printed.mode(), offered_bytes(&printed, body))));
                }
            }
        }
        has_packet
    }
}

fn runs_reader(command: &str) -> bool {
    command.split_once(READER).is_some_and(|(before, after)| before.contains("loopx") && !after.contains("--help"))
}

fn offered_bytes(printed: &Printed, body: &Body) -> Option<u64> {
    match printed {
        Printed::Packet { bytes, .. } => Some(body.cut.as_ref().map_or(*bytes, |cut| cut.original_bytes)),
        _ => printed.record()?.sent.as_ref()?.bytes,
    }
}
