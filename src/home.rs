//! The home directory being inspected: this user's own, or a copy of another.
