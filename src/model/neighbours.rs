//! The saved response of the same agent that comes before or after another.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Call, Mode, Model, Response};
use crate::loopx::capture::Role;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Earlier,
    Later,
}

impl Response {
    /// Whether its packet is on disk and worth setting against another. A refusal's is not.
    pub fn is_comparable(&self) -> bool {
        let is_saved = match &self.files {
            Some(files) => files.listing.is_some(),
            None => !self.is_pruned && self.decision.as_ref().is_some_and(|file| !file.is_outside),
        };
        (is_saved || self.printed_packet().is_some()) && !self.is_refusal
    }

    /// The call that holds its whole packet, if that was printed.
    pub fn printed_packet(&self) -> Option<&Call> {
        self.call.as_ref().filter(|call| call.has_whole_packet())
    }

    /// Its file that has the part which `other` has in another response; failing that, the one that it opens with.
    pub fn file_like(&self, other: &Path) -> Option<PathBuf> {
        let Some(listing) = self.listing() else { return Some(self.decision.as_ref()?.path.to_path_buf()) };
        let role = other.file_name().and_then(|name| Role::named(name.to_str()?));
        let role = role.into_iter().chain(Role::TO_SHOW).find(|role| listing.has(*role))?;
        Some(listing.path(role))
    }
}

impl Model {
    /// The response whose capture, or whose saved decision, is the file at `path`.
    pub fn response_with_file(&self, path: &Path) -> Option<&Arc<Response>> {
        self.responses().find(|response| {
            response.capture().is_some_and(|capture| path.parent() == Some(capture))
                || response.decision.as_ref().is_some_and(|file| *file.path == *path)
        })
    }

    /// This model's version of a response of an earlier one, if its files have changed since.
    pub fn rewritten(&self, earlier: &Response) -> Option<&Arc<Response>> {
        let responses = self.session_of(earlier).map_or(&*self.unattributed, |session| &session.responses);
        let now = responses.iter().rfind(|response| response.id == earlier.id)?;
        let is_same = match (earlier.listing(), now.listing()) {
            (Some(before), Some(after)) => before.has_same_files(after),
            (before, after) => before.is_none() && after.is_none(),
        };
        (!is_same).then_some(now)
    }

    /// The nearest comparable response. A printed packet is no match for a saved view, which leaves out evidence.
    pub fn neighbour(&self, from: &Response, direction: Direction) -> Option<&Arc<Response>> {
        let is_view = matches!(from.mode, Mode::Full | Mode::Delta);
        self.neighbour_where(from, direction, |it| it.is_comparable() && (it.files.is_some() || !is_view))
    }

    /// The nearest response of the same goal and agent that passes `test`: in the same session if there is one, else in any.
    pub fn neighbour_where(
        &self,
        from: &Response,
        direction: Direction,
        test: impl Fn(&Response) -> bool,
    ) -> Option<&Arc<Response>> {
        let is_fellow =
            |it: &&Arc<Response>| (&it.goal_id, &it.agent_id) == (&from.goal_id, &from.agent_id) && test(it);
        let lists = self.sessions.iter().map(|session| session.responses.as_slice()).chain([&*self.unattributed]);
        let own = self.session_of(from).map(|session| session.responses.as_slice());
        if let Some(found) = own.and_then(|responses| nearest(responses, from, direction, is_fellow)) {
            return Some(found);
        }
        let found = lists.filter_map(|responses| nearest(responses, from, direction, is_fellow));
        match direction {
            Direction::Earlier => found.max_by_key(|it| it.order()),
            Direction::Later => found.min_by_key(|it| it.order()),
        }
    }
}

/// `responses` are oldest first.
fn nearest<'a>(
    responses: &'a [Arc<Response>],
    from: &Response,
    direction: Direction,
    test: impl Fn(&&Arc<Response>) -> bool,
) -> Option<&'a Arc<Response>> {
    // `from` may be of an earlier model, where it sorted a little differently.
    let test = |it: &&Arc<Response>| it.id != from.id && test(it);
    let (earlier, later) = responses.split_at(responses.partition_point(|it| it.order() < from.order()));
    match direction {
        Direction::Earlier => earlier.iter().rfind(test),
        Direction::Later => later.iter().find(test),
    }
}
