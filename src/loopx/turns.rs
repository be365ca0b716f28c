//! What LoopX 2.1.1 records about goals and Turns.
