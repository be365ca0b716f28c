//! Reports: the files in which Gestalt keeps what did not fit into a reply.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Coverage, Root, entries};
use crate::digest::FileDigest;
use crate::fs::{self, Links, Problem, Stamp};
use crate::json::{Document, Node};

const REPORT_LIMIT: u64 = 16 << 20;
pub(super) const FOLDERS: [&str; 2] = ["sessions/responses", "sessions/efficiency"];

/// A file named like a report. Nothing in it has been read.
#[derive(Clone, Debug, Serialize)]
pub struct ReportFile {
    /// `report-` and the SHA-256 of its bytes.
    #[serde(rename = "report")]
    pub id: String,
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: PathBuf,
    /// The session whose id hashes to the name of its folder, if that session is still stored.
    pub session_id: Option<String>,
    pub modified_at: Option<Timestamp>,
    /// Set for a folder of reports that cannot be listed.
    #[serde(skip)]
    unlisted: Option<Problem>,
}

/// The check that a report fails. The server gives one error for all of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProblemKind {
    #[error("is missing")]
    Missing,
    #[error("is in another session's folder, and a session can read only its own")]
    OtherSession,
    #[error("has a symbolic link in its path, at {}", .0.display())]
    Symlink(PathBuf),
    #[error("has the digest {}…, not the one in its name: it was altered or cut", .0.short())]
    DigestMismatch(FileDigest),
    #[error("is not UTF-8")]
    NotText,
    #[error("{0}")]
    File(Problem),
}

/// A report whose bytes have the digest in its name.
#[derive(Clone, Debug)]
pub struct Report {
    pub sha256: FileDigest,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Audit,
    Overflow,
    Query,
    Efficiency,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Summary {
    pub kind: Kind,
    pub bytes: usize,
    /// An audit and an overflow with the same one are one call.
    pub operation_id: Option<String>,
    /// The first command that was submitted, or the first query.
    pub subject: Option<String>,
    pub execution: Option<Execution>,
    pub failures: Option<Failures>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    /// `None`: not observed.
    pub exit_code: Option<i64>,
    #[serde(default)]
    pub timed_out: bool,
    pub status: Option<String>,
    pub completeness: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Failures {
    /// `None` is unknown, not zero: only recognised test output has a total.
    pub total: Option<u64>,
    pub known: u64,
    pub coverage: Coverage,
    pub first: Option<String>,
}

impl Root {
    /// Oldest first. A folder that cannot be listed is among them, as a report that cannot be read.
    pub fn reports(&self) -> Vec<ReportFile> {
        let (mut reports, mut folders) = (Vec::new(), Vec::new());
        if self.problem.is_none() {
            for folder in FOLDERS {
                folders.extend(list(&self.path.join(folder), &mut reports));
            }
        }
        if folders.is_empty() {
            return reports;
        }
        let ids = self.stores.iter().flat_map(|store| store.sessions()).flatten().map(|session| session.session_id);
        let sessions: HashMap<_, _> = ids.map(|id| (FileDigest::of(&id).hex(), id)).collect();
        for (name, folder) in folders.iter().filter(|(_, path)| !path.is_file()) {
            let files = list(folder, &mut reports).into_iter().filter_map(|(_, path)| ReportFile::at(path));
            reports.extend(files.map(|file| ReportFile { session_id: sessions.get(name).cloned(), ..file }));
        }
        reports.sort_by_key(|report| report.modified_at);
        reports
    }
}

/// The entries of `folder`. If it cannot be listed, it is added to `reports`.
fn list(folder: &Path, reports: &mut Vec<ReportFile>) -> Vec<(String, PathBuf)> {
    entries(folder).unwrap_or_else(|problem| {
        let (id, path) = (folder.file_name().unwrap_or_default().display().to_string(), folder.to_owned());
        reports.push(ReportFile { id, path, session_id: None, modified_at: None, unlisted: Some(problem) });
        Vec::new()
    })
}

impl ReportFile {
    /// `None` unless `path` is named like a report.
    pub fn at(path: PathBuf) -> Option<Self> {
        let id = path.file_name()?.to_str()?.strip_suffix(".json").filter(|id| id.starts_with("report-"))?.to_owned();
        let modified_at = Stamp::at(&path).map(|it| it.modified());
        Some(Self { id, path, session_id: None, modified_at, unlisted: None })
    }

    /// Enough of the id to tell reports apart.
    pub fn short_id(&self) -> &str {
        self.id.get(.."report-".len() + 8).unwrap_or(&self.id)
    }

    /// The digest that its name promises.
    pub fn digest(&self) -> Option<FileDigest> {
        self.id.strip_prefix("report-")?.parse().ok()
    }

    pub fn is_in_session(&self, session_id: &str) -> bool {
        self.path.parent().is_some_and(|folder| folder.ends_with(FileDigest::of(session_id).hex()))
    }

    /// Makes the checks that the server makes before each page, but for the host's deny rules.
    pub fn read(&self) -> Result<Report, ProblemKind> {
        if let Some(problem) = &self.unlisted {
            return Err(ProblemKind::File(problem.clone()));
        }
        // The file, its session's folder, the folder of its kind, and `sessions`.
        if let Some(link) = self.path.ancestors().take(4).find(|path| path.is_symlink()) {
            return Err(ProblemKind::Symlink(link.file_name().map_or(link, Path::new).to_owned()));
        }
        let bytes = fs::read(&self.path, Links::Refuse, REPORT_LIMIT).map_err(|problem| match problem {
            Problem::Missing => ProblemKind::Missing,
            other => ProblemKind::File(other),
        })?;
        let sha256 = FileDigest::of(&*bytes);
        if Some(sha256) != self.digest() {
            return Err(ProblemKind::DigestMismatch(sha256));
        }
        Ok(Report { sha256, text: String::from_utf8(bytes.to_vec()).map_err(|_| ProblemKind::NotText)? })
    }
}

impl ProblemKind {
    pub fn code(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::OtherSession => "other_session",
            Self::Symlink(_) => "symlink",
            Self::DigestMismatch(_) => "digest_mismatch",
            Self::File(Problem::TooLarge { .. }) => "too_large",
            Self::File(Problem::NotRegular(_)) => "not_regular",
            Self::NotText | Self::File(_) => "unreadable",
        }
    }
}

impl Report {
    pub fn summary(&self) -> Summary {
        let unknown = Summary { bytes: self.text.len(), ..Summary::default() };
        let Ok(document) = Document::parse(&*self.text) else { return unknown };
        let root = document.root();
        let marks = [
            ("content", Kind::Overflow),
            ("operationId", Kind::Audit),
            ("queries", Kind::Query),
            ("providerTokens", Kind::Efficiency),
        ];
        let evidence = root.get("capturedEvidence").unwrap_or(root);
        Summary {
            kind: marks.into_iter().find(|(key, _)| root.get(key).is_some()).map_or(Kind::Unknown, |(_, kind)| kind),
            operation_id: evidence.get("operationId").and_then(Node::string).map(String::from),
            subject: of_first(evidence, "sources", "submitted").or_else(|| of_first(evidence, "queries", "query")),
            execution: evidence.get("execution").and_then(|node| node.deserialize().ok()),
            failures: evidence.get("failures").and_then(Failures::read),
            ..unknown
        }
    }
}

fn of_first(node: Node<'_>, list: &str, key: &str) -> Option<String> {
    Some(node.get(list)?.items().next()?.get(key)?.string()?.into_owned())
}

impl Failures {
    fn read(node: Node<'_>) -> Option<Self> {
        Some(Self {
            total: node.get("totalFailures").and_then(Node::as_u64),
            known: node.get("knownFailures")?.as_u64()?,
            coverage: node.get("coverage").and_then(|node| node.deserialize().ok()).unwrap_or_default(),
            first: of_first(node, "failures", "id"),
        })
    }
}

impl Summary {
    /// `exit 1`, `timed out`, or nothing where nothing was run.
    pub fn exit(&self) -> String {
        match &self.execution {
            None => String::new(),
            Some(Execution { timed_out: true, .. }) => "timed out".into(),
            Some(Execution { exit_code: Some(code), .. }) => format!("exit {code}"),
            Some(_) => "exit not observed".into(),
        }
    }

    /// Whether its command failed or was cut short.
    pub fn shows_failure(&self) -> bool {
        self.execution.as_ref().is_some_and(|it| it.timed_out || it.exit_code.is_some_and(|code| code != 0))
            || self.failures.as_ref().is_some_and(|failures| failures.known > 0)
    }

    /// `3 (complete)`, `at least 1 (partial)` or `unknown`.
    pub fn failure_count(&self) -> String {
        match &self.failures {
            None => String::new(),
            Some(Failures { total: Some(total), coverage, .. }) => format!("{total} ({coverage})"),
            Some(Failures { known: 0, .. }) => "unknown".into(),
            Some(Failures { known, coverage, .. }) => format!("at least {known} ({coverage})"),
        }
    }

    /// Its facts for people, each with its name.
    pub fn fields(&self) -> Vec<(&'static str, String)> {
        let execution = self.execution.as_ref().map(|it| {
            let [status, output] = [&it.status, &it.completeness].map(|word| word.as_deref().unwrap_or("unknown"));
            format!("{}, {status}; captured output {output}", self.exit())
        });
        let fields = [
            ("kind", Some(format!("{}, {} bytes", self.kind, crate::text::grouped(self.bytes as u64)))),
            ("ran", self.subject.as_deref().map(|subject| crate::text::clip(subject, 200).into_owned())),
            ("execution", execution),
            ("failures", self.failures.as_ref().map(|_| self.failure_count())),
            ("first", self.failures.as_ref().and_then(|failures| failures.first.clone())),
            ("operation", self.operation_id.clone()),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
