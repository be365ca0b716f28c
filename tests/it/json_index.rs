//! The index held to serde_json, on seeded valid and damaged input.

use ctxscope::json::{Document, Kind, Layout, Node, Pointer};
use fastrand::Rng;
use serde_json::{Value, json};

/// Seeded cases per test; `CTXSCOPE_FUZZ_ROUNDS` raises it for a long run.
pub fn rounds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("CTXSCOPE_FUZZ_ROUNDS").map_or(quick, |rounds| rounds.parse().unwrap())
}

pub fn random_text(rng: &mut Rng) -> String {
    const PIECES: [&str; 14] =
        ["a", "id", "7", " ", "\"", "\\", "/", "~", "\n", "\u{1b}", "宽", "🙂", "],{", "plain words here "];
    let length = if rng.u8(..40) == 0 { 400 } else { rng.usize(..5) };
    (0..length).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

pub fn random_value(rng: &mut Rng, levels: usize) -> Value {
    let length = if levels == 1 && rng.u8(..12) == 0 { 900 } else { rng.usize(..6) };
    match rng.u8(..if levels == 0 { 6 } else { 12 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i32(..)),
        3 => json!(rng.f64() * 1e3),
        4 | 5 => json!(random_text(rng)),
        6..9 => (0..length).map(|_| random_value(rng, levels - 1)).collect(),
        _ => Value::Object((0..length).map(|_| (random_text(rng), random_value(rng, levels - 1))).collect()),
    }
}

/// Cuts, drops, overwrites or inserts at one place.
pub fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..=bytes.len());
    let byte = rng.choice(b"{}[],:\"\\u0-1e.E+ \n\tntx\x00\xff\xe5").copied().unwrap();
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 if at < bytes.len() => drop(bytes.remove(at)),
        2 if at < bytes.len() => bytes[at] = byte,
        _ => bytes.insert(at, byte),
    }
}

fn random_document(rng: &mut Rng) -> (Value, Vec<u8>) {
    let value = random_value(rng, 3);
    let text = if rng.bool() { serde_json::to_vec_pretty(&value) } else { serde_json::to_vec(&value) };
    (value, text.unwrap())
}

/// Every way down from `node` agrees with every other.
fn check_navigation(node: Node<'_>) {
    let children: Vec<_> = node.children().collect();
    assert_eq!(node.count(), children.len());
    assert!(node.child(children.len()).is_none());
    for child in children.iter().step_by(1 + children.len() / 8) {
        assert_eq!(node.child(child.index).unwrap().value.range(), child.value.range());
        assert_eq!(node.children_after(child.offset).next().unwrap().index, child.index);
        check_navigation(child.value);
    }
}

fn check_values(root: Node<'_>, pointer: &Pointer, node: Node<'_>, expected: &Value) {
    assert_eq!(&node.deserialize::<Value>().unwrap(), expected);
    assert_eq!(node.string().as_deref(), expected.as_str());
    assert_eq!(root.select(&pointer.as_str().parse().unwrap()).unwrap().range(), node.range());
    for child in node.children().step_by(1 + node.count() / 8) {
        let step = Pointer::default().join(&child.token());
        check_values(root, &pointer.join(&child.token()), child.value, expected.pointer(step.as_str()).unwrap());
    }
}

#[test]
fn valid_input_reads_as_serde_json_reads_it() {
    for seed in rounds(300) {
        let (value, text) = random_document(&mut Rng::with_seed(seed));
        let document = Document::parse(text).unwrap();
        check_navigation(document.root());
        check_values(document.root(), &Pointer::default(), document.root(), &value);
    }
}

#[test]
fn damaged_input_is_refused_when_serde_json_refuses_it_and_stays_walkable() {
    for seed in rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let (_, mut text) = random_document(&mut rng);
        (0..rng.u8(1..4)).for_each(|_| damage(&mut rng, &mut text));
        let is_json =
            str::from_utf8(&text).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        assert_eq!(Document::parse(text.clone()).is_ok(), is_json, "seed {seed}");
        for layout in [Layout::Single, Layout::Lines, Layout::Either] {
            check_navigation(Document::salvage(text.clone(), layout).root());
        }
    }
}

#[test]
fn long_strings_read_the_same_wherever_their_escapes_fall() {
    let pieces =
        ["a", "é", "}", "[", "plain text ", r"\\", r"\\\\", r#"\""#, r"\n", r"\t", r"\/", r"\u00e9", r"\ud83d\ude00"];
    for seed in rounds(500) {
        let rng = &mut Rng::with_seed(seed);
        let spelled: String = (0..rng.usize(..120)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let text = format!(r#"[{{"a":["{spelled}"]}},"{spelled}"]"#);
        let document = Document::parse(text.clone()).unwrap();
        let expected: Value = serde_json::from_str(&text).unwrap();
        let last = document.root().items().nth(1).unwrap();
        assert_eq!(last.string().as_deref(), expected[1].as_str(), "{text}");

        let mut damaged = text.into_bytes();
        let at = rng.usize(..damaged.len());
        damaged[at] = b"\\\"\nx"[rng.usize(..4)];
        let is_json =
            str::from_utf8(&damaged).is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        assert_eq!(Document::parse(damaged).is_ok(), is_json, "seed {seed}");
    }
}

#[test]
fn a_cut_document_keeps_what_came_before() {
    let document = Document::salvage("{\"rows\": [1, {\"a\": 2}],\n \"tail\": [\"宽 and", Layout::Single);
    assert_eq!(
        document.error().unwrap().to_string(),
        "truncated: the text stops inside a value at line 2, column 17 (byte 42)"
    );
    let select = |pointer: &str| document.root().select(&pointer.parse().unwrap()).unwrap();
    assert_eq!(select("/rows/1/a").raw(), b"2");
    assert_eq!(select("/tail/0").kind(), Kind::Broken);
}

#[test]
fn blank_lines_marks_and_crlf_do_not_change_the_records() {
    let document = Document::salvage("\u{feff}\r\n{\"n\":0}\r\n\r\n[1,\r\n {\"n\":2}\r\n\r\n", Layout::Lines);
    let records: Vec<_> = document.root().items().map(|record| (record.kind(), record.text().into_owned())).collect();
    assert_eq!(
        records,
        [(Kind::Object, "{\"n\":0}".into()), (Kind::Broken, "[1,".into()), (Kind::Object, "{\"n\":2}".into())]
    );
    assert_eq!(document.broken().map(|error| error.line).collect::<Vec<_>>(), [4]);
}

#[test]
fn records_are_the_same_with_any_line_ending_or_as_one_indented_array() {
    for text in ["{\"n\":0}\r{\"n\":1}\r", "{\"n\":0}\n{\"n\":1}", "[\n {\"n\":0},\n {\"n\":1}\n]\n"] {
        for layout in [Layout::Lines, Layout::Either] {
            assert_eq!(Document::salvage(text, layout).root().select(&"/1/n".parse().unwrap()).unwrap().raw(), b"1");
        }
    }
}

#[test]
fn a_million_levels_open() {
    let document = Document::parse("[".repeat(1_000_000) + &"]".repeat(1_000_000)).unwrap();
    assert_eq!(document.depth(), 1_000_000);
    assert_eq!(document.root().select(&"/0".repeat(999_999).parse().unwrap()).unwrap().raw(), b"[]");
}
