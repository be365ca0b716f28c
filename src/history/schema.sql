CREATE TABLE roots (id INTEGER PRIMARY KEY, identity BLOB NOT NULL UNIQUE) STRICT;

CREATE TABLE events (
    root INTEGER NOT NULL REFERENCES roots,
    identity BLOB NOT NULL,
    at_ns INTEGER NOT NULL,
    kind TEXT NOT NULL,
    level TEXT NOT NULL,
    session_id TEXT,
    session_key TEXT,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    response_id TEXT,
    journal TEXT,
    UNIQUE (root, identity)
) STRICT;
CREATE INDEX events_by_time ON events (root, at_ns);

CREATE TABLE responses (
    root INTEGER NOT NULL REFERENCES roots,
    capture TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    at_ns INTEGER NOT NULL,
    written_ns INTEGER NOT NULL,
    goal_id TEXT,
    agent_id TEXT,
    turn_id TEXT,
    is_refusal INTEGER NOT NULL,
    error_code TEXT,
    files_mode TEXT,
    is_bare INTEGER NOT NULL,
    view_file TEXT,
    view_bytes INTEGER,
    measured_sha256 TEXT,
    session_key TEXT,
    session_id TEXT,
    mode TEXT,
    basis TEXT,
    ancestry INTEGER,
    is_unbound INTEGER NOT NULL,
    stateless_reason TEXT,
    decision_sha256 TEXT,
    decision_hash TEXT,
    sent_path TEXT, sent_sha256 TEXT, sent_bytes INTEGER,
    recovery_path TEXT, recovery_sha256 TEXT, recovery_bytes INTEGER,
    baseline_path TEXT, baseline_sha256 TEXT, baseline_bytes INTEGER,
    original_path TEXT, original_sha256 TEXT, original_bytes INTEGER,
    context_digest TEXT,
    bound_surface TEXT,
    bound_goal_id TEXT,
    bound_agent_id TEXT,
    bound_session_id TEXT,
    context_epoch TEXT,
    continuity_generation TEXT,
    capture_id TEXT,
    UNIQUE (root, capture)
) STRICT;
CREATE INDEX responses_by_time ON responses (root, at_ns, capture, checksum);
