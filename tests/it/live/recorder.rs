//! A running `ctxscope watch --json`, shared with the conformance suite.
#![allow(dead_code, reason = "each suite uses a part")]

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::Value;

const PATIENCE: Duration = Duration::from_secs(60);

/// Longer than the watcher waits before it judges a response.
pub const QUIET: Duration = Duration::from_secs(3);

pub struct Recorder {
    child: Child,
    lines: Receiver<Value>,
    /// Every event read so far.
    pub events: Vec<Value>,
}

impl Recorder {
    /// Adds `watch --json` to `command`, and waits until that is ready.
    pub fn start(command: &mut Command) -> Self {
        let mut child =
            command.args(["watch", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), mpsc::channel());
        // A kill can cut the last line.
        let mut events = stdout.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
        std::thread::spawn(move || events.try_for_each(|event| sender.send(event)));
        let mut recorder = Self { child, lines, events: Vec::new() };
        recorder.next("ready");
        recorder
    }

    #[track_caller]
    pub fn next_where(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(event) = self.lines.recv_timeout(PATIENCE) else { panic!("no such event after {:#?}", self.events) };
            self.events.push(event.clone());
            if is_wanted(&event) {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        self.next_where(|event| event["event"] == kind)
    }

    /// Reads on until whatever was still unjudged has had its time.
    pub fn settle(&mut self) -> &mut Self {
        self.events.extend(std::iter::from_fn(|| self.lines.recv_timeout(QUIET).ok()));
        self
    }

    pub fn kinds(&self) -> Vec<&str> {
        self.events.iter().map(|event| event["event"].as_str().unwrap()).collect()
    }

    pub fn deliveries(&self) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(|event| event["event"] == "delivery")
    }

    pub fn process_id(&self) -> u32 {
        self.child.id()
    }

    /// Ends it with SIGKILL, reads the events that it had printed, and returns its messages.
    pub fn kill(&mut self) -> String {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.events.extend(self.lines.iter());
        let mut messages = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut messages).unwrap();
        messages
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
