//! What a row stands for, and how it opens.

use std::sync::Arc;

use anyhow::Context;
use itertools::Itertools;

use crate::context_mode::{CountersFile, Hit, ReportFile, Root, Session, Source, Store};
use crate::sections::{Finding, Install, Scope, Skill};
use crate::ui::screens::capture::Opening;
use crate::ui::screens::reader::{Reading, looks_like_markdown};

#[derive(Clone)]
pub enum Item {
    /// A heading or a remark, with what it has to say.
    Note(String),
    Root(Arc<Root>),
    Store(Arc<Root>, Arc<Store>),
    Source(Arc<Root>, Arc<Store>, Arc<Source>),
    Hit(Arc<Hit>),
    Session(Arc<Session>),
    Snapshot(Arc<Session>),
    Report(Arc<ReportFile>),
    Counters(Arc<CountersFile>),
    Install(Arc<Install>),
    Skill(Arc<Install>, Arc<Skill>),
    /// A section or a bundle: what a load can ask for.
    Request(Arc<Install>, Arc<Skill>, String),
    Finding(Arc<Finding>),
    /// A system source, by its id.
    System(Arc<Install>, String),
    /// The page of a search that starts at this offset.
    NextPage(Arc<Install>, Scope, usize),
}

/// Another screen's view of an item.
pub enum View {
    Tree(Opening),
    Text(Reading),
}

impl Item {
    pub fn has_tree(&self) -> bool {
        matches!(self, Self::Session(_) | Self::Report(_) | Self::Counters(_) | Self::Skill(..))
    }

    pub fn has_text(&self) -> bool {
        matches!(self, Self::Source(..) | Self::Hit(_) | Self::Snapshot(_) | Self::Request(..) | Self::System(..))
    }

    /// Reads what the item holds, whole. `marked` are the other requests of a load.
    pub fn view(&self, title: String, marked: Vec<String>) -> anyhow::Result<View> {
        let text = match self {
            Self::Session(session) => {
                return Ok(View::Tree(Opening::text(title, serde_json::to_string_pretty(&session.events()?)?)));
            }
            Self::Report(file) => return Ok(View::Tree(Opening::file(&file.path).recorded(file.digest()))),
            Self::Counters(file) => return Ok(View::Tree(Opening::file(&file.path))),
            Self::Skill(_, skill) => {
                let path = skill.manifest_path().context("this skill has no manifest that can be read")?;
                return Ok(View::Tree(Opening::named(path)));
            }
            Self::Source(_, store, source) => {
                store.chunks(source, usize::MAX)?.iter().map(|it| &it.content).join("\n\n")
            }
            Self::Hit(hit) => hit.chunk.content.clone(),
            Self::Snapshot(session) => session.resume.iter().map(|resume| &*resume.snapshot).collect(),
            Self::Request(_, skill, id) => skill.load(&requests(marked, id))?.body(),
            Self::System(install, id) => install.load_source(id, None)?.content().into_owned(),
            _ => anyhow::bail!("this row holds no text"),
        };
        let is_markdown = looks_like_markdown(&text);
        let file_name = if is_markdown { "source.md" } else { "source.txt" }.to_owned();
        Ok(View::Text(Reading { title, text, file_name, is_markdown, query: None }))
    }
}

/// What a load asks for: the marked requests, then the one under the cursor.
pub fn requests(marked: Vec<String>, id: &str) -> Vec<String> {
    marked.into_iter().chain([id.to_owned()]).unique().collect()
}
