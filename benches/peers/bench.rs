//! What every case shares: the programs, the sizes, and how samples are taken.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Program;

const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 41;
/// More rounds than the fewest are taken only for this long.
const SAMPLING_TIME: Duration = Duration::from_secs(2);

/// Something that a case needs and this machine lacks.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

pub struct Bench {
    binary: PathBuf,
    shrink: u64,
    /// Where the inputs are kept between runs.
    pub cache: PathBuf,
    /// The home of every program, so that none sees the user's settings or history.
    scratch: TempDir,
}

impl Bench {
    pub fn new() -> Result<Self> {
        let binary = std::env::var_os("CTXSCOPE_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_ctxscope").into());
        let shrink = std::env::var("CTXSCOPE_BENCH_SHRINK").map_or(Ok(1), |text| text.parse());
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench");
        std::fs::create_dir_all(&cache)?;
        Ok(Self {
            binary: Path::new(&binary).canonicalize().with_context(|| binary.display().to_string())?,
            shrink: shrink.context("CTXSCOPE_BENCH_SHRINK must be a whole number")?.max(1),
            scratch: tempfile::tempdir_in(&cache)?,
            cache: cache.canonicalize()?,
        })
    }

    /// `size`, or less on a trial run.
    pub fn sized(&self, size: u64) -> u64 {
        size.div_ceil(self.shrink)
    }

    pub fn ours(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Program {
        Program::new(&self.binary, self.scratch.path()).args(arguments)
    }

    pub fn peer(&self, name: &str) -> Result<Program> {
        let directories = std::env::var_os("PATH").unwrap_or_default();
        let found = std::env::split_paths(&directories).map(|directory| directory.join(name)).find(|it| it.is_file());
        let path = found.ok_or_else(|| Unavailable(format!("{name} is not on PATH")))?;
        Ok(Program::new(&path, self.scratch.path()))
    }

    /// The input called `name`, written first unless an earlier run finished it.
    pub fn cached(&self, name: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (path, finished) = (self.cache.join(name), self.cache.join(format!("{name}.finished")));
        if !(finished.exists() && path.exists()) {
            eprintln!("writing {}", path.display());
            if path.is_dir() {
                std::fs::remove_dir_all(&path)?;
            }
            write(&path)?;
            std::fs::write(finished, "")?;
        }
        Ok(path)
    }
}

/// Samples of two contenders, which take turns after a round that warms the caches.
pub fn take_turns<C, T>(contenders: [C; 2], mut sample: impl FnMut(&C) -> Result<T>) -> Result<[Vec<T>; 2]> {
    contenders.iter().try_for_each(|contender| sample(contender).map(drop))?;
    let (began, mut samples) = (Instant::now(), [Vec::new(), Vec::new()]);
    while samples[0].len() < FEWEST_ROUNDS || (samples[0].len() < MOST_ROUNDS && began.elapsed() < SAMPLING_TIME) {
        for (contender, samples) in contenders.iter().zip(&mut samples) {
            samples.push(sample(contender)?);
        }
    }
    Ok(samples)
}

/// The median of one figure, for each contender.
pub fn medians<T, F: Ord + Copy>(samples: &[Vec<T>; 2], figure: impl Fn(&T) -> F) -> [F; 2] {
    samples.each_ref().map(|samples| percentile(samples.iter().map(&figure).collect(), 50))
}

/// The median wall times of two commands.
pub fn race(commands: [Program; 2]) -> Result<[Duration; 2]> {
    Ok(medians(&take_turns(commands, Program::time)?, |time| *time))
}

/// By nearest rank. There must be a sample.
pub fn percentile<T: Ord + Copy>(mut samples: Vec<T>, percent: usize) -> T {
    samples.sort();
    samples[(samples.len() * percent).div_ceil(100) - 1]
}
