//! What to do about a cause, complete for one root, goal and agent.

use std::path::Path;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::hooks::hook_fault;
use super::{Cause, Trigger, Why, catalog};
use crate::hosts::Host;
use crate::loopx::journal::{LOCK, UnsafeFile, UnsafeReason};
use crate::loopx::preference::{Change, RequestedValue, Switch};
use crate::loopx::root::Route;
use crate::model::{Machine, Response, Session, Step};
use crate::text::{shell_command, shell_word};

pub(super) const RESUME: &str =
    "Resume the session in Codex, or start a new one. The hooks are in order, but begin a session journal only then.";

/// We repair nothing: a fix is words, with commands to copy or a change to preview.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fix {
    pub advice: String,
    /// To be run in order. Each is shell-quoted.
    pub commands: Vec<String>,
    /// For an unsettled turn that made no progress: what to run in place of `commands`.
    pub block_command: Option<String>,
    /// The same change, for the Preference screen.
    pub preference: Option<Change>,
}

/// Whom a fix is for.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub machine: &'a Machine,
    pub session: Option<&'a Session>,
    /// It gives the goal, the agent and the host.
    pub response: Option<&'a Response>,
}

impl Fix {
    pub fn new(advice: impl Into<String>) -> Self {
        Self { advice: advice.into(), ..Self::default() }
    }

    /// Adds a command.
    pub fn then(mut self, command: String) -> Self {
        self.commands.push(command);
        self
    }

    /// All of its commands as one line, which stops at the first that fails.
    pub fn command(&self) -> Option<String> {
        (!self.commands.is_empty()).then(|| self.commands.join(" && "))
    }

    /// `loopx` is the program that should check the change, if that is known.
    pub(super) fn of_preference(advice: &str, change: Change, machine: &Machine, loopx: Option<&Path>) -> Self {
        let mut words = Vec::new();
        if let Some(loopx) = loopx {
            words.extend(["--loopx".to_owned(), loopx.display().to_string()]);
        }
        words.push("pref".to_owned());
        let command = format!("{} {}", Scope::of_machine(machine).ctxscope(words), change.arguments());
        Self { preference: Some(change), ..Self::new(advice).then(command) }
    }
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Fix", 4)?;
        fields.serialize_field("fix", &self.advice)?;
        fields.serialize_field("fix_command", &self.command())?;
        fields.serialize_field("fix_commands", &self.commands)?;
        fields.serialize_field("block_command", &self.block_command)?;
        fields.end()
    }
}

impl<'a> Scope<'a> {
    pub fn of_machine(machine: &'a Machine) -> Self {
        Self { machine, session: None, response: None }
    }

    pub fn of_step(step: &Step<'a>) -> Self {
        Self { machine: &step.model.machine, session: step.session, response: Some(step.response) }
    }

    /// A `ctxscope` command that looks where this inspection looks, from any directory.
    pub fn ctxscope(&self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let places = &self.machine.places;
        let mut words = vec!["ctxscope".to_owned()];
        let mut add = |flag: &str, path: &Path| words.extend([flag.to_owned(), path.display().to_string()]);
        if places.home.is_named()
            && let Some(home) = places.home.directory()
        {
            add("--home", home);
        }
        for root in places.roots.iter().filter(|root| matches!(root.route, Route::Flag | Route::Registry(_))) {
            add("--runtime-root", &root.path);
        }
        if let Some(codex_home) = &places.codex_home
            && places.codex_home != places.home.join(".codex")
        {
            add("--codex-home", codex_home);
        }
        if let Some(claude_home) = &places.claude_home
            && places.claude_home != places.home.join(".claude")
        {
            add("--claude-home", claude_home);
        }
        for captures in &places.captures {
            add("--captures", captures);
        }
        words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        shell_command(words)
    }

    /// A `loopx` command on the root that holds the goal.
    pub fn loopx(&self, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let mut words = vec!["loopx".to_owned()];
        if let Some(root) = self.machine.root_of(self.ids().map(|(goal, _)| goal)) {
            words.extend(["--runtime-root".to_owned(), root.path.display().to_string()]);
        }
        words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        shell_command(words)
    }

    /// The goal and the agent.
    fn ids(&self) -> Option<(&'a str, &'a str)> {
        let of_response = self.response.and_then(|it| it.goal_id.as_deref().zip(it.agent_id.as_deref()));
        of_response.or_else(|| self.session.and_then(|it| it.goal_id.as_deref().zip(it.agent_id.as_deref())))
    }

    /// How the guard declares its host.
    pub(super) fn host_flag(&self) -> &'static str {
        if self.response.and_then(|response| response.call.as_ref()).is_some_and(|call| call.host == Host::ClaudeCode) {
            return "--runtime-profile claude_code";
        }
        let is_ssh = self.response.and_then(Response::invocation).is_some_and(|flags| flags.declares_ssh_goal);
        if is_ssh { "--runtime-profile codex_app_ssh_goal" } else { "--codex-app" }
    }

    /// Without a host, a goal and an agent, LoopX prints no hooks.
    pub(super) fn install_hooks(&self) -> Fix {
        let apply = "Give Codex the hooks, config_overrides and developer_instructions that it prints, trust the hooks, and resume.";
        let Some((goal, agent)) = self.ids() else {
            return Fix::new(format!(
                "Run `loopx --format json quota context-config {}` with the guard's --goal-id and --agent-id. {apply}",
                self.host_flag()
            ));
        };
        let words = ["--format", "json", "quota", "context-config"].into_iter().chain(self.host_flag().split(' '));
        let command = self.loopx(words.chain(["--goal-id", goal, "--agent-id", agent]));
        Fix::new(format!("Run the command below. {apply}")).then(command)
    }

    /// How to have a LoopX that can send deltas do so.
    pub(super) fn use_delivery(&self) -> Fix {
        if self.response.is_some_and(|response| response.run().is_some()) {
            return Fix::new("Nothing to do.");
        }
        if !self.response.and_then(Response::invocation).is_some_and(|flags| flags.declares_supported_host) {
            return Fix::new(Cause::NotActivated.about().advice);
        }
        let preference =
            if self.machine.preference.is_saved() { "" } else { " Early builds also need the preference saved as on." };
        Fix::new(format!(
            "The guard's flags are right. Where the agent runs, unset LOOPX_CONTEXT_DELIVERY, and update `loopx` if it is \
         2.1.1 or older, which has no deltas.{preference}"
        ))
    }

    /// How to keep the decisions of a LoopX that has no deltas. The flag stops a guard if its directory is missing.
    pub(super) fn keep_decisions(&self) -> Fix {
        let Some(root) = self.machine.places.root() else { return Fix::new("Nothing to do.") };
        let directory = root.path.join("decisions").display().to_string();
        let advice = format!(
            "Nothing is wrong. To keep each decision for browsing, make this directory as the agent's user, then add \
             --decision-output-root {} to guard calls that have --turn-instance-id or --begin-turn.",
            shell_word(&directory)
        );
        Fix::new(advice).then(shell_command(["mkdir", "-p", "-m", "700", &directory]))
    }

    fn repair(&self, refusal: &UnsafeFile, mode: &str) -> Option<String> {
        let path = refusal.path.to_str()?;
        let owner = self.machine.area_holding(&refusal.path).map_or(self.machine.owner, |area| area.owner);
        match refusal.reason {
            UnsafeReason::Loose { .. } => Some(shell_command(["chmod", mode, path])),
            UnsafeReason::OtherOwner => Some(shell_command(["sudo", "chown", "-R", &owner.to_string(), path])),
            _ => None,
        }
    }
}

impl Why {
    pub fn fix(&self, scope: Scope<'_>) -> Fix {
        if self.exemption.is_some() {
            return Fix::new("Nothing to do.");
        }
        let Some(cause) = self.cause else {
            let advice = "Keep Codex's transcripts, or leave this running, so that the next one can be explained.";
            return Fix::new(advice).then(scope.ctxscope(["watch"]));
        };
        let advice = catalog::advice(cause, self.trigger);
        match (cause, self.trigger) {
            (Cause::PreferenceOff | Cause::DeltaOff, None) if scope.machine.preference.is_delta_off() => {
                Fix::of_preference(advice, Change::Set(RequestedValue::of(Switch::On)), scope.machine, None)
            }
            (Cause::PreferenceOff | Cause::DeltaOff, None) => Fix::new("Nothing: the preference allows deltas now."),
            (Cause::NotActivated, None) if scope.machine.has_feature() => scope.use_delivery(),
            (Cause::NotActivated, None) => scope.keep_decisions(),
            (Cause::HooksMissing, Some(Trigger::NoHost)) if hook_fault(scope.machine, scope.session).is_none() => {
                Fix::new(format!(
                    "Add {} to the command of each LoopX hook, trust them again in Codex, then resume the session.",
                    scope.host_flag()
                ))
            }
            (Cause::HooksMissing, None) if hook_fault(scope.machine, scope.session).is_none() => Fix::new(RESUME),
            (Cause::HooksMissing, None) => scope.install_hooks(),
            (Cause::UnsafeSessionDir, _) if self.refusal.as_ref().is_some_and(|it| it.path.ends_with(LOCK)) => {
                Fix::new(
                    "Remove that lock, which LoopX makes anew. It has already admitted the turn, so do not run the guard again.",
                )
            }
            (Cause::BaselineMissing | Cause::BaselineTampered, _) => Fix::new(advice).then(scope.ctxscope(["verify"])),
            _ => {
                let mode = if matches!(cause, Cause::UnsafeRoot | Cause::UnsafeSessionDir) { "700" } else { "600" };
                let repair = self.refusal.as_ref().and_then(|refusal| scope.repair(refusal, mode));
                Fix { commands: Vec::from_iter(repair), ..Fix::new(advice) }
            }
        }
    }
}
