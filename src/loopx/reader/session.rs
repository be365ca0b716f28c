//! Session lookup: the journal says which file is a session's current view.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Flags, real_place};
use crate::digest::FileDigest;
use crate::fs;
use crate::home::Home;
use crate::json::{Document, Node};
use crate::loopx::capture::{PRIVATE_FILE_LIMIT, read_if_present, read_object};
use crate::loopx::journal::{JOURNAL, directory_digest};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    directory: PathBuf,
    /// The directory holds session directories, rather than being one.
    is_root: bool,
    goal_id: Option<String>,
    agent_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("no current view in {}: {cause}; `ctxscope sessions` lists the sessions and their captures", .directory.display())]
pub struct SessionError {
    directory: PathBuf,
    cause: String,
}

/// Unlike a binding, this names its goal and agent even when encoding did not finish.
#[derive(Deserialize)]
struct Recovery {
    path: PathBuf,
    sha256: FileDigest,
    goal_id: Option<String>,
    agent_id: Option<String>,
}

impl Session {
    pub fn of(flags: &Flags) -> Option<Self> {
        Some(Self {
            directory: flags.codex_context_dir.clone().or_else(|| flags.codex_context_root.clone())?,
            is_root: flags.codex_context_dir.is_none(),
            goal_id: flags.goal_id.clone(),
            agent_id: flags.agent_id.clone(),
        })
    }

    /// The recorded path and digest of the view. Outside Codex, a root must hold just one session that fits.
    pub fn current_view(&self, home: &Home) -> Result<(PathBuf, FileDigest), SessionError> {
        let fail = |cause: String| SessionError { directory: self.directory.clone(), cause };
        let directory =
            real_place(&self.directory, home).ok_or_else(|| fail("it lies outside the inspected home".to_owned()))?;
        let thread = home.variable("CODEX_THREAD_ID").and_then(|id| id.into_string().ok());
        match (self.is_root, thread.as_deref()) {
            (false, thread) => self.view_in(&directory, thread),
            (true, Some(id)) => self.view_in(&directory.join(directory_digest(id).hex()), Some(id)),
            (true, None) => self.only_view_under(&directory),
        }
        .map_err(fail)
    }

    /// A journal that cannot be read may be the one that is meant, or a second that fits.
    fn only_view_under(&self, root: &Path) -> Result<(PathBuf, FileDigest), String> {
        let mut views = Vec::new();
        for entry in fs::list::entries(root).map_err(|problem| problem.to_string())? {
            let damaged = |damage: String| format!("{}/{JOURNAL}: {damage}", entry.file_name().display());
            let journal = read_if_present(&entry.path().join(JOURNAL), PRIVATE_FILE_LIMIT);
            let Some(journal) = journal.map_err(|problem| damaged(problem.kind.to_string()))? else { continue };
            if let Some(view) = recovery_in(&journal).map_err(damaged)?
                && self.mismatch(&journal, &view, None).is_none()
            {
                views.push((view.path, view.sha256));
            }
        }
        match views.len() {
            0 => Err("no session there has one for this goal and agent".to_owned()),
            1 => Ok(views.remove(0)),
            _ => Err("several sessions there fit, and CODEX_THREAD_ID does not say which".to_owned()),
        }
    }

    fn view_in(&self, directory: &Path, thread: Option<&str>) -> Result<(PathBuf, FileDigest), String> {
        let journal = read_object(&directory.join(JOURNAL), PRIVATE_FILE_LIMIT);
        let journal = journal.map_err(|damage| format!("{JOURNAL}: {damage}"))?;
        let view = recovery_in(&journal).map_err(|damage| format!("{JOURNAL}: {damage}"))?;
        let view = view.ok_or("the session has had no response yet")?;
        match self.mismatch(&journal, &view, thread) {
            Some(what) => Err(format!("the journal is for another {what}")),
            None => Ok((view.path, view.sha256)),
        }
    }

    /// The first of session, goal and agent that is not the one asked for.
    fn mismatch(&self, journal: &Document, view: &Recovery, thread: Option<&str>) -> Option<&'static str> {
        let session_id = journal.root().get("session_id").and_then(Node::string).map(String::from);
        let wanted = [
            ("session", thread, &session_id),
            ("goal", self.goal_id.as_deref(), &view.goal_id),
            ("agent", self.agent_id.as_deref(), &view.agent_id),
        ];
        let differing = wanted.iter().find(|(_, wanted, found)| wanted.is_some() && *wanted != found.as_deref());
        differing.map(|(what, ..)| *what)
    }
}

/// A session has none until its first response.
fn recovery_in(journal: &Document) -> Result<Option<Recovery>, String> {
    match journal.root().get("recovery") {
        Some(recovery) => recovery.deserialize().map_err(|error| format!("recovery: {error}")),
        None => Ok(None),
    }
}
