//! LifeOS section manifests and system sources.
