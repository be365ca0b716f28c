//! Past changes to the store, whoever made them, rebuilt from receipts and backups.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::configuration::{Configuration, NAMESPACE, Revision, Saved};
use super::error::Error;
use super::plan::Action;
use super::receipts::{ROLLBACK_PREFIX, ROLLBACK_SCHEMA, ReceiptFile, TransactionId, receipt_ref};
use super::store::{BACKUPS_REF, RECEIPTS_REF, Store};
use crate::fs::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Applied,
    /// This entry is a rollback.
    RolledBack,
    /// A backup alone: the write failed or was cut short, and may or may not have changed the store.
    NoReceipt,
    Damaged,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub status: Status,
    /// For a rollback, the transaction that it undid.
    pub transaction_id: Option<TransactionId>,
    pub rollback_id: Option<String>,
    /// The recorded time, else that of the file.
    pub at: Timestamp,
    pub prior_revision: Option<Revision>,
    pub applied_revision: Option<Revision>,
    pub changed_namespaces: Vec<String>,
    #[serde(serialize_with = "value_only")]
    pub before: Option<Saved>,
    #[serde(serialize_with = "value_only")]
    pub after: Option<Saved>,
    /// What rolling it back would do now.
    pub rollback: Option<Action>,
    pub problem: Option<String>,
    /// The receipt, or the backup if there is none.
    #[serde(serialize_with = "crate::home::lossy")]
    pub path: PathBuf,
}

fn value_only<S: Serializer>(saved: &Option<Saved>, serializer: S) -> Result<S::Ok, S::Error> {
    saved.as_ref().and_then(Saved::value).serialize(serializer)
}

impl Store {
    /// Every change, oldest first. A damaged file costs its own entry only.
    pub fn history(&self) -> Result<Vec<Entry>, Error> {
        let current = self.load().ok().as_ref().map(Configuration::revision);
        let receipts: BTreeSet<_> = self.ids_in(RECEIPTS_REF)?.into_iter().collect();
        let backups = self.ids_in(BACKUPS_REF)?;
        let unfinished = backups.iter().filter(|id| !receipts.contains(*id)).filter_map(|id| id.parse().ok());
        let mut entries: Vec<_> = unfinished.map(|id| self.unfinished(id, current)).collect();
        for id in &receipts {
            let mut entry = self.blank_entry(&receipt_ref(id));
            let filled = match id.parse() {
                Ok(id) => self.fill_applied(&mut entry, id, current),
                Err(_) if id.starts_with(ROLLBACK_PREFIX) => self.fill_rollback(&mut entry, id),
                Err(_) => continue,
            };
            entries.push(Entry { problem: filled.err(), ..entry });
        }
        entries.sort_by_key(|entry| entry.at);
        Ok(entries)
    }

    fn blank_entry(&self, reference: &str) -> Entry {
        let path = self.root().join(reference);
        Entry {
            status: Status::Damaged,
            transaction_id: None,
            rollback_id: None,
            at: Stamp::at(&path).map(|it| it.modified()).unwrap_or_default(),
            prior_revision: None,
            applied_revision: None,
            changed_namespaces: Vec::new(),
            before: None,
            after: None,
            rollback: None,
            problem: None,
            path,
        }
    }

    fn unfinished(&self, id: TransactionId, current: Option<Revision>) -> Entry {
        let backup = self.backup(&id);
        let problem = match &backup {
            Ok(prior) if Some(prior.revision()) == current => {
                "the write did not finish; the configuration is as it was"
            }
            Ok(_) => "the write did not finish, and may have changed the configuration; LoopX cannot roll it back",
            Err(cause) => cause,
        };
        Entry {
            status: Status::NoReceipt,
            problem: Some(problem.to_owned()),
            prior_revision: backup.as_ref().ok().map(Configuration::revision),
            before: backup.as_ref().ok().map(Configuration::saved),
            transaction_id: Some(id.clone()),
            ..self.blank_entry(&id.backup_ref())
        }
    }

    fn fill_applied(&self, entry: &mut Entry, id: TransactionId, current: Option<Revision>) -> Result<(), String> {
        entry.transaction_id = Some(id.clone());
        let receipt = ReceiptFile::read(self, "receipt", &receipt_ref(&id))?;
        entry.at = receipt.parsed("applied_at").unwrap_or(entry.at);
        entry.applied_revision = Some(receipt.as_receipt_of(&id)?);
        entry.status = Status::Applied;
        entry.prior_revision = receipt.parsed("prior_revision").ok();
        let changed = receipt.get("changed_namespaces").and_then(|names| names.deserialize().ok());
        entry.changed_namespaces = changed.unwrap_or_default();
        let shown = receipt.get("machine_configuration").and(receipt.configuration("machine_configuration").ok());
        entry.after = shown.as_ref().map(Configuration::saved);

        let transaction = self.checked_transaction(&receipt, &id)?;
        entry.before = Some(transaction.prior.saved());
        entry.rollback = current.map(|now| Action::of_rollback(transaction.prior.revision(), transaction.applied, now));
        Ok(())
    }

    fn fill_rollback(&self, entry: &mut Entry, id: &str) -> Result<(), String> {
        entry.rollback_id = Some(id.to_owned());
        let receipt = ReceiptFile::read(self, "receipt", &receipt_ref(id))?;
        receipt.expect("schema_version", ROLLBACK_SCHEMA)?;
        entry.at = receipt.parsed("rolled_back_at").unwrap_or(entry.at);
        // A rollback receipt holds no values, so they are those of the undone change, reversed.
        let mut undone = entry.clone();
        let _ = self.fill_applied(&mut undone, receipt.parsed("transaction_id")?, None);
        *entry = Entry {
            status: Status::RolledBack,
            at: entry.at,
            prior_revision: undone.applied_revision,
            applied_revision: Some(receipt.parsed("restored_revision")?),
            before: undone.after,
            after: undone.before,
            ..undone
        };
        Ok(())
    }
}

impl Entry {
    /// The change in a few words: `nothing saved → on (v0)`, or the other namespaces it touched.
    pub fn summary(&self) -> String {
        let word = |saved: &Option<Saved>| saved.as_ref().map_or("unknown".into(), Saved::to_string);
        let (ours, others): (Vec<_>, Vec<_>) =
            self.changed_namespaces.iter().map(String::as_str).partition(|name| *name == NAMESPACE);
        let own = format!("{} → {}", word(&self.before), word(&self.after));
        match (ours.is_empty(), others.is_empty()) {
            (_, true) => own,
            (true, false) => others.join(", "),
            (false, false) => format!("{own}; {}", others.join(", ")),
        }
    }

    /// Whether it can be rolled back now, and if not, why.
    pub fn standing(&self) -> String {
        match (&self.problem, self.rollback, self.status) {
            (Some(problem), ..) => problem.clone(),
            (_, _, Status::RolledBack) => "undid that change".into(),
            (_, Some(Action::Unchanged), _) => "nothing left to undo".into(),
            (_, Some(Action::Blocked), _) => "superseded".into(),
            (_, Some(_), _) => "can be rolled back".into(),
            (_, None, _) => "the configuration is unreadable".into(),
        }
    }
}

impl Status {
    pub fn label(self) -> &'static str {
        match self {
            Self::Applied => "applied",
            Self::RolledBack => "rollback",
            Self::NoReceipt => "no receipt",
            Self::Damaged => "damaged",
        }
    }
}
