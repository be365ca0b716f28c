//! What LoopX printed into a tool's output.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize};

use super::ReadOutcome;
use crate::home::Home;
use crate::json::{Node, rough};
use crate::loopx::capture::record::{decision_hash, parsed, stateless_reason};
use crate::loopx::capture::{FileRef, Mode, Packet, Record};
use crate::text::as_name;

const NAVIGATION: &str = "context_capture_navigation_v";
const PAGES: [&str; 2] = ["context_capture_page_v", "context_capture_selection_page_v"];
/// How far in a reply is looked for behind a label, such as `guard: `.
const LABEL_BYTES: usize = 80;

/// The top-level members that are read here, besides a packet's ids. The rest of a reply is never parsed.
const KEYS: [&[&str]; 5] = [
    &["schema_version", "mode", "error", "eof", "navigation"],
    &["path", "sha256", "total_bytes", "reference_file", "capture_sha256", "context_delivery"],
    &["target", "continuity_basis", "recovery", "baseline_reference"],
    &["captured_decision", "detail_ref", "runtime_root", "action_signature"],
    &Packet::KEYS,
];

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

/// LoopX's replies in a command's output, which may be cut short or have other lines around them.
///
/// `seam` is where two ends of the output were joined. Past it, nothing tells how deep in its reply a member lies.
pub fn replies(output: &str, seam: Option<usize>, home: &Home) -> Vec<Reply> {
    let mut found = Vec::new();
    for range in object_ranges(output) {
        let end = seam.filter(|seam| range.contains(seam)).unwrap_or(range.end);
        let bytes = range.len() as u64 + 1;
        found.extend(replies_in(rough::pick(&output[range.start..end], &KEYS).root(), bytes, home));
    }
    found
}

/// The text of each of the guard's replies among them.
pub fn guard_replies(output: &str) -> impl Iterator<Item = &str> {
    let is_guard = |reply: &Reply| matches!(reply, Reply::Guard(_));
    objects(output).filter(move |text| replies(text, None, &Home::default()).iter().any(is_guard))
}

/// The JSON objects that begin a line of `output`.
pub fn objects(output: &str) -> impl Iterator<Item = &str> {
    object_ranges(output).map(|range| &output[range])
}

fn object_ranges(output: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + object_start(&output[end..])?;
        let text = &output.as_bytes()[start..];
        let length = match text.get(1) {
            Some(b'\n' | b'\r') => memmem::find(text, b"\n}").map(|at| at + 2),
            _ => memchr::memchr(b'\n', text),
        };
        end = start + length.unwrap_or(text.len());
        Some(start..end)
    })
}

/// Where the first object is that begins a line, or follows a label at the very start.
pub fn object_start(output: &str) -> Option<usize> {
    if output.starts_with('{') {
        return Some(0);
    }
    let start = &output[..output.floor_char_boundary(LABEL_BYTES)];
    match start.find(['{', '\n']) {
        Some(at) if start[at..].starts_with("{\"ok\":") => Some(at),
        _ => Some(memmem::find(output.as_bytes(), b"\n{")? + 1),
    }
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
    let decision =
        saved.map(|file| Record { original: Some(file), decision_hash: decision_hash(root), ..Record::default() });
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

    pub fn packet_bytes(&self) -> Option<u64> {
        if let Self::Packet { bytes, .. } = self { *bytes } else { None }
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
        let found = replies(output, None, &Home::default());
        let [Reply::Guard(printed)] = found.as_slice() else { panic!("{found:?}") };
        assert_eq!((printed.mode(), printed.packet().unwrap().goal_id.as_deref()), (Some(Mode::Inline), Some("g")));
    }

    #[test]
    fn a_nested_member_after_a_cut_is_not_taken_for_the_packets_own() {
        let head = r#"{"ok":true,"mode":"should-run","goal_id":"g","a":"x"#;
        let output = format!(r#"{head}…9 tokens truncated…y","ok":false,"goal_id":"other"}},"z":1}}"#);
        let found = replies(&output, Some(head.len()), &Home::default());
        let [Reply::Guard(printed)] = found.as_slice() else { panic!("{found:?}") };
        assert_eq!((printed.mode(), printed.packet().unwrap().goal_id.as_deref()), (Some(Mode::Inline), Some("g")));
    }

    #[test]
    fn no_output_panics() {
        let pieces = ["{", "}", "\n", "\r\n", "\"ok\":", "false", "\"mode\":\"delta\",", "\"path\":\"/\"", "宽"];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(replies(&text, None, &Home::default()).len() <= text.matches('{').count());
        }
    }
}
