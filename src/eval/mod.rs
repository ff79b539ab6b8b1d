//! Measures retrieval and answers on a set in BEIR layout.

pub(crate) mod answers;
pub(crate) mod conversations;
mod dataset;
mod local_proxy;
mod metrics;
mod modes;
pub(crate) mod retrieval;
pub(crate) mod routing;
mod summary;

pub(crate) use dataset::{Dataset, Question, read_questions};
pub(crate) use local_proxy::{serve_locally, start_proxy};
pub(crate) use modes::Mode;
pub(crate) use summary::{Row, summarise};

use crate::engine::Engine;

/// Ingests a set's corpus into a knowledge base of its own and loads the models. A second run finds it done.
pub(crate) async fn prepare(engine: &Engine, dataset: &Dataset) -> anyhow::Result<()> {
    let report = engine.ingest(&dataset.knowledge, &dataset.corpus).await?;
    if let Some((file, cause)) = report.skipped.first().or(report.warnings.first()) {
        anyhow::bail!("{}: {cause}", file.display());
    }
    let mut unknown = 0;
    for document in dataset.questions.iter().flat_map(|question| question.gold.keys()) {
        unknown += usize::from(engine.store().record.document(&dataset.knowledge, document)?.is_none());
    }
    if unknown > 0 {
        tracing::warn!(count = unknown, "some labels name documents that are not in the corpus, and count as misses");
    }
    engine.catch_up().await?;
    if let Some(reranking) = &engine.retriever.reranking {
        reranking.load(&engine.http).await?;
    }
    Ok(())
}
