//! One version of the machine configuration: our entry among other people's namespaces.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::error::Error;
use super::spelling::Record;
use super::value::Preference;
use crate::digest::{NotADigest, ValueDigest};
use crate::fs::Bytes;
use crate::json::canonical::{self, Dialect};
use crate::json::{Document, Kind, Node};

pub const NAMESPACE: &str = "context_delivery";
const ENVELOPE_SCHEMA: &str = "loopx_machine_configuration_v0";
const NAMESPACES: &str = "namespaces";

/// The digest of a configuration as stored, valid or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Revision {
    #[strum(to_string = "absent")]
    Absent,
    #[strum(transparent)]
    Of(ValueDigest),
}

/// What a configuration says of the preference.
#[derive(Clone, Debug, Default, PartialEq, Eq, strum::Display)]
pub enum Saved {
    /// No file or no entry. LoopX's default applies, which is not the same as off.
    #[default]
    #[strum(to_string = "nothing saved")]
    Nothing,
    #[strum(transparent)]
    Value(Preference),
    /// There is an entry, but no LoopX that we know takes it.
    #[strum(to_string = "an unsupported value")]
    Invalid(String),
    /// The file cannot be read, or is not JSON as LoopX reads it.
    #[strum(to_string = "unreadable")]
    Unreadable(String),
}

/// A JSON object that has a revision, or the absence of a file. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Configuration(Option<(Arc<Document>, ValueDigest)>);

impl Configuration {
    /// Reads a file as strictly as LoopX does, or says why LoopX cannot.
    pub fn parse(bytes: impl Into<Bytes>) -> Result<Self, String> {
        let bytes = bytes.into();
        if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
            return Err(format!("starts with a {} byte order mark, which LoopX refuses", encoding.name()));
        }
        let document = Document::parse_python(bytes).map_err(|error| error.to_string())?;
        if document.root().kind() != Kind::Object {
            return Err(format!("holds a value of type {}, not an object", document.root().kind().name()));
        }
        let digest = canonical::digest(document.root(), Dialect::Python).map_err(|error| error.to_string())?;
        Ok(Self(Some((Arc::new(document), digest))))
    }

    pub fn revision(&self) -> Revision {
        self.0.as_ref().map_or(Revision::Absent, |(_, digest)| Revision::Of(*digest))
    }

    pub fn root(&self) -> Option<Node<'_>> {
        self.0.as_ref().map(|(document, _)| document.root())
    }

    /// The file's exact contents.
    pub fn bytes(&self) -> Option<&[u8]> {
        self.0.as_ref().map(|(document, _)| document.bytes())
    }

    /// Every namespace by name; of duplicates, the last.
    pub fn namespaces(&self) -> BTreeMap<Cow<'_, str>, Node<'_>> {
        let members = self.root().and_then(|root| root.get(NAMESPACES)).into_iter().flat_map(Node::members);
        members.map(|(name, value)| (name.decode(), value)).collect()
    }

    /// Our entry, as stored.
    pub fn entry(&self) -> Option<Node<'_>> {
        self.root()?.dig(&[NAMESPACES, NAMESPACE])
    }

    pub fn saved(&self) -> Saved {
        self.entry().map_or(Saved::Nothing, |entry| Preference::read(entry).map_or_else(Saved::Invalid, Saved::Value))
    }

    /// Why LoopX refuses this envelope, whatever its namespaces hold.
    pub fn problem(&self) -> Option<String> {
        self.shape_problem().or_else(|| {
            (self.root().is_some() && self.namespaces().is_empty()).then(|| "it has no namespaces".to_owned())
        })
    }

    /// A problem that adding a namespace would not cure.
    pub(super) fn shape_problem(&self) -> Option<String> {
        let root = self.root()?;
        if root.get("schema_version").and_then(Node::string).as_deref() != Some(ENVELOPE_SCHEMA) {
            return Some(format!("its `schema_version` is not {ENVELOPE_SCHEMA}"));
        }
        if root.get(NAMESPACES).map(Node::kind) != Some(Kind::Object) {
            return Some("its `namespaces` is not an object".into());
        }
        let (extra, _) = root.members().find(|(key, _)| !key.is("schema_version") && !key.is(NAMESPACES))?;
        Some(format!("it has the unknown top-level key `{}`", extra.decode()))
    }

    /// This configuration with `entry`, which is JSON text, as ours. All else keeps its spelling.
    pub fn with_entry(&self, entry: &str) -> Result<Self, Error> {
        self.rebuilt(Some(entry))
    }

    /// This configuration without our entry. A file with no namespace left is no file.
    pub fn without_entry(&self) -> Result<Self, Error> {
        match (self.entry(), self.namespaces().len()) {
            (None, _) => Ok(self.clone()),
            (Some(_), 1) => Ok(Self::default()),
            (Some(_), _) => self.rebuilt(None),
        }
    }

    fn rebuilt(&self, entry: Option<&str>) -> Result<Self, Error> {
        let mut sources: BTreeMap<_, _> = self.namespaces().into_iter().map(|(name, it)| (name, it.text())).collect();
        match entry {
            Some(entry) => sources.insert(NAMESPACE.into(), entry.into()),
            None => sources.remove(NAMESPACE),
        };
        let namespaces = sources.iter().fold(Record::default(), |record, (name, text)| record.with_source(name, text));
        let rest = match self.root() {
            None => Record::default().with("schema_version", ENVELOPE_SCHEMA),
            root => Record::without(root, NAMESPACES),
        };
        Self::parse(rest.with_source(NAMESPACES, &namespaces.to_string()).file_text()?).map_err(Error::unwritable)
    }

    /// The sorted names of the namespaces that differ in `other`. A null one counts as missing.
    pub fn changed_namespaces(&self, other: &Self) -> Vec<String> {
        let (ours, theirs) = (self.namespaces(), other.namespaces());
        let spell = |value: Option<&Node<'_>>| {
            value.filter(|node| node.kind() != Kind::Null).map(|node| canonical::to_vec(*node, Dialect::Python))
        };
        let names: BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
        let changed = names.into_iter().filter(|name| spell(ours.get(*name)) != spell(theirs.get(*name)));
        changed.map(|name| name.to_string()).collect()
    }
}

impl Saved {
    pub fn value(&self) -> Option<Preference> {
        if let Self::Value(value) = self { Some(*value) } else { None }
    }

    pub fn is_off(&self) -> bool {
        matches!(self, Self::Value(value) if !value.allows_progressive_reads() && !value.allows_deltas())
    }

    pub fn is_delta_off(&self) -> bool {
        matches!(self, Self::Value(value) if !value.allows_deltas())
    }

    /// Whether the store is known to hold an entry, valid or not.
    pub fn is_entry(&self) -> bool {
        matches!(self, Self::Value(_) | Self::Invalid(_))
    }

    pub fn state(&self) -> &'static str {
        match self {
            Self::Nothing => "nothing_saved",
            Self::Value(_) => "saved",
            Self::Invalid(_) => "invalid",
            Self::Unreadable(_) => "unreadable",
        }
    }
}

impl Revision {
    pub fn short(self) -> String {
        if let Self::Of(digest) = self { digest.short() } else { self.to_string() }
    }
}

impl FromStr for Revision {
    type Err = NotADigest;

    fn from_str(text: &str) -> Result<Self, NotADigest> {
        if text == "absent" { Ok(Self::Absent) } else { text.parse().map(Self::Of) }
    }
}

impl Serialize for Revision {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Revision {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
