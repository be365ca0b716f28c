//! context-mode's stores.
