//! One thread of an agent: its responses in order, its journal and its transcripts.

use std::sync::Arc;

use jiff::Timestamp;

use super::facts::SessionFacts;
use super::gather::gather;
use super::step::Links;
use super::{Baselines, Facts, Machine, Response, SessionKey, SessionTranscript, TimeRange, short_id};
use crate::hosts::{Host, Parent, Thread};
use crate::loopx::capture::{FileRef, Problem};
use crate::loopx::journal::{Journal, SessionDirectory, UnsafeReason};
use crate::text::Name;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Session {
    pub key: SessionKey,
    /// Unknown when the session left only a directory with no journal.
    pub id: Option<Name>,
    /// Of its latest response.
    pub goal_id: Option<Name>,
    pub agent_id: Option<Name>,
    pub started: Timestamp,
    /// The time of its latest response or, with none, of its latest record.
    pub last_active: Timestamp,
    pub directory: Option<Arc<SessionDirectory>>,
    /// Its directories in other places, as when the hooks and the guard disagree on the root.
    pub other_directories: Vec<Arc<SessionDirectory>>,
    /// What was wrong with its journal when we last saw it, if LoopX has deleted it since.
    pub discarded_for: Option<UnsafeReason>,
    /// Oldest first. A thread that was reverted has several.
    pub transcripts: Vec<Arc<SessionTranscript>>,
    /// The files of its sub-agents and of the host's own calls, where those have no session of their own.
    pub side_transcripts: Vec<Arc<SessionTranscript>>,
    /// Oldest first: those that a witness ties to it, and the unattributed ones that are probably its own.
    pub responses: Vec<Arc<Response>>,
    pub baselines: Baselines,
    /// Beside each response.
    pub(super) links: Vec<Links>,
}

impl Session {
    /// `None` if nothing is left of it.
    pub(super) fn of(key: SessionKey, facts: &SessionFacts, responses: Vec<Arc<Response>>) -> Option<Self> {
        let mut directories: Vec<_> = facts.directories.values().filter(|it| it.digest() == *key).cloned().collect();
        let is_own = |transcript: &&Arc<SessionTranscript>| SessionKey::of(&transcript.session_id) == key;
        let own = facts.transcripts.values().filter(is_own).cloned();
        let (transcripts, side_transcripts): (Vec<_>, Vec<_>) = own.partition(|it| it.thread == Thread::Main);
        let any_transcript = transcripts.first().or(side_transcripts.first());
        if directories.is_empty() && any_transcript.is_none() && responses.is_empty() {
            return None;
        }
        let id = any_transcript
            .map(|transcript| &transcript.session_id)
            .or_else(|| directories.iter().find_map(|directory| directory.session_id()))
            .or_else(|| responses.iter().find_map(|response| response.session_id.as_ref()))
            .cloned();
        // The guard uses the directory beside its latest capture.
        let area = responses.iter().rev().find_map(|response| response.capture()?.parent());
        let used = directories.iter().position(|directory| directory.path.parent() == area).unwrap_or(0);
        let session = Self {
            key,
            id,
            goal_id: None,
            agent_id: None,
            started: Timestamp::default(),
            last_active: Timestamp::default(),
            directory: (used < directories.len()).then(|| directories.remove(used)),
            other_directories: directories,
            discarded_for: facts.discarded_for,
            transcripts,
            side_transcripts,
            responses: Vec::new(),
            baselines: Baselines::default(),
            links: Vec::new(),
        };
        Some(session.with_responses(responses))
    }

    /// Derives what follows from `responses`, which are in order.
    pub(super) fn with_responses(mut self, responses: Vec<Arc<Response>>) -> Self {
        let newest_first = || responses.iter().rev();
        let witnessed = newest_first().filter(|response| response.session.is_some());
        let named = witnessed.chain(newest_first()).find(|it| it.goal_id.is_some() && it.agent_id.is_some());
        self.goal_id = named.or(responses.last()).and_then(|response| response.goal_id.clone());
        self.agent_id = named.and_then(|response| response.agent_id.clone());

        let contacts = self.directories().filter_map(|directory| directory.started);
        let started = contacts.chain(responses.first().map(|response| response.at)).min();
        let recorded = self.all_transcripts().filter_map(|transcript| transcript.content.last_active).max();
        self.started = started.or(recorded).unwrap_or_default();
        self.last_active = responses.last().map_or(self.started, |response| response.at.max(self.started));
        Self { links: Links::of(&responses), responses, ..self }
    }

    /// Whether LoopX has had anything to do with it.
    pub fn uses_loopx(&self) -> bool {
        self.directory.is_some() || !self.responses.is_empty()
    }

    /// Whether it has dealt with the LoopX that is being inspected.
    pub(super) fn is_inspected(&self, machine: &Machine) -> bool {
        let is_inspected = |it: &Arc<Response>| it.files.is_some() || machine.is_inspecting(it.goal_id.as_deref());
        self.directory.is_some() || self.responses.iter().any(is_inspected)
    }

    /// The session of a transcript by itself, whatever else is on the machine.
    pub fn of_transcript(
        transcript: &Arc<SessionTranscript>,
        side_transcripts: &[Arc<SessionTranscript>],
    ) -> Option<Self> {
        let (mut facts, key) = (Facts::default(), SessionKey::of(&transcript.session_id));
        for transcript in side_transcripts.iter().chain([transcript]) {
            facts.replace_transcript(None, Some(transcript));
        }
        let own = facts.session(key)?;
        Self::of(key, own, gather(key, own, &facts).responses.into_iter().map(Arc::new).collect())
    }

    /// The responses that a witness ties to it, oldest first.
    pub fn witnessed(&self) -> impl DoubleEndedIterator<Item = &Arc<Response>> + Clone {
        self.responses.iter().filter(|response| response.session.is_some())
    }

    /// Whether it had a response, a request or its start in `range`.
    pub fn is_active_in(&self, range: TimeRange) -> bool {
        let mut requests = self.all_transcripts().flat_map(|transcript| &transcript.content.requests);
        range.contains(self.last_active)
            || !range.responses(&self.responses).is_empty()
            || requests.any(|request| range.contains(request.at))
    }

    /// The time of its latest response or record.
    pub fn last_recorded(&self) -> Timestamp {
        let recorded = self.all_transcripts().filter_map(|transcript| transcript.content.last_active);
        recorded.fold(self.last_active, Timestamp::max)
    }

    pub fn directories(&self) -> impl Iterator<Item = &Arc<SessionDirectory>> {
        self.directory.iter().chain(&self.other_directories)
    }

    pub fn all_transcripts(&self) -> impl Iterator<Item = &Arc<SessionTranscript>> + Clone {
        self.transcripts.iter().chain(&self.side_transcripts)
    }

    /// The latest of its transcripts.
    pub fn transcript(&self) -> Option<&Arc<SessionTranscript>> {
        self.transcripts.last()
    }

    /// Only Codex has journals, so a session without a transcript is Codex's.
    pub fn host(&self) -> Host {
        self.all_transcripts().next().map_or(Host::Codex, |transcript| transcript.content.host)
    }

    /// The session that it was forked from, or is a sub-agent of.
    pub fn parent(&self) -> Option<&Parent> {
        self.transcripts.iter().find_map(|transcript| transcript.content.parent.as_ref())
    }

    pub fn parent_key(&self) -> Option<SessionKey> {
        self.parent().map(|parent| SessionKey::of(&parent.session_id))
    }

    /// The directory of its latest turn, as recorded.
    pub fn workspace(&self) -> Option<&str> {
        let of_transcript = self.transcript().and_then(|transcript| transcript.content.workspace.as_deref());
        of_transcript.or_else(|| self.journal()?.cwd.as_deref())
    }

    /// The journal as it stands, even if LoopX is about to discard it.
    pub fn journal(&self) -> Option<&Journal> {
        self.directory.as_ref()?.journal.as_ref()
    }

    /// The journal, if LoopX would use it.
    pub fn usable_journal(&self) -> Option<&Journal> {
        self.directory.as_ref()?.usable_journal()
    }

    /// The view that the next response will be compared with, unless a reset has made it useless.
    pub fn next_baseline(&self) -> Option<&FileRef> {
        let journal = self.usable_journal().filter(|journal| !journal.is_reset())?;
        journal.latest.as_ref().filter(|latest| latest.target.is_some())?.recovery.as_ref()
    }

    /// The current epoch. Only the journal knows it.
    pub fn context_epoch(&self) -> Option<&str> {
        self.journal()?.context_epoch.as_deref()
    }

    /// A few characters to know it by.
    pub fn short_id(&self) -> String {
        self.id.as_deref().map_or_else(|| self.key.short(), |id| short_id(id).to_owned())
    }

    /// `goal · agent · id`, as far as they are known.
    pub fn title(&self) -> String {
        let names = [&self.goal_id, &self.agent_id].into_iter().flatten().map(ToString::to_string);
        names.chain([self.short_id()]).collect::<Vec<_>>().join(" · ")
    }

    /// What is wrong with its journal or transcripts.
    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let of_journal = self.directory.iter().filter_map(|directory| directory.problem.as_ref());
        of_journal.chain(self.all_transcripts().filter_map(|transcript| transcript.problem.as_ref()))
    }
}
