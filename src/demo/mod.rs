//! A sample home and its simulated agent.
