//! `gaps`: the questions that the documents did not answer.

use serde_json::json;

use super::{knowledge::open_existing, settings::StoreArgs, terminal::say};
use crate::{
    clock::unix_now,
    gaps::{self, Group},
};

const SHOWN_WORDINGS: usize = 3;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Only the questions that were put to this knowledge base
    #[arg(long, value_name = "NAME")]
    knowledge: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let engine = open_existing(&args.store.load()?, &[]).await?;
    let record = &engine.store().record;
    anyhow::ensure!(!record.is_replica()?, "replicas send their questions to the writer; run this there");
    let mut asked = record.gaps.current(unix_now())?;
    asked.retain(|gap| args.knowledge.as_ref().is_none_or(|name| gap.knowledge.contains(name)));
    let groups = gaps::group(asked);
    let vectors = engine.retriever.vectors.as_deref().filter(|_| groups.len() > 1);
    if let Some(vectors) = vectors
        && let Err(error) = vectors.load(&engine.http).await
    {
        tracing::warn!(%error, "grouping by words only");
    }
    let groups = gaps::join_paraphrases(groups, vectors).await;
    if args.json {
        return Ok(say(format_args!("{:#}", json!(groups)))?);
    }
    if groups.is_empty() {
        eprintln!("no unanswered question is on record; `serve` keeps them only with --keep-gaps-days");
    }
    for Group { question, count, partial, also_asked, .. } in groups {
        let in_part = if partial > 0 { format!(" ({partial} answered in part)") } else { String::new() };
        say(format_args!("{count:>5}  {question}{in_part}"))?;
        also_asked.iter().take(SHOWN_WORDINGS).try_for_each(|other| say(format_args!("         {other}")))?;
    }
    Ok(())
}
