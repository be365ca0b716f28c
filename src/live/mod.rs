//! File hints turned into settled events.
