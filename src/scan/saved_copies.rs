//! Finds and reads the outputs that a host saved aside, and only inside the host's inspected home.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::fs::{self, Links, Stamp};
use crate::hosts::{CopyFile, FullerCopy, Host, ToolOutput, Transcript};
use crate::lines::LINE_LIMIT;
use crate::loopx::calls::Calls;
use crate::loopx::root::Places;
use crate::text;

/// A file's size and change time.
type Version = (u64, i64);

/// A saved copy as it was when its transcript was read. If that changes, the transcript is read again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    recorded: PathBuf,
    place: Option<PathBuf>,
    file: CopyFile,
    version: Option<Version>,
}

impl Seen {
    /// `checked` is the version that was found to lie inside the home before. That saves looking for links.
    fn now(host: Host, recorded: &Path, transcript: &Path, places: &Places, checked: Option<Version>) -> Self {
        let mut seen = Self { recorded: recorded.to_owned(), place: None, file: CopyFile::Outside, version: None };
        let Some(home) = places.home_of(host) else { return seen };
        seen.place = host.saved_copy(home, recorded, transcript);
        let Some(path) = &seen.place else { return seen };
        seen.file = match fs::list::metadata(path) {
            Ok(None) => CopyFile::Missing,
            Ok(Some(metadata)) if checked != Some(version(&metadata)) && !is_inside(path, host, home) => {
                CopyFile::Outside
            }
            Ok(Some(metadata)) if metadata.is_file() => {
                seen.version = Some(version(&metadata));
                CopyFile::Present(path.as_path().into())
            }
            Ok(Some(_)) | Err(_) => CopyFile::Unreadable,
        };
        seen
    }

    pub fn is_outdated(&self, host: Host, transcript: &Path, places: &Places) -> bool {
        *self != Self::now(host, &self.recorded, transcript, places, self.version)
    }

    pub fn lies_under(&self, path: &Path) -> bool {
        self.place.as_ref().is_some_and(|place| place.starts_with(path))
    }
}

fn version(metadata: &Metadata) -> Version {
    let stamp = Stamp::of(metadata);
    (stamp.size, stamp.changed_ns)
}

/// A link on the way down from the host's directory may lead elsewhere.
fn is_inside(path: &Path, host: Host, home: &Path) -> bool {
    let directories = host.directories(home);
    let mut way = path.ancestors().take_while(|step| directories.iter().all(|(directory, _)| step != directory));
    !way.any(Path::is_symlink)
}

/// Looks for the copies that the latest record of the `transcript` at `path` names, and completes its `outputs` from them.
pub fn attach(
    record: u64,
    outputs: &mut [ToolOutput],
    transcript: &mut Transcript,
    path: &Path,
    places: &Places,
    all_seen: &mut Vec<Seen>,
) {
    let first = transcript.saved_copies.iter().rposition(|copy| copy.record != record).map_or(0, |at| at + 1);
    for index in first..transcript.saved_copies.len() {
        let seen = Seen::now(transcript.host, Path::new(&*transcript.saved_copies[index].recorded), path, places, None);
        transcript.locate_copy(index, seen.file.clone(), seen.version.map(|(size, _)| size));
        all_seen.push(seen);
    }
    for output in outputs {
        complete(output, transcript);
    }
}

/// Gives an output of LoopX's the text of its saved copy, unless its record holds all of it.
fn complete(output: &mut ToolOutput, transcript: &Transcript) {
    let Some(copy) = transcript.saved_copy(output.position.record, output.call_id.as_ref()) else { return };
    if !Calls::may_be_in(output) {
        return;
    }
    let (CopyFile::Present(path), [part]) = (&copy.file, &mut output.parts[..]) else { return };
    if let Some(cut) = &mut part.cut {
        cut.original_bytes = copy.bytes;
    }
    if part.copy.as_ref().is_some_and(|known| known.is_whole) {
        return;
    }
    // Without it, the lost fields are shown as incomplete.
    if let Ok(bytes) = fs::read(path, Links::Refuse, LINE_LIMIT as u64)
        && copy.bytes == Some(bytes.len() as u64)
    {
        part.copy = Some(FullerCopy { text: transcript.host.unwrapped(&text::decode(&bytes)), is_whole: true });
    }
}
