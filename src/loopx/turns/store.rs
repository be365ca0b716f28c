//! The store that holds a goal's Todos and requirements: a SQLite database, or one JSON file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::goals::items;
use crate::digest::FileDigest;
use crate::fs::{self, Stamp};
use crate::json::{Document, Node};
use crate::loopx::capture::record::name;
use crate::loopx::capture::{Name, Problem, ProblemKind, read_if_present};
use crate::loopx::requirements::Requirement;
use crate::sqlite::{Database, batched, is_blank, rows};

/// In a runtime root.
pub const STORES: &str = "authority";
const FILE_LIMIT: u64 = 256 << 20;

/// What a goal's store holds now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GoalState {
    pub todos: BTreeMap<Name, Todo>,
    pub requirements: Vec<Requirement>,
    /// Their other wordings, oldest first. They are read from a SQLite store only.
    pub earlier: Vec<Requirement>,
    /// Counts the changes to the requirements.
    revision: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Todo {
    pub title: Option<Name>,
    /// Set once LoopX no longer asks for its turns to be settled.
    pub closed: Option<Closed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Closed {
    Blocked,
    Done,
    Deferred,
    #[strum(serialize = "waiting for its successors")]
    Waiting,
}

/// The files that a goal's store may consist of.
#[derive(Debug)]
pub struct GoalStore {
    selector: PathBuf,
    database: PathBuf,
    file: PathBuf,
}

/// Differs whenever the store has been written.
#[derive(Debug, PartialEq, Eq)]
pub struct StoreVersion([Option<(u64, u64, i64)>; 4]);

impl GoalStore {
    pub fn of(root: &Path, goal_id: &str) -> Self {
        let (stores, hash) = (root.join(STORES), FileDigest::of(goal_id).hex());
        Self {
            selector: stores.join(format!("provider-{hash}.json")),
            database: stores.join(format!("sqlite-v0/authority-{hash}.sqlite")),
            file: stores.join(format!("file-v0/authority-store-{}.json", &hash[..16])),
        }
    }

    /// Whether a change at `path` may have changed it.
    pub fn is_touched_by(&self, path: &Path) -> bool {
        self.files().iter().any(|file| file.starts_with(path))
    }

    /// A file that cannot be looked at has none. Reading it then says why.
    pub fn version(&self) -> StoreVersion {
        StoreVersion(self.files().map(|file| {
            let stamp = Stamp::at(&file)?;
            Some((stamp.inode, stamp.size, stamp.modified_ns))
        }))
    }

    fn files(&self) -> [PathBuf; 4] {
        [self.selector.clone(), self.database.clone(), self.database.with_extension("sqlite-wal"), self.file.clone()]
    }

    /// `None` if the goal has no store on this machine. `known` spares reading the earlier wordings again.
    pub fn read(&self, known: Option<&GoalState>) -> Result<Option<GoalState>, Problem> {
        let selector = read_if_present(&self.selector, FILE_LIMIT)?;
        match selector.and_then(|selector| name(selector.root(), "provider")).as_deref() {
            Some("sqlite") => self.read_database(known).map_err(|kind| kind.at(&self.database)),
            Some("file") | None => {
                let Some(store) = read_if_present(&self.file, FILE_LIMIT)? else { return Ok(None) };
                let head = store.root().get("head").ok_or(ProblemKind::Foreign("a goal's Todos").at(&self.file))?;
                Ok(Some(GoalState::of(head)))
            }
            Some(_) => Ok(None),
        }
    }

    fn read_database(&self, known: Option<&GoalState>) -> Result<Option<GoalState>, ProblemKind> {
        if fs::list::metadata(&self.database)?.is_none() {
            return Ok(None);
        }
        let database = Database(self.database.clone());
        let unreadable = |error: crate::sqlite::Error| fs::Problem::Io(error.cause);
        let heads = database.read(|connection| match is_blank(connection)? {
            true => Ok(Vec::new()),
            false => rows(connection, "SELECT projection FROM head", [], |row| row.text("projection")),
        });
        let Some(head) = heads.map_err(unreadable)?.pop() else { return Ok(None) };
        let mut state = GoalState::of(parse(head)?.root());
        if let Some(known) = known
            && known.revision == state.revision
            && known.requirements == state.requirements
        {
            state.earlier.clone_from(&known.earlier);
        } else if state.revision > Some(1) {
            let commits = ("commits", "instr(receipts, ?1)", "goal_acceptance_contract");
            let receipts = database.read(|connection| batched(connection, commits, |row| row.text("receipts")));
            for receipts in receipts.map_err(unreadable)? {
                state.add_earlier_wordings(parse(receipts)?.root());
            }
        }
        Ok(Some(state))
    }
}

fn parse(text: String) -> Result<Document, ProblemKind> {
    Document::parse(text.into_bytes()).map_err(|error| ProblemKind::Invalid(error.to_string()))
}

fn text(node: Node<'_>, key: &str) -> Option<Name> {
    Some(node.get(key)?.string()?.into())
}

fn requirements(contract: Option<Node<'_>>) -> impl Iterator<Item = Requirement> {
    items(contract.and_then(|contract| contract.get("criteria")))
        .filter_map(|row| Some(Requirement { id: text(row, "id")?, text: text(row, "description")? }))
}

impl GoalState {
    fn of(head: Node<'_>) -> Self {
        Self {
            todos: items(head.get("todos")).filter_map(|row| Some((name(row, "todo_id")?, Todo::of(row)))).collect(),
            requirements: requirements(head.dig(&["goal_acceptance", "document"])).collect(),
            earlier: Vec::new(),
            revision: head.dig(&["goal_acceptance", "revision"]).and_then(Node::as_u64),
        }
    }

    fn add_earlier_wordings(&mut self, receipts: Node<'_>) {
        for old in receipts.items().flat_map(|it| requirements(it.dig(&["result", "goal_acceptance_contract"]))) {
            let current = self.requirements.iter().find(|current| current.id == old.id);
            if current.is_some_and(|current| current.text != old.text) && !self.earlier.contains(&old) {
                self.earlier.push(old);
            }
        }
    }
}

impl Todo {
    fn of(row: Node<'_>) -> Self {
        let has_condition = row.get("resume_when").and_then(Node::string).is_some_and(|text| !text.is_empty());
        let closed = match name(row, "status").as_deref() {
            Some("blocked") => Some(Closed::Blocked),
            Some("done") => Some(Closed::Done),
            Some("deferred") => Some(Closed::Deferred),
            _ if has_condition && row.get("successor_todo_ids").is_some_and(Node::has_children) => {
                Some(Closed::Waiting)
            }
            _ => None,
        };
        Self { title: text(row, "title").or_else(|| text(row, "text")), closed }
    }
}
