//! `read`, `open`, and following references.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ctxscope::digest::{DigestStatus, FileDigest};
use ctxscope::home::Home;
use ctxscope::json::canonical::{self, Dialect};
use ctxscope::json::{Document, Pointer};
use ctxscope::loopx::paste::{self, Address, Error, Source, Target};
use ctxscope::loopx::reader::{self, Flags};
use ctxscope::loopx::reference::{self, Destination, Link};
use ctxscope::text::shell_command;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::json_index::{damage, random_text, random_value, rounds};
use crate::support::{Sandbox, make_fifo};

/// A file that a test wrote.
struct Saved {
    path: PathBuf,
    sha256: FileDigest,
}

impl Saved {
    fn new(sandbox: &Sandbox, name: &str, value: &Value) -> Self {
        let text = format!("{value}\n");
        let path = sandbox.write(name, &text);
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o600)).unwrap();
        Self { path, sha256: FileDigest::of(text) }
    }

    fn flags(&self) -> Flags {
        Flags { capture_file: Some(self.path.clone()), capture_sha256: Some(self.sha256.hex()), ..Flags::default() }
    }

    fn command(&self, rest: &str) -> String {
        let source = ["--capture-file", self.path.to_str().unwrap(), "--capture-sha256", &self.sha256.hex()];
        format!("loopx --format json quota context-read {} {rest}", shell_command(source))
    }

    fn reference(&self) -> Value {
        json!({"path": self.path, "sha256": self.sha256})
    }

    fn sidecar(&self) -> Value {
        json!({"schema_version": "context_capture_read_reference_v1", "path": self.path, "sha256": self.sha256})
    }

    fn follow(&self, from: &str, home: &Home) -> Result<Destination, Error> {
        let (document, from) = (Document::read(&self.path).unwrap(), from.parse().unwrap());
        let link = Link::at(document.root().select(&from).unwrap(), &from).expect("a link");
        link.follow(&document, &from, &self.path, home)
    }

    fn follow_here(&self, from: &str) -> String {
        match self.follow(from, &Home::default()).unwrap() {
            Destination::Here { pointer, .. } => pointer.to_string(),
            Destination::Elsewhere(target) => panic!("{from} leads to {}", target.path.display()),
        }
    }

    fn follow_away(&self, from: &str) -> Target {
        match self.follow(from, &Home::default()).unwrap() {
            Destination::Elsewhere(target) => *target,
            Destination::Here { pointer, .. } => panic!("{from} leads to {pointer}"),
        }
    }
}

fn sample(sandbox: &Sandbox) -> Saved {
    let rows: Vec<_> = (0..30).map(|n| json!({"id": n, "note": "宽 and \"narrow\" words"})).collect();
    Saved::new(sandbox, "bob's files/view.json", &json!({"zone": "east", "rows": rows}))
}

fn open(text: &str) -> Target {
    paste::open(text, &Home::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn spelled(pointers: &[Pointer]) -> Vec<&str> {
    pointers.iter().map(Pointer::as_str).collect()
}

/// Runs a command of ours, and then every cursor that it leads to.
fn pages(sandbox: &Sandbox, first: &str) -> Vec<Value> {
    let run = |command: &str| sandbox.run(&shlex::split(command).unwrap()[1..]).json();
    std::iter::successors(Some(run(first)), |page| page["next_command"].as_str().map(run)).collect()
}

fn joined(pages: &[Value]) -> String {
    pages.iter().map(|page| page["content"].as_str().unwrap_or_else(|| panic!("{page}"))).collect()
}

#[test]
fn cursors_walk_a_view_whose_digest_holds() {
    let sandbox = Sandbox::new();
    let command = sample(&sandbox).command("--select /zone --select /rows --page-bytes 300");
    let pages = pages(&sandbox, &command.replace("loopx --format json quota context-read", "ctxscope read"));
    let view = joined(&pages);
    assert!(pages.len() > 3);
    assert!(view.starts_with(r#"{"schema_version":"context_capture_selection_v1","selections":[{"pointer":"/rows","#));
    assert!(view.ends_with("{\"pointer\":\"/zone\",\"value\":\"east\"}]}\n"));
    assert_eq!(pages[0]["selection_sha256"], FileDigest::of(view).hex());
}

#[test]
fn selecting_through_a_reference_writes_nothing() {
    let sandbox = Sandbox::new();
    Saved::new(&sandbox, "refs/view.reader.json", &sample(&sandbox).sidecar());
    let pages =
        pages(&sandbox, "ctxscope read --reference-file refs/view.reader.json --list --list-depth 2 --page-bytes 256");
    let index: Value = serde_json::from_str(&joined(&pages)).unwrap();
    assert_eq!(index["selections"][0]["fields"][0], json!({"bytes": 6, "pointer": "/zone", "type": "string"}));
    assert_eq!(std::fs::read_dir(sandbox.path("refs")).unwrap().count(), 1);
}

#[test]
fn an_initial_read_is_refused_by_name_and_opens_at_the_root() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let reply = reader::read(&Flags { initial_read: true, ..saved.flags() }, &Home::default());
    assert!(reply.refused.is_some() && reply.text.contains("--initial-read is not supported"));
    assert!(open(&saved.command("--initial-read --offset 90")).focus.is_root());
}

#[test]
fn a_journal_supplies_the_current_view() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let recovery = json!({"path": saved.path, "sha256": saved.sha256, "goal_id": "g", "agent_id": "a"});
    let journal = format!("root/{}/session.json", FileDigest::of("s1"));
    Saved::new(&sandbox, &journal, &json!({"session_id": "s1", "recovery": recovery}));
    let read = |goal| sandbox.run(["read", "--codex-context-root", "root", "--goal-id", goal, "--agent-id", "a"]);
    assert_eq!(read("g").json()["sha256"], saved.sha256.hex());
    assert_eq!(read("other").code, 1);
    sandbox.write("root/another/session.json", "{");
    let unsure = read("g");
    assert!(unsure.code == 1 && (unsure.stdout + &unsure.stderr).contains("another/session.json"));
    sandbox.write("root/another/session.json", r#"{"recovery": {"path": 1}}"#);
    let unsure = read("g");
    assert!(unsure.code == 1 && (unsure.stdout + &unsure.stderr).contains("another/session.json: recovery"));
    for without_a_response in ["{}", r#"{"recovery": null}"#] {
        sandbox.write("root/another/session.json", without_a_response);
        assert_eq!(read("g").json()["sha256"], saved.sha256.hex());
    }
    let command =
        format!("loopx quota context-read --codex-context-dir {}", sandbox.path(journal).with_file_name("").display());
    assert_eq!(open(&command).path, saved.path);
}

#[test]
fn a_command_is_found_however_it_was_copied() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let command = saved.command("--future-flag x --select /rows/2");
    let quoted = json!(command).to_string();
    let digest = saved.sha256.hex();
    for text in [
        format!("\u{feff}  $ {command} | jq .content\r\n"),
        format!("# {command}"),
        format!("{command}\n{}", saved.command("--select /zone")),
        format!("{command}; echo done"),
        format!("Here's the command:\n```sh\n{command}\n```\nThat's all."),
        format!("It didn't work when I ran `{command}` today."),
        command.replace(" --", " \\\r\n    --"),
        command.replace(&digest, &format!("{}\n{}", &digest[..20], &digest[20..])),
        command.replace("loopx --format json quota context-read", ""),
        format!("\"next_command\": {quoted},"),
        quoted[1..quoted.len() - 1].to_owned(),
        json!(["bash", "-lc", command]).to_string(),
        json!({"payload": {"arguments": json!({"cmd": command}).to_string()}}).to_string(),
        format!("Exit code: 0\nOutput:\n{{\"ok\":true,\"command\":{quoted},\"instruction\":\"cut sho"),
    ] {
        let target = open(&text);
        assert_eq!((&target.path, spelled(&target.pointers)), (&saved.path, vec!["/rows/2"]), "{text}");
        assert_eq!(target.digest_status(), DigestStatus::Matches, "{text}");
    }
}

#[test]
fn a_response_opens_its_current_view_and_a_reference_file_its_capture() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let sidecar = Saved::new(&sandbox, "view.reader.json", &saved.sidecar()).path;
    for text in [
        json!({"mode": "delta", "path": "/gone.json", "sha256": saved.sha256, "recovery": saved.reference()})
            .to_string(),
        json!({"reference_file": "/gone.reader.json", "recovery": {"reference_file": sidecar}}).to_string(),
        sidecar.display().to_string(),
    ] {
        assert_eq!((open(&text).path, open(&text).digest_status()), (saved.path.clone(), DigestStatus::Matches));
    }
}

#[test]
fn of_a_repeated_flag_the_last_counts() {
    let sandbox = Sandbox::new();
    let last = Saved::new(&sandbox, "last.json", &json!({})).path;
    let text = format!("loopx quota replan-view --decision-file=/first.json --decision-file {}", last.display());
    assert_eq!(open(&text).path, last);
}

#[test]
fn a_wrong_digest_is_traced_to_its_sibling() {
    let sandbox = Sandbox::new();
    let sibling = Saved::new(&sandbox, "bob's files/original.json", &json!({"zone": "west"}));
    let mixed = Saved { sha256: sibling.sha256, ..sample(&sandbox) };
    let ran = sandbox.run(["open", "--json", &mixed.command("")]);
    assert_eq!((ran.code, &ran.json()["digest_status"]), (1, &json!("differs")));
    assert_eq!(ran.json()["digest_belongs_to"], json!(sibling.path));

    let value = canonical::digest(Document::read(&mixed.path).unwrap().root(), Dialect::JavaScript).unwrap();
    let target = open(&json!({"path": mixed.path, "sha256": value}).to_string());
    assert!(target.digest_status() == DigestStatus::Differs && target.notes[0].contains("context digest"));
}

#[test]
fn in_a_terminal_open_shows_the_node_and_enter_follows_it() {
    let sandbox = Sandbox::new();
    let (_, view) = required_view(&sandbox, &sandbox.path("decision-a1"));
    let mut terminal =
        sandbox.terminal(120, 30, ["open", &view.command("--select /outcome/supporting_material_pointer")]);
    terminal.wait_for("/outcome/supporting_material_pointer").send("\r").wait_for("deferred 2 fields");
    assert_eq!(terminal.wait_for("memo").send("q").finish(), 0);
}

#[test]
fn a_missing_pointer_lands_on_its_nearest_parent() {
    let sandbox = Sandbox::new();
    let ran = sandbox.run(["open", "--json", &sample(&sandbox).command("--select /rows/4/nope/x --select /")]);
    assert_eq!((ran.code, &ran.json()["pointers"]), (1, &json!(["/rows/4", ""])));
    assert!(ran.json()["notes"][1].as_str().unwrap().contains("the root is the empty pointer"));
}

#[test]
fn a_cursor_opens_at_the_value_where_it_resumes() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let select = vec!["/zone".to_owned(), "/rows".to_owned()];
    for (flags, rest, mark, focus) in [
        (saved.flags(), "", r#""id":17"#, "/rows/17/id"),
        (Flags { select, ..saved.flags() }, "--select /zone --select /rows", r#""id":17"#, "/rows/17/id"),
        (Flags { list: true, list_depth: Some(2), ..saved.flags() }, "--list --list-depth 2", "/rows/9", "/rows/9"),
    ] {
        let page: Value = serde_json::from_str(&reader::read(&flags, &Home::default()).text).unwrap();
        let offset = page["content"].as_str().unwrap().find(mark).unwrap() + 5;
        assert_eq!(open(&saved.command(&format!("{rest} --offset {offset}"))).focus.as_str(), focus);
    }
}

#[test]
fn a_copied_home_is_read_in_place_of_the_original() {
    let sandbox = Sandbox::new();
    let copy = Saved::new(&sandbox, "copy/app/view.json", &json!({"text": "x".repeat(600)}));
    let recorded = Saved { path: "/home/ann/app/view.json".into(), ..copy };
    let opened = sandbox.run(["open", "--json", "--home", "copy", &recorded.command("")]).json();
    assert_eq!((&opened["path"], &opened["digest_status"]), (&json!(copy.path), &json!("matches")));

    Saved::new(&sandbox, "copy/app/view.reader.json", &recorded.sidecar());
    let first = "ctxscope read --home copy --reference-file /home/ann/app/view.reader.json --page-bytes 256";
    assert_eq!(FileDigest::of(joined(&pages(&sandbox, first))), copy.sha256);

    let outside = Saved::new(&sandbox, "outside/view.json", &json!({}));
    symlink(sandbox.path("outside"), sandbox.path("copy/link")).unwrap();
    for path in [outside.path.clone(), "/home/ann/link/view.json".into(), "/home/ann/../../dev/null".into()] {
        let ran = sandbox.run(["open", "--json", "--home", "copy", &Saved { path, ..outside }.command("")]);
        assert!(ran.code == 2 && ran.stderr.contains("outside the inspected home"), "{}", ran.stderr);
    }
}

/// An original and its required view, which records the two as standing in `recorded`.
fn required_view(sandbox: &Sandbox, recorded: &Path) -> (Saved, Saved) {
    let row = json!({"todo_id": "t1", "text": "Sort the shelves"});
    let outcome = json!({"id": "o", "sources": ["memo"], "requirements": [{"agent_review": {"note": "fine"}}]});
    let original = Saved::new(sandbox, "decision-a1/projection.json", &json!({"outcome": outcome, "rows": [row, row]}));
    let view = json!({
        "outcome": {"id": "o", "requirements": [{"agent_review": {}}], "supporting_material_pointer": "/outcome"},
        "rows": [row, {"todo_id": "t1", "context_ref": "/rows/0"}],
        "plan": {"identity": {"effect_id": "e"}, "steps": [{"key_ref": "$.identity.effect_id"}]},
        "lane_ref": "$.rows[0:2]",
        "row_ref": "#/rows/1",
        "lost_ref": "$.rows[0].nope",
        "ping_ref": "$.pong_ref",
        "pong_ref": "$.ping_ref",
        "context_details": {
            "path": recorded.join("projection.json"),
            "sha256": original.sha256,
            "unread_context_index": {"pointers": ["/outcome/sources"]},
        },
    });
    (original, Saved::new(sandbox, "decision-a1/required-context.json", &view))
}

#[test]
fn references_within_a_packet_lead_to_their_values() {
    let sandbox = Sandbox::new();
    let (_, view) = required_view(&sandbox, &sandbox.path("decision-a1"));
    for (from, to) in [
        ("/rows/1", "/rows/0"),
        ("/rows/1/context_ref", "/rows/0"),
        ("/row_ref", "/rows/0"),
        ("/lane_ref", "/rows"),
        ("/lost_ref", "/rows/0"),
        ("/plan/steps/0/key_ref", "/plan/identity/effect_id"),
    ] {
        assert_eq!(view.follow_here(from), to, "{from}");
    }
    assert!(matches!(view.follow("/ping_ref", &Home::default()), Err(Error::Loop(_))));
}

#[test]
fn deferred_material_is_found_in_the_original_even_in_a_copy() {
    let sandbox = Sandbox::new();
    let (original, view) = required_view(&sandbox, Path::new("/home/ann/.loopx/context-delivery/decision-a1"));
    let deferred = ["/outcome/sources", "/outcome/requirements/0/agent_review/note"];
    for (from, focus, pointers) in [
        ("/context_details", "", &[][..]),
        ("/context_details/sha256", "", &[]),
        ("/context_details/unread_context_index/pointers/0", "/outcome/sources", &["/outcome/sources"]),
        ("/outcome/supporting_material_pointer", "/outcome/sources", &deferred),
    ] {
        let target = view.follow_away(from);
        assert_eq!((&target.path, target.digest_status()), (&original.path, DigestStatus::Matches), "{from}");
        assert_eq!((target.focus.as_str(), &spelled(&target.pointers)[..]), (focus, pointers), "{from}");
    }
    let [view, original] = [view, original].map(|saved| Document::read(&saved.path).unwrap());
    assert_eq!(spelled(&reference::deferred(view.root(), original.root(), &Pointer::default())), deferred);
    let marked: Vec<_> = view.root().members().filter(|(_, node)| reference::has_deferred(*node)).collect();
    assert!(matches!(marked[..], [(key, _)] if key.is("outcome")));
}

#[test]
fn a_field_index_leads_into_the_current_view_not_the_delta() {
    let sandbox = Sandbox::new();
    let saved = sample(&sandbox);
    let response =
        json!({"path": "delivery.json", "recovery": saved.reference(), "field_index": [{"pointer": "/zone"}]});
    let target = Saved::new(&sandbox, "response.json", &response).follow_away("/field_index/0/pointer");
    assert_eq!((target.path, target.focus.as_str()), (saved.path, "/zone"));
}

#[test]
fn pipes_strangers_and_loops_are_refused_by_name() {
    let sandbox = Sandbox::new();
    let stranger = Saved::new(&sandbox, "elsewhere/secret.json", &json!({}));
    let named = |path: &str| Saved { path: sandbox.path(path), ..stranger };
    let links = [named("home/pipe"), named("elsewhere/secret.json"), named("home/../elsewhere/secret.json")];
    let document = Saved::new(&sandbox, "home/links.json", &links.iter().map(Saved::reference).collect());
    make_fifo(sandbox.path("home/pipe"));
    let refusal = |from| document.follow(from, &Home::default()).unwrap_err().to_string();
    assert!(refusal("/0").contains("pipe: is a FIFO"));
    assert!(["/1", "/2"].map(refusal).iter().all(|text| text.contains("secret.json lies outside")));

    let circular = Saved::new(&sandbox, "self.reader.json", &named("self.reader.json").sidecar());
    assert!(matches!(paste::open(circular.path.to_str().unwrap(), &Home::default()), Err(Error::Loop(_))));
}

#[test]
fn damaged_pastes_never_panic_and_quoting_never_changes_a_word() {
    for seed in rounds(600) {
        let rng = &mut Rng::with_seed(seed);
        let saved = Saved { path: format!("/{}", random_text(rng)).into(), sha256: FileDigest::of("") };
        let pointer: Pointer = [random_text(rng), random_text(rng)].into_iter().collect();
        let mut text = saved.command(&shell_command(["--select", pointer.as_str()]));
        for _ in 0..rng.u8(..3) {
            text = match rng.u8(..3) {
                0 => shell_command(["bash", "-lc", &text]),
                1 => json!(text).to_string(),
                _ => json!({"output": text}).to_string(),
            };
        }
        let address = Address::parse(&text).unwrap_or_else(|error| panic!("{seed}: {error}\n{text}"));
        assert_eq!(address.source, Source::File { path: saved.path, sha256: Some(saved.sha256) }, "{seed}: {text}");
        assert_eq!(address.selection.unwrap().pointers, [pointer.as_str()], "{seed}: {text}");

        let mut bytes = text.into_bytes();
        (0..3).for_each(|_| damage(rng, &mut bytes));
        let damaged = String::from_utf8_lossy(&bytes);
        assert!(Address::parse(&damaged).err().is_none_or(|error| !error.to_string().is_empty()));
        let place = format!("{}{}", rng.choice(["$", "$.", "#", "#/", "/", "$["]).unwrap(), random_text(rng));
        let document = Document::parse(random_value(rng, 2).to_string()).unwrap();
        assert!(document.root().select(&reference::nearest_place(document.root(), &place).0).is_ok(), "{seed}");
    }
}

#[test]
fn a_page_is_the_longest_that_fits_any_budget() {
    let sandbox = Sandbox::new();
    for seed in rounds(60) {
        let rng = &mut Rng::with_seed(seed);
        let value = json!({"a": random_value(rng, 2), "b": (0..200).map(|_| random_text(rng)).collect::<String>()});
        let saved = Saved::new(&sandbox, "random.json", &value);
        let budget = rng.usize(1..1600);
        let read = |budget: usize| {
            let window = Flags { page_bytes: Some(8192), max_page_output_bytes: Some(budget as i128), ..saved.flags() };
            reader::read(&window, &Home::default())
        };
        let reply = read(budget);
        assert!(reply.text.len() <= budget, "{seed}");
        if reply.refused.is_none() {
            let page: Value = serde_json::from_str(&reply.text).unwrap();
            assert!(value.to_string().starts_with(page["content"].as_str().unwrap().trim_end()), "{seed}");
            // The file is compact JSON, whose characters take at most four bytes of a page.
            assert!(page["eof"] == true || budget - reply.text.len() < 6, "{seed}");
        }
    }
}
