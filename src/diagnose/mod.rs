//! Rules from facts to causes and findings.
