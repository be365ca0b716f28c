//! Receipts and backups: their names, and the checks they must pass before a rollback trusts them.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::Serialize;

use super::configuration::{Configuration, Revision};
use super::error::Error;
use super::spelling::{Record, file_text};
use super::store::{BACKUPS_REF, RECEIPTS_REF, RECORD_LIMIT, STORE_REF, Store};
use crate::fs::{self, Links, Problem};
use crate::json::{Kind, Node};

pub(super) const RECEIPT_SCHEMA: &str = "machine_configuration_transaction_v0";
pub(super) const ROLLBACK_SCHEMA: &str = "machine_configuration_rollback_receipt_v0";
pub(super) const BACKUP_SCHEMA: &str = "machine_configuration_backup_v0";
pub(super) const ROLLBACK_PREFIX: &str = "machine_configuration_rollback_";
const PREFIX: &str = "machine_configuration_";

/// `machine_configuration_` and 24 hex digits, so always safe as a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TransactionId(String);

/// An applied change whose receipt and backup hold.
#[derive(Clone, Debug)]
pub struct Transaction {
    pub id: TransactionId,
    pub prior: Configuration,
    pub applied: Revision,
}

pub(super) fn random_digits() -> String {
    format!("{:024x}", fastrand::u128(..1 << 96))
}

/// The path of a receipt, from the root.
pub(super) fn receipt_ref(id: impl fmt::Display) -> String {
    format!("{RECEIPTS_REF}/{id}.json")
}

impl TransactionId {
    pub(super) fn random() -> Self {
        Self(format!("{PREFIX}{}", random_digits()))
    }

    pub(super) fn backup_ref(&self) -> String {
        format!("{BACKUPS_REF}/{self}.json")
    }

    pub fn digits(&self) -> &str {
        &self.0[PREFIX.len()..]
    }

    /// Enough to name it in `pref rollback`.
    pub fn short(&self) -> &str {
        &self.digits()[..8]
    }
}

impl FromStr for TransactionId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hex = |digits: &str| digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'));
        match text.strip_prefix(PREFIX) {
            Some(digits) if digits.len() == 24 && is_hex(digits) => Ok(Self(text.to_owned())),
            _ if text.starts_with(ROLLBACK_PREFIX) => Err("a rollback cannot itself be rolled back"),
            _ => Err("no transaction has that id"),
        }
    }
}

impl fmt::Display for TransactionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A receipt or backup as read from disk. Errors are clauses such as `its backup is missing`.
pub(super) struct ReceiptFile {
    name: &'static str,
    /// LoopX reads these files by the same rules as the store.
    content: Configuration,
}

impl ReceiptFile {
    pub(super) fn read(store: &Store, name: &'static str, reference: &str) -> Result<Self, String> {
        let content = match fs::read(&store.root().join(reference), Links::Refuse, RECORD_LIMIT) {
            Err(Problem::Missing) => return Err(format!("its {name} is missing")),
            bytes => bytes.map_err(|problem| problem.to_string()).and_then(Configuration::parse),
        };
        content.map(|content| Self { name, content }).map_err(|cause| format!("its {name} is unreadable: {cause}"))
    }

    pub(super) fn get(&self, key: &str) -> Option<Node<'_>> {
        self.content.root()?.get(key)
    }

    pub(super) fn parsed<T: FromStr>(&self, key: &str) -> Result<T, String> {
        self.get(key).and_then(|value| value.string()?.parse().ok()).ok_or_else(|| self.wrong(key))
    }

    pub(super) fn expect(&self, key: &str, expected: impl fmt::Display) -> Result<(), String> {
        if self.parsed::<String>(key)? == expected.to_string() { Ok(()) } else { Err(self.wrong(key)) }
    }

    /// The configuration that the member `key` holds. Null stands for no file.
    pub(super) fn configuration(&self, key: &str) -> Result<Configuration, String> {
        match self.get(key).filter(|value| value.kind() != Kind::Null) {
            None => Ok(Configuration::default()),
            Some(value) => Configuration::parse(file_text(value)).map_err(|_| self.wrong(key)),
        }
    }

    fn wrong(&self, key: &str) -> String {
        format!("its {} has the wrong `{key}`", self.name)
    }

    /// Checks that this is the untouched receipt of `id`, and gives the revision it applied.
    pub(super) fn as_receipt_of(&self, id: &TransactionId) -> Result<Revision, String> {
        self.expect("schema_version", RECEIPT_SCHEMA)?;
        self.expect("transaction_id", id)?;
        self.expect("status", "applied")?;
        self.expect("transaction_ref", receipt_ref(id))?;
        self.expect("backup_ref", id.backup_ref())?;
        self.expect("defaults_ref", STORE_REF)?;
        let covered = Record::without(self.content.root(), "receipt_revision");
        let digest = covered.digest().map_err(|error| error.to_string())?;
        self.expect("receipt_revision", digest).map_err(|_| "its receipt was edited after it was written")?;
        self.parsed("applied_revision")
    }
}

impl Store {
    /// What the store held before `id`, according to its backup.
    pub(super) fn backup(&self, id: &TransactionId) -> Result<Configuration, String> {
        let backup = ReceiptFile::read(self, "backup", &id.backup_ref())?;
        backup.expect("schema_version", BACKUP_SCHEMA)?;
        backup.expect("transaction_id", id)?;
        let prior = backup.configuration("prior_machine_configuration")?;
        backup.expect("prior_revision", prior.revision()).map_err(|_| "its backup was edited after it was written")?;
        Ok(prior)
    }

    pub(super) fn checked_transaction(&self, receipt: &ReceiptFile, id: &TransactionId) -> Result<Transaction, String> {
        let applied = receipt.as_receipt_of(id)?;
        let prior = self.backup(id)?;
        receipt.expect("prior_revision", prior.revision()).map_err(|_| "its receipt and backup disagree")?;
        Ok(Transaction { id: id.clone(), prior, applied })
    }

    pub fn transaction(&self, id: &TransactionId) -> Result<Transaction, Error> {
        let checked = ReceiptFile::read(self, "receipt", &receipt_ref(id))
            .and_then(|receipt| self.checked_transaction(&receipt, id));
        checked.map_err(|cause| Error::BadTransaction { id: id.to_string(), cause })
    }

    /// The transaction that `text` names: by its whole id, or by its first four digits or more.
    pub fn find_transaction(&self, text: &str) -> Result<TransactionId, Error> {
        let cause = match text.parse() {
            Ok(id) => return Ok(id),
            Err(cause) => cause,
        };
        let ids = self.ids_in(RECEIPTS_REF)?.into_iter().chain(self.ids_in(BACKUPS_REF)?).unique();
        let mut matches = (ids.filter_map(|id| id.parse::<TransactionId>().ok()))
            .filter(|id| text.len() >= 4 && id.digits().starts_with(text));
        let cause = match (matches.next(), matches.next()) {
            (Some(id), None) => return Ok(id),
            (Some(_), Some(_)) => "several ids start with those digits",
            (None, _) => cause,
        };
        Err(Error::BadTransaction { id: text.to_owned(), cause: cause.to_owned() })
    }

    /// The ids that name files in a directory of the root. Temporary files have none.
    pub(super) fn ids_in(&self, reference: &str) -> Result<Vec<String>, Error> {
        let path = self.root().join(reference);
        let entries = fs::list::entries(&path).map_err(|cause| Error::UnreadableHistory { path, cause })?;
        let stems =
            entries.iter().filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()));
        Ok(stems.filter(|stem| stem.starts_with(PREFIX)).collect())
    }
}
