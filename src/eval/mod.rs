//! Measures retrieval and answers on a set of documents and questions.

pub(crate) mod answers;
mod citations;
pub(crate) mod conversations;
mod dataset;
pub(crate) mod evidence;
pub(crate) mod grounding;
mod local_proxy;
mod metrics;
mod modes;
mod question;
pub(crate) mod retrieval;
pub(crate) mod routing;
mod summary;

pub(crate) use dataset::{Dataset, read_questions};
#[cfg(feature = "demo")]
pub(crate) use local_proxy::serve_locally;
pub(crate) use local_proxy::start_proxy;
pub(crate) use modes::Mode;
pub(crate) use question::Question;
pub(crate) use summary::{Row, summarise};

use crate::engine::Engine;

/// Ingests a set's corpus into a knowledge base of its own and loads the models. A second run finds it done.
pub(crate) async fn prepare(engine: &Engine, dataset: &Dataset) -> anyhow::Result<()> {
    let report = engine.ingest(&dataset.knowledge, &dataset.corpus).await?;
    for (file, cause) in report.skipped.iter().chain(&report.warnings) {
        // A folder is measured as it would be served, with whatever can be read of it.
        anyhow::ensure!(dataset.corpus.is_dir(), "{}: {cause}", file.display());
        tracing::warn!(?file, cause, "not read whole");
    }
    let mut unknown = 0;
    for document in dataset.questions.iter().flat_map(|question| question.gold.keys()) {
        unknown += usize::from(engine.store().record.documents.get(&dataset.knowledge, document)?.is_none());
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
