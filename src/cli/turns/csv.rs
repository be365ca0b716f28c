//! Turns for a spreadsheet, one to a row.

use serde_json::Value;

use crate::text;
use crate::view::json::TurnJson;

/// The last columns, each with its key in a turn's `tokens`.
const TOKENS: [(&str, &str); 4] = [
    ("input_tokens", "input"),
    ("cached_input_tokens", "cached_input"),
    ("output_tokens", "output"),
    ("reasoning_output_tokens", "reasoning_output"),
];
const COLUMNS: &str = "time goal_id agent_id turn_instance_id session_id host model todo_id todo_title outcome \
                       reason mode delivery preference guard_calls offered_bytes received_bytes reader_calls seconds";

/// An unknown value is an empty cell.
pub fn of<'a>(turns: impl Iterator<Item = TurnJson<'a>>) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS.split(' ').chain(TOKENS.map(|(column, _)| column)))?;
    for turn in turns {
        let turn = serde_json::to_value(turn)?;
        let values = COLUMNS.split(' ').map(|key| &turn[key]).chain(TOKENS.map(|(_, key)| &turn["tokens"][key]));
        writer.write_record(values.map(cell))?;
    }
    Ok(writer.into_inner()?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => as_text(words),
        number => number.to_string(),
    }
}

/// Puts a quote mark ahead of whatever would start a formula. Where `;` is the separator, a cell starts after one.
fn as_text(words: &str) -> String {
    let guarded = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    text::visible(words).split_inclusive(';').map(guarded).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_text_starts_a_formula() {
        let cells = ["=1+1", " @SUM(A1)", "-2", "\t=1", "a;=1", "a - b"].map(super::as_text);
        assert_eq!(cells, ["'=1+1", "' @SUM(A1)", "'-2", "\\t=1", "a;'=1", "a - b"]);
    }
}
