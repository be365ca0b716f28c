//! What to open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::digest::FileDigest;
use crate::fs::Links;
use crate::json::Pointer;
use crate::json::search::Query;
use crate::loopx::calls::Printed;
use crate::loopx::capture::{Role, files_in};
use crate::model::{Call, Location, Mode, Response};
use crate::view::response::turn_label;

#[derive(Clone, Debug)]
pub(super) enum Source {
    File(PathBuf, Links),
    Text {
        name: String,
        text: String,
    },
    Pasted(String),
    /// The packet that a guard call printed into a transcript.
    Printed(Call),
}

/// A document to show, and where in it to start.
#[derive(Clone, Debug)]
pub struct Opening {
    pub(super) source: Source,
    pub(super) pointer: Option<Pointer>,
    pub(super) label: Option<String>,
    pub(super) recorded: Option<FileDigest>,
    pub(super) query: Option<Query>,
    /// Whose packet or file it is, if that is known.
    pub(super) response: Option<Arc<Response>>,
}

impl Opening {
    fn new(source: Source) -> Self {
        Self { source, pointer: None, label: None, recorded: None, query: None, response: None }
    }

    /// A file, capture directory, pipe or `-` that the user named. It opens fully unfolded.
    pub fn named(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into(), Links::Follow))
    }

    /// A file or capture directory that we found. It opens folded to its top level.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into(), Links::Refuse))
    }

    /// JSON that is in no file of its own.
    pub fn text(name: impl Into<String>, text: String) -> Self {
        Self::new(Source::Text { name: name.into(), text })
    }

    /// What the agent was given in `response`, if anything of it is left.
    pub fn of_response(response: &Arc<Response>) -> Option<Self> {
        let is_printed = !matches!(response.mode, Mode::Full | Mode::Delta);
        if is_printed
            && let Some(call) = &response.call
            && call.was_shown
            && matches!(call.printed, Printed::Packet { .. })
        {
            // A saved decision has what no copy of a cut packet shows.
            let opening = match &response.decision {
                Some(decision) if !call.has_whole_packet() && response.is_comparable() => Self::file(&*decision.path),
                _ => Self::new(Source::Printed(call.clone())),
            };
            return Some(opening.belonging_to(response));
        }
        Some(Self::of_location(&response.location()?).belonging_to(response))
    }

    pub fn of_location(location: &Location) -> Self {
        Self::file(&*location.path).at(location.pointer.clone())
    }

    /// Names it for its turn, and has it checked against the digest that `response` recorded for it.
    pub fn belonging_to(mut self, response: &Arc<Response>) -> Self {
        if let Source::File(path, _) = &self.source {
            let files = [&response.recovery, &response.original, &response.sent, &response.decision];
            self.recorded =
                files.into_iter().flatten().filter(|file| *file.path == **path).find_map(|file| file.sha256);
        }
        Self { label: Some(turn_label(response)), response: Some(response.clone()), ..self }
    }

    /// Whatever was pasted: a command, a reference, a response, a path or a pointer.
    pub fn pasted(text: String) -> Self {
        Self::new(Source::Pasted(text))
    }

    /// The real path of the file that it names, unless that is a directory or a pipe.
    pub fn regular_file(&self) -> Option<PathBuf> {
        match &self.source {
            Source::File(path, _) if path.is_file() && !crate::fs::is_pipe(path) => Some(crate::home::real(path)),
            _ => None,
        }
    }

    pub fn at(self, pointer: Pointer) -> Self {
        Self { pointer: Some(pointer), ..self }
    }

    /// Says whose the file is, such as the turn's name, in the title.
    pub fn labelled(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Has the file checked against the digest recorded for it.
    pub fn recorded(self, recorded: Option<FileDigest>) -> Self {
        Self { recorded, ..self }
    }

    pub fn searching(self, query: Option<Query>) -> Self {
        Self { query, ..self }
    }
}

/// The file that `path` stands for, and the files of its capture, if it is part of one.
pub(super) fn locate(path: &Path) -> anyhow::Result<(PathBuf, Vec<PathBuf>)> {
    let path = std::path::absolute(path)?;
    if path.is_dir() {
        let files = files_in(&path, &Role::TO_SHOW)?;
        return Ok((files[0].clone(), files));
    }
    let role = path.file_name().and_then(|name| Role::named(name.to_str()?));
    // The file opens by itself, even if its neighbours cannot be listed.
    let siblings = role.and(path.parent()).and_then(|directory| files_in(directory, &Role::TO_SHOW).ok());
    Ok((path, siblings.unwrap_or_default()))
}
