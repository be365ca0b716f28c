//! Choosing the transcript, and the jobs that read it.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::Window;
use crate::fs::Problem;
use crate::hosts::Host;
use crate::json::search::Query;
use crate::model::window::{Holding, RequestSize, Row};
use crate::model::{Location, Model, Session, SessionKey};
use crate::scan::window::{ReadWindow, WindowFile, current_requirements};
use crate::text::Name;
use crate::ui::jobs::{Job, Slot};
use crate::ui::shell::Shell;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::Styled;
use crate::view::window as view;

const FOLLOW: Slot = Slot::quiet("follow");
const LOOK: Slot = Slot::shown("Reading");
const TEXTS: Slot = Slot::quiet("texts");
const REQUIREMENTS: Slot = Slot::quiet("requirements");

/// How often the file is looked at, and how often a long reading shows what it has.
const PAUSE: Duration = Duration::from_millis(250);
/// The first rows are shown once this much has been read.
const FIRST_ROWS: u64 = 1 << 20;
/// Labels are read for this many rows on each side of the cursor: more than a screen and a page of scrolling.
const NEAR: usize = 150;
const LABEL_LIMIT: usize = 5000;

pub(super) struct Source {
    pub file: Arc<WindowFile>,
    /// It was named on the command line, and may be any file.
    is_named: bool,
}

/// What the cursor has to go to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Aim {
    /// A record of the transcript, which the reading may not have reached yet.
    Record(u64),
    Item(u32),
    FirstRow,
}

/// One request, with its rows filtered and sorted and its requirements sorted.
pub(super) struct Shown {
    pub holding: Holding,
    /// Before the filter.
    pub all_rows: usize,
    pub sizes: Vec<RequestSize>,
    pub most_tokens: u64,
    pub token_limit: Option<u64>,
    pub host: Host,
    pub session_id: Option<Name>,
    pub goals: Vec<Name>,
    readings: u32,
}

#[derive(Clone, Default)]
pub(super) struct Label {
    pub text: String,
    pub gap: Option<String>,
}

/// What a job is to put on show.
struct Wanted {
    request: Option<usize>,
    aim: Option<Aim>,
    query: Option<Query>,
    requirement_query: Option<Query>,
    is_by_size: bool,
    /// The row that the cursor keeps to, if it can. `None` keeps to the end.
    item: Option<u32>,
    is_whole: bool,
    /// The items whose labels are known, and the reading that they come from.
    labelled: (HashSet<u32>, Option<u32>),
}

struct Found {
    shown: Shown,
    request: Option<usize>,
    cursor: usize,
    labels: Vec<(u32, Label)>,
    /// The record that was aimed at, if no request held it.
    missed: Option<Location>,
}

impl Window {
    /// Shows the item in a record of a transcript.
    pub fn reveal(&mut self, path: Arc<Path>, record: u64, shell: &mut Shell) {
        self.followed_selection = shell.shared.selection.serial;
        self.show_file(path, Some(Aim::Record(record)), false, shell);
    }

    pub(super) fn follow_selection(&mut self, shell: &mut Shell) {
        let selection = shell.shared.selection.clone();
        let is_new = std::mem::replace(&mut self.followed_selection, selection.serial) != selection.serial;
        if let Some(path) = shell.shared.named_file.take()
            && self.source.is_none()
        {
            return self.show_file(path, None, true, shell);
        }
        let Some(model) = shell.shared.model.clone() else { return };
        let session = match selection.session.and_then(|key| model.session(key)) {
            Some(session) if is_new || self.source.is_none() => Some(session),
            _ if self.source.is_none() && model.progress.is_none() => {
                model.all_sessions().filter(|it| it.transcript().is_some()).max_by_key(|it| it.last_recorded())
            }
            _ => None,
        };
        let Some(session) = session else { return };
        // The latest response stands for the session as it is now.
        let is_latest = |id| session.responses.last().is_some_and(|last| last.id == id);
        let call = selection.response.as_ref().filter(|it| !is_latest(it.id.clone())).and_then(|it| it.call.as_ref());
        match (call, session.transcript()) {
            (Some(call), _) => {
                self.show_file(call.transcript.clone(), Some(Aim::Record(call.guard.record)), false, shell)
            }
            (None, Some(transcript)) => self.show_file(transcript.path.clone(), None, false, shell),
            (None, None) => {
                self.close(shell);
                self.failure = Some(format!("No transcript of {} was found.", session.title()));
            }
        }
    }

    fn close(&mut self, shell: &mut Shell) {
        for slot in [FOLLOW, LOOK, TEXTS, REQUIREMENTS] {
            shell.cancel::<Self>(slot);
        }
        *self = Self { followed_selection: self.followed_selection, ..Self::default() };
    }

    fn show_file(&mut self, path: Arc<Path>, aim: Option<Aim>, is_named: bool, shell: &mut Shell) {
        if self.source.as_ref().is_some_and(|source| *source.file.path() == path) {
            (self.request, self.aim, self.is_in_requirements) = (None, aim, false);
            self.filter.clear();
            return self.look(true, shell);
        }
        self.close(shell);
        let file = Arc::new(WindowFile::new(path, shell.shared.places.clone()));
        self.source = Some(Source { file: file.clone(), is_named });
        (self.aim, self.progress, self.is_waiting) = (aim, Some(0), true);
        let model = shell.shared.model.clone();
        let work = move |job: &Job| {
            // Known from the start, they spare a second reading.
            if let Some((model, session)) = model.as_deref().and_then(|it| Some((it, it.session_at(file.path())?))) {
                file.lock().set_current(current_requirements(model, Some(session), &[]));
            }
            follow(job, &file);
        };
        shell.spawn(FOLLOW, work, |_: &mut Self, (), _| {});
    }

    /// More of the file has been read, or all of it.
    fn has_read(&mut self, progress: Option<u64>, failure: Option<Problem>, shell: &mut Shell) {
        let Some(source) = &self.source else { return };
        if failure.is_some() && source.is_named && self.shown.is_none() {
            // It is no transcript, so the screen opens as it does with no file.
            self.close(shell);
            return self.follow_selection(shell);
        }
        self.failure = failure.map(|problem| format!("{}: {problem}", source.file.path().display()));
        self.progress = progress;
        if self.failure.is_some() && self.shown.is_none() {
            self.is_waiting = false;
        } else {
            self.look(self.is_waiting, shell);
        }
    }

    /// Looks up what binds the agent now, which a store or a capture may know better than the transcript.
    pub(super) fn update_requirements(&mut self, shell: &mut Shell) {
        let (Some(source), Some(shown), Some(model)) = (&self.source, &self.shown, shell.shared.model.clone()) else {
            return;
        };
        let (file, shown) = (source.file.clone(), shown.clone());
        let work = move |_: &Job| {
            let current = current_requirements(&model, session_of(&model, &shown), &shown.goals);
            let mut read = file.lock();
            let has_changed = read.current != current;
            read.set_current(current);
            has_changed
        };
        shell.spawn(REQUIREMENTS, work, |window: &mut Self, has_changed, shell| {
            if has_changed {
                window.look(window.is_waiting, shell);
            }
        });
    }

    /// Works out what to show of the chosen request. `must_wait` holds the next keys back until then.
    pub(super) fn look(&mut self, must_wait: bool, shell: &mut Shell) {
        let Some(file) = self.source.as_ref().map(|source| source.file.clone()) else { return };
        let rows = self.shown.as_ref().map_or(0, |shown| shown.holding.rows.len());
        let is_at_the_end = !self.is_by_size && self.items.selected().is_none_or(|row| row + 1 == rows);
        let wanted = Wanted {
            request: self.request,
            aim: self.aim,
            query: Query::filter(&self.filter),
            requirement_query: Query::filter(&self.requirement_filter),
            is_by_size: self.is_by_size,
            item: if is_at_the_end { None } else { self.row().map(|row| row.item) },
            is_whole: self.progress.is_none(),
            labelled: (self.labels.keys().copied().collect(), self.shown.as_ref().map(|shown| shown.readings)),
        };
        self.is_waiting = must_wait;
        shell.spawn(LOOK, move |job| find(job, &file.lock(), &wanted), Self::show);
    }

    fn show(&mut self, found: Result<Found, Problem>, shell: &mut Shell) {
        self.is_waiting = false;
        let Found { shown, request, cursor, labels, missed } = match found {
            Ok(found) => found,
            Err(problem) => return self.failure = Some(format!("The transcript {problem}")),
        };
        let is_still_aiming = matches!(self.aim, Some(Aim::Record(_))) && request.is_none() && self.progress.is_some();
        if !is_still_aiming {
            self.aim = None;
        }
        if let Some(location) = missed {
            shell.say(Role::Dim, "No answered request held this record, so here it is as it was written.");
            shell.open(crate::ui::Opening::of_location(&location));
        }
        let has_new_goals = self.shown.as_ref().is_none_or(|earlier| earlier.goals != shown.goals);
        let selected = self.standing().map(|standing| standing.requirement.id.clone());
        let requirements = &shown.holding.requirements;
        let kept = requirements.iter().position(|it| Some(&it.requirement.id) == selected.as_ref());
        self.requirements.set_len(requirements.len());
        let was_chosen = self.is_in_requirements || self.marked.is_some();
        self.requirements.select(if was_chosen { kept.unwrap_or(0) } else { 0 });
        self.items.set_len(shown.holding.rows.len());
        self.items.select(cursor);
        if self.shown.as_ref().is_none_or(|earlier| earlier.readings != shown.readings) {
            self.labels.clear();
            self.previewed = None;
        }
        self.labels.extend(labels);
        self.request = request.filter(|request| request + 1 < shown.sizes.len() || self.progress.is_some());
        self.shown = Some(Arc::new(shown));
        self.read_texts(shell);
        if has_new_goals {
            self.update_requirements(shell);
        }
    }

    /// Reads the selected row's text, and the labels that scrolling will need.
    pub(super) fn read_texts(&mut self, shell: &mut Shell) {
        let (Some(source), Some(shown), Some(row)) = (&self.source, &self.shown, self.row().copied()) else { return };
        let near = near(&shown.holding.rows, self.items.selected().unwrap_or(0));
        let unlabelled: Vec<_> = near.iter().filter(|row| !self.labels.contains_key(&row.item)).copied().collect();
        if unlabelled.is_empty() && self.previewed == Some(row.item) {
            return shell.cancel::<Self>(TEXTS);
        }
        let (file, theme, query) = (source.file.clone(), shell.theme.clone(), self.query());
        let work = move |_: &Job| {
            let read = file.lock();
            let passage = styled(&read, &row, &theme)?;
            let mut start = query.and_then(|query| query.ranges(&passage.text).next()).map(|found| found.start);
            if start.is_none() && row.cut.is_some() {
                start = passage.text.find(view::GAP_MARK);
            }
            Ok((labels(&read, &unlabelled)?, passage, start))
        };
        shell.spawn(TEXTS, work, move |window: &mut Self, texts: Result<_, Problem>, _| {
            let (labels, passage, start) =
                texts.unwrap_or_else(|problem| (Vec::new(), Styled::from(format!("The transcript {problem}")), None));
            if window.labels.len() > LABEL_LIMIT {
                window.labels.retain(|item, _| item.abs_diff(row.item) < 4 * NEAR as u32);
            }
            window.labels.extend(labels);
            window.previewed = Some(row.item);
            if window.preview.content().text != passage.text || window.query().is_some() {
                window.preview.show(passage);
                window.preview_start = start;
            }
        });
    }
}

pub(super) fn session_of<'a>(model: &'a Model, shown: &Shown) -> Option<&'a Session> {
    Some(model.session(SessionKey::of(shown.session_id.as_ref()?))?)
}

/// Reads the file, and then whatever is added to it, until cancelled.
fn follow(job: &Job, file: &WindowFile) {
    let tell =
        |progress, failure| job.send(move |window: &mut Window, shell| window.has_read(progress, failure, shell));
    let mut failed = None;
    let mut is_first = true;
    while !job.is_cancelled() {
        let mut told = Instant::now();
        let outcome = file.catch_up(|offset| {
            if told.elapsed() >= PAUSE || (is_first && offset >= FIRST_ROWS) {
                (told, is_first) = (Instant::now(), false);
                tell(Some(offset), None);
            }
            !job.is_cancelled()
        });
        is_first = false;
        let failure = outcome.as_ref().err().cloned();
        if outcome == Ok(true) || failure != failed {
            tell(None, failure.clone());
        }
        // A file that fails is read from its start each time.
        std::thread::sleep(if failure.is_some() { 20 * PAUSE } else { PAUSE });
        failed = failure;
    }
}

fn find(job: &Job, read: &ReadWindow, wanted: &Wanted) -> Result<Found, Problem> {
    let window = &read.window;
    let (mut request, mut item, mut missed) = (wanted.request, wanted.item, None);
    match wanted.aim {
        Some(Aim::Record(record)) => {
            (request, item) = read.first_request_with_record(record).unzip();
            if request.is_none() && wanted.is_whole && !window.transcript.requests.is_empty() {
                missed = read.own_location(record);
            }
        }
        Some(Aim::Item(aimed)) => {
            item = Some(aimed);
            let requests = &window.transcript.requests;
            let chosen = request.map_or(requests.last(), |index| requests.get(index));
            if chosen.is_some_and(|chosen| !chosen.held.contains(&aimed)) {
                request = window.first_request_with(aimed).or(request);
            }
        }
        Some(Aim::FirstRow) | None => {}
    }
    let mut holding = read.holding(request);
    let all_rows = holding.rows.len();
    if let Some(query) = &wanted.query {
        let mut matching = HashSet::default();
        read.each_text(holding.items.clone(), |item, text| {
            let mut printed = text.parts.iter().flat_map(|part| <[&str; 2]>::from(part.received()));
            let mut scripts = text.scripts.iter();
            if query.is_match(&text.sent)
                || printed.any(|it| query.is_match(it))
                || scripts.any(|it| query.is_match(it))
            {
                matching.insert(item);
            }
            !job.is_cancelled()
        })?;
        holding.rows.retain(|row| matching.contains(&row.item) || matching.contains(&view::labelled_item(row)));
    }
    if wanted.is_by_size {
        holding.rows.sort_by_key(|row| Reverse(row.bytes));
    }
    if let Some(query) = &wanted.requirement_query {
        holding.requirements.retain(|it| query.is_match(&it.requirement.id) || query.is_match(&it.requirement.text));
    }
    holding.requirements.sort_by_key(|standing| standing.status);
    let kept = holding.rows.iter().position(|row| item.is_some() && (Some(row.item) == item || row.call == item));
    let cursor = match kept {
        _ if wanted.aim == Some(Aim::FirstRow) => 0,
        Some(row) => row,
        None if wanted.is_by_size => 0,
        None => holding.rows.len().saturating_sub(1),
    };
    let sizes = window.sizes();
    let mut unlabelled = near(&holding.rows, cursor).to_vec();
    let (labelled, readings) = &wanted.labelled;
    if *readings == Some(read.readings) {
        unlabelled.retain(|row| !labelled.contains(&row.item));
    }
    Ok(Found {
        labels: labels(read, &unlabelled)?,
        shown: Shown {
            holding,
            all_rows,
            most_tokens: sizes.iter().map(|size| size.input_tokens).max().unwrap_or(0),
            sizes,
            token_limit: window.transcript.occupancy.and_then(|occupancy| occupancy.window),
            host: window.transcript.host,
            session_id: window.transcript.session_id.clone(),
            goals: window.goals().cloned().collect(),
            readings: read.readings,
        },
        request,
        cursor,
        missed,
    })
}

fn near(rows: &[Row], cursor: usize) -> &[Row] {
    &rows[cursor.saturating_sub(NEAR).min(rows.len())..rows.len().min(cursor + NEAR)]
}

fn labels(read: &ReadWindow, rows: &[Row]) -> Result<Vec<(u32, Label)>, Problem> {
    let mut labels: Vec<_> = rows.iter().map(|row| (row.item, Label::default())).collect();
    let cut = rows.iter().filter(|row| row.cut.is_some() && row.call.is_some()).map(|row| row.item);
    read.each_text(rows.iter().map(view::labelled_item).chain(cut), |item, text| {
        for (row, (_, label)) in rows.iter().zip(&mut labels) {
            if view::labelled_item(row) == item {
                label.text = view::label(&text);
            }
            if row.item == item {
                label.gap = view::gap_picture(&text);
            }
        }
        true
    })?;
    Ok(labels)
}

/// A row in full: its command, then its text with the gap of any cut.
pub(super) fn styled(read: &ReadWindow, row: &Row, theme: &Theme) -> Result<Styled, Problem> {
    let call = row.call.map(|call| read.text(call)).transpose()?;
    let mut styled = Styled::default();
    for (tone, piece) in view::passage(call.as_ref(), &read.text(row.item)?, read.window.transcript.host) {
        styled.runs.push((styled.text.len(), theme.cell(tone.of("")).style));
        styled.text += &piece;
    }
    Ok(styled)
}
