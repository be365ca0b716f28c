//! Says what a change to a journal means. LoopX's writes in the middle of a response mean nothing yet.

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;

use super::event::{Event, EventKind, Level, Version, Versions};
use crate::loopx::journal::SessionDirectory;
use crate::model::Model;
use crate::scan::JournalChange;

#[derive(Default)]
pub(super) struct Journals(HashMap<Arc<Path>, Known>);

struct Known {
    /// The last version that could be read.
    seen: Version,
    /// The version after the session's last event.
    told: Version,
}

impl Journals {
    pub fn of(model: &Model) -> Self {
        let directories = model.sessions.iter().flat_map(|it| it.directories());
        let known = |directory: &Arc<SessionDirectory>| {
            let seen = Version::of(directory.journal.as_ref()?);
            Some((directory.path.clone(), Known { told: seen.clone(), seen }))
        };
        Self(directories.filter_map(known).collect())
    }

    pub fn forget_under(&mut self, path: &Path) {
        self.0.retain(|directory, _| !directory.starts_with(path));
    }

    pub fn events(&mut self, change: &JournalChange) -> Vec<Event> {
        let Some(directory) = change.after.as_ref().or(change.before.as_ref()) else { return Vec::new() };
        let journal = change.after.as_ref().and_then(|after| after.journal.as_ref());
        let stamp = change.after.as_ref().and_then(|after| after.journal_stamp);
        let before = self.0.get(&directory.path).map(|known| known.seen.clone());
        let after = journal.map(Version::of);
        let news: Vec<_> = if stamp.is_none() {
            self.0.remove(&directory.path);
            change.before.as_deref().and_then(discarded).into_iter().collect()
        } else {
            let step = after.as_ref().and_then(|after| progress_event(before.as_ref(), after));
            step.into_iter().chain(damaged(change)).collect()
        };
        if let Some(seen) = after.clone() {
            let told = match self.0.remove(&directory.path) {
                Some(known) if news.is_empty() => known.told,
                _ => seen.clone(),
            };
            self.0.insert(directory.path.clone(), Known { told, seen });
        }
        let written = stamp.or(change.before.as_ref().and_then(|before| before.journal_stamp));
        let describe = |event| Event {
            session_id: after.as_ref().or(before.as_ref()).and_then(|version| version.session_id.clone()),
            session: Some(change.session),
            identity: format!("{} {:?}", *change.session, written.map(|stamp| (stamp.inode, stamp.modified_ns))),
            journal: Some(Box::new(Versions { before: before.clone(), after: after.clone() })),
            ..event
        };
        news.into_iter().map(describe).collect()
    }

    /// The journal as it was before the response in `capture`, and as that left it, if we saw it so.
    pub fn around(&mut self, directory: &Path, capture: &Path) -> Option<Box<Versions>> {
        let known = self.0.get_mut(directory)?;
        known.seen.recovery.as_ref().filter(|view| Path::new(&view.path).starts_with(capture))?;
        let before = std::mem::replace(&mut known.told, known.seen.clone());
        Some(Box::new(Versions {
            before: Some(before).filter(|it| *it != known.seen),
            after: Some(known.seen.clone()),
        }))
    }
}

fn discarded(before: &SessionDirectory) -> Option<Event> {
    before.journal_stamp?;
    let reason = before.journal_refusal.as_ref().map(|refusal| format!(" (it {})", refusal.reason)).unwrap_or_default();
    let text = format!("session journal deleted{reason}: responses are full until the session is resumed");
    Some(Event::new(EventKind::JournalDiscarded, Level::Fault, text))
}

fn damaged(change: &JournalChange) -> Option<Event> {
    let refusal = |directory: &Option<Arc<SessionDirectory>>| {
        // An empty file is what a tool that writes in place shows for an instant.
        let directory = directory.as_ref().filter(|it| it.journal_stamp.is_some_and(|stamp| stamp.size > 0))?;
        Some(directory.journal_refusal.as_ref()?.reason)
    };
    let reason = refusal(&change.after).filter(|now| Some(*now) != refusal(&change.before))?;
    Some(Event::new(EventKind::JournalDamaged, Level::Fault, format!("session journal {reason}: LoopX will delete it")))
}

fn progress_event(before: Option<&Version>, after: &Version) -> Option<Event> {
    let Some(before) = before.filter(|before| before.session_id == after.session_id) else {
        let place = after.cwd.as_deref().map(Path::new).and_then(Path::file_name);
        let place = place.map(|name| format!(" in {}", name.display())).unwrap_or_default();
        return Some(Event::new(EventKind::SessionStarted, Level::Routine, format!("session started{place}")));
    };
    if before.context_epoch != after.context_epoch {
        let what = if before.cwd == after.cwd { "baseline reset" } else { "resumed in another directory" };
        return Some(Event::new(EventKind::Reset, Level::Routine, format!("{what}: next response will be full")));
    }
    (after.candidate.is_some() && after.candidate != before.candidate)
        .then(|| Event::new(EventKind::Read, Level::Routine, "response read to its end"))
}
