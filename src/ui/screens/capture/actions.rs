//! The Capture screen's keys, and what they do.

use anyhow::Context;

use super::matches::Matches;
use super::{Capture, Listing, Opening, View};
use crate::fs::Problem;
use crate::json::outline::{ALL_LEVELS, Outline};
use crate::json::search::Syntax;
use crate::json::{Kind, Node, pretty};
use crate::model::Direction;
use crate::text;
use crate::ui::export::Export;
use crate::ui::jobs::Slot;
use crate::ui::keys::{Binding, bind};
use crate::ui::overlay::Choice;
use crate::ui::screens::reader::{Reading, looks_like_markdown};
use crate::ui::shell::Shell;
use crate::ui::theme::Role;
use crate::ui::widgets::List;

const DECODE: Slot = Slot::shown("Decoding");

const SAME_FOLDS: &str = "The rows in view are like that already.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The actions on Enter. One of them applies at a time.
    Enter(Entry),
    Fold,
    Search(Syntax),
    SearchKey,
    NextMatch(bool),
    Matches,
    Sizes,
    GoTo,
    NextFile(bool),
    Turn(Direction),
    Copy,
    Read,
    Sibling(bool),
    Parent,
    UnfoldBelow(usize),
    UnfoldAll(usize),
    FoldToDepth,
    History(bool),
    Detail,
    Follow,
    Save,
    Pipe,
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Fold,
    Read,
    Embedded,
    Link,
    Row,
}

pub(super) const BINDINGS: &[Binding<Action>] = &[
    bind(Action::Enter(Entry::Fold), "enter-container", "enter", "fold", "Fold or unfold a container"),
    bind(Action::Enter(Entry::Read), "enter-value", "enter", "read", "Read a string full-screen"),
    bind(Action::Enter(Entry::Embedded), "enter-json", "enter", "unfold JSON", "Unfold the JSON inside a string"),
    bind(Action::Enter(Entry::Link), "enter-reference", "enter", "follow", "Follow a reference"),
    bind(Action::Enter(Entry::Row), "enter-row", "enter", "show", "Show a listed row in the tree"),
    bind(Action::NextMatch(true), "next-match", "n", "next", "Next match"),
    bind(Action::NextMatch(false), "previous-match", "N", "", "Previous match"),
    bind(Action::Matches, "matches", "m", "matches", "List only the matches"),
    bind(Action::Search(Syntax::Literal), "search", "/", "search", "Search keys and values"),
    bind(Action::Search(Syntax::Regex), "search-regex", "\\", "", "Search by regex"),
    bind(Action::SearchKey, "search-key", "*", "", "Search for the selected key"),
    bind(Action::GoTo, "go-to", "p .", "pointer", "Go to a pointer"),
    bind(Action::NextFile(true), "next-file", "tab", "file", "The capture's next file, same pointer"),
    bind(Action::NextFile(false), "previous-file", "shift-tab", "", "The capture's previous file"),
    bind(Action::Turn(Direction::Earlier), "earlier-turn", "{", "", "The same pointer in the turn before"),
    bind(Action::Turn(Direction::Later), "later-turn", "}", "", "The same pointer in the turn after"),
    bind(Action::Copy, "copy", "y", "copy", "Copy pointer, value, key or path"),
    bind(Action::Sizes, "sizes", "s", "sizes", "Sort by size, with repeats marked"),
    bind(Action::Read, "read", "r", "", "Read any value full-screen"),
    bind(Action::Fold, "fold", "space", "", "Fold or unfold"),
    bind(Action::Sibling(true), "next-sibling", "J", "", "Next sibling"),
    bind(Action::Sibling(false), "previous-sibling", "K", "", "Previous sibling"),
    bind(Action::Parent, "parent", "H", "", "Parent"),
    bind(Action::UnfoldBelow(ALL_LEVELS), "unfold-below", "e", "", "Unfold everything below"),
    bind(Action::UnfoldBelow(0), "fold-below", "c", "", "Fold everything below"),
    bind(Action::UnfoldAll(ALL_LEVELS), "unfold-all", "E", "", "Unfold the whole document"),
    bind(Action::UnfoldAll(1), "fold-all", "C", "", "Fold to the top level"),
    bind(Action::FoldToDepth, "fold-to-depth", "z", "depth", "Fold to a depth"),
    bind(Action::History(false), "go-back", "[ ctrl-o", "", "Back to the previous place"),
    bind(Action::History(true), "go-forward", "]", "", "Forward again"),
    bind(Action::Detail, "detail", "v", "", "Show or hide the value pane"),
    bind(Action::Follow, "follow", "F", "", "Follow the end of a growing file"),
    bind(Action::Save, "save", "S", "", "Save the value to a file"),
    bind(Action::Pipe, "pipe", "|", "", "Send to a command, pager or editor"),
    bind(Action::Open, "open", "o", "open", "Open a path, command or reference"),
];

impl Capture {
    /// What Enter does on the selected row.
    pub(super) fn primary_action(&self) -> Action {
        let selected = self.view.as_ref().map(|view| view.outline.selected());
        Action::Enter(match selected {
            _ if !matches!(self.listing, Listing::Tree) => Entry::Row,
            Some(row) if row.is_open.is_some() => Entry::Fold,
            _ if self.view.as_ref().and_then(View::link).is_some() => Entry::Link,
            Some(row) if holds_json(row.child.value) => Entry::Embedded,
            _ => Entry::Read,
        })
    }

    pub(super) fn can(&self, action: Action) -> bool {
        let Some(view) = &self.view else {
            return action == Action::Open || (action == Action::History(false) && self.history.can_go(false));
        };
        match action {
            Action::Enter(_) => action == self.primary_action(),
            Action::NextMatch(_) | Action::Matches => !self.search.matches.is_empty(),
            Action::SearchKey => view.outline.selected().child.key.is_some(),
            Action::NextFile(_) => view.siblings.len() > 1,
            Action::History(is_forward) => self.history.can_go(is_forward),
            _ => true,
        }
    }

    pub(super) fn perform(&mut self, action: Action, shell: &mut Shell) {
        match action {
            Action::Open => return Self::ask_what_to_open(shell),
            Action::History(is_forward) => {
                if let Some(view) = self.history.go(is_forward, &mut self.view) {
                    self.show(view, shell);
                }
                return;
            }
            Action::Copy
            | Action::Read
            | Action::Save
            | Action::Pipe
            | Action::Detail
            | Action::Matches
            | Action::Sizes => {}
            _ => self.listing = Listing::Tree,
        }
        let Some(view) = &mut self.view else { return };
        match action {
            Action::Fold | Action::Enter(Entry::Fold) => {
                self.change(shell, Outline::toggle, "This row has nothing to fold.")
            }
            Action::Read | Action::Enter(Entry::Read) => self.read(shell),
            Action::Enter(Entry::Embedded) => self.unfold_string(shell),
            Action::Enter(Entry::Link) => self.follow_link(shell),
            Action::Sizes => self.toggle_sizes(shell),
            Action::Search(syntax) => self.ask_what_to_find(syntax, shell),
            Action::SearchKey => self.find_selected_key(shell),
            Action::NextMatch(is_forward) => self.search.step(is_forward, &mut view.outline),
            Action::Matches => self.toggle_matches(),
            Action::GoTo => self.ask_for_pointer(shell),
            Action::NextFile(is_forward) => self.switch_file(is_forward, shell),
            Action::Turn(direction) => self.switch_turn(direction, shell),
            Action::Copy => offer_copies(view, shell),
            Action::Sibling(true) => self.change(shell, |it| it.jump(true), "No sibling comes after this row."),
            Action::Sibling(false) => self.change(shell, |it| it.jump(false), "No sibling comes before this row."),
            Action::Parent => self.change(shell, Outline::climb, "This is the top of the document."),
            Action::UnfoldBelow(levels) => self.change(shell, |it| it.unfold_below(levels), SAME_FOLDS),
            Action::UnfoldAll(levels) => self.change(shell, |it| it.unfold_all(levels), SAME_FOLDS),
            Action::FoldToDepth => ask_for_depth(shell),
            Action::Detail => self.hides_detail = !self.hides_detail,
            Action::Follow => {
                self.is_following = !self.is_following;
                view.outline.move_by(if self.is_following { isize::MAX } else { 0 });
            }
            Action::Save => self.export(shell, Export::save::<Self>),
            Action::Pipe => self.export(shell, Export::pipe::<Self>),
            Action::Enter(Entry::Row) | Action::Open | Action::History(_) => {}
        }
    }

    /// Moves or folds the tree, and says `why_not` if that shows nothing new.
    fn change(&mut self, shell: &mut Shell, change: impl FnOnce(&mut Outline), why_not: &str) {
        if self.view.as_mut().is_some_and(|view| !self.tree.change(&mut view.outline, change)) {
            shell.say(Role::Dim, why_not);
        }
    }

    fn toggle_matches(&mut self) {
        let Some(view) = &mut self.view else { return };
        if matches!(std::mem::take(&mut self.listing), Listing::Matches(_)) {
            return;
        }
        let mut list = List::default();
        list.set_len(self.search.matches.len());
        list.select(self.search.number_from(view.outline.selected().offset()));
        self.search.show(list.selected(), &mut view.outline);
        self.listing = Listing::Matches(Matches::new(list));
    }

    /// Hands `then` what `work` makes of the selected value, off the UI thread since it may be huge.
    fn with_value<T: Send + 'static>(
        &mut self,
        shell: &mut Shell,
        work: fn(&Outline) -> Result<T, Problem>,
        then: impl FnOnce(&mut Self, T, &mut Shell) + Send + 'static,
    ) {
        let Some(outline) = self.view.as_ref().map(|view| view.outline.clone()) else { return };
        self.wait_for(DECODE, shell, move || work(&outline).context("the file"), then);
    }

    fn export(&mut self, shell: &mut Shell, send: fn(Export, &mut Shell)) {
        let Some(file_name) = self.view.as_ref().map(file_name) else { return };
        self.with_value(shell, exported, move |_, bytes, shell| {
            send(Export::new(&file_name, move || bytes.clone()), shell);
        });
    }

    fn read(&mut self, shell: &mut Shell) {
        let Some(view) = &self.view else { return };
        let (title, file_name) = (place_name(view), file_name(view));
        let is_string = view.outline.selected().child.value.kind() == Kind::String;
        self.with_value(shell, readable_selection, move |capture, text, shell| {
            let is_markdown = is_string && looks_like_markdown(&text);
            shell.read(Reading { title, text, file_name, is_markdown, query: capture.search.query.clone() });
        });
    }

    fn unfold_string(&mut self, shell: &mut Shell) {
        let Some(name) = self.view.as_ref().map(|view| format!("JSON inside {}", place_name(view))) else { return };
        self.with_value(shell, readable_selection, |capture, text, shell| {
            capture.step_into(Opening::text(name, text), shell)
        });
    }
}

/// Whether a string is worth opening as a document. Only a short one is parsed to be sure.
pub(super) fn holds_json(node: Node<'_>) -> bool {
    let Some(string) = node.as_str() else { return false };
    let start = string.split_near(64).0.decode();
    let mut significant = start.chars().filter(|c| !c.is_whitespace());
    let starts_well = matches!(
        (significant.next(), significant.next()),
        (Some('{'), Some('"')) | (Some('['), Some('"' | '{' | '[' | '-' | '0'..='9'))
    );
    starts_well && (node.size() > 4096 || crate::json::Document::parse(string.decode().into_owned()).is_ok())
}

/// A string decoded, anything else indented.
fn readable(node: Node<'_>) -> String {
    node.string().map_or_else(|| String::from_utf8_lossy(&pretty::indented(node)).into_owned(), Into::into)
}

fn readable_selection(outline: &Outline) -> Result<String, Problem> {
    let value = outline.selected().child.value;
    if value.is_lines() {
        return Ok(String::from_utf8_lossy(&outline.selected_text(usize::MAX)?).into_owned());
    }
    Ok(readable(value))
}

fn place_name(view: &View) -> String {
    let pointer = view.outline.pointer();
    if pointer.is_root() { view.name.clone() } else { pointer.to_string() }
}

fn file_name(view: &View) -> String {
    let row = view.outline.selected();
    let stem = row.child.key.map_or("value".into(), |key| key.split_near(60).0.decode());
    format!("{stem}.{}", if row.child.value.kind() == Kind::String { "txt" } else { "json" })
}

/// A string decoded, anything else exactly as the file has it.
fn exported(outline: &Outline) -> Result<Vec<u8>, Problem> {
    if let Some(text) = outline.selected().child.value.string() {
        return Ok(text.into_owned().into_bytes());
    }
    let mut bytes = outline.selected_text(usize::MAX)?.into_owned();
    bytes.push(b'\n');
    Ok(bytes)
}

fn offer_copies(view: &View, shell: &mut Shell) {
    let (row, pointer) = (view.outline.selected(), view.outline.pointer());
    let value = row.child.value;
    let mut items = vec![('p', "pointer", pointer.to_string())];
    // Longer values do not fit the clipboard; the start is enough to be told so.
    let fits = row.size() <= Shell::CLIPBOARD_LIMIT as u64;
    match view.outline.selected_text(Shell::CLIPBOARD_LIMIT + 1) {
        Ok(text) => items.push(('v', "exact value", String::from_utf8_lossy(&text).into_owned())),
        Err(problem) => return shell.fail(anyhow::Error::new(problem).context("the file")),
    }
    if row.depth > 0 {
        items.push(('k', "key", row.child.token().into_owned()));
    }
    if fits && value.kind() == Kind::String {
        items.push(('s', "decoded string", readable(value)));
    } else if fits && value.has_children() && !value.is_lines() {
        items.push(('y', "value, indented", readable(value)));
        items.push(('l', "value on one line", String::from_utf8_lossy(&pretty::compact(value)).into_owned()));
    }
    if view.version.stamp.is_some()
        && let Some((path, _)) = view.file.as_ref()
    {
        items.push(('f', "file's path", path.display().to_string()));
        items.extend(view.version.digest.map(|digest| ('d', "file's digest", digest.to_string())));
        items.push((
            'c',
            "command",
            text::shell_command(["ctxscope", "get", &path.to_string_lossy(), pointer.as_str()]),
        ));
    }
    shell.copy_menu(items);
}

fn ask_for_depth(shell: &mut Shell) {
    let choices =
        ('1'..='9').zip(1..).map(|(key, levels)| Choice::new(text::counted(levels, "level"), "").on(key)).collect();
    shell.menu("Fold to depth", choices, |capture: &mut Capture, chosen, shell| {
        capture.perform(Action::UnfoldAll(chosen + 1), shell)
    });
}
