//! What ctxscope remembers after LoopX has forgotten it.
