//! `ctxscope watch`: the Live screen's events as lines. With its output discarded, it is a recorder.

use std::io::{self, Write};
use std::sync::mpsc;

use super::output::{Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::live::{Event, Notice, Purpose, Status, Watcher};
use crate::scan::Scanner;
use crate::text;
use crate::view::json::EventJson;

pub fn run(options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
    let scanner = Scanner::new(options.awaited_places()?, options.history().or_temporary());
    let (sender, notices) = mpsc::channel();
    // A reader that has stopped reading must not stop the recording, nor make old models pile up.
    let report = move |notice| {
        if !matches!(notice, Notice::Model(_)) {
            let _ = sender.send(notice);
        }
    };
    let _watcher = Watcher::start(|| scanner, Purpose::Record, options.poll, report);
    let mut known = Status::default();
    for notice in notices {
        match notice {
            Notice::Events(events) => events.iter().try_for_each(|event| print(event, text::clock, out))?,
            Notice::Status(status) => tell_changes(&std::mem::replace(&mut known, status), &known),
            Notice::Model(_) => {}
        }
        out.flush()?;
    }
    anyhow::bail!("the watcher stopped unexpectedly; run `ctxscope watch` again")
}

fn tell_changes(old: &Status, new: &Status) {
    new.notes().filter(|note| old.notes().all(|known| known != *note)).for_each(tell);
    if old.history_trouble.is_some() && new.history_trouble.is_none() {
        tell("the history is being kept again");
    }
}

pub(super) fn print(event: &Event, time: fn(jiff::Timestamp) -> String, out: &mut Output) -> io::Result<()> {
    if out.wants_json() {
        return out.json(&EventJson::of(event));
    }
    let tone = crate::view::verdict::tone_of_level(event.level);
    let gap = if event.subject.is_empty() { "" } else { "  " };
    out.line([
        Tone::Dim.of(time(event.at)),
        tone.of(format_args!("  {}  ", event.level.mark())),
        Tone::Accent.of(&event.subject),
        plain(gap),
        tone.of(&event.text),
    ])
}
