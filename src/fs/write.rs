//! Locks, private directories and atomic writes.
