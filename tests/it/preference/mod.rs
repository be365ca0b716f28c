//! The preference editor, with a script standing in for `loopx`. The conformance suite uses the real one.

mod command;
mod faults;
mod hook_programs;
mod referee;
mod screen;

use std::ops::Deref;

use ctxscope::fs::write::set_mode;
use ctxscope::text::shell_word;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

const STORE: &str = ".loopx/machine/configuration.json";
const V0: &str = "context_delivery_machine_defaults_v0";
const V1: &str = "context_delivery_machine_defaults_v1";

/// A home with an empty runtime root.
struct Machine(Sandbox);

impl Deref for Machine {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

fn envelope(namespaces: &str) -> String {
    format!(r#"{{"schema_version": "loopx_machine_configuration_v0", "namespaces": {{{namespaces}}}}}"#)
}

fn catalog_with_two_switches() -> Value {
    let template = json!({ "schema_version": V1, "mode": "on", "delta_delivery": "auto" });
    json!([
        { "namespace": "notes" },
        { "namespace": "context_delivery", "schema_versions": [V0, V1], "configuration_template": template },
    ])
}

impl Machine {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path(".loopx")).unwrap();
        Self(sandbox)
    }

    /// With `mode` saved under schema v0, beside another namespace.
    fn saved(mode: &str) -> Self {
        let machine = Self::new();
        machine.store(mode, r#"{"colour": "red"}"#);
        machine
    }

    fn store(&self, mode: &str, notes: &str) {
        let entry = json!({ "schema_version": V0, "mode": mode });
        self.write(STORE, envelope(&format!(r#""context_delivery": {entry}, "notes": {notes}"#)));
    }

    /// Writes `./loopx`. It runs the shell text `first`, with its subcommand in `$8`, and then agrees to anything.
    fn install(&self, catalog: &Value, first: &str) {
        let catalog = shell_word(&json!({ "ok": true, "namespaces": catalog }).to_string()).into_owned();
        let us = shell_word(env!("CARGO_BIN_EXE_ctxscope"));
        let script = format!(
            r#"#!/bin/sh
            us() {{ {us} "$@"; }}
            [ "$LOOPX_USAGE_PING" = 0 ] || exit 9
            [ "$1" = --version ] && echo loopx 9.1 && exit
            {first}
            case $8 in
                describe) echo {catalog} ;;
                preview) echo '{{"ok": true, "current_revision":' "$(us pref --json | us get - /revision)" '}}' ;;
                inspect) echo '{{"ok": true}}' ;;
            esac"#
        );
        set_mode(&self.write("loopx", script), 0o700).unwrap();
    }

    /// Runs `pref` for JSON, with `./loopx` if one was installed.
    fn pref(&self, arguments: &str) -> Ran {
        let referee = if self.path("loopx").exists() { "--loopx ./loopx" } else { "" };
        self.run(format!("--json {referee} pref {arguments}").split_whitespace())
    }

    #[track_caller]
    fn done(&self, arguments: &str) -> Value {
        let ran = self.pref(arguments);
        assert_eq!(ran.code, 0, "{}", ran.stderr);
        ran.json()
    }

    /// Checks that the command fails for `cause` and leaves the store as it was.
    #[track_caller]
    fn refuses(&self, arguments: &str, code: i32, cause: &str) -> Value {
        let before = self.text();
        let ran = self.pref(arguments);
        assert!(ran.code == code && ran.stderr.contains(cause), "exit {}: {}", ran.code, ran.stderr);
        assert_eq!((self.text(), &ran.json()["ok"]), (before, &json!(false)));
        ran.json()
    }

    fn text(&self) -> Option<String> {
        std::fs::read(self.path(STORE)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn namespace(&self, name: &str) -> Value {
        serde_json::from_str::<Value>(&self.text().unwrap()).unwrap()["namespaces"][name].clone()
    }

    fn entry(&self) -> Value {
        self.namespace("context_delivery")
    }

    /// One field of every history entry, oldest first.
    fn history(&self, field: &str) -> Vec<Value> {
        self.done("history")["transactions"].as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
    }
}

fn text_at<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_else(|| panic!("no {key} in {object}"))
}
