//! The real models, which are downloaded from Hugging Face on first use.

use std::time::Duration;

use serde_json::json;

use crate::{
    grounding::score_pairs,
    harness::{Proxy, Rig, Site, assert_mentions, column, says, services::scorer_settings},
    triggers::{CORRECTED, INVENTED, assert_corrected, relying_on},
};

/// Without the settings file, which switches the embedder off.
fn site_with_time_to_download() -> Site {
    let mut site = Site::with_documents();
    site.env.clear();
    site.time_limit = Duration::from_secs(1800);
    site
}

#[test]
fn the_default_embedder_finds_a_paraphrase_that_keywords_miss() {
    let site = site_with_time_to_download();
    site.run(&["ingest", "docs"]);
    let search = ["search", "time off work after having a baby", "--top-k", "1"];
    assert_eq!(column(&site.json(&search), "document"), ["leave.md"]);
    assert_eq!(site.json(&[&search[..], &["--embedding", "none"]].concat()), json!([]));
}

#[test]
fn real_scores_catch_an_invention_from_an_upstream_without_logprobs() {
    let site = site_with_time_to_download();
    let model = Proxy::of(site.spawn(&["demo", "--model-only", "--listen", "127.0.0.1:0"]));
    let rig = Rig::new(&scorer_settings(&model.url()));
    let answer = rig.turn(relying_on("confidence"), [says(INVENTED), says(CORRECTED)]);
    assert_corrected(&answer, "confidence");
    assert_eq!(answer.degraded(), ["logprobs"]);
    assert!(!column(&answer.report["retrievals"], "query")[0].contains("30"), "the number was not doubted");
}

#[test]
fn with_the_default_verifier_few_false_sentences_are_cited_and_most_true_ones_are() {
    let mut site = Site::empty();
    site.time_limit = Duration::from_secs(1800);
    site.write("row.jsonl", json!({"passages": [], "response": "", "spans": []}).to_string());
    // This waits for the download, which a turn would not.
    site.run(&["eval", "grounding", "row.jsonl", "--verifier", "default"]);
    let settings = "verifier.model = 'default'\nverifier.budget_ms = 600000";
    let [pairs, false_cited, true_in_one_leg, true_cited] = score_pairs("pairs-held-out.jsonl", site, settings);
    assert!(false_cited * 100 <= pairs * 15 && true_in_one_leg * 100 >= pairs * 97 && true_cited * 100 >= pairs * 85);
}

#[test]
fn the_demo_answers_from_the_samples_and_shows_the_check() {
    let shown = site_with_time_to_download().run(&["demo", "--listen", "127.0.0.1:0"]);
    assert_mentions(&shown, &["search (upfront", "supported by [", "/documents/default/leave.md"]);
    assert!(shown.lines().any(|line| line.starts_with("A client reads:") && line.contains("19 weeks")), "{shown}");
}
