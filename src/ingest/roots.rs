//! The paths that have been synced, and those of them that nothing keeps in step any longer.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use crate::{
    config::Config,
    index::{Edit, Origin, Store, StoreError, Unread},
};

/// With the knowledge base and the path, the keys of two settings: where the path led, and whether `serve` watches it.
const ROOT: &str = "root/";
const WATCHED: &str = "watched/";

/// A path whose documents are still searched, though it is missing or no longer watched.
pub(crate) struct Leftover {
    knowledge: String,
    path: String,
    documents: usize,
    cause: &'static str,
}

/// A synced path, as the record names it.
pub(crate) fn root_name(given: &Path) -> String {
    std::path::absolute(given).unwrap_or_default().components().collect::<PathBuf>().display().to_string()
}

/// Where a path led when it was last synced, if it ever was.
pub(crate) fn last_root(store: &Store, knowledge: &str, given: &Path) -> Result<Option<String>, StoreError> {
    store.record.settings.get(&root_key(knowledge, given))
}

/// A symbolic link that now leads elsewhere takes its documents along, so that they are updated and not doubled.
pub(super) fn note_root(store: &Store, knowledge: &str, given: &Path, root: &str) -> Result<(), StoreError> {
    match last_root(store, knowledge, given)? {
        Some(last) if last == root => return Ok(()),
        Some(last) => store.record.origins.relocate(knowledge, &last, root)?,
        None => {}
    }
    store.record.settings.set(&root_key(knowledge, given), root)
}

fn root_key(knowledge: &str, given: &Path) -> String {
    format!("{ROOT}{knowledge}/{}", std::path::absolute(given).unwrap_or_default().display())
}

/// Notes which paths this start watches, and which an earlier one did.
pub(crate) fn note_watched(store: &Store, config: &Config) -> Result<(), StoreError> {
    let (now, noted) = (watched(config), store.record.settings.under(WATCHED)?);
    let dropped = noted.iter().filter(|(path, _)| !now.contains(path)).map(|(path, _)| (path.clone(), "no".to_owned()));
    let mut changed =
        dropped.chain(now.iter().map(|path| (path.clone(), "yes".into()))).filter(|note| !noted.contains(note));
    changed.try_for_each(|(path, answer)| store.record.settings.set(&format!("{WATCHED}{path}"), &answer))
}

/// A path that is ingested by hand is meant to stay.
pub(crate) fn note_ingested(store: &Store, knowledge: &str, given: &Path) -> Result<(), StoreError> {
    let key = format!("{WATCHED}{knowledge}/{}", root_name(given));
    if store.record.settings.get(&key)?.is_some_and(|answer| answer == "no") {
        store.record.settings.unset(&key)
    } else {
        Ok(())
    }
}

/// Settings that name no path at all are taken to be those of the last start.
pub(crate) fn leftovers(store: &Store, config: &Config) -> Result<Vec<Leftover>, StoreError> {
    let (mut now, noted) = (watched(config), store.record.settings.under(WATCHED)?);
    if now.is_empty() {
        now.extend(noted.iter().filter(|(_, answer)| answer == "yes").map(|(path, _)| path.clone()));
    }
    let (roots, mut leftovers) = (roots(store)?, Vec::new());
    let is_watched = |root: &&Root| now.contains(&root.name());
    // A path that is new in the settings has not been synced yet.
    let watched: Vec<_> = now
        .iter()
        .filter_map(|name| Root::new(name, Path::new(name.split_once('/')?.1).canonicalize().ok()?.to_str()?))
        .collect();
    for root in roots.iter().filter(|root| !is_watched(root)) {
        let cause = match noted.iter().any(|(path, _)| *path == root.name()) {
            true => "is no longer watched",
            false if !Path::new(&root.given).exists() => "is missing",
            false => continue,
        };
        let documents = root.origins(store, roots.iter().filter(is_watched).chain(&watched))?.len();
        leftovers.extend((documents > 0).then(|| Leftover {
            knowledge: root.knowledge.clone(),
            path: root.given.clone(),
            documents,
            cause,
        }));
    }
    Ok(leftovers)
}

/// Removes the documents that came from a path, but for those of other paths inside it. `None` if it was never synced.
pub(crate) fn remove_root(store: &Store, knowledge: &str, given: &Path) -> Result<Option<usize>, StoreError> {
    let roots = roots(store)?;
    let (own, others): (Vec<_>, Vec<_>) =
        roots.iter().partition(|root| root.name() == format!("{knowledge}/{}", root_name(given)));
    let Some(root) = own.first() else { return Ok(None) };
    let inside = others.into_iter().filter(|other| Path::new(&other.target).starts_with(&root.target));
    let edits: Vec<_> = root.origins(store, inside)?.into_iter().map(Edit::Remove).collect();
    let (_, removed) = store.record.origins.apply(&edits)?;
    store.record.knowledge.set_unread(knowledge, &root.given, &Unread::default())?;
    own.iter().try_for_each(|root| store.record.settings.unset(&root.key))?;
    store.record.settings.unset(&format!("{WATCHED}{}", root.name())).map(|()| Some(removed))
}

struct Root {
    key: String,
    knowledge: String,
    given: String,
    /// Without symbolic links.
    target: String,
}

impl Root {
    fn new(name: &str, target: &str) -> Option<Self> {
        let (knowledge, given) = name.split_once('/')?;
        Some(Self {
            key: format!("{ROOT}{name}"),
            knowledge: knowledge.into(),
            given: root_name(Path::new(given)),
            target: target.into(),
        })
    }

    fn name(&self) -> String {
        format!("{}/{}", self.knowledge, self.given)
    }

    /// Its files, without those that lie in one of `spared`.
    fn origins<'a>(&self, store: &Store, spared: impl Iterator<Item = &'a Self>) -> Result<Vec<Origin>, StoreError> {
        let spared: Vec<_> = spared.filter(|other| other.knowledge == self.knowledge).collect();
        let holds = |root: &Self, origin: &Origin| Path::new(&origin.location).starts_with(&root.target);
        let origins = store.record.origins.under(&self.knowledge, &self.target)?.into_iter().map(|(origin, _)| origin);
        Ok(origins.filter(|origin| holds(self, origin) && !spared.iter().any(|other| holds(other, origin))).collect())
    }
}

fn roots(store: &Store) -> Result<Vec<Root>, StoreError> {
    Ok(store.record.settings.under(ROOT)?.iter().filter_map(|(name, target)| Root::new(name, target)).collect())
}

fn watched(config: &Config) -> Vec<String> {
    let paths = config.knowledge.iter().flat_map(|(name, base)| base.paths.iter().map(move |path| (name, path)));
    paths.map(|(name, path)| format!("{name}/{}", root_name(path))).collect()
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { knowledge, path, documents, cause } = self;
        let quoted = |word: &str| format!("'{}'", word.replace('\'', r"'\''"));
        write!(
            f,
            "{path} {cause}, but {documents} of its files can still be found; to remove them, run: \
             ragsplice remove --knowledge {} --path {}",
            quoted(knowledge),
            quoted(path)
        )
    }
}
