mod system;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde_json::{Value, json};

use super::output::{Cell, Tone, plain, tell};
use super::{Answer, Options, Output};
use crate::home::Home;
use crate::sections::{Block, Fault, Finding, Install, SectionHit, Skill};
use crate::text::{self, Size, counted};

#[derive(Debug, clap::Args)]
pub struct Sections {
    /// The install that holds skills/ and LIFEOS/ [default: ~/.claude and the installer's other places]
    #[arg(long, global = true, value_name = "DIR")]
    root: Option<PathBuf>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// List the skills that have a manifest, or one skill's bundles and sections with their bytes
    List { skill: Option<String> },
    /// Show what loading these sections or bundles would deliver
    Load {
        skill: String,
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
        /// Print the text that the agent would get instead of the summary
        #[arg(long)]
        text: bool,
    },
    /// Find the sections of a skill that hold some text
    Search { skill: String, query: String },
    /// Find every fault, and the bundles that each one breaks
    Check {
        /// [default: every skill with a manifest, and the system sources]
        #[arg(value_name = "SKILL")]
        skills: Vec<String>,
    },
    /// List, search and load the system sources
    #[command(subcommand)]
    System(system::Action),
}

impl Sections {
    pub fn run(self, options: &Options, out: &mut Output) -> anyhow::Result<Answer> {
        let installs = Installs::find(self.root, options.home()?)?;
        let answer = match self.action.unwrap_or(Action::List { skill: None }) {
            Action::List { skill: None } => list_skills(&installs, out),
            Action::List { skill: Some(name) } => list_sections(&installs.skill(&name)?, out),
            Action::Load { skill, ids, text } => load(&installs.skill(&skill)?, &ids, text, out),
            Action::Search { skill, query } => search(&installs.skill(&skill)?, &query, out),
            Action::Check { skills } => check(&installs, &skills, out),
            Action::System(action) => action.run(&installs.first_where(Install::has_system)?, out),
        };
        // That the loader would refuse is an answer, not a failure of ours.
        answer.or_else(|error| {
            let fault: Fault = error.downcast()?;
            if out.wants_json() {
                out.json(&fault)?;
            }
            tell(format_args!("the loader would refuse: {fault}"));
            Ok(Answer::No)
        })
    }
}

struct Installs {
    found: Vec<Install>,
    home: Home,
}

impl Installs {
    fn find(root: Option<PathBuf>, home: Home) -> anyhow::Result<Self> {
        let Some(root) = root.map(|root| home.expand(&root)) else {
            return Ok(Self { found: Install::find(&home), home });
        };
        ensure!(root.is_dir(), "--root {}: no such directory", root.display());
        Ok(Self { found: vec![Install::at(&root, &home)], home })
    }

    /// Failing that the likeliest install, which then says what it lacks.
    fn first_where(&self, suits: impl Fn(&Install) -> bool) -> anyhow::Result<Install> {
        let known = self.found.iter().find(|install| suits(install)).or(self.found.first()).cloned();
        let usual = || Install::places(&self.home).first().map(|place| Install::at(place, &self.home));
        known.or_else(usual).context("there is no home directory to look in; name an install with --root")
    }

    fn skill(&self, name: &str) -> anyhow::Result<Skill> {
        Ok(self.first_where(|install| install.skill_folder(name).is_some())?.skill(name))
    }

    fn tell_if_none(&self) {
        if self.found.is_empty() {
            let places = Install::places(&self.home).iter().map(|place| self.home.abbreviate(place)).join(", ");
            tell(format_args!("no LIFEOS folder or skills/*/Context.json in {places}; name an install with --root"));
        }
    }
}

fn list_skills(installs: &Installs, out: &mut Output) -> anyhow::Result<Answer> {
    installs.tell_if_none();
    let mut listed = Vec::new();
    for install in &installs.found {
        if let Err(fault) = install.skill_names() {
            tell(fault);
        }
        let skills = install.manifest_skills().iter().map(|name| install.skill(name)).collect_vec();
        if out.wants_json() {
            listed.extend(skills.iter().map(|skill| {
                let (root, manifest) = (install.root.to_string_lossy(), &skill.manifest);
                let (sections, bundles, faults) = (manifest.sections.len(), manifest.bundles.len(), skill.check());
                json!({"name": skill.name, "root": root, "sections": sections, "bundles": bundles, "faults": faults})
            }));
            continue;
        }
        out.heading(install.root.display(), format_args!("{} with a manifest", counted(skills.len(), "skill")))?;
        out.table(&["skill", "bundles", "sections", "check"], skills.iter().map(skill_row))?;
    }
    if out.wants_json() {
        out.json(&json!({"skills": listed}))?;
    }
    Ok(Answer::Yes)
}

fn skill_row(skill: &Skill) -> Vec<Cell> {
    let verdict = match skill.check().iter().map(|finding| finding.fault.code.to_string()).unique().join(", ") {
        codes if codes.is_empty() => Tone::Good.of("✓"),
        codes => Tone::Bad.of(format!("✗ {codes}")),
    };
    let (bundles, sections) = (skill.manifest.bundles.len(), skill.manifest.sections.len());
    vec![plain(&skill.name), plain(bundles).right(), plain(sections).right(), verdict]
}

fn list_sections(skill: &Skill, out: &mut Output) -> anyhow::Result<Answer> {
    let manifest = skill.accepted()?;
    let bundle_bytes = |id: &String| skill.load(std::slice::from_ref(id)).map(|load| load.body_bytes());
    let section_bytes = |index| skill.extract(index).map(|extract| extract.bytes);
    if out.wants_json() {
        let sections = manifest.sections.values().enumerate();
        let by_id = |id: &String, bytes: Result<usize, Fault>| (id.clone(), json!(bytes.ok()));
        out.json(&json!({
            "bundles": manifest.bundles,
            "sections": manifest.sections.values().collect_vec(),
            "required": manifest.required,
            "bundle_bytes": manifest.bundles.keys().map(|id| by_id(id, bundle_bytes(id))).collect::<Value>(),
            "section_bytes": sections.map(|(at, it)| by_id(&it.id, section_bytes(at))).collect::<Value>(),
        }))?;
        return Ok(Answer::Yes);
    }
    let cost = |bytes: Result<usize, Fault>| match bytes {
        Ok(bytes) => plain(Size(bytes as u64)).right(),
        Err(fault) => Tone::Bad.of(format!("✗ {}", fault.code)).right(),
    };
    let bundles = manifest.bundles.iter().map(|(id, members)| {
        let shadowed = manifest.sections.contains_key(id).then_some("! the section of this name is loaded instead");
        vec![
            Tone::Accent.of(id),
            cost(bundle_bytes(id)),
            plain(members.join(", ")),
            Tone::Warning.of(shadowed.unwrap_or("")),
        ]
    });
    out.table(&["bundle", "load", "members"], bundles)?;
    if !manifest.bundles.is_empty() {
        out.line([])?;
    }
    let sections = manifest.sections.values().enumerate().map(|(index, section)| {
        let source = plain(section.origin() + if section.body_only { " (body only)" } else { "" });
        vec![
            Tone::Accent.of(&section.id),
            cost(section_bytes(index)),
            source,
            Tone::Dim.of(section.requires.join(", ")),
        ]
    });
    out.table(&["section", "text", "source", "requires"], sections)?;
    if !manifest.required.is_empty() {
        out.line([Tone::Dim.of("in every load: "), plain(manifest.required.join(", "))])?;
    }
    Ok(Answer::Yes)
}

fn load(skill: &Skill, ids: &[String], wants_text: bool, out: &mut Output) -> anyhow::Result<Answer> {
    let load = skill.load(ids)?;
    if out.wants_json() {
        out.json(&json!({
            "sections": load.blocks.iter().map(block_json).collect_vec(),
            "count": load.blocks.len(),
            "body_bytes": load.body_bytes(),
            "stdout_bytes": load.output_bytes(),
            "body": load.body(),
        }))?;
    } else if wants_text {
        out.verbatim(load.body().as_bytes())?;
        out.line([])?;
    } else {
        out.table(&["section", "adds", "sha256", "why", "source"], load.blocks.iter().map(block_row))?;
        let (body, printed) = (text::grouped(load.body_bytes() as u64), text::grouped(load.output_bytes() as u64));
        out.line([
            Tone::Heading.of(format!("{}, {body} bytes", counted(load.blocks.len(), "section"))),
            Tone::Dim.of(format!(" ({printed} as printed); --text shows them")),
        ])?;
    }
    Ok(Answer::Yes)
}

fn block_json(block: &Block) -> Value {
    let mut fields = json!(block.section);
    fields["sha256"] = json!(block.extract.sha256);
    fields["covered_by"] = json!(block.covered_by);
    fields["reason"] = json!(block.reason);
    fields["content"] = json!(block.extract.content());
    fields
}

fn block_row(block: &Block) -> Vec<Cell> {
    let cover = block.covered_by.as_ref().map(|cover| Tone::Dim.of(format!("→ included in {cover}")));
    vec![
        Tone::Accent.of(&block.section.id),
        plain(Size(block.bytes() as u64)).right(),
        Tone::Dim.of(block.extract.sha256.short()),
        plain(&block.reason),
        cover.unwrap_or_else(|| plain(block.section.origin())),
    ]
}

fn search(skill: &Skill, query: &str, out: &mut Output) -> anyhow::Result<Answer> {
    let hits = skill.search(query)?;
    if out.wants_json() {
        out.json(&json!({"scope": format!("skill:{}", skill.name), "hits": hits}))?;
    } else if hits.is_empty() {
        tell("no section holds that text; files that no section names are not searched");
    } else {
        hits.iter().try_for_each(|hit| print_section_hit(&skill.name, hit, out))?;
    }
    Ok(Answer::Yes)
}

fn print_section_hit(skill: &str, hit: &SectionHit, out: &mut Output) -> std::io::Result<()> {
    let origin = Tone::Dim.of(format!("  {}", hit.section.origin()));
    out.line([Tone::Accent.of(format!("{skill} {}", hit.section.id)), origin])?;
    out.line([plain("  "), plain(&hit.excerpt)])
}

fn check(installs: &Installs, names: &[String], out: &mut Output) -> anyhow::Result<Answer> {
    let mut skills = names.iter().map(|name| installs.skill(name)).collect::<anyhow::Result<Vec<_>>>()?;
    let mut findings = Vec::new();
    if names.is_empty() {
        installs.tell_if_none();
        for install in &installs.found {
            findings.extend(install.check());
            skills.extend(install.manifest_skills().iter().map(|name| install.skill(name)));
        }
    }
    findings.extend(skills.iter().flat_map(Skill::check));
    if out.wants_json() {
        out.json(&json!({"faults": findings, "skills_checked": skills.len()}))?;
    } else {
        findings.iter().try_for_each(|finding| print_finding(finding, out))?;
        let has_system = names.is_empty() && installs.found.iter().any(Install::has_system);
        let scope = counted(skills.len(), "skill") + if has_system { " and the system sources" } else { "" };
        let tone = if findings.is_empty() { Tone::Good } else { Tone::Heading };
        out.line([tone.of(format!("{} in {scope}", counted(findings.len(), "fault")))])?;
    }
    Ok(findings.is_empty().into())
}

fn print_finding(finding: &Finding, out: &mut Output) -> std::io::Result<()> {
    let place = [finding.skill.as_deref().or(Some("system")), finding.id.as_deref()].into_iter().flatten().join(" ");
    out.line([Tone::Bad.of("✗ "), Tone::Heading.of(place), Tone::Dim.of(format!("  {}", finding.fault.code))])?;
    out.line([plain("  "), plain(&finding.fault.message)])?;
    out.line([plain("  "), Tone::Warning.of(finding.consequence())])
}
