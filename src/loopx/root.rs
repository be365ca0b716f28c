//! Finding the runtime root.
