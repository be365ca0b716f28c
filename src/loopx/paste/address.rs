//! What a text says about a file and a place in it, before any file is read.

use std::path::PathBuf;

use super::{Error, PASTE_LIMIT, command};
use crate::digest::{FileDigest, ValueDigest};
use crate::json::{Document, Kind, Layout, Node};
use crate::loopx::reader::{InvalidSidecar, Selection, Session, Sidecar};

/// How many layers of JSON, quoting and shell wrappers are taken off.
const LAYER_LIMIT: usize = 8;

/// How many lines that open a JSON object are tried in a longer text.
const OBJECT_LIMIT: usize = 8;

/// Members that name a file by a command or a reference file, the most telling first.
const COMMAND_KEYS: [&str; 11] = [
    "next_command",
    "recovery_command",
    "command",
    "command_template",
    "first_read_command",
    "remaining_read_command",
    "capture_read_command",
    "select_command",
    "index_command",
    "full_decision",
    "first_read_reference",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    File {
        path: PathBuf,
        sha256: Option<FileDigest>,
    },
    /// The saved decision of a turn envelope, with the digest of its canonical JSON.
    Decision {
        path: PathBuf,
        digest: Option<ValueDigest>,
    },
    Reference(PathBuf),
    Session(Session),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub source: Source,
    pub selection: Option<Selection>,
    /// The digest of the view that `offset` counts in.
    pub selection_sha256: Option<FileDigest>,
    pub offset: usize,
    /// What the person should know about how the text was understood.
    pub notes: Vec<String>,
}

impl From<Source> for Address {
    fn from(source: Source) -> Self {
        Self { source, selection: None, selection_sha256: None, offset: 0, notes: Vec::new() }
    }
}

impl From<Sidecar> for Address {
    fn from(sidecar: Sidecar) -> Self {
        let mut address = Self::from(Source::File { path: sidecar.path, sha256: Some(sidecar.sha256) });
        if let Some(pin) = sidecar.pin {
            if pin.selection.is_none() {
                address.notes.push(command::INITIAL_READ_NOTE.to_owned());
            }
            (address.selection, address.selection_sha256) = (pin.selection, Some(pin.sha256));
        }
        address
    }
}

impl Address {
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() as u64 > PASTE_LIMIT {
            return Err(Error::TooLong);
        }
        let text = text.replace("\r\n", "\n");
        let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '`'));
        from_text(text, LAYER_LIMIT).or_else(|| command::bare_path(text).map(Ok)).unwrap_or(Err(Error::NotARead))
    }

    /// The file that an object names by its own members, as `{path, sha256}` does.
    pub fn of_object(object: Node<'_>) -> Option<Result<Self, Error>> {
        from_members(object, LAYER_LIMIT)
    }
}

/// `None` when the text names nothing, as opposed to naming something badly.
pub(super) fn from_text(text: &str, layers: usize) -> Option<Result<Address, Error>> {
    let layers = layers.checked_sub(1)?;
    let from_json = |json: &str| from_value(Document::salvage(json, Layout::Single).root(), layers);
    let text = text.trim();
    if text.starts_with(['{', '[']) {
        return from_json(text).or_else(|| command::find(text, layers));
    }
    // A string, or members cut out of their object.
    let quoted = || from_json(&format!("{{{}}}", text.trim_end_matches(','))).or_else(|| from_json(text));
    // Tool output has a few lines of its own before the response.
    let embedded = || {
        let starts = text.match_indices('\n').map(|(at, _)| text[at + 1..].trim_start_matches([' ', '\t']));
        starts.filter(|rest| rest.starts_with('{')).take(OBJECT_LIMIT).find_map(from_json)
    };
    // The inside of a JSON string, copied without its quotes. Within single quotes, `\"` may be the shell's own.
    let is_escaped = text.split_once("\\\"").is_some_and(|(before, _)| before.matches('\'').count() % 2 == 0);
    let escaped = || from_text(&serde_json::from_str::<String>(&format!("\"{text}\"")).ok()?, layers);
    if text.starts_with('"')
        && let Some(found) = quoted()
    {
        return Some(found);
    }
    if is_escaped && let Some(found) = escaped() {
        return Some(found);
    }
    embedded().or_else(|| command::find(text, layers))
}

fn from_value(value: Node<'_>, layers: usize) -> Option<Result<Address, Error>> {
    let layers = layers.checked_sub(1)?;
    match value.kind() {
        Kind::String => from_text(&value.string()?, layers),
        Kind::Array => command::of_argv(value, layers).or_else(|| value.items().find_map(|it| from_value(it, layers))),
        Kind::Object => {
            let inner = || {
                let details = value.get("context_details").into_iter();
                // A page's content is the capture's text, and says nothing about where the page is from.
                let members = value.members().filter(|(key, _)| !key.is("content")).map(|(_, member)| member);
                details.chain(members).find_map(|member| from_value(member, layers))
            };
            from_sidecar(value)
                .or_else(|| from_envelope(value))
                .or_else(|| from_response(value, layers))
                .or_else(|| from_members(value, layers))
                .or_else(inner)
        }
        _ => None,
    }
}

fn from_sidecar(object: Node<'_>) -> Option<Result<Address, Error>> {
    match Sidecar::of(object) {
        Ok(sidecar) => Some(Ok(sidecar.into())),
        Err(InvalidSidecar::Foreign) => None,
        Err(cause) => Some(Err(Error::PastedSidecar(cause))),
    }
}

/// An envelope names other files too, but stands for its decision.
fn from_envelope(object: Node<'_>) -> Option<Result<Address, Error>> {
    let path = object.dig(&["detail_ref", "captured_decision", "path"])?.string()?;
    let hash = object.dig(&["action_signature", "source_decision_hash"]).and_then(Node::string);
    let digest = hash.map(|hash| hash.parse().map_err(|_| Error::BadDigest(hash.trim_start_matches("sha256:").len())));
    Some(digest.transpose().map(|digest| Source::Decision { path: PathBuf::from(&*path), digest }.into()))
}

/// A response, a delta and a journal all keep the current view under `recovery`.
fn from_response(object: Node<'_>, layers: usize) -> Option<Result<Address, Error>> {
    let mut address = from_members(object.get("recovery")?, layers)?;
    if let Ok(address) = &mut address
        && object.get("mode").and_then(Node::string).is_some_and(|mode| mode == "delta")
    {
        address.notes.push("The response was a delta; this is the complete view that it stands for.".to_owned());
    }
    Some(address)
}

fn from_members(object: Node<'_>, layers: usize) -> Option<Result<Address, Error>> {
    let string = |key| object.get(key)?.string();
    let path = |key| string(key).map(|text| PathBuf::from(&*text));
    let file = [("path", "sha256"), ("capture_file", "capture_sha256")].into_iter().find_map(|(file, digest)| {
        let (path, digest) = (path(file)?, string(digest)?);
        Some(command::digest(&digest).map(|sha256| Source::File { path, sha256: Some(sha256) }))
    });
    let named = file.or_else(|| path("reference_file").map(|path| Ok(Source::Reference(path))));
    let commanded = COMMAND_KEYS.into_iter().find_map(|key| match key {
        "first_read_reference" => path(key).map(|path| Ok(Source::Reference(path).into())),
        _ => command::find(&string(key)?, layers),
    });
    match (named, commanded) {
        // The command adds pointers and an offset, provided that it reads the same file.
        (Some(Ok(source)), Some(Ok(address))) if address.source == source => Some(Ok(address)),
        (Some(source), _) => Some(source.map(Address::from)),
        (None, commanded) => commanded,
    }
}
