//! Running a program, and what the kernel says about it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ctxscope::text::Size;

use crate::bench::Unavailable;

#[derive(Clone, Debug)]
pub struct Program {
    pub words: Vec<OsString>,
    pub home: PathBuf,
    may_answer_no: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub wall: Duration,
    pub cpu: Duration,
}

impl Program {
    pub fn new(path: &Path, home: &Path) -> Self {
        Self { words: vec![path.into()], home: home.to_owned(), may_answer_no: false }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// Takes exit code 1 as an answer, as it is for `diff` and `doctor`.
    pub fn may_answer_no(self) -> Self {
        Self { may_answer_no: true, ..self }
    }

    /// The whole environment. Its `PATH` has no `loopx` for the UI to consult.
    pub fn environment(&self) -> [(&'static str, &OsStr); 4] {
        let fixed = OsStr::new;
        [
            ("HOME", self.home.as_os_str()),
            ("PATH", fixed("/usr/bin:/bin")),
            ("TERM", fixed("xterm-256color")),
            ("LANG", fixed("C.UTF-8")),
        ]
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).env_clear().envs(self.environment()).stdin(Stdio::null());
        command
    }

    /// Runs to the end. Output goes to a pipe, since some programs do less for `/dev/null`.
    pub fn output(&self) -> Result<Vec<u8>> {
        let output = self.command().output()?;
        let is_answer = output.status.success() || (self.may_answer_no && output.status.code() == Some(1));
        ensure!(is_answer, "{:?}: {}: {}", self.words, output.status, String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    pub fn time(&self) -> Result<Duration> {
        let began = Instant::now();
        self.output()?;
        Ok(began.elapsed())
    }

    /// The wall time of a run, and the CPU time of all its threads and children.
    pub fn cost(&self) -> Result<Cost> {
        let before = children_cpu_time()?;
        Ok(Cost { wall: self.time()?, cpu: children_cpu_time()? - before })
    }

    /// The same, as if it had never run: with a home of its own that is then thrown away.
    pub fn first_cost(&self) -> Result<Cost> {
        let home = tempfile::tempdir_in(&self.home)?;
        Self { home: home.path().to_owned(), ..self.clone() }.cost()
    }

    /// Fails unless the output holds `text`, so that a fast wrong answer is never timed.
    pub fn printing(self, text: &str) -> Result<Self> {
        ensure!(String::from_utf8_lossy(&self.output()?).contains(text), "{:?} did not print {text}", self.words);
        Ok(self)
    }

    /// The high-water mark of memory, looked at every millisecond until the program ends.
    pub fn peak_memory(&self) -> Result<Size> {
        let mut child = self.command().stdout(Stdio::null()).spawn()?;
        let mut peak = peak_memory(child.id());
        while child.try_wait()?.is_none() {
            peak = peak_memory(child.id()).or(peak);
            std::thread::sleep(Duration::from_millis(1));
        }
        peak
    }
}

fn proc_directory(process: u32) -> Result<PathBuf> {
    ensure!(cfg!(target_os = "linux"), Unavailable("this needs Linux's /proc".to_owned()));
    Ok(PathBuf::from(format!("/proc/{process}")))
}

/// The CPU time of the children that have been waited for, which Linux counts in hundredths of a second.
fn children_cpu_time() -> Result<Duration> {
    let status = std::fs::read_to_string(proc_directory(std::process::id())?.join("stat"))?;
    let (_, after_name) = status.rsplit_once(") ").context("no name in /proc's stat")?;
    let ticks: Result<u64, _> = after_name.split(' ').skip(13).take(2).map(str::parse::<u64>).sum();
    Ok(Duration::from_millis(ticks? * 10))
}

/// The most memory that has been resident.
pub fn peak_memory(process: u32) -> Result<Size> {
    let status = std::fs::read_to_string(proc_directory(process)?.join("status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(Size(kibibytes.context("the program has ended")?.trim().parse::<u64>()? << 10))
}

/// The bytes read so far, from files and from anything else.
pub fn bytes_read(process: u32) -> Result<u64> {
    let counters = std::fs::read_to_string(proc_directory(process)?.join("io"))?;
    Ok(counters.lines().find_map(|line| line.strip_prefix("rchar: ")).context("no count of bytes read")?.parse()?)
}

/// The CPU time of the threads that are alive.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let threads = std::fs::read_dir(proc_directory(process)?.join("task"))?.flatten();
    let nanoseconds = threads.filter_map(|thread| {
        std::fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<u64>().ok()
    });
    Ok(Duration::from_nanos(nanoseconds.sum()))
}
