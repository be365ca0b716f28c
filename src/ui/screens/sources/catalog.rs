//! Everything that was found, as rows.

use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use rayon::prelude::*;

use super::item::Item;
use super::outline::{Row, Rows};
use crate::context_mode::{ReportFile, Root, Session, Source, Store};
use crate::home::Home;
use crate::loopx::root::Places;
use crate::sections::{Fault, Install, Scope, Skill};
use crate::text::{Size, counted, fit, grouped};
use crate::ui::theme::Role;
use crate::view::{Tone, verdict};

/// A list longer than this starts folded.
const SHORT: usize = 12;

/// How much is read. Each stage is shown while the next is at work.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Names only, which costs the same for any size of store.
    Found,
    Listed,
    /// Files hashed and compared.
    Checked,
}

pub struct Catalog {
    home: Home,
    roots: Vec<Arc<Root>>,
    installs: Vec<Arc<Install>>,
}

impl Catalog {
    pub fn find(Places { home, codex_home, .. }: Places) -> Self {
        let roots = Root::find(&home, codex_home.as_deref()).into_iter().map(Arc::new).collect();
        Self { roots, installs: Install::find(&home).into_iter().map(Arc::new).collect(), home }
    }

    pub fn rows(&self, stage: Stage) -> Rows {
        let mut rows = Rows::default();
        for root in &self.roots {
            let heading =
                Row::new(format!("context-mode · {}", root.host), Item::Root(root.clone())).in_role(Role::Heading);
            let place = self.home.abbreviate(root.path.parent().unwrap_or(&root.path));
            rows.nest(heading.status(Role::Dim, place).open_if(true), |rows| add_root(rows, root, stage));
        }
        for install in &self.installs {
            let heading = Row::new("Skills that load in sections", Item::Install(install.clone()))
                .in_role(Role::Heading)
                .open_if(true);
            rows.nest(heading.status(Role::Dim, self.home.abbreviate(&install.root)), |rows| {
                if stage > Stage::Found {
                    add_install(rows, install);
                }
            });
        }
        rows
    }
}

fn group(label: &str, about: &str, count: usize) -> Row {
    Row::new(label, Item::Note(about.to_owned())).status(Role::Dim, grouped(count as u64))
}

fn add_root(rows: &mut Rows, root: &Arc<Root>, stage: Stage) {
    rows.extend(root.problem.as_ref().map(Row::problem));
    root.stores.iter().for_each(|store| add_store(rows, root, &Arc::new(store.clone()), stage));
    if stage == Stage::Found {
        return;
    }
    let (reports, counters) = (root.reports(), root.counters());
    if !reports.is_empty() {
        let about = "Outputs that were too long for a reply, and were saved for the agent to read in pages. It may never have read them.";
        let heading = group("Reports", about, reports.len()).open_if(reports.len() <= SHORT);
        let reports: Vec<_> = reports.into_par_iter().rev().map(|file| report_row(file, stage)).collect();
        let damaged = reports.iter().filter(|row| row.status.0 == Role::Bad).count();
        let heading = if damaged > 0 {
            heading.status(Role::Bad, format!("✗ {damaged} of {} damaged", reports.len()))
        } else {
            heading
        };
        rows.nest(heading, |rows| rows.extend(reports));
    }
    if !counters.is_empty() {
        let about = "What each run of context-mode's server counted: its calls and bytes. Runs overlap, so they are not added up.";
        rows.nest(group("Server counters", about, counters.len()), |rows| {
            rows.extend(counters.into_iter().map(|file| {
                let mark = if file.counters.is_ok() { "" } else { "✗" };
                Row::new(file.name.clone(), Item::Counters(Arc::new(file))).status(Role::Bad, mark)
            }));
        });
    }
}

fn add_store(rows: &mut Rows, root: &Arc<Root>, store: &Arc<Store>, stage: Stage) {
    let row = Row::new(store.name(), Item::Store(root.clone(), store.clone())).in_role(Role::Accent);
    let (row, size) = (row.open_if(root.stores.len() <= 3), Size(store.disk_bytes()));
    if stage == Stage::Found {
        return rows.push(row.status(Role::Dim, size));
    }
    let sources = store.sources();
    let row = match &sources {
        Err(_) => row.status(Role::Bad, "✗ unreadable"),
        Ok(all) if !store.expiries(all, Timestamp::now()).is_empty() => row.status(Role::Warning, "! due for deletion"),
        Ok(all) if all.is_empty() => row.status(Role::Dim, "empty"),
        Ok(_) => row.status(Role::Dim, size),
    };
    rows.nest(row, |rows| {
        match sources {
            Ok(sources) => add_sources(rows, root, store, sources, stage),
            Err(error) => rows.push(Row::problem(error)),
        }
        for session in store.sessions().into_iter().rev() {
            match session {
                Ok(session) => add_session(rows, Arc::new(session)),
                Err(error) => rows.push(Row::problem(error)),
            }
        }
    });
}

fn add_sources(rows: &mut Rows, root: &Arc<Root>, store: &Arc<Store>, sources: Vec<Source>, stage: Stage) {
    if sources.is_empty() {
        return;
    }
    let about =
        "The files and outputs that the agent can search, newest first. Each is checked against its file as it is now.";
    let heading = group("Stored text", about, sources.len()).open_if(sources.len() <= SHORT);
    let project = store.project.as_ref().map(|project| format!("{}/", project.display()));
    let source_row = |source: Source| {
        let state =
            if stage == Stage::Checked { verdict::of_source(&store.state(&source)) } else { Tone::Dim.of("…") };
        let label = project.as_ref().map_or_else(|| source.label.clone(), |it| source.label.replacen(it, "", 1));
        Row::new(label, Item::Source(root.clone(), store.clone(), Arc::new(source)))
            .status(state.tone.into(), format!("{:9}", state.text))
    };
    rows.nest(heading, |rows| rows.extend(sources.into_par_iter().rev().map(source_row).collect::<Vec<_>>()));
}

fn add_session(rows: &mut Rows, session: Arc<Session>) {
    let row = Row::new(format!("Session {}", fit(&session.session_id, 8)), Item::Session(session.clone()));
    rows.nest(row.status(Role::Dim, counted(session.rows as usize, "event")), |rows| {
        let size = session.resume.as_ref().map(|resume| Size(resume.snapshot.len() as u64));
        rows.extend(size.map(|size| {
            Row::new("notes kept for after a compaction", Item::Snapshot(session)).status(Role::Dim, size)
        }));
    });
}

fn report_row(file: ReportFile, stage: Stage) -> Row {
    let (role, status) = match (stage == Stage::Checked).then(|| file.read().map(|report| report.summary())) {
        None => (Role::Dim, "…".to_owned()),
        Some(Err(damage)) => (Role::Bad, format!("✗ {}", damage.code().replace('_', " "))),
        Some(Ok(it)) if it.shows_failure() => (Role::Warning, format!("! {}, {}", it.kind, it.exit())),
        Some(Ok(it)) => (Role::Dim, it.kind.to_string()),
    };
    Row::new(file.short_id().to_owned(), Item::Report(Arc::new(file))).status(role, status)
}

/// `row` with its bytes, or the reason that it has none.
fn costed(row: Row, bytes: Result<usize, Fault>) -> Row {
    match bytes {
        Ok(bytes) => row.status(Role::Dim, Size(bytes as u64)),
        Err(fault) => row.status(Role::Bad, format!("✗ {}", fault.code.to_string().replace('_', " "))),
    }
}

fn faulted(row: Row, faults: usize) -> Row {
    if faults == 0 {
        row.status(Role::Good, "✓")
    } else {
        row.status(Role::Bad, format!("✗ {}", counted(faults, "fault")))
    }
}

fn add_install(rows: &mut Rows, install: &Arc<Install>) {
    let names = install.manifest_skills();
    names.iter().for_each(|name| add_skill(rows, install, &Arc::new(install.skill(name)), names.len() == 1));
    if !install.has_system() {
        return;
    }
    let system_row = |id: &str| {
        let row = Row::new(id, Item::System(install.clone(), id.to_owned()));
        match install.source(id).map(|source| source.path.metadata()) {
            Ok(Ok(found)) => costed(row, Ok(found.len() as usize)),
            Ok(Err(error)) => row.status(Role::Bad, format!("✗ {}", error.kind())),
            Err(fault) => costed(row, Err(fault)),
        }
    };
    let heading = Row::new("System sources", Item::Install(install.clone())).in_role(Role::Accent);
    rows.nest(faulted(heading, install.check().len()), |rows| {
        rows.extend(Install::core_ids().map(system_row));
        for (label, scope) in [("Documents", Scope::Docs), ("Skill entries", Scope::Skills)] {
            match install.discover(scope) {
                Ok(found) => {
                    let about =
                        format!("{} skipped: links that escape or dangle, and skills with no entry.", found.skipped);
                    let heading = group(label, &about, found.sources.len());
                    rows.nest(heading, |rows| rows.extend(found.sources.iter().map(|it| system_row(&it.id))));
                }
                Err(fault) => rows.push(Row::problem(fault)),
            }
        }
    });
}

fn add_skill(rows: &mut Rows, install: &Arc<Install>, skill: &Arc<Skill>, is_only: bool) {
    let (manifest, findings) = (&skill.manifest, skill.check());
    let request =
        |label: String, id: &str| Row::new(label, Item::Request(install.clone(), skill.clone(), id.to_owned()));
    let section = |id: &String| {
        let bytes = skill.extract(manifest.sections.get_index_of(id)?).map(|extract| extract.bytes);
        Some(costed(request(id.clone(), id), bytes))
    };
    let heading = Row::new(&skill.name, Item::Skill(install.clone(), skill.clone())).in_role(Role::Accent);
    rows.nest(faulted(heading.open_if(is_only), findings.len()), |rows| {
        let of_manifest = findings.into_iter().filter(|finding| finding.id.is_none());
        rows.extend(
            of_manifest
                .map(|it| Row::new(format!("✗ {}", it.fault.message), Item::Finding(Arc::new(it))).in_role(Role::Bad)),
        );
        for (id, members) in &manifest.bundles {
            let bytes = skill.load(std::slice::from_ref(id)).map(|load| load.body_bytes());
            let row = costed(request(format!("Bundle {id}"), id), bytes);
            rows.nest(row, |rows| rows.extend(members.iter().unique().filter_map(section)));
        }
        let about = "The parts of this skill that can be loaded alone, each with the size of its own text.";
        let heading = group("All sections", about, manifest.sections.len()).open_if(manifest.bundles.is_empty());
        rows.nest(heading, |rows| rows.extend(manifest.sections.keys().filter_map(section)));
    });
}
