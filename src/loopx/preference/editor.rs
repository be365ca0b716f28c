//! The one way to change the preference: plan, let LoopX judge, write, and let it judge again.

use std::path::Path;

use serde_json::{Map, Value, json};

use super::configuration::{Configuration, NAMESPACE};
use super::effect::Support;
use super::error::Error;
use super::hook_programs::HookProgram;
use super::plan::Plan;
use super::proposal::{Approval, Proposal};
use super::receipts::TransactionId;
use super::referee::{Candidate, Installed, Probe, Referee};
use super::store::Store;
use super::transaction::{Receipt, Step};
use super::value::{ANTIGRAVITY_KEY, DELTA_KEY, Generation, MODE_KEY, RequestedValue};
use crate::json::Node;
use crate::loopx::root::{Places, Route};
use crate::text;

/// How often an emergency revert is planned again when other writers get in first.
const REVERT_ATTEMPTS: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    Set(RequestedValue),
    Remove,
    Rollback(TransactionId),
}

#[derive(Clone, Debug)]
pub struct Editor {
    pub store: Store,
    pub referee: Referee,
    /// Why nothing can be applied here.
    pub read_only: Option<String>,
    unchecked: bool,
    hook_programs: Vec<HookProgram>,
    /// A bare `ctxscope` might find another root.
    is_root_named: bool,
}

/// A LoopX that has answered, and so has a say in each write.
#[derive(Clone, Copy)]
struct AnsweredReferee<'a> {
    referee: &'a Referee,
    installed: &'a Installed,
}

impl Editor {
    /// Edits the root of `places`. With no root there is nothing to edit: we never create one.
    pub fn new(places: &Places, referee: Referee) -> Result<Self, Error> {
        let root = places.root().ok_or_else(|| no_root(places))?;
        let store = Store::of(root);
        Ok(Self {
            read_only: store.read_only(places),
            store,
            hook_programs: HookProgram::all(places, &referee),
            referee,
            unchecked: false,
            is_root_named: places.home.is_named() || !matches!(root.route, Route::Default | Route::Legacy),
        })
    }

    /// Whether to allow a first entry when no LoopX is found.
    pub fn unchecked(self, unchecked: bool) -> Self {
        Self { unchecked, ..self }
    }

    /// Plans `change` and has it judged. Writes nothing, but may run `loopx`.
    pub fn preview(&self, change: &Change) -> Result<Proposal, Error> {
        let current = self.store.read()?;
        match change {
            Change::Set(requested) => self.preview_set(current, *requested),
            Change::Remove => {
                let desired = current.without_entry()?;
                Ok(Proposal { plan: Plan::update(current, desired)?, approval: Approval::NotNeeded })
            }
            Change::Rollback(id) => {
                let plan = Plan::rollback(current, self.store.transaction(id)?)?;
                Ok(Proposal { approval: self.approve_rollback(&plan)?, plan })
            }
        }
    }

    /// The shell command that previews `change` for this root, with this referee.
    pub fn command(&self, change: &Change) -> String {
        let flag = |name, path: &Path| format!(" {name} {}", text::shell_word(&path.to_string_lossy()));
        let root = if self.is_root_named { flag("--runtime-root", self.store.root()) } else { String::new() };
        let loopx = self.referee.named().map(|program| flag("--loopx", program)).unwrap_or_default();
        format!("ctxscope{root}{loopx} pref {}", change.arguments())
    }

    /// Why no value at all can be set over `current`, as far as the probe tells. The hooks' programs are not run.
    pub fn obstacle(&self, current: &Configuration) -> Option<Error> {
        let check = || {
            require_known_shape(current)?;
            for program in &self.hook_programs {
                program.referee()?;
            }
            match self.first_referee()? {
                Some(answered) => answered.generation().map(drop),
                None if self.hook_programs.is_empty() => self.approve_without_referee(current).map(drop),
                None => Ok(()),
            }
        };
        check().err()
    }

    /// Whether the hooks name a LoopX besides the [referee](Self::referee).
    pub fn asks_hook_programs(&self) -> bool {
        !self.hook_programs.is_empty()
    }

    fn first_referee(&self) -> Result<Option<AnsweredReferee<'_>>, Error> {
        match self.referee.probe() {
            failed @ Probe::Failed { .. } => Err(Error::Refused(format!(
                "LoopX must check this write, but {failed}. Repair it, or name another with --loopx"
            ))),
            probe => Ok(probe.installed().map(|installed| AnsweredReferee { referee: &self.referee, installed })),
        }
    }

    /// The LoopX that was named or found, and each other one that the hooks run.
    fn referees(&self) -> Result<Vec<AnsweredReferee<'_>>, Error> {
        let mut referees = Vec::from_iter(self.first_referee()?);
        for program in &self.hook_programs {
            let referee = program.referee()?;
            match referee.probe() {
                Probe::Answered(installed) => referees.push(AnsweredReferee { referee, installed }),
                failed => return Err(program.refusal(&failed.to_string())),
            }
        }
        Ok(referees)
    }

    fn preview_set(&self, current: Configuration, requested: RequestedValue) -> Result<Proposal, Error> {
        require_known_shape(&current)?;
        let referees = self.referees()?;
        let mut generations = Vec::new();
        for answered in &referees {
            let generation = answered.generation()?;
            if let Some(key) = requested.lacking(|key| generation.has(key)) {
                return Err(Error::Refused(format!(
                    "{} has no `{key}` switch. Set the mode alone",
                    answered.installed
                )));
            }
            generations.push(generation);
        }
        // A newer LoopX takes what an older one writes, but not the other way round.
        let Some(generation) = generations.into_iter().min() else {
            let approval = self.approve_without_referee(&current)?;
            let desired = current.with_entry(&keeping_keys(current.entry(), requested)?.to_string())?;
            return Ok(Proposal { plan: Plan::update(current, desired)?, approval });
        };
        let desired = current.with_entry(&json!(generation.grant(requested, current.entry())).to_string())?;
        let plan = Plan::update(current, desired)?.shown_by(generation)?;
        let candidate = plan.desired.entry().map_or(Candidate::Whole(&plan.desired), Candidate::Entry);
        for answered in &referees {
            self.confirm(*answered, &plan, candidate)?;
        }
        Ok(Proposal { approval: confirmed_by(&referees), plan })
    }

    fn approve_rollback(&self, plan: &Plan) -> Result<Approval, Error> {
        let restores_entry = plan.desired.entry().is_some();
        let only_removes = !restores_entry && plan.changed_namespaces() == [NAMESPACE];
        if !plan.action.writes() || plan.desired.root().is_none() || only_removes {
            return Ok(Approval::NotNeeded);
        }
        let referees = self.referees()?;
        if referees.is_empty() {
            return if restores_entry {
                self.approve_without_referee(&plan.current)
            } else {
                Ok(Approval::Unconfirmed)
            };
        }
        for answered in &referees {
            let installed = answered.installed;
            if let Some(name) = installed.unknown_namespaces(plan.desired.namespaces().into_keys()).first() {
                return Err(Error::Refused(format!(
                    "the rollback would restore `{name}`, which {installed} does not know, and so stop every agent"
                )));
            }
            if restores_entry {
                self.confirm(*answered, plan, Candidate::Whole(&plan.desired))?;
            }
        }
        Ok(confirmed_by(&referees))
    }

    /// With no LoopX to ask, an entry may change but not appear.
    fn approve_without_referee(&self, current: &Configuration) -> Result<Approval, Error> {
        match current.entry() {
            Some(_) => Ok(Approval::Unconfirmed),
            None if self.unchecked => Ok(Approval::Unchecked),
            None => Err(Error::NoReferee),
        }
    }

    fn confirm(&self, answered: AnsweredReferee<'_>, plan: &Plan, candidate: Candidate<'_>) -> Result<(), Error> {
        let (ours, installed) = (plan.current.revision(), answered.installed);
        match answered.referee.preview(&self.store, candidate) {
            Ok(theirs) if theirs == ours => Ok(()),
            Ok(_) if self.store.read()?.revision() != ours => Err(Error::Stale),
            Ok(theirs) => Err(Error::Refused(format!(
                "{installed} finds revision {theirs} where we find {ours}, so it does not read this store as we \
                 do. Use `loopx machine-config`"
            ))),
            Err(error) => {
                let is_ours = plan.current.entry().is_some() && error.contains(NAMESPACE);
                let advice = if is_ours { ". If the stored entry is at fault, remove it first" } else { "" };
                Err(Error::Refused(format!("{installed} did not accept the change: {error}{advice}")))
            }
        }
    }

    /// Carries out `proposal`. If a LoopX worked before and does not after, the write is undone.
    pub fn apply(&self, proposal: &Proposal, announce: &mut dyn FnMut(Step)) -> Result<Receipt, Error> {
        let plan = &proposal.plan;
        if plan.action.writes()
            && let Some(reason) = &self.read_only
        {
            return Err(Error::Refused(format!("the preference is read-only here: {reason}")));
        }
        let mut working = Vec::new();
        if matches!(proposal.approval, Approval::Confirmed(_)) && plan.action.writes() {
            announce(Step::InspectBefore);
            working = self.referees()?;
            working.retain(|answered| answered.referee.inspect(&self.store).is_ok());
        }
        let receipt = self.store.execute(plan, announce)?;
        if !working.is_empty() {
            announce(Step::InspectAfter);
        }
        for AnsweredReferee { referee, installed } in working {
            let Err(error) = referee.inspect(&self.store) else { continue };
            let recovery = self.undo(plan, &receipt).map_or_else(
                |error| format!("The write could NOT be undone ({error}); `ctxscope pref remove` takes the entry out"),
                String::from,
            );
            let failure = format!("{installed} can no longer inspect its configuration ({error})");
            return Err(Error::Undone { failure, recovery });
        }
        Ok(receipt)
    }

    /// Takes back a write without losing what others have written since.
    fn undo(&self, done: &Plan, receipt: &Receipt) -> Result<&'static str, Error> {
        for _ in 0..REVERT_ATTEMPTS {
            match self.undo_once(done, receipt) {
                Err(Error::Stale) => {}
                outcome => return outcome,
            }
        }
        Err(Error::Stale)
    }

    fn undo_once(&self, done: &Plan, receipt: &Receipt) -> Result<&'static str, Error> {
        let current = self.store.read()?;
        if current.revision() == done.desired.revision() {
            let plan = match &receipt.transaction {
                Some(id) => Plan::rollback(current, self.store.transaction(id)?)?,
                None => Plan::update(current, done.current.clone())?,
            };
            self.store.execute(&plan, &mut |_| {})?;
            return Ok("The write was rolled back");
        }
        if current.changed_namespaces(&done.desired).iter().any(|name| name == NAMESPACE) {
            return Ok("Someone else has changed the entry since, so it was left alone");
        }
        let desired = match done.current.entry() {
            Some(entry) => current.with_entry(&entry.text())?,
            None => current.without_entry()?,
        };
        self.store.execute(&Plan::update(current, desired)?, &mut |_| {})?;
        Ok("The configuration had changed again, so our entry alone was reverted")
    }
}

impl AnsweredReferee<'_> {
    /// The generation to write for.
    fn generation(self) -> Result<Generation, Error> {
        let installed = self.installed;
        match installed.support {
            Support::Known(generation) => Ok(generation),
            Support::Lacking => Err(Error::Refused(format!(
                "{installed} does not know `{NAMESPACE}`, and with that entry in its configuration it stops every \
                 agent. Upgrade LoopX first"
            ))),
            Support::Unknown => Err(Error::Refused(format!(
                "{installed} takes only schemas that this ctxscope does not know. Use `loopx machine-config`"
            ))),
        }
    }
}

fn confirmed_by(referees: &[AnsweredReferee<'_>]) -> Approval {
    Approval::Confirmed(referees.iter().map(|answered| answered.installed.clone()).collect())
}

fn require_known_shape(current: &Configuration) -> Result<(), Error> {
    match current.shape_problem() {
        Some(shape) => {
            Err(Error::Refused(format!("the configuration is unsupported, since {shape}. Repair it by hand")))
        }
        None => Ok(()),
    }
}

impl Change {
    /// The words after `ctxscope pref` that ask for it.
    pub fn arguments(&self) -> String {
        match self {
            Self::Set(RequestedValue { mode, delta, antigravity }) => {
                let delta = delta.map(|delta| format!(" --delta {delta}")).unwrap_or_default();
                let antigravity = antigravity.map(|switch| format!(" --antigravity {switch}")).unwrap_or_default();
                format!("set {mode}{delta}{antigravity}")
            }
            Self::Remove => "remove".into(),
            Self::Rollback(id) => format!("rollback {}", id.short()),
        }
    }
}

/// The `stored` entry with its switches moved and no key added, since only those keys are known to be safe.
fn keeping_keys(stored: Option<Node<'_>>, requested: RequestedValue) -> Result<Value, Error> {
    let entry = match stored {
        Some(entry) => entry.deserialize().ok(),
        None => json!(Generation::OptIn.grant(requested, None)).as_object().cloned(),
    };
    let refusal = |cause: &str| Error::Refused(format!("{cause}, and no loopx was found to ask. Name it with --loopx"));
    let mut entry: Map<_, _> = entry.ok_or_else(|| refusal("the stored entry is not an object"))?;
    if !entry.contains_key(MODE_KEY) {
        return Err(refusal("the stored entry has no `mode`"));
    }
    if let Some(key) = requested.lacking(|key| entry.contains_key(key)) {
        return Err(refusal(&format!("adding `{key}` stops a LoopX that does not know it")));
    }
    entry[MODE_KEY] = json!(requested.mode);
    entry.entry(DELTA_KEY).and_modify(|delta| *delta = json!(requested.delta_or_mode()));
    if let Some(switch) = requested.antigravity {
        entry[ANTIGRAVITY_KEY] = json!(switch);
    }
    Ok(entry.into())
}

fn no_root(places: &Places) -> Error {
    let looked: Vec<_> = places.looked.iter().map(|path| path.display().to_string()).collect();
    let place =
        if looked.is_empty() { "without a home directory".into() } else { format!("at {}", looked.join(" or ")) };
    Error::Refused(format!(
        "there is no LoopX runtime root {place}, and ctxscope never creates one. Run LoopX once, or name its root \
         with --runtime-root"
    ))
}
