//! Pasted commands, references and responses.
