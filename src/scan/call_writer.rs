//! Finds LoopX's calls in a long transcript's outputs on a second thread, while the first reads on.
//! Each takes about half of the time.

use std::thread::JoinHandle;

use crate::home::Home;
use crate::hosts::{ToolOutput, Transcript};
use crate::loopx::calls::{Caller, Calls};

/// Outputs wait until they span this much of their transcript, so most transcripts start no thread.
const BATCH_BYTES: u64 = 1 << 20;

type Batch = Vec<(ToolOutput, Caller)>;

/// Like a buffered writer, it has added every output to its calls only once it is dropped.
pub(super) struct CallWriter<'a> {
    calls: &'a mut Calls,
    home: &'a Home,
    waiting: Batch,
    /// It has the calls while it runs.
    worker: Option<JoinHandle<Calls>>,
}

impl<'a> CallWriter<'a> {
    pub fn new(calls: &'a mut Calls, home: &'a Home) -> Self {
        Self { calls, home, waiting: Vec::new(), worker: None }
    }

    /// Takes in the latest output of `transcript`.
    pub fn add(&mut self, output: ToolOutput, transcript: &Transcript) {
        let offset = output.position.offset;
        self.waiting.push((output, transcript.into()));
        if offset - self.waiting[0].0.position.offset < BATCH_BYTES {
            return;
        }
        self.wait_for_worker();
        let (mut calls, batch, home) =
            (std::mem::take(self.calls), std::mem::take(&mut self.waiting), self.home.clone());
        self.worker = Some(std::thread::spawn(move || {
            add_all(&mut calls, batch, &home);
            calls
        }));
    }

    fn wait_for_worker(&mut self) {
        if let Some(worker) = self.worker.take() {
            *self.calls = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    }
}

impl Drop for CallWriter<'_> {
    fn drop(&mut self) {
        self.wait_for_worker();
        add_all(self.calls, std::mem::take(&mut self.waiting), self.home);
    }
}

fn add_all(calls: &mut Calls, batch: Batch, home: &Home) {
    for (output, caller) in batch {
        calls.add(&output, caller, home);
    }
}
