//! The change tree that LoopX would build against a saved file, and what it weighs.
//!
//! A plan is chosen by size alone and written afterwards, so no text is built and thrown away.

use foldhash::HashMap;
use serde_json::{Map, Value, json};

use super::envelope::{Basis, Binding, Mode, SCHEMA};
use super::table::{Class, Step, Table, bracketed, digits};
use crate::json::canonical::Error;
use crate::json::{Kind, Node, recurse};

/// What a full envelope weighs beside its binding and its value.
const FULL_FRAME: usize = r#"{"schema_version":"context_delivery_v1","mode":"full","target":,"ancestry":0,"reason":"delta_not_smaller","context":}"#.len();

/// What a saved-file delta's envelope weighs beyond that: mostly LoopX's instruction to the model.
const DELTA_SURCHARGE: usize = 728;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changes {
    /// The tree as compact JSON, with numbers spelled as the current value spells them.
    pub text: String,
    /// The tree as canonical JSON, which is how LoopX weighs it.
    pub changes_bytes: usize,
    /// The current value as canonical JSON.
    pub context_bytes: usize,
}

impl Changes {
    /// LoopX's codec test: a delta must be strictly smaller than the full envelope.
    pub fn is_smaller(&self, base: &Binding) -> bool {
        self.changes_bytes + binding_size(base) + DELTA_SURCHARGE < self.context_bytes
    }

    /// The size of LoopX's envelope for this delta, before it adds `recovery` and `baseline_reference`.
    pub fn delta_bytes(&self, base: &Binding, target: &Binding) -> usize {
        FULL_FRAME + DELTA_SURCHARGE + binding_size(base) + binding_size(target) + self.changes_bytes
    }

    /// The text of a `delivery.json` with this tree, followed by the members of `more`.
    pub fn envelope(&self, base: &Binding, target: &Binding, more: Map<String, Value>) -> String {
        let head =
            json!({"schema_version": SCHEMA, "mode": Mode::Delta, "target": target, "base": base, "ancestry": 1});
        let mut tail = Map::from_iter([("continuity_basis".to_owned(), json!(Basis::CapturedFile))]);
        tail.extend(more);
        let (head, tail) = (head.to_string(), Value::Object(tail).to_string());
        format!("{},\"changes\":{},{}\n", &head[..head.len() - 1], self.text, &tail[1..])
    }
}

fn binding_size(binding: &Binding) -> usize {
    json!(binding).to_string().len()
}

/// Encodes `current` against the saved file `base`, with nothing forced.
pub fn make(base: Node<'_>, current: Node<'_>) -> Result<Changes, Error> {
    let mut table = Table::default();
    let (base, current) = (table.add(base)?, table.add(current)?);
    let mut encoder = Encoder { table: &table, copies: HashMap::default(), edits: Vec::new() };
    encoder.offer_copies(base, 0);
    let mut text = Vec::new();
    let changes_bytes = if encoder.is_same(base, current) {
        text.extend(b"null");
        text.len()
    } else {
        let plan = encoder.plan(current, Some(base));
        encoder.write(&plan, &mut text);
        plan.size
    };
    let text = String::from_utf8(text).map_err(|_| Error::Broken)?;
    Ok(Changes { text, changes_bytes, context_bytes: table.facts(current).size })
}

/// How to send the value at `row`.
struct Plan {
    row: usize,
    form: Form,
    size: usize,
    /// It holds a whole number that is unchanged at its path, which LoopX never sends again.
    is_pinned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Literal,
    /// Of this row of the base.
    Copy(usize),
    /// An index into the encoder's edits.
    Edit(usize),
}

struct Edit {
    is_array: bool,
    nodes: Vec<Plan>,
    /// Literals that go bare, under `values`.
    values: Vec<Plan>,
    removed: Vec<Step>,
    length: Option<usize>,
}

impl Edit {
    /// Each bare value saves ten bytes and `values` costs twelve at most, so it pays from two on.
    fn group_literals(&mut self) {
        if self.nodes.iter().filter(|plan| plan.form == Form::Literal).count() >= 2 {
            self.values = self.nodes.extract_if(.., |plan| plan.form == Form::Literal).collect();
        }
    }

    /// The member that lists the nodes. Only `changed` can be left out, and only beside `values`.
    fn nodes_name(&self) -> Option<&'static str> {
        if self.is_array {
            Some("items")
        } else {
            (!self.nodes.is_empty() || self.values.is_empty()).then_some("changed")
        }
    }
}

struct Encoder<'t, 'a> {
    table: &'t Table<'a>,
    /// For each class that may be copied, the size of its smallest copy node and the row it names.
    copies: HashMap<Class, (usize, usize)>,
    edits: Vec<Edit>,
}

/// The size of `"name":` and a value.
const fn member(name: &str, value: usize) -> usize {
    name.len() + 3 + value
}

impl Encoder<'_, '_> {
    fn is_same(&self, a: usize, b: usize) -> bool {
        self.table.rows[a].class == self.table.rows[b].class
    }

    fn kind(&self, row: usize) -> Kind {
        self.table.rows[row].node.kind()
    }

    /// Notes where each value of the base can be copied from. `path` is the size of the steps to `row`.
    fn offer_copies(&mut self, row: usize, path: usize) {
        let kind = self.kind(row);
        if (kind == Kind::String || kind.is_container()) && !self.table.facts(row).has_whole_number {
            let offer = (bracketed(1, member("from", bracketed(1, path))), row);
            let best = self.copies.entry(self.table.rows[row].class).or_insert(offer);
            if offer.0 < best.0 {
                *best = offer;
            }
        }
        for child in self.table.children(row) {
            let path = path + usize::from(path > 0) + self.table.step_size(self.table.step(child));
            recurse(|| self.offer_copies(child, path));
        }
    }

    /// Chooses the node for a value that differs from its old one.
    fn plan(&mut self, row: usize, old: Option<usize>) -> Plan {
        let size = bracketed(1, member("value", self.table.facts(row).size));
        let mut plan = Plan { row, form: Form::Literal, size, is_pinned: false };
        if self.kind(row).is_container() && old.is_none_or(|old| self.kind(old) == self.kind(row)) {
            let kept_edits = self.edits.len();
            let (mut edit, is_pinned) = recurse(|| self.edit(row, old));
            edit.group_literals();
            let size = self.edit_size(&edit);
            if size < plan.size || is_pinned {
                plan = Plan { row, form: Form::Edit(self.edits.len()), size, is_pinned };
                self.edits.push(edit);
            } else {
                self.edits.truncate(kept_edits);
            }
        }
        match self.copies.get(&self.table.rows[row].class) {
            Some(&(size, source)) if size < plan.size => Plan { form: Form::Copy(source), size, ..plan },
            _ => plan,
        }
    }

    /// The edit that turns `old` into `row`, and whether it is pinned.
    fn edit(&mut self, row: usize, old: Option<usize>) -> (Edit, bool) {
        let table = self.table;
        let is_array = self.kind(row) == Kind::Array;
        let old_children = old.map_or(0..0, |old| table.children(old));
        let old_members = old_children.clone().filter(|_| !is_array);
        let mut unclaimed: HashMap<_, _> = old_members.clone().map(|child| (table.step(child), child)).collect();
        let (mut nodes, mut is_pinned) = (Vec::new(), false);
        for child in table.children(row) {
            let old = match table.step(child) {
                Step::Index(index) => old_children.clone().nth(index as usize),
                key => unclaimed.remove(&key),
            };
            if old.is_some_and(|old| self.is_same(old, child)) {
                is_pinned |= table.facts(child).has_whole_number;
            } else {
                let plan = self.plan(child, old);
                is_pinned |= plan.is_pinned;
                nodes.push(plan);
            }
        }
        let removed = old_members.map(|child| table.step(child)).filter(|key| unclaimed.contains_key(key)).collect();
        let length = table.children(row).len();
        let length = Some(length).filter(|_| is_array && (old.is_none() || length != old_children.len()));
        (Edit { is_array, nodes, values: Vec::new(), removed, length }, is_pinned)
    }

    fn edit_size(&self, edit: &Edit) -> usize {
        let keyed = |plans: &[Plan], size: &dyn Fn(&Plan) -> usize| {
            let key = |plan: &Plan| self.table.step_size(self.table.step(plan.row)) + 2 * usize::from(edit.is_array);
            bracketed(plans.len(), plans.iter().map(|plan| key(plan) + 1 + size(plan)).sum())
        };
        let removed = bracketed(edit.removed.len(), edit.removed.iter().map(|&key| self.table.step_size(key)).sum());
        let members = [
            edit.nodes_name().map(|name| member(name, keyed(&edit.nodes, &|plan| plan.size))),
            edit.length.map(|length| member("length", digits(length))),
            (!edit.removed.is_empty()).then(|| member("removed", removed)),
            (!edit.values.is_empty())
                .then(|| member("values", keyed(&edit.values, &|plan| self.table.facts(plan.row).size))),
        ];
        bracketed(members.iter().flatten().count(), members.iter().flatten().sum())
    }

    fn write(&self, plan: &Plan, out: &mut Vec<u8>) {
        out.push(b'{');
        match plan.form {
            Form::Literal => {
                write_name("value", out);
                self.write_value(plan.row, out);
            }
            Form::Copy(source) => {
                let place = |row: usize| self.table.rows[row].place;
                let path: Vec<_> =
                    std::iter::successors(place(source), |&(parent, _)| place(parent as usize)).collect();
                write_name("from", out);
                write_list(b"[]", path.into_iter().rev(), out, |(_, step), out| self.table.write_step(step, out));
            }
            Form::Edit(edit) => recurse(|| self.write_edit(&self.edits[edit], out)),
        }
        out.push(b'}');
    }

    fn write_edit(&self, edit: &Edit, out: &mut Vec<u8>) {
        if let Some(name) = edit.nodes_name() {
            write_name(name, out);
            write_list(b"{}", &edit.nodes, out, |plan, out| {
                self.write_key(plan.row, out);
                self.write(plan, out);
            });
        }
        if let Some(length) = edit.length {
            write_name("length", out);
            out.extend(length.to_string().bytes());
        }
        if !edit.removed.is_empty() {
            write_name("removed", out);
            write_list(b"[]", &edit.removed, out, |&key, out| self.table.write_step(key, out));
        }
        if !edit.values.is_empty() {
            write_name("values", out);
            write_list(b"{}", &edit.values, out, |plan, out| {
                self.write_key(plan.row, out);
                self.write_value(plan.row, out);
            });
        }
    }

    /// Writes the value without the white space that its file may have.
    fn write_value(&self, row: usize, out: &mut Vec<u8>) {
        let kind = self.kind(row);
        if !kind.is_container() {
            return out.extend_from_slice(self.table.rows[row].node.raw());
        }
        write_list(if kind == Kind::Object { b"{}" } else { b"[]" }, self.table.children(row), out, |child, out| {
            if kind == Kind::Object {
                self.write_key(child, out);
            }
            recurse(|| self.write_value(child, out));
        });
    }

    fn write_key(&self, row: usize, out: &mut Vec<u8>) {
        match self.table.step(row) {
            Step::Index(index) => out.extend(format!("\"{index}\"").bytes()),
            key => self.table.write_step(key, out),
        }
        out.push(b':');
    }
}

/// Starts a member of the node being written.
fn write_name(name: &str, out: &mut Vec<u8>) {
    if out.last() != Some(&b'{') {
        out.push(b',');
    }
    out.extend(["\"", name, "\":"].into_iter().flat_map(str::bytes));
}

fn write_list<T>(
    brackets: &[u8; 2],
    entries: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl Fn(T, &mut Vec<u8>),
) {
    out.push(brackets[0]);
    for (index, entry) in entries.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(entry, out);
    }
    out.push(brackets[1]);
}
