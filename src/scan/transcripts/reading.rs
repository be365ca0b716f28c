//! Feeds the lines of one transcript to its host's adapter, and its outputs to LoopX's.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::fs::{self, Stamp};
use crate::hosts::{Host, Interest, Parser, Thread, Transcript, TranscriptFile};
use crate::lines::Line;
use crate::loopx::calls::{self, Calls};
use crate::loopx::capture::ProblemKind;
use crate::loopx::root::Places;
use crate::model::SessionTranscript;
use crate::scan::call_writer::CallWriter;
use crate::scan::growing::{Bookmark, Change};
use crate::scan::saved_copies::{self, Seen};
use crate::text::grouped;

/// A file with this many broken lines is something else, and may be endless.
const BROKEN_LINE_LIMIT: usize = 100_000;

pub static INTEREST: LazyLock<Interest> = LazyLock::new(|| {
    let mut interest = Interest::in_outputs_with(&calls::NEEDLES);
    interest.key_in_prompt = crate::loopx::turns::key_in_prompt;
    interest
});

type Workspace = Option<Arc<str>>;

/// All that is needed to read on in one transcript, besides what it has said so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub bookmark: Bookmark,
    pub parser: Parser,
    /// The configured output limit that each of its directories was read under.
    pub limits: Vec<(Workspace, Option<usize>)>,
    pub saved_copies: Vec<Seen>,
    /// False for a stored copy that was taken between a call and its output.
    pub can_go_on: bool,
}

/// A transcript that is being read.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub progress: Progress,
    pub content: Transcript,
    pub calls: Calls,
    /// It was named by the user, so only its records can tell.
    #[serde(skip)]
    pub is_host_unknown: bool,
}

/// Today's output limits, looked up once for each directory.
#[derive(Debug, Default)]
pub struct Limits(Mutex<HashMap<(Host, Workspace), Option<usize>>>);

impl Progress {
    /// Whether something besides its own file has changed, on which `content` rests.
    pub fn is_outdated(&self, content: &Transcript, path: &Path, places: &Places, limits: &Limits) -> bool {
        let has_changed = |(workspace, limit): &(Workspace, _)| limits.of(content.host, workspace, places) != *limit;
        (content.uses_configured_limit && self.limits.iter().any(has_changed))
            || self.saved_copies.iter().any(|seen| seen.is_outdated(content.host, path, places))
    }

    /// What has happened to its file, as far as reading on is concerned.
    pub fn change(&self, path: &Path, stamp: Stamp) -> Change {
        match self.bookmark.change(path, stamp) {
            Change::Appended if !self.can_go_on => Change::Rewritten,
            change => change,
        }
    }
}

impl Reading {
    pub fn new(host: Host) -> Self {
        let progress = Progress {
            bookmark: Bookmark::default(),
            parser: Parser::new(host),
            limits: Vec::new(),
            saved_copies: Vec::new(),
            can_go_on: true,
        };
        Self { progress, content: Transcript::new(host), calls: Calls::default(), is_host_unknown: false }
    }

    pub fn read_on(&mut self, path: &Path, places: &Places, limits: &Limits) -> Result<(), fs::Problem> {
        let mut bookmark = self.progress.bookmark;
        let outcome = bookmark.read_on(path, self.reader(path, places, limits));
        self.progress.bookmark = bookmark;
        outcome
    }

    /// Takes in one line after another.
    pub fn reader<'a>(
        &'a mut self,
        path: &Path,
        places: &'a Places,
        limits: &Limits,
    ) -> impl FnMut(&Line<'_>) -> Result<(), fs::Problem> {
        let (mut interest, mut workspace) = (INTEREST.clone(), None);
        let Self { progress, content, calls, is_host_unknown } = self;
        let mut calls = CallWriter::new(calls, &places.home);
        move |line| {
            if *is_host_unknown && content.last_active.is_none() && Host::of_record(line.text) != Host::default() {
                content.host = Host::of_record(line.text);
                (progress.parser, *is_host_unknown) = (Parser::new(content.host), false);
            }
            if workspace.as_ref() != Some(&content.workspace) {
                let current = workspace.insert(content.workspace.clone());
                interest.output_limit = limits.of(content.host, current, places);
                progress.limits.retain(|(known, _)| known != current);
                progress.limits.push((current.clone(), interest.output_limit));
            }
            let mut outputs = progress.parser.read(line, &interest, content);
            saved_copies::attach(line.position.record, &mut outputs, content, path, places, &mut progress.saved_copies);
            for output in outputs {
                calls.add(output, content);
            }
            check_broken_lines(content)
        }
    }

    pub fn finish(
        self,
        file: &TranscriptFile,
        path: Arc<Path>,
        mut problem: Option<fs::Problem>,
    ) -> (Progress, Arc<SessionTranscript>) {
        let Self { progress, content, calls, .. } = self;
        if content.last_active.is_none() && !content.broken_lines.is_empty() {
            problem.get_or_insert_with(|| not_a_transcript(content.host));
        }
        let unsupported = content.missing_member.as_ref().map(|member| {
            ProblemKind::Unsupported(format!("line {} has no `{}`", member.position.line + 1, member.name).into())
        });
        let session_id = match &content.parent {
            Some(parent) if file.thread != Thread::Main => &parent.session_id,
            _ => &file.session_id,
        };
        let transcript = SessionTranscript {
            name: file.name.clone(),
            session_id: session_id.clone(),
            thread: file.thread,
            content,
            calls,
            problem: problem.map(ProblemKind::from).or(unsupported).map(|kind| kind.at(&path)),
            is_unfinished: progress.bookmark.is_unfinished,
            path,
        };
        (progress, transcript.into())
    }
}

pub fn check_broken_lines(transcript: &Transcript) -> Result<(), fs::Problem> {
    if transcript.broken_lines.len() < BROKEN_LINE_LIMIT {
        return Ok(());
    }
    Err(fs::Problem::Io(format!("has {} or more broken lines", grouped(BROKEN_LINE_LIMIT as u64))))
}

pub fn not_a_transcript(host: impl std::fmt::Display) -> fs::Problem {
    fs::Problem::Io(format!("holds no record of a {host} transcript, which has one JSON object to a line"))
}

impl Limits {
    pub fn of(&self, host: Host, workspace: &Workspace, places: &Places) -> Option<usize> {
        let mut known = self.0.lock();
        *known.entry((host, workspace.clone())).or_insert_with(|| {
            host.output_limit(places.home_of(host)?, &places.home, workspace.as_deref().map(Path::new))
        })
    }
}
