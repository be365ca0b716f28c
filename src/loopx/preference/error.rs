//! Why a change did not happen.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::spelling::Record;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Error {
    /// The write might stop LoopX, or cannot be made here.
    #[error("{0}")]
    Refused(String),
    #[error(
        "no loopx was found to check this write. LoopX 2.1.1 has no such preference, and stops every agent if one is \
         saved. Name the loopx that your agents run with --loopx PATH"
    )]
    #[strum(serialize = "no_loopx")]
    NoReferee,
    #[error(
        "the plan is stale: the configuration is not as it was when the plan was made. Nothing was written; \
         preview again"
    )]
    #[strum(serialize = "stale_plan")]
    Stale,
    #[error(
        "the rollback is blocked by a newer revision of the configuration. Roll back the later changes first, or set \
         the value you want"
    )]
    Blocked,
    #[error(
        "lock acquisition timed out: {} is held by {holder}. Nothing was written. Try again when that process is \
         done, and do not delete the lock file",
        .path.display()
    )]
    #[strum(serialize = "lock_timeout")]
    LockHeld { path: PathBuf, holder: String },
    /// LoopX stopped working after the write.
    #[error("{failure}, though it worked before the write. {recovery}")]
    Undone { failure: String, recovery: String },
    #[error("{}: {cause}. It is never overwritten: repair it by hand, or move it away", .path.display())]
    UnreadableStore { path: PathBuf, cause: String },
    #[error("cannot list past changes in {}: {cause}", .path.display())]
    #[strum(serialize = "unreadable_store")]
    UnreadableHistory { path: PathBuf, cause: crate::fs::Problem },
    #[error("cannot roll back {id}: {cause}. `ctxscope pref history` lists the transactions")]
    BadTransaction { id: String, cause: String },
    #[error("{0}")]
    #[strum(serialize = "write_failed")]
    Write(String),
}

impl Error {
    pub(super) fn unwritable(cause: impl Display) -> Self {
        Self::Write(format!("the new configuration cannot be spelled as JSON: {cause}"))
    }

    pub(super) fn writing(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Write(format!("cannot write {}: {cause}", path.display()))
    }

    /// The message, to stand on its own.
    pub fn sentence(&self) -> String {
        let mut message = format!("{self}.");
        if let Some(first) = message.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        message
    }

    /// Whether the answer is no, as opposed to the input being unusable.
    pub fn is_refusal(&self) -> bool {
        !matches!(
            self,
            Self::UnreadableStore { .. }
                | Self::UnreadableHistory { .. }
                | Self::BadTransaction { .. }
                | Self::Write(_)
        )
    }

    /// LoopX's error object, with a `code` to tell the causes apart.
    pub fn record(&self) -> Record {
        Record::of(serde_json::json!({
            "ok": false,
            "schema_version": "machine_configuration_error_v0",
            "status": "invalid_request",
            "error": self.to_string(),
            "code": <&str>::from(self),
        }))
    }
}
