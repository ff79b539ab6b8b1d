//! `ask`, `doctor` and `calibrate`.

use serde_json::json;

use crate::{
    harness::{
        FIRST_LEG, Mock, QUESTION, Reply, Rig, SECOND_LEG, Site, assert_mentions, refusal, says,
        services::{embedder, reranker, scorer},
    },
    triggers::{CORRECTED, INVENTED},
};

#[test]
fn ask_shows_each_search_where_it_happens_and_then_the_sources() {
    let rig = Rig::new("api_key = 'sesame'\nprofiles.hr = {}");
    rig.upstream.script([says(FIRST_LEG), says(&format!("{SECOND_LEG}\n\u{1b}[2J"))]);
    let shown = rig.site.run(&["ask", QUESTION, "--url", &rig.proxy.url(), "--api-key", "sesame"]);
    let in_order = ["search (upfront", "17 weeks [1].", "search (tag", "→ [2] Bicycle shed", SECOND_LEG, "/shed.md?"];
    assert_mentions(&shown, &in_order);
    assert!(in_order.map(|part| shown.find(part)).is_sorted(), "{shown}");
    assert!(!shown.contains('\u{1b}'), "a model must not drive the terminal");
}

#[test]
fn ask_shows_a_withheld_sentence() {
    let rig = Rig::new("profiles.hr = {}");
    rig.upstream.script([says(INVENTED), says(CORRECTED)]);
    let url = rig.proxy.url();
    let shown = rig.site.run(&["ask", QUESTION, "--url", &url, "--upfront", "never", "--triggers", "ungrounded"]);
    assert_mentions(&shown, &[&format!("withheld: {INVENTED}"), CORRECTED]);
}

#[test]
fn ask_fails_with_the_cause_when_the_answer_does() {
    let rig = Rig::new("profiles.hr = {}");
    for (reply, cause) in [(refusal(429, "slow down"), "slow down"), (Reply::stream().text("It").abort(), "broke off")]
    {
        rig.upstream.script([reply]);
        assert_mentions(&rig.site.fail(&["ask", QUESTION, "--url", &rig.proxy.url()]), &[cause]);
    }
}

#[test]
fn doctor_reports_what_an_upstream_really_does() {
    let (site, upstream) = (Site::with_documents(), Mock::scripted());
    let scored = |probability| Reply::stream().scored("An axolotl.", probability).end();
    let (continues, restarts) = (says(" jumps over"), says("The quick brown fox"));
    let cases = [
        (scored(0.5), &continues, ["logprobs: yes", "prefill: continues", "in use: prefill"]),
        (scored(1.0), &restarts, ["logprobs: degenerate", "starts a new turn", "in use: instructed"]),
        (says("An axolotl."), &restarts, ["logprobs: absent", "usage: reported", "dialect ollama"]),
        (refusal(400, "no logprobs here"), &restarts, ["logprobs: refused", "no logprobs here", "model small"]),
    ];
    for (with_logprobs, prefilled, findings) in cases {
        let models = Reply::json(200, &json!({"data": [{"id": "small"}]}));
        upstream.script([models, says("An axolotl."), with_logprobs, prefilled.clone(), prefilled.clone()]);
        assert_mentions(&site.run(&["doctor", "--upstream", &upstream.url(), "--dialect", "ollama"]), &findings);
    }
}

#[test]
fn doctor_names_each_dependency_that_fails_and_checks_the_rest() {
    let (site, upstream) = (Site::with_documents(), Mock::answering(|_| says("An axolotl.")));
    let [(embedder, embedding), (reranker, rerank), (scorer, scoring)] = [embedder("plain", 0), reranker(), scorer()];
    site.configure(&format!(
        "{embedding}{rerank}{scoring}upstreams.main.url = '{}'\nprofiles.m = {{}}",
        upstream.url()
    ));
    let parts =
        [("embedding model", embedder), ("reranker", reranker), ("scorer", scorer), ("upstream main", upstream)];
    assert!(!site.run(&["doctor"]).contains("FAIL"));
    for (failing, mock) in &parts {
        mock.fail_with(refusal(500, "down"));
        let report = site.spawn(&["doctor"]).ended_with(false).stdout();
        for (part, _) in &parts {
            assert_mentions(&report, &[&format!("{:<6}{part}:", if part == failing { "FAIL" } else { "ok" })]);
        }
        mock.recover();
    }
}

#[test]
fn calibrate_writes_the_threshold_that_doubts_the_asked_share_and_keeps_the_rest_of_the_file() {
    let (site, upstream) = (Site::with_documents(), Mock::scripted());
    site.configure(&format!("upstreams.main.url = '{}'\n\n# Staff only.\n[profiles.hr]\ntop_k = 2", upstream.url()));
    site.write("questions.txt", format!("{QUESTION}\n").repeat(5));
    let settings = || std::fs::read_to_string(site.path("ragsplice.toml")).unwrap();
    let (before, command) = (settings(), ["calibrate", "questions.txt", "--rate", "0.4"]);
    let answers = [0.9, 0.1, 0.5, 0.3, 0.7].map(|sure| Reply::stream().scored("Roughly forever.", sure).end());

    upstream.script(answers.clone());
    assert_mentions(&site.run(&[&command[..], &["--dry-run"]].concat()), &["threshold = 0.4 ", "2 of 5"]);
    assert_eq!(settings(), before);

    upstream.script(answers);
    site.run(&command);
    assert_eq!(settings(), format!("{before}\n[profiles.hr.confidence]\nthreshold = 0.4\n"));
}

#[test]
fn calibrate_refuses_an_upstream_without_logprobs() {
    let (site, upstream) = (Site::with_documents(), Mock::answering(|_| says("Roughly forever.")));
    site.write("questions.txt", format!("{QUESTION}\n").repeat(5));
    let complaint = site.fail(&["calibrate", "questions.txt", "--model", "m", "--upstream", &upstream.url()]);
    assert_mentions(&complaint, &["logprobs", "doctor"]);
}
