//! A guard call as a transcript shows it: the command line, and what LoopX printed.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::record::{as_name, name, parsed};
use super::{FileRef, Mode, Packet, Record};
use crate::digest::FileDigest;
use crate::home::Home;
use crate::json::{Document, Layout, Node};

/// Every output that this module understands holds one of these, even inside a JSON string.
pub const OUTPUT_NEEDLES: [&str; 4] = ["should-run", "capture_sha256", "context_capture_", "loopx_turn_envelope"];

/// Where an explicit "off" came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Switch {
    Flag,
    Environment,
}

/// What a guard's command line says about delivery. Flags leave no trace anywhere else.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Invocation {
    pub ids: Packet,
    pub delivery_off: Option<Switch>,
    pub forces_delivery: bool,
    pub delta_off: bool,
    pub declares_supported_host: bool,
    pub has_turn: bool,
    pub limits_output: bool,
    pub drops_thread_id: bool,
    pub hands_off: bool,
    pub shares_directory: bool,
    /// The argument of a `cd` ahead of the guard.
    pub moves_to: Option<Arc<str>>,
}

/// What a guard printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Printed {
    /// A native response: references to files, and no packet.
    Reference(Arc<Record>),
    Packet {
        packet: Packet,
        bytes: u64,
        runtime_root: Option<FileRef>,
        /// An envelope names its decision.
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
    /// A page of `context-read`, and the digest of the file if the page is its last.
    Page {
        finishes: Option<FileDigest>,
    },
    FailedPage,
}

impl Invocation {
    /// `None` unless `command` runs a guard. It may be a shell line, or a script that holds one.
    pub fn parse(command: &str) -> Option<Self> {
        let words: Vec<_> = command
            .split(|c: char| c.is_whitespace() || "\"'`\\,;=[]()".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let guard = words.windows(2).position(|pair| matches!(pair, ["quota", "should-run" | "context-project"]))?;
        let has = |word: &str| words.contains(&word);
        let after = |word: &str| words.windows(2).find(|pair| pair[0] == word).map(|pair| pair[1]);
        let id = |flag: &str| after(flag).filter(|value| !value.starts_with(['$', '-'])).and_then(as_name);
        if has("--help") || !words[..guard].iter().any(|word| word.contains("loopx") || word.contains("LOOPX")) {
            return None;
        }
        let (flag, variable) = (after("--context-delivery"), after("LOOPX_CONTEXT_DELIVERY"));
        Some(Self {
            ids: Packet {
                goal_id: id("--goal-id"),
                agent_id: id("--agent-id"),
                turn_instance_id: id("--turn-instance-id"),
                ..Packet::default()
            },
            delivery_off: match (flag, variable) {
                (Some("off"), _) => Some(Switch::Flag),
                (None | Some("auto"), Some("off")) => Some(Switch::Environment),
                _ => None,
            },
            forces_delivery: flag == Some("on"),
            delta_off: after("--delta-delivery") == Some("off"),
            declares_supported_host: match after("--runtime-profile") {
                Some("codex_app_heartbeat" | "codex_app_ssh_goal") => true,
                Some("generic_cli") => variable == Some("on"),
                _ => has("--codex-app") || after("--host-surface") == Some("codex_app"),
            },
            has_turn: has("--turn-instance-id") || has("--begin-turn"),
            limits_output: has("--max-page-output-bytes"),
            drops_thread_id: [after("-u"), after("unset"), after("--unset")].contains(&Some("CODEX_THREAD_ID")),
            shares_directory: has("--codex-context-dir"),
            hands_off: has("--decision-handoff-socket"),
            moves_to: words[..guard].windows(2).rfind(|pair| pair[0] == "cd").and_then(|pair| as_name(pair[1])),
        })
    }
}

/// Whether `command` reads a capture from start to end, rather than parts of it.
pub fn reads_whole_file(command: &str) -> bool {
    !command.contains("--select") && !command.contains("--list")
}

/// LoopX's replies in a command's output, which may be cut or have other lines around them.
pub fn replies<'a>(output: &'a str, home: &'a Home) -> impl Iterator<Item = Reply> + 'a {
    let mut rest = output;
    let values = std::iter::from_fn(move || {
        let start = if rest.starts_with('{') { 0 } else { rest.find("\n{")? + 1 };
        let text = &rest[start..];
        let is_indented = text[1..].starts_with(['\n', '\r']);
        let end = if is_indented { text.find("\n}").map(|at| at + 2) } else { text.find('\n') };
        let (value, after) = text.split_at(end.unwrap_or(text.len()));
        rest = after;
        Some(value)
    });
    values.filter_map(|text| reply(Document::salvage(text, Layout::Single).root(), text.len() as u64 + 1, home))
}

fn reply(root: Node<'_>, bytes: u64, home: &Home) -> Option<Reply> {
    let is_ok = root.get("ok").and_then(Node::as_bool);
    let version = name(root, "schema_version").unwrap_or_default();
    if &*version == "context_capture_page_v1" && root.get("capture_sha256").is_none() {
        let is_last = root.get("eof").and_then(Node::as_bool) == Some(true);
        let page = Reply::Page { finishes: parsed(root, "sha256").filter(|_| is_last) };
        return Some(if is_ok == Some(false) { Reply::FailedPage } else { page });
    }
    let printed = if &*version == "context_capture_navigation_v1" {
        Printed::Reference(navigation(root, home)?.into())
    } else if version.starts_with("loopx_turn_envelope") || name(root, "mode").as_deref() == Some("should-run") {
        packet(root, bytes, home)
    } else if is_ok == Some(false) {
        let reason = root.get("reason").or_else(|| root.get("error")).and_then(Node::string);
        Printed::Rejected { blames_privacy: reason.is_some_and(|reason| reason.contains("private")) }
    } else {
        root.get("capture_sha256")?;
        Printed::Reference(Record::of_response(root, home)?.into())
    };
    Some(Reply::Guard(printed))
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
        ..Record::default()
    })
}

fn packet(root: Node<'_>, bytes: u64, home: &Home) -> Printed {
    let packet = Packet::of(root);
    if packet.error_code.as_deref() == Some("quota_decision_transport_failed") {
        return Printed::TransportFailed { packet, decision: FileRef::at(root, "captured_decision", home) };
    }
    let saved = root.get("detail_ref").and_then(|detail| FileRef::at(detail, "captured_decision", home));
    let decision = saved.map(|file| Record {
        original: Some(file),
        decision_hash: root.get("action_signature").and_then(|signature| parsed(signature, "source_decision_hash")),
        ..Record::default()
    });
    let runtime_root = root.get("runtime_root").and_then(Node::string).map(|path| FileRef::recorded(&path, home));
    Printed::Packet { packet, bytes, runtime_root, decision: decision.map(Arc::new) }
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
    fn flags_are_found_in_shell_lines_and_in_scripts() {
        let shell =
            "cd src && LOOPX_CONTEXT_DELIVERY=off loopx quota should-run --goal-id='g' --agent-id $A --codex-app";
        let call = Invocation::parse(shell).unwrap();
        assert_eq!((call.ids.goal_id.as_deref(), call.ids.agent_id), (Some("g"), None));
        assert_eq!((call.delivery_off, call.moves_to.as_deref()), (Some(Switch::Environment), Some("src")));
        assert!(call.declares_supported_host && !call.has_turn);

        let script = r#"await run({cmd: "loopx quota should-run --context-delivery off --begin-turn"})"#;
        assert_eq!(Invocation::parse(script).unwrap().delivery_off, Some(Switch::Flag));
        assert_eq!(Invocation::parse("grep 'quota should-run' notes.md"), None);
        assert_eq!(Invocation::parse("loopx quota should-run --help"), None);
    }

    #[test]
    fn a_cut_packet_still_says_whose_it_is() {
        let output = "warning: slow disk\n{\"ok\":true,\"mode\":\"should-run\",\"goal_id\":\"g\",\"text\":\"ab";
        let found: Vec<_> = replies(output, &Home::default()).collect();
        let [Reply::Guard(printed)] = found.as_slice() else { panic!("{found:?}") };
        assert_eq!((printed.mode(), printed.packet().unwrap().goal_id.as_deref()), (Some(Mode::Inline), Some("g")));
    }

    #[test]
    fn no_output_or_command_panics() {
        let pieces = [
            "{",
            "}",
            "\n",
            "\r\n",
            "\"ok\":",
            "false",
            "\"mode\":\"delta\",",
            "\"path\":\"/\"",
            "宽",
            "cd ",
            "loopx quota should-run ",
        ];
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert!(replies(&text, &Home::default()).count() <= text.matches('{').count());
            assert!(Invocation::parse(&text).is_none() || text.contains("should-run"));
        }
    }
}
