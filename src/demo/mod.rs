//! A sample home and its simulated agent.

pub mod sources;
