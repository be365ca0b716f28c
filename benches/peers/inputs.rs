//! Seeded inputs. Each is written as a stream, so this process stays small and quick to fork.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use ctxscope::text::{Size, grouped};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::bench::Bench;

/// In the first row of every document.
pub const FIRST: &str = "FIRSTMARK";
/// At [`LAST_POINTER`], in the last row.
pub const LAST: &str = "LASTMARK";
pub const LAST_POINTER: &str = "/last/mark";
/// Occurs once, just before the last row.
pub const NEEDLE: &str = "XQNEEDLE";
/// The one word in which an edited capture differs.
pub const EDIT: &str = "EDITMARK";

const WORDS: &str = "the a of to and in for with when after before each every review schema retry queue invoice \
    migrate verify archive window branch release backlog owner deadline fixture rollback `cache_key` **must** \"draft\" \
    path/to/module.rs naïve";
const CJK: &str = "检查 结果 写入 之前 必须 保留 原始 记录 ， 。 設定を 確認する 변경 사항";

/// A generated file or home, and what to call it in the table.
pub struct Input {
    pub path: PathBuf,
    pub name: String,
}

pub struct Prose {
    rng: Rng,
    words: Vec<&'static str>,
    cjk: Vec<&'static str>,
}

impl Prose {
    pub fn new() -> Self {
        Self { rng: Rng::with_seed(7), words: WORDS.split(' ').collect(), cjk: CJK.split(' ').collect() }
    }

    pub fn sentence(&mut self) -> String {
        let (words, gap) = if self.rng.u8(..6) == 0 { (&self.cjk, "") } else { (&self.words, " ") };
        (0..self.rng.usize(5..18)).map(|_| words[self.rng.usize(..words.len())]).collect::<Vec<_>>().join(gap)
    }

    pub fn markdown(&mut self, bytes: usize) -> String {
        let mut text = String::new();
        while text.len() < bytes {
            text += ["\n\n## ", "\n- ", "\n- [ ] ", "\n\n", ". ", ". ", ". "][self.rng.usize(..7)];
            text += &self.sentence();
        }
        text
    }

    /// Mostly small rows. One in twenty has a long note, and those hold about half of the bytes.
    fn record(&mut self, index: u64) -> Value {
        let note_bytes = if index % 20 == 19 { self.rng.usize(1_000..16_000) } else { 0 };
        json!({
            "todo_id": format!("todo_{:012x}", self.rng.u64(..1 << 48)),
            "index": index,
            "done": self.rng.bool(),
            "weight": f64::from(self.rng.u16(..1000)) / 8.0,
            "text": self.sentence(),
            "owner": {"agent_id": format!("agent-{}", self.rng.u8(..9)), "lease": null},
            "labels": [self.words[self.rng.usize(..self.words.len())], "export"],
            "note": self.markdown(note_bytes),
        })
    }
}

pub type Out = BufWriter<File>;

/// A new file, in a directory that may be new too.
pub fn create(path: &Path) -> Result<Out> {
    std::fs::create_dir_all(path.with_file_name(""))?;
    Ok(BufWriter::with_capacity(1 << 20, File::create(path)?))
}

fn write_file(path: &Path, write: impl FnOnce(&mut Out) -> Result<()>) -> Result<()> {
    let mut out = create(path)?;
    write(&mut out)?;
    Ok(out.flush()?)
}

fn position(out: &mut Out) -> Result<u64> {
    Ok(out.get_mut().stream_position()? + out.buffer().len() as u64)
}

/// A document whose `body` stands between the first and last marks.
fn document(bench: &Bench, file: &str, name: String, body: impl FnOnce(&mut Out) -> Result<()>) -> Result<Input> {
    let write = |out: &mut Out| {
        write!(out, "{{\n  \"first\": \"{FIRST}\",\n  \"body\": ")?;
        body(out)?;
        // The filler keeps the mark out of any preview of its parent.
        let last = json!({"filler": "-".repeat(200), "rows": vec![0; 8], "word": NEEDLE, "mark": LAST});
        Ok(writeln!(out, ",\n  \"last\": {}\n}}", format!("{last:#}").replace('\n', "\n  "))?)
    };
    Ok(Input { path: bench.cached(file, |path| write_file(path, write))?, name })
}

/// A pretty-printed capture of about `bytes`.
pub fn capture(bench: &Bench, bytes: u64) -> Result<Input> {
    capture_with(bench, bytes, "original")
}

/// The same capture, with one word changed in a string near its middle.
pub fn edited_capture(bench: &Bench, bytes: u64) -> Result<Input> {
    capture_with(bench, bytes, EDIT)
}

fn capture_with(bench: &Bench, bytes: u64, middle_word: &str) -> Result<Input> {
    let bytes = bench.sized(bytes).max(30_000);
    document(bench, &format!("capture-{bytes}-{middle_word}.json"), Size(bytes).to_string(), |out| {
        let (mut prose, mut middle_word, mut index) = (Prose::new(), Some(middle_word), 0);
        while position(out)? < bytes {
            let mut record = prose.record(index);
            if position(out)? > bytes / 2
                && let Some(word) = middle_word.take()
            {
                record["note"] = json!(format!("{} {word} {}", prose.markdown(2000), prose.markdown(2000)));
            }
            write!(
                out,
                "{}\n    {}",
                if index == 0 { '[' } else { ',' },
                format!("{record:#}").replace('\n', "\n    ")
            )?;
            index += 1;
        }
        Ok(write!(out, "\n  ]")?)
    })
}

/// One array of a million small objects.
pub fn many_items(bench: &Bench) -> Result<Input> {
    items(bench, "items", |_| {})
}

/// The same objects in a random order.
pub fn shuffled_items(bench: &Bench) -> Result<Input> {
    items(bench, "shuffled", |ids| Rng::with_seed(7).shuffle(ids))
}

fn items(bench: &Bench, stem: &str, arrange: fn(&mut [u64])) -> Result<Input> {
    let count = bench.sized(1_000_000);
    document(bench, &format!("{stem}-{count}.json"), format!("{} items", grouped(count)), |out| {
        let mut ids: Vec<_> = (0..count).collect();
        arrange(&mut ids);
        for (position, id) in ids.into_iter().enumerate() {
            write!(out, "{}\n    {{\"id\": {id}, \"done\": {}}}", if position == 0 { '[' } else { ',' }, id % 3 == 0)?;
        }
        Ok(write!(out, "\n  ]")?)
    })
}

/// JSON Lines of about `bytes`, with the marks in its first and last records.
pub fn log(bench: &Bench, bytes: u64) -> Result<Input> {
    let bytes = bench.sized(bytes);
    let write = |out: &mut Out| {
        let mut prose = Prose::new();
        let notes: Vec<_> = (0..200).map(|step| prose.markdown(step * 30)).collect();
        writeln!(out, "{}", json!({ "first": FIRST }))?;
        for index in 0.. {
            let mut record = prose.record(index * 20);
            record["note"] = json!(notes[prose.rng.usize(..notes.len())]);
            writeln!(out, "{record}")?;
            if position(out)? >= bytes {
                break;
            }
        }
        Ok(writeln!(out, "{}", json!({ "mark": LAST, "word": NEEDLE }))?)
    };
    let path = bench.cached(&format!("log-{bytes}.jsonl"), |path| write_file(path, write))?;
    Ok(Input { path, name: format!("{} of JSON Lines", Size(bytes)) })
}

/// One string of 50 MB, at `/body`.
pub fn long_string(bench: &Bench) -> Result<Input> {
    let bytes = bench.sized(50_000_000);
    document(bench, &format!("string-{bytes}.json"), format!("a {} string", Size(bytes)), |out| {
        let mut prose = Prose::new();
        write!(out, "\"")?;
        while position(out)? < bytes {
            let quoted = json!(prose.markdown(10_000)).to_string();
            out.write_all(&quoted.as_bytes()[1..quoted.len() - 1])?;
        }
        Ok(write!(out, "\"")?)
    })
}

/// A Codex transcript of about `bytes`: tool calls, their outputs and token counts.
pub fn rollout(bench: &Bench, bytes: u64) -> Result<Input> {
    let bytes = bench.sized(bytes);
    let write = |out: &mut Out| {
        let mut prose = Prose::new();
        let outputs: Vec<_> =
            (1..=200).map(|step| prose.markdown(if step % 50 == 0 { 100_000 } else { step * 80 })).collect();
        let meta = json!({"id": "0190aaaa-bbbb-7ccc-8ddd-eeeeffff0000", "cwd": "/srv/app", "cli_version": "0.162.1"});
        let calls = (0..).flat_map(|call| tool_call(call, &outputs[prose.rng.usize(..outputs.len())]));
        for (ordinal, (kind, payload)) in [("session_meta", meta)].into_iter().chain(calls).enumerate() {
            let timestamp = jiff::Timestamp::from_second(1_800_000_000 + ordinal as i64)?;
            serde_json::to_writer(
                &mut *out,
                &json!({"timestamp": timestamp, "ordinal": ordinal, "type": kind, "payload": payload}),
            )?;
            writeln!(out)?;
            if position(out)? >= bytes {
                break;
            }
        }
        Ok(())
    };
    let path = bench.cached(&format!("rollout-{bytes}.jsonl"), |path| write_file(path, write))?;
    Ok(Input { path, name: Size(bytes).to_string() })
}

fn tool_call(call: u64, output: &str) -> [(&'static str, Value); 3] {
    let call_id = format!("call_{call}");
    let arguments = json!({"cmd": format!("cat notes/{call}.md")}).to_string();
    let output = format!("Wall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n{output}");
    let usage = json!({
        "input_tokens": 9000, "cached_input_tokens": 8000, "output_tokens": 200, "reasoning_output_tokens": 50, "total_tokens": 9200,
    });
    [
        (
            "response_item",
            json!({"type": "function_call", "name": "exec_command", "call_id": call_id, "arguments": arguments}),
        ),
        ("response_item", json!({"type": "function_call_output", "call_id": call_id, "output": output})),
        ("token_usage_record", json!({"response_id": format!("resp_{call}"), "usage": usage})),
    ]
}

/// A home of about `captures` captures, a hundred to a session, written by `ctxscope demo`.
pub fn home(bench: &Bench, captures: u64) -> Result<Input> {
    let captures = bench.sized(captures).max(10);
    let turns = captures.min(100);
    let counts = ["--sessions".to_owned(), (captures / turns).to_string(), "--turns".to_owned(), turns.to_string()];
    let write = |path: &Path| bench.ours(["demo", "--write"]).arg(path).args(counts).output().map(drop);
    Ok(Input {
        path: bench.cached(&format!("home-{captures}"), write)?,
        name: format!("{} captures", grouped(captures)),
    })
}
