//! Running the real `loopx`, with a time limit and without its usage report.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::fs::process::Group;
use crate::fs::write::is_program;
use crate::json::{Document, Node};
use crate::text;

/// A call takes about a second, and several on a loaded machine.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);

const OUTPUT_LIMIT: u64 = 64 << 20;
const POLL: Duration = Duration::from_millis(5);
const MESSAGE_CELLS: usize = 400;

#[derive(Clone, Debug)]
pub(super) struct Program {
    pub(super) path: PathBuf,
    pub(super) is_named: bool,
    pub(super) timeout: Duration,
}

struct Finished {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Program {
    /// A named program is taken even if it is not there: then it fails, which is not the same as having none.
    pub(super) fn find(named: Option<&Path>) -> Option<Self> {
        let path = match named {
            Some(name) if name.parent() == Some(Path::new("")) => on_path(name).unwrap_or_else(|| name.to_owned()),
            Some(path) => path.to_owned(),
            None => on_path(Path::new("loopx"))?,
        };
        Some(Self {
            path: std::path::absolute(&path).unwrap_or(path),
            is_named: named.is_some(),
            timeout: DEFAULT_TIMEOUT,
        })
    }

    /// The last word of `loopx --version`.
    pub(super) fn version(&self) -> Option<String> {
        let finished = self.run(Group::new().ok()?, Command::new(&self.path).arg("--version"), b"").ok()?;
        let line = text::decode(&finished.stdout).lines().next()?.to_owned();
        let word = line.split_whitespace().last().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
        finished.status.success().then(|| text::clip(word, 40).into_owned())
    }

    /// Runs a `machine-config` subcommand on `root`, or on a root that does not exist.
    pub(super) fn ask(&self, root: Option<&Path>, arguments: &[&str], input: &[u8]) -> Result<Document, String> {
        let group = Group::new().map_err(|error| format!("we could not prepare to run it: {error}"))?;
        let mut command = Command::new(&self.path);
        command.arg("--runtime-root").arg(root.unwrap_or(&group.scratch().join("root")));
        // Otherwise a broken registry in the current directory would crash the call.
        command.arg("--registry").arg(group.scratch().join("registry.json"));
        command.args(["--format", "json", "machine-config"]).args(arguments);
        let Finished { status, stdout, stderr } =
            self.run(group, &mut command, input).map_err(|error| error.to_string())?;

        let is_ok = |answer: &Document| answer.root().get("ok").and_then(Node::as_bool) == Some(true);
        let refusal = match Document::parse_python(stdout) {
            Ok(answer) if status.success() && is_ok(&answer) => return Ok(answer),
            Ok(answer) => answer.root().get("error").and_then(Node::string).map(String::from),
            Err(_) => None,
        };
        let stderr = text::decode(&stderr);
        // The last line, since that is where a Python traceback names its cause.
        let complaint = stderr.lines().map(str::trim).rfind(|line| !line.is_empty());
        Err(match refusal.as_deref().or(complaint) {
            Some(message) => text::clip(message.trim_end_matches('.'), MESSAGE_CELLS).into_owned(),
            None => format!("it gave no answer that we understand ({status})"),
        })
    }

    /// Talks through files, not pipes: LoopX leaves a Node process behind that could hold a pipe open.
    fn run(&self, mut group: Group, command: &mut Command, input: &[u8]) -> io::Result<Finished> {
        let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(input)?;
        stdin.rewind()?;
        command.env("LOOPX_USAGE_PING", "0").stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = group.spawn(command)?;
        let started = Instant::now();
        let cause = loop {
            if let Some(status) = child.try_wait()? {
                return Ok(Finished { status, stdout: contents(stdout)?, stderr: contents(stderr)? });
            } else if started.elapsed() >= self.timeout {
                break format!("it timed out after {} s", self.timeout.as_secs_f32());
            } else if stdout.metadata()?.len() + stderr.metadata()?.len() > OUTPUT_LIMIT {
                break format!("it printed more than {}", text::Size(OUTPUT_LIMIT).binary());
            }
            std::thread::sleep(POLL);
        };
        group.kill(child)?;
        Err(io::Error::other(cause))
    }
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Relative entries are passed over, so that looking at a directory never runs a program in it.
fn on_path(name: &Path) -> Option<PathBuf> {
    let directories = std::env::var_os("PATH")?;
    std::env::split_paths(&directories).map(|it| it.join(name)).find(|path| path.is_absolute() && is_program(path))
}
