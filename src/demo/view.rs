//! The required view: a packet with its supporting material deferred and repeated todos shared.

use serde_json::{Value, json};

use super::capture::SavedFile;
use super::packet::OUTCOMES;

/// The work context lists the requirements again.
const REPEATED_OUTCOMES: &str = "/interaction_contract/agent_channel/work_context/sources/0/content\
    /goal_acceptance_contract/outcome_requirements/outcomes";

const ALL_TODOS: &str = "/agent_todo_summary/items";
const LANES: [&str; 2] = ["/agent_todo_summary/first_open_items", "/agent_todo_summary/claimed_open_items"];

/// All that is taken out can be found in `projection`.
pub(super) fn required(mut packet: Value, projection: &SavedFile) -> Value {
    for list in [OUTCOMES, REPEATED_OUTCOMES] {
        for (index, outcome) in rows(packet.pointer_mut(list)).enumerate() {
            defer(outcome, format!("{list}/{index}"));
        }
    }
    let todos: Vec<_> = rows(packet.pointer_mut(ALL_TODOS)).map(|todo| todo["todo_id"].clone()).collect();
    for lane in LANES {
        for row in rows(packet.pointer_mut(lane)) {
            if let Some(index) = todos.iter().position(|id| *id == row["todo_id"]) {
                *row = json!({"todo_id": todos[index], "context_ref": format!("{ALL_TODOS}/{index}")});
            }
        }
    }
    packet["context_details"] = json!({
        "path": projection.path,
        "sha256": projection.sha256,
        "command_template": projection.read_command(&["<pointer>"]),
        "instruction": "Sources, review notes and evidence were left out. Select them from this file when needed.",
    });
    packet["context_reference_instruction"] =
        json!("A `context_ref` is a JSON Pointer to the whole row, in this file.");
    packet
}

fn rows(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

fn defer(outcome: &mut Value, pointer: String) {
    let Some(outcome) = outcome.as_object_mut() else { return };
    outcome.shift_remove("sources");
    for review in rows(outcome.get_mut("requirements")).filter_map(|row| row.get_mut("agent_review")?.as_object_mut()) {
        review.retain(|key, _| key != "note" && key != "evidence_refs");
    }
    outcome.insert("supporting_material_pointer".to_owned(), pointer.into());
}
