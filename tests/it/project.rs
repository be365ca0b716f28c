//! The docs and the layout of the source, held to what they claim.

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use ctxscope::cli::Arguments;

use crate::support::{Sandbox, files_under};

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn the_command_reference_lists_every_command_and_global_option() {
    let (page, program) = (read(&in_project("docs/commands.md")), Arguments::command());
    for command in program.get_subcommands() {
        assert!(page.contains(&format!("| `{}` |", command.get_name())) && command.get_about().is_some(), "{command}");
    }
    let options: Vec<_> = program.get_arguments().filter_map(|argument| argument.get_long()).collect();
    for option in &options {
        assert!(page.contains(&format!("| `--{option}")), "{option}");
    }
    let tables = page.split("| `WHEN` |").next().unwrap();
    assert_eq!(tables.matches("\n| `").count(), program.get_subcommands().count() + options.len());
}

#[test]
fn completions_and_the_man_page_reach_every_flag() {
    for arguments in [&["completions", "bash"][..], &["completions", "zsh"], &["completions", "fish"], &["man"]] {
        let printed = Sandbox::new().run(arguments).stdout.replace('\\', "");
        assert!(
            ["runtime-root", "rollback", "case-sensitive"].iter().all(|word| printed.contains(word)),
            "{arguments:?}"
        );
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    for page in files_under(&in_project("docs")).into_iter().chain([in_project("README.md")]) {
        for found in link.captures_iter(&read(&page)) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            assert!(target.exists(), "{page:?} links to {target:?}");
            if let Some(anchor) = found.get(2) {
                let slug = |heading: &str| {
                    heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-").replace(['`', ':', ','], "")
                };
                assert!(
                    read(&target).lines().any(|line| line.starts_with('#') && slug(line) == anchor.as_str()),
                    "{page:?}: {}",
                    &found[0]
                );
            }
        }
    }
}

#[test]
fn imports_point_down_the_list_in_the_architecture_page() {
    let page = read(&in_project("docs/architecture.md"));
    let rank = |module: &str| {
        page.lines().position(|line| {
            line.starts_with("| `") && line.split('|').nth(1).unwrap().contains(&format!("`{module}`"))
        })
    };
    let import = regex::Regex::new(r"(?m)^use (?:crate::\{?(\w+)|(ratatui|crossterm|rustix|std::os::unix))").unwrap();
    for file in files_under(&in_project("src")) {
        let top = file.strip_prefix(in_project("src")).unwrap().iter().next().unwrap();
        let module = top.to_str().unwrap().trim_end_matches(".rs");
        for found in import.captures_iter(&read(&file)) {
            match (found.get(1), found.get(2).map(|library| library.as_str())) {
                (Some(imported), _) => assert!(rank(imported.as_str()) >= rank(module), "{file:?}: {}", &found[0]),
                (_, Some("ratatui" | "crossterm")) => assert_eq!(module, "ui", "{file:?}"),
                _ => assert_eq!(module, "fs", "{file:?}"),
            }
        }
    }
}
