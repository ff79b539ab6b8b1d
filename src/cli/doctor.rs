//! `doctor`: checks the settings and reports what each dependency really does.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{
    settings::{StoreArgs, UpstreamArgs},
    terminal::say,
};
use crate::{
    cluster::replica::Cursor,
    config::{ANY_MODEL, Config},
    engine::Engine,
    splice::Overlap,
    upstream::{Caller, Encoding, Scorer, Upstream},
    wire::message,
};

const TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The model to probe where a profile passes any name on [default: the first that the upstream lists]
    #[arg(long, env = "RAGSPLICE_MODEL")]
    model: Option<String>,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(Default)]
struct Findings {
    failures: usize,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let config = args.store.load_with(&args.upstream)?;
    let mut findings = Findings::default();
    findings
        .note("settings", Ok(format!("{} upstreams, {} profiles", config.upstreams.len(), config.profiles.len())))?;
    match Engine::open(&config).await {
        Ok(engine) => {
            check_knowledge(&config, &engine, &mut findings).await?;
            check_neighbours(&engine, &mut findings).await?;
        }
        Err(error) => findings.note("store", Err(error))?,
    }
    let mut targets = BTreeSet::new();
    for (name, profile) in &config.profiles {
        let model = profile.model.as_ref().or(Some(name).filter(|name| *name != ANY_MODEL)).or(args.model.as_ref());
        let Some(own) = config.upstream_of(profile) else { continue };
        targets.insert((own, model));
        let helpers = [&profile.fallback, &profile.judge, &profile.summariser].into_iter().flatten();
        targets.extend(helpers.map(|at| (at.upstream.as_deref().unwrap_or(own), at.model.as_ref().or(model))));
    }
    for (name, model) in targets {
        let upstream = Upstream::new(name, config.upstreams[name].clone(), config.limits.event_bytes)?;
        findings.note(&format!("upstream {name}"), probe(&upstream.into(), model.cloned()).await)?;
    }
    if let Some(settings) = config.scorer {
        let (limit, started) = (settings.timeout_ms.duration(), std::time::Instant::now());
        let scorer = Scorer::new(settings, crate::http::http_client().build()?);
        let prompt = [message::new("user", "What is the capital of France?")];
        let asking = timeout(limit, scorer.ask(&prompt, "", "It is Paris.", 1));
        let scored = async { Ok(asking.await.context("no answer within scorer.timeout_ms")??.len()) }.await;
        findings.note(
            "scorer",
            scored.map(|count| format!("scored {count} tokens in {} ms", started.elapsed().as_millis())),
        )?;
    }
    ensure!(findings.failures == 0, "{} checks failed", findings.failures);
    Ok(())
}

async fn check_knowledge(config: &Config, engine: &Engine, findings: &mut Findings) -> anyhow::Result<()> {
    let stored = engine.store().record.knowledge.all()?;
    let checked = engine.store().record.check().map_err(Into::into);
    findings.note("store", checked.map(|()| format!("{} knowledge bases in {}", stored.len(), config.place())))?;
    for leftover in crate::ingest::leftovers(engine.store(), config)? {
        say(format_args!("note  {leftover}"))?;
    }
    for name in config.named_knowledge() {
        let count = engine.store().record.documents.count(name)?;
        let mut paths = config.knowledge.get(name).into_iter().flat_map(|base| &base.paths);
        let readable =
            paths.try_for_each(|path| std::fs::File::open(path).map(drop).with_context(|| path.display().to_string()));
        findings.note(&format!("knowledge {name}"), readable.map(|()| format!("{count} documents stored")))?;
    }
    let ocr = engine
        .reader
        .ocr_languages()
        .map_or_else(|advice| format!("scans are not read; {advice}"), |names| format!("reads {names}"));
    findings.note("OCR", Ok(ocr))?;
    if let Some(vectors) = &engine.retriever.vectors {
        let loaded = vectors.load(&engine.http).await;
        findings.note("embedding model", loaded.map(|()| "loaded".into()).map_err(Into::into))?;
        if let Some(backlog) = vectors.backlog().await.transpose() {
            let part = if config.qdrant.url.is_some() { "qdrant" } else { "vector index" };
            findings.note(part, backlog.map(|count| format!("{count} passages to take in")).map_err(Into::into))?;
        }
    }
    if let Some(reranking) = &engine.retriever.reranking {
        findings.note("reranker", reranking.check(&engine.http).await.map(|()| "scores passages".into()))?;
    }
    if let Some(verifier) = &engine.verifier {
        findings.note("verifier", verifier.check(&engine.http).await.map(|()| "checks sentences".into()))?;
    }
    Ok(())
}

/// The other servers: outside sources, Redis and the writer.
async fn check_neighbours(engine: &Engine, findings: &mut Findings) -> anyhow::Result<()> {
    for (name, outside) in &engine.retriever.outside {
        let found = outside.check().await.map(|count| format!("answers; {count} records for a test query"));
        findings.note(&format!("source {name}"), found.map_err(anyhow::Error::msg))?;
    }
    if let Some(redis) = &engine.redis {
        let checked = async { anyhow::Ok(timeout(TIMEOUT, redis.check()).await.context("no answer")??) }.await;
        findings.note("redis", checked.map(|()| "takes writes".into()))?;
    }
    if let Some(replica) = &engine.replica {
        let page = replica.writer.head(Cursor::default()).await;
        findings.note("writer", page.map(|page| format!("its log is at {}", page.head.changes)).map_err(Into::into))?;
    }
    Ok(())
}

async fn probe(upstream: &Arc<Upstream>, model: Option<String>) -> anyhow::Result<String> {
    let caller = Caller::default();
    let model = match model {
        Some(model) => model,
        None => {
            let listed: Value = serde_json::from_slice(&upstream.models(&caller).await?).unwrap_or_default();
            listed["data"][0]["id"].as_str().context("it lists no model; name one with --model")?.into()
        }
    };
    let plain = upstream.probe_answer(&model, false).await?;
    let logprobs = match upstream.probe_answer(&model, true).await {
        Err(error) => format!("refused ({error})"),
        Ok(sample) if sample.tokens.is_empty() => "absent".into(),
        Ok(sample) if !sample.tokens.iter().any(|token| token.is_informative()) => "degenerate".into(),
        Ok(_) => "yes".into(),
    };
    let prefill = match upstream.dialect.encoding {
        Encoding::None => "not offered",
        _ if upstream.probe_prefill(&model, &caller).await? => "continues the text",
        _ => "refused, or starts a new turn",
    };
    let continuation =
        if upstream.overlap(&model, &caller).await == Overlap::AfterInstruction { "instructed" } else { "prefill" };
    Ok(format!(
        "model {model}, dialect {}\n        usage: {}\n        logprobs: {logprobs}\n        prefill: {prefill}\n        \
         continuation in use: {continuation}",
        json!(upstream.dialect.name).as_str().unwrap_or_default(),
        if plain.usage.is_some() { "reported" } else { "not reported, so it is estimated" },
    ))
}

impl Findings {
    fn note(&mut self, part: &str, finding: anyhow::Result<String>) -> std::io::Result<()> {
        self.failures += usize::from(finding.is_err());
        match finding {
            Ok(detail) => say(format_args!("ok    {part}: {detail}")),
            Err(error) => say(format_args!("FAIL  {part}: {error:#}")),
        }
    }
}
