//! `stats`: the hit rates in the record.

use serde_json::json;

use super::{knowledge::open_existing, settings::StoreArgs, terminal::say};
use crate::index::Hits;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let engine = open_existing(&args.store.load()?, &[]).await?;
    anyhow::ensure!(!engine.store().record.is_replica()?, "replicas send their counts to the writer; run this there");
    let rows = engine.feedback.totals();
    if args.json {
        return Ok(say(format_args!("{:#}", json!(rows.iter().map(Hits::describe).collect::<Vec<_>>())))?);
    }
    if rows.is_empty() {
        eprintln!("no answer has been given passages yet");
        return Ok(());
    }
    let header = ["profile", "model", "knowledge", "trigger", "passages", "used", "hit rate"].map(String::from);
    let cells = rows.into_iter().map(|row| {
        let rate = format!("{:.0}%", row.rate() * 100.0);
        [row.profile, row.model, row.knowledge, row.trigger, row.passages.to_string(), row.used.to_string(), rate]
    });
    let table: Vec<_> = [header].into_iter().chain(cells).collect();
    let width = |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    for row in &table {
        let padded: Vec<_> =
            row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}", width(column))).collect();
        say(padded.join("  ").trim_end())?;
    }
    Ok(())
}
