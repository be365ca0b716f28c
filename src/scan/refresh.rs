//! Keeps a scanner that has loaded in step with the files.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;
use jiff::Timestamp;

use super::areas::Survey;
use super::{Scanner, Update, history_roots};
use crate::loopx::root::Places;
use crate::loopx::turns::STORES;
use crate::model::{Capture, CaptureId, SessionKey, Site};

impl Scanner {
    /// Looks again at what `paths` may have changed. Its work depends on them, not on the home's size.
    pub fn refresh(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Update {
        let paths: Vec<_> = paths.into_iter().collect();
        let (machine, watched) = (self.machine.clone(), self.watched());
        let host_directories: Vec<_> = self.host_directories().collect();
        let (mut survey, mut of_hosts, mut is_machine_touched) = (Survey::default(), Vec::new(), false);
        for path in paths.iter().map(AsRef::as_ref) {
            if watched.iter().any(|watched| watched.starts_with(path) && !watched.ends_with("machine")) {
                return self.rescan();
            }
            if let Some(area) = machine.area_holding(path) {
                survey.add_change(area, path);
                // A directory that is gone shows nothing of the captures that were in it.
                if let Some(directory) = self.directories.get(path) {
                    let inside = self.facts.captures_held_by(SessionKey(directory.digest()));
                    survey.captures.extend(inside.map(|id| (id.clone(), false)));
                } else if area.site == Site::Chosen && !path.exists() {
                    let inside = self.facts.captures().filter(|(id, _)| id.starts_with(path));
                    survey.captures.extend(inside.map(|(id, _)| (id.clone(), false)));
                }
            } else if let Some(id) =
                path.ancestors().take(2).map(|it| CaptureId(it.into())).find(|id| self.facts.capture(id).is_some())
            {
                survey.captures.push((id, false));
            } else if host_directories.iter().any(|directory| path.starts_with(directory)) {
                of_hosts.push(path);
            } else if let Some(goal) =
                machine.goal_directories.iter().find(|goal| path.starts_with(goal) && path != &***goal)
            {
                self.goals.refresh(goal, path, &self.cache, self.since, &mut self.facts);
            } else if machine.places.roots.iter().any(|root| path.starts_with(root.path.join(STORES))) {
                self.stores.refresh(path, &mut self.facts);
            } else {
                is_machine_touched = true;
            }
        }
        self.goals.check_processes(&self.cache, self.since, &mut self.facts);
        let mut names = self.transcripts.touched_by(&of_hosts, &machine.places);
        if is_machine_touched {
            self.read_machine(self.places().find_again());
            let now = &self.machine;
            if (&now.areas, &now.places, &now.goal_directories)
                != (&machine.areas, &machine.places, &machine.goal_directories)
            {
                return self.rescan_from(&machine.places);
            }
            if now.goals != machine.goals {
                self.stores.read_all(now, &mut self.facts);
            }
            names.extend(self.transcripts.forget_limits());
        }
        for problem in survey.problems {
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
        self.read_captures(survey.captures);
        self.read_sessions(survey.sessions);
        self.read_transcripts(&names);
        let update = self.settle().into();
        self.cache.rest();
        update
    }

    /// Looks at everything again, as after lost events. Unchanged files cost one `lstat` each.
    pub fn rescan(&mut self) -> Update {
        let places = self.places().clone();
        self.read_machine(places.find_again());
        self.rescan_from(&places)
    }

    /// `before` are the places as they were when we last read them.
    fn rescan_from(&mut self, before: &Places) -> Update {
        if self.archive.roots != history_roots(self.places()) || before.home != self.places().home {
            // Another root at the same path has nothing to do with what we knew.
            *self = Self::new(self.places().clone(), self.history().clone()).since(self.since);
            self.archive.open(self.since);
        }
        let mut survey = Survey::of(&self.machine.areas);
        let surveyed: HashSet<_> = survey.captures.iter().map(|(id, _)| id).collect();
        let known = self.facts.captures().map(|(id, _)| id).chain(self.join.unseen_captures(&self.facts));
        let others: Vec<_> = known.filter(|id| !surveyed.contains(id)).map(|id| (id.clone(), false)).collect();
        survey.captures.extend(others);
        survey.sessions.extend(self.directories.keys().cloned());
        self.transcripts.forget_limits();
        self.read_everything(survey).into()
    }

    /// Drops what happened before `since`, so that a watcher's memory does not grow with the months.
    pub fn forget_before(&mut self, since: Timestamp) -> Update {
        self.since = since;
        let is_old = |(_, capture): &(_, &Arc<Capture>)| capture.contents.at < Some(since);
        for id in self.facts.captures().filter(is_old).map(|(id, _)| id.clone()).collect_vec() {
            self.facts.set_capture(&id, None);
            self.facts.set_remembered(&id, None);
        }
        self.transcripts.forget_before(since);
        self.transcripts.tell(&mut self.facts);
        self.goals.forget_before(since, &mut self.facts);
        let update = self.settle().into();
        self.archive.forget_others(&self.facts, since);
        self.cache.save();
        update
    }
}
