//! Where a value's bytes go.
