//! Where transcripts and saved outputs lie, and what their names say.

use std::path::{Component, Path, PathBuf};

use crate::hosts::{Host, Thread, TranscriptFile, unpacked_name};

const PROJECTS: &str = "projects";
const SUB_AGENTS: &str = "subagents";
const HOST_CALLS: &str = "calls.jsonl.record";
pub const SAVED_OUTPUTS: &str = "tool-results";

/// `PROJECT/SESSION/subagents/model-calls`.
const LEVELS: usize = 4;

pub fn directories(claude_home: &Path) -> Vec<(PathBuf, usize)> {
    vec![(claude_home.join(PROJECTS), LEVELS)]
}

/// `projects/PROJECT/SESSION.jsonl`, and the files of that session's sub-agents and compactions.
pub fn recognise(path: &Path) -> Option<TranscriptFile> {
    let name = path.file_name()?.to_str()?;
    let plain = unpacked_name(name);
    let stem = if plain == HOST_CALLS { plain } else { plain.strip_suffix(".jsonl")? };
    let folders: Vec<_> = path.iter().rev().skip(1).take(LEVELS).map(|it| it.to_string_lossy()).collect();
    let is_sub_agent = stem.starts_with("agent-");
    let (thread, session_id, folder) = match folders.iter().position(|folder| folder == SUB_AGENTS) {
        Some(at) if is_sub_agent || plain == HOST_CALLS => {
            let session = folders.get(at + 1)?;
            (if is_sub_agent { Thread::SubAgent } else { Thread::HostCalls }, &**session, session)
        }
        // Older versions put it beside the sessions, and only its records say whose it is.
        _ if is_sub_agent => (Thread::SubAgent, stem, folders.first()?),
        _ if folders.get(1)? == PROJECTS && plain != HOST_CALLS => (Thread::Main, stem, folders.first()?),
        _ => return None,
    };
    Some(TranscriptFile {
        host: Host::ClaudeCode,
        session_id: session_id.into(),
        // A project that was moved or linked has its sessions in two folders.
        name: if thread == Thread::Main { stem.into() } else { format!("{folder}/{stem}").into() },
        thread,
        is_packed: plain != name,
    })
}

/// Only `PROJECT/SESSION/tool-results/FILE` is taken from the recorded path, so the home may be a copy.
pub fn saved_copy(claude_home: &Path, recorded: &Path, transcript: &Path) -> Option<PathBuf> {
    let steps: Vec<_> = recorded.components().collect();
    let last: &[Component<'_>; 4] = steps.last_chunk()?;
    let is_plain = last.iter().all(|step| matches!(step, Component::Normal(_)));
    if !is_plain || last[2].as_os_str() != SAVED_OUTPUTS {
        return None;
    }
    let projects = claude_home.join(PROJECTS);
    let place = |project: Component<'_>| projects.join(project).join(PathBuf::from_iter(&last[1..]));
    // People rename a project's folder when they move the project.
    if let Some(own) = transcript.strip_prefix(&projects).ok().and_then(|inside| inside.components().next())
        && own != last[0]
        && crate::fs::list::may_exist(&place(own))
    {
        return Some(place(own));
    }
    Some(place(last[0]))
}
