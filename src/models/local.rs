//! The embedder and the reranker that run in this process.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    Embedder, ModelError, Purpose, Reranker,
    bert::Bert,
    encoder::{Classifier, Encoder, Input, Output},
    folder::{self, Folder, blocking},
    nn,
    queue::Queue,
    scale::{Prefixes, Scale},
    scripts::Scripts,
};

/// Enough to keep the kernels efficient. A query waits for at most one layer of such a piece.
const EMBED_PIECE_TOKENS: usize = 768;
/// Small, because the piece that the budget cuts short is lost.
const RERANK_PIECE_TOKENS: usize = 256;

pub(super) struct LocalEmbedder {
    id: String,
    dimensions: usize,
    prefixes: Prefixes,
    scale: Scale,
    scripts: Scripts,
    words: HashSet<Box<str>>,
    queue: Queue,
}

impl LocalEmbedder {
    pub(super) async fn load(folder: Folder) -> Result<Self, ModelError> {
        let mut embedder = blocking(move || Self::read(&folder)).await?;
        embedder.scale = Scale::measure(&embedder).await?;
        Ok(embedder)
    }

    fn read(folder: &Folder) -> Result<Self, ModelError> {
        let (output, prefixes, weights) = (pooling(folder)?, prefixes(folder)?, folder.weights()?);
        let (tokenizer, bert) = rayon::join(|| folder.tokenizer(), || Bert::load(folder, &weights));
        let (tokenizer, bert) = (tokenizer?, bert?);
        let vocabulary = tokenizer.get_vocab(false);
        // SentencePiece marks the start of a word; WordPiece marks the rest, with `##`.
        let words = vocabulary.keys().map(|token| token.trim_start_matches('▁').into()).collect();
        let scripts = Scripts::of_vocabulary(vocabulary.into_keys());
        let (dimensions, is_mean) = (bert.width, matches!(output, Output::Mean));
        let encoder = Encoder::new(tokenizer, bert, output, max_tokens(folder)?)?;

        // Everything that changes the vectors is part of the id.
        let settings = format!("{is_mean}\0{}\0{}\0{}", encoder.max_tokens, prefixes.query, prefixes.passage);
        let digest = Sha256::digest([weights.digest(), folder.read(folder::TOKENIZER)?, settings.into()].concat());
        let digest: String = digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect();
        let id = format!("{}@{digest}", folder.name());
        Ok(Self { id, dimensions, prefixes, scale: Scale::default(), scripts, words, queue: Queue::start(encoder)? })
    }
}

impl Embedder for LocalEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn reads(&self, text: &str) -> bool {
        self.scripts.reads(text)
    }

    fn knows(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    fn relevance(&self, cosine: f32) -> f32 {
        self.scale.relevance(cosine)
    }

    fn embed(&self, texts: Vec<String>, purpose: Purpose) -> BoxFuture<'_, Result<Vec<Vec<f32>>, ModelError>> {
        let inputs = texts.into_iter().map(|text| Input::Text(self.prefixes.apply(text, purpose))).collect();
        self.queue.run(inputs, purpose, EMBED_PIECE_TOKENS).try_concat().boxed()
    }
}

pub(super) struct LocalReranker {
    scripts: Scripts,
    queue: Queue,
}

impl LocalReranker {
    pub(super) async fn load(folder: Folder) -> Result<Self, ModelError> {
        blocking(move || Self::read(&folder)).await
    }

    fn read(folder: &Folder) -> Result<Self, ModelError> {
        let weights = folder.weights()?;
        if !Classifier::is_in(&weights) {
            return Err(folder.unsupported("a reranker must be a cross-encoder, and this model has no classifier"));
        }
        let (tokenizer, bert) = (folder.tokenizer()?, Bert::load(folder, &weights)?);
        let scripts = Scripts::of_vocabulary(tokenizer.get_vocab(false).into_keys());
        let output = Output::Logits(Box::new(Classifier::load(&weights, bert.width, 1)?));
        Ok(Self { scripts, queue: Queue::start(Encoder::new(tokenizer, bert, output, None)?)? })
    }
}

impl Reranker for LocalReranker {
    fn reads(&self, text: &str) -> bool {
        self.scripts.reads(text)
    }

    fn score(
        &self,
        query: String,
        passages: Vec<String>,
        budget: Duration,
    ) -> BoxFuture<'_, Result<Vec<f32>, ModelError>> {
        let pairs = passages.into_iter().map(|passage| Input::Pair(query.clone(), passage)).collect();
        // The passage lane does not merge jobs, so no caller's budget is spent inside a batch of other callers' work.
        let pieces = self.queue.run(pairs, Purpose::Passage, RERANK_PIECE_TOKENS);
        let scores = pieces.map_ok(|piece| piece.concat().into_iter().map(nn::sigmoid).collect::<Vec<_>>());
        async move { scores.take_until(tokio::time::sleep(budget)).try_concat().await }.boxed()
    }
}

pub(super) fn max_tokens(folder: &Folder) -> Result<Option<usize>, ModelError> {
    #[derive(Default, Deserialize)]
    struct Sequence {
        max_seq_length: Option<usize>,
    }
    Ok(folder.json_or_default::<Sequence>(folder::SEQUENCE)?.max_seq_length)
}

/// Reads how sentence-transformers would pool. A plain BERT folder gets its default, the mean.
fn pooling(folder: &Folder) -> Result<Output, ModelError> {
    #[derive(Deserialize)]
    struct Module {
        r#type: String,
    }
    for module in folder.json_or_default::<Vec<Module>>(folder::MODULES)? {
        if !matches!(module.r#type.rsplit('.').next(), Some("Transformer" | "Pooling" | "Normalize")) {
            return Err(folder.unsupported(format!("its {} step is not implemented", module.r#type)));
        }
    }
    let config: BTreeMap<String, Value> = folder.json_or_default(folder::POOLING)?;
    if config.get("include_prompt") == Some(&Value::Bool(false)) {
        return Err(folder.unsupported("pooling that leaves out the prompt is not implemented"));
    }
    let modes = config.iter().filter_map(|(key, value)| match value {
        Value::Bool(true) => key.strip_prefix("pooling_mode_"),
        Value::String(mode) if key == "pooling_mode" => Some(mode.as_str()),
        _ => None,
    });
    match modes.collect::<Vec<_>>()[..] {
        [] | ["mean" | "mean_tokens" | "mean_sqrt_len_tokens"] => Ok(Output::Mean),
        ["cls" | "cls_token"] => Ok(Output::First),
        ref modes => {
            Err(folder.unsupported(format!("it pools by {}, not by mean or first token", modes.join(" and "))))
        }
    }
}

fn prefixes(folder: &Folder) -> Result<Prefixes, ModelError> {
    #[derive(Default, Deserialize)]
    struct Config {
        #[serde(default)]
        prompts: BTreeMap<String, String>,
        default_prompt_name: Option<String>,
    }
    let config: Config = folder.json_or_default(folder::PROMPTS)?;
    let prompt = |names: &[&str]| {
        let names = names.iter().copied().chain(config.default_prompt_name.as_deref());
        names.filter_map(|name| config.prompts.get(name)).find(|prompt| !prompt.is_empty()).cloned()
    };
    Ok(match (prompt(&["query"]), prompt(&["document", "passage", "corpus"])) {
        (None, None) => Prefixes::for_name(&folder.name()),
        (query, passage) => Prefixes { query: query.unwrap_or_default(), passage: passage.unwrap_or_default() },
    })
}
