//! The machine's `context_delivery` preference.
