//! What LoopX printed into a tool's output.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ReadOutcome;
use crate::home::Home;
use crate::json::{Document, Layout, Node};
use crate::loopx::capture::record::{parsed, stateless_reason};
use crate::loopx::capture::{FileRef, Mode, Packet, Record};
use crate::text::as_name;

const NAVIGATION: &str = "context_capture_navigation_v";
const PAGES: [&str; 2] = ["context_capture_page_v", "context_capture_selection_page_v"];

/// What a guard printed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Printed {
    /// A native response: references to files, and no packet.
    Reference(Arc<Record>),
    Packet {
        packet: Packet,
        /// `None` when only its two ends are on record.
        bytes: Option<u64>,
        runtime_root: Option<FileRef>,
        /// An envelope or a refusal names its decision.
        decision: Option<Arc<Record>>,
    },
    /// The guard ran and saved its decision, but no response could be prepared.
    TransportFailed { packet: Packet, decision: Option<FileRef> },
    /// LoopX stopped before deciding.
    Rejected { blames_privacy: bool },
    /// Not JSON of LoopX's: Markdown, or the output of a filter.
    Other,
}

/// What one JSON value in a command's output turns out to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Guard(Printed),
    /// A page of `context-read`.
    Page(ReadOutcome),
}

impl Reply {
    pub fn into_guard(self) -> Option<Printed> {
        if let Self::Guard(printed) = self { Some(printed) } else { None }
    }
}

/// LoopX's replies in a command's output, which may be cut or have other lines around them.
pub fn replies<'a>(output: &'a str, home: &'a Home) -> impl Iterator<Item = Reply> + 'a {
    objects(output).flat_map(|text| replies_of(text, home))
}

/// The text of each of the guard's replies among them.
pub fn guard_replies(output: &str) -> impl Iterator<Item = &str> {
    let is_guard = |reply: &Reply| matches!(reply, Reply::Guard(_));
    objects(output).filter(move |text| replies_of(text, &Home::default()).iter().any(is_guard))
}

fn replies_of(text: &str, home: &Home) -> Vec<Reply> {
    replies_in(Document::salvage(text, Layout::Single).root(), text.len() as u64 + 1, home)
}

/// The JSON objects that begin a line of `output`.
pub fn objects(output: &str) -> impl Iterator<Item = &str> {
    let mut rest = output;
    std::iter::from_fn(move || {
        let start = if rest.starts_with('{') { 0 } else { rest.find("\n{")? + 1 };
        let text = &rest[start..];
        let is_indented = text[1..].starts_with(['\n', '\r']);
        let end = if is_indented { text.find("\n}").map(|at| at + 2) } else { text.find('\n') };
        let (value, after) = text.split_at(end.unwrap_or(text.len()));
        rest = after;
        Some(value)
    })
}

fn replies_in(root: Node<'_>, bytes: u64, home: &Home) -> Vec<Reply> {
    let [ok, version, mode] = root.pick(["ok", "schema_version", "mode"]);
    let has_failed = ok.and_then(Node::as_bool) == Some(false);
    let version = version.and_then(|version| as_name(&version.string()?)).unwrap_or_default();
    if PAGES.iter().any(|page| version.starts_with(page)) && root.get("capture_sha256").is_none() {
        let is_last = root.get("eof").and_then(Node::as_bool) == Some(true) && version.starts_with(PAGES[0]);
        let outcome = match parsed(root, "sha256") {
            _ if has_failed => ReadOutcome::Failed,
            Some(file) if is_last => ReadOutcome::Finished(file),
            _ => ReadOutcome::Page,
        };
        // A first read comes with the response itself.
        let response = root.get("navigation").and_then(|response| reference(response, home));
        return response.map(Reply::Guard).into_iter().chain([Reply::Page(outcome)]).collect();
    }
    let is_packet =
        version.starts_with("loopx_turn_envelope") || mode.and_then(Node::string).as_deref() == Some("should-run");
    let printed = if is_packet || (has_failed && root.get("captured_decision").is_some()) {
        Some(packet(root, bytes, home))
    } else if has_failed {
        let reason = root.get("reason").or_else(|| root.get("error")).and_then(Node::string);
        Some(Printed::Rejected { blames_privacy: reason.is_some_and(|reason| reason.contains("private")) })
    } else {
        reference(root, home)
    };
    Vec::from_iter(printed.map(Reply::Guard))
}

fn reference(root: Node<'_>, home: &Home) -> Option<Printed> {
    let [version, digest, delivery] = root.pick(["schema_version", "capture_sha256", "context_delivery"]);
    let version = version.and_then(|version| as_name(&version.string()?));
    let record = match version.filter(|version| version.starts_with(NAVIGATION)) {
        Some(version) if version[NAVIGATION.len()..] == *"1" => navigation(root, home)?,
        Some(version) => Record::unsupported_version(&version, navigation(root, home)),
        None if digest.or(delivery).is_some() => Record::of_response(root, home)?,
        None => return None,
    };
    Some(Printed::Reference(record.into()))
}

/// Later builds name only a sidecar, whose name starts like that of the file it stands for.
fn navigation(root: Node<'_>, home: &Home) -> Option<Record> {
    let file = |holder: Node<'_>| {
        let sidecar = holder.get("reference_file")?.string()?;
        let stem = Path::new(&*sidecar).file_name()?.to_str()?.split('.').next()?;
        let path = Path::new(&*sidecar).with_file_name(format!("{stem}.json"));
        Some(FileRef {
            bytes: holder.get("total_bytes").and_then(Node::as_u64),
            ..FileRef::recorded(path.to_str()?, home)
        })
    };
    Some(Record {
        mode: root.get("mode")?.deserialize::<Mode>().ok(),
        sent: Some(file(root)?),
        recovery: root.get("recovery").and_then(file),
        baseline: root.get("baseline_reference").and_then(file),
        stateless_reason: stateless_reason(root),
        ..Record::default()
    })
}

fn packet(root: Node<'_>, bytes: u64, home: &Home) -> Printed {
    let packet = Packet::of(root);
    if packet.has_failed_in_transport() {
        return Printed::TransportFailed { packet, decision: FileRef::at(root, "captured_decision", home) };
    }
    let [details, runtime_root] = root.pick(["detail_ref", "runtime_root"]);
    let saved = FileRef::at(details.unwrap_or(root), "captured_decision", home);
    let decision = saved.map(|file| Record {
        original: Some(file),
        decision_hash: root.get("action_signature").and_then(|signature| parsed(signature, "source_decision_hash")),
        ..Record::default()
    });
    let runtime_root = runtime_root.and_then(Node::string).map(|path| FileRef::recorded(&path, home));
    Printed::Packet { packet, bytes: Some(bytes), runtime_root, decision: decision.map(Arc::new) }
}

impl Printed {
    /// A file of the capture, if the output names one.
    pub fn own_file(&self) -> Option<&FileRef> {
        match self {
            Self::TransportFailed { decision, .. } => decision.as_ref(),
            _ => self.record()?.own_file(),
        }
    }

    pub fn record(&self) -> Option<&Arc<Record>> {
        match self {
            Self::Reference(record) => Some(record),
            Self::Packet { decision, .. } => decision.as_ref(),
            _ => None,
        }
    }

    pub fn packet(&self) -> Option<&Packet> {
        match self {
            Self::Packet { packet, .. } | Self::TransportFailed { packet, .. } => Some(packet),
            _ => None,
        }
    }

    pub fn mode(&self) -> Option<Mode> {
        match self {
            Self::Reference(record) => record.mode,
            Self::Packet { packet, .. } if !packet.is_refusal => Some(Mode::Inline),
            Self::Other => None,
            _ => Some(Mode::Error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_packet_still_says_whose_it_is() {
        let output = "warning: slow disk\n{\"ok\":true,\"mode\":\"should-run\",\"goal_id\":\"g\",\"text\":\"ab";
        let found: Vec<_> = replies(output, &Home::default()).collect();
        let [Reply::Guard(printed)] = found.as_slice() else { panic!("{found:?}") };
        assert_eq!((printed.mode(), printed.packet().unwrap().goal_id.as_deref()), (Some(Mode::Inline), Some("g")));
    }

    #[test]
    fn no_output_panics() {
        let pieces = ["{", "}", "\n", "\r\n", "\"ok\":", "false", "\"mode\":\"delta\",", "\"path\":\"/\"", "宽"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(replies(&text, &Home::default()).count() <= text.matches('{').count());
        }
    }
}
