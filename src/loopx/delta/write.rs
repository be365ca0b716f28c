//! Writing the change tree that a plan describes.

use std::ops::Range;

use super::copies::Copies;
use super::facts::{Step, entries};
use super::plan::{Edit, Form, Planner};
use crate::json::{Kind, Node, recurse, write_string};

pub(super) struct Writer<'p, 'a> {
    pub planner: &'p Planner<'p, 'a>,
    pub copies: &'p Copies<'a>,
    pub out: Vec<u8>,
}

impl Writer<'_, '_> {
    pub fn node(&mut self, value: Node<'_>, form: Form) {
        self.out.push(b'{');
        match form {
            Form::Literal => {
                self.name("value");
                self.value(value);
            }
            Form::Copy(source) => {
                self.name("from");
                self.list(b"[]", self.copies.path(source), Self::step);
            }
            Form::Edit(edit) => recurse(|| self.edit(&self.planner.edits[edit as usize])),
        }
        self.out.push(b'}');
    }

    fn edit(&mut self, edit: &Edit) {
        let sent = part(&self.planner.sent, &edit.sent);
        let is_bare = |form| edit.has_values && form == Form::Literal;
        if let Some(name) = edit.nodes_name {
            self.name(name);
            self.list(b"{}", sent.iter().filter(|child| !is_bare(child.form)), |this, child| {
                this.key(child.step);
                this.node(child.value, child.form);
            });
        }
        if let Some(length) = edit.length {
            self.name("length");
            self.number(length as usize);
        }
        if !edit.removed.is_empty() {
            self.name("removed");
            self.list(b"[]", part(&self.planner.removed, &edit.removed).iter().copied(), Self::step);
        }
        if edit.has_values {
            self.name("values");
            self.list(b"{}", sent.iter().filter(|child| is_bare(child.form)), |this, child| {
                this.key(child.step);
                this.value(child.value);
            });
        }
    }

    /// Writes the value without the white space that its file may have.
    fn value(&mut self, value: Node<'_>) {
        match value.kind() {
            Kind::Object => self.list(b"{}", entries(value), |this, member| {
                this.key(member.step);
                recurse(|| this.value(member.value));
            }),
            Kind::Array => self.list(b"[]", value.items(), |this, item| recurse(|| this.value(item))),
            _ => self.out.extend_from_slice(value.raw()),
        }
    }

    /// Writes a key as a string and an index as a number.
    fn step(&mut self, step: Step<'_>) {
        match step {
            Step::Key(key) => write_string(&key.code_points(), &mut self.out),
            Step::Index(index) => self.number(index),
        }
    }

    fn key(&mut self, step: Step<'_>) {
        let quote: &[u8] = if matches!(step, Step::Index(_)) { b"\"" } else { b"" };
        self.out.extend_from_slice(quote);
        self.step(step);
        self.out.extend_from_slice(quote);
        self.out.push(b':');
    }

    fn number(&mut self, number: usize) {
        self.out.extend_from_slice(number.to_string().as_bytes());
    }

    /// Starts a member of the node being written.
    fn name(&mut self, name: &str) {
        if self.out.last() != Some(&b'{') {
            self.out.push(b',');
        }
        write_string(name.as_bytes(), &mut self.out);
        self.out.push(b':');
    }

    fn list<T>(&mut self, brackets: &[u8; 2], entries: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.out.push(brackets[0]);
        for (index, entry) in entries.into_iter().enumerate() {
            if index > 0 {
                self.out.push(b',');
            }
            write(self, entry);
        }
        self.out.push(brackets[1]);
    }
}

fn part<'l, T>(list: &'l [T], range: &Range<u32>) -> &'l [T] {
    &list[range.start as usize..range.end as usize]
}
