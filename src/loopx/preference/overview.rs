//! The store at one moment, and what is wrong with it.

use super::configuration::{Configuration, NAMESPACE, Revision, Saved};
use super::effect::Support;
use super::referee::Installed;
use super::store::Store;

#[derive(Clone, Debug)]
pub struct Overview {
    /// `None` if the store cannot be read.
    pub configuration: Option<Configuration>,
    pub saved: Saved,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Alarm {
    pub message: String,
    pub is_cured_by_removal: bool,
}

/// Where there is no root, nothing is saved.
impl Default for Overview {
    fn default() -> Self {
        Self::from(Configuration::default())
    }
}

impl From<Configuration> for Overview {
    fn from(configuration: Configuration) -> Self {
        Self { saved: configuration.saved(), configuration: Some(configuration) }
    }
}

impl Overview {
    pub fn of(store: &Store) -> Self {
        store.load().map_or_else(|cause| Self { configuration: None, saved: Saved::Unreadable(cause) }, Self::from)
    }

    pub fn revision(&self) -> Option<Revision> {
        self.configuration.as_ref().map(Configuration::revision)
    }

    /// `None` also where there is no file yet, which LoopX calls the revision `absent`.
    pub fn stored_revision(&self) -> Option<Revision> {
        self.revision().filter(|revision| *revision != Revision::Absent)
    }

    /// The worst fault of the store, in the eyes of the `installed` LoopX if one answered.
    pub fn alarm(&self, installed: Option<&Installed>) -> Option<Alarm> {
        let alarm = |message, is_cured_by_removal| Some(Alarm { message, is_cured_by_removal });
        let stored = self.configuration.clone().unwrap_or_default();
        let unknown = installed
            .map(|installed| installed.unknown_namespaces(stored.namespaces().into_keys()))
            .unwrap_or_default();
        if let Some(problem) = stored.problem() {
            return alarm(format!("The configuration is unsupported: {problem}."), false);
        }
        match (&self.saved, installed) {
            (Saved::Unreadable(cause), _) => alarm(
                format!("The configuration cannot be read: {cause}. It is never overwritten: repair it by hand."),
                false,
            ),
            (_, Some(installed)) if !unknown.is_empty() => alarm(
                format!("Agents are stopped: {installed} does not know `{}`.", unknown.join("`, `")),
                unknown.iter().any(|name| name == NAMESPACE),
            ),
            (Saved::Invalid(cause), _) => alarm(format!("No LoopX that we know takes the saved value: {cause}."), true),
            (&Saved::Value(value), Some(installed @ Installed { support: Support::Known(generation), .. }))
                if !generation.takes(value) =>
            {
                alarm(format!("{installed} does not take the saved value, so its calls fail."), true)
            }
            _ => None,
        }
    }
}
