//! Getting a value out: to a new file, or to a command, pager or editor.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::Context;

use super::jobs::Slot;
use super::overlay::{Choice, Typed};
use super::screen::Screen;
use super::shell::{Request, Shell};
use super::theme::Role;
use crate::text::Size;

/// Bytes that are only produced once the user has said where they go.
#[derive(Clone)]
pub struct Export {
    file_name: String,
    content: Arc<dyn Fn() -> Vec<u8> + Send + Sync>,
}

impl Export {
    pub fn new(file_name: &str, content: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> Self {
        // The name often comes from a document's key, which must not steer the path.
        let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let file_name: String = file_name.chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
        Self { file_name: file_name.trim_start_matches(['.', '-']).to_owned(), content: Arc::new(content) }
    }

    /// Asks for a path and writes a private file there. Never replaces one.
    pub fn save<S: Screen>(self, shell: &mut Shell) {
        shell.ask("Save as", &self.file_name.clone(), move |_: &mut S, typed, shell| {
            let Typed::Submitted(name) = typed else { return };
            let export = self.clone();
            let save = move || export.write_new(&name);
            shell.try_spawn(Slot::write("Saving"), save, |_: &mut S, (path, size), shell| {
                shell.say(Role::Good, format_args!("✓ Saved {size} to {}", path.display()));
            });
        });
    }

    fn write_new(&self, name: &str) -> anyhow::Result<(PathBuf, Size)> {
        let in_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let path = std::path::absolute(in_home.unwrap_or_else(|| name.into()))?;
        let content = (self.content)();
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().context("that is not a file name")?)?;
            file.write_all(&content)?;
            anyhow::Ok(file.persist_noclobber(&path).map_err(|failure| failure.error)?)
        };
        write().with_context(|| format!("not saved to {}", path.display()))?;
        Ok((path, Size(content.len() as u64)))
    }

    /// Asks where to send the bytes, and lends that program the terminal.
    pub fn pipe<S: Screen>(self, shell: &mut Shell) {
        let program = |names: &[&str], fallback: &str| {
            names
                .iter()
                .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
                .unwrap_or(fallback.to_owned())
        };
        let (pager, editor) = (program(&["PAGER"], "less"), program(&["VISUAL", "EDITOR"], "vi"));
        let choices = vec![
            Choice::new("a command", "reads the value on its standard input").on('c'),
            Choice::new("the pager", &pager).on('p'),
            Choice::new("the editor", format!("{editor}, on a temporary copy")).on('e'),
        ];
        shell.menu("Send to", choices, move |_: &mut S, chosen, shell| match chosen {
            0 => self.clone().ask_for_command::<S>(shell),
            1 => self.feed(&pager, false, shell),
            _ => self.edit(&editor, shell).unwrap_or_else(|error| shell.fail(error)),
        });
    }

    fn ask_for_command<S: Screen>(self, shell: &mut Shell) {
        shell.ask("|", "", move |_: &mut S, typed, shell| {
            if let Typed::Submitted(line) = typed {
                self.feed(&line, true, shell);
            }
        });
    }

    fn feed(&self, line: &str, pauses: bool, shell: &mut Shell) {
        shell.requests.push(Request::Run { command: script(line), input: Some((self.content)()), pauses, guard: None });
    }

    fn edit(&self, editor: &str, shell: &mut Shell) -> std::io::Result<()> {
        let mut file =
            tempfile::Builder::new().prefix("ctxscope-").suffix(&format!("-{}", self.file_name)).tempfile()?;
        file.write_all(&(self.content)())?;
        let mut command = script(&format!("{editor} \"$1\""));
        command.arg("sh").arg(file.path());
        shell.requests.push(Request::Run { command, input: None, pauses: false, guard: Some(file.into_temp_path()) });
        Ok(())
    }
}

/// A shell line that the user typed or set. The value itself never enters it.
fn script(line: &str) -> Box<Command> {
    let mut command = Command::new("sh");
    command.arg("-c").arg(line);
    Box::new(command)
}
