//! Asking for the two sides of a comparison.

use std::cmp::Reverse;
use std::path::Path;

use itertools::Itertools;

use super::Changes;
use super::subject::{Operand, Subject, saved};
use crate::model::Response;
use crate::text;
use crate::ui::overlay::{Choice, Typed};
use crate::ui::shell::Shell;

/// The picker lists this many of the latest responses. Older ones are reached by path or from Sessions.
const LISTED: usize = 1000;

/// Asks for the old side, or for the new one once `old` is known.
pub(super) fn ask(old: Option<Operand>, shell: &mut Shell) {
    let title = old.as_ref().map_or_else(|| "Compare".to_owned(), |old| format!("Compare {} with", old.label()));
    let all = shell.shared.model.iter().flat_map(|model| model.responses());
    let responses = all
        .filter(|it| saved(it).is_some() || it.printed_packet().is_some())
        .k_smallest_by_key(LISTED, |it| Reverse(it.at));
    let responses = responses.cloned().collect_vec();
    if responses.is_empty() {
        return ask_for_path(&title, old, shell);
    }
    let path = Choice::new("A path…", "any JSON file or capture directory");
    let choices = [path].into_iter().chain(responses.iter().map(|response| choice(response))).collect();
    shell.pick(&title.clone(), choices, move |changes: &mut Changes, chosen, shell| match chosen.checked_sub(1) {
        Some(at) => take(changes, old.clone(), Operand::Response(responses[at].clone()), shell),
        None => ask_for_path(&title, old.clone(), shell),
    });
}

fn choice(response: &Response) -> Choice {
    let names = [&response.goal_id, &response.agent_id, &response.turn_instance_id].into_iter().flatten().join(" ");
    Choice::new(names, format!("{}  {}", text::date_time(response.at), response.mode))
}

fn ask_for_path(title: &str, old: Option<Operand>, shell: &mut Shell) {
    shell.ask(&format!("{title} path: "), "", move |changes: &mut Changes, typed, shell| {
        let Typed::Submitted(typed) = typed else { return };
        let path = shell.shared.places.home.expand(Path::new(typed.trim()));
        if !typed.trim().is_empty() {
            take(changes, old.clone(), Operand::Path(path), shell);
        }
    });
}

fn take(changes: &mut Changes, old: Option<Operand>, chosen: Operand, shell: &mut Shell) {
    match old {
        Some(_) => {
            changes.shows_bytes = false;
            changes.load(Subject { old, new: chosen }, shell);
        }
        None => ask(Some(chosen), shell),
    }
}
