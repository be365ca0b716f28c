//! The files of every capture, for work that needs no sessions and should not wait for them.

use std::path::PathBuf;

use rayon::prelude::*;

use super::Setting;
use super::areas::Item;
use super::visit::Visit;
use crate::loopx::capture::Role;
use crate::loopx::root::Places;
use crate::loopx::turns::{TurnJournal, goal_directories, turn_journals};

/// Turn journals with their decisions, then the files of each capture, oldest first. Only lists directories.
pub fn capture_files(places: Places) -> Vec<PathBuf> {
    let setting = Setting::read(places);
    let list = |item| match item {
        Item::Capture { path, holder, is_directory } => Visit { path, holder, is_directory, area: None }.list(),
        Item::Session(_) => None,
    };
    let items: Vec<_> = setting.areas.iter().flat_map(|area| area.survey()).flatten().collect();
    let mut listings: Vec<_> = items.into_par_iter().filter_map(list).collect();
    listings.sort_by_cached_key(|listing| listing.stamp(Role::Decision).map(|stamp| stamp.modified_ns));

    let goals = setting.places.roots.iter().flat_map(|root| goal_directories(&root.path));
    let turns =
        goals.flat_map(|goal| turn_journals(&goal)).flat_map(|journal| [TurnJournal::decision_of(&journal), journal]);
    turns.filter(|path| path.exists()).chain(listings.iter().flat_map(|listing| listing.paths())).collect()
}
