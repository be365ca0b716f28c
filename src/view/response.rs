//! A response in words.

use crate::model::Response;

/// What else to say in its row: a Turn's status, a cut, a pruned capture, damaged files.
pub fn notes(response: &Response) -> Vec<String> {
    let mut notes = Vec::new();
    if let Some(status) = response.turn_journal().and_then(|journal| journal.status.as_ref()) {
        notes.push(format!("Turn {status}"));
    }
    if let Some(call) = response.call.as_ref().filter(|call| call.cut.is_some()) {
        notes.push(format!("cut by {}", call.host));
    }
    if response.is_pruned {
        notes.push("capture gone".to_owned());
    }
    notes.extend(response.problems.iter().map(ToString::to_string));
    notes
}
