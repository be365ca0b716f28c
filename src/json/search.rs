//! Search over decoded keys and values.
