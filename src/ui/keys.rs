//! Keys, and the tables that bind them to actions. Help, footer and palette all read these.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, bail};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;

const NAMED: [(&str, KeyCode); 15] = [
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("space", KeyCode::Char(' ')),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    /// Control and Alt only: Shift is already in the character.
    modifiers: KeyModifiers,
}

impl From<KeyEvent> for Key {
    fn from(event: KeyEvent) -> Self {
        Self { code: event.code, modifiers: event.modifiers & (KeyModifiers::CONTROL | KeyModifiers::ALT) }
    }
}

impl FromStr for Key {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let (modifiers, name) = match text.split_once('-') {
            Some(("ctrl", name)) => (KeyModifiers::CONTROL, name),
            Some(("alt", name)) => (KeyModifiers::ALT, name),
            _ => (KeyModifiers::NONE, text),
        };
        let code = (NAMED.iter().find(|(known, _)| *known == name).map(|&(_, code)| code))
            .or_else(|| name.chars().exactly_one().ok().map(KeyCode::Char))
            .or_else(|| name.strip_prefix('f')?.parse().ok().map(KeyCode::F))
            .with_context(|| {
                format!("\"{text}\" is not a key; write it like x, X, ctrl-x, alt-x, enter, pagedown or f5")
            })?;
        Ok(Self { code, modifiers })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, name) in [(KeyModifiers::CONTROL, "ctrl-"), (KeyModifiers::ALT, "alt-")] {
            if self.modifiers.contains(modifier) {
                f.write_str(name)?;
            }
        }
        match (NAMED.iter().find(|(_, code)| *code == self.code), self.code) {
            (Some((name, _)), _) => f.write_str(name),
            (_, KeyCode::F(number)) => write!(f, "f{number}"),
            (_, code) => write!(f, "{}", code.as_char().unwrap_or('?')),
        }
    }
}

/// One row of a screen's key table.
#[derive(Clone, Copy, Debug)]
pub struct Binding<A> {
    pub action: A,
    /// The action's name in the settings file.
    pub name: &'static str,
    /// Default keys, separated by spaces. With none, the action is in the palette only.
    pub keys: &'static str,
    pub help: &'static str,
    /// A word or two for the footer. Empty keeps the action out of it.
    pub hint: &'static str,
}

pub const fn bind<A>(
    action: A,
    name: &'static str,
    keys: &'static str,
    hint: &'static str,
    help: &'static str,
) -> Binding<A> {
    Binding { action, name, keys, help, hint }
}

/// A binding with the keys in force.
#[derive(Clone, Debug)]
pub struct Bound {
    pub name: &'static str,
    pub keys: Vec<Key>,
    pub help: &'static str,
    pub hint: &'static str,
}

/// A key table with the user's changes, in the order of its bindings.
#[derive(Clone, Debug)]
pub struct Keymap {
    /// The table's name in the settings file.
    pub scope: String,
    pub rows: Vec<Bound>,
}

impl Keymap {
    pub fn new<A>(scope: &str, bindings: &[Binding<A>]) -> Self {
        let bound = |binding: &Binding<A>| Bound {
            name: binding.name,
            keys: binding.keys.split_whitespace().filter_map(|key| key.parse().ok()).collect(),
            help: binding.help,
            hint: binding.hint,
        };
        Self { scope: scope.to_owned(), rows: bindings.iter().map(bound).collect() }
    }

    /// Gives each named action the user's keys, taking them from any other action of this table.
    pub fn patch(&mut self, changes: &BTreeMap<String, Vec<String>>) -> anyhow::Result<()> {
        for (name, keys) in changes {
            let keys: Vec<Key> = keys.iter().map(|key| key.parse()).try_collect()?;
            let Some(changed) = self.rows.iter().position(|row| row.name == name) else {
                bail!("no action called \"{name}\"; there are {}", self.rows.iter().map(|row| row.name).join(", "));
            };
            self.rows.iter_mut().for_each(|row| row.keys.retain(|key| !keys.contains(key)));
            self.rows[changed].keys = keys;
        }
        Ok(())
    }

    /// The rows that `key` is bound to. Actions that never apply together may share a key.
    pub fn rows_for(&self, key: Key) -> impl Iterator<Item = usize> {
        self.rows.iter().positions(move |row| row.keys.contains(&key))
    }
}

/// A move of the cursor, with the same keys on every screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    Left,
    Right,
    HalfPageUp,
    HalfPageDown,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    /// Rows moved in a pane `height` rows tall; `None` for a sideways move.
    pub fn rows(self, height: usize) -> Option<isize> {
        let page = height.max(2) as isize;
        match self {
            Self::Up => Some(-1),
            Self::Down => Some(1),
            Self::HalfPageUp => Some(-page / 2),
            Self::HalfPageDown => Some(page / 2),
            Self::PageUp => Some(1 - page),
            Self::PageDown => Some(page - 1),
            Self::First => Some(isize::MIN),
            Self::Last => Some(isize::MAX),
            Self::Left | Self::Right => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_read_back_as_written() {
        for text in ["x", "G", "-", "ctrl-d", "alt--", "shift-tab", "space", "f", "f5", "宽"] {
            assert_eq!(text.parse::<Key>().unwrap().to_string(), text);
        }
        assert!("control-d".parse::<Key>().is_err());
    }

    #[test]
    fn a_patch_takes_its_key_from_the_action_that_had_it() {
        let mut keymap = Keymap::new("test", &[bind((), "open", "o enter", "", ""), bind((), "copy", "y", "", "")]);
        keymap.patch(&BTreeMap::from([("copy".into(), vec!["o".into()])])).unwrap();
        let rows = |key: &str| keymap.rows_for(key.parse().unwrap()).collect_vec();
        assert_eq!([rows("o"), rows("enter"), rows("y")], [vec![1], vec![0], vec![]]);
    }
}
