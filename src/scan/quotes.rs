//! Fetches the words of a failure, for a person who asks about it. They never enter the facts, so nothing stores them.

use super::growing::Bookmark;
use crate::fs;
use crate::hosts::{Host, Interest, Parser, ToolOutput, Transcript, record_at};
use crate::json::{Document, Layout};
use crate::loopx::calls::{Failure, NEEDLES};
use crate::loopx::capture::PRIVATE_FILE_LIMIT;
use crate::model::{Location, Model};

/// A call stands fewer records than this before its output, since no host has as many open at once.
const CALL_DISTANCE: u64 = 2048;

/// What LoopX said at `location`: a saved decision, or a tool's output in one of the model's transcripts.
pub fn failure_at(location: &Location, model: &Model) -> Result<Failure, fs::Problem> {
    let mut transcripts = model.all_sessions().flat_map(|session| session.all_transcripts());
    let Some(transcript) = transcripts.find(|transcript| transcript.path == location.path) else {
        let bytes = fs::read(&location.path, fs::Links::Refuse, PRIVATE_FILE_LIMIT)?;
        return Ok(Failure::of_reply(Document::salvage(bytes, Layout::Single).root()));
    };
    let record = record_at(&location.pointer).ok_or(fs::Problem::Missing)?;
    let outputs = outputs_in(location, transcript.content.host, record)?;
    Ok(outputs.iter().map(Failure::of_output).find(|failure| failure.reason.is_some()).unwrap_or_default())
}

/// It begins a little earlier, since an output's command line is in an earlier record.
pub(super) fn outputs_in(location: &Location, host: Host, record: u64) -> Result<Vec<ToolOutput>, fs::Problem> {
    let (mut parser, mut content) = (Parser::new(host), Transcript::new(host));
    let interest = Interest::in_outputs_with(&NEEDLES);
    let mut found = None;
    let read = Bookmark::default().read_on(&location.path, |line| {
        if line.position.record + CALL_DISTANCE < record {
            return Ok(());
        }
        let outputs = parser.read(line, &interest, &mut content);
        if line.position.record < record {
            return Ok(());
        }
        found = Some(outputs);
        Err(fs::Problem::Missing)
    });
    found.ok_or_else(|| read.err().unwrap_or(fs::Problem::Missing))
}
