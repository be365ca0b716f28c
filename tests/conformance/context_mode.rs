//! Stores that the real context-mode servers wrote, and what those servers answered.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};
use crate::{fixture_json, unpack};

struct Fixture {
    sandbox: Sandbox,
    stores: Vec<Value>,
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The `keys` of every item of `list`.
fn columns(list: &Value, keys: &[&str]) -> Vec<Vec<Value>> {
    items(list).iter().map(|item| keys.iter().map(|key| item[key].clone()).collect()).collect()
}

impl Fixture {
    fn new() -> Self {
        let stores = items(&fixture_json("context-mode/expected.json")["stores"]).to_vec();
        Self { sandbox: unpack("context-mode/home.tar.gz"), stores }
    }

    fn here(&self, recorded: &Value) -> String {
        self.sandbox.path(recorded.as_str().unwrap().trim_start_matches('/')).display().to_string()
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.sandbox.run([&["stores", "--json", "--home", "home/operator"], arguments].concat())
    }

    fn gestalt(&self) -> &Value {
        self.stores.iter().find(|store| store["reports"].is_array()).unwrap()
    }
}

fn find<'a>(list: &'a Value, key: &str, value: &Value) -> &'a Value {
    items(list).iter().find(|item| item[key] == *value).unwrap_or_else(|| panic!("no {key} {value} in {list}"))
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn every_store_is_found_and_every_source_has_its_state() {
    let fixture = Fixture::new();
    let listed = fixture.run(&["list"]).json();
    assert_eq!(items(&listed["stores"]).len(), fixture.stores.len());
    let keys = ["id", "label", "chunk_count", "code_chunk_count", "file_path", "content_hash", "state"];
    for store in &fixture.stores {
        let ours = find(&listed["stores"], "key", &store["key"]);
        assert_eq!(ours["root"], fixture.here(&store["root"]));
        let project = fixture.here(&store["project"]);
        assert_eq!(ours["project"].as_str(), Path::new(&project).exists().then_some(&*project));
        assert_eq!(columns(&ours["sources"], &keys), columns(&store["sources"], &keys));

        // Named on its own, a store must notice that it was moved.
        let root = fixture.here(&store["root"]);
        let alone = fixture.sandbox.run(["stores", "list", "--json", "--store", &root]).json();
        assert_eq!(find(&alone["stores"], "key", &store["key"])["sources"], ours["sources"]);
        for source in items(&store["sources"]) {
            let chunks = fixture.run(&["chunks", source["label"].as_str().unwrap(), "--store", &root]).json();
            assert_eq!(items(&chunks["sources"][0]["chunks"]).len(), source["chunk_count"]);
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn searches_rank_as_the_server_ranks() {
    let fixture = Fixture::new();
    for store in &fixture.stores {
        for search in items(&store["searches"]) {
            let (root, limit) = (fixture.here(&store["root"]), search["limit"].to_string());
            let mut arguments = vec!["search", search["query"].as_str().unwrap(), "--store", &root, "--limit", &limit];
            for (flag, key) in [("--source", "source"), ("--content-type", "contentType")] {
                arguments.extend(search[key].as_str().into_iter().flat_map(|value| [flag, value]));
            }
            let (ours, keys) = (fixture.run(&arguments).json(), ["source", "title"]);
            assert_eq!(columns(&ours["hits"], &keys), columns(&search["hits"], &keys), "{arguments:?}");
            for (hit, expected) in items(&ours["hits"]).iter().zip(items(&search["hits"])) {
                let digest = ctxscope::digest::FileDigest::of(hit["content"].as_str().unwrap()).hex();
                assert_eq!(digest[..16], expected["content_sha256"], "{arguments:?}");
                assert!((hit["score"].as_f64().unwrap() - expected["rrf"].as_f64().unwrap()).abs() < 1e-8);
            }
            if search["tool_hits"].is_array() {
                assert_eq!(columns(&ours["agent_hits"], &keys), columns(&search["tool_hits"], &keys), "{arguments:?}");
            }
        }
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn sessions_have_their_events_and_snapshots() {
    let fixture = Fixture::new();
    for session in fixture.stores.iter().flat_map(|store| items(&store["sessions"])) {
        let ours = &fixture.run(&["sessions", session["session_id"].as_str().unwrap()]).json()["sessions"][0];
        for key in ["project_dir", "event_count", "compact_count", "rows"] {
            assert_eq!(ours[key], session[key], "{key}");
        }
        for (kind, count) in session["events_by_type"].as_object().unwrap() {
            assert_eq!(items(&ours["events"]).iter().filter(|event| event["type"] == **kind).count(), *count);
        }
        assert_eq!(json!(ours["resume"]["snapshot"].as_str().map(str::len)), session["resume"]["snapshot_bytes"]);
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn reports_have_their_verdicts_and_pages() {
    let fixture = Fixture::new();
    let (store, listed) = (fixture.gestalt(), fixture.run(&["report"]));
    assert_eq!((listed.code, items(&listed.json()["reports"]).len()), (1, items(&store["reports"]).len()));
    let listed = listed.json();
    for report in items(&store["reports"]) {
        let path = format!("{}/{}", fixture.here(&store["root"]), report["file"].as_str().unwrap());
        let ours = find(&listed["reports"], "path", &json!(path));
        assert_eq!(ours["verdict"], report["damage"].as_str().unwrap_or("ok").replace(' ', "_"));
        assert_eq!((&ours["session_id"], &ours["operation_id"]), (&report["session"], &report["operationId"]));
        for key in ["kind", "bytes", "execution", "failures"] {
            assert_eq!(ours[key], report[key], "{key} of {path}");
        }
        for budget in ["1024", "2048"].into_iter().filter(|_| report["page_offsets_2048"].is_array()) {
            let paged = fixture.run(&["report", &path, "--bytes", budget]).json();
            assert_eq!(paged["page_offsets"], report[format!("page_offsets_{budget}")], "{path}");
        }
    }
    let id = store["refused_offsets"]["report"].as_str().unwrap();
    assert_eq!(fixture.run(&["report", id]).code, 0);
    for offset in items(&store["refused_offsets"]["offsets"]) {
        let refused = fixture.run(&["report", id, "--offset", &offset.to_string()]);
        assert!(refused.code == 1 && refused.json()["error"].is_string(), "{offset}");
    }
}

#[test]
#[ignore = "needs CTXSCOPE_FIXTURES"]
fn measurements_add_up_as_gestalt_adds_them() {
    let fixture = Fixture::new();
    let stats = fixture.run(&["stats"]).json();
    for (id, expected) in fixture.gestalt()["efficiency"].as_object().unwrap() {
        let ours = find(&stats["sessions"], "session_id", &json!(id));
        for (our, their) in [
            ("/replies/calls", "/responses/calls"),
            ("/replies/measured_calls", "/responses/measuredCalls"),
            ("/replies/missing_calls", "/responses/missingCalls"),
            ("/replies/known_bytes", "/responses/knownBytes"),
            ("/replies/total_bytes", "/responses/totalBytes"),
            ("/replies/coverage", "/responses/coverage"),
            ("/replies/oversized", "/responses/oversized/calls"),
            ("/provider_tokens/coverage", "/providerTokens/coverage"),
            ("/provider_tokens/samples", "/providerTokens/samples"),
            ("/provider_tokens/counter_resets", "/providerTokens/counterResets"),
            ("/provider_tokens/at_least/unknown/input", "/providerTokens/knownByRole/unknown/inputTokens"),
            ("/provider_tokens/at_least/unknown/output", "/providerTokens/knownByRole/unknown/outputTokens"),
            ("/provider_tokens/at_least/unknown/cache_read", "/providerTokens/knownByRole/unknown/cacheReadTokens"),
            ("/provider_tokens/at_least/unknown/reasoning", "/providerTokens/knownByRole/unknown/reasoningTokens"),
        ] {
            assert_eq!(ours.pointer(our).unwrap(), expected.pointer(their).unwrap(), "{our} of {id}");
        }
        let (ours, expected) = (&ours["provider_tokens"], &expected["providerTokens"]);
        assert_eq!(items(&ours["gaps"]["unknown"]).len(), items(&expected["unknownCounters"]["unknown"]).len());
        for why in ["reasoning_exceeds_output", "invalid_counter", "missing_timestamp"] {
            assert_eq!(ours["rejected"][why], expected["issues"][why], "{why} of {id}");
        }
    }
    for store in &fixture.stores {
        for (name, file) in store["stats_files"].as_object().unwrap() {
            let ours =
                find(&stats["counters"], "path", &json!(format!("{}/sessions/{name}", fixture.here(&store["root"]))));
            assert_eq!(ours["bytes_returned"], file["bytes_returned"]);
            assert_eq!(ours["claimed"]["tokens_saved"].as_f64(), file["tokens_saved"].as_f64());
        }
    }
}
