use async_openai::types::chat::CreateChatCompletionStreamResponse;
use serde_json::{Value, json};
use url::Url;

use super::{ChatModel, DEFAULT_CHAT_MODEL};
use crate::models::tests::{assert_close, http, loopback_http, serve};

const CHAT: &str = "v1/chat/completions";
const COMPLETIONS: &str = "v1/completions";
const QUESTION: &str = "What is the capital of France?";

/// One test, because loading the model costs more than all the requests.
#[tokio::test]
async fn built_in_model_serves_the_openai_api() {
    let name = DEFAULT_CHAT_MODEL.replace("360M", "135M");
    let server = Server(serve(ChatModel::load(&name, &http()).await.unwrap().router()).await);
    let models = loopback_http().get(server.0.join("v1/models").unwrap()).send().await.unwrap();
    assert_eq!(models.json::<Value>().await.unwrap()["data"][0]["id"], name);

    let answer = server.json(CHAT, &request(json!({}))).await;
    assert_eq!(content(&answer), "The capital of France is Paris.");
    assert_eq!(answer["choices"][0]["finish_reason"], "stop");
    assert_eq!(answer["usage"]["prompt_tokens_details"]["cached_tokens"], 0);

    stream_repeats_the_answer_from_the_cache(&server, &answer).await;
    prefill_and_scoring_agree_with_the_answer(&server, &answer).await;
    limits_and_seeds_apply(&server).await;
    bad_requests_are_named(&server).await;
}

async fn stream_repeats_the_answer_from_the_cache(server: &Server, answer: &Value) {
    let body = server.post(CHAT, &request(json!({"stream": true}))).await.text().await.unwrap();
    let frames = body.strip_suffix("data: [DONE]\n\n").unwrap().split_terminator("\n\n");
    let chunks: Vec<CreateChatCompletionStreamResponse> =
        frames.map(|frame| serde_json::from_str(frame.strip_prefix("data: ").unwrap()).unwrap()).collect();
    let choices = || chunks.iter().flat_map(|chunk| &chunk.choices);
    assert_eq!(choices().filter_map(|choice| choice.delta.content.as_deref()).collect::<String>(), content(answer));
    let tokens: Vec<_> = choices().filter_map(|choice| choice.logprobs.clone()?.content).flatten().collect();
    assert_close(&tokens.iter().map(|token| token.logprob).collect::<Vec<_>>(), &logprobs(answer), 1e-3);
    assert!(tokens.iter().all(|token| token.top_logprobs.len() == 2 && token.top_logprobs[0].token == token.token));

    let last = chunks.last().unwrap();
    let usage = last.usage.clone().unwrap();
    assert!(last.choices.is_empty());
    assert_eq!(usage.prompt_tokens_details.unwrap().cached_tokens, Some(usage.prompt_tokens));
}

async fn prefill_and_scoring_agree_with_the_answer(server: &Server, answer: &Value) {
    let mut prefill = request(json!({}));
    prefill["messages"].as_array_mut().unwrap().push(json!({"role": "assistant", "content": "The capital of"}));
    let rest = server.json(CHAT, &prefill).await;
    assert_eq!(content(&rest), " France is Paris.");
    assert_close(&logprobs(&rest), &logprobs(answer)[3..], 1e-3);

    // Other prompts push the answer out of the caches, so that it is scored in one pass and not token by token.
    for prompt in ["北京 is", "a", "b", "c"] {
        let scored = &server.score(prompt).await["logprobs"];
        let tokens: Vec<String> = serde_json::from_value(scored["tokens"].clone()).unwrap();
        assert_eq!(tokens.concat(), prompt);
        let last = tokens.len() - 1;
        assert_eq!(scored["text_offset"][last], tokens[..last].concat().chars().count());
        assert!(scored["token_logprobs"][0].is_null() && scored["top_logprobs"][0].is_null());
    }
    let prompt = format!(
        "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n<|im_start|>assistant\n{}",
        content(answer)
    );
    let scored = server.score(&prompt).await;
    assert_eq!(scored["text"], prompt);
    let start = answer["usage"]["prompt_tokens"].as_u64().unwrap() as usize;
    let scores = &scored["logprobs"]["token_logprobs"].as_array().unwrap()[start..];
    assert_close(&scores.iter().map(number).collect::<Vec<_>>(), &logprobs(answer), 1e-3);
}

async fn limits_and_seeds_apply(server: &Server) {
    assert_eq!(content(&server.json(CHAT, &request(json!({"stop": "of Fr"}))).await), "The capital ");
    let short = server.json(CHAT, &request(json!({"max_completion_tokens": 2}))).await;
    assert_eq!((content(&short), &short["choices"][0]["finish_reason"]), ("The capital", &json!("length")));

    let seeded = request(json!({"temperature": 2, "seed": 1, "max_tokens": 4}));
    let (first, second) = tokio::join!(server.json(CHAT, &seeded), server.json(CHAT, &seeded));
    assert_eq!(content(&first), content(&second));
    assert_ne!(content(&first), "The capital of France");
}

async fn bad_requests_are_named(server: &Server) {
    let user = |content: Value| json!({"messages": [{"role": "user", "content": content}]});
    for (changes, expected) in [
        (user("word ".repeat(9000).into()), "context_length_exceeded"),
        (user(json!([{"type": "image_url"}])), "messages[0].content"),
        (json!({"messages": []}), "messages"),
        (json!({"temperature": -1}), "temperature"),
        (json!({"top_logprobs": 21}), "top_logprobs"),
        (json!({"stop": vec!["x"; 17]}), "stop"),
    ] {
        let response = server.post(CHAT, &request(changes)).await;
        assert_eq!(response.status(), 400);
        assert!(response.text().await.unwrap().contains(expected), "{expected}");
    }
    assert_eq!(server.post(COMPLETIONS, &json!({"prompt": ""})).await.status(), 400);
}

struct Server(Url);

impl Server {
    async fn post(&self, path: &str, body: &Value) -> reqwest::Response {
        loopback_http().post(self.0.join(path).unwrap()).json(body).send().await.unwrap()
    }

    async fn json(&self, path: &str, body: &Value) -> Value {
        self.post(path, body).await.error_for_status().unwrap().json().await.unwrap()
    }

    async fn score(&self, prompt: &str) -> Value {
        let request = json!({"prompt": prompt, "echo": true, "logprobs": 1, "max_tokens": 0});
        self.json(COMPLETIONS, &request).await["choices"][0].take()
    }
}

fn request(changes: Value) -> Value {
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": QUESTION}]},
    ]);
    let mut body =
        json!({"messages": messages, "temperature": 0, "max_tokens": 12, "logprobs": true, "top_logprobs": 2});
    body.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    body
}

fn content(answer: &Value) -> &str {
    answer["choices"][0]["message"]["content"].as_str().unwrap()
}

fn logprobs(answer: &Value) -> Vec<f32> {
    let tokens = answer["choices"][0]["logprobs"]["content"].as_array().unwrap();
    tokens.iter().map(|token| number(&token["logprob"])).collect()
}

fn number(value: &Value) -> f32 {
    value.as_f64().unwrap() as f32
}
