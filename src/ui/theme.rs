//! Themes: a style for each role, read from `themes/` and patched by the user's own.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, bail};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::view::{Cell, Tone};
use crate::{config, text};

/// The first is the default, and the base that every other theme patches.
pub const BUILT_IN: [(&str, &str); 7] = [
    ("terminal", include_str!("../../themes/terminal.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("ember", include_str!("../../themes/ember.toml")),
    ("paper", include_str!("../../themes/paper.toml")),
    ("mono", include_str!("../../themes/mono.toml")),
];

/// What a piece of text is for. Colour never carries a meaning alone: pair it with a word or mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// The screen's background and its ordinary text.
    Base,
    /// Ordinary text, on whatever lies behind it.
    Text,
    Dim,
    Heading,
    Accent,
    Border,
    Focus,
    Selection,
    /// The selected row of a pane that does not have the keys.
    Resting,
    Tab,
    Matched,
    Key,
    String,
    Number,
    Literal,
    Link,
    Full,
    Delta,
    Added,
    Removed,
    Good,
    Warning,
    Bad,
}

impl From<Tone> for Role {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Plain => Self::Text,
            Tone::Dim => Self::Dim,
            Tone::Heading => Self::Heading,
            Tone::Accent => Self::Accent,
            Tone::Good => Self::Good,
            Tone::Warning => Self::Warning,
            Tone::Bad => Self::Bad,
            Tone::Full => Self::Full,
            Tone::Delta => Self::Delta,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Theme {
    pub name: String,
    styles: [Style; Role::Bad as usize + 1],
}

impl Theme {
    /// A built-in theme or a theme file, with the user's `colors` on top.
    pub fn load(name: &str, colors: &BTreeMap<String, String>) -> anyhow::Result<Self> {
        let mut theme = Self { name: name.to_owned(), styles: Default::default() };
        theme.patch_from(BUILT_IN[0].1)?;
        match BUILT_IN.iter().position(|(known, _)| *known == name) {
            Some(0) => {}
            Some(found) => theme.patch_from(BUILT_IN[found].1)?,
            None if Path::new(name).exists() => {
                let source = config::read_text(Path::new(name))?;
                theme.patch_from(&source).with_context(|| name.to_owned())?;
            }
            None => bail!(
                "no theme or file called \"{name}\"; the themes are {}",
                BUILT_IN.map(|(name, _)| name).join(", ")
            ),
        }
        theme.patch(colors).context("[colors] in the settings")?;
        Ok(theme)
    }

    /// The theme in force when none is named.
    pub fn default_name() -> &'static str {
        if config::wants_colour() { BUILT_IN[0].0 } else { "mono" }
    }

    fn patch_from(&mut self, source: &str) -> anyhow::Result<()> {
        self.patch(&toml::from_str(source)?)
    }

    fn patch(&mut self, styles: &BTreeMap<String, String>) -> anyhow::Result<()> {
        for (name, style) in styles {
            let role =
                Role::deserialize(name.as_str().into_deserializer()).map_err(|error: serde::de::value::Error| error)?;
            self.styles[role as usize] = parse_style(style).with_context(|| format!("{name} = \"{style}\""))?;
        }
        Ok(())
    }

    pub fn cell(&self, cell: Cell) -> Span<'static> {
        Span::styled(cell.text, self.style(cell.tone.into()))
    }

    pub fn line(&self, cells: impl IntoIterator<Item = Cell>) -> Line<'static> {
        cells.into_iter().map(|cell| self.cell(cell)).collect()
    }

    pub fn style(&self, role: Role) -> Style {
        self.styles[role as usize]
    }

    /// `text` in a role's style, with its control and direction characters made visible.
    pub fn span(&self, role: Role, text: impl AsRef<str>) -> Span<'static> {
        Span::styled(text::visible(text.as_ref()).into_owned(), self.style(role))
    }
}

/// `yellow`, `#1e222a on white`, `bold underline`.
fn parse_style(text: &str) -> anyhow::Result<Style> {
    let colour = |word: &str| {
        word.parse::<Color>().ok().with_context(|| {
            format!("\"{word}\" is not a colour (a name, 0 to 255 or #rrggbb), bold, dim, italic, underline, reverse or strike")
        })
    };
    let mut style = Style::new();
    let mut words = text.split_whitespace();
    while let Some(word) = words.next() {
        style = match word {
            "bold" => style.add_modifier(Modifier::BOLD),
            "dim" => style.add_modifier(Modifier::DIM),
            "italic" => style.add_modifier(Modifier::ITALIC),
            "underline" => style.add_modifier(Modifier::UNDERLINED),
            "reverse" => style.add_modifier(Modifier::REVERSED),
            "strike" => style.add_modifier(Modifier::CROSSED_OUT),
            "on" => style.bg(colour(words.next().context("\"on\" needs a colour after it")?)?),
            _ => style.fg(colour(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(name: &str, colors: &[(&str, &str)]) -> anyhow::Result<Theme> {
        Theme::load(name, &colors.iter().map(|&(role, style)| (role.into(), style.into())).collect())
    }

    #[test]
    fn every_built_in_theme_names_every_role() {
        for (name, source) in BUILT_IN {
            assert_eq!(
                toml::from_str::<toml::Table>(source).unwrap().len(),
                load(name, &[]).unwrap().styles.len(),
                "{name}"
            );
        }
    }

    #[test]
    fn the_theme_for_no_color_has_none() {
        let is_plain = |colour: Option<Color>| colour.is_none_or(|colour| colour == Color::Reset);
        assert!(load("mono", &[]).unwrap().styles.iter().all(|style| is_plain(style.fg) && is_plain(style.bg)));
    }

    #[test]
    fn a_patch_changes_one_role_and_names_its_mistakes() {
        let theme = load("dark", &[("key", "bold red on #000001")]).unwrap();
        assert_eq!(
            theme.style(Role::Key),
            Style::new().fg(Color::Red).bg(Color::Rgb(0, 0, 1)).add_modifier(Modifier::BOLD)
        );
        assert_eq!(theme.style(Role::String), load("dark", &[]).unwrap().style(Role::String));
        assert!(format!("{:#}", load("dark", &[("kee", "red")]).unwrap_err()).contains("`kee`"));
        assert!(format!("{:#}", load("dark", &[("key", "rde")]).unwrap_err()).contains("\"rde\" is not a colour"));
    }
}
