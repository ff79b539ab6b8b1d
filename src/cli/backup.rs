//! `backup`, `restore` and `migrate`. All work while `serve` has the same store open.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::{knowledge::counted, settings::StoreArgs, terminal::say};
use crate::{
    config::Config,
    index::{Store, StoreError},
};

/// In the data directory: what the last restore replaced.
const REPLACED: &str = "before-restore.sqlite";

#[derive(clap::Args)]
pub(super) struct Args {
    /// The backup
    file: PathBuf,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) fn back_up(args: &Args) -> anyhow::Result<()> {
    let Config { data_dir: dir, database, .. } = args.store.load()?;
    ensure!(database.url.is_some() || Store::exists(&dir), "there is no store in {}; pass --data-dir", dir.display());
    ensure!(!args.file.exists(), "{} exists; give the backup another name", args.file.display());
    let record = Store::open_database(&database)?.map_or_else(|| Store::open_record(&dir), Ok)?;
    ensure!(
        !record.is_replica()?,
        "{} holds a replica's copy, which lacks the uploads; back the writer up",
        dir.display()
    );
    write(&record, &args.file).with_context(|| format!("cannot write {}", args.file.display()))?;
    Ok(say(format_args!("backed up to {}", args.file.display()))?)
}

pub(super) fn restore(args: &Args) -> anyhow::Result<()> {
    let Config { data_dir: dir, database, .. } = args.store.load()?;
    std::fs::create_dir_all(&dir).with_context(|| dir.display().to_string())?;
    let (backup, _copy) = Store::open_backup(&args.file, &dir).map_err(|error| match error {
        StoreError::Damaged(cause) => {
            anyhow::anyhow!("{} is no sound backup ({cause}); nothing was changed", args.file.display())
        }
        other => other.into(),
    })?;
    let open = || Store::open_record(&dir).and_then(|record| record.check().map(|()| record));
    let current = Store::open_database(&database)?.map(Ok).or_else(|| Store::exists(&dir).then(open));
    let (record, note) = match current {
        Some(Ok(record)) => {
            ensure!(!record.is_replica()?, "{} holds a replica's copy; restore on the writer", dir.display());
            write(&record, &dir.join(REPLACED))?;
            (record, format!("; what they replace is in {}", dir.join(REPLACED).display()))
        }
        Some(Err(StoreError::Damaged(_))) => (
            Store::replace_record(&dir, backup.id())?,
            "; the damaged record is now damaged.sqlite, so start `serve` again".into(),
        ),
        Some(Err(error)) => return Err(error.into()),
        None => (Store::replace_record(&dir, backup.id())?, String::new()),
    };
    record.log.begin_epoch();
    Ok(say(format_args!("restored {}{note}", counted(record.restore(&backup)?, "document")))?)
}

/// The SQLite store stays as it is, so going back is a matter of leaving the flag out.
pub(super) fn migrate(args: &StoreArgs) -> anyhow::Result<()> {
    let Config { data_dir: dir, database, .. } = args.load()?;
    ensure!(Store::exists(&dir), "there is no store in {}; pass --data-dir", dir.display());
    let original = Store::open_record(&dir)?;
    ensure!(
        !original.is_replica()?,
        "{} holds a replica's copy, which lacks the uploads; run this on the writer",
        dir.display()
    );
    let target = Store::open_database(&database)?.context("name the database with --database-url")?;
    ensure!(
        !target.has_content()?,
        "the database holds documents already; to replace them, use `backup` and `restore`"
    );
    target.log.begin_epoch();
    Ok(say(format_args!("copied {} to the database", counted(target.restore(&original)?, "document")))?)
}

/// Writes the backup atomically, and syncs it to disk.
fn write(record: &crate::index::Record, file: &Path) -> anyhow::Result<()> {
    let temporary = tempfile::NamedTempFile::new_in(std::path::absolute(file)?.parent().unwrap_or(file))?;
    record.back_up(temporary.path())?;
    temporary.as_file().sync_all()?;
    Ok(temporary.persist(file).map(drop)?)
}
