//! The requests that stand in the transcripts of several sessions, as a fork's copies may with no mark.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::{Model, Session, SessionKey};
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
        let mut sessions = Vec::from_iter(model.all_sessions().filter(|it| it.host().copies_requests_unmarked()));
        sessions.sort_by_cached_key(|session| {
            let times = requests_of(session).map(|request| request.at);
            (times.clone().min(), times.max(), session.key)
        });
        let (mut owners, mut copies) = (HashMap::default(), HashSet::default());
        for (rank, session) in sessions.iter().enumerate() {
            for request in requests_of(session) {
                let Some(id) = request.id else { continue };
                let claim = (Reverse(request.tokens.output), rank);
                let owner = owners.entry(id).or_insert(claim);
                if owner.1 != rank {
                    copies.insert((sessions[claim.max(*owner).1].key, id));
                    copies.remove(&(sessions[claim.min(*owner).1].key, id));
                }
                *owner = claim.min(*owner);
            }
        }
        Self(copies)
    }
}

fn requests_of(session: &Session) -> impl Iterator<Item = &Request> + Clone {
    session.all_transcripts().flat_map(|transcript| &transcript.content.requests)
}

impl Model {
    pub(super) fn copied_requests(&self) -> &CopiedRequests {
        self.copied_requests.get_or_init(|| CopiedRequests::of(self))
    }
}
