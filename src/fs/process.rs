//! Child processes that do not outlive us, job control, and this process's limits.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Resource, Signal, WaitOptions};

/// Waits for the end of its input, which comes when we die, however we die. Then it tidies up.
const WATCHDOG: &str = r#"trap '' TERM HUP; read -r _; kill -TERM 0; command -p rm -rf -- "$1"; kill -KILL 0"#;
/// A process that is stuck in the kernel must not hold us too.
const COLLECTING_LIMIT: Duration = Duration::from_secs(1);

/// A process group for one call of another program, with a scratch directory.
///
/// If we quit or are killed meanwhile, the group is ended and the directory removed. A process that has moved to a
/// session of its own is spared, as LoopX's shared runtime must be.
pub struct Group {
    watchdog: Child,
    scratch: PathBuf,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let scratch = std::env::temp_dir().join(format!("ctxscope-{:016x}", fastrand::u64(..)));
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "sh"]).arg(&scratch).env_clear().process_group(0);
        let mut watchdog = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        // Only now, so that there is no moment at which our death would leave it behind.
        if let Err(error) = std::fs::DirBuilder::new().mode(0o700).create(&scratch) {
            watchdog.kill()?;
            watchdog.wait()?;
            return Err(error);
        }
        Ok(Self { watchdog, scratch })
    }

    pub fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id().as_raw_nonzero().get()).spawn()
    }

    /// Kills `child` and everything else in the group, and sees them gone.
    pub fn kill(&mut self, mut child: Child) -> io::Result<()> {
        // The orphans come to us, since a container's first process may never collect them.
        #[cfg(target_os = "linux")]
        let _ = process::set_child_subreaper(Some(process::getpid()));
        process::kill_process_group(self.id(), Signal::KILL)?;
        // In case it has left the group.
        child.kill()?;
        child.wait()?;
        self.watchdog.wait()?;
        let started = Instant::now();
        while let Ok(ended) = process::waitpgid(self.id(), WaitOptions::NOHANG)
            && started.elapsed() < COLLECTING_LIMIT
        {
            if ended.is_none() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        Ok(())
    }

    fn id(&self) -> Pid {
        Pid::from_child(&self.watchdog)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.scratch);
        // Waiting would close its input, so it must be dead first. It may be already.
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
    }
}

/// Stops this process until it is continued.
pub fn stop() -> io::Result<()> {
    signal_hook::low_level::emulate_default_handler(signal_hook::consts::SIGTSTP)
}

/// glibc gives freed memory back to the kernel at once, until it has seen a larger block freed. A scan frees a
/// buffer for each file, and would spend a tenth of its time having those pages cleared again.
pub fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(2 << 20)));
}

/// Stops our whole job until it is continued. A shell takes the terminal back only once a wrapper script,
/// or the rest of a pipeline, has stopped too.
pub fn stop_job() -> io::Result<()> {
    Ok(process::kill_current_process_group(Signal::STOP)?)
}

/// False if no shell could continue us after a stop, as under `ssh -t HOST ctxscope`.
pub fn has_job_control() -> bool {
    process::getsid(None).is_ok_and(|session| session != process::getpgrp())
}

/// As far as macOS lets a process go. If it refuses, the old limit serves.
pub fn raise_open_file_limit() {
    const OPEN_MAX: u64 = 10_240;
    let mut limit = process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < OPEN_MAX) {
        limit.current = Some(limit.maximum.unwrap_or(OPEN_MAX).min(OPEN_MAX));
        let _ = process::setrlimit(Resource::Nofile, limit);
    }
}

/// Whether a process with this id runs, whoever owns it. One that has ended and waits for its parent does not.
pub fn is_alive(id: u64) -> bool {
    let Some(pid) = i32::try_from(id).ok().and_then(rustix::process::Pid::from_raw) else { return false };
    let has_ended = std::fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|it| it.contains("\nState:\tZ"));
    !has_ended && rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
}
