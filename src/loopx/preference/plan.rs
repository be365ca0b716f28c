//! Plans: what a write would do, under the digest that LoopX would give it.

use serde::Serialize;
use serde_json::json;

use super::configuration::{Configuration, Revision};
use super::error::Error;
use super::receipts::{Transaction, TransactionId};
use super::spelling::Record;
use super::store::STORE_REF;
use super::value::Generation;
use crate::digest::ValueDigest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Action {
    Unchanged,
    Create,
    Update,
    Delete,
    Restore,
    /// A rollback that would lose a later change.
    Blocked,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub current: Configuration,
    pub desired: Configuration,
    pub action: Action,
    pub revision: ValueDigest,
    /// The transaction that a rollback undoes.
    pub undoes: Option<TransactionId>,
    /// The fields that `revision` covers.
    identity: serde_json::Value,
    /// `desired` as LoopX prints it.
    shown: Configuration,
}

impl Action {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Blocked)
    }

    /// What rolling back a transaction from `prior` to `applied` does to a store at `current`.
    pub(super) fn of_rollback(prior: Revision, applied: Revision, current: Revision) -> Self {
        match prior {
            _ if current == prior => Self::Unchanged,
            _ if current != applied => Self::Blocked,
            Revision::Absent => Self::Delete,
            Revision::Of(_) => Self::Restore,
        }
    }
}

impl Plan {
    pub fn update(current: Configuration, desired: Configuration) -> Result<Self, Error> {
        let action = match (current.revision(), desired.revision()) {
            (from, to) if from == to => Action::Unchanged,
            (Revision::Absent, _) => Action::Create,
            (_, Revision::Absent) => Action::Delete,
            _ => Action::Update,
        };
        let identity = json!({
            "current_revision": current.revision(),
            "desired_revision": desired.revision(),
            "defaults_ref": STORE_REF,
            "action": action,
            "changed_namespaces": current.changed_namespaces(&desired),
        });
        let revision = Record::of(&identity).digest()?;
        Ok(Self { shown: desired.clone(), current, desired, action, revision, undoes: None, identity })
    }

    pub fn rollback(current: Configuration, transaction: Transaction) -> Result<Self, Error> {
        let Transaction { id, prior: desired, applied } = transaction;
        let action = Action::of_rollback(desired.revision(), applied, current.revision());
        let identity = json!({
            "transaction_id": id,
            "current_revision": current.revision(),
            "applied_revision": applied,
            "target_revision": desired.revision(),
            "action": action,
        });
        let revision = Record::of(&identity).digest()?;
        Ok(Self { shown: desired.clone(), current, desired, action, revision, undoes: Some(id), identity })
    }

    /// Prints the new value as `generation` would. What is stored and hashed stays the same.
    pub fn shown_by(mut self, generation: Generation) -> Result<Self, Error> {
        if let Some(value) = self.desired.saved().value() {
            self.shown = self.desired.with_entry(&json!(generation.show(value)).to_string())?;
        }
        Ok(self)
    }

    pub fn changed_namespaces(&self) -> Vec<String> {
        self.current.changed_namespaces(&self.desired)
    }

    /// Adds the desired configuration to `record`, as plans and receipts carry it.
    pub(super) fn show_in(&self, record: Record) -> Record {
        record.with_node("machine_configuration", self.shown.root())
    }

    /// The plan as LoopX prints it.
    pub fn record(&self) -> Record {
        let kind = if self.undoes.is_some() { "rollback" } else { "update" };
        self.record_as(&format!("machine_configuration_{kind}_plan_v0"), "preview")
    }

    pub(super) fn record_as(&self, schema: &str, status: &str) -> Record {
        let head = Record::of(json!({ "ok": true, "schema_version": schema, "status": status }));
        let record = head
            .with_all(&self.identity)
            .with("plan_revision", self.revision)
            .with("writes_required", u8::from(self.action.writes()));
        if self.undoes.is_none() {
            return self.show_in(record);
        }
        let reason = match self.action {
            Action::Unchanged => "already_rolled_back",
            Action::Blocked => "current_revision_changed",
            _ => "exact_applied_revision_matches",
        };
        record.with("reason", reason).with("rollback_allowed", self.action != Action::Blocked)
    }
}
