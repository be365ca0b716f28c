//! JSON Pointers (RFC 6901).

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use super::{Child, Kind, Node};

/// A well-formed pointer, held as written. The default is the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Pointer(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidPointer {
    #[error("a pointer starts with '/', as in /a/0/b; the root is the empty pointer ''")]
    NoSlash,
    #[error("in a pointer '~' is written ~0, and a '/' inside a key ~1")]
    BadEscape,
}

impl FromStr for Pointer {
    type Err = InvalidPointer;

    fn from_str(text: &str) -> Result<Self, InvalidPointer> {
        if !text.is_empty() && !text.starts_with('/') {
            Err(InvalidPointer::NoSlash)
        } else if text.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
            Err(InvalidPointer::BadEscape)
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl Pointer {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys and indexes, decoded.
    pub fn tokens(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let tokens = self.0.split('/').skip(1);
        tokens.map(
            |token| if token.contains('~') { token.replace("~1", "/").replace("~0", "~").into() } else { token.into() },
        )
    }

    /// The record of JSON Lines that this leads into. A token that is no index lies past every record.
    pub fn record(&self) -> usize {
        self.tokens().next().map_or(0, |token| plain_index(&token).unwrap_or(usize::MAX))
    }

    pub fn push(&mut self, token: &str) {
        self.0.push('/');
        if token.contains(['~', '/']) {
            self.0.push_str(&token.replace('~', "~0").replace('/', "~1"));
        } else {
            self.0.push_str(token);
        }
    }

    /// Drops the last token. The root stays the root.
    pub fn pop(&mut self) {
        self.0.truncate(self.0.rfind('/').unwrap_or(0));
    }

    pub fn join(&self, token: &str) -> Self {
        let mut joined = self.clone();
        joined.push(token);
        joined
    }

    /// Whether this is `ancestor` or lies below it.
    pub fn is_within(&self, ancestor: &Self) -> bool {
        self.0.strip_prefix(&ancestor.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl<T: AsRef<str>> FromIterator<T> for Pointer {
    fn from_iter<I: IntoIterator<Item = T>>(tokens: I) -> Self {
        let mut pointer = Self::default();
        tokens.into_iter().for_each(|token| pointer.push(token.as_ref()));
        pointer
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissKind {
    NoMember,
    /// The token is not a plain decimal below this length.
    NoItem {
        length: usize,
    },
    /// The token was applied to a value of this kind.
    NotContainer(Kind),
}

/// How far a pointer got.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    /// The nearest parent that exists.
    pub reached: Pointer,
    /// The token that selects nothing there.
    pub token: String,
    pub kind: MissKind,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { reached, token, kind } = self;
        let place = if reached.is_root() { "the root" } else { reached.as_str() };
        match kind {
            _ if reached.is_root() && token.is_empty() => {
                write!(f, "'/' names a member called \"\", and there is none; the root is the empty pointer ''")
            }
            MissKind::NoMember => write!(f, "{place} has no member \"{token}\""),
            MissKind::NoItem { length: 0 } => write!(f, "{place} is an empty array"),
            MissKind::NoItem { length } => write!(f, "{place} has items 0 to {}, not \"{token}\"", length - 1),
            MissKind::NotContainer(kind) => write!(f, "{place} holds no \"{token}\": its type is {}", kind.name()),
        }
    }
}

impl std::error::Error for Miss {}

fn plain_index(token: &str) -> Option<usize> {
    token.parse().ok().filter(|index: &usize| index.to_string() == token)
}

impl<'a> Node<'a> {
    /// The child that one pointer token selects.
    pub fn step(self, token: &str) -> Result<Child<'a>, MissKind> {
        match self.kind() {
            Kind::Object => self.member(token).ok_or(MissKind::NoMember),
            Kind::Array => {
                let child = plain_index(token).and_then(|index| self.child(index));
                child.ok_or_else(|| MissKind::NoItem { length: self.first_index() + self.count() })
            }
            kind => Err(MissKind::NotContainer(kind)),
        }
    }

    pub fn select(self, pointer: &Pointer) -> Result<Node<'a>, Miss> {
        pointer.tokens().enumerate().try_fold(self, |node, (depth, token)| match node.step(&token) {
            Ok(child) => Ok(child.value),
            Err(kind) => Err(Miss { reached: pointer.tokens().take(depth).collect(), token: token.into_owned(), kind }),
        })
    }
}
