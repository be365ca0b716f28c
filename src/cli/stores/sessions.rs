use itertools::Itertools;
use serde_json::{Value, json};

use super::{Answer, Found, Output, identity, merged, print_fields, print_problem};
use crate::cli::output::{Cell, Tone, plain, tell};
use crate::context_mode::{CountersFile, Error, Event, Measurements, Root, Session, Store};
use crate::text::{Size, clip, clock, date_time, grouped};

const DATA_CELLS: usize = 90;

/// Every session that can be read, and whether that was all of them.
fn all_sessions(found: &Found) -> (Vec<(&Root, &Store, Session)>, bool) {
    let read =
        found.stores().flat_map(|(root, store)| store.sessions().into_iter().map_ok(move |it| (root, store, it)));
    let (sessions, problems): (Vec<_>, Vec<Error>) = read.partition_result();
    problems.iter().for_each(tell);
    (sessions, problems.is_empty())
}

pub fn list(found: &Found, out: &mut Output) -> anyhow::Result<Answer> {
    let (sessions, is_all) = all_sessions(found);
    if out.wants_json() {
        let sessions = sessions.iter().map(|(root, store, session)| merged([identity(root, store), json!(session)]));
        out.json(&json!({"sessions": sessions.collect_vec()}))?;
    } else if sessions.is_empty() {
        tell("no sessions are stored; only the hooks record them");
    } else {
        let heading = ["project", "session", "started", "events", "compactions", "snapshot"];
        out.table(&heading, sessions.iter().map(|(_, store, session)| session_row(store, session)))?;
    }
    Ok(is_all.into())
}

fn session_row(store: &Store, session: &Session) -> Vec<Cell> {
    let snapshot = session.resume.as_ref().map(|resume| Size(resume.snapshot.len() as u64).to_string());
    vec![
        plain(store.name()),
        Tone::Accent.of(&session.session_id),
        plain(session.started_at.map(date_time).unwrap_or_default()),
        plain(grouped(session.rows)).right(),
        plain(session.compact_count).right(),
        plain(snapshot.unwrap_or_default()).right(),
    ]
}

pub fn show(found: &Found, id: &str, out: &mut Output) -> anyhow::Result<Answer> {
    let (mut sessions, is_all) = all_sessions(found);
    sessions.retain(|(.., session)| session.session_id.starts_with(id));
    let mut listed = Vec::new();
    for (root, store, session) in &sessions {
        let events = session.events()?;
        if out.wants_json() {
            listed.push(merged([identity(root, store), json!(session), json!({"events": events})]));
            continue;
        }
        out.heading(&session.session_id, store.name())?;
        print_fields(session.fields(), out)?;
        out.table(&["", "time", "event", "data"], events.iter().map(event_row))?;
        if let Some(resume) = &session.resume {
            out.line([Tone::Heading.of("Resume snapshot")])?;
            out.verbatim(resume.snapshot.as_bytes())?;
            out.line([])?;
        }
    }
    if out.wants_json() {
        out.json(&json!({"sessions": listed}))?;
    }
    if sessions.is_empty() {
        tell("no stored session starts with that; `ctxscope stores sessions` lists them");
    }
    Ok((is_all && !sessions.is_empty()).into())
}

fn event_row(event: &Event) -> Vec<Cell> {
    let time = Tone::Dim.of(event.created_at.map(clock).unwrap_or_default());
    vec![plain(""), time, Tone::Accent.of(&event.kind), plain(clip(&event.data, DATA_CELLS))]
}

pub fn stats(found: &Found, out: &mut Output) -> anyhow::Result<Answer> {
    let (sessions, is_all) = all_sessions(found);
    let mut measured = Vec::new();
    for (root, store, session) in &sessions {
        let measurements = Measurements::of(session, &session.events()?);
        if out.wants_json() {
            let own = json!({"session_id": session.session_id, "tool_calls": session.tool_calls});
            measured.push(merged([identity(root, store), own, json!(measurements)]));
        } else {
            out.heading(store.name(), format_args!("session {}", session.session_id))?;
            print_fields(measurements.fields(session), out)?;
        }
    }
    let files = found.roots.iter().flat_map(Root::counters).collect_vec();
    if out.wants_json() {
        out.json(&json!({"sessions": measured, "counters": files.iter().map(counters_json).collect_vec()}))?;
    } else {
        files.iter().try_for_each(|file| print_counters(found, file, out))?;
        if !files.is_empty() || !sessions.is_empty() {
            out.line([Tone::Dim.of(
                "Counters overlap each other and the sessions. Context occupancy, quota and cost are not stored.",
            )])?;
        }
    }
    Ok((is_all && files.iter().all(|file| file.counters.is_ok())).into())
}

fn counters_json(file: &CountersFile) -> Value {
    let fields = file.counters.as_ref().map_or_else(|problem| json!({"problem": problem}), |counters| json!(counters));
    merged([json!({"path": file.path.to_string_lossy()}), fields])
}

fn print_counters(found: &Found, file: &CountersFile, out: &mut Output) -> std::io::Result<()> {
    out.heading("server counters", found.home.abbreviate(&file.path))?;
    match &file.counters {
        Ok(counters) => print_fields(counters.fields(), out),
        Err(problem) => print_problem(problem, out),
    }
}
