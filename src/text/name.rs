//! The id of a goal, agent, turn, session, call or epoch.

use std::borrow::{Borrow, Cow};
use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::BuildHasher;
use std::ops::Deref;

use arcstr::ArcStr;
use serde::{Deserialize, Deserializer, Serialize, de};

/// Ids are short. A longer string in an id's place is content, which we must not keep.
const NAME_LIMIT: usize = 256;
const RECENT_NAMES: usize = 512;

thread_local! {
    /// Each in the place of its hash, until another takes that.
    static RECENT: RefCell<[ArcStr; RECENT_NAMES]> = const { RefCell::new([const { ArcStr::new() }; RECENT_NAMES]) };
}

/// A home repeats a few ids in every record, so a name shares its text with an equal one that was made lately.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Name(ArcStr);

pub fn as_name(text: &str) -> Option<Name> {
    (1..=NAME_LIMIT).contains(&text.len()).then(|| text.into())
}

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        if text.len() > NAME_LIMIT {
            return Self(text.into());
        }
        let place = foldhash::fast::FixedState::default().hash_one(text) as usize % RECENT_NAMES;
        RECENT.with_borrow_mut(|recent| {
            if recent[place] != text {
                recent[place] = text.into();
            }
            Self(recent[place].clone())
        })
    }
}

impl From<String> for Name {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Cow<'_, str>> for Name {
    fn from(text: Cow<'_, str>) -> Self {
        (*text).into()
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl AsRef<str> for Name {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        if ArcStr::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;
        impl de::Visitor<'_> for Text {
            type Value = Name;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Name, E> {
                Ok(text.into())
            }
        }
        deserializer.deserialize_str(Text)
    }
}
