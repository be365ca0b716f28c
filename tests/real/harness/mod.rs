//! A scratch home in which the real programs run, with nothing of the user's environment.
//!
//! ```ignore
//! let machine = Machine::new("gpt-5.5", RAISED_LIMIT);
//! let goal = machine.goal("notes", 3);
//! machine.heartbeat(&goal, Until::Spent);
//! assert_eq!(machine.ctxscope(&["usage"])["sessions"][0]["session_id"], machine.requests()[0].thread);
//! ```
#![allow(dead_code, reason = "each test uses a part")]

mod codex;
mod loopx;
mod model;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Ran, Sandbox, finish};
#[allow(unused_imports, reason = "each test uses a part")]
pub use loopx::{Goal, Until};
pub use model::{Model, Reply, Request, texts};

/// What LoopX asks operators to set, so that its packets arrive whole.
pub const RAISED_LIMIT: &str = "tool_output_token_limit = 20000";

pub struct Machine {
    /// The home directory.
    pub sandbox: Sandbox,
    pub model: Model,
    model_name: String,
}

impl Machine {
    /// `settings` is TOML for the user's `config.toml`.
    pub fn new(model_name: &str, settings: &str) -> Self {
        let machine = Self { sandbox: Sandbox::new(), model: Model::start(), model_name: model_name.to_owned() };
        std::fs::create_dir(machine.sandbox.path("tmp")).unwrap();
        machine.configure(settings);
        machine
    }

    /// Every request that the model has answered, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.model.requests()
    }

    /// What a ctxscope command prints with `--json`.
    #[track_caller]
    pub fn ctxscope(&self, arguments: &[&str]) -> Value {
        self.sandbox.run(["--json", "--no-history"].iter().chain(arguments)).json()
    }

    /// `program`, to be run in the folder `directory` of the home.
    pub fn command(&self, program: &str, directory: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.sandbox.environment()).env("PATH", search_path());
        command.env("TMPDIR", self.sandbox.path("tmp")).env("LOOPX_USAGE_PING", "0");
        command.current_dir(self.sandbox.path(directory)).stdin(Stdio::null());
        command
    }

    /// Runs a shell script in the home. It must succeed.
    #[track_caller]
    pub fn shell(&self, script: &str) {
        succeed(self.command("sh", "").args(["-ec", script]));
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.stop_loopx_runtime();
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> Ran {
    let ran = finish(command);
    assert_eq!(ran.code, 0, "{command:?}\n{}\n{}", ran.stdout, ran.stderr);
    ran
}

fn search_path() -> OsString {
    let installed = |variable: &str, programs: &str| -> PathBuf {
        let directory =
            std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run .ci/test-real"));
        std::path::absolute(directory).unwrap().join(programs)
    };
    let (loopx, codex) = (installed("CTXSCOPE_PEER", "bin"), installed("CTXSCOPE_CODEX", "node_modules/.bin"));
    std::env::join_paths([loopx, codex, "/usr/bin".into(), "/bin".into()]).unwrap()
}
