//! Checks files against the digests recorded for them, and deltas against their targets.
//!
//! Every check reads and hashes the bytes. Only what follows from those bytes (a canonical digest,
//! a delta's verdict) is remembered, under their digest, so a changed file cannot pass.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use crate::digest::{DigestStatus, FileDigest, ValueDigest};
use crate::fs::{self, Links};
use crate::home::Home;
use crate::json::Document;
use crate::json::canonical::{self, Dialect};
use crate::loopx::capture::{ProblemKind, Record, Role, parse_object};
use crate::loopx::delta::{self, KnownDigests, Verdict};
use crate::model::{FileRef, Mode, Model, Problem, Response, Session};

/// How many consecutive responses one thread takes, so that it can reuse each view as a base.
const RUN: usize = 64;

/// What was checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Checked {
    Sent,
    Recovery,
    /// The canonical digest of the full view.
    Context,
    Baseline,
    /// The delta, applied to its base, gives its target.
    Delta,
    Original,
    Decision,
    Sidecar,
    Journal,
    /// The directory itself.
    Capture,
    /// Whether we know the format in which a witness speaks of it.
    Format,
    /// A directory or a witness that may hold more to check.
    Place,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Matches,
    NotRecorded,
    Missing,
    Unreadable,
    Differs,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Check {
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: Arc<Path>,
    pub kind: Checked,
    pub status: Status,
    /// The recorded digest.
    pub expected: Option<Digest>,
    /// The digest that we found, when it is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Digest>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// Gone with its whole directory, or never part of this copy: no failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub excused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(untagged)]
pub enum Digest {
    #[strum(transparent)]
    File(FileDigest),
    #[strum(transparent)]
    Value(ValueDigest),
}

impl From<DigestStatus> for Status {
    fn from(status: DigestStatus) -> Self {
        match status {
            DigestStatus::Matches => Self::Matches,
            DigestStatus::Differs => Self::Differs,
            DigestStatus::NotRecorded => Self::NotRecorded,
        }
    }
}

impl Digest {
    pub fn short(&self) -> String {
        match self {
            Self::File(digest) => digest.short(),
            Self::Value(digest) => digest.short(),
        }
    }
}

impl Check {
    /// For a place that could not be looked at.
    pub fn of_unread(problem: &Problem) -> Self {
        Self::of_problem(problem, Checked::Place)
    }

    fn of_problem(problem: &Problem, kind: Checked) -> Self {
        Self::new(&problem.path, kind, None).spoiled(&problem.kind)
    }

    pub fn is_failure(&self) -> bool {
        !self.excused && !matches!(self.status, Status::Matches | Status::NotRecorded)
    }

    fn new(path: &Arc<Path>, kind: Checked, expected: Option<Digest>) -> Self {
        Self {
            path: path.clone(),
            kind,
            status: Status::NotRecorded,
            expected,
            found: None,
            detail: None,
            excused: false,
        }
    }

    fn against(self, found: Result<Digest, &ProblemKind>) -> Self {
        match found.map(|found| (DigestStatus::of(found, self.expected), found)) {
            Ok((DigestStatus::Differs, found)) => Self { status: Status::Differs, found: Some(found), ..self },
            Ok((status, _)) => Self { status: status.into(), ..self },
            Err(problem) => self.spoiled(problem),
        }
    }

    fn spoiled(self, problem: &ProblemKind) -> Self {
        let (status, excused, detail) = match problem {
            ProblemKind::Unreadable(fs::Problem::Missing) => {
                let is_pruned = self.path.parent().is_some_and(|it| matches!(fs::list::metadata(it), Ok(None)));
                (Status::Missing, is_pruned, is_pruned.then(|| "its whole capture is gone, as when pruned".to_owned()))
            }
            ProblemKind::Outside => (Status::Missing, true, Some(problem.to_string())),
            _ => (Status::Unreadable, false, Some(problem.to_string())),
        };
        Self { status, excused, detail, ..self }
    }
}

/// A file that has been read and hashed, and is parsed only if something needs its value.
struct Loaded {
    digest: FileDigest,
    bytes: std::cell::Cell<Option<fs::Bytes>>,
    document: OnceCell<Result<Arc<Document>, ProblemKind>>,
}

impl Loaded {
    fn document(&self) -> Result<&Arc<Document>, ProblemKind> {
        let parse = || parse_object(self.bytes.take().unwrap_or_else(|| Vec::new().into())).map(Arc::new);
        self.document.get_or_init(parse).as_ref().map_err(ProblemKind::clone)
    }
}

/// What follows from the bytes of a view.
#[derive(Clone, Serialize, Deserialize)]
struct ViewFacts {
    context_digest: ValueDigest,
    /// The digest that it records for the packet it was reduced from.
    original: Option<FileDigest>,
}

type Files = HashMap<Arc<Path>, Result<Rc<Loaded>, ProblemKind>>;

struct Verifier<'a> {
    cache: &'a Cache,
    /// The files of this response, and of the one before.
    recent: [Files; 2],
}

impl<'a> Verifier<'a> {
    fn new(cache: &'a Cache) -> Self {
        Self { cache, recent: Default::default() }
    }

    fn load(&mut self, file: &FileRef) -> Result<Rc<Loaded>, ProblemKind> {
        if let Some(known) = self.recent.iter().find_map(|files| files.get(&file.path)) {
            return known.clone();
        }
        let loaded = match file.path.parent() {
            _ if file.is_outside => Err(ProblemKind::Outside),
            // A link in a capture's place could lead out of the home.
            Some(directory) if directory.is_symlink() => Err(fs::Problem::Symlink.into()),
            _ => fs::read(&file.path, Links::Refuse, fs::DOCUMENT_LIMIT).map_err(ProblemKind::from),
        };
        let hold = |bytes: fs::Bytes| Loaded {
            digest: FileDigest::of(&*bytes),
            bytes: Some(bytes).into(),
            document: OnceCell::new(),
        };
        self.recent[0].entry(file.path.clone()).or_insert(loaded.map(hold).map(Rc::new)).clone()
    }

    /// One check for each digest that is recorded for `file`. With none, it must at least be JSON.
    fn file(&mut self, kind: Checked, file: &FileRef, recorded: impl Iterator<Item = FileDigest>) -> Vec<Check> {
        let loaded = self.load(file);
        let digests: Vec<_> = file.sha256.into_iter().chain(recorded).dedup().collect();
        if digests.is_empty() {
            let parses =
                |loaded: Rc<Loaded>| self.cache.answer(("parses", loaded.digest), || loaded.document().map(drop));
            let check = Check::new(&file.path, kind, None);
            return match loaded.and_then(parses) {
                Ok(()) => vec![check],
                Err(problem) => vec![check.spoiled(&problem)],
            };
        }
        let found = loaded.as_ref().map(|loaded| Digest::File(loaded.digest));
        digests
            .into_iter()
            .map(|digest| Check::new(&file.path, kind, Some(Digest::File(digest))).against(found))
            .collect()
    }

    fn facts(&mut self, file: &FileRef) -> Result<ViewFacts, ProblemKind> {
        let loaded = self.load(file)?;
        self.cache.answer(("view", loaded.digest), || {
            let root = loaded.document()?.root();
            let digest =
                canonical::digest(root, Dialect::JavaScript).map_err(|error| ProblemKind::Invalid(error.to_string()));
            let details = FileRef::at(root, "context_details", &Home::default());
            Ok(ViewFacts { context_digest: digest?, original: details.and_then(|details| details.sha256) })
        })
    }

    fn parsed_view(&mut self, file: &FileRef) -> Result<(Arc<Document>, ValueDigest), ProblemKind> {
        Ok((self.load(file)?.document()?.clone(), self.facts(file)?.context_digest))
    }

    fn value(&mut self, kind: Checked, file: &FileRef, expected: ValueDigest) -> Check {
        let found = self.facts(file).map(|facts| Digest::Value(facts.context_digest));
        Check::new(&file.path, kind, Some(Digest::Value(expected))).against(found.as_ref().copied())
    }

    fn delta(&mut self, row: &Response, sent: &FileRef) -> Check {
        let check =
            Check::new(&sent.path, Checked::Delta, row.binding.as_ref().map(|it| Digest::Value(it.context_digest)));
        let (delivery, base) = match (self.load(sent), row.base()) {
            (Err(problem), _) => return check.spoiled(&problem),
            (Ok(delivery), Some(base)) => (delivery, base),
            (Ok(_), None) => return Check { detail: Some("its base was not found".into()), ..check },
        };
        let (base_digest, base_file) =
            match self.facts(base).and_then(|facts| Ok((facts.context_digest, self.load(base)?))) {
                Ok(found) => found,
                Err(problem) => {
                    let Check { status, excused, .. } =
                        Check::new(&base.path, Checked::Baseline, None).spoiled(&problem);
                    return Check { status, excused, detail: Some(format!("its base: {problem}")), ..check };
                }
            };
        // Only a pass is remembered: the words for a failure may quote the delta.
        let judged = self.cache.answer(("delta", base_file.digest, delivery.digest), || {
            let documents = base_file.document().and_then(|base| Ok((base, delivery.document()?)));
            let (base, delivery) = documents.map_err(|problem| (Status::Unreadable, problem.to_string()))?;
            let view = row.recovery.as_ref().and_then(|view| self.parsed_view(view).ok());
            match delta::check(base.root(), Some(KnownDigests { base: base_digest, view }), delivery.root()) {
                Ok(checked) if checked.verdict == Verdict::Ok => Ok(()),
                Ok(checked) => Err((Status::Differs, format!("{}: {}", checked.verdict, checked.detail))),
                Err(limit) => Err((Status::Unreadable, limit.to_string())),
            }
        });
        let (status, detail) =
            judged.map_or_else(|(status, detail)| (status, Some(detail)), |()| (Status::Matches, None));
        Check { status, detail, ..check }
    }

    fn response(&mut self, row: &Response) -> Vec<Check> {
        self.recent = [HashMap::default(), std::mem::take(&mut self.recent[0])];
        let mut checks = Vec::new();
        let view = row.recovery.as_ref();
        let distinct_sent = row.sent.as_ref().filter(|sent| view.is_none_or(|view| !view.is_at(&sent.path)));
        for (kind, file) in [(Checked::Sent, distinct_sent), (Checked::Recovery, view), (Checked::Baseline, row.base())]
        {
            checks.extend(file.into_iter().flat_map(|file| self.file(kind, file, recorded_for(row, file))));
        }
        checks.extend(
            view.zip(row.binding.as_ref()).map(|(view, it)| self.value(Checked::Context, view, it.context_digest)),
        );
        if row.mode == Mode::Delta
            && row.unsupported().is_none()
            && let Some(sent) = &row.sent
        {
            checks.push(self.delta(row, sent));
        }
        let cited = view.and_then(|view| self.facts(view).ok()?.original);
        // A view records the digest of the packet that it was reduced from, which lay beside it.
        let lost = view
            .zip(cited)
            .map(|(view, _)| FileRef::found(&view.path.with_file_name(Role::Projection.file_name()), None));
        if let Some(original) = row.original.as_ref().or(lost.as_ref()) {
            checks.extend(self.file(Checked::Original, original, recorded_for(row, original).chain(cited)));
        }
        self.decision(row, &mut checks);
        for problem in &row.problems {
            if matches!(problem.kind, ProblemKind::Unsupported(_)) {
                checks.push(Check::of_problem(problem, Checked::Format));
            } else if !checks.iter().any(|check| check.path == problem.path) {
                let kind = if row.capture() == Some(&problem.path) { Checked::Capture } else { Checked::Sidecar };
                let kind = if row.trace.is_some() { Checked::Journal } else { kind };
                checks.push(Check::of_problem(problem, kind));
            }
        }
        checks
    }

    fn decision(&mut self, row: &Response, checks: &mut Vec<Check>) {
        let mut recorded = row.claims.iter().filter_map(|claim| claim.record.capture_id()).peekable();
        let decision = match (&row.decision, row.listing()) {
            (Some(decision), _) => decision,
            (None, Some(listing)) if recorded.peek().is_some() && listing.began_with_decision() => {
                &FileRef::found(&listing.path(Role::Decision), None)
            }
            _ => return,
        };
        match row.decision_hash {
            Some(hash) => checks.push(self.value(Checked::Decision, decision, hash)),
            None => checks.extend(self.file(Checked::Decision, decision, recorded)),
        }
    }

    /// The journal itself, and the next baseline: its loss is never retention's doing.
    fn session(&mut self, session: &Session) -> Vec<Check> {
        let problem = session.directory.as_ref().and_then(|directory| directory.problem.as_ref());
        let damaged = problem.map(|problem| Check::of_problem(problem, Checked::Journal));
        let view = session.journal().and_then(|journal| journal.latest.as_ref()?.recovery.as_ref());
        let gone = view.filter(|view| {
            !view.is_outside && view.path.parent().is_some_and(|directory| !fs::list::may_exist(directory))
        });
        let gone = gone.map(|view| Check {
            status: Status::Missing,
            detail: Some("the session journal names it as the next baseline".into()),
            ..Check::new(&view.path, Checked::Baseline, view.sha256.map(Digest::File))
        });
        damaged.into_iter().chain(gone).collect()
    }
}

/// Every witness's digest for `file`. They should all be one.
fn recorded_for<'a>(row: &'a Response, file: &'a FileRef) -> impl Iterator<Item = FileDigest> + 'a {
    let named = |record: &'a Record| [&record.sent, &record.recovery, &record.baseline, &record.original];
    let claimed = row.claims.iter().flat_map(move |claim| named(&claim.record)).flatten();
    let pinned = row.files.iter().flat_map(|files| &files.contents.pinned).map(|(_, file)| file);
    claimed.chain(pinned).filter(|other| other.is_at(&file.path)).filter_map(|other| other.sha256)
}

/// Checks one response. For a full one, [`Checked::Recovery`] stands for what was sent too.
pub fn response(row: &Response) -> Vec<Check> {
    Verifier::new(&Cache::default()).response(row)
}

/// Checks every response and journal whose path passes `wanted`, on all cores.
pub(super) fn everything(model: &Model, cache: &Cache, wanted: &(dyn Fn(&Path) -> bool + Sync)) -> Vec<Check> {
    let is_wanted = |row: &&Arc<Response>| {
        let traced = row.trace.iter().map(|trace| &trace.location.path);
        row.capture().into_iter().chain(traced).chain(row.decision.iter().map(|it| &it.path)).any(|path| wanted(path))
    };
    let rows: Vec<_> = model.responses().filter(is_wanted).collect();
    let run = |rows: &[&Arc<Response>]| {
        let mut verifier = Verifier::new(cache);
        rows.iter().flat_map(|row| verifier.response(row)).collect::<Vec<_>>()
    };
    let mut checks: Vec<_> = rows.par_chunks(RUN).flat_map_iter(run).collect();
    let sessions =
        model.sessions.iter().filter(|session| session.directory.as_ref().is_some_and(|it| wanted(&it.path)));
    checks.extend(sessions.flat_map(|session| Verifier::new(cache).session(session)));
    checks
}
