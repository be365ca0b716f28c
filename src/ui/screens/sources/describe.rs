//! What the right pane says about each kind of row. This reads files, so it runs in a job.

use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;

use super::detail::{Detail, LINE_LIMIT};
use super::item::{Item, requests};
use crate::context_mode::{Chunk, DEFAULT_BUDGET, Hit, Measurements, ReportFile, Root, Session, Source, Store};
use crate::home::Home;
use crate::sections::{Extract, Finding, Install, Skill};
use crate::text::{Size, clip, clock, counted, date_time, grouped};
use crate::ui::theme::Role;

pub struct Describer {
    pub home: Home,
    /// The marked requests of the selected skill.
    pub marked: Vec<String>,
    /// Which page of a report, from 0.
    pub page: usize,
    pub detail: Detail,
}

impl Describer {
    pub fn describe(mut self, item: &Item) -> Detail {
        if let Err(error) = self.item(item) {
            self.detail.field("problem", Role::Bad, format!("✗ {error:#}"));
        }
        self.detail
    }

    fn item(&mut self, item: &Item) -> anyhow::Result<()> {
        match item {
            Item::Note(text) => self.detail.text(text),
            Item::NextPage(..) => self.detail.text("Enter shows the next page of hits."),
            Item::Root(root) => self.root(root),
            Item::Store(root, store) => self.store(root, store)?,
            Item::Source(root, store, source) => self.source(root, store, source)?,
            Item::Hit(hit) => self.hit(hit),
            Item::Session(session) => self.session(session)?,
            Item::Snapshot(session) => self.snapshot(session),
            Item::Report(file) => self.report(file)?,
            Item::Counters(file) => {
                self.path("file", &file.path);
                self.detail.fields(file.counters.clone().map_err(anyhow::Error::msg)?.fields());
            }
            Item::Install(install) => self.install(install),
            Item::Skill(install, skill) => self.skill(install, skill),
            Item::Request(install, skill, id) => self.request(install, skill, id)?,
            Item::Finding(finding) => self.finding(finding),
            Item::System(install, id) => self.system(install, id)?,
        }
        Ok(())
    }

    fn path(&mut self, name: &'static str, path: &Path) {
        self.detail.fact(name, self.home.abbreviate(path));
        self.detail.offer_path(path);
    }

    fn root(&mut self, root: &Root) {
        self.detail.fact(
            "what",
            "context-mode keeps long outputs out of the conversation. It stores them here, for the agent to search.",
        );
        self.path("folder", &root.path);
        self.detail.fact("projects", root.stores.len());
        self.detail.fact("on disk", Size(root.stores.iter().map(Store::disk_bytes).sum()));
        self.detail.offer_command(["stores", "list", "--store", &root.path.to_string_lossy()]);
    }

    fn store(&mut self, root: &Root, store: &Store) -> anyhow::Result<()> {
        self.detail.fact("what", "One project's store. Press f to search it as the agent would.");
        match store.project_folder().or_else(|| store.project.clone()) {
            Some(project) => self.path("project", &project),
            None => {
                self.detail.field("project", Role::Dim, "unknown: a store records only a hash of its project's path")
            }
        }
        self.detail.fact("store id", &store.key);
        self.detail.fact("on disk", Size(store.disk_bytes()));
        self.detail.offer_command(["stores", "list", "--store", &root.path.to_string_lossy()]);
        let sources = store.sources()?;
        let chunks = sources.iter().map(|source| source.chunk_count).fold(0, u64::saturating_add) as usize;
        self.detail.fact("holds", format!("{} in {}", counted(sources.len(), "text"), counted(chunks, "chunk")));
        for threat in store.expiries(&sources, Timestamp::now()) {
            self.detail.field("warning", Role::Warning, format!("! {threat}"));
        }
        Ok(())
    }

    fn source(&mut self, root: &Root, store: &Store, source: &Source) -> anyhow::Result<()> {
        let state = store.state(source);
        self.detail.field(
            "state",
            crate::view::verdict::of_source(&state).tone.into(),
            format!("{}: {}", state.label(), state.meaning()),
        );
        if let Some(file) = store.file_of(source) {
            self.path("file", &file);
        }
        if let Some(hash) = source.content_hash {
            self.detail.fact("digest", format!("{}… when it was stored", hash.short()));
        }
        if let Some(at) = source.indexed_at {
            self.detail.fact("stored", date_time(at));
        }
        self.detail.offer_command(["stores", "chunks", "--store", &root.path.to_string_lossy(), "--", &source.label]);
        let chunks = store.chunks(source, LINE_LIMIT)?;
        let size = Size(chunks.iter().map(|chunk| chunk.content.len() as u64).sum());
        let bound = if (chunks.len() as u64) < source.chunk_count { "over " } else { "" };
        self.detail.fact("text", format!("{bound}{size} in {}", counted(source.chunk_count as usize, "chunk")));
        chunks.iter().for_each(|chunk| self.chunk(chunk));
        Ok(())
    }

    fn chunk(&mut self, chunk: &Chunk) {
        self.detail.heading(&chunk.title, chunk.summary());
        self.detail.text(&chunk.content);
    }

    fn hit(&mut self, hit: &Hit) {
        self.detail.fact("source", &hit.source);
        let given = |rank: Option<usize>| rank.map_or("not given".to_owned(), |rank| format!("hit {rank}"));
        match (hit.unfiltered_agent_rank, hit.agent_rank) {
            (None, None) => self.detail.field("agent", Role::Dim, "would not be given this: it gets two hits at most"),
            (plain, filtered) if plain == filtered => {
                self.detail.field("agent", Role::Good, format!("● would be given this as {}", given(plain)))
            }
            (plain, filtered) => {
                let (plain, filtered) = (given(plain), given(filtered));
                let text = format!("{plain}, but {filtered} if its server was started with CONTEXT_MODE_PROJECT_DIR");
                self.detail.field("agent", Role::Warning, text)
            }
        }
        self.chunk(&hit.chunk);
    }

    fn session(&mut self, session: &Session) -> anyhow::Result<()> {
        let events = session.events()?;
        self.detail.copies.push(('i', "session id", session.session_id.clone()));
        self.detail.fields(session.fields());
        self.detail.heading("Measurements", "context-mode stores neither cost nor how full the window was");
        self.detail.fields(Measurements::of(session, &events).fields(session));
        self.detail.heading("Events", "newest first");
        for event in events.iter().rev() {
            self.detail.spans([
                (Role::Dim, format!("{}  ", event.created_at.map(clock).unwrap_or_default())),
                (Role::Key, format!("{}  ", clip(&event.kind, 40))),
                (Role::Text, clip(event.data.trim(), 50).into_owned()),
            ]);
        }
        Ok(())
    }

    fn snapshot(&mut self, session: &Session) {
        if let Some(resume) = &session.resume {
            self.detail.fact("state", resume.fate());
            self.detail.heading("Snapshot", format!("of {}", counted(resume.event_count as usize, "event")));
            self.detail.text(&resume.snapshot);
        }
    }

    fn report(&mut self, file: &ReportFile) -> anyhow::Result<()> {
        self.detail.copies.push(('i', "report id", file.id.clone()));
        self.detail.offer_path(&file.path);
        self.detail.fact("session", file.session_id.as_deref().unwrap_or("no longer stored, or it had no id"));
        let report =
            file.read().map_err(|damage| anyhow::anyhow!("the server would refuse this report: it {damage}"))?;
        self.detail.field("digest", Role::Good, "✓ matches its name");
        self.detail.fields(report.summary().fields());
        let pages = report.pages(DEFAULT_BUDGET).collect_vec();
        self.detail.pages = pages.len();
        if let Some(page) = pages.get(self.page) {
            let offset = page.offset.to_string();
            let facts = format!("offset {offset}, a reply of {} bytes", grouped(page.reply_bytes() as u64));
            self.detail.heading(&format!("Page {} of {}", self.page + 1, pages.len()), facts);
            self.detail.text(page.chunk);
            self.detail.offer_command(["stores", "report", &file.path.to_string_lossy(), "--offset", &offset]);
        }
        Ok(())
    }

    fn install(&mut self, install: &Install) {
        self.detail.fact("what", "A skill's Context.json lets the agent load only the sections that it needs. This shows what each load would give it now; past loads are not logged.");
        self.path("folder", &install.root);
        self.detail.fact("skills", install.manifest_skills().len());

        self.detail.offer_command(["sections", "check", "--root", &install.root.to_string_lossy()]);
        install.check().iter().for_each(|finding| self.finding(finding));
    }

    fn skill(&mut self, install: &Install, skill: &Skill) {
        let (manifest, findings) = (&skill.manifest, skill.check());
        self.detail.fact("what", "A skill. The agent asks for one of its sections, or for a bundle of several.");
        if let Some(path) = skill.manifest_path() {
            self.path("manifest", &path);
        }
        let counts = [counted(manifest.bundles.len(), "bundle"), counted(manifest.sections.len(), "section")];
        self.detail.fact("holds", counts.join(", "));
        if !manifest.required.is_empty() {
            self.detail.fact("every load", format!("includes {}", manifest.required.join(", ")));
        }
        if findings.is_empty() {
            self.detail.field("check", Role::Good, "✓ every section loads");
        }
        self.detail.offer_command(["sections", "check", &skill.name, "--root", &install.root.to_string_lossy()]);
        findings.iter().for_each(|finding| self.finding(finding));
    }

    fn finding(&mut self, finding: &Finding) {
        self.detail.heading(finding.id.as_deref().unwrap_or("Context.json"), finding.fault.code);
        self.detail.field("fault", Role::Bad, format!("✗ {}", finding.fault.message));
        self.detail.fact("effect", finding.consequence());
    }

    fn request(&mut self, install: &Install, skill: &Skill, id: &str) -> anyhow::Result<()> {
        let (ids, root) = (requests(std::mem::take(&mut self.marked), id), install.root.to_string_lossy());
        let command = ["sections", "load", "--root", &root, &skill.name];
        self.detail.offer_command(command.into_iter().chain(ids.iter().map(String::as_str)));
        self.detail.fact("asked for", ids.join(" + "));
        if skill.manifest.bundles.contains_key(id) && skill.manifest.sections.contains_key(id) {
            self.detail.field("warning", Role::Warning, "! a section and a bundle share this name; the section wins");
        }
        let load = skill.load(&ids)?;
        let bytes = [load.body_bytes(), load.output_bytes()].map(|bytes| grouped(bytes as u64));
        let cost = format!("{} bytes in {} ({} as printed)", bytes[0], counted(load.blocks.len(), "section"), bytes[1]);
        self.detail.fact("agent gets", cost);
        self.detail.spans([]);
        let cells = load.blocks.iter().map(|block| block.section.id.len()).max().unwrap_or(0).min(24);
        for block in &load.blocks {
            let why = block.covered_by.as_ref().map(|cover| (Role::Delta, format!("→ included in {cover}")));
            self.detail.spans([
                (Role::Key, format!("{:cells$}", block.section.id)),
                (Role::Text, format!("{:>8}  ", Size(block.bytes() as u64))),
                (Role::Dim, format!("{}  ", block.extract.sha256.short())),
                why.unwrap_or_else(|| (Role::Text, block.reason.clone())),
            ]);
        }
        // The section under the cursor is what the eye looks for, even where another covers it.
        let shown = load.blocks.iter().filter(|block| block.covered_by.is_none() || block.section.id == id);
        for block in shown.sorted_by_key(|block| block.section.id != id) {
            self.extract(&block.section.id, block.section.origin(), &block.extract);
        }
        Ok(())
    }

    fn system(&mut self, install: &Install, id: &str) -> anyhow::Result<()> {
        self.detail.offer_command(["sections", "system", "load", id, "--root", &install.root.to_string_lossy()]);
        let extract = install.load_source(id, None)?;
        self.path("file", extract.path());
        self.detail.fact("sha256", extract.sha256);
        self.extract(id, Size(extract.bytes as u64), &extract);
        Ok(())
    }

    fn extract(&mut self, title: &str, remark: impl ToString, extract: &Extract) {
        self.detail.heading(title, remark);
        self.detail.text(extract.content().trim_end());
    }
}
