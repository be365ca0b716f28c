//! Running the real Codex: a turn of `codex exec`, or a question to its app server.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Machine, Reply, Request, succeed};

/// Whatever would reach for the network, or outlive the test.
const FEATURES_OFF: [&str; 7] = [
    "apps",
    "plugins",
    "remote_plugin",
    "daemon_auto_start",
    "daemon_updates",
    "shell_snapshot",
    "enable_request_compression",
];

impl Machine {
    /// Writes the user's `config.toml`: `settings`, and what ties Codex to the scripted model.
    pub fn configure(&self, settings: &str) {
        let (name, url) = (self.model_name.as_str(), self.model.url.as_str());
        let mut config = toml::toml! {
            model = name
            model_provider = "mock"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            allow_login_shell = false
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false

            [model_providers.mock]
            name = "mock"
            base_url = url
            wire_api = "responses"
            request_max_retries = 0
            stream_max_retries = 0
        };
        config.extend(settings.parse::<toml::Table>().unwrap());
        let features = config.entry("features").or_insert_with(|| toml::Table::new().into());
        features.as_table_mut().unwrap().extend(FEATURES_OFF.map(|name| (name.to_owned(), false.into())));
        self.sandbox.write(".codex/config.toml", config.to_string());
    }

    /// One Codex turn in the folder `directory`, which continues `thread` or begins one. Returns the thread's id.
    pub fn turn(
        &self,
        directory: &str,
        thread: Option<&str>,
        prompt: &str,
        script: impl FnMut(&Request) -> Reply + Send + 'static,
    ) -> String {
        self.model.follow(script);
        let mut command = self.command("codex", directory);
        command.args(["exec", "--skip-git-repo-check"]);
        if let Some(thread) = thread {
            command.args(["resume", thread]);
        }
        succeed(command.arg(prompt));
        self.requests().pop().unwrap().thread
    }

    /// What `hooks/list` says for a thread in the folder `directory`: its `hooks`, `warnings` and `errors`.
    pub fn listed_hooks(&self, directory: &str) -> Value {
        let mut command = self.command("codex", "");
        command.arg("app-server").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let messages = [
            json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "ctxscope-test", "version": "0"}}}),
            json!({"method": "initialized"}),
            json!({"id": 2, "method": "hooks/list", "params": {"cwds": [self.sandbox.path(directory)]}}),
        ];
        for message in messages {
            writeln!(input, "{message}").unwrap();
        }
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let mut answers = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let answer = answers.find(|answer| answer["id"] == 2).expect("the app server ended without an answer");
        drop(input);
        server.wait().unwrap();
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"]["data"][0].clone()
    }
}
