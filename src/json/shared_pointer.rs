//! A pointer that shares its start with its neighbours, for long lists of places.
//!
//! Spelled out, the pointers of many values deep in a document weigh far more than the document.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};

use foldhash::quality::RandomState;

use super::{Child, Pointer, Str};

static FINGERPRINTS: LazyLock<RandomState> = LazyLock::new(RandomState::default);

#[derive(Clone, Hash)]
enum Token {
    Key(Box<str>),
    Index(usize),
}

/// The default is the root.
#[derive(Clone)]
pub struct SharedPointer {
    parent: Option<Arc<Self>>,
    token: Token,
    /// Of all the tokens, so that comparing two pointers takes the same time at any depth.
    fingerprint: u64,
}

impl Default for SharedPointer {
    fn default() -> Self {
        Self { parent: None, token: Token::Index(0), fingerprint: 0 }
    }
}

impl SharedPointer {
    /// The pointer of `child`, whose container stands here.
    pub fn child(self: &Arc<Self>, child: &Child<'_>) -> Self {
        self.join(child.key, child.index)
    }

    /// The pointer of the member called `key`, or with no key of the item at `index`.
    pub fn join(self: &Arc<Self>, key: Option<Str<'_>>, index: usize) -> Self {
        let token = match key {
            Some(key) => Token::Key(key.decode().into()),
            None => Token::Index(index),
        };
        let fingerprint = FINGERPRINTS.hash_one((self.fingerprint, &token));
        Self { parent: Some(self.clone()), token, fingerprint }
    }

    pub fn parent(&self) -> Option<&Self> {
        self.parent.as_deref()
    }

    /// This pointer, its parent, and so on up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |pointer| pointer.parent())
    }

    /// The last key or index. The root has none.
    pub fn token(&self) -> Option<Cow<'_, str>> {
        self.parent.as_ref()?;
        Some(match &self.token {
            Token::Key(key) => Cow::Borrowed(key),
            Token::Index(index) => index.to_string().into(),
        })
    }

    /// The last token, if it is an object's key.
    pub fn key(&self) -> Option<&str> {
        match &self.token {
            Token::Key(key) => Some(key),
            Token::Index(_) => None,
        }
    }

    /// Takes time in proportion to the depth.
    pub fn to_pointer(&self) -> Pointer {
        let tokens: Vec<_> = self.ancestors().filter_map(Self::token).collect();
        tokens.iter().rev().collect()
    }
}

impl Drop for SharedPointer {
    /// A loop, since dropping each parent in turn would overflow the stack on a deep document.
    fn drop(&mut self) {
        let mut parent = self.parent.take();
        while let Some(mut unshared) = parent.and_then(Arc::into_inner) {
            parent = unshared.parent.take();
        }
    }
}

impl PartialEq for SharedPointer {
    fn eq(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for SharedPointer {}

impl Hash for SharedPointer {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

impl fmt::Display for SharedPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_pointer().fmt(f)
    }
}

impl fmt::Debug for SharedPointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl serde::Serialize for SharedPointer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_pointer().serialize(serializer)
    }
}
