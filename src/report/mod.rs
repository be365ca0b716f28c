//! What is safe to share: the redacted report and metrics.
