//! Naming a store's project. Only a hash of its path is kept, so candidates are hashed until one fits.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;

use super::{Host, Root, Store};
use crate::digest::FileDigest;
use crate::home::{Home, real};
use crate::sqlite::{BATCH, rows};

/// The keys that `project` may have: macOS and Windows lower-case it first.
fn keys(project: &Path) -> [String; 2] {
    let path = project.to_string_lossy();
    [&*path, &path.to_lowercase()].map(|path| FileDigest::of(path).hex()[..16].to_owned())
}

/// Finds the project among the paths that `store` records, and learns from it whether the store was moved.
pub(super) fn identify(mut store: Store, root: &Root) -> Store {
    let sample = |table, column| format!("SELECT {column} AS path FROM {table} ORDER BY rowid DESC LIMIT {BATCH}");
    let of_sessions = store.sessions.iter().map(|database| (database, sample("session_meta", "project_dir")));
    let of_sources = store.content.iter().map(|database| (database, sample("sources", "file_path")));
    let recorded = of_sessions.chain(of_sources).flat_map(|(database, sql)| {
        database.read(|connection| rows(connection, &sql, [], |row| row.text("path"))).unwrap_or_default()
    });
    let fitting = |path: PathBuf| path.ancestors().find(|it| keys(it).contains(&store.key)).map(Path::to_owned);
    store.project = recorded.map(PathBuf::from).chain([root.path.clone()]).find_map(fitting);
    if let Some(home) = store.project.as_ref().and_then(|project| moved_home(project, root, &store.home)) {
        store.home = home;
    }
    store
}

/// The home to read `project`'s files in, if `home` alone would look in the wrong place.
fn moved_home(project: &Path, root: &Root, home: &Home) -> Option<Home> {
    let is_confined = !home.is_ours();
    if root.host == Host::Workspace {
        let workspace = root.holder().filter(|workspace| *workspace != real(project))?;
        let (from, to) = differing_prefixes(project, workspace);
        return Some(if is_confined {
            home.clone().with_move(project, workspace)
        } else {
            Home::named(to).recorded_at(from)
        });
    }
    if is_confined {
        if home.rebase(project).is_some() {
            return None;
        }
        let here = home.directory()?;
        let is_here = |prefix: &&Path| project.strip_prefix(prefix).is_ok_and(|rest| here.join(rest).is_dir());
        return Some(home.clone().with_move(project.ancestors().skip(1).filter(is_here).last()?, here));
    }
    // A home unpacked and then reached through --store or $HOME.
    let holder = root.holder().filter(|holder| !project.starts_with(holder))?;
    let copy = Home::named(holder);
    let is_foreign = home.directory() != Some(holder) || !project.exists();
    (is_foreign && copy.rebase(project)?.is_dir()).then_some(copy)
}

/// Two paths without the components that they end in alike.
fn differing_prefixes<'a>(one: &'a Path, other: &'a Path) -> (&'a Path, &'a Path) {
    let mut pairs = one.ancestors().zip(other.ancestors());
    pairs.find(|(one, other)| one.file_name().is_none() || one.file_name() != other.file_name()).unwrap_or((one, other))
}

/// Names stores that record no path, by trying `folders` as the other stores would have spelled them.
pub(super) fn identify_by_folder(roots: &mut [Root], folders: &[PathBuf]) {
    let (named, unnamed): (Vec<_>, Vec<_>) =
        roots.iter_mut().flat_map(|root| &mut root.stores).partition(|store| store.project.is_some());
    if unnamed.is_empty() {
        return;
    }
    let known = named.iter().filter_map(|store| store.project.clone().zip(store.project_folder())).collect_vec();
    let unmoved = (Path::new("/"), Path::new("/"));
    let moves = known.iter().map(|(recorded, now)| differing_prefixes(recorded, now)).chain([unmoved]).unique();
    let candidates =
        moves.flat_map(|(from, to)| folders.iter().filter_map(move |it| Some(from.join(it.strip_prefix(to).ok()?))));
    let by_key: HashMap<_, _> = candidates.flat_map(|path| keys(&path).map(|key| (key, path.clone()))).collect();
    for store in unnamed {
        store.project = by_key.get(&store.key).cloned();
    }
}
