//! One look at a capture directory, which reads its files only if neither we nor the cache know them.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;

use super::areas::{Survey, holder_of};
use super::cache::{Cache, CacheKind};
use super::goals::turn_journals;
use crate::fs::{self, Stamp};
use crate::loopx::capture::{Contents, Listing, Problem, ProblemKind, Role};
use crate::loopx::root::Places;
use crate::loopx::turns::TurnJournal;
use crate::model::{Capture, CaptureId, Facts, Machine, Site};

pub(super) enum Found {
    Unchanged,
    Nothing,
    Capture(Arc<Capture>),
}

/// The captures to look at, each with what is known of it, so that looking needs no facts.
pub(super) struct Due(Vec<(CaptureId, bool, Option<Arc<Capture>>)>);

impl Due {
    /// Each capture comes with whether it is known to be a directory.
    pub fn of(mut captures: Vec<(CaptureId, bool)>, facts: &Facts) -> Self {
        captures.dedup();
        let with_known = |(id, is_directory)| {
            let known = facts.capture(&id).cloned();
            (id, is_directory, known)
        };
        Self(captures.into_iter().map(with_known).collect())
    }

    /// Passes over those that are new to us and were last written before `since`.
    pub fn skip_before(self, since: Timestamp) -> Self {
        if since == Timestamp::MIN {
            return self;
        }
        // A directory whose time cannot be told is looked at, and its problem reported.
        let is_old = |id: &CaptureId| Stamp::at(id).is_some_and(|it| it.modified() < since);
        Self(self.0.into_par_iter().filter(|(id, _, known)| known.is_some() || !is_old(id)).collect())
    }

    pub fn look(self, machine: &Machine, cache: &Cache) -> Vec<(Found, CaptureId)> {
        let look = |(id, is_directory, known): (_, _, Option<Arc<_>>)| {
            (look(&id, is_directory, known.as_deref(), machine, cache), id)
        };
        self.0.into_par_iter().map(look).collect()
    }
}

fn look(id: &CaptureId, is_directory: bool, known: Option<&Capture>, machine: &Machine, cache: &Cache) -> Found {
    let Some(listing) = list(id, is_directory) else { return Found::Nothing };
    let area = machine.area_holding(id);
    let site = area.map_or(Site::Named, |area| area.site);
    if known.is_some_and(|known| known.site == site && known.listing.as_ref() == Some(&listing)) {
        return Found::Unchanged;
    }
    let (contents, problems) = match cache.get::<(u64, Contents)>(CacheKind::Capture, id) {
        Some((fingerprint, contents)) if fingerprint == listing.fingerprint && listing.problems.is_empty() => {
            (contents, Vec::new())
        }
        _ => {
            let (mut contents, problems) = Contents::read(&listing, area.map_or(&machine.places.home, |it| &it.home));
            contents.at.get_or_insert_with(|| super::modified(id));
            // A damaged capture is read again each time, since its problems are not kept.
            if problems.is_empty() {
                cache.put(CacheKind::Capture, id, &(listing.fingerprint, &contents));
            }
            (contents, problems)
        }
    };
    Found::Capture(Capture::new(Some(listing), contents, problems, site, holder_of(id)).into())
}

/// Lists a capture without following a link that stands in its place. `None` if it holds nothing.
fn list(id: &CaptureId, is_directory: bool) -> Option<Listing> {
    let mut problem = None;
    if !is_directory {
        problem = match fs::list::metadata(id).transpose()? {
            Ok(metadata) if metadata.is_dir() => None,
            Ok(metadata) if metadata.is_symlink() => Some(fs::Problem::Symlink.into()),
            Ok(_) => Some(ProblemKind::NotADirectory),
            Err(problem) => Some(problem.into()),
        };
    }
    let listing = problem.map_or_else(|| Listing::read(id.0.clone()), |kind| Listing::damaged(id.0.clone(), kind));
    (!listing.is_empty()).then_some(listing)
}

/// Turn journals with their decisions, then the files of each capture, oldest first; and what cannot be listed.
///
/// It is for work that needs no sessions, and should not wait for them.
pub fn capture_files(places: Places) -> (Vec<PathBuf>, Vec<Problem>) {
    let machine = super::machine::read(places, &Default::default());
    let Survey { captures, mut problems, .. } = Survey::of(&machine.areas);
    let mut files = Vec::new();
    for goal in &machine.goal_directories {
        match turn_journals(&goal.join("turns")) {
            Ok(mut journals) => {
                journals.sort();
                files.extend(journals.iter().flat_map(|it| [TurnJournal::decision_of(it), it.to_path_buf()]));
            }
            Err(problem) => problems.push(problem),
        }
    }
    files.retain(|path| fs::list::may_exist(path));
    let mut listings: Vec<_> = captures.par_iter().filter_map(|(id, is_directory)| list(id, *is_directory)).collect();
    listings.sort_by_key(|listing| listing.stamp(Role::Decision).map(|stamp| stamp.modified_ns));
    for listing in &listings {
        files.extend(listing.paths());
        problems.extend(listing.problems.iter().filter(|problem| problem.path == listing.directory).cloned());
    }
    problems.extend(machine.problems);
    (files, problems)
}
