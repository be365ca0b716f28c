//! Putting documents on the screen as their jobs deliver them.

use std::path::{Path, PathBuf};

use anyhow::Context;

use super::opening::{self, Opening, Source};
use super::reading::{self, Extent, Version};
use super::{Capture, Listing, View};
use crate::fs::{self, Links, Problem};
use crate::json::LARGE_FILE;
use crate::json::outline::{ALL_LEVELS, Outline};
use crate::model::{Direction, Mode, Response};
use crate::scan;

use crate::ui::jobs::{Job, Slot};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;

pub(super) const LOAD: Slot = Slot::shown("Reading");
/// A pipe cannot be read twice, so opening something else leaves it running.
const PIPE: Slot = Slot::quiet("pipe");
const FOLLOW: Slot = Slot::quiet("follow");
const CHECK: Slot = Slot::quiet("check");

/// Everything about an opening but the bytes.
#[derive(Clone)]
struct Located {
    opening: Opening,
    name: String,
    file: Option<(PathBuf, Links)>,
    siblings: Vec<PathBuf>,
    /// The place to carry over from another file of the same capture.
    carried: Option<Outline>,
}

impl Capture {
    /// Opens something that has nothing to do with what is on show.
    pub fn open(&mut self, opening: Opening, shell: &mut Shell) {
        self.selected_when_opened = shell.shared.selection.response.as_ref().map(|response| response.id.clone());
        if let Source::Pasted(text) = &opening.source {
            return self.open_pasted(text, shell);
        }
        self.history.start_over();
        self.search.clear(shell);
        if let Some(left) = self.view.take() {
            self.history.leave(&left);
        }
        self.load(opening, None, shell);
    }

    /// Opens something that the selected node leads to. Esc comes back.
    pub(super) fn step_into(&mut self, opening: Opening, shell: &mut Shell) {
        self.load(opening, None, shell);
    }

    /// Shows the capture's next or previous file, at the same pointer.
    pub(super) fn switch_file(&mut self, is_forward: bool, shell: &mut Shell) {
        let Some(View { file: Some((path, _)), siblings, label, response, .. }) = &self.view else { return };
        let current = siblings.iter().position(|sibling| sibling == path).unwrap_or(0);
        let next = &siblings[(current + if is_forward { 1 } else { siblings.len() - 1 }) % siblings.len()];
        let opening = match response {
            Some(response) => Opening::file(next).belonging_to(response),
            None => Opening { label: label.clone(), ..Opening::file(next) },
        };
        self.load_at_same_pointer(opening, shell);
    }

    /// Shows the packet, or the same file, of the agent's previous or next response, at the same pointer.
    pub(super) fn switch_turn(&mut self, direction: Direction, shell: &mut Shell) {
        let Some(view) = &self.view else { return };
        let path = view.file.as_ref().map(|(path, _)| path.as_path());
        shell.shared.watch();
        let Some(model) = shell.shared.model.clone().filter(|model| model.progress.is_none()) else {
            return shell.say(Role::Dim, "Still reading the sessions. Try again in a moment.");
        };
        let Some(from) = view.response.as_ref().or_else(|| model.response_with_file(path?)) else {
            return shell.say(Role::Dim, "This is not a response of any agent here, so it has no other turn.");
        };
        let has_packet = |it: &Response| it.is_comparable() || (it.mode == Mode::Inline && it.call.is_some());
        let Some(next) = model.neighbour_where(from, direction, has_packet) else {
            let end = if direction == Direction::Earlier { "first" } else { "latest" };
            return shell.say(Role::Dim, format_args!("This is the {end} of the agent's packets that are left."));
        };
        let same_file = path.and_then(|path| next.file_like(path)).map(|file| Opening::file(file).belonging_to(next));
        match same_file.or_else(|| Opening::of_response(next)) {
            Some(opening) => self.load_at_same_pointer(opening, shell),
            None => shell.say(Role::Warning, "! Nothing of that turn's response is left on disk."),
        }
    }

    fn load_at_same_pointer(&mut self, opening: Opening, shell: &mut Shell) {
        let Some(outline) = self.view.as_ref().map(|view| view.outline.clone()) else { return };
        // A file that lacks the pointer must not lose it for the file after.
        let wanted = self.wanted.take().filter(|wanted| wanted.is_within(&outline.pointer()));
        let pointer = wanted.unwrap_or_else(|| outline.pointer());
        self.wanted = Some(pointer.clone());
        self.load(opening.at(pointer), Some(outline), shell);
    }

    fn load(&mut self, opening: Opening, carried: Option<Outline>, shell: &mut Shell) {
        (self.is_loading, self.is_following, self.failure) = (true, false, None);
        let slot = match &opening.source {
            Source::File(path, Links::Follow) if fs::is_pipe(path) => PIPE,
            _ => LOAD,
        };
        shell.spawn(slot, move |job| fetch(job, opening, carried), Self::finish_loading);
    }

    pub(super) fn finish_loading(&mut self, outcome: anyhow::Result<()>, shell: &mut Shell) {
        if let Err(error) = outcome {
            self.is_loading = false;
            match self.view {
                Some(_) => shell.fail(error),
                None => self.failure = Some(format!("{error:#}")),
            }
        }
    }

    /// Holds keys back while `work` runs off the UI thread, then hands `then` its value or shows its failure.
    pub(super) fn wait_for<T: Send + 'static>(
        &mut self,
        slot: Slot,
        shell: &mut Shell,
        work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
        then: impl FnOnce(&mut Self, T, &mut Shell) + Send + 'static,
    ) {
        self.is_loading = true;
        let finish = |capture: &mut Self, outcome, shell: &mut Shell| {
            capture.is_loading = false;
            match outcome {
                Ok(value) => then(capture, value, shell),
                Err(error) => shell.fail(error),
            }
        };
        shell.spawn(slot, |_| work(), finish);
    }

    pub(super) fn stop_loading(&mut self, shell: &mut Shell) {
        shell.cancel::<Self>(LOAD);
        self.is_loading = false;
        self.view.take_if(|view| view.version.extent == Extent::FirstRows);
    }

    fn show_loaded(&mut self, located: Located, version: Version, shell: &mut Shell) {
        let Located { opening, name, file, siblings, carried } = located;
        if let Some(left) =
            self.view.as_ref().filter(|left| left.version.extent != Extent::FirstRows && carried.is_none())
        {
            self.history.leave(left);
            self.history.step_in(left);
        }
        let text = version.text.clone();
        let levels =
            if matches!(opening.source, Source::File(_, Links::Refuse) | Source::Printed(_)) { 1 } else { ALL_LEVELS };
        let mut outline = carried.unwrap_or_else(|| Outline::of_text(text.clone(), levels));
        let arrived = outline.replace(text);
        let arrived = opening.pointer.as_ref().map_or(arrived, |pointer| outline.go_to(pointer));
        if let (Err(miss), Extent::Whole) = (arrived, version.extent) {
            shell.say(Role::Warning, format_args!("! In {name}, {miss}"));
        }
        if opening.query.is_some() {
            self.search.query = opening.query;
        }
        self.is_loading = version.extent == Extent::FirstRows;
        let Opening { label, recorded, response, .. } = opening;
        self.show(View { name, label, response, file, siblings, recorded, version, outline, bad_lines: None }, shell);
    }

    pub(super) fn show(&mut self, view: View, shell: &mut Shell) {
        match (view.file.clone(), view.version.clone()) {
            (Some((path, links)), version) if version.stamp.is_some() => {
                let must_hash = view.recorded.is_some();
                let follow = move |job: &Job| reading::follow(job, &path, links, must_hash, version);
                shell.spawn(FOLLOW, follow, |_: &mut Self, (), _| {});
            }
            _ => shell.cancel::<Self>(FOLLOW),
        }
        self.search.run(&view, None, shell);
        count_bad_lines(&view, shell);
        (self.view, self.listing) = (Some(view), Listing::Tree);
    }

    /// A file has changed, or a pipe has given more.
    pub(super) fn reloaded(&mut self, path: &Path, version: Result<Version, Problem>, shell: &mut Shell) {
        let version = match version {
            Ok(version) => version,
            Err(problem) => {
                return shell.say(
                    Role::Warning,
                    format_args!("! {}: {problem}. Showing what was read before.", path.display()),
                );
            }
        };
        let is_affected = |view: &&mut View| view.file.as_ref().is_some_and(|(file, _)| file == path);
        let has_grown = self.view.as_ref().is_some_and(|view| version.text.shared_with(&view.version.text) > 0);
        for view in self.view.iter_mut().chain(self.history.places()).filter(is_affected) {
            // A pointer that is gone leaves the cursor on its nearest parent.
            let _ = view.outline.replace(version.text.clone());
            view.version = version.clone();
        }
        let Some(view) = self.view.as_mut().filter(is_affected) else { return };
        if self.is_following {
            view.outline.move_by(isize::MAX);
        }
        count_bad_lines(view, shell);
        // Work that started over at every new record would never finish. A search catches up by itself.
        if !(has_grown && self.search.is_pending) {
            self.search.run(view, None, shell);
        }
        if matches!(self.listing, Listing::Sizes(_)) && !(has_grown && version.text.size() >= LARGE_FILE) {
            self.listing = Listing::Tree;
            self.weigh(shell);
        }
    }
}

fn count_bad_lines(view: &View, shell: &mut Shell) {
    if view.version.text.records().is_none() || !view.is_whole() {
        return shell.cancel::<Capture>(CHECK);
    }
    let text = view.version.text.clone();
    shell.spawn(
        CHECK,
        move |job| text.bad_lines(|| job.is_cancelled()),
        |capture: &mut Capture, counted, _| {
            // The text keeps a failure to read it, and the caption shows that.
            if let (Some(view), Ok(bad_lines)) = (&mut capture.view, counted) {
                view.bad_lines = bad_lines;
            }
        },
    );
}

/// Reads what `opening` names, sending each stage to the screen.
fn fetch(job: &Job, mut opening: Opening, carried: Option<Outline>) -> anyhow::Result<()> {
    let deliver = |located: &Located, version| {
        let located = located.clone();
        job.send(move |capture: &mut Capture, shell| capture.show_loaded(located, version, shell));
    };
    let (path, links) = match &mut opening.source {
        Source::File(path, links) => (path.clone(), *links),
        Source::Text { name, text } => {
            let (name, version) = (name.clone(), Version::of_text(std::mem::take(text)));
            deliver(&Located { opening, name, file: None, siblings: Vec::new(), carried }, version);
            return Ok(());
        }
        Source::Printed(call) => {
            let name = match (call.has_whole_packet(), call.cut) {
                (true, None) => "printed packet",
                (true, Some(_)) => "printed packet, before the host cut it",
                (false, _) => "printed packet, as far as it was recorded",
            };
            let version = Version::of_text(scan::printed_text(call)?);
            deliver(&Located { opening, name: name.into(), file: None, siblings: Vec::new(), carried }, version);
            return Ok(());
        }
        Source::Pasted(_) => return Ok(()),
    };
    let named = |path: &Path| path.display().to_string();
    if links == Links::Follow && fs::is_pipe(&path) {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { named(&path) };
        let mut first =
            Some(Located { opening, name, file: Some((path.clone(), links)), siblings: Vec::new(), carried });
        let mut show = |version| match (first.take(), path.clone()) {
            (Some(located), _) => deliver(&located, version),
            (None, path) => job.send(move |capture: &mut Capture, shell| capture.reloaded(&path, Ok(version), shell)),
        };
        let whole = reading::drain(&path, &mut show).with_context(|| named(&path))?;
        show(whole);
        return Ok(());
    }
    let (path, siblings) = opening::locate(&path)?;
    let name = path.file_name().unwrap_or_default().display().to_string();
    let (must_hash, pointer) = (opening.recorded.is_some(), opening.pointer.clone().unwrap_or_default());
    let located = Located { opening, name, file: Some((path.clone(), links)), siblings, carried };
    let file = reading::open(&path, links, must_hash).with_context(|| named(&path))?;
    let show_early = |version| deliver(&located, version);
    deliver(&located, file.read(job, &pointer, show_early).with_context(|| named(&path))?);
    Ok(())
}
