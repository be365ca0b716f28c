//! The tool calls that have no output yet. Their lines are kept as they are, since few will be wanted.

use std::collections::VecDeque;
use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem;

use super::call;
use super::record::payload;
use crate::hosts::output::OnDemand;
use crate::hosts::{Execution, Interest, ToolCall};
use crate::json::Document;
use crate::lines::LINE_LIMIT;

/// Calls that never get an output are forgotten past this many, or past half of [`LINE_LIMIT`] bytes.
const CALL_LIMIT: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct OpenCalls(VecDeque<OpenCall>);

#[derive(Clone, Debug, Default)]
pub struct OpenCall {
    id: String,
    at: Timestamp,
    line: Vec<u8>,
    executions: Vec<Vec<u8>>,
}

impl OpenCalls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn open(&mut self, id: String, at: Timestamp, line: &[u8]) {
        while !self.is_empty() && (self.0.len() >= CALL_LIMIT || !self.has_room_for(line)) {
            self.0.pop_front();
        }
        self.0.push_back(OpenCall { id, at, line: line.to_vec(), executions: Vec::new() });
    }

    /// Keeps the record of a command that ran, if it may be wanted.
    ///
    /// A direct call's execution bears the call's id. A program's belongs to the latest call.
    pub fn keep_execution(&mut self, line: &[u8], interest: &Interest) {
        if self.is_empty() || !self.has_room_for(line) || !(interest.has_all_items || interest.is_in(line)) {
            return;
        }
        let start = &line[..line.len().min(512)];
        let is_named = |call: &OpenCall| memmem::find(start, format!("\"{}\"", call.id).as_bytes()).is_some();
        let latest = self.0.len() - 1;
        let owner = self.0.iter().take(latest).position(is_named).unwrap_or(latest);
        self.0[owner].executions.push(line.to_vec());
    }

    /// If the call's record is lost, an empty one stands in.
    pub fn close(&mut self, id: &[u8]) -> OpenCall {
        let found = self.0.iter().rposition(|call| call.id.as_bytes() == id);
        found.and_then(|at| self.0.remove(at)).unwrap_or_default()
    }

    fn has_room_for(&self, line: &[u8]) -> bool {
        let held = self.0.iter().flat_map(|call| call.executions.iter().chain([&call.line]));
        held.map(Vec::len).sum::<usize>() + line.len() <= LINE_LIMIT / 2
    }
}

impl OpenCall {
    pub fn is_of_interest(&self, interest: &Interest) -> bool {
        !self.executions.is_empty() || interest.is_in(&self.line)
    }

    pub fn parse(self) -> (Option<ToolCall>, OnDemand<Vec<Execution>>) {
        let Self { at, line, executions, .. } = self;
        let call = Document::parse(line).ok().map(|record| call::tool_call(at, payload(&record)));
        (call, LazyLock::new(Box::new(|| executions.into_iter().filter_map(call::execution).collect())))
    }
}
