//! Times ctxscope beside its peers, in one run on the same seeded inputs, and prints a Markdown table.
//!
//! ```sh
//! cargo bench                # every case but the last below
//! cargo bench -- get live    # the cases whose names contain one of these words
//! cargo bench -- 50000       # a home of 50,000 captures, which takes 10 GB
//! ```
//!
//! `CTXSCOPE_BENCH_BINARY` names another build to time. `CTXSCOPE_BENCH_SHRINK=100` divides every size, to try
//! the cases quickly. Inputs are kept in `target/tmp/bench`; delete that to have them written again.
//! Peers are looked for on `PATH`. Memory and idle CPU are read from `/proc`, so those rows need Linux.

mod bench;
mod documents;
mod homes;
mod inputs;
mod live;
mod process;
mod stores;
mod table;
mod terminal;
mod threads;
mod transcripts;

use std::process::ExitCode;

use bench::{Bench, Unavailable};

type Case = fn(&Bench) -> anyhow::Result<()>;

/// Its home takes 10 GB of disk.
const ONLY_BY_NAME: &str = "50000";

const CASES: [(&str, Case); 24] = [
    ("viewer", documents::viewer),
    ("get", documents::get),
    ("read", documents::read),
    ("diff", documents::diff),
    ("shuffled", documents::shuffled),
    ("lines", documents::lines),
    ("usage", documents::usage),
    ("usage-codex", threads::usage_of_codex),
    ("usage-claude-code", threads::usage_of_claude_code),
    ("turns", threads::turns),
    ("window", threads::window),
    ("since", threads::since),
    ("document-keys", documents::keys),
    ("document-scaling", documents::scaling),
    ("sessions-screen", homes::first_frame),
    ("sessions-doctor", homes::listings),
    ("verify", homes::verify),
    ("grep", homes::grep),
    ("home-keys", homes::keys),
    ("home-scaling", homes::scaling),
    (ONLY_BY_NAME, homes::five_fleets),
    ("live", live::latency),
    ("idle", live::idle),
    ("store", stores::first_screen),
];

fn main() -> anyhow::Result<ExitCode> {
    // `cargo test --all-targets` runs this program too, and only `cargo bench` passes the flag.
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let is_wanted = |name: &str| match name {
        ONLY_BY_NAME => filters.iter().any(|filter| filter == name),
        _ => filters.is_empty() || filters.iter().any(|filter| name.contains(filter)),
    };
    let cases: Vec<_> = CASES.into_iter().filter(|(name, _)| is_wanted(name)).collect();
    anyhow::ensure!(!cases.is_empty(), "no such case; there are {}", CASES.map(|(name, _)| name).join(", "));

    let bench = Bench::new()?;
    let mut status = ExitCode::SUCCESS;
    table::heading();
    for (name, case) in cases {
        match case(&bench) {
            Ok(()) => {}
            Err(error) if error.is::<Unavailable>() => table::unmeasured(name, &format!("skipped: {error}")),
            Err(error) => {
                table::unmeasured(name, "**failed**");
                eprintln!("{name}: {error:#}");
                status = ExitCode::FAILURE;
            }
        }
    }
    Ok(status)
}
