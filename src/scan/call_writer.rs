//! Finds LoopX's calls in a long transcript's outputs on a second thread, while the first reads on.
//! Each takes about half of the time.

use std::sync::mpsc::{self, SyncSender};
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
    worker: Option<Worker>,
}

/// It has the calls until it has been sent its last batch.
struct Worker {
    batches: SyncSender<Batch>,
    thread: JoinHandle<Calls>,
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
        let worker = self.worker.get_or_insert_with(|| Worker::start(std::mem::take(self.calls), self.home.clone()));
        // It fails only if the worker has panicked, which joining it passes on.
        let _ = worker.batches.send(std::mem::take(&mut self.waiting));
    }
}

impl Drop for CallWriter<'_> {
    fn drop(&mut self) {
        if let Some(Worker { batches, thread }) = self.worker.take() {
            drop(batches);
            *self.calls = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        add_all(self.calls, std::mem::take(&mut self.waiting), self.home);
    }
}

impl Worker {
    fn start(mut calls: Calls, home: Home) -> Self {
        let (batches, received) = mpsc::sync_channel(1);
        let thread = std::thread::spawn(move || {
            for batch in received {
                add_all(&mut calls, batch, &home);
            }
            calls
        });
        Self { batches, thread }
    }
}

fn add_all(calls: &mut Calls, batch: Batch, home: &Home) {
    for (output, caller) in batch {
        calls.add(&output, caller, home);
    }
}
