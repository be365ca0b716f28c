//! The delta codec.
