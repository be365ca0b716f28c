//! JSON Lines read a page at a time, held to the same text read whole; and packed files and streams of values.

use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

use ctxscope::digest::FileDigest;
use ctxscope::fs::Links;
use ctxscope::json::outline::{ALL_LEVELS, Outline};
use ctxscope::json::search::Query;
use ctxscope::json::{Document, Layout, PageReader, PagedText};
use fastrand::Rng;
use serde_json::json;

use crate::browsing::wait_at;
use crate::json_index::{damage, random_value, rounds};
use crate::support::Sandbox;

fn read(path: &Path) -> PagedText {
    PagedText::read(PageReader::open(path, Links::Follow).unwrap()).unwrap()
}

fn record(number: usize) -> String {
    json!({ "n": number, "text": format!("record {number} {}", "of a long log ".repeat(20)) }).to_string() + "\n"
}

/// About 1.6 MB, which is enough to be paged.
fn log() -> String {
    (0..5000).map(record).collect()
}

fn append(path: &Path, text: &str) {
    std::fs::File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

/// Records on one line or indented, some damaged, with blank lines and any line ending.
fn random_log(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = if rng.bool() { "\u{feff}0\n" } else { "0\n" }.as_bytes().to_vec();
    while bytes.len() < 1_200_000 {
        let value = random_value(rng, 2);
        let mut record = if rng.u8(..4) == 0 { format!("{value:#}") } else { value.to_string() }.into_bytes();
        if rng.u8(..50) == 0 {
            damage(rng, &mut record);
        }
        bytes.extend(record);
        bytes.extend(rng.choice(["\n", "\n", "\r\n", "\n\n", "\r"]).unwrap().bytes());
    }
    bytes
}

fn rows(outline: &mut Outline) -> Vec<(String, u64, u64, usize)> {
    let mut rows = Vec::new();
    outline.view(30, |row, pointer| rows.push((pointer().to_string(), row.offset(), row.size(), row.count())));
    rows
}

#[test]
fn a_paged_file_reads_like_the_same_text_held_whole() {
    let sandbox = Sandbox::new();
    for seed in rounds(3) {
        let mut rng = Rng::with_seed(seed);
        let bytes = random_log(&mut rng);
        let paged = read(&sandbox.write("log.jsonl", &bytes));
        let whole = PagedText::from(Arc::new(Document::salvage(bytes, Layout::Lines)));
        assert!(paged.pages().count() > 10);
        assert_eq!(paged.records(), whole.records());
        let [own, expected] = [&paged, &whole].map(|text| text.bad_lines(|| false).unwrap().unwrap());
        assert_eq!((own.count, own.first), (expected.count, expected.first));
        let query = Query::filter("宽a").unwrap();
        assert_eq!(paged.find(&query, 0, || false), whole.find(&query, 0, || false));
        assert!(paged.records_text(usize::MAX).unwrap() == whole.first_page().root().raw());

        let (records, size) = (whole.records().unwrap(), whole.size());
        let mut outlines = [paged, whole].map(|text| Outline::of_text(Arc::new(text), 1));
        for turn in 0..150 {
            let (choice, rows_moved) = (rng.u8(..9), rng.isize(-80..80));
            let (record, offset) = (rng.usize(..records + 9), rng.u64(..size));
            let [own, expected] = outlines.each_mut().map(|outline| {
                let mut miss = None;
                match choice {
                    0 => miss = outline.go_to(&format!("/{record}/0").parse().unwrap()).err(),
                    1 => outline.reveal(offset),
                    2 => outline.move_by(if rows_moved > 0 { isize::MAX } else { isize::MIN }),
                    3 => outline.jump(rows_moved > 0),
                    4 => outline.climb(),
                    5 => outline.unfold_all(if rows_moved > 0 { ALL_LEVELS } else { 1 }),
                    _ => outline.move_by(rows_moved),
                }
                (miss, outline.pointer(), rows(outline))
            });
            assert_eq!(own, expected, "seed {seed}, turn {turn}");
        }
    }
}

#[test]
fn growth_keeps_the_old_pages_and_a_rewrite_does_not() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("log.jsonl", log() + "{\"n\": \"unfin");
    let before = read(&path);
    append(&path, "ished\"}\n{\"n\": \"next\"}\n");
    let mut loader = before.resume(path.metadata().unwrap()).unwrap();
    while loader.advance().unwrap() {}
    let after = loader.so_far();
    assert_eq!(after.records(), Some(5002));
    assert!(after.bad_lines(|| false).unwrap().is_none());
    assert!(after.size() - after.shared_with(&before) < 100_000);

    std::fs::write(&path, log().replace("record", "RECORD") + &log()).unwrap();
    assert!(after.resume(path.metadata().unwrap()).is_none());
    assert_eq!(after.page_of_record(2500).unwrap_err().to_string(), "changed while it was being read");
    assert!(after.failure().is_some());
}

#[test]
fn commands_count_records_and_lines_through_every_page() {
    let sandbox = Sandbox::new();
    let text = log() + "{oops}\n" + &record(7) + &json!({ "largest": "x".repeat(999) }).to_string() + "\n";
    sandbox.write("log.jsonl", &text);
    assert_eq!(sandbox.run(["get", "log.jsonl", "/4999/n"]).stdout, "4999\n");
    assert!(sandbox.run(["get", "log.jsonl", ""]).stdout == text);
    let (missing, bad) = (sandbox.run(["get", "log.jsonl", "/5003"]), sandbox.run(["get", "log.jsonl", "/5000"]));
    assert!(missing.code == 1 && missing.stderr.contains("items 0 to 5002"), "{}", missing.stderr);
    let place = format!("line 5001, column 2 (byte {})", log().len() + 1);
    assert!(bad.code == 2 && bad.stderr.contains(&place), "{}", bad.stderr);

    let found = sandbox.run(["grep", "record 7 ", "log.jsonl", "--json"]);
    assert_eq!([0, 1].map(|at| found.json()["matches"][at]["pointer"].clone()), ["/7/text", "/5001/text"]);
    assert!(found.code == 2 && found.stderr.contains(&place));

    let sizes = sandbox.run(["sizes", "log.jsonl", "--json"]).json();
    assert_eq!((&sizes["bytes"], &sizes["children"][0]["pointer"]), (&json!(text.len()), &json!("/5002")));
    let repeated = sandbox.run(["sizes", "log.jsonl", "/7", "--json"]).json();
    assert_eq!(repeated["children"][0]["same_as"], "/5001/text");
}

#[test]
fn the_viewer_reaches_searches_and_follows_every_page() {
    let sandbox = Sandbox::new();
    let path = sandbox.write("log.jsonl", log());
    let mut terminal = sandbox.terminal(80, 24, ["log.jsonl", "/3000/n"]);
    wait_at(&mut terminal, "/3000/n").wait_for("1 of 2");
    wait_at(terminal.send("G"), "/4999/text");
    wait_at(terminal.send("p/1234\r"), "/1234").wait_for("1,235 of 5,000");
    wait_at(terminal.send("/record 4321 \r"), "/4321/text").wait_for("match 1 of 1");
    append(&path, &(record(4321) + "{oops\n"));
    terminal.wait_for("match 1 of 2").wait_for("1 bad line: expected a key in double quotes at line 5002");
    wait_at(terminal.send("n"), "/5000/text");
    wait_at(terminal.send("Hs"), "/5000").wait_for("×2 in this file");
    std::fs::write(&path, "{\"rewritten\": 1}\n{\"shorter\": 2}\n").unwrap();
    terminal.wait_for("shorter");
}

fn packed(name: &str, text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    if name.ends_with(".gz") {
        flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut bytes).unwrap();
    } else {
        bytes = zstd::encode_all(text.as_bytes(), 1).unwrap();
    }
    bytes
}

#[test]
fn packed_files_and_streams_of_indented_values_open_in_every_command() {
    let sandbox = Sandbox::new();
    let values = [json!(null), json!({ "type": "one" }), json!({ "type": "two", "rows": [{ "a": [1] }] })];
    let array = json!(values).to_string();
    let stream: String = values.iter().map(|value| format!("{value:#}\n")).collect();
    sandbox.write("plain.json", &array);
    let context_digest = sandbox.run(["digest", "plain.json", "--json"]).json()["context_digest"].clone();
    let crlf = stream.replace('\n', "\r\n").replace("  ", "\t");
    let mut files = vec![("stream.json", stream.clone().into_bytes()), ("stream.jsonl", crlf.into_bytes())];
    for (name, text) in [("a.json.zst", &array), ("a.json.gz", &array), ("s.jsonl.gz", &stream), ("unnamed", &stream)] {
        files.push((name, packed(name, text)));
    }
    for (name, bytes) in files {
        sandbox.write(name, &bytes);
        assert_eq!(sandbox.run(["get", name, "/2/type"]).stdout, "\"two\"\n", "{name}");
        assert_eq!(sandbox.run(["grep", "two", name]).stdout, "/2/type  two\n", "{name}");
        assert_eq!(sandbox.run(["sizes", name, "--json"]).json()["children"][0]["pointer"], "/2", "{name}");
        assert_eq!(sandbox.run(["diff", name, "plain.json"]).code, 0, "{name}");
        assert_eq!(sandbox.run(["delta", "make", name, "plain.json"]).stdout, "null\n", "{name}");
        let digests = json!({ "file_sha256": FileDigest::of(&bytes), "context_digest": context_digest });
        assert_eq!(sandbox.run(["digest", name, "--json"]).json(), digests, "{name}");
        wait_at(&mut sandbox.terminal(80, 24, [name, "/2/rows/0"]), "/2/rows/0");
    }
}

#[test]
fn a_long_packed_log_is_read_to_its_end_and_a_cut_one_is_refused() {
    let sandbox = Sandbox::new();
    for name in ["log.jsonl.zst", "log.gz"] {
        let bytes = packed(name, &log());
        sandbox.write(name, &bytes);
        assert_eq!(sandbox.run(["get", name, "/4999/n"]).stdout, "4999\n");
        wait_at(sandbox.terminal(80, 24, [name]).wait_for("5,000 records").send("G"), "/4999/text");
        sandbox.write(name, &bytes[..bytes.len() / 2]);
        for command in [&["get", name, "/4999"][..], &["grep", "x", name], &["sizes", name], &["digest", name]] {
            let ran = sandbox.run(command);
            assert!(ran.code == 2 && ran.stderr.contains("data is cut short"), "{command:?}: {}", ran.stderr);
        }
    }
}

#[test]
fn a_damaged_value_of_a_stream_spoils_only_itself() {
    let text = "{\n  \"n\": 0\n}\n[\n  1\n]\n{\n  \"n\": oops\n}\n{\n  \"cut\": [\n{\n  \"n\": 4\n}\n";
    let document = Document::salvage(text, Layout::Either);
    assert_eq!(document.broken().map(|error| error.line).collect::<Vec<_>>(), [8, 11]);
    assert_eq!(document.root().select(&"/4/n".parse().unwrap()).unwrap().raw(), b"4");
}
