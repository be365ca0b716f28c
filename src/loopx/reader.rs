//! LoopX's capture reader.
