//! `pref show` and `pref history`.

use serde_json::json;

use super::print_record;
use crate::cli::output::{Cell, Tone, plain, tell};
use crate::cli::{Answer, Output};
use crate::loopx::preference::{
    Editor, Effect, Entry, Overview, Probe, Record, Referee, Store, Support, TransactionId,
};
use crate::loopx::root::Places;
use crate::text;

pub fn show(places: &Places, referee: &Referee, out: &mut Output) -> anyhow::Result<Answer> {
    let probe = referee.probe();
    let editor = Editor::new(places, referee.clone());
    let overview = editor.as_ref().map(|editor| Overview::of(&editor.store)).unwrap_or_default();
    let alarm = overview.alarm(probe.installed());
    let effective = overview.saved.effective(probe.support());
    let path = editor.as_ref().ok().map(|editor| editor.store.path().display().to_string());
    let read_only = editor.map_or_else(|no_root| Some(no_root.to_string()), |editor| editor.read_only);
    let answer = overview.revision().is_some().into();

    if out.wants_json() {
        let record = Record::default()
            .with("revision", overview.revision())
            .with_node("value", overview.configuration.as_ref().and_then(|stored| stored.entry()))
            .with("effective", effective)
            .with("state", overview.saved.state())
            .with("problem", alarm.map(|alarm| alarm.message))
            .with("path", path)
            .with("read_only", read_only)
            .with("loopx", probe_json(probe));
        print_record(&record, out)?;
        return Ok(answer);
    }

    let facts = [
        ("saved", Some(Tone::Heading.of(&overview.saved))),
        ("revision", overview.stored_revision().map(plain)),
        ("file", path.map(plain)),
        ("read-only", read_only.map(|reason| Tone::Warning.of(reason))),
        ("loopx", Some(plain(probe))),
        ("switches", switches(probe.support()).map(plain)),
    ];
    out.facts(facts.into_iter().filter_map(|(label, value)| Some((label, value?))))?;
    out.line([])?;
    let rows = effective.iter().map(|row| vec![plain(row.caller.label()), plain(row), Tone::Dim.of(row.source)]);
    out.table(&["guard call", "gets", "decided by"], rows)?;
    out.line([Tone::Dim.of(Effect::LEGEND)])?;
    out.line([])?;
    if effective.iter().any(|row| row.possible.len() > 1) {
        out.line([Tone::Dim.of(Effect::BY_VERSION)])?;
    }
    out.line([match alarm {
        Some(alarm) if alarm.is_cured_by_removal => {
            Tone::Bad.of(format_args!("✗ {} `ctxscope pref remove` takes the entry out.", alarm.message))
        }
        Some(alarm) => Tone::Bad.of(format_args!("✗ {}", alarm.message)),
        None => Tone::Dim.of("This is what is saved. `ctxscope sessions` shows what agents really got."),
    }])?;
    Ok(answer)
}

fn switches(support: Support) -> Option<String> {
    match support {
        Support::Known(generation) => Some(generation.switches().join(", ")),
        Support::Lacking => Some("none: this LoopX does not know the preference, so setting it is refused".into()),
        Support::Unknown => None,
    }
}

fn probe_json(probe: &Probe) -> serde_json::Value {
    match probe {
        Probe::NotFound => json!({ "status": "not_found" }),
        Probe::NotAsked => json!({ "status": "not_asked" }),
        Probe::Failed { program, error } => {
            json!({ "status": "failed", "program": program.to_string_lossy(), "error": error })
        }
        Probe::Answered(installed) => json!({
            "status": "answered",
            "program": installed.program.as_ref().map(|path| path.to_string_lossy()),
            "version": installed.version,
            "switches": match installed.support {
                Support::Known(generation) => Some(generation.switches()),
                Support::Lacking => Some(&[][..]),
                Support::Unknown => None,
            },
        }),
    }
}

pub fn history(places: &Places, out: &mut Output) -> anyhow::Result<Answer> {
    let store = places.root().map(Store::of);
    let entries = store.as_ref().map(Store::history).transpose()?.unwrap_or_default();
    if out.wants_json() {
        out.json(&json!({ "transactions": entries }))?;
    } else if !entries.is_empty() {
        out.table(&["when", "id", "what", "change", "now"], entries.iter().map(row))?;
    } else if let Some(store) = store {
        tell(format_args!("no change is recorded in {}. `ctxscope pref set on` previews one", store.root().display()));
    } else {
        tell("no LoopX runtime root was found. Name one with --runtime-root");
    }
    Ok(Answer::Yes)
}

fn row(entry: &Entry) -> Vec<Cell> {
    vec![
        Tone::Dim.of(text::date_time(entry.at)),
        Tone::Accent.of(entry.transaction_id.as_ref().map_or("", TransactionId::short)),
        plain(entry.status.label()),
        plain(entry.summary()),
        if entry.problem.is_none() { Tone::Dim } else { Tone::Warning }.of(entry.standing()),
    ]
}
