//! Every fault at once. The loader checks files only when they are loaded, and stops at the first.

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{Fault, Install, Manifest, Skill};

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// `None` for a system source.
    pub skill: Option<String>,
    /// The section or system source at fault. `None` for the manifest as a whole.
    pub id: Option<String>,
    #[serde(flatten)]
    pub fault: Fault,
    /// The bundles that cannot be loaded because of it.
    pub bundles: Vec<String>,
    /// The manifest is refused, or a required section is broken.
    pub breaks_every_load: bool,
}

impl Finding {
    /// What it costs, in a few words.
    pub fn consequence(&self) -> String {
        let named = format!("{}: {}", crate::text::counted(self.bundles.len(), "bundle"), self.bundles.join(", "));
        match (self.skill.is_some(), self.breaks_every_load, self.bundles.is_empty()) {
            (false, ..) if self.id.is_none() => "no skill in it was checked".into(),
            (false, ..) => "breaks its load and the default system search".into(),
            (true, true, true) => "breaks every load".into(),
            (true, true, false) => format!("breaks every load, so {named}"),
            (true, false, true) => "breaks no bundle, only its own load and search".into(),
            (true, false, false) => format!("breaks {named}"),
        }
    }
}

impl Skill {
    pub fn check(&self) -> Vec<Finding> {
        let manifest = &self.manifest;
        let dependents = dependents(manifest);
        let finding = |id: Option<&str>, fault| {
            let broken = id.map(|id| reach(&dependents, id));
            let needs = |ids: &[String]| broken.as_ref().is_none_or(|it| ids.iter().any(|id| it.contains(&**id)));
            let breaks_every_load = needs(&manifest.required);
            let bundles = manifest.bundles.iter().filter(|(_, members)| breaks_every_load || needs(members));
            let bundles = bundles.map(|(id, _)| id.clone()).collect();
            Finding { skill: Some(self.name.clone()), id: id.map(String::from), fault, bundles, breaks_every_load }
        };
        let of_manifest = manifest.faults.iter().map(|fault| finding(None, fault.clone()));
        let with_files = manifest.sections.values().enumerate().filter(|(_, section)| !section.file.is_empty());
        let of_files = with_files.filter_map(|(index, it)| Some(finding(Some(&it.id), self.extract(index).err()?)));
        of_manifest.chain(of_files).collect()
    }
}

impl Install {
    /// The faults outside its skills: a `skills/` that cannot be listed, and those of the core system sources.
    pub fn check(&self) -> Vec<Finding> {
        let finding = |id, fault| Finding { skill: None, id, fault, bundles: Vec::new(), breaks_every_load: false };
        let mut findings = Vec::new();
        if let Err(fault) = self.skill_names() {
            findings.push(finding(None, fault));
        }
        if self.has_system() {
            for id in Self::core_ids() {
                if let Err(fault) = self.load_source(id, None) {
                    findings.push(finding(Some(id.to_owned()), fault));
                }
            }
        }
        findings
    }
}

/// For each section, those that require it.
fn dependents(manifest: &Manifest) -> HashMap<&str, Vec<&str>> {
    let mut dependents: HashMap<&str, Vec<&str>> = HashMap::default();
    for section in manifest.sections.values() {
        for id in &section.requires {
            dependents.entry(id).or_default().push(&section.id);
        }
    }
    dependents
}

fn reach<'a>(edges: &HashMap<&str, Vec<&'a str>>, start: &'a str) -> HashSet<&'a str> {
    let (mut reached, mut ahead) = (HashSet::default(), vec![start]);
    while let Some(id) = ahead.pop() {
        if reached.insert(id) {
            ahead.extend(edges.get(id).into_iter().flatten());
        }
    }
    reached
}
