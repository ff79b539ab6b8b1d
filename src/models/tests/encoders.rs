use std::fs;
use std::time::Duration;

use futures::future::try_join_all;

use super::{assert_close, assert_fails, http, in_floats, local, strings};
use crate::models::hub::Hub;
use crate::models::{DEFAULT_EMBEDDING_MODEL, DEFAULT_RERANK_MODEL, Purpose, folder, load_embedder, load_reranker};

const OTHER_SCRIPTS: [&str; 7] = [
    "育儿假有多长时间？",
    "Kubernetes 是什么",
    "育児休暇はどのくらいですか",
    "육아 휴직은 얼마나 되나요",
    "Сколько длится отпуск в Google?",
    "ลาคลอดได้กี่วัน",
    "كم مدة إجازة الأمومة",
];

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

#[tokio::test]
async fn default_embedder_equals_onnx_runtime_in_floats_and_nearly_in_integers_alone_and_in_batches() {
    let (location, _copy) = in_floats(DEFAULT_EMBEDDING_MODEL).await;
    let embedder = load_embedder(&location, &Default::default(), &http()).await.unwrap();
    let beyond_the_limit = "The pump must be serviced every 500 hours. ".repeat(40);
    let texts = strings(&["How long is parental leave?", &beyond_the_limit, "", "Café [SEP] 北京"]);
    let batch = embedder.embed(texts.clone(), Purpose::Passage).await.unwrap();

    // Every 64th value that ONNX Runtime gives for Xenova/all-MiniLM-L6-v2, mean-pooled over at most 256 tokens.
    let sample = |vector: &[f32]| vector.iter().step_by(64).copied().collect::<Vec<_>>();
    assert_close(&sample(&batch[0]), &[0.03871, -0.00748, -0.08184, 0.03538, 0.03579, 0.11598], 2e-5);
    assert_close(&sample(&batch[1]), &[-0.05446, 0.02552, -0.01315, 0.06721, -0.03045, -0.07741], 2e-5);

    let embedder = load_embedder(&local(DEFAULT_EMBEDDING_MODEL), &Default::default(), &http()).await.unwrap();
    let (floats, batch) = (batch, embedder.embed(texts.clone(), Purpose::Passage).await.unwrap());
    for (exact, rounded) in floats.iter().zip(&batch) {
        assert!((0.99..0.99999).contains(&cosine(exact, rounded)), "{}", cosine(exact, rounded));
    }
    let singles = try_join_all(texts.into_iter().map(|text| embedder.embed(vec![text], Purpose::Query))).await.unwrap();
    assert_close(&singles.concat().concat(), &batch.concat(), 1e-5);
    assert_eq!(embedder.dimensions(), batch[0].len());
    assert_eq!(embedder.relevance(0.4), 0.4);
    assert!(embedder.embed(Vec::new(), Purpose::Query).await.unwrap().is_empty());
}

#[tokio::test]
async fn english_vocabulary_reads_only_latin_text() {
    let embedder = load_embedder(&local(DEFAULT_EMBEDDING_MODEL), &Default::default(), &http()).await.unwrap();
    for text in ["How long is leave?", "What does 北京 mean?", "TNF-α and IL-1β in a café", "4012", ""] {
        assert!(embedder.reads(text), "{text}");
    }
    for text in OTHER_SCRIPTS {
        assert!(!embedder.reads(text), "{text}");
    }
}

#[tokio::test]
async fn query_overtakes_a_backlog_of_passages() {
    let embedder = load_embedder(&local(DEFAULT_EMBEDDING_MODEL), &Default::default(), &http()).await.unwrap();
    let passage = "The pump must be serviced every 500 hours. ".repeat(40);
    let backlog = try_join_all((0..200).map(|_| embedder.embed(vec![passage.clone()], Purpose::Passage)));
    tokio::select! {
        biased;
        _ = backlog => panic!("the query waited for every passage"),
        vectors = embedder.embed(strings(&["pump"]), Purpose::Query) => assert_eq!(vectors.unwrap().len(), 1),
    }
}

#[tokio::test]
async fn multilingual_preset_matches_chinese_to_english() {
    let embedder = load_embedder(&local("multilingual"), &Default::default(), &http()).await.unwrap();
    let texts = strings(&["育儿假有多长时间？", "How long is parental leave?", "The pump needs new oil."]);
    let vectors = embedder.embed(texts, Purpose::Query).await.unwrap();
    assert!(embedder.relevance(cosine(&vectors[0], &vectors[1])) > 0.7);
    assert!(embedder.relevance(cosine(&vectors[0], &vectors[2])) < 0.15);
    for text in OTHER_SCRIPTS {
        assert!(embedder.reads(text), "{text}");
    }
}

#[tokio::test]
async fn e5_gets_its_prefixes_and_a_stretched_scale() {
    let embedder = load_embedder(&local("intfloat/e5-small-v2"), &Default::default(), &http()).await.unwrap();
    let texts = strings(&["How long is parental leave?", "Parents get 16 weeks of leave.", "The pump needs new oil."]);
    let query = embedder.embed(texts[..1].into(), Purpose::Query).await.unwrap().concat();
    let passages = embedder.embed(texts, Purpose::Passage).await.unwrap();
    let [same, related, unrelated] = [0, 1, 2].map(|index| cosine(&query, &passages[index]));
    assert!(same < 0.99, "the prefixes should differ");
    assert!(unrelated > 0.6 && embedder.relevance(unrelated) < 0.15, "{unrelated}");
    assert!(embedder.relevance(related) > 0.4, "{related}");
}

#[tokio::test]
async fn folder_has_the_hub_id_until_its_weights_or_settings_change() {
    let http = http();
    let cached = Hub::from_env().locate(DEFAULT_EMBEDDING_MODEL, &["bert"], &http).await.unwrap();
    let root = tempfile::tempdir().unwrap();
    let copy = root.path().join(cached.name());
    fs::create_dir_all(copy.join("1_Pooling")).unwrap();
    for file in [folder::CONFIG, folder::TOKENIZER, folder::WEIGHTS, folder::SEQUENCE] {
        fs::copy(cached.path.join(file), copy.join(file)).unwrap();
    }
    let location = local(copy.to_str().unwrap());
    let original = load_embedder(&local(DEFAULT_EMBEDDING_MODEL), &Default::default(), &http).await.unwrap();
    assert_eq!(load_embedder(&location, &Default::default(), &http).await.unwrap().id(), original.id());

    let mut weights = fs::read(copy.join(folder::WEIGHTS)).unwrap();
    let middle = weights.len() / 2;
    weights[middle] ^= 1;
    fs::write(copy.join(folder::WEIGHTS), &weights).unwrap();
    let edited = load_embedder(&location, &Default::default(), &http).await.unwrap();
    assert_ne!(edited.id(), original.id());

    fs::write(copy.join(folder::PROMPTS), r#"{"prompts": {"query": "find: "}}"#).unwrap();
    let prompted = load_embedder(&location, &Default::default(), &http).await.unwrap();
    assert_ne!(prompted.id(), edited.id());
    let expected = edited.embed(strings(&["find: oil"]), Purpose::Query).await.unwrap();
    assert_eq!(prompted.embed(strings(&["oil"]), Purpose::Query).await.unwrap(), expected);

    fs::write(copy.join(folder::WEIGHTS), &weights[..middle]).unwrap();
    assert_fails(load_embedder(&location, &Default::default(), &http).await, &["model.safetensors"]);
    fs::write(copy.join(folder::POOLING), r#"{"pooling_mode_max_tokens": true}"#).unwrap();
    assert_fails(load_embedder(&location, &Default::default(), &http).await, &["not supported", "max_tokens"]);
    fs::write(copy.join(folder::CONFIG), r#"{"model_type": "mpnet"}"#).unwrap();
    assert_fails(load_embedder(&location, &Default::default(), &http).await, &["not supported", "mpnet"]);
}

#[tokio::test]
async fn reranker_equals_its_model_card_and_keeps_to_its_budget() {
    let reranker = load_reranker(&local(DEFAULT_RERANK_MODEL), &http()).await.unwrap();
    let query = "How many people live in Berlin?";
    let passages = strings(&[
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]);
    let many = vec![passages[0].repeat(20); 200];
    assert!(reranker.score(query.into(), many, Duration::ZERO).await.unwrap().len() < 200);

    let (location, _copy) = in_floats(DEFAULT_RERANK_MODEL).await;
    for (reranker, tolerance) in [(&load_reranker(&location, &http()).await.unwrap(), 2e-3), (&reranker, 0.3)] {
        let scores = reranker.score(query.into(), passages.clone(), Duration::MAX).await.unwrap();
        let logits: Vec<f32> = scores.iter().map(|score| (score / (1.0 - score)).ln()).collect();
        assert_close(&logits, &[8.607138, -4.320078], tolerance);
    }
    assert!(reranker.reads(query) && !reranker.reads(OTHER_SCRIPTS[0]));
    assert_fails(load_reranker(&local(DEFAULT_EMBEDDING_MODEL), &http()).await, &["cross-encoder"]);
}
