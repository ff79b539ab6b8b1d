//! The pipeline over a real store, with a loopback embedder whose vectors are easy to predict.

mod consistency;
mod ranking;

use std::path::PathBuf;

use axum::{Json, Router, routing::post};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::Query;
use crate::{
    config::Config,
    engine::Engine,
    eval::serve_locally,
    report::Found,
    text::{fold, words},
};

const KNOWLEDGE: &str = "default";

struct Library {
    dir: TempDir,
    config: Config,
    engine: Engine,
}

impl Library {
    async fn new(adjust: impl FnOnce(&mut Config)) -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("documents")).unwrap();
        let mut config = Config { data_dir: dir.path().join("data"), ..Config::default() };
        config.embedding.model = Some("words".into());
        config.embedding.url =
            Some(serve_locally(Router::new().route("/v1/embeddings", post(embed)).into()).await.unwrap());
        adjust(&mut config);
        Self { engine: Engine::open(&config).await.unwrap(), dir, config }
    }

    async fn holding(files: &[(&str, &str)], adjust: impl FnOnce(&mut Config)) -> Self {
        let library = Self::new(adjust).await;
        files.iter().for_each(|(name, text)| std::fs::write(library.path(name), text).unwrap());
        library.sync().await;
        library.engine.catch_up().await.unwrap();
        library
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join("documents").join(name)
    }

    async fn sync(&self) {
        assert_eq!(self.engine.ingest(KNOWLEDGE, &self.path("")).await.unwrap().skipped, []);
    }

    async fn search(&self, text: &str, adjust: impl FnOnce(&mut Query)) -> Found {
        let mut query = Query::ungated(text, vec![KNOWLEDGE.into()], 10);
        adjust(&mut query);
        self.engine.retriever.search(query).await
    }

    /// The documents of the passages that would enter a prompt.
    async fn gated(&self, text: &str) -> Vec<String> {
        let found = self.search(text, |query| query.min_relevance = None).await;
        found.sources.into_iter().map(|source| source.document).collect()
    }
}

/// A bag of hashed words. It knows one synonym, and like real models it cannot tell numbers apart.
async fn embed(Json(request): Json<Value>) -> Json<Value> {
    let vector = |text: &str| {
        let mut vector = vec![1e-3; 256];
        for word in words(text).map(|word| fold(word.text)).filter(|word| word.len() > 3) {
            let meaning = word.replace("vacation", "holiday").replace(|c: char| c.is_ascii_digit(), "0");
            vector[usize::from(Sha256::digest(meaning)[0])] += 1.0;
        }
        vector
    };
    let texts = request["input"].as_array().unwrap().iter().enumerate();
    let data = texts.map(|(index, text)| json!({"index": index, "embedding": vector(text.as_str().unwrap())}));
    Json(json!({"data": data.collect::<Vec<_>>()}))
}
