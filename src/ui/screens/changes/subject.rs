//! Which two captures the screen compares.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use itertools::Itertools;

use crate::fs;
use crate::loopx::delta::news::{Pair, Source};
pub(crate) use crate::model::Direction;
use crate::model::{FileRef, Mode, Model, Response};
use crate::text;
use crate::view::response::turn_label;

#[derive(Clone)]
pub(super) enum Operand {
    Response(Arc<Response>),
    Path(PathBuf),
}

/// A response that has since been completed has more files, so it is not the same.
impl PartialEq for Operand {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Response(a), Self::Response(b)) => (&a.id, a.is_complete) == (&b.id, b.is_complete),
            (Self::Path(a), Self::Path(b)) => a == b,
            _ => false,
        }
    }
}

impl Operand {
    pub fn response(&self) -> Option<&Arc<Response>> {
        if let Self::Response(response) = self { Some(response) } else { None }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Response(response) => turn_label(response),
            Self::Path(path) => path.file_name().unwrap_or(path.as_os_str()).display().to_string(),
        }
    }

    fn source(&self) -> anyhow::Result<Source> {
        match self {
            Self::Path(path) if fs::is_pipe(path) => {
                anyhow::bail!("{} is a pipe. `ctxscope diff` reads pipes; this screen needs files.", path.display())
            }
            Self::Path(path) => Ok(Source::Named(path.clone())),
            Self::Response(response) => match (saved(response), response.printed_packet()) {
                (Some(source), _) => Ok(source),
                (None, Some(call)) => crate::scan::printed_packet(call),
                (None, None) if response.call.is_some() && response.mode == Mode::Inline => anyhow::bail!(
                    "No whole copy of {}'s packet is left: it was cut or filtered. Press [ or ] for another turn.",
                    self.label()
                ),
                (None, None) => anyhow::bail!(
                    "{} left no capture, or LoopX has since removed it. Press [ or ] for another turn.",
                    self.label()
                ),
            },
        }
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct Subject {
    /// `None` for an agent's first response.
    pub old: Option<Operand>,
    pub new: Operand,
}

impl Subject {
    /// A response against the one before it.
    pub fn turn(response: Arc<Response>, model: &Model) -> Self {
        Self {
            old: model.neighbour(&response, Direction::Earlier).cloned().map(Operand::Response),
            new: Operand::Response(response),
        }
    }

    pub fn responses(&self) -> impl Iterator<Item = &Arc<Response>> {
        self.old.iter().chain([&self.new]).filter_map(Operand::response)
    }

    /// Returns whether the files of either side have changed, so that what was said of them no longer holds.
    pub fn take_in_rewrites(&mut self, model: &Model) -> bool {
        let mut has_changed = false;
        for side in self.old.iter_mut().chain([&mut self.new]) {
            if let Some(now) = side.response().and_then(|response| model.rewritten(response)) {
                (*side, has_changed) = (Operand::Response(now.clone()), true);
            }
        }
        has_changed
    }

    pub fn title(&self) -> String {
        let goal = self.new.response().and_then(|response| response.goal_id.as_deref());
        let mut turns = self.old.iter().chain([&self.new]).map(Operand::label).join(" → ");
        if let Some((old, new)) = self.responses().collect_tuple()
            && turn_label(old) == turn_label(new)
        {
            turns = format!("{}, its calls of {} → {}", turn_label(new), text::clock(old.at), text::clock(new.at));
        }
        goal.into_iter().chain([turns.as_str()]).join(" · ")
    }

    pub fn is_delta(&self) -> bool {
        self.new.response().is_some_and(|response| response.mode == Mode::Delta)
    }

    pub fn pair(&self) -> anyhow::Result<Pair> {
        let new = self.new.source()?;
        let old = self.old.as_ref().context("No earlier packet of this agent is left whole.")?;
        Pair::locate(&old.source()?, &new)
    }

    /// The base and the delta: those of a response, or the two files themselves.
    pub fn delta(&self) -> anyhow::Result<Pair> {
        let Some(response) = self.new.response() else { return self.pair() };
        anyhow::ensure!(self.is_delta(), "{} was not a delta: its mode is {}.", self.new.label(), response.mode);
        Ok(Pair {
            old: readable(response.base()).context("The file that this delta was made against is not known here.")?,
            new: readable(response.sent.as_ref()).context("The delta's own file is not known here.")?,
        })
    }
}

pub(super) fn readable(file: Option<&FileRef>) -> Option<Source> {
    file.filter(|file| !file.is_outside).map(|file| Source::Found(file.path.to_path_buf()))
}

/// Where a response's packet lies, if it still does.
pub(super) fn saved(response: &Response) -> Option<Source> {
    match response.files.as_ref().map(|files| &files.listing) {
        Some(listing) => Some(Source::Found(listing.as_ref()?.directory.to_path_buf())),
        None if response.is_pruned => None,
        None => readable(response.decision.as_ref()),
    }
}

pub(super) fn latest(model: &Model) -> Option<Arc<Response>> {
    model.responses().filter(|response| response.is_comparable()).max_by_key(|response| response.at).cloned()
}
