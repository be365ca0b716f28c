//! Capture directories.
