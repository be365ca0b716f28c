//! The requests that stand in the transcripts of several sessions, as a fork's copies may with no mark.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::{Model, SessionKey};
use crate::hosts::Request;

/// Each with a session in which it does not count.
#[derive(Clone, Debug, Default)]
pub(super) struct CopiedRequests(HashSet<(SessionKey, u64)>);

impl CopiedRequests {
    pub fn contains(&self, session: SessionKey, request: &Request) -> bool {
        request.id.is_some_and(|id| self.0.contains(&(session, id)))
    }

    /// A request belongs to the session with the fullest record of it, and of those to the one that began first.
    fn of(model: &Model) -> Self {
        let (mut owners, mut copies) = (HashMap::default(), HashSet::default());
        for session in model.all_sessions().filter(|session| session.host().copies_requests_unmarked()) {
            let requests = session.all_transcripts().flat_map(|transcript| &transcript.content.requests);
            let (first, last) = (requests.clone().map(|it| it.at).min(), requests.clone().map(|it| it.at).max());
            for request in requests {
                let Some(id) = request.id else { continue };
                let claim = (Reverse(request.tokens.output), first, last, session.key);
                let owner = owners.entry(id).or_insert(claim);
                let (.., loser) = claim.max(*owner);
                *owner = claim.min(*owner);
                copies.insert((loser, id));
                copies.remove(&(owner.3, id));
            }
        }
        Self(copies)
    }
}

impl Model {
    pub(super) fn copied_requests(&self) -> &CopiedRequests {
        self.copied_requests.get_or_init(|| CopiedRequests::of(self))
    }
}
