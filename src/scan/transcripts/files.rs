//! Lists the transcripts in a host's directories.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::fs;
use crate::home::{self, Home};
use crate::hosts::{Host, TranscriptFile};
use crate::loopx::capture::{Problem, ProblemKind};

#[derive(Debug, Default)]
pub struct TranscriptFiles {
    pub files: Vec<(TranscriptFile, PathBuf)>,
    /// Directories that could not be listed.
    pub problems: Vec<Problem>,
}

impl TranscriptFiles {
    /// Each directory comes with how many levels of folders it has.
    pub fn of(host: Host, directories: &[(PathBuf, usize)], home: &Home) -> Self {
        let list = |(directory, levels): &(PathBuf, usize)| Self::of_directory(host, directory, *levels, home);
        directories.par_iter().map(list).reduce(Self::default, Self::join)
    }

    pub fn join(mut self, mut other: Self) -> Self {
        self.files.append(&mut other.files);
        self.problems.append(&mut other.problems);
        self
    }

    fn of_directory(host: Host, directory: &Path, levels: usize, home: &Home) -> Self {
        let failed = |kind: ProblemKind| Self { files: Vec::new(), problems: vec![kind.at(directory)] };
        // People link these folders to another disk. In a copy, such a link leads back to the original.
        let leaves = |top: &Path| directory.starts_with(top) && !home::real(directory).starts_with(top);
        if home.is_copy() && directory.is_symlink() && home.directory().is_some_and(leaves) {
            return failed(ProblemKind::Outside);
        }
        let entries = match fs::list::entries(directory) {
            Ok(entries) => entries,
            Err(problem) => return failed(problem.into()),
        };
        let (mut listed, mut folders) = (Self::default(), Vec::new());
        for entry in entries {
            let path = entry.path();
            let is_folder = || entry.file_type().is_ok_and(|it| it.is_dir() || (it.is_symlink() && !path.is_file()));
            if let Some(file) = host.recognise(&path) {
                listed.files.push((file, path));
            } else if levels > 0 && !host.saves_outputs_in(&path) && is_folder() {
                folders.push((path, levels - 1));
            }
        }
        if folders.is_empty() { listed } else { listed.join(Self::of(host, &folders, home)) }
    }
}
