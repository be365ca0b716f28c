//! References from one place in a capture to another.
