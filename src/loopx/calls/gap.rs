//! Names the requirements and top-level fields of a packet that fell in the gap of a cut.

use std::sync::Arc;

use memchr::memmem;
use serde::{Deserialize, Serialize, Serializer};

use super::printed::object_start;
use crate::hosts::{Part, ToolOutput};
use crate::json::rough;
use crate::loopx::requirements::{Requirement, Stated, stands_in};
use crate::text::{Name, as_name, counted};

const CONTRACT: &str = "interaction_contract";

/// A key inside [`CONTRACT`].
const NEXT_COMMANDS: &str = "\"next_cli_actions\"";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostFields {
    /// The fields of which the model got nothing, or only a part, in the packet's order.
    pub names: Vec<Name>,
    /// The ids of the requirements that the packet stated, and of which the model got no whole copy in it.
    pub requirements: Vec<Name>,
    /// False when no copy shows all of the gap, so that more was lost than is named.
    pub is_complete: bool,
    /// Some names come from the saved decision, which can have a field that was never printed.
    pub is_inferred: bool,
    /// The commands that the agent should run next were in the gap.
    pub has_next_commands: bool,
    /// Where in `names` the unnamed ones belong.
    hole: usize,
    /// The fields that arrived, kept while more may have to be named.
    received: Vec<Name>,
}

#[derive(Serialize)]
struct Findings<'a> {
    names: &'a [Name],
    requirements: &'a [Name],
    is_complete: &'a bool,
    is_inferred: &'a bool,
    has_next_commands: &'a bool,
}

impl LostFields {
    /// What `part` lost, going by the fullest copy on record. `None` unless it is a cut object.
    pub(super) fn of(output: &ToolOutput, part: &Part) -> Option<Self> {
        part.cut?;
        let (head, tail) = part.received();
        let (start, end) = output.fullest_copy(part);
        let mut lost = Self::between((start, end), head.len(), tail.len())?;
        for Requirement { id, text } in Stated::of([start].into_iter().chain(end)).requirements {
            if !stands_in(&text, [head, tail]) {
                lost.requirements.push(id);
            }
        }
        let was_hit = lost.names.iter().any(|name| &**name == CONTRACT);
        let lacks_commands = |kept: &&str| memmem::find(kept.as_bytes(), NEXT_COMMANDS.as_bytes()).is_none();
        lost.has_next_commands = was_hit && [head, tail].iter().all(lacks_commands);
        Some(lost)
    }

    /// `copy` is the whole output or its two ends, of which the model got `head` and `tail` bytes.
    fn between((start, end): (&str, Option<&str>), head: usize, tail: usize) -> Option<Self> {
        // Warnings on standard error may come ahead of the packet.
        let skipped = object_start(start)?;
        let mut lost = Self { is_complete: end.is_none(), ..Self::default() };
        let tail_start = if end.is_none() { start.len().saturating_sub(tail) } else { usize::MAX };
        for member in rough::members(&start[skipped..]) {
            let (first, last) = (skipped + member.range.start, skipped + member.range.end);
            lost.add(&member.key.decode(), first < tail_start && (last > head || last == start.len()));
        }
        lost.hole = lost.names.len();
        for (key, from_end) in last_keys(end.unwrap_or_default()).into_iter().rev() {
            lost.add(&key, from_end > tail);
        }
        Some(lost)
    }

    fn add(&mut self, key: &str, is_lost: bool) {
        if is_lost {
            self.names.extend(as_name(key));
        } else if !self.is_complete {
            self.received.extend(as_name(key));
        }
    }

    /// Without the fields that only serve to complete it, which the cache keeps.
    pub fn serialize_findings<S: Serializer>(lost: &Option<Arc<Self>>, serializer: S) -> Result<S::Ok, S::Error> {
        let findings =
            lost.as_deref().map(|Self { names, requirements, is_complete, is_inferred, has_next_commands, .. }| {
                Findings { names, requirements, is_complete, is_inferred, has_next_commands }
            });
        findings.serialize(serializer)
    }

    /// Such as `2 requirements (retention, time-zones)`. `None` if none is known to be lost.
    pub fn requirements_in_words(&self) -> Option<String> {
        // A longer list would push the fix off a small screen.
        const NAMED: usize = 3;
        let (named, rest) = self.requirements.split_at(self.requirements.len().min(NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        let count = counted(self.requirements.len(), "requirement");
        (!named.is_empty()).then(|| format!("{count} ({}{more})", named.join(", ")))
    }

    /// With the rest named from the `fields` of the call's saved decision.
    pub fn completed_from(&self, fields: &[Name]) -> Self {
        let is_unseen = |field: &&Name| !self.names.contains(field) && !self.received.contains(field);
        let mut names = self.names.clone();
        names.splice(self.hole..self.hole, fields.iter().filter(is_unseen).cloned());
        Self {
            is_complete: true,
            is_inferred: names.len() > self.names.len(),
            names,
            requirements: self.requirements.clone(),
            received: Vec::new(),
            ..*self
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
        let lost = LostFields::between(ends, ends.0.len(), PACKET.len() - at("\"y")).unwrap();
        assert_eq!((lost.names.concat().as_str(), lost.is_complete), ("bde", false));
        let fields = ["a", "b", "c", "d", "e", "f"].map(Name::from);
        assert_eq!(lost.completed_from(&fields).names.concat(), "bcde");
    }

    #[test]
    fn any_end_gives_only_top_level_keys() {
        for start in 0..PACKET.len() {
            let keys: String = last_keys(&PACKET[start..]).into_iter().map(|(key, _)| key).collect();
            assert!("fedcba".starts_with(&keys), "{keys} from {start}");
        }
    }
}
