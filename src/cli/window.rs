use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;

use super::output::{Cell, Tone, plain};
use super::usage::as_id;
use super::{Answer, Options, Output};
use crate::hosts::{Host, ItemKind};
use crate::loopx::root::Places;
use crate::model::window::{Basis, Category, Holding, Row, Standing, Status};
use crate::model::{Model, Session, SessionKey, short_id};
use crate::scan::window::{ReadWindow, WindowFile, current_requirements};
use crate::text::{self, Name, Size, counted};
use crate::view::{Field, window as view};
use crate::{fs, home};

/// Text shows this many items, the latest, and this much of each.
const ROWS_SHOWN: usize = 20;
const LABEL_CELLS: usize = 40;

#[derive(Debug, clap::Args)]
pub struct Window {
    /// A session's id (the start or end is enough), or a transcript file; - is standard input
    #[arg(value_name = "ID|FILE")]
    session: PathBuf,
    /// Which request, counted from 1 [default: the last]
    #[arg(long, value_name = "N")]
    request: Option<NonZeroUsize>,
    /// List every item
    #[arg(long, short)]
    all: bool,
}

#[derive(Serialize)]
struct WindowJson<'a> {
    session_id: Option<&'a str>,
    host: Host,
    /// Counted from 1.
    request: Option<usize>,
    requests: Vec<RequestJson>,
    items: Vec<ItemJson<'a>>,
    requirements: Vec<RequirementJson<'a>>,
    cautions: Vec<String>,
}

#[derive(Serialize)]
struct RequestJson {
    at: jiff::Timestamp,
    input_tokens: u64,
    is_compaction: bool,
    bytes: u64,
}

#[derive(Serialize)]
struct ItemJson<'a> {
    kind: ItemKind,
    category: Category,
    call_id: Option<&'a str>,
    bytes: u64,
    is_cut: bool,
    line: u64,
    is_inherited: bool,
}

#[derive(Serialize)]
struct RequirementJson<'a> {
    goal_id: Option<&'a str>,
    id: &'a str,
    status: Status,
    text: &'a str,
    basis: Basis,
    /// Of the item that shows the status.
    line: Option<u64>,
    first_turn: Option<usize>,
}

impl Window {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let places = options.places()?;
        // Items are read again by their position, which a pipe does not allow.
        let mut copy = None;
        let file = match as_id(&self.session) {
            Some(id) => of_session(id, options, places)?,
            None => {
                let path = match fs::open_pipe(&self.session)? {
                    Some(mut pipe) => {
                        let copy = copy.insert(tempfile::NamedTempFile::new()?);
                        io::copy(&mut pipe, copy)?;
                        copy.path()
                    }
                    None => &self.session,
                };
                of_file(path, options, places).map_err(|problem| {
                    anyhow!("{}: {problem}; `ctxscope usage` lists the transcripts", self.session.display())
                })?
            }
        };
        let read = file.lock();
        let count = read.window.transcript.requests.len();
        if let Some(request) = self.request.filter(|request| request.get() > count) {
            bail!("there is no request {request}: the transcript has {}", counted(count, "request"));
        }
        let holding = read.holding(self.request.map(|request| request.get() - 1));
        if out.wants_json() {
            out.json(&to_json(&read, &holding))?;
        } else {
            print_summary(&read, &holding, out)?;
            self.print_items(&read, &holding, out)?;
            print_requirements(&holding, out)?;
        }
        Ok(Answer::Yes)
    }

    fn print_items(&self, read: &ReadWindow, holding: &Holding, out: &mut Output) -> anyhow::Result<()> {
        let hidden = if self.all { 0 } else { holding.rows.len().saturating_sub(ROWS_SHOWN) };
        let rows = &holding.rows[hidden..];
        let mut labels = HashMap::default();
        read.each_text(rows.iter().map(view::labelled_item), |item, text| {
            labels.insert(item, view::label(&text));
            true
        })?;
        out.line([])?;
        if hidden > 0 {
            out.line([Tone::Dim.of(format_args!("{} (--all lists them), then:", counted(hidden, "earlier item")))])?;
        }
        let cells = |row: &Row| {
            let label = labels.get(&view::labelled_item(row)).map_or("", String::as_str);
            let remarks = view::remarks(row);
            let tone = remarks.last().map_or(Tone::Plain, |remark| remark.tone);
            vec![
                Tone::Dim.of(text::clock(row.at)),
                view::speaker(row),
                plain(text::clip(&text::visible(label), LABEL_CELLS)),
                plain(Size(row.bytes)).right(),
                tone.of(remarks.iter().map(|remark| &remark.text).join(", ")),
            ]
        };
        Ok(out.table(&[], rows.iter().map(cells))?)
    }
}

fn of_session(id: &str, options: &Options, places: Places) -> anyhow::Result<WindowFile> {
    let model = options.model_of(places.clone());
    let session = model.find_session(id)?;
    let transcript = session.transcript().with_context(|| {
        format!("no transcript of {} was found; name the file, or the host's home", session.short_id())
    })?;
    let file = WindowFile::new(transcript.path.clone(), places);
    file.lock().set_current(current_requirements(&model, Some(session), &[]));
    let read = file.catch_up(|_| true).and_then(|_| judge_by(&model, Some(session), &file));
    read.with_context(|| transcript.path.display().to_string())?;
    Ok(file)
}

fn of_file(path: &Path, options: &Options, places: Places) -> Result<WindowFile, fs::Problem> {
    let file = WindowFile::new(Arc::from(home::real(path)), places.clone());
    file.catch_up(|_| true)?;
    if !places.roots.is_empty() {
        let model = options.model_of(places);
        let key = file.lock().window.transcript.session_id.as_deref().map(SessionKey::of);
        judge_by(&model, key.and_then(|key| model.session(key)).map(Arc::as_ref), &file)?;
    }
    Ok(file)
}

/// A transcript may hold packets of goals that its session never asked about, as a fork's does.
fn judge_by(model: &Model, session: Option<&Session>, file: &WindowFile) -> Result<(), fs::Problem> {
    let goals: Vec<Name> = file.lock().window.goals().cloned().collect();
    file.lock().set_current(current_requirements(model, session, &goals));
    if file.lock().is_stale() {
        file.catch_up(|_| true)?;
    }
    Ok(())
}

fn to_json<'a>(read: &'a ReadWindow, holding: &'a Holding) -> WindowJson<'a> {
    let transcript = &read.window.transcript;
    let line = |item: u32| transcript.items[item as usize].position.line + 1;
    let requests = transcript.requests.iter().zip(read.window.sizes()).map(|(request, size)| RequestJson {
        at: request.at,
        input_tokens: size.input_tokens,
        is_compaction: size.is_compaction,
        bytes: size.bytes,
    });
    let items = holding.items.clone().map(|number| {
        let item = &transcript.items[number as usize];
        ItemJson {
            kind: item.kind,
            category: read.window.category(number),
            call_id: item.call_id.as_deref(),
            bytes: item.bytes,
            is_cut: item.cut.is_some(),
            line: line(number),
            is_inherited: item.is_inherited,
        }
    });
    let requirements = holding.requirements.iter().map(|standing| RequirementJson {
        goal_id: standing.goal_id.as_deref(),
        id: &standing.requirement.id,
        status: standing.status,
        text: &standing.requirement.text,
        basis: standing.basis,
        line: standing.evidence.map(|(item, _)| line(item)),
        first_turn: standing.origin.as_ref().map(|origin| origin.number),
    });
    WindowJson {
        session_id: transcript.session_id.as_deref(),
        host: transcript.host,
        request: holding.request.as_ref().map(|(index, _)| index + 1),
        requests: requests.collect(),
        items: items.collect(),
        requirements: requirements.collect(),
        cautions: view::cautions(holding),
    }
}

fn print_summary(read: &ReadWindow, holding: &Holding, out: &mut Output) -> io::Result<()> {
    let transcript = &read.window.transcript;
    let name = transcript.session_id.as_deref().map_or("unnamed", short_id);
    let mut fields = Vec::new();
    match &holding.request {
        Some((index, request)) => {
            let (count, at) = (transcript.requests.len(), text::date_time(request.at));
            let purpose = if request.is_compaction { ", which asked for a summary" } else { "" };
            out.line([Tone::Heading.of(format_args!("{name} · request {} of {count}{purpose} · {at}", index + 1))])?;
            let (tokens, share) = view::tokens(request.tokens.input, transcript.occupancy.and_then(|it| it.window));
            fields.push(Field::new("counted", [plain([tokens].into_iter().chain(share).join(", "))]));
        }
        None => out.line([Tone::Heading.of(format_args!("{name} · no request has been answered"))])?,
    }
    let total = holding.bytes();
    let share = |(category, bytes): &(Category, u64)| {
        format!("{} {}", view::category_name(*category), view::percent(*bytes, total))
    };
    let shares = holding.shares.iter().map(share).join(", ");
    fields.push(Field::new("holds", [plain(format_args!("{}: {shares}", Size(total)))]));
    fields.push(Field::new("", [Tone::Dim.of(view::unrecorded(transcript.host))]));
    fields
        .extend(view::cautions(holding).into_iter().map(|caution| Field::new("caution", [Tone::Warning.of(caution)])));
    out.fields(&fields)
}

fn print_requirements(holding: &Holding, out: &mut Output) -> io::Result<()> {
    out.line([])?;
    let basis = holding.requirements.first().map(|it| Tone::Dim.of(format_args!(" ({})", view::basis(it.basis))));
    out.line([Tone::Heading.of("Requirements: "), view::tally(&holding.requirements)].into_iter().chain(basis))?;
    let cells = |standing: &Standing| -> Vec<Cell> {
        vec![
            view::mark(standing.status),
            plain(&standing.requirement.id),
            view::status_name(standing.status),
            Tone::Dim.of(standing.evidence.map(|(_, at)| text::clock(at)).unwrap_or_default()),
            Tone::Dim.of(view::since(standing).unwrap_or_default()),
        ]
    };
    out.table(&[], holding.requirements.iter().sorted_by_key(|standing| standing.status).map(cells))
}
