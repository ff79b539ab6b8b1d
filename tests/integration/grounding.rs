//! The check of each sentence, as a client sees it.

use serde_json::{Value, json};

use crate::harness::{Gate, Mock, QUESTION, Reply, Rig, Site, assert_lacks, assert_mentions, column, refusal, says};

const WRONG: &str = "Parental leave lasts 30 weeks [1].";
const RIGHT: &str = "Parental leave lasts 17 weeks [1].";
/// The rules cannot tell whether this says the same as the passage.
const REWORDED: &str = "Maternity leave at Brindle Mill lasts 17 weeks [1].";

fn mode(name: &str) -> Value {
    json!({"ragsplice": {"grounding": name}})
}

/// A text-embeddings-inference classifier that is sure of one label.
fn classifier(label: &'static str) -> (Mock, String) {
    let scores =
        ["entailment", "neutral", "contradiction"].map(|it| json!({"label": it, "score": u8::from(it == label)}));
    let mock = Mock::answering(move |_| Reply::json(200, &json!([scores])));
    let settings =
        format!("verifier.model = 'nli'\nverifier.url = '{}/predict'\nverifier.budget_ms = 600000\n", mock.url());
    (mock, settings)
}

#[test]
fn by_default_a_wrong_figure_is_mended_unseen_and_reported() {
    let rig = Rig::new("");
    for stream in [true, false] {
        let answer = rig.turn(json!({"stream": stream}), [says(WRONG), says(RIGHT)]);
        assert_lacks(&json!(answer.chunks).to_string(), &["30 weeks"]);
        let quote = "Parental leave at Brindle Mill lasts 17 weeks.";
        let sentence = json!({"start": 0, "end": 34, "claim": true, "verdict": "supported", "citation": 1, "quote": quote, "repaired": true});
        assert_eq!((answer.text.as_str(), &answer.report["sentences"]), (RIGHT, &json!([sentence])));
        assert_eq!([&answer.report["outcome"], &answer.report["legs"]], [&json!("grounded"), &json!(2)]);
    }
    assert_eq!(rig.proxy.metric("sentences_total{verdict=\"supported\"}"), 2.0);
    assert_eq!(rig.proxy.metric("withheld_total"), 2.0);
}

#[test]
fn each_mode_has_its_own_end_for_a_model_that_stays_wrong() {
    let rig = Rig::new("profiles.m.not_found = 'Please ask HR.'");
    let uncited = "Parental leave lasts 30 weeks.";
    let cases = [
        ("off", WRONG, 1, true),
        ("cite", uncited, 1, false),
        ("repair", uncited, 2, false),
        ("strict", "Please ask HR.", 2, false),
    ];
    for (name, text, legs, is_used) in cases {
        let answer = rig.turn(mode(name), [says(WRONG), says(WRONG)]);
        assert_eq!((answer.text.as_str(), rig.upstream.requests().len()), (text, legs), "{name}");
        assert_eq!(
            (&answer.report["citations"][0]["used"], answer.annotations.is_array()),
            (&json!(is_used), is_used),
            "{name}"
        );
    }
    assert_mentions(
        &rig.proxy.post("/v1/chat/completions", crate::harness::chat_request(mode("lax"))).error(400),
        &["strict"],
    );
}

#[test]
fn named_triggers_make_cite_the_default_and_its_words_are_not_held() {
    let (rig, gate) = (Rig::new("profiles.m.triggers = ['tag']"), Gate::default());
    rig.upstream.script([Reply::stream().text("Parental leave lasts 30").wait(&gate).text(" weeks [1].").end()]);
    let mut stream = rig.proxy.open(json!({}));
    stream.await_text("lasts 30");
    gate.open();
    assert_eq!(column(&stream.finish().report["sentences"], "verdict"), ["contradicted"]);
}

#[test]
fn the_responses_api_reports_the_same() {
    let rig = Rig::new("");
    rig.upstream.script([says(WRONG), says(RIGHT)]);
    let response = rig.proxy.post("/v1/responses", json!({"model": "m", "input": QUESTION})).ok();
    assert_eq!(
        [&response["ragsplice"]["outcome"], &response["ragsplice"]["sentences"][0]["verdict"]],
        ["grounded", "supported"]
    );
    assert_lacks(&response.to_string(), &["30 weeks"]);
}

#[test]
fn every_choice_of_a_request_is_checked() {
    let rig = Rig::new("");
    let choices = [RIGHT, WRONG].map(|text| json!({"role": "assistant", "content": text}));
    let answer = rig.turn(json!({"n": 2, "stream": false}), [Reply::completion(&choices)]);
    assert_eq!(answer.all("/choices/1/message/content"), ["Parental leave lasts 30 weeks."]);
    assert_eq!(answer.text, RIGHT);
}

#[test]
fn what_a_tool_returned_is_a_source() {
    let call = json!({"id": "a", "type": "function", "function": {"name": "balance", "arguments": "{}"}});
    let messages = json!([
        {"role": "user", "content": "How much parental leave have I left?"},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Parental leave left: 9 weeks"},
    ]);
    let answer =
        Rig::new("").turn(json!({"messages": messages}), [says("You have 9 weeks of parental leave left [1].")]);
    assert_eq!(answer.text, "You have 9 weeks of parental leave left.");
    assert_eq!(
        [&answer.report["sentences"][0]["verdict"], &answer.report["sentences"][0]["citation"]],
        [&json!("supported"), &json!(null)]
    );
}

#[test]
fn a_remote_classifier_decides_what_the_rules_cannot() {
    for (label, text) in [("entailment", REWORDED), ("contradiction", RIGHT)] {
        let (verifier, settings) = classifier(label);
        let copy = says("Parental leave at Brindle Mill lasts 17 weeks [1].");
        let answer = Rig::new(&settings).turn(json!({}), [says(REWORDED), copy]);
        assert_eq!((answer.text == REWORDED, answer.degraded()), (text == REWORDED, vec![]), "{label}");
        let [asked] = verifier.received();
        assert_eq!(asked.body["inputs"][0][1], "Maternity leave at Brindle Mill lasts 17 weeks.");
    }
}

#[test]
fn a_chat_model_can_be_the_verifier() {
    let chat_model = Mock::answering(|_| says("Unknown."));
    let rig = Rig::new(&format!(
        "verifier.model = 'checker'\nverifier.url = '{}'\nverifier.budget_ms = 600000",
        chat_model.url()
    ));
    let answer = rig.turn(json!({}), [says(REWORDED)]);
    assert_eq!(column(&answer.report["sentences"], "verdict"), ["unsupported"]);
    assert_eq!(chat_model.requests()[0].body["model"], "checker");
}

#[test]
fn a_verifier_that_fails_or_hangs_leaves_the_rules_to_decide() {
    for (fault, budget) in [(refusal(500, "out of memory"), "600000"), (Reply::stream().after(&Gate::default()), "50")]
    {
        let (verifier, settings) = classifier("entailment");
        verifier.fail_with(fault);
        let answer = Rig::new(&settings.replace("600000", budget)).turn(json!({}), [says(WRONG), says(RIGHT)]);
        assert_eq!((answer.text.as_str(), answer.degraded()), (RIGHT, vec!["verifier"]));
    }
}

#[test]
fn a_sentence_that_finds_the_queue_full_does_not_wait() {
    let ((verifier, settings), gate) = (classifier("entailment"), Gate::default());
    verifier.fail_with(refusal(500, "late").after(&gate));
    let rig = Rig::new(&(settings + "verifier.queue = 1"));
    rig.upstream.script([says(RIGHT), says(RIGHT)]);
    let waiting = rig.proxy.open(json!({}));
    gate.await_arrival();
    assert_eq!(rig.proxy.ask(json!({})).degraded(), ["verifier"]);
    gate.open();
    assert_eq!(waiting.finish().text, RIGHT);
}

#[test]
fn eval_grounding_scores_labelled_answers_and_names_a_bad_row() {
    let site = Site::empty();
    let row = |response: &str, spans| json!({"passages": ["The café seats 40 guests."], "response": response, "spans": spans});
    let rows = [
        row("The café seats 40 guests. It seats 60 guests.", json!([{"start": 35, "end": 37, "text": "60"}])),
        row("The café seats forty guests. Dogs get free biscuits.", json!([])),
    ];
    site.write("rows.jsonl", format!("\u{feff}{}\r\n\r\n{}", rows[0], rows[1]));
    let scores = site.json(&["eval", "grounding", "rows.jsonl"]);
    let found =
        ["response_f1", "sentence_recall", "false_flags", "false_rewrites"].map(|name| scores[name].as_f64().unwrap());
    assert_eq!(found, [2.0 / 3.0, 1.0, 1.0 / 3.0, 0.0]);

    site.write("rows.jsonl", format!("{}\n{}", rows[0], row("Short.", json!([{"start": 0, "end": 9}]))));
    assert_mentions(&site.fail(&["eval", "grounding", "rows.jsonl"]), &["rows.jsonl:2", "outside the response"]);
}

/// Of the pairs in a fixture, how many there are, how many false sentences reached the client cited, how many true
/// ones took one leg, and how many true ones were cited.
pub fn score_pairs(file: &str, site: Site, settings: &str) -> [usize; 4] {
    let file = format!("{}/tests/fixtures/grounding/{file}", env!("CARGO_MANIFEST_DIR"));
    let pairs: Vec<Value> = std::fs::read_to_string(file).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let mut documents: Vec<_> = pairs.iter().flat_map(|pair| pair["passages"].as_array().unwrap()).collect();
    documents.sort_by_key(|passage| passage.to_string());
    documents.dedup();
    for (index, passage) in documents.iter().enumerate() {
        let [title, text] = ["title", "text"].map(|field| passage[field].as_str().unwrap());
        site.write(&format!("docs/{index}.md"), format!("# {title}\n\n{text}\n"));
    }
    let rig = Rig::at(site, settings);
    let mut counts = [pairs.len(), 0, 0, 0];
    for pair in &pairs {
        let [(is_false_cited, _), (is_true_cited, legs)] = ["false", "true"].map(|which| {
            // The model cites the best passage, and says the same in every leg.
            let sentence = format!("{} [1]", pair[which].as_str().unwrap());
            let question = json!({"messages": [{"role": "user", "content": pair["question"]}]});
            let answer = rig.turn(question, std::iter::repeat_with(|| says(&sentence)).take(5));
            assert_eq!(answer.degraded(), [""; 0]);
            (answer.annotations.is_array(), rig.upstream.requests().len())
        });
        for (count, holds) in counts[1..].iter_mut().zip([is_false_cited, legs == 1, is_true_cited]) {
            *count += usize::from(holds);
        }
    }
    println!("pairs, false and cited, true in one leg, true and cited: {counts:?}");
    counts
}

#[test]
fn by_the_rules_alone_few_false_sentences_are_cited_and_few_true_ones_rewritten() {
    let [pairs, false_cited, true_in_one_leg, true_cited] = score_pairs("pairs-held-out.jsonl", Site::empty(), "");
    assert!(false_cited * 100 <= pairs * 20 && true_in_one_leg * 100 >= pairs * 95 && true_cited * 100 >= pairs * 75);
}

#[test]
fn progress_gives_each_passage_verdict_and_marker_as_it_goes_out() {
    let rig = Rig::new("");
    let legs = [says("Olé? Parental leave lasts 30 weeks [1]."), says("Parental leave lasts 17 weeks [1]. Enjoy!")];
    let answer = rig.turn(json!({"ragsplice": {"progress": true, "grounding": "repair"}}), legs);
    let told = |field: &str| -> Vec<_> {
        let lists = answer.all(&format!("/ragsplice/progress/{field}"));
        lists.iter().flat_map(|list| list.as_array().unwrap().clone()).collect()
    };
    for field in ["sentences", "markers"] {
        assert_eq!(json!(told(field)), answer.report[field]);
    }
    assert_eq!(Vec::from_iter(told("sentences").iter().map(|it| it["claim"] == true)), [false, true, false]);
    assert_eq!(told("markers").len(), 1);
    assert_eq!(told("sources")[0]["text"], answer.report["citations"][0]["text"]);
}
