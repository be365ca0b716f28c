//! Sessions and deliveries, joined from every witness.
