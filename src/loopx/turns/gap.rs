//! Names the top-level fields of a packet that fell in the gap of a cut.

use std::collections::HashSet;

use itertools::Itertools;

use crate::hosts::codex::{Body, CutKind, Execution, Output};
use crate::json::{Document, Kind, Layout, Node};

const CONTRACT: &str = "interaction_contract";

/// A key inside [`CONTRACT`].
const NEXT_COMMANDS: &str = "\"next_cli_actions\"";

#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct LostFields {
    /// The fields of which the model got nothing, or only a part, in the packet's order.
    pub names: Vec<String>,
    /// False when no copy shows all of the gap, so that more was lost than is named.
    pub is_complete: bool,
    /// Some names come from the saved decision, which can have a field that was never printed.
    pub is_inferred: bool,
    /// The commands that the agent should run next were in the gap.
    pub has_next_commands: bool,
    /// Where in `names` the unnamed ones belong.
    #[serde(skip)]
    hole: usize,
    #[serde(skip)]
    received: HashSet<String>,
}

/// What `body` lost, going by the fullest copy that the rollout holds. `None` unless it is a cut object.
pub fn lost_fields(output: &Output, body: &Body) -> Option<LostFields> {
    let (head, tail) = body.received();
    let is_whole = body.cut.as_ref()?.kind == CutKind::Inferred;
    let is_same = |execution: &Execution| {
        let (start, end) = execution.output();
        let shared = head.len().min(start.len());
        shared > 0 && start.as_bytes()[..shared] == head.as_bytes()[..shared] && {
            let end = end.unwrap_or(start);
            end.ends_with(tail) || tail.ends_with(end)
        }
    };
    let stored = if is_whole { None } else { output.executions().find(is_same) };
    let copy = match &stored {
        Some(execution) => execution.output(),
        None if is_whole => (&*body.text, None),
        None => (head, Some(tail)),
    };
    let lost = LostFields::between(copy, head.len(), tail.len())?;
    let was_hit = lost.names.iter().any(|name| name == CONTRACT);
    Some(LostFields { has_next_commands: was_hit && ![head, tail].iter().any(|it| it.contains(NEXT_COMMANDS)), ..lost })
}

impl LostFields {
    /// `copy` is the whole output or its two ends, of which the model got `head` and `tail` bytes.
    fn between((start, end): (&str, Option<&str>), head: usize, tail: usize) -> Option<Self> {
        // Warnings on standard error may come ahead of the packet.
        let skipped = if start.starts_with('{') { 0 } else { start.find("\n{")? + 1 };
        let document = Document::salvage(&start[skipped..], Layout::Single);
        let root = Some(document.root()).filter(|root| root.kind() == Kind::Object)?;
        let mut lost = Self { is_complete: end.is_none(), ..Self::default() };
        let tail_start = if end.is_none() { start.len().saturating_sub(tail) } else { usize::MAX };
        for child in root.children().filter(|child| child.key.is_some()) {
            let (first, last) = (skipped + child.offset, skipped + child.value.range().end);
            lost.add(child.token().into_owned(), first < tail_start && (last > head || last == start.len()));
        }
        lost.hole = lost.names.len();
        for (key, from_end) in last_keys(end.unwrap_or_default()).into_iter().rev() {
            lost.add(key, from_end > tail);
        }
        Some(lost)
    }

    fn add(&mut self, name: String, is_lost: bool) {
        if is_lost {
            self.names.push(name);
        } else {
            self.received.insert(name);
        }
    }

    /// Names the rest from the call's saved decision.
    pub fn complete_from(&mut self, decision: Node<'_>) {
        if !std::mem::replace(&mut self.is_complete, true) {
            let known: HashSet<_> = self.names.iter().chain(&self.received).collect();
            let keys = decision.members().map(|(key, _)| key.decode().into_owned());
            let unseen = keys.filter(|key| !known.contains(key)).collect_vec();
            self.is_inferred = !unseen.is_empty();
            self.names.splice(self.hole..self.hole, unseen);
        }
    }
}

/// The top-level keys in the end of an object, last first, each with its distance from the end.
///
/// The start is missing, so this reads backwards, which JSON allows: a quote ends or begins a
/// string unless an odd number of backslashes stands before it.
fn last_keys(end: &str) -> Vec<(String, usize)> {
    let bytes = end.as_bytes();
    let is_quote = |at: &usize| bytes[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
    let (mut keys, mut depth) = (Vec::new(), 0);
    let mut at = end.rfind('}').map_or(0, |close| close + 1);
    while at > 0 {
        at -= 1;
        match bytes[at] {
            b'}' | b']' => depth += 1,
            b'{' | b'[' if depth == 1 => break,
            b'{' | b'[' => depth -= 1,
            b'"' => {
                let Some(open) = memchr::memrchr_iter(b'"', &bytes[..at]).find(is_quote) else { break };
                if depth == 1 && end[at + 1..].trim_start().starts_with(':') {
                    keys.extend(serde_json::from_str(&end[open..=at]).map(|key| (key, end.len() - open)));
                }
                at = open;
            }
            _ => {}
        }
    }
    keys
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACKET: &str = r#"{"a":1,"b":{"x":"}\\"},"c":[2],"d":"\":","e":{"y":3},"f":4}"#;

    fn at(text: &str) -> usize {
        PACKET.find(text).unwrap()
    }

    #[test]
    fn a_whole_copy_names_every_field_that_touches_the_gap() {
        let lost = LostFields::between((PACKET, None), at("\"x"), PACKET.len() - at("\"y")).unwrap();
        assert_eq!((lost.names.concat().as_str(), lost.is_complete), ("bcde", true));
    }

    #[test]
    fn a_decision_names_what_neither_end_shows() {
        let ends = (&PACKET[..at("\"x")], Some(&PACKET[at("[2")..]));
        let mut lost = LostFields::between(ends, ends.0.len(), PACKET.len() - at("\"y")).unwrap();
        assert_eq!((lost.names.concat().as_str(), lost.is_complete), ("bde", false));
        lost.complete_from(Document::parse(PACKET).unwrap().root());
        assert_eq!(lost.names.concat(), "bcde");
    }

    #[test]
    fn any_end_gives_only_top_level_keys() {
        for start in 0..PACKET.len() {
            let keys: String = last_keys(&PACKET[start..]).into_iter().map(|(key, _)| key).collect();
            assert!("fedcba".starts_with(&keys), "{keys} from {start}");
        }
    }
}
