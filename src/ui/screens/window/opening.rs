//! Opening an item or a requirement somewhere else.

use super::loading::styled;
use super::{Action, Window};
use crate::fs::Problem;
use crate::hosts::ItemText;
use crate::json::Document;
use crate::json::search::{Case, Query, Syntax};
use crate::loopx::calls::guard_replies;
use crate::loopx::requirements::{Page, spellings};
use crate::model::window::{Category, Standing, Status};
use crate::text;
use crate::ui::jobs::{Job, Slot};
use crate::ui::screens::capture::Opening;

use crate::ui::screens::reader::Reading;
use crate::ui::shell::Shell;
use crate::view::window as view;

const OPEN: Slot = Slot::shown("Opening");

enum Opened {
    Tree(Box<Opening>),
    Text(Box<Reading>),
    Copy(String),
}

impl Window {
    pub(super) fn open(&mut self, action: Action, shell: &mut Shell) {
        if self.is_in_requirements
            && let Some(standing) = self.standing()
        {
            let (id, text) = (&standing.requirement.id, standing.requirement.text.to_string());
            if action == Action::Copy {
                return shell.copy("the requirement", text);
            }
            let file_name = "requirement.txt".to_owned();
            return shell.read(Reading { title: id.to_string(), text, file_name, ..Reading::default() });
        }
        let (Some(source), Some(row)) = (&self.source, self.row().copied()) else { return };
        let (file, theme, query) = (source.file.clone(), shell.theme.clone(), self.query());
        let title = format!("{} of {}", view::speaker(&row).text, text::clock(row.at));
        let work = move |_: &Job| {
            let read = file.lock();
            if action == Action::Record
                && let Some(location) = read.location(row.item)
            {
                return Ok(Opened::Tree(Opening::of_location(&location).into()));
            }
            let text = read.text(row.item)?;
            if action == Action::Copy {
                return Ok(Opened::Copy(text.sent));
            }
            if action == Action::Open
                && let Some(json) = whole_json(&text, row.category)
            {
                return Ok(Opened::Tree(Opening::text(title, json).into()));
            }
            let text = styled(&read, &row, &theme)?.text;
            let mut query = query.filter(|query| query.is_match(&text));
            if query.is_none() && row.cut.is_some() {
                query = Query::filter(view::GAP_MARK);
            }
            Ok(Opened::Text(
                Reading { title, text, file_name: "item.txt".to_owned(), is_markdown: false, query }.into(),
            ))
        };
        self.is_waiting = true;
        shell.spawn(OPEN, work, |window: &mut Self, opened: Result<Opened, Problem>, shell| {
            window.is_waiting = false;
            match opened {
                Ok(Opened::Tree(opening)) => shell.open(*opening),
                Ok(Opened::Text(reading)) => shell.read(*reading),
                Ok(Opened::Copy(text)) => shell.copy("the text", text),
                Err(problem) => shell.fail(anyhow::anyhow!("The transcript {problem}")),
            }
        });
    }
}

/// The JSON of an output that arrived whole. Of a page that holds a whole file, that file.
fn whole_json(text: &ItemText, category: Category) -> Option<String> {
    let [part] = text.parts.as_slice() else { return None };
    if part.cut.is_some() {
        return None;
    }
    let page = if category == Category::ReaderPage { Page::all_in(&part.text).next() } else { None };
    let packet = if category == Category::Packet { guard_replies(&part.text).next() } else { None };
    let candidates = [page.as_ref().map(|page| page.content.as_str()), Some(&part.text), packet];
    let is_json = |text: &&str| text.starts_with(['{', '[']) && Document::parse((*text).to_owned()).is_ok();
    candidates.into_iter().flatten().find(is_json).map(str::to_owned)
}

/// Finds what shows a requirement's status in its evidence: the wording that is there, or the gap.
pub(super) fn query_for(standing: &Standing) -> Option<Query> {
    if standing.status == Status::Cut {
        return Query::filter(view::GAP_MARK);
    }
    let wording = standing.held_text.as_ref().unwrap_or(&standing.requirement.text);
    let patterns: Vec<_> = spellings(wording).map(|spelling| regex::escape(&spelling)).collect();
    // One too long for a pattern is not marked.
    Query::new(&patterns.join("|"), Syntax::Regex, Case::Exact).ok()
}
