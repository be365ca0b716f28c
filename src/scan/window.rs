//! Reads one transcript for its window: once through, then only what is appended, and an item's text on demand.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::{Mutex, MutexGuard};

use super::growing::{self, Bookmark, Change};
use super::saved_copies;
use super::transcripts::{self, INTEREST, Limits, TranscriptFiles};
use crate::fs::{self, Links, Problem, Stamp};
use crate::hosts::{Base, Host, Interest, ItemKind, ItemText, MarkKind, Parser, ToolOutput, Transcript};
use crate::lines::Line;
use crate::loopx::calls::Calls;
use crate::loopx::requirements::Stated;
use crate::loopx::root::Places;
use crate::model::window::{Basis, Current, Holding, Status, Window};
use crate::model::{Location, Model, Session};
use crate::text::{self, Name};

/// When a packet states a new wording, so many bytes of the items before it are searched for that.
/// No model's window is larger.
const SEARCH_BACK: u64 = 16 << 20;
/// Forks of forks are followed this far, since files may name each other as parents.
const ANCESTOR_LIMIT: usize = 32;
const HEAD_RECORDS: u64 = 16;
/// Only the latest calls to LoopX are needed to understand the next.
const KEPT_CALLS: usize = 128;

/// A transcript's window. One thread may [read on](Self::catch_up) while others [look](Self::lock).
pub struct WindowFile {
    path: Arc<Path>,
    places: Places,
    /// Held for as long as the file is being read.
    bookmark: Mutex<Option<Bookmark>>,
    read: Mutex<ReadWindow>,
}

/// A window as far as it has been read.
pub struct ReadWindow {
    pub window: Window,
    /// The requirements that are known from outside the transcript.
    pub current: Vec<Current>,
    /// How far the reading has come in the file's text.
    pub offset: u64,
    /// How often the file has been read from its start. Each time, other items may bear the same numbers.
    pub readings: u32,
    /// A wording came from outside that the items read so far were not searched for.
    is_stale: bool,
    /// Each file with the number of its first item: a fork's ancestors, then its own.
    files: Vec<(u32, Arc<Path>)>,
    parser: Parser,
    interest: Interest,
    calls: Calls,
}

impl WindowFile {
    /// Reads nothing yet.
    pub fn new(path: Arc<Path>, places: Places) -> Self {
        let read = Mutex::new(ReadWindow::new(Host::default(), Vec::new()));
        Self { path, places, bookmark: Mutex::default(), read }
    }

    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    pub fn lock(&self) -> MutexGuard<'_, ReadWindow> {
        self.read.lock()
    }

    /// Reads what is new, and returns whether there was anything. After each line `go_on` is told how
    /// far into the file's text it is; if it says no, the next call starts over.
    pub fn catch_up(&self, mut go_on: impl FnMut(u64) -> bool) -> Result<bool, Problem> {
        let mut bookmark = self.bookmark.lock();
        let stamp = Stamp::of(&fs::open(&self.path, Links::Refuse)?.1);
        let change = match &*bookmark {
            Some(bookmark) if !self.lock().is_stale => bookmark.change(&self.path, stamp),
            _ => Change::Rewritten,
        };
        if change == Change::Nothing {
            return Ok(false);
        }
        if change == Change::Rewritten {
            *bookmark = None;
            self.start_over(&mut go_on)?;
        }
        let limits = Limits::default();
        bookmark.get_or_insert_default().read_on(&self.path, |line| {
            self.lock().take_in(line, &self.path, &self.places, &limits)?;
            if go_on(line.position.offset) { Ok(()) } else { Err(stopped()) }
        })?;
        let read = self.lock();
        match read.window.transcript.last_active {
            Some(_) => Ok(true),
            None => Err(transcripts::not_a_transcript("Codex or Claude Code")),
        }
    }

    fn start_over(&self, go_on: &mut dyn FnMut(u64) -> bool) -> Result<(), Problem> {
        let (host, base) = head_of(&self.path)?;
        let mut fresh = ReadWindow::new(host, self.lock().current.clone());
        if let Some(base) = base
            && self.inherit(&mut fresh, &self.path, &base, ANCESTOR_LIMIT, go_on).is_none()
        {
            fresh = ReadWindow::new(host, fresh.current);
            fresh.window.lacks_parent = true;
        }
        fresh.files.push((fresh.window.noted(), self.path.clone()));
        let mut read = self.lock();
        fresh.readings = read.readings + 1;
        let current = std::mem::replace(&mut *read, fresh).current;
        read.set_current(current);
        Ok(())
    }

    /// Reads the history that `child` begins with. `None` unless all of it can be read.
    fn inherit(
        &self,
        read: &mut ReadWindow,
        child: &Path,
        base: &Base,
        generations: usize,
        go_on: &mut dyn FnMut(u64) -> bool,
    ) -> Option<()> {
        let host = read.window.transcript.host;
        let path: Arc<Path> = find_parent(host, child, &base.session_id, &self.places)?.into();
        let mut left = base.records;
        if let (_, Some(earlier)) = head_of(&path).ok()? {
            self.inherit(read, &path, &earlier, generations.checked_sub(1)?, go_on)?;
            left = left.checked_sub(earlier.records)?;
        }
        read.files.push((read.window.noted(), path.clone()));
        let limits = Limits::default();
        // It is stopped at the last record that counts, so whether enough came tells if it failed.
        let _ = Bookmark::default().read_on(&path, |line| {
            if left == 0 || !go_on(0) {
                return Err(stopped());
            }
            left -= 1;
            read.take_in(line, &path, &self.places, &limits)
        });
        read.parser.hand_down(&mut read.window.transcript);
        read.calls = Calls::default();
        (left == 0).then_some(())
    }
}

impl ReadWindow {
    fn new(host: Host, current: Vec<Current>) -> Self {
        let mut window = Window::new(Transcript::new(host));
        window.expect(&current);
        let mut interest = INTEREST.clone();
        interest.has_all_items = true;
        let (parser, calls) = (Parser::new(host), Calls::default());
        Self { window, current, offset: 0, readings: 0, is_stale: false, files: Vec::new(), parser, interest, calls }
    }

    /// A new wording has the next [`WindowFile::catch_up`] read the file again.
    pub fn set_current(&mut self, current: Vec<Current>) {
        self.is_stale |= self.window.expect(&current) && self.window.noted() > 0;
        self.current = current;
    }

    /// Whether what it says of requirements has to wait for the file to be read again.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// What a request held; with `None`, the last.
    pub fn holding(&self, request: Option<usize>) -> Holding {
        let mut holding = self.window.holding(request, &self.current);
        for standing in &mut holding.requirements {
            if self.is_stale && standing.status == Status::NotRead {
                standing.status = Status::Unknown;
            }
        }
        holding
    }

    fn take_in(&mut self, line: &Line<'_>, path: &Path, places: &Places, limits: &Limits) -> Result<(), Problem> {
        let transcript = &mut self.window.transcript;
        self.offset = line.position.offset;
        self.interest.output_limit = limits.of(transcript.host, &transcript.workspace, places);
        let (broken, marks) = (transcript.broken_lines.len(), transcript.marks.len());
        let mut outputs = self.parser.read(line, &self.interest, transcript);
        saved_copies::attach(line.position.record, &mut outputs, transcript, path, places, &mut Vec::new());
        transcripts::check_broken_lines(transcript)?;
        let is_broken = transcript.broken_lines.len() > broken;
        if transcript.marks.iter().skip(marks).any(|mark| mark.kind == MarkKind::Compaction) {
            self.window.note_compaction();
        }
        if is_broken {
            self.window.note_broken_line(line.position.line + 1);
        }
        for number in self.window.noted()..self.window.transcript.items.len() as u32 {
            let is_of_this_line = self.window.transcript.items[number as usize].position == line.position;
            if !is_of_this_line && self.window.note_again() {
                continue;
            }
            let item = &self.window.transcript.items[number as usize];
            let is_its_output = |it: &&mut ToolOutput| item.kind == ItemKind::ToolOutput && it.call_id == item.call_id;
            let mut output = outputs.iter_mut().find(is_its_output);
            let text = match output.as_mut().and_then(|output| Some((output.sent.take()?, output.parts.clone()))) {
                Some((sent, parts)) => ItemText { sent, parts, ..ItemText::default() },
                None if is_of_this_line => self.parser.item_text(line, item, &self.interest).ok_or_else(fs::changed)?,
                None => self.text(number)?,
            };
            let output = output.as_deref();
            if let Some(output) = output {
                self.calls.add(output, &self.window.transcript, &places.home);
            }
            let has_new_wording = self.window.note(&text, output, &self.calls);
            if has_new_wording {
                self.search_before(number)?;
            }
        }
        if self.calls.guards.len() + self.calls.reads.len() > 2 * KEPT_CALLS {
            self.calls.guards.drain(..self.calls.guards.len().saturating_sub(KEPT_CALLS));
            self.calls.reads.clear();
        }
        Ok(())
    }

    /// A file or a message may have held a requirement before any packet stated it.
    fn search_before(&mut self, item: u32) -> Result<(), Problem> {
        let (mut first, mut bytes) = (item, 0);
        while first > 0 && bytes < SEARCH_BACK {
            first -= 1;
            bytes += self.window.transcript.items[first as usize].bytes;
        }
        let mut texts = Vec::new();
        self.each_text(first..item, |number, text| {
            texts.push((number, ItemText { sent: text.sent, ..ItemText::default() }));
            true
        })?;
        for (number, text) in texts {
            self.window.search(number, &text);
        }
        Ok(())
    }

    pub fn text(&self, item: u32) -> Result<ItemText, Problem> {
        let mut found = ItemText::default();
        self.each_text([item], |_, text| {
            found = text;
            true
        })?;
        Ok(found)
    }

    /// Hands `each` the text of these items, in the files' order, until it says to stop.
    pub fn each_text(
        &self,
        items: impl IntoIterator<Item = u32>,
        mut each: impl FnMut(u32, ItemText) -> bool,
    ) -> Result<(), Problem> {
        let all = &self.window.transcript.items;
        let mut wanted: Vec<_> = items.into_iter().filter(|item| (*item as usize) < all.len()).collect();
        wanted.sort_by_key(|item| (self.file_of(*item), all[*item as usize].position.offset));
        for items in wanted.chunk_by(|a, b| self.file_of(*a) == self.file_of(*b)) {
            let mut lines = growing::LinesAt::open(&self.files[self.file_of(items[0])].1)?;
            for same_line in items.chunk_by(|a, b| all[*a as usize].position == all[*b as usize].position) {
                let line = lines.line(all[same_line[0] as usize].position)?;
                for number in same_line {
                    let text = self.parser.item_text(&line, &all[*number as usize], &self.interest);
                    if !each(*number, text.ok_or_else(fs::changed)?) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    fn file_of(&self, item: u32) -> usize {
        self.files.partition_point(|(first, _)| *first <= item).saturating_sub(1)
    }

    /// The raw record of an item.
    pub fn location(&self, item: u32) -> Option<Location> {
        let (path, transcript) = (self.files.get(self.file_of(item))?.1.clone(), &self.window.transcript);
        let item = transcript.items.get(item as usize)?;
        let pointer = match item.kind {
            ItemKind::ToolOutput => {
                transcript.host.output_pointer(item.position.record, item.index.map(|it| it as usize))
            }
            _ => crate::hosts::record_pointer(item.position.record),
        };
        Some(Location { path, pointer })
    }

    /// A record of the transcript's own file.
    pub fn own_location(&self, record: u64) -> Option<Location> {
        Some(Location { path: self.files.last()?.1.clone(), pointer: crate::hosts::record_pointer(record) })
    }

    /// The first request that held an item of a record of the transcript's own file, and that item.
    pub fn first_request_with_record(&self, record: u64) -> Option<(usize, u32)> {
        let items = &self.window.transcript.items;
        let own = self.files.last()?.0..items.len() as u32;
        let mut of_record = own.filter(|item| items[*item as usize].position.record == record);
        of_record.find_map(|item| Some((self.window.first_request_with(item)?, item)))
    }
}

fn stopped() -> Problem {
    Problem::Io("was not read to its end".to_owned())
}

/// Whose transcript it is, and the history that it begins with if that is in another file.
fn head_of(path: &Path) -> Result<(Host, Option<Base>), Problem> {
    let mut head = None;
    let read = Bookmark::default().read_on(path, |line| {
        let host = Host::of_record(line.text);
        let (known, _) = head.get_or_insert_with(|| (host, host.base(line)));
        *known = host;
        // A host's first few records may bear no sign of it.
        if host == Host::default() && line.position.record < HEAD_RECORDS {
            return Ok(());
        }
        Err(stopped())
    });
    match head {
        Some(head) => Ok(head),
        None => read.map(|()| Default::default()),
    }
}

/// The first file of a session: beside `child`, or in the host's home.
fn find_parent(host: Host, child: &Path, session_id: &Name, places: &Places) -> Option<PathBuf> {
    let mut directories = Vec::from_iter(child.parent().map(|directory| (directory.to_owned(), 0)));
    if let Some(home) = places.home_of(host) {
        directories.extend(host.directories(home));
    }
    let files = TranscriptFiles::of(host, &directories, &places.home).files;
    let own = files.into_iter().filter(|(file, path)| file.session_id == *session_id && path != child);
    own.min_by_key(|(file, _)| (file.name.clone(), file.is_packed)).map(|(_, path)| path)
}

/// The requirements that bind a session's agent, for each of its goals that a store or a saved response speaks for.
pub fn current_requirements(model: &Model, session: Option<&Session>, goals: &[Name]) -> Vec<Current> {
    let responses = session.map_or(&[][..], |session| &session.responses);
    let mut current = Vec::new();
    for goal_id in responses.iter().filter_map(|response| response.goal_id.as_ref()).chain(goals).unique() {
        if let Some(stored) = model.requirements(goal_id) {
            let (requirements, earlier) = (stored.to_vec(), model.earlier_requirements(goal_id).to_vec());
            current.push(Current { goal_id: Some(goal_id.clone()), basis: Basis::Store, requirements, earlier });
            continue;
        }
        let latest = responses.iter().rfind(|it| it.goal_id.as_ref() == Some(goal_id) && !it.is_refusal);
        let file = latest.and_then(|it| it.recovery.as_ref().or(it.decision.as_ref())).filter(|it| !it.is_outside);
        // If it is gone or damaged, the transcript's own packets stand in, and the basis says so.
        if let Some(Ok(bytes)) = file.map(|file| fs::read(&file.path, Links::Refuse, fs::DOCUMENT_LIMIT)) {
            let Stated { requirements, has_whole_list } = Stated::of([&*text::decode(&bytes)]);
            if has_whole_list {
                let goal_id = Some(goal_id.clone());
                current.push(Current { goal_id, basis: Basis::Capture, requirements, earlier: Vec::new() });
            }
        }
    }
    current
}
