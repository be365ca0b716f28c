//! Structural differences between two values.
