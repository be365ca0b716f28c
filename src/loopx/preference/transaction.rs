//! Carrying out a plan under LoopX's lock, so that either program can roll back the other.

use std::path::Path;

use serde_json::json;

use super::configuration::{Configuration, Revision};
use super::error::Error;
use super::lock::StoreLock;
use super::plan::{Action, Plan};
use super::receipts::{self, BACKUP_SCHEMA, RECEIPT_SCHEMA, ROLLBACK_PREFIX, ROLLBACK_SCHEMA, TransactionId};
use super::spelling::{Record, now};
use super::store::{STORE_REF, Store};
use crate::fs::write::{self, Staged};

/// The steps of a write, in order. Each is announced as it begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    InspectBefore,
    Lock,
    Backup,
    Write,
    Readback,
    Receipt,
    InspectAfter,
}

impl Step {
    pub fn label(self) -> &'static str {
        match self {
            Self::InspectBefore => "Ask LoopX whether it works now",
            Self::Lock => "Take LoopX's lock and check the plan again",
            Self::Backup => "Back up the configuration",
            Self::Write => "Write the configuration",
            Self::Readback => "Read it back from disk",
            Self::Receipt => "Write the receipt",
            Self::InspectAfter => "Ask LoopX whether it still works",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Receipt {
    /// The id to roll back. Neither a rollback nor an unchanged plan has one.
    pub transaction: Option<TransactionId>,
    /// What was read back from disk.
    pub stored: Configuration,
    /// The receipt as LoopX prints it.
    pub record: Record,
}

impl Store {
    /// Carries out `plan` if the store is still as the plan found it. This asks no referee.
    pub fn execute(&self, plan: &Plan, announce: &mut dyn FnMut(Step)) -> Result<Receipt, Error> {
        match plan.action {
            Action::Blocked => return Err(Error::Blocked),
            // Any rewrite would cost every live session its baseline.
            Action::Unchanged => return self.still_as_planned(plan).map(|stored| unchanged(plan, stored)),
            _ => {}
        }
        announce(Step::Lock);
        let verb = if plan.undoes.is_some() { "rollback" } else { "configure" };
        let _lock = StoreLock::acquire(self, &format!("{verb}_machine_configuration"))?;
        let prior = self.still_as_planned(plan)?;

        let (transaction, reference, record) = match &plan.undoes {
            Some(undone) => {
                let id = format!("{ROLLBACK_PREFIX}{}", receipts::random_digits());
                (None, receipts::receipt_ref(&id), rollback_receipt(plan, undone, &id))
            }
            None => {
                announce(Step::Backup);
                let id = TransactionId::random();
                let path = self.root().join(id.backup_ref());
                stage(&path, &backup(&id, &prior))?.publish().map_err(Error::writing(&path))?;
                (Some(id.clone()), receipts::receipt_ref(&id), receipt(plan, &id)?)
            }
        };
        let stored = self.commit(&prior, &plan.desired, &self.root().join(reference), &record, announce)?;
        Ok(Receipt { transaction, stored, record })
    }

    fn still_as_planned(&self, plan: &Plan) -> Result<Configuration, Error> {
        let current = self.read()?;
        let is_same = match &plan.undoes {
            Some(id) => Plan::rollback(current.clone(), self.transaction(id)?)?.revision == plan.revision,
            None => current.revision() == plan.current.revision(),
        };
        if is_same { Ok(current) } else { Err(Error::Stale) }
    }

    fn commit(
        &self,
        prior: &Configuration,
        desired: &Configuration,
        receipt_path: &Path,
        receipt: &Record,
        announce: &mut dyn FnMut(Step),
    ) -> Result<Configuration, Error> {
        // Staged first, so that a full disk shows before the store is touched.
        let receipt = stage(receipt_path, receipt)?;
        announce(Step::Write);
        self.put(desired)?;
        announce(Step::Readback);
        let finished = self.read_back(desired.revision()).and_then(|stored| {
            announce(Step::Receipt);
            receipt.publish().map(|()| stored).map_err(Error::writing(receipt_path))
        });
        finished.map_err(|failure| match self.put(prior) {
            Ok(()) => Error::Write(format!("{failure}. The previous configuration was put back")),
            Err(second) => {
                Error::Write(format!("{failure}. The previous configuration could not be put back: {second}"))
            }
        })
    }

    fn put(&self, configuration: &Configuration) -> Result<(), Error> {
        let path = self.path();
        match configuration.bytes() {
            Some(bytes) => write::replace(&path, bytes),
            None => std::fs::remove_file(&path),
        }
        .map_err(Error::writing(&path))
    }

    fn read_back(&self, expected: Revision) -> Result<Configuration, Error> {
        let cause = match self.load() {
            Ok(stored) if stored.revision() == expected => return Ok(stored),
            Ok(stored) => format!("has revision {}, not {expected}", stored.revision()),
            Err(cause) => cause,
        };
        Err(Error::Write(format!("the readback failed: {}: {cause}", self.path().display())))
    }
}

fn stage(path: &Path, record: &Record) -> Result<Staged, Error> {
    let text = record.file_text()?;
    let directory = path.parent().map_or(Ok(()), write::private_directory);
    directory.and_then(|()| Staged::new(path, text.as_bytes())).map_err(Error::writing(path))
}

fn backup(id: &TransactionId, prior: &Configuration) -> Record {
    Record::of(json!({ "schema_version": BACKUP_SCHEMA, "transaction_id": id, "prior_revision": prior.revision() }))
        .with_node("prior_machine_configuration", prior.root())
}

fn receipt(plan: &Plan, id: &TransactionId) -> Result<Record, Error> {
    let record = plan.show_in(Record::of(json!({
        "ok": true,
        "schema_version": RECEIPT_SCHEMA,
        "status": "applied",
        "transaction_id": id,
        "transaction_ref": receipts::receipt_ref(id),
        "backup_ref": id.backup_ref(),
        "defaults_ref": STORE_REF,
        "plan_revision": plan.revision,
        "prior_revision": plan.current.revision(),
        "applied_revision": plan.desired.revision(),
        "applied_at": now(),
        "readback_verified": true,
        "rollback_available": true,
        "changed_namespaces": plan.changed_namespaces(),
    })));
    let digest = record.digest()?;
    Ok(record.with("receipt_revision", digest))
}

fn rollback_receipt(plan: &Plan, undone: &TransactionId, id: &str) -> Record {
    Record::of(json!({
        "ok": true,
        "schema_version": ROLLBACK_SCHEMA,
        "status": "rolled_back",
        "rollback_id": id,
        "rollback_ref": receipts::receipt_ref(id),
        "transaction_id": undone,
        "plan_revision": plan.revision,
        "restored_revision": plan.desired.revision(),
        "rolled_back_at": now(),
        "readback_verified": true,
    }))
}

fn unchanged(plan: &Plan, stored: Configuration) -> Receipt {
    let record = match plan.undoes {
        Some(_) => plan.record_as(ROLLBACK_SCHEMA, "unchanged").with("rollback_id", ()),
        None => (plan.record_as(RECEIPT_SCHEMA, "unchanged"))
            .with("transaction_id", ())
            .with("transaction_ref", ())
            .with("backup_ref", ())
            .with("rollback_available", false),
    };
    Receipt { transaction: None, stored, record: record.with("readback_verified", true) }
}
