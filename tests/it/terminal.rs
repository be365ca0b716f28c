//! The terminal is given back whatever happens, and settings change how the UI looks and listens.

use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use portable_pty::CommandBuilder;

use crate::support::terminal::Terminal;
use crate::support::{Sandbox, files_under, finish, make_fifo};

fn open(sandbox: &Sandbox) -> Terminal {
    sandbox.write("a.json", r#"{"rows": [{"name": "宽字"}], "last": true}"#);
    let mut terminal = sandbox.terminal(80, 24, ["a.json"]);
    terminal.wait_for("last: true").wait_for("? help");
    terminal
}

fn signal(terminal: &Terminal, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {}", terminal.process_id())]).status().unwrap().success()
    );
}

pub fn with_settings(settings: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(settings_file(), settings);
    sandbox
}

fn settings_file() -> &'static str {
    if cfg!(target_os = "macos") {
        "Library/Application Support/ctxscope/settings.toml"
    } else {
        ".config/ctxscope/settings.toml"
    }
}

#[test]
fn quitting_and_signals_restore_the_terminal() {
    let sandbox = Sandbox::new();
    let mut terminal = open(&sandbox);
    assert!(!terminal.is_restored());
    assert_eq!(terminal.send("q").finish(), 0);
    assert!(terminal.is_restored());
    for name in ["TERM", "INT", "HUP"] {
        let mut terminal = open(&sandbox);
        signal(&terminal, name);
        assert_ne!(terminal.finish(), 0);
        assert!(terminal.is_restored(), "{name}");
    }
}

#[test]
fn ctrl_z_does_not_stop_us_where_no_shell_could_resume_us() {
    let mut terminal = open(&Sandbox::new());
    assert!(!terminal.send("\x1a").wait_for("No shell is waiting").is_restored());
    assert_eq!(terminal.send("q").finish(), 0);
}

#[test]
fn quitting_gets_past_keys_that_wait_for_a_silent_pipe() {
    let sandbox = Sandbox::new();
    make_fifo(sandbox.path("silent"));
    assert_eq!(sandbox.terminal(80, 24, ["silent"]).wait_for("Reading").send("/quota\x03").finish(), 0);
}

#[test]
fn a_closed_pipe_a_missing_home_and_an_odd_file_name_are_no_errors() {
    let sandbox = Sandbox::new();
    // APFS takes only names in UTF-8.
    let name: &[u8] = if cfg!(target_os = "macos") { b"\x1b.json" } else { b"\xff.json" };
    let file = sandbox.write(std::ffi::OsStr::from_bytes(name), format!("[{}0]", "1,".repeat(1 << 18)));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = finish(sandbox.command().arg("get").arg(&file).arg("").stdout(writer));
    assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
    let found = finish(sandbox.command().env_remove("HOME").args(["grep", "--json", "0"]).arg(&file)).json();
    assert_eq!(found["matches"][0]["pointer"], "/262144");
}

#[test]
fn a_hang_up_ends_the_demo_and_removes_its_home() {
    let sandbox = Sandbox::new();
    let pair = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_ctxscope"));
    command.arg("demo");
    ["HOME", "TMPDIR"].into_iter().for_each(|name| command.env(name, sandbox.path("")));
    let mut child = pair.slave.spawn_command(command).unwrap();
    pair.master.try_clone_reader().unwrap().read_exact(&mut [0; 100]).unwrap();
    assert_ne!(files_under(&sandbox.path("")), [] as [PathBuf; 0]);
    drop(pair);
    assert_ne!(child.wait().unwrap().exit_code(), 101);
    assert_eq!(files_under(&sandbox.path("")), [] as [PathBuf; 0]);
}

#[test]
fn piped_input_leaves_the_keyboard_working() {
    let mut script = CommandBuilder::new("sh");
    script.args(["-c", "echo '[\"piped\"]' | \"$0\" - > unused", env!("CARGO_BIN_EXE_ctxscope")]);
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.terminal_running(80, 24, script).wait_for("\"piped\"").send("q").finish(), 0);
    assert_eq!(std::fs::read(sandbox.path("unused")).unwrap(), b"");
}

#[test]
fn settings_rebind_keys_and_draw_in_ascii() {
    let sandbox = with_settings("\u{feff}ascii = true\r\n[keys.capture]\r\ngo-to = [\"x\"]\r\n");
    let mut terminal = open(&sandbox);
    terminal.wait_for("x pointer").send("x").wait_for("Go to pointer");
    assert!(terminal.text().replace(['宽', '字'], "").is_ascii(), "{}", terminal.text());
}

#[test]
fn mistakes_in_the_settings_are_named() {
    for (settings, message) in [
        ("them = \"dark\"", "unknown field `them`"),
        ("theme = \"drak\"", "the themes are terminal, dark"),
        ("[keys.capture]\nserch = []", "no action called \"serch\""),
        ("[keys.captures]\nsearch = []", "the tables are sessions, capture"),
        ("[keys.capture]\nsearch = [\"ctrl+f\"]", "\"ctrl+f\" is not a key"),
    ] {
        let sandbox = with_settings(settings);
        let ran = sandbox.run([sandbox.write("a.json", "1")]);
        assert!(ran.code == 2 && ran.stderr.contains(message), "{}", ran.stderr);
    }
}

#[test]
fn the_palette_reaches_the_theme_picker_which_previews_and_saves() {
    let sandbox = with_settings("# mine\nmouse = false\n");
    let mut terminal = open(&sandbox);
    let is_painted = |terminal: &Terminal| terminal.screen().cell(0, 79).unwrap().bgcolor() != vt100::Color::Default;
    terminal.send(":theme\rlight").wait_until("the preview", is_painted);
    terminal.send("\x1b").wait_until("the old theme", |terminal| !is_painted(terminal));
    terminal.send("Tember\r").wait_for("Theme saved");
    assert_eq!(
        std::fs::read_to_string(sandbox.path(settings_file())).unwrap(),
        "# mine\nmouse = false\ntheme = \"ember\"\n"
    );
}

#[test]
fn the_mouse_selects_folds_and_switches_tabs() {
    let sandbox = Sandbox::new();
    let click = |column: u16, row: u16| format!("\x1b[<0;{column};{row}M\x1b[<0;{column};{row}m");
    let mut terminal = open(&sandbox);
    terminal.send(&click(3, 4)).wait_for("▸ rows").send(&click(3, 1)).wait_for_no("rows");
}

/// An interactive shell, which has started `line` as a job.
fn job(sandbox: &Sandbox, line: &str) -> Terminal {
    sandbox.write("a.json", r#"{"last": true}"#);
    let mut shell = CommandBuilder::new("bash");
    shell.args(["--norc", "-i"]);
    let mut terminal = sandbox.terminal_running(80, 24, shell);
    terminal.send(&format!("export US={:?}; {line}\r", env!("CARGO_BIN_EXE_ctxscope"))).wait_for("last: true");
    terminal
}

#[test]
fn ctrl_z_in_the_pager_gives_the_shell_back() {
    let sandbox = Sandbox::new();
    let mut terminal =
        job(&sandbox, "PAGER='trap \"exit 0\" CONT; echo paging$((1+1)); while sleep 0.1; do :; done' \"$US\" a.json");
    terminal.send("|p").wait_for("paging2").send("\x1a").wait_for("Stopped");
    assert_eq!(terminal.send("fg; exit\r").wait_for("? help").send("q").finish(), 0);
}

#[test]
fn ctrl_z_stops_a_wrapper_script_too() {
    let sandbox = Sandbox::new();
    let mut terminal = job(&sandbox, "sh -c '\"$US\" a.json; true'");
    assert!(terminal.send("\x1a").wait_for("Stopped").is_restored());
    assert_eq!(terminal.send("fg; exit\r").wait_for("? help").send("q").finish(), 0);
}

#[test]
fn a_closed_pipe_keeps_the_answer_and_ends_a_watch() {
    let sandbox = Sandbox::new();
    let into_closed_pipe = |arguments: &[&str]| {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = finish(sandbox.command().args(arguments).stdout(writer));
        (ran.code, ran.stderr)
    };
    sandbox.write("a.json", format!("[{}0]", "1,".repeat(1 << 14)));
    sandbox.write("b.json", "[]");
    assert_eq!(into_closed_pipe(&["diff", "--json", "a.json", "b.json"]), (1, String::new()));
    assert_eq!(into_closed_pipe(&["watch", "--json"]).0, 0);
}

#[test]
fn a_dumb_terminal_and_a_usage_error_get_no_escape_sequence() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", r#"{"a": 1}"#);
    let written = |term: &str, arguments: &[&str]| {
        let mut command = CommandBuilder::new("env");
        command.args([&format!("TERM={term}"), env!("CARGO_BIN_EXE_ctxscope")]);
        command.args(arguments);
        let mut terminal = sandbox.terminal_running(80, 24, command);
        terminal.finish();
        String::from_utf8_lossy(&terminal.written).into_owned()
    };
    assert!(written("xterm", &["sizes", "a.json"]).contains('\x1b'));
    for arguments in [&["sizes", "a.json"][..], &[], &["a.json"], &["--help"]] {
        assert!(!written("dumb", arguments).contains('\x1b'), "{arguments:?}");
    }
    let complaint = written("xterm", &["--\x1b]0;title\x07\u{202e}"]);
    assert!(complaint.contains("]0;title") && !complaint.contains(['\x1b', '\x07', '\u{202e}']), "{complaint}");
}

#[test]
fn a_pager_that_was_asked_for_ahead_gets_every_key() {
    let sandbox = Sandbox::new();
    make_fifo(sandbox.path("late"));
    let mut command = CommandBuilder::new("env");
    // The menu shows the command, so its text must differ from what it prints.
    command.args([
        "PAGER=echo pag''ing; sleep 0.2; head -n 1 </dev/tty >typed",
        env!("CARGO_BIN_EXE_ctxscope"),
        "late",
    ]);
    let mut terminal = sandbox.terminal_running(80, 24, command);
    terminal.wait_for("Reading").send("|p");
    sandbox.write("late", r#"{"last": true}"#);
    terminal.wait_for("paging").send("hello\r").wait_for("? help");
    assert_eq!(std::fs::read_to_string(sandbox.path("typed")).unwrap(), "hello\n");
}
