//! What Codex's hook settings mean for a session's journal, and for the machine as a whole.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{
    Cause, Confidence, Evidence, Finding, Fix, Issue, Item, Scope, Severity, Subject, Trigger, Why, checklist,
};
use crate::hosts::Host;
use crate::hosts::codex::hooks::{Aim, Hook, HookEvent, Verdict};
use crate::loopx::calls::declares_supported_host;
use crate::model::{Location, Machine, Model, Session};
use crate::shell;
use crate::text::{counted, shell_command};

const NO_JOURNAL: &str =
    "As LoopX's SessionStart hook is set up now, a new session will get no session journal, and so no deltas.";

/// Why one of LoopX's hooks does not do its work.
#[derive(Clone, Debug)]
pub struct HookFault {
    event: HookEvent,
    /// `None` when it was not found at all.
    pub trigger: Option<Trigger>,
    pub evidence: Evidence,
}

impl Evidence {
    pub fn hook(hook: &Hook, text: impl Into<String>) -> Self {
        let is_json = hook.file.extension().is_some_and(|extension| extension == "json");
        let pointer = if is_json { hook.pointer.clone() } else { Default::default() };
        Self::at(Location { path: hook.file.as_path().into(), pointer }, text)
    }
}

/// What is wrong with the SessionStart hook for `session`, or with no session for the roots in general.
pub fn hook_fault(machine: &Machine, session: Option<&Session>) -> Option<HookFault> {
    let event = HookEvent::SessionStart;
    let workspace = session.and_then(|session| session.workspace()).map(Path::new);
    if let Some(fault) = not_running(machine, event, workspace) {
        return Some(fault);
    }
    let hook = machine.hooks.best(event, workspace).filter(|hook| !is_aimed_at(machine, hook, session))?;
    let file = machine.places.home.abbreviate(&hook.file);
    let theirs = match &hook.aim {
        Aim::Directory(path) | Aim::Root(path) | Aim::RuntimeRoot(path) => path.display().to_string(),
        Aim::Default => "the default root".to_owned(),
    };
    let directory = session.and_then(|session| session.directory.as_ref()?.path.parent());
    let ours = directory.or(machine.places.root().map(|root| root.path.as_path()));
    let ours = ours.map_or("another".into(), |path| machine.places.home.abbreviate(path));
    let text = format!("the {event} hook in {file} keeps session journals under {theirs}, and the guard uses {ours}");
    Some(HookFault { event, trigger: Some(Trigger::OtherRoot), evidence: Evidence::hook(hook, text) })
}

/// A SessionStart hook that Codex runs, and that LoopX ignores for want of a host flag.
pub fn hostless_hook(machine: &Machine, session: Option<&Session>) -> Option<HookFault> {
    let event = HookEvent::SessionStart;
    let hook = machine.hooks.best(event, session.and_then(Session::workspace).map(Path::new))?;
    // Variables may complete the declaration.
    let is_open = hook.words.iter().any(|word| word.ends_with("generic_cli") || word.starts_with('$'));
    if is_open || commands_of(hook).iter().any(declares_supported_host) {
        return None;
    }
    let file = machine.places.home.abbreviate(&hook.file);
    let text = format!("the command of the {event} hook in {file} has no host flag, such as --codex-app");
    Some(HookFault { event, trigger: Some(Trigger::NoHost), evidence: Evidence::hook(hook, text) })
}

fn commands_of(hook: &Hook) -> Vec<shell::Command> {
    shell::commands(&shell_command(&hook.words))
}

/// A hook that Codex runs, and that writes nothing to the journal which the SessionStart hook begins.
fn out_of_step(machine: &Machine, event: HookEvent, workspace: Option<&Path>) -> Option<HookFault> {
    let (start, hook) =
        (machine.hooks.best(HookEvent::SessionStart, workspace)?, machine.hooks.best(event, workspace)?);
    // With `--delta-delivery auto` beside it, the flag leaves deltas on.
    let is_off = |command: &shell::Command| {
        command.literal("--context-delivery").as_deref() == Some("off")
            && command.literal("--delta-delivery").is_none_or(|mode| mode == "off")
    };
    let has_variable = |hook: &Hook| hook.words.iter().skip(1).any(|word| word.contains('$'));
    let commands = commands_of(hook);
    let (trigger, fault) = if commands.iter().any(is_off) {
        (Trigger::Flag, "has --context-delivery off")
    } else if has_variable(start) || has_variable(hook) {
        return None;
    } else if !commands.iter().any(declares_supported_host) && commands_of(start).iter().any(declares_supported_host) {
        (Trigger::NoHost, "has no host flag, such as --codex-app")
    } else if machine.journal_place(hook) != machine.journal_place(start) {
        (Trigger::OtherRoot, "keeps session journals in another place than the SessionStart hook")
    } else {
        return None;
    };
    let text = format!("the command of the {event} hook in {} {fault}", machine.places.home.abbreviate(&hook.file));
    Some(HookFault { event, trigger: Some(trigger), evidence: Evidence::hook(hook, text) })
}

/// Whether a journal shows that the hooks ran, though no file trusts them. A benchmark trial trusts them by a flag.
fn ran_untrusted(model: &Model) -> bool {
    let machine = &*model.machine;
    let Some(hook) = machine.hooks.best(HookEvent::SessionStart, None) else { return false };
    let has_journal = |session: &Session| session.journal().is_some() && is_aimed_at(machine, hook, Some(session));
    hook.verdict == Verdict::Untrusted
        && matches!(hook.aim, Aim::Directory(_))
        && model.sessions.iter().any(|session| has_journal(session))
}

/// Why Codex would not run the hook for `event` in `workspace`, or anywhere if that is unknown.
fn not_running(machine: &Machine, event: HookEvent, workspace: Option<&Path>) -> Option<HookFault> {
    let hooks = &machine.hooks;
    let trigger = match hooks.verdict(event, workspace) {
        Verdict::Trusted => return None,
        Verdict::Unmatched => Some(Trigger::Matcher),
        Verdict::Modified => Some(Trigger::Modified),
        Verdict::Untrusted => Some(Trigger::Untrusted),
        Verdict::Disabled => Some(Trigger::Disabled),
        Verdict::Unloaded => Some(Trigger::Worktree),
        Verdict::Broken => Some(Trigger::BrokenFile),
        Verdict::NotFound => None,
    };
    let evidence = if let Some(hook) = hooks.best(event, workspace) {
        let fault = hook.fault.as_ref()?;
        if fault.file == hook.file {
            Evidence::hook(hook, &fault.text)
        } else {
            Evidence::file(&fault.file, &fault.text)
        }
    } else if let Some(problem) = hooks.problem(workspace) {
        unusable_file(machine, problem)
    } else {
        Evidence::note(format!("no LoopX hook for {event} was found in Codex's hooks.json or config.toml"))
    };
    Some(HookFault { event, trigger, evidence })
}

fn unusable_file(machine: &Machine, (path, problem): &(PathBuf, String)) -> Evidence {
    Evidence::file(path, format!("{} {problem}", machine.places.home.abbreviate(path)))
}

/// What is wrong anywhere, then where each agent last worked. A fault that several events share is said once.
fn faults(model: &Model) -> Vec<HookFault> {
    let machine = &*model.machine;
    let of_codex = model.sessions.iter().filter(|session| session.uses_loopx() && session.host() == Host::Codex);
    let latest = of_codex.unique_by(|session| (&session.goal_id, &session.agent_id));
    let workspaces = latest.filter_map(|session| session.workspace()).unique().map(|path| Some(Path::new(path)));
    let mut found = Vec::new();
    for workspace in std::iter::once(None).chain(workspaces) {
        let fault = |event| not_running(machine, event, workspace).or_else(|| out_of_step(machine, event, workspace));
        let faults = HookEvent::ALL.into_iter().filter_map(fault).collect_vec();
        // Where there is no hook at all, they may come from somewhere that we cannot look.
        if faults.len() < HookEvent::ALL.len() || faults.iter().any(|fault| fault.trigger.is_some()) {
            found.extend(merged(faults));
        }
    }
    if found.is_empty() {
        found.extend(hook_fault(machine, None).filter(|fault| fault.trigger == Some(Trigger::OtherRoot)));
    }
    if found.is_empty() && model.sessions.iter().all(|session| session.journal().is_none()) {
        found.extend(hostless_hook(machine, None));
    }
    if ran_untrusted(model) {
        found.retain(|fault| fault.trigger != Some(Trigger::Untrusted));
    }
    found.into_iter().unique_by(|fault| fault.evidence.text.clone()).collect()
}

/// The first fault of each kind, naming the other events that have it too.
fn merged(faults: Vec<HookFault>) -> Vec<HookFault> {
    let mut merged = Vec::new();
    for first in faults.iter().unique_by(|fault| fault.trigger) {
        let is_alike =
            |fault: &&HookFault| fault.trigger == first.trigger && fault.evidence.text != first.evidence.text;
        let others = faults.iter().filter(is_alike).map(|fault| fault.event).join(", ");
        let mut fault = first.clone();
        if !others.is_empty() {
            fault.evidence.text += &format!(". Also: {others}");
        }
        merged.push(fault);
    }
    merged
}

/// The files that Codex cannot use, other than those that `faults` already blame.
fn other_unusable_files(machine: &Machine, faults: &[HookFault]) -> Vec<Evidence> {
    let files = machine.hooks.problems.iter().map(|problem| unusable_file(machine, problem));
    files.filter(|file| faults.iter().all(|fault| !fault.evidence.text.starts_with(&file.text))).collect()
}

/// Hooks that are declared but do not run, and settings that cannot be read.
pub(super) fn findings(model: &Model) -> Vec<Finding> {
    if model.is_without_codex() {
        return Vec::new();
    }
    let machine = &*model.machine;
    // Without the feature no hook is needed.
    let faults = if machine.has_feature() { faults(model) } else { Vec::new() };
    let mut found = Vec::new();
    let files = other_unusable_files(machine, &faults);
    for HookFault { event, trigger, evidence } in faults {
        let starts_elsewhere = (event, trigger) == (HookEvent::SessionStart, Some(Trigger::OtherRoot));
        if starts_elsewhere && model.sessions.iter().any(|session| session.journal().is_some()) {
            continue;
        }
        let why = Why::new(Cause::HooksMissing, Confidence::Recorded, evidence.clone()).by(trigger);
        // Any agent's goal will do, to have LoopX print its setup.
        let response = model.sessions.iter().find_map(|session| session.responses.last()).map(|it| &**it);
        let scope = Scope { response, ..Scope::of_machine(machine) };
        let mut finding = Finding::standing(&why, scope);
        match trigger {
            None => finding.fix = scope.install_hooks(),
            Some(Trigger::Flag) => {
                finding.fix = Fix::new("Drop that flag from each hook, and trust them again in Codex.")
            }
            Some(Trigger::NoHost | Trigger::OtherRoot) if event != HookEvent::SessionStart => {
                finding.fix =
                    Fix::new("Give each hook the command of the SessionStart hook, and trust them again in Codex.");
            }
            Some(_) => {}
        }
        found.push(match event {
            HookEvent::SessionStart if trigger.is_some() => finding,
            HookEvent::SessionStart => Finding { meaning: NO_JOURNAL, ..finding },
            _ => Finding {
                trigger,
                confidence: finding.confidence,
                ..Finding::issue(Issue::HooksIncomplete, Severity::Warning, evidence, finding.fix)
            },
        });
    }
    for evidence in files {
        found.push(Finding::issue(
            Issue::DamagedFile,
            Severity::Warning,
            evidence,
            Fix::new("Repair the file, or remove it."),
        ));
    }
    found
}

/// The checklist's lines on hooks. There is a tick only if there is no other line.
pub(super) fn items(model: &Model) -> Vec<Item> {
    if model.is_without_codex() {
        return Vec::new();
    }
    let machine = &*model.machine;
    let (hooks, faults) = (&machine.hooks, faults(model));
    let item = |verdict, evidence| Item::new(Subject::Hooks, verdict, evidence);
    let mut items = Vec::new();
    for evidence in other_unusable_files(machine, &faults) {
        items.push(item(checklist::Verdict::Warning, evidence));
    }
    for fault in faults {
        let matters = machine.has_feature() || fault.trigger == Some(Trigger::BrokenFile);
        items.push(item(if matters { checklist::Verdict::Warning } else { checklist::Verdict::Note }, fault.evidence));
    }
    if !items.is_empty() {
        return items;
    }
    let Some(codex_home) = &machine.places.codex_home else { return items };
    let Some(hook) = hooks.best(HookEvent::SessionStart, None) else {
        let place = machine.places.home.abbreviate(codex_home);
        let text = format!("none of LoopX's found in hooks.json or config.toml, in {place} or a project's .codex");
        return vec![item(checklist::Verdict::Note, Evidence::note(text))];
    };
    if ran_untrusted(model) {
        let text = "no file trusts them, but a session journal shows that they ran";
        return vec![item(checklist::Verdict::Note, Evidence::hook(hook, text))];
    }
    // A journal may be from before the flag was lost.
    if let Some(fault) = hostless_hook(machine, None) {
        return vec![item(checklist::Verdict::Note, fault.evidence)];
    }
    let running = hooks.declared.iter().filter(|hook| hook.verdict == Verdict::Trusted);
    let projects: Option<Vec<_>> = running.map(|hook| hook.project.as_ref()).unique().collect();
    let reach = projects.map(|projects| format!(", for {} only", counted(projects.len(), "project")));
    let text = format!("all five are declared and trusted{}", reach.unwrap_or_default());
    vec![item(checklist::Verdict::Good, Evidence::hook(hook, text))]
}

fn is_aimed_at(machine: &Machine, hook: &Hook, session: Option<&Session>) -> bool {
    let Some(place) = machine.journal_place(hook) else { return false };
    match session.and_then(|session| session.directory.as_ref()) {
        Some(directory) => directory.path.starts_with(place),
        None => machine.areas.iter().any(|area| area.path == place),
    }
}

/// The hook that makes all sessions share one journal.
pub fn shared_journal(machine: &Machine) -> Option<Evidence> {
    let hook =
        machine.hooks.best(HookEvent::SessionStart, None).filter(|hook| matches!(hook.aim, Aim::Directory(_)))?;
    Some(Evidence::hook(
        hook,
        "the hooks use --codex-context-dir, so each new session takes over the one session journal",
    ))
}
