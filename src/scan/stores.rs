//! Reads each goal's store of Todos and requirements, again whenever it has changed.

use std::collections::BTreeMap;
use std::path::Path;

use rayon::prelude::*;

use crate::loopx::turns::{GoalStore, StoreVersion};
use crate::model::{Facts, Machine, Problem};
use crate::text::Name;

#[derive(Debug, Default)]
pub(super) struct Stores(BTreeMap<Name, Known>);

#[derive(Debug)]
struct Known {
    store: GoalStore,
    version: Option<StoreVersion>,
    problem: Option<Problem>,
}

impl Stores {
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.0.values().filter_map(|known| known.problem.as_ref())
    }

    /// Reads the store of every goal, and drops those of any other. Of two goals with one id, the first counts.
    pub fn read_all(&mut self, machine: &Machine, facts: &mut Facts) {
        let mut before = std::mem::take(&mut self.0);
        let registered = machine.goals.iter().map(|goal| (&*goal.root, goal.id.clone()));
        let others = machine
            .goal_directories
            .iter()
            .filter_map(|directory| Some((directory.parent()?.parent()?, directory.file_name()?.to_str()?.into())));
        for (root, id) in registered.chain(others) {
            self.0.entry(id).or_insert_with_key(|id| {
                let version = before.remove(id).and_then(|known| known.version);
                Known { store: GoalStore::of(root, id), version, problem: None }
            });
        }
        for id in before.keys() {
            facts.turns.set_state(id, None);
        }
        self.read(|_| true, facts);
    }

    /// Reads what a change at `path` may have touched.
    pub fn refresh(&mut self, path: &Path, facts: &mut Facts) {
        self.read(|store| store.is_touched_by(path), facts);
    }

    fn read(&mut self, is_wanted: impl Fn(&GoalStore) -> bool, facts: &mut Facts) {
        let due: Vec<_> = self.0.iter_mut().filter(|(_, known)| is_wanted(&known.store)).collect();
        let read = due.into_par_iter().filter_map(|(id, known)| {
            let version = Some(known.store.version());
            if version == known.version {
                return None;
            }
            let state = known.store.read(facts.turns.state(id));
            // One that could not be read is tried again at the next look.
            (known.version, known.problem) = match &state {
                Ok(_) => (version, None),
                Err(problem) => (None, Some(problem.clone())),
            };
            Some((id, state.unwrap_or(None)))
        });
        for (id, state) in read.collect::<Vec<_>>() {
            facts.turns.set_state(id, state);
        }
    }
}
