//! Stand-ins for a remote embedder, reranker and scorer. Each comes with the settings that name it.

use serde_json::{Value, json};

use super::{Mock, Reply, Rig, eventually, reply::tokens};

/// Shares no word with `leave.md`, and means the same to [`embedder`].
pub const PARAPHRASE: &str = "newborn absence";
const MEANINGS: [&[&str]; 3] =
    [&["parental", "leave", "newborn", "absence"], &["bicycle", "shed"], &["canteen", "soup", "lunch"]];

/// Gives each meaning an axis, and all other text one more. Models with another `shift` use other axes.
pub fn embedder(model: &str, shift: usize) -> (Mock, String) {
    let embed = move |(index, text): (usize, &Value)| {
        let text = text.as_str().unwrap().to_lowercase();
        let mut vector = MEANINGS.map(|words| f32::from(words.iter().any(|word| text.contains(word)))).to_vec();
        vector.push(f32::from(!vector.contains(&1.0)));
        // Unrelated texts must differ from each other, or the proxy takes their likeness for the model's floor.
        vector.resize(64, 0.0);
        if vector[MEANINGS.len()] > 0.0 {
            vector.swap(MEANINGS.len(), MEANINGS.len() + text.len() % 60);
        }
        vector.rotate_right(shift);
        json!({"index": index, "embedding": vector})
    };
    let mock = Mock::answering(move |request| {
        let data: Vec<_> = request.body["input"].as_array().unwrap().iter().enumerate().map(embed).collect();
        Reply::json(200, &json!({"data": data}))
    });
    let settings = format!("embedding.model = '{model}'\nembedding.url = '{}'\n", mock.url());
    (mock, settings)
}

/// A rig whose documents [`embedder`] has embedded.
pub fn rig_with_embedder(settings: &str) -> (Rig, Mock) {
    let (embedder, embedding) = embedder("plain", 0);
    let rig = Rig::new(&(embedding + settings));
    eventually("the vectors are in", || rig.look_up(PARAPHRASE).documents() == ["leave.md"]);
    (rig, embedder)
}

/// Finds every passage relevant.
pub fn reranker() -> (Mock, String) {
    let mock = Mock::answering(|request| {
        let indexes = 0..request.body["documents"].as_array().unwrap().len();
        let results: Vec<_> = indexes.map(|index| json!({"index": index, "relevance_score": 0.9})).collect();
        Reply::json(200, &json!({"results": results}))
    });
    let settings = format!("rerank.model = 'r'\nrerank.url = '{}/rerank'\nrerank.budget_ms = 600000\n", mock.url());
    (mock, settings)
}

/// Doubts every number and nothing else.
pub fn scorer() -> (Mock, String) {
    let mock = Mock::answering(|request| {
        let tokens = tokens(request.body["prompt"].as_str().unwrap());
        let starts = tokens.iter().scan(0, |at, token| Some(std::mem::replace(at, *at + token.chars().count())));
        let score = |token: &&str| if token.trim_start().starts_with(char::is_numeric) { -4.0 } else { -0.01 };
        let (starts, scores): (Vec<_>, Vec<_>) = starts.zip(tokens.iter().map(score)).unzip();
        let logprobs = json!({"tokens": tokens, "token_logprobs": scores, "text_offset": starts});
        Reply::json(200, &json!({"choices": [{"logprobs": logprobs}]}))
    });
    let settings = scorer_settings(&mock.url());
    (mock, settings)
}

pub fn scorer_settings(url: &str) -> String {
    format!("scorer.model = 's'\nscorer.url = '{url}'\nscorer.timeout_ms = 600000\n")
}
