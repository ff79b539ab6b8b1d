use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{assert_close, assert_fails, http, in_floats, local, loopback_http, serve};
use crate::{
    models::{DEFAULT_ENTAILMENT_MODEL, DEFAULT_RERANK_MODEL, ModelLocation, load_entailment_model},
    report::Pair,
};

fn pair(hypothesis: &str) -> Pair {
    Pair { premise: "The ferry leaves the harbour every morning.".into(), hypothesis: hypothesis.into() }
}

#[tokio::test]
async fn default_model_equals_a_reference_implementation() {
    let model = load_entailment_model(&local(DEFAULT_ENTAILMENT_MODEL), &http()).await.unwrap();
    let (location, _copy) = in_floats(DEFAULT_ENTAILMENT_MODEL).await;
    let floats = load_entailment_model(&location, &http()).await.unwrap();
    // From the same weights, in NumPy.
    for (hypothesis, expected) in [
        ("A boat departs daily.", [0.9854, 0.0022]),
        ("The ferry never sails.", [0.0003, 0.9982]),
        ("The ferry leaves at six.", [0.0156, 0.0080]),
    ] {
        for (model, tolerance) in [(&floats, 1e-3), (&model, 0.02)] {
            let found = model.classify(pair(hypothesis)).await.unwrap();
            assert_close(&[found.entailed, found.contradicted], &expected, tolerance);
        }
    }
    assert!(model.classify(pair(&"It sails. ".repeat(2000))).await.is_ok());
    assert!(model.reads("The ferry sails.") && !model.reads("渡轮每天早上出发。"));
    assert_fails(load_entailment_model(&local(DEFAULT_RERANK_MODEL), &http()).await, &["entailment"]);
}

#[tokio::test]
async fn remote_classifier_is_read_by_its_labels() {
    let predict = post(async |Json(request): Json<Value>| match request["inputs"][0][1].as_str().unwrap() {
        "sentiment" => Json(json!([[{"label": "positive", "score": 1.0}]])),
        _ => Json(json!([[{"label": "CONTRADICTION", "score": 0.75}, {"label": "ENTAILMENT", "score": 0.25}]])),
    });
    let location = ModelLocation { url: Some(serve(Router::new().route("/predict", predict)).await), ..local("any") };
    let model = load_entailment_model(&location, &loopback_http()).await.unwrap();
    let found = model.classify(pair("It sails.")).await.unwrap();
    assert_eq!((found.entailed, found.contradicted), (0.25, 0.75));
    assert_fails(model.classify(pair("sentiment")).await, &["labels"]);
}
