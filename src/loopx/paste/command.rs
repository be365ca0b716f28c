//! Finding a read among the words of a shell command, which is never run.

use std::path::PathBuf;

use clap::{Args, FromArgMatches};

use super::address::from_text;
use super::{Address, Error, Source};
use crate::digest::FileDigest;
use crate::json::Node;
use crate::loopx::reader::{Flags, Selection, Session};
use crate::shell::{self, Command};

pub(super) const INITIAL_READ_NOTE: &str = "Only LoopX knows which fields --initial-read picks, so this is the root.";

/// Every command that reads a capture has one of these.
const READ_MARKERS: [&str; 5] = ["context-read", "replan-view", "--capture-file", "--reference-file", "cat "];

/// The address in the first command of `text` that reads a capture.
pub(super) fn find(text: &str, layers: usize) -> Option<Result<Address, Error>> {
    let may_read = |text: &str| READ_MARKERS.iter().any(|marker| text.contains(marker));
    if !may_read(text) {
        return None;
    }
    let read = |script: &str| {
        let commands = commands(script).into_iter().filter(|command| !command.has_open_quote);
        commands.map(|it| it.texts()).filter(|words| may_read(&words.join(" "))).find_map(|it| of_words(&it, layers))
    };
    // Prose before a command may open a quote that nothing closes.
    let after_prose = || {
        let (prose, command) = text.split_at(text.find("quota context-read")?);
        let is_code_span = prose.matches('`').count() % 2 == 1;
        read(&format!("{}{command}", if is_code_span { "`" } else { "" }))
    };
    match read(text).or_else(after_prose) {
        // A terminal wraps a long line wherever it ends, even inside the digest.
        Some(Err(error)) if text.contains('\n') => {
            read(&text.replace('\n', "")).filter(Result::is_ok).or(Some(Err(error)))
        }
        None if text.contains("quota context-read") && commands(text).iter().any(|it| it.has_open_quote) => {
            Some(Err(Error::BadCommand("a quote is never closed".to_owned())))
        }
        found => found,
    }
}

/// The commands of a script as people copy it: after a prompt, and with long lines broken before a flag.
fn commands(script: &str) -> Vec<Command> {
    let mut joined: Vec<Command> = Vec::new();
    for mut command in shell::outer_commands(script.trim_start().trim_start_matches("# ")) {
        if command.words.len() > 1 && command.words[0].text == "$" {
            command.words.remove(0);
        }
        match joined.last_mut() {
            Some(last) if command.words[0].text.starts_with("--") => {
                last.words.append(&mut command.words);
                last.has_open_quote |= command.has_open_quote;
            }
            _ => joined.push(command),
        }
    }
    joined
}

/// A command given as a JSON array of its words.
pub(super) fn of_argv(array: Node<'_>, layers: usize) -> Option<Result<Address, Error>> {
    let words: Vec<String> = array.items().map(|word| Some(word.string()?.into_owned())).collect::<Option<_>>()?;
    of_words(&words, layers)
}

/// A path alone, or a path and then a pointer.
pub(super) fn bare_path(text: &str) -> Option<Address> {
    let is_path = |word: &str| !word.contains('\n') && (word.starts_with(['/', '~', '.']) || word.ends_with(".json"));
    let is_phrase = |text: &str| text.contains(" -") || !text.ends_with(".json");
    let (path, pointer) = match shlex::split(text).as_deref() {
        Some([path]) => (path.clone(), None),
        Some([path, pointer]) if pointer.is_empty() || pointer.starts_with('/') => {
            (path.clone(), Some(pointer.clone()))
        }
        _ if text.starts_with(['/', '~']) && !is_phrase(text) => (text.to_owned(), None),
        _ => return None,
    };
    let selection = pointer.as_deref().map(Selection::of);
    is_path(&path).then(|| Address { selection, ..unhashed(&path) })
}

/// People copy digests from many places, so either case and a `sha256:` in front will do.
pub(super) fn digest(text: &str) -> Result<FileDigest, Error> {
    let digits = text.strip_prefix("sha256:").unwrap_or(text);
    digits.to_ascii_lowercase().parse().map_err(|_| Error::BadDigest(digits.chars().count()))
}

fn unhashed(path: &str) -> Address {
    Source::File { path: PathBuf::from(path), sha256: None }.into()
}

fn of_words(words: &[String], layers: usize) -> Option<Result<Address, Error>> {
    let after = |first: &str, second: &str| {
        let at = words.windows(2).position(|pair| pair[0] == first && pair[1] == second)?;
        Some(&words[at + 2..])
    };
    let is_source = |word: &String| word.starts_with("--capture-file") || word.starts_with("--reference-file");
    // Our own cursors, and flags copied without their program.
    let flags = after("quota", "context-read").or_else(|| words.iter().any(is_source).then_some(words));
    if let Some(flags) = flags {
        return Some(parse_flags(flags).and_then(address));
    }
    if let Some(flags) = after("quota", "replan-view") {
        // Its --source-hash is not a digest of the file's bytes.
        return Some(value_of("--decision-file", flags).map(unhashed).ok_or(Error::NoSource));
    }
    match words {
        [cat, dashes, path, ..] if cat == "cat" && dashes == "--" => Some(Ok(unhashed(path))),
        [cat, path, ..] if cat == "cat" && !path.starts_with('-') => Some(Ok(unhashed(path))),
        // A wrapper such as `bash -lc '…'` holds the command in one word.
        _ => words.iter().filter(|word| word.contains(' ')).find_map(|word| from_text(word, layers)),
    }
}

/// Of several, LoopX takes the last.
fn value_of<'a>(flag: &str, words: &'a [String]) -> Option<&'a str> {
    let at = words.iter().rposition(|word| word.split('=').next() == Some(flag))?;
    words[at].split_once('=').map(|(_, value)| value).or_else(|| words.get(at + 1).map(String::as_str))
}

/// Reads the flags we know and passes over the rest, since LoopX gains new ones weekly.
fn parse_flags(words: &[String]) -> Result<Flags, Error> {
    let parser = Flags::augment_args(clap::Command::new("context-read").no_binary_name(true));
    let mut words = words.iter();
    let mut known = Vec::new();
    while let Some(word) = words.next() {
        let name = word.strip_prefix("--").and_then(|rest| rest.split('=').next());
        let Some(flag) = parser.get_arguments().find(|flag| flag.get_long() == name) else { continue };
        let value = if flag.get_action().takes_values() && !word.contains('=') { words.next() } else { None };
        known.push(value.map_or_else(|| word.clone(), |value| format!("{word}={value}")));
    }
    parser.try_get_matches_from(known).and_then(|matches| Flags::from_arg_matches(&matches)).map_err(|error| {
        let message = error.to_string();
        Error::BadCommand(message.lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned())
    })
}

fn address(mut flags: Flags) -> Result<Address, Error> {
    let mut notes = Vec::new();
    if flags.initial_read {
        notes.push(INITIAL_READ_NOTE.to_owned());
    }
    for placeholder in flags.select.extract_if(.., |pointer| pointer.starts_with('<') && pointer.contains('>')) {
        notes.push(format!("{placeholder} is a placeholder: put a pointer in its place to go further."));
    }
    let source = match (&flags.reference_file, &flags.capture_file) {
        (Some(path), _) => Source::Reference(path.clone()),
        (None, Some(path)) => {
            Source::File { path: path.clone(), sha256: flags.capture_sha256.as_deref().map(digest).transpose()? }
        }
        (None, None) => Source::Session(Session::of(&flags).ok_or(Error::NoSource)?),
    };
    Ok(Address {
        source,
        selection: flags.selection(),
        selection_sha256: flags.selection_sha256.as_deref().map(digest).transpose()?,
        // The offset of an initial read counts in a view that we cannot build.
        offset: if flags.initial_read { 0 } else { flags.offset.try_into().unwrap_or(0) },
        notes,
    })
}
