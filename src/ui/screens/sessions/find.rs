//! A search through every capture, and the turns where the text came and went.

use std::sync::Arc;

use foldhash::HashMap;
use ratatui::text::Span;
use rayon::prelude::*;

use crate::json::grep::{self, Hit};
use crate::json::search::Query;
use crate::model::{FileRef, Response, ResponseId};
use crate::text;
use crate::ui::jobs::Job;
use crate::ui::screens::capture::Opening;
use crate::ui::screens::explain::Link;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, highlighted, pad};

/// The hits kept for each response. Opening it finds the rest.
const HITS_KEPT: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Appears,
    Vanishes,
}

struct Find {
    file: FileRef,
    hits: Vec<Hit>,
    change: Option<Change>,
}

pub(super) struct Finds {
    pub text: String,
    pub query: Query,
    /// Only the responses that could be searched.
    by_response: HashMap<ResponseId, Find>,
}

impl Finds {
    /// Searches each run of responses, which are given oldest first.
    pub fn search(job: &Job, text: String, query: Query, runs: Vec<Vec<Arc<Response>>>) -> Self {
        let mut by_response = HashMap::default();
        for run in runs {
            let searched = run.par_iter().filter(|_| !job.is_cancelled());
            let finds: Vec<_> =
                searched.filter_map(|response| Some((response.id.clone(), find(response, &query)?))).collect();
            let mut was_there = false;
            for (id, mut find) in finds {
                let is_there = !find.hits.is_empty();
                find.change =
                    (is_there != was_there).then_some(if is_there { Change::Appears } else { Change::Vanishes });
                was_there = is_there;
                by_response.insert(id, find);
            }
        }
        Self { text, query, by_response }
    }

    pub fn has_hits(&self, response: &Response) -> bool {
        self.by_response.get(&response.id).is_some_and(|find| !find.hits.is_empty())
    }

    pub fn is_turning_point(&self, response: &Response) -> bool {
        self.by_response.get(&response.id).is_some_and(|find| find.change.is_some())
    }

    pub fn summary(&self) -> String {
        let found = self.by_response.values().filter(|find| !find.hits.is_empty()).count();
        format!(
            "“{}” is in {} of {}",
            self.text,
            text::grouped(found as u64),
            text::counted(self.by_response.len(), "capture")
        )
    }

    pub fn remark(&self, theme: &Theme, response: &Response) -> Vec<Span<'static>> {
        let Some(find) = self.by_response.get(&response.id) else {
            return vec![theme.span(Role::Dim, "no capture searched")];
        };
        let count = match find.hits.len() {
            0 => String::new(),
            HITS_KEPT => format!("{HITS_KEPT}+ matches"),
            count => text::counted(count, "match"),
        };
        let change = find.change.map(|change| match change {
            Change::Appears => theme.span(Role::Added, "+ appears"),
            Change::Vanishes => theme.span(Role::Removed, "− vanishes"),
        });
        change.into_iter().flat_map(|change| [change, " ".into()]).chain([theme.span(Role::Text, count)]).collect()
    }

    /// The response's first hit, to open.
    pub fn first(&self, response: &Response) -> Option<Opening> {
        let find = self.by_response.get(&response.id)?;
        Some(self.opening(response, find, find.hits.first()?))
    }

    pub fn entries(&self, theme: &Theme, response: &Response, cells: usize) -> Vec<Entry<Link>> {
        let Some(find) = self.by_response.get(&response.id) else { return Vec::new() };
        let entry = |hit: &Hit| {
            let pointer = hit.pointer.to_string();
            let pointer = text::clip_start(&pointer, cells / 2);
            let excerpt = text::clip(&hit.excerpt, cells.saturating_sub(cells / 2 + 6));
            let mut spans = vec![theme.span(Role::Key, pad(&pointer, cells / 2 + 2))];
            spans.extend(highlighted(
                &excerpt,
                theme.style(Role::Text),
                self.query.ranges(&excerpt),
                theme.style(Role::Matched),
            ));
            (spans.into(), Some(Link::File(Box::new(self.opening(response, find, hit)))))
        };
        find.hits.iter().map(entry).collect()
    }

    fn opening(&self, response: &Response, find: &Find, hit: &Hit) -> Opening {
        let opening = Opening::file(&*find.file.path)
            .at(hit.pointer.to_pointer())
            .recorded(find.file.sha256)
            .searching(Some(self.query.clone()));
        response.turn_instance_id.as_deref().into_iter().fold(opening, Opening::labelled)
    }
}

/// Searches the full view, then the original for what the view deferred. `None` if neither can be read.
fn find(response: &Response, query: &Query) -> Option<Find> {
    let packets = [&response.recovery, &response.original].into_iter().flatten().collect::<Vec<_>>();
    let packets =
        if packets.is_empty() { response.sent.iter().chain(&response.decision).take(1).collect() } else { packets };
    let mut last = None;
    for file in packets.into_iter().filter(|file| !file.is_outside) {
        if let Ok(found) = grep::in_capture(&file.path, query, HITS_KEPT) {
            last = Some(Find { file: file.clone(), hits: found.hits, change: None });
        }
        if last.as_ref().is_some_and(|find| !find.hits.is_empty()) {
            break;
        }
    }
    last
}
