//! `read` and `open` against what LoopX's reader answered.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ctxscope::digest::FileDigest;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, make_fifo};
use crate::{fixture, fixture_rows, unpack};

const RECORDED: &str = "/home/operator/captures";

/// Differences that we choose: a bare `--list` may carry a digest, no route is compared, and `NaN` can be listed.
const QUIRKS_NOT_KEPT: [&str; 3] = ["list-cursor-without-select", "ref-compact-other-route", "odd-nonfinite-list"];

/// A private copy of the captures, with the references pointing into it.
struct Captures {
    sandbox: Sandbox,
    directory: String,
}

impl Captures {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        let directory = sandbox.path("captures").display().to_string();
        for entry in std::fs::read_dir(fixture("reader/captures")).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let mut bytes = std::fs::read(entry.path()).unwrap();
            if name.ends_with(".reader.json") || name.split(['-', '.']).next() == Some("r") {
                bytes = String::from_utf8(bytes).unwrap().replace(RECORDED, &directory).into_bytes();
            }
            set_mode(&sandbox.write(format!("captures/{name}"), bytes), 0o600);
        }
        Self { sandbox, directory }
    }

    fn rows(&self, name: &str) -> Vec<Value> {
        let moved = |row: Value| serde_json::from_str(&row.to_string().replace(RECORDED, &self.directory)).unwrap();
        fixture_rows(name).into_iter().map(moved).collect()
    }

    fn set_up(&self, step: &Value) {
        let path = Path::new(&self.directory).join(step["name"].as_str().unwrap());
        match step["op"].as_str().unwrap() {
            "symlink" => std::os::unix::fs::symlink(step["target"].as_str().unwrap(), path).unwrap(),
            "fifo" => make_fifo(path),
            "mkdir" => std::fs::create_dir(path).unwrap(),
            "chmod" => set_mode(&path, u32::from_str_radix(step["mode"].as_str().unwrap(), 8).unwrap()),
            "pad" => std::fs::write(path, "{}".to_owned() + &" ".repeat(number(&step["bytes"]) - 2)).unwrap(),
            other => panic!("unknown setup {other}"),
        }
    }

    fn read(&self, format: &str, arguments: &[String]) -> Ran {
        self.sandbox.run(["read", "--format", format].into_iter().chain(arguments.iter().map(String::as_str)))
    }
}

fn set_mode(path: &Path, mode: u32) {
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn strings(value: &Value) -> Vec<String> {
    serde_json::from_value(value.clone()).unwrap()
}

/// The words of one of our commands after `ctxscope read`.
fn flags_of(command: &Value) -> Value {
    command.as_str().map_or(Value::Null, |command| json!(shlex::split(command).unwrap()[2..]))
}

fn check_refusal(id: &str, expect: &Value, ran: &Ran) {
    if let Some(stdout) = expect["stdout"].as_str() {
        return assert_eq!(ran.stdout, stdout, "{id}");
    }
    let refusal = ran.json();
    for key in ["error", "error_kind", "diagnostic_code", "argument", "token"] {
        assert_eq!(refusal[key], expect[key], "{id}: {key}");
    }
    assert_eq!(flags_of(&refusal["recovery_command"]), expect["recovery_args"], "{id}");
    assert!(refusal["ok"] == false && refusal["reason"].is_string() && refusal["content"].is_null(), "{id}");
}

fn check_page(id: &str, case: &Value, page: &Value) {
    let expect = &case["expect"];
    for key in ["offset", "next_offset", "total_bytes", "eof", "list_fields"] {
        assert_eq!(page[key], expect[key], "{id}: {key}");
    }
    assert_eq!(FileDigest::of(page["content"].as_str().unwrap()).hex(), expect["content_sha256"], "{id}");
    if case["upstream_wrote"].is_null() {
        for key in ["schema_version", "sha256", "selection_sha256", "selected_pointers", "reference_file"] {
            assert_eq!(page[key], expect[key], "{id}: {key}");
        }
        assert_eq!(flags_of(&page["next_command"]), expect["next_args"], "{id}");
        let keys: Vec<_> = page.as_object().unwrap().keys().collect();
        assert_eq!(json!(keys), expect["upstream_wire"]["keys"], "{id}");
    }
}

/// Our cursors are shorter, so our cut is later. Followed on, our pages must begin with LoopX's.
fn check_budget_cut(captures: &Captures, id: &str, case: &Value, first: &Ran) {
    let (expect, mut page) = (&case["expect"], first.json());
    let flags = strings(&expect["next_args"]);
    assert!(first.stdout.len() <= flags.last().unwrap().parse().unwrap(), "{id}");
    assert_eq!((&page["total_bytes"], &page["offset"]), (&expect["total_bytes"], &expect["offset"]), "{id}");
    let mut content = page["content"].as_str().unwrap().to_owned();
    assert!(!content.is_empty(), "{id}");
    while page["eof"] == false {
        page = captures.read("json", &strings(&flags_of(&page["next_command"]))).json();
        content += page["content"].as_str().unwrap();
    }
    assert_eq!(number(&expect["offset"]) + content.len(), number(&expect["total_bytes"]), "{id}");
    assert_eq!(FileDigest::of(&content[..number(&expect["content_bytes"])]).hex(), expect["content_sha256"], "{id}");
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn reads_answer_as_loopx_does() {
    let shared = Captures::new();
    for (at, case) in shared.rows("reader/cases.jsonl").into_iter().enumerate() {
        let own = case["setup"].is_array().then(Captures::new);
        let captures = own.as_ref().unwrap_or(&shared);
        let case = own.as_ref().map_or(case, |own| own.rows("reader/cases.jsonl").swap_remove(at));
        let (id, expect) = (case["id"].as_str().unwrap(), &case["expect"]);
        if QUIRKS_NOT_KEPT.contains(&id) {
            assert_eq!(case["quirk"], true, "{id}");
            continue;
        }
        case["setup"].as_array().into_iter().flatten().for_each(|step| captures.set_up(step));
        let format = case["format"].as_str().unwrap_or("markdown");
        let ran = captures.read(format, &strings(&case["args"]));
        assert_eq!(ran.code, case["exit"], "{id}: {}{}", ran.stdout, ran.stderr);
        match (ran.code, format) {
            (2, _) => assert!(ran.stdout.is_empty() && !ran.stderr.is_empty(), "{id}"),
            (1, "json") => check_refusal(id, expect, &ran),
            (1, _) => assert_eq!(ran.stdout.lines().count(), 1, "{id}"),
            (_, "json") if case["budget_bound"] == true => check_budget_cut(captures, id, &case, &ran),
            (_, "json") => check_page(id, &case, &ran.json()),
            _ => assert_eq!(FileDigest::of(&ran.stdout).hex(), expect["stdout_sha256"], "{id}"),
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn pastes_open_their_file_and_pointers() {
    let captures = Captures::new();
    for case in captures.rows("reader/paste.jsonl") {
        let (id, expect) = (&case["id"], &case["expect"]);
        let ran = captures.sandbox.run(["open", "--json", case["text"].as_str().unwrap()]);
        if let Some(directory) = expect["codex_context_dir"].as_str() {
            assert!(ran.code == 2 && ran.stderr.contains(directory), "{id}: {}", ran.stderr);
        } else if expect["error"].is_string() {
            assert_eq!((ran.code, ran.stdout.as_str()), (2, ""), "{id}");
        } else {
            let (expect, opened) = (expect.get("resolves_to").unwrap_or(expect), ran.json());
            let status = if expect["capture_sha256"].is_null() { "not_recorded" } else { "matches" };
            assert_eq!((ran.code, &opened["path"]), (0, &expect["capture_file"]), "{id}");
            assert_eq!(opened["digest_status"], status, "{id}");
            assert_eq!(&opened["pointers"], expect.get("select").unwrap_or(&json!([])), "{id}");
            assert!(!opened["notes"].to_string().contains("cannot be placed"), "{id}");
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_response_in_a_copied_transcript_opens_its_current_view() {
    for name in ["healthy", "later-generation"] {
        let sandbox = unpack(&format!("runtime/{name}.tar.gz"));
        let home = sandbox.path("home/operator");
        let mut transcript = home.join(".codex/sessions");
        while transcript.is_dir() {
            transcript = std::fs::read_dir(&transcript).unwrap().next().unwrap().unwrap().path();
        }
        let text = std::fs::read_to_string(transcript).unwrap();
        let is_response = |line: &&str| line.contains("\"function_call_output\"") && line.contains(r#"\"recovery\":{"#);
        let responses: Vec<_> = text.lines().filter(is_response).collect();
        assert!(responses.len() > 2, "{name}");
        for response in responses {
            let opened = sandbox.run(["open", "--json", "--home", home.to_str().unwrap(), response]).json();
            let path = Path::new(opened["path"].as_str().unwrap());
            assert!(path.starts_with(&home) && path.ends_with("required-context.json"), "{opened}");
            assert_eq!(opened["digest_status"], "matches");
        }
    }
}
