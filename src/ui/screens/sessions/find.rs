//! A search through every capture, and the turns where the text came and went.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::json::grep::{self, Hit};
use crate::json::search::Query;
use crate::model::{FileRef, Model, Response, ResponseId};
use crate::text;
use crate::ui::jobs::Job;
use crate::ui::screens::capture::Opening;
use crate::ui::screens::explain::Link;
use crate::ui::theme::{Role, Theme};
use crate::ui::widgets::{Entry, highlighted, pad};
use crate::view::activity::{Activity, Scope};
use crate::view::{Cell, Tone, plain};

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
    pub summary: String,
    query: Query,
    /// Only the responses that could be searched.
    by_response: HashMap<ResponseId, Find>,
    /// The agents and sessions that have a hit.
    scopes: HashSet<Scope>,
    /// Where the text came or went, the next to visit first.
    turning_points: VecDeque<Arc<Response>>,
}

impl Finds {
    pub fn search(job: &Job, text: &str, query: Query, agents: &[Arc<Activity>], model: &Model) -> Self {
        let (mut by_response, mut scopes, mut turning_points) =
            (HashMap::default(), HashSet::default(), VecDeque::new());
        for agent in agents {
            let searched = agent.responses.par_iter().filter(|_| !job.is_cancelled());
            let finds: Vec<_> = searched.filter_map(|response| Some((response, find(response, &query)?))).collect();
            let mut was_there = false;
            for (response, mut find) in finds {
                let is_there = !find.hits.is_empty();
                if is_there != was_there {
                    find.change = Some(if is_there { Change::Appears } else { Change::Vanishes });
                    turning_points.push_back(response.clone());
                }
                if is_there {
                    scopes.extend([agent.scope.clone(), Scope::of(response, model)]);
                }
                was_there = is_there;
                by_response.insert(response.id.clone(), find);
            }
        }
        let found = text::grouped(by_response.values().filter(|find| !find.hits.is_empty()).count() as u64);
        let summary = match by_response.len() {
            0 => "No capture is saved here. To search printed packets, press 8 and then /".to_owned(),
            searched => format!("“{text}” is in {found} of {}", text::counted(searched, "capture")),
        };
        Self { summary, query, by_response, scopes, turning_points }
    }

    /// Whether it is an agent or a session without a hit.
    pub fn passes_over(&self, scope: &Scope) -> bool {
        matches!(scope, Scope::Agent { .. } | Scope::Session(_)) && !self.scopes.contains(scope)
    }

    pub fn next_turning_point(&mut self) -> Option<Arc<Response>> {
        let next = self.turning_points.pop_front()?;
        self.turning_points.push_back(next.clone());
        Some(next)
    }

    pub fn remark(&self, response: &Response) -> Vec<Cell> {
        let Some(find) = self.by_response.get(&response.id) else { return vec![Tone::Dim.of("no capture searched")] };
        let count = match find.hits.len() {
            0 => String::new(),
            HITS_KEPT => format!("{HITS_KEPT}+ matches"),
            count => text::counted(count, "match"),
        };
        let change = find.change.map(|change| match change {
            Change::Appears => Tone::Good.of("+ appears "),
            Change::Vanishes => Tone::Bad.of("− vanishes"),
        });
        change.into_iter().chain([plain(count)]).collect()
    }

    /// The response's first hit, to open.
    pub fn first(&self, response: &Arc<Response>) -> Option<Opening> {
        let find = self.by_response.get(&response.id)?;
        Some(self.opening(response, find, find.hits.first()?))
    }

    pub fn entries(&self, theme: &Theme, response: &Arc<Response>, cells: usize) -> Vec<Entry<Link>> {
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

    fn opening(&self, response: &Arc<Response>, find: &Find, hit: &Hit) -> Opening {
        Opening::file(&*find.file.path)
            .at(hit.pointer.to_pointer())
            .belonging_to(response)
            .searching(Some(self.query.clone()))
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
