//! Search as you type, and stepping through what it found.

use std::sync::Arc;

use super::{Capture, View};
use crate::json::PagedText;
use crate::json::outline::Outline;
use crate::json::search::{Case, Query, Syntax};
use crate::text;
use crate::ui::jobs::{Job, Slot};
use crate::ui::overlay::Typed;
use crate::ui::shell::Shell;
use crate::ui::theme::Role;

const SEARCH: Slot = Slot::brief("Searching");
const THREADS: Slot = Slot::quiet("threads");

#[derive(Default)]
pub(super) struct Search {
    pub query: Option<Query>,
    /// The same text as a regex, tried when it is nowhere to be found as it stands.
    fallback: Option<Query>,
    is_regex: bool,
    /// Where the matching keys and values start.
    pub matches: Vec<u64>,
    /// The version that they were found in.
    searched: Option<Arc<PagedText>>,
    pub is_pending: bool,
}

impl Search {
    pub fn clear(&mut self, shell: &mut Shell) {
        shell.cancel::<Capture>(SEARCH);
        *self = Self::default();
    }

    fn set(&mut self, text: &str, syntax: Syntax, shell: &mut Shell) {
        self.clear(shell);
        let query = |syntax| if text.is_empty() { None } else { Query::new(text, syntax, Case::Smart).ok() };
        (self.query, self.is_regex) = (query(syntax), syntax == Syntax::Regex);
        if !self.is_regex && text.contains(['|', '*', '+', '^', '$', '\\', '[', '?']) {
            self.fallback = query(Syntax::Regex);
        }
    }

    /// Finds the query in `view`. With `from`, moves to the first match at or after that offset.
    pub fn run(&mut self, view: &View, from: Option<u64>, shell: &mut Shell) {
        let text = view.version.text.clone();
        // Of a text that has grown, only the new pages are searched.
        let known = self.searched.as_ref().map_or(0, |searched| text.shared_with(searched));
        self.matches.truncate(self.number_from(known));
        if known == 0 {
            self.searched = None;
        }
        let Some(query) = self.query.clone() else { return };
        let fallback = if self.matches.is_empty() { self.fallback.clone() } else { None };
        self.is_pending = true;
        shell.spawn(
            SEARCH,
            move |job| (find(job, &text, known, &query, fallback), text),
            move |capture: &mut Capture, ((matches, regex), text), shell| {
                let search = &mut capture.search;
                search.matches.extend(matches);
                (search.searched, search.is_pending) = (Some(text.clone()), false);
                if regex.is_some() {
                    (search.query, search.is_regex) = (regex, true);
                }
                let Some(view) = &mut capture.view else { return };
                if let Some(from) = from {
                    search.show(search.number_from(from).checked_rem(search.matches.len()), &mut view.outline);
                }
                if !Arc::ptr_eq(&text, &view.version.text) {
                    search.run(view, None, shell);
                }
            },
        );
    }

    /// The number of the first match at or after `offset`; past the last, their count.
    pub fn number_from(&self, offset: u64) -> usize {
        self.matches.partition_point(|&start| start < offset)
    }

    /// The number of the match on the selected row.
    pub fn current(&self, outline: &Outline) -> Option<usize> {
        let row = outline.selected();
        let number = self.number_from(row.offset());
        self.matches.get(number).is_some_and(|&start| start <= row.child.value.place().start).then_some(number)
    }

    pub fn show(&self, number: Option<usize>, outline: &mut Outline) {
        if let Some(&start) = number.and_then(|number| self.matches.get(number)) {
            outline.reveal(start);
        }
    }

    pub fn step(&self, is_forward: bool, outline: &mut Outline) {
        let here = self.number_from(outline.selected().offset());
        let number = if is_forward {
            here + usize::from(self.current(outline).is_some())
        } else {
            (here + self.matches.len()).saturating_sub(1)
        };
        self.show(number.checked_rem(self.matches.len()), outline);
    }

    pub fn status(&self, outline: &Outline) -> Option<(Role, String)> {
        if self.query.is_none() || self.is_pending {
            return None;
        }
        let kind = if self.is_regex { "regex match" } else { "match" };
        Some(match (self.matches.len(), self.current(outline)) {
            (0, _) => (Role::Warning, format!("no {kind}")),
            (count, Some(number)) => (
                Role::Accent,
                format!("{kind} {} of {}", text::grouped(number as u64 + 1), text::grouped(count as u64)),
            ),
            (count, None) => (Role::Accent, text::counted(count, kind)),
        })
    }
}

/// The matches, and the fallback if it was the one that found them.
fn find(job: &Job, text: &PagedText, from: u64, query: &Query, fallback: Option<Query>) -> (Vec<u64>, Option<Query>) {
    let matches = text.find(query, from, || job.is_cancelled());
    if matches.is_empty()
        && let Some(regex) = fallback
    {
        let by_regex = text.find(&regex, from, || job.is_cancelled());
        if !by_regex.is_empty() {
            return (by_regex, Some(regex));
        }
    }
    (matches, None)
}

impl Capture {
    pub(super) fn ask_what_to_find(&mut self, syntax: Syntax, shell: &mut Shell) {
        let Some(origin) = self.view.clone() else { return };
        self.listing = super::Listing::Tree;
        // Starting the threads takes half as long as searching a million items, so it is not left to the first letter.
        shell.spawn(THREADS, |_| rayon::current_num_threads(), |_: &mut Self, _, _| {});
        let label = if syntax == Syntax::Regex { "Regex /" } else { "/" };
        shell.ask(label, "", move |capture: &mut Self, typed, shell| {
            if let Typed::Submitted(text) = typed {
                capture.history.leave(&origin);
                if let Err(error) = Query::new(&text, syntax, Case::Smart) {
                    shell.fail(regex_error(&error));
                }
                return;
            }
            // Each try starts from the same place, so that earlier tries leave nothing unfolded.
            let Some(view) = &mut capture.view else { return };
            view.outline = origin.outline.clone();
            let _ = view.outline.replace(view.version.text.clone());
            capture.search.set(&typed.into_text(), syntax, shell);
            capture.search.run(view, Some(view.outline.selected().offset()), shell);
        });
    }

    pub(super) fn find_selected_key(&mut self, shell: &mut Shell) {
        let Some(view) = &self.view else { return };
        let row = view.outline.selected().child;
        self.search.set(&row.token(), Syntax::Literal, shell);
        self.search.run(view, Some(row.value.place().start + 1), shell);
    }
}

/// The last line of the regex crate's message, which is the one in words.
fn regex_error(error: &regex::Error) -> anyhow::Error {
    anyhow::anyhow!(
        "not a regex: {}",
        error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
    )
}
