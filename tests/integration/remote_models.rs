//! Remote embedders and rerankers with the limits of real ones, and what `doctor` says of them.

use serde_json::{Value, json};

use crate::harness::{Mock, Reply, Request, Rig, Site, assert_mentions, eventually, redis::Redis, refusal, services};

fn texts(request: &Request) -> Vec<&str> {
    request.body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

fn vectors(request: &Request) -> Reply {
    let embed = |(index, text): (usize, &&str)| json!({"index": index, "embedding": [text.len(), 40]});
    Reply::json(200, &json!({"data": texts(request).iter().enumerate().map(embed).collect::<Value>()}))
}

/// With twelve short notes, and a long one among them.
fn site_for(embedder: &Mock, settings: &str) -> Site {
    let site = Site::empty();
    (0..12).for_each(|n| site.write(&format!("notes/{n}.txt"), format!("Note {n}.")));
    site.write("notes/5-parts.txt", format!("Note on parts. {}", "RK-77 ".repeat(150)));
    site.configure(&format!("embedding.url = '{}'\n{settings}", embedder.url()));
    site
}

fn notes_sent(embedder: &Mock, is_counted: impl Fn(&[&str]) -> bool) -> usize {
    let counted = embedder.requests().into_iter().filter(|request| is_counted(&texts(request)));
    counted.map(|request| texts(&request).iter().filter(|text| text.contains("Note ")).count()).sum()
}

#[test]
fn neither_a_small_batch_limit_nor_a_long_text_holds_up_the_other_passages() {
    let fits = |texts: &[&str]| texts.len() <= 5 && texts.iter().all(|text| text.len() <= 300);
    let embedder = Mock::answering(move |request| match texts(request) {
        texts if fits(&texts) => vectors(request),
        texts if texts.len() > 5 => refusal(400, "batch size is invalid, it should not be larger than 5"),
        _ => refusal(500, "input is too large to process. increase the physical batch size"),
    });
    site_for(&embedder, "embedding.model = 'e'").run(&["ingest", "notes"]);
    assert_eq!(notes_sent(&embedder, fits), 13);
}

#[test]
fn a_rate_limit_is_waited_out_and_only_the_refused_batch_is_sent_again() {
    let has_refused = std::sync::Once::new();
    let embedder = Mock::answering(move |request| {
        let mut reply = vectors(request);
        if texts(request).len() == 3 {
            has_refused.call_once(|| reply = refusal(429, "slow down").header("retry-after", "1"));
        }
        reply
    });
    site_for(&embedder, "embedding.model = 'e'\nembedding.batch_size = 5").run(&["ingest", "notes"]);
    assert_eq!(notes_sent(&embedder, |_| true), 13 + 3);
}

#[test]
fn prefixes_come_from_the_models_name_or_the_settings_and_a_new_one_embeds_everything_again() {
    let embedder = Mock::answering(vectors);
    let site = site_for(&embedder, "");
    let own = "embedding.passage_prefix = 'P: '\nembedding.query_prefix = 'Q: '\nembedding.dimensions = 2";
    for (settings, passage, query) in [("", "search_document: ", "search_query: parts"), (own, "P: ", "Q: parts")] {
        site.configure(&format!(
            "embedding.url = '{}'\nembedding.model = 'nomic-embed-text'\n{settings}",
            embedder.url()
        ));
        site.run(&["ingest", "notes"]);
        assert_eq!(notes_sent(&embedder, |texts| texts[0].starts_with(passage)), 13);
        site.run(&["search", "parts"]);
        let last = embedder.requests().pop().unwrap();
        assert_eq!((texts(&last), last.body["dimensions"] == 2), (vec![query], settings == own));
    }
}

#[test]
fn passages_that_get_no_vectors_show_in_the_status() {
    let (rig, embedder) = services::rig_with_embedder("");
    let state = || {
        let status = rig.proxy.get("/ragsplice/status").ok();
        let mut all = status["dependencies"].as_array().unwrap().iter();
        all.find(|dependency| dependency["name"] == "embedding backlog").unwrap()["state"].clone()
    };
    embedder.fail_with(refusal(401, "the key has expired"));
    rig.site.write("docs/new.md", "The gate is green.");
    eventually("the backlog is reported", || state() == "down");
    embedder.recover();
    eventually("it has caught up", || state() == "up");
}

#[test]
fn tei_and_voyage_work_as_rerankers() {
    let scores = |texts: &Value, field: &str| -> Value {
        (0..texts.as_array().unwrap().len()).map(|index| json!({"index": index, field: 0.9})).collect()
    };
    let tei = Mock::answering(move |request| match request.body.get("texts") {
        Some(texts) => Reply::json(200, &scores(texts, "score")),
        None => {
            Reply::new(422, "text/plain").raw("Failed to deserialize the JSON body: missing field `texts` at line 1")
        }
    });
    let voyage = Mock::answering(move |request| match request.body.get("top_n").or(request.body.get("texts")) {
        Some(_) => refusal(400, "Argument is not supported by our API"),
        None => Reply::json(200, &json!({"data": scores(&request.body["documents"], "relevance_score")})),
    });
    for (server, requests) in [(tei, 3), (voyage, 2)] {
        let rig = Rig::new(&format!("rerank.model = 'r'\nrerank.url = '{}'\nrerank.budget_ms = 600000", server.url()));
        for query in ["parental leave", "bicycle shed"] {
            assert!(rig.look_up(query).degraded().is_empty());
        }
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn doctor_fails_a_redis_that_takes_no_writes_and_a_reranker_that_is_too_slow() {
    let (site, redis) = (Site::with_documents(), Redis::start());
    redis.command(&["CONFIG", "SET", "min-replicas-to-write", "1"]);
    let slow = Mock::answering(|_| Reply::json(200, &json!({})).after(&Default::default()));
    let upstream = Mock::scripted();
    site.configure(&format!(
        "{}rerank.model = 'r'\nrerank.url = '{}'\nrerank.budget_ms = 1",
        redis.settings(),
        slow.url()
    ));
    assert_mentions(
        &site.spawn(&["doctor", "--upstream", &upstream.url()]).ended_with(false).stdout(),
        &["FAIL  redis", "FAIL  reranker"],
    );
}
