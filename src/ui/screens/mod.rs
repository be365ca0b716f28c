//! One module for each screen.

pub mod capture;
pub mod changes;
pub mod doctor;
mod explain;
pub mod live;
pub mod preference;
pub mod reader;
pub mod sessions;
pub mod sources;
pub mod window;

use super::screen::{AnyScreen, Erased};

/// In the order of [`Tab`](super::screen::Tab).
pub(super) fn all() -> Vec<Box<dyn AnyScreen>> {
    vec![
        Box::<Erased<sessions::Sessions>>::default(),
        Box::<Erased<capture::Capture>>::default(),
        Box::<Erased<changes::Changes>>::default(),
        Box::<Erased<doctor::Doctor>>::default(),
        Box::<Erased<live::Live>>::default(),
        Box::<Erased<preference::Preference>>::default(),
        Box::<Erased<sources::Sources>>::default(),
        Box::<Erased<window::Window>>::default(),
        Box::<Erased<reader::Reader>>::default(),
    ]
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::ui::commands::COMMANDS;
    use crate::ui::keys::Keymap;

    fn table(title: &str, keymap: &Keymap) -> String {
        let rows = keymap.rows.iter().map(|row| {
            let keys = row.keys.iter().map(|key| format!("`{key}`").replace('|', "\\|")).join(" ");
            format!("| {keys} | {} | `{}` |\n", row.help, row.name)
        });
        format!("\n## {title}\n\n| Keys | Action | In `[keys.{}]` |\n|---|---|---|\n{}", keymap.scope, rows.format(""))
    }

    /// `UPDATE_DOCS=1 cargo test` rewrites the tables.
    #[test]
    fn the_key_reference_lists_every_binding() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
        let page = std::fs::read_to_string(path).unwrap();
        let mut expected =
            page.split("\n## ").next().unwrap().to_owned() + &table("Everywhere", &Keymap::new("everywhere", COMMANDS));
        for keymap in all().iter().map(|screen| screen.keymap()) {
            expected += &table(&(keymap.scope[..1].to_uppercase() + &keymap.scope[1..]), &keymap);
        }
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(path, expected).unwrap();
        }
        assert!(page == expected, "docs/keys.md is out of date; run `UPDATE_DOCS=1 cargo test`");
    }

    #[test]
    fn a_letter_has_one_meaning() {
        let same_meaning: [&[&str]; 7] = [
            &["next", "next-match", "next-page", "next-problem", "next-turn"],
            &["previous", "previous-match", "previous-page", "previous-problem"],
            &["sort", "sizes"],
            &["open", "record", "view"],
            &["find", "search"],
            &["changes", "journal"],
            &["accept", "revoke"],
        ];
        let rows = all().into_iter().flat_map(|screen| screen.keymap().rows);
        let uses = rows.flat_map(|row| row.keys.into_iter().map(move |key| (key.to_string(), row.name)));
        for (key, names) in uses.into_group_map() {
            let is_letter = key.len() == 1 && key.chars().all(char::is_alphabetic);
            let agree = same_meaning.iter().any(|group| names.iter().all(|name| group.contains(name)));
            // The one key that goes to a delta's bytes also comes back from them.
            assert!(
                !is_letter || agree || names.iter().all_equal() || names == ["bytes", "changes"],
                "{key}: {names:?}"
            );
        }
    }

    #[test]
    fn no_screen_repeats_a_name_or_hides_a_shared_key() {
        let shared = Keymap::new("everywhere", COMMANDS);
        for keymap in all().iter().map(|screen| screen.keymap()) {
            assert!(keymap.rows.iter().map(|row| row.name).all_unique(), "{}", keymap.scope);
            for key in keymap.rows.iter().flat_map(|row| &row.keys) {
                assert_eq!(shared.rows_for(*key).next(), None, "{} takes {key}", keymap.scope);
            }
        }
    }
}
