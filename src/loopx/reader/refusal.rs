//! Why a read was refused, and how that is said within the output budget.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::ViewError;
use super::page::PAGE_SCHEMA;
use crate::json::MissKind;

/// The kinds of refusal, in the order in which they are checked. LoopX tells them apart only in prose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    BadListDepth,
    StraySelectionDigest,
    SourceConflict,
    JsonRequired,
    OutsideHome,
    ReferenceSymlink,
    ReferenceNotPrivate,
    ReferenceInvalid,
    BadBudget,
    SourceRequired,
    BadWindow,
    Unreadable,
    CaptureSymlink,
    NotRegular,
    TooLarge,
    DigestMismatch,
    NotJson,
    NotObject,
    PinnedConflict,
    InitialReadConflict,
    SelectionDigestRequired,
    /// A view that only LoopX can build.
    Unsupported,
    InvalidPointer,
    InvalidIndex,
    MissingPointer,
    Unencodable,
    SelectionDigestMismatch,
    BadOffset,
    BudgetTooSmall,
}

#[derive(Clone, Debug)]
pub(super) struct Refusal {
    pub class: Class,
    pub reason: String,
    /// Which `--select`, and which of its tokens, from 1.
    argument: Option<usize>,
    token: Option<usize>,
    pub recovery_command: Option<String>,
}

impl Class {
    pub(super) fn because(self, reason: impl ToString) -> Refusal {
        Refusal { class: self, reason: reason.to_string(), argument: None, token: None, recovery_command: None }
    }

    /// Refuses unless `condition` holds.
    pub(super) fn unless(self, condition: bool, reason: &str) -> Result<(), Refusal> {
        if condition { Ok(()) } else { Err(self.because(reason)) }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::InvalidIndex | Self::MissingPointer => "Run recovery_command to list what is there.",
            Self::SelectionDigestMismatch => "Run recovery_command to start this view again.",
            Self::DigestMismatch => "Give the same command to `ctxscope open` to learn whose digest it is.",
            Self::Unsupported => "Use --select or --list, or give the command to `ctxscope open`.",
            Self::TooLarge | Self::NotJson | Self::NotObject | Self::Unencodable => {
                "Look at the file with `ctxscope FILE` or `ctxscope get`."
            }
            Self::Unreadable | Self::NotRegular | Self::CaptureSymlink | Self::ReferenceSymlink | Self::OutsideHome => {
                "Name the saved file itself; `ctxscope sessions` lists the captures that remain."
            }
            Self::ReferenceNotPrivate | Self::ReferenceInvalid => "Name the capture with its path and digest instead.",
            _ => "Correct the flags; `ctxscope read --help` lists them.",
        }
    }

    fn diagnostic_code(self) -> Option<&'static str> {
        match self {
            Self::InvalidPointer => Some("context_selection_invalid_pointer"),
            Self::InvalidIndex => Some("context_selection_invalid_index"),
            Self::MissingPointer => Some("context_selection_missing_pointer"),
            _ => None,
        }
    }
}

impl From<&ViewError> for Refusal {
    fn from(error: &ViewError) -> Self {
        let (class, argument, token) = match error {
            ViewError::InvalidPointer { argument, .. } => (Class::InvalidPointer, Some(*argument), None),
            ViewError::Miss { argument, token, miss } => {
                let is_index = matches!(miss.kind, MissKind::NoItem { .. });
                (if is_index { Class::InvalidIndex } else { Class::MissingPointer }, Some(*argument), Some(*token))
            }
            ViewError::Unencodable(_) => (Class::Unencodable, None, None),
            ViewError::TooLarge => (Class::TooLarge, None, None),
        };
        Self { argument, token, ..class.because(error) }
    }
}

impl Refusal {
    /// One line of JSON. Members are shed from the end until it fits `budget`, down to nothing at all.
    pub fn line(&self, budget: Option<usize>) -> String {
        let mut members = self.members();
        let mut shed_order = ["recovery", "token", "argument", "reason"].into_iter();
        loop {
            let line = format!("{}\n", Value::Object(members.clone()));
            if budget.is_none_or(|budget| line.len() <= budget) {
                return line;
            }
            let Some(key) = shed_order.next().map(str::to_owned).or_else(|| members.keys().next_back().cloned()) else {
                return String::new();
            };
            members.shift_remove(&key);
        }
    }

    fn members(&self) -> Map<String, Value> {
        let is_about_flags = matches!(self.class, Class::BadListDepth | Class::StraySelectionDigest);
        let code = self.class.diagnostic_code();
        let members = [
            ("ok", json!(false)),
            ("schema_version", json!((!is_about_flags).then_some(PAGE_SCHEMA))),
            ("error", json!(self.class)),
            ("reason", json!(self.reason)),
            ("recovery", json!((!is_about_flags).then(|| self.class.advice()))),
            ("error_kind", json!(code.map(|_| "request_rejected"))),
            ("diagnostic_code", json!(code)),
            ("argument", json!(self.argument)),
            ("token", json!(self.token)),
            ("recovery_command", json!(self.recovery_command)),
        ];
        members.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
