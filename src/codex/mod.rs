//! Codex's transcripts and hook settings.
