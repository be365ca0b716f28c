//! `Context.json`, checked in the loader's order. The loader stops at the first fault; we note them all.

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::{Code, Fault};
use crate::json::canonical::index_key;
use crate::json::{Document, Kind, Node};

/// How many ids of a cycle its message spells out.
const CYCLE_SHOWN: usize = 12;

/// What could be understood of a manifest, in manifest order.
#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub required: Vec<String>,
    pub sections: IndexMap<String, Section>,
    pub bundles: IndexMap<String, Vec<String>>,
    /// With any of these, the loader refuses every command.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Section {
    pub id: String,
    /// Empty only in an entry that is at fault.
    pub file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heading: Option<String>,
    #[serde(rename = "bodyOnly", skip_serializing_if = "std::ops::Not::not")]
    pub body_only: bool,
    pub requires: Vec<String>,
}

impl Section {
    /// `Guide.md — Safety`, as the loader names it.
    pub fn origin(&self) -> String {
        match self.heading.as_deref() {
            None | Some("") => self.file.clone(),
            Some(heading) => format!("{} — {heading}", self.file),
        }
    }
}

impl Manifest {
    pub(super) fn refused(fault: Fault) -> Self {
        Self { faults: vec![fault], ..Self::default() }
    }

    pub(super) fn parse(bytes: &[u8]) -> Self {
        let mut manifest = Self::default();
        if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(bytes) {
            manifest.faults.push(Code::ManifestJson.because(format!(
                "Context.json starts with a {} byte order mark, which the loader refuses; save it as plain UTF-8",
                encoding.name()
            )));
        }
        match Document::parse(crate::text::decode(bytes).into_owned()) {
            Ok(document) => manifest.read(document.root()),
            Err(error) => {
                manifest.faults.push(Code::ManifestJson.because(format!("Context.json is not JSON: {error}")))
            }
        }
        manifest
    }

    fn read(&mut self, root: Node<'_>) {
        if root.get("version").and_then(Node::number).and_then(|number| number.parse().ok()) != Some(1.0) {
            let message = "Context.json must be an object whose \"version\" is the number 1";
            self.faults.push(Code::ManifestVersion.because(message));
        }
        if root.kind() != Kind::Object {
            return;
        }
        self.required = self.ids(root.get("required"), "required");
        let (sections, bundles) = (self.entries(root, "sections"), self.entries(root, "bundles"));
        for (id, entry) in sections {
            self.check_id(&id);
            let section = self.section(&id, entry);
            self.sections.insert(id, section);
        }
        for (id, entry) in bundles {
            self.check_id(&id);
            let members = self.ids(Some(entry), &format!("bundles.{id}"));
            self.bundles.insert(id, members);
        }
        self.faults.extend(self.unknown_references());
        self.faults.extend(self.walk(self.sections.keys()).cycles);
    }

    /// The members of a top-level object, in the order that JavaScript gives: array indices first.
    fn entries<'a>(&mut self, root: Node<'a>, key: &str) -> IndexMap<String, Node<'a>> {
        let Some(object) = root.get(key).filter(|node| node.kind() == Kind::Object) else {
            self.faults.push(Code::ManifestMaps.because(format!("\"{key}\" must be an object, even an empty one")));
            return IndexMap::new();
        };
        let mut entries: IndexMap<_, _> = object.members().map(|(id, node)| (id.decode().into_owned(), node)).collect();
        entries.sort_by_cached_key(|id, _| index_key(id.as_bytes()).unwrap_or(u32::MAX));
        entries
    }

    fn ids(&mut self, list: Option<Node<'_>>, place: &str) -> Vec<String> {
        let list = list.filter(|node| node.kind() == Kind::Array);
        let ids: Vec<_> = list.into_iter().flat_map(Node::items).filter_map(filled_string).collect();
        if list.map(Node::count) != Some(ids.len()) {
            self.faults.push(Code::ManifestList.about(place, format!("{place} must be an array of section ids")));
        }
        ids
    }

    fn check_id(&mut self, id: &str) {
        if !is_id(id) {
            let message = format!("the id \"{id}\" must be a letter or digit, then letters, digits, . _ or -");
            self.faults.push(Code::BadId.about(id, message));
        }
    }

    fn section(&mut self, id: &str, entry: Node<'_>) -> Section {
        let file = entry.get("file").and_then(filled_string);
        let heading = entry.get("heading").and_then(Node::string).map(String::from);
        if file.is_none() || heading.is_some() != entry.get("heading").is_some() {
            let message =
                format!("section {id} needs a \"file\" string, and its \"heading\" must be a string or absent");
            self.faults.push(Code::BadSection.about(id, message));
        }
        let body_only = entry.get("bodyOnly").map(Node::as_bool);
        if body_only.is_some_and(|flag| flag.is_none() || heading.as_ref().is_none_or(String::is_empty)) {
            let message = format!("\"bodyOnly\" of section {id} must be true or false, and needs a heading");
            self.faults.push(Code::BadBodyOnly.about(id, message));
        }
        let requires = entry.get("requires").map(|list| self.ids(Some(list), &format!("sections.{id}.requires")));
        Section {
            id: id.to_owned(),
            file: file.unwrap_or_default(),
            heading,
            body_only: body_only.flatten().unwrap_or(false),
            requires: requires.unwrap_or_default(),
        }
    }

    fn unknown_references(&self) -> Vec<Fault> {
        let bundles = self.bundles.iter().map(|(id, members)| (format!("bundle {id}"), members));
        let sections = self.sections.values().map(|section| (format!("section {}", section.id), &section.requires));
        let mut faults = Vec::new();
        for (holder, ids) in [("\"required\"".to_owned(), &self.required)].into_iter().chain(bundles).chain(sections) {
            for id in ids.iter().filter(|id| !self.sections.contains_key(*id)).unique() {
                let what = if self.bundles.contains_key(id) { "a bundle, not a section" } else { "not a section" };
                faults.push(Code::UnknownReference.about(id, format!("{holder} names \"{id}\", which is {what}")));
            }
        }
        faults
    }

    /// Goes depth-first from `starts`, without recursion: a chain may be as long as the manifest.
    pub(super) fn walk<'a>(&self, starts: impl IntoIterator<Item = &'a String>) -> Walk {
        let mut walk = Walk::default();
        let mut is_done = vec![false; self.sections.len()];
        // The sections being visited, each with how many of its requirements were.
        let mut path = IndexMap::<usize, usize>::new();
        for start in starts.into_iter().filter_map(|id| self.sections.get_index_of(id)) {
            if !is_done[start] {
                path.insert(start, 0);
            }
            while let Some((&current, visited)) = path.last_mut() {
                let Some(id) = self.sections[current].requires.get(*visited) else {
                    is_done[current] = true;
                    walk.order.push(current);
                    path.pop();
                    continue;
                };
                *visited += 1;
                let Some(next) = self.sections.get_index_of(id).filter(|next| !is_done[*next]) else { continue };
                match path.get_index_of(&next) {
                    Some(depth) => walk.cycles.push(self.cycle(id, path[depth..].keys())),
                    None => drop(path.insert(next, 0)),
                }
            }
        }
        walk
    }

    fn cycle<'a>(&self, id: &str, members: impl ExactSizeIterator<Item = &'a usize>) -> Fault {
        let gap = if members.len() > CYCLE_SHOWN { " → …" } else { "" };
        let chain = members.take(CYCLE_SHOWN).map(|&index| &self.sections[index].id).join(" → ");
        Code::Cycle.about(id, format!("sections require each other: {chain}{gap} → {id}"))
    }
}

#[derive(Default)]
pub(super) struct Walk {
    /// Indices of sections, each once and after those it requires.
    pub order: Vec<usize>,
    cycles: Vec<Fault>,
}

pub(super) fn is_id(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn filled_string(node: Node<'_>) -> Option<String> {
    node.string().filter(|text| !text.is_empty()).map(String::from)
}
