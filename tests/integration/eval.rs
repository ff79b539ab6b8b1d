//! `eval` on a set so small that every score can be worked out on paper.

use serde_json::{Value, json};

use crate::harness::{Mock, Reply, Request, Site, assert_mentions, column, refusal, says};

/// The second question needs two documents, and its words find only one of them.
fn site_with_set() -> Site {
    let site = Site::empty();
    let lines = |records: &[Value]| records.iter().map(|record| format!("{record}\n")).collect::<Vec<_>>().concat();
    let corpus = [
        json!({"_id": "shed", "title": "Bicycle shed", "text": "The bicycle shed code is 5821."}),
        json!({"_id": "mill", "title": "Brindle Mill", "text": "The owner of Brindle Mill is Osprey Holdings."}),
        json!({"_id": "firm", "title": "Osprey Holdings", "text": "Osprey Holdings dates from 1907."}),
    ];
    let queries = [
        json!({"_id": "q1", "text": "What is the bicycle shed code?", "answers": ["5821"]}),
        json!({"_id": "q2", "text": "How old is the owner of Brindle Mill?", "answers": ["1907"]}),
    ];
    site.write("set/corpus.jsonl", lines(&corpus));
    site.write("set/queries.jsonl", lines(&queries));
    site.write("set/qrels/test.tsv", "query-id\tcorpus-id\tscore\nq1\tshed\t1\nq2\tmill\t1\nq2\tfirm\t1\n");
    site
}

/// Knows only what its prompt says, and searches by tag or by tool where it may.
fn reader(request: &Request) -> Reply {
    let prompt = request.prompt();
    let fact = ["5821", "1907"].into_iter().find(|fact| prompt.contains(fact));
    if request.body.get("tools").is_none() {
        let unknown = if prompt.contains("RETRIEVE") { "[RETRIEVE: Osprey Holdings]" } else { "Pass" };
        return says(fact.unwrap_or(unknown));
    }
    let search = json!({"name": "search_documents", "arguments": json!({"query": "Osprey Holdings"}).to_string()});
    let call = json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": search}]});
    Reply::completion(&[fact.map_or(call, |fact| json!({"role": "assistant", "content": fact}))])
}

fn site_with_reader() -> (Site, Mock) {
    let (site, upstream) = (site_with_set(), Mock::answering(reader));
    site.configure(&format!(
        "upstreams.main.url = '{}'\nsearch.follow_mentions = false\nprofiles.m = {{}}",
        upstream.url()
    ));
    (site, upstream)
}

#[test]
fn eval_retrieval_shows_what_each_stage_adds_and_measures_the_gate() {
    let site = site_with_set();
    site.write("unrelated.txt", "Which volcano erupted last?\n");
    let scores = site.json(&["eval", "retrieval", "set", "--unrelated", "unrelated.txt"]);
    assert_eq!(column(&scores["stages"], "stage"), ["keyword", "mentions"]);
    let [keyword, mentions] = [0, 1].map(|stage| {
        ["ndcg_at_10", "recall_at_5", "all_gold_at_6"]
            .map(|name| (scores["stages"][stage][name].as_f64().unwrap() * 1e3).round())
    });
    // The second question's nDCG is 1 / (1 + 1 / log2(3)).
    assert_eq!((keyword, mentions), ([807.0, 750.0, 500.0], [1000.0; 3]));
    assert_eq!(scores["gate"], json!({"related_kept": 1.0, "unrelated_refused": 1.0}));
    assert_mentions(&site.run(&["eval", "retrieval", "set"]), &["2 queries", "0.807"]);
}

#[test]
fn eval_answers_scores_each_mode_through_the_proxy() {
    let (site, _upstream) = site_with_reader();
    let scores = site.json(&["eval", "answers", "set", "--modes", "plain,one-shot,tag,tool"]);
    assert_eq!(scores["baseline"], "one-shot");
    let rows = scores["modes"].as_array().unwrap().iter();
    let rows: Vec<_> =
        rows.map(|row| json!([row["mode"], row["em"]["mean"], row["all_gold"]["mean"], row["legs"]])).collect();
    let expected = [
        json!(["plain", 0.0, 0.0, 1.0]),
        json!(["one-shot", 0.5, 0.5, 1.0]),
        json!(["tag", 1.0, 1.0, 1.5]),
        json!(["tool", 1.0, 1.0, 1.5]),
    ];
    assert_eq!(rows, expected);
}

/// Ordinary documents, with a follow-up, a question that the search misses, and one that nothing answers.
fn write_folder_set(site: &Site) {
    site.write("staff/documents/shed.md", "# Bicycle shed\n\nThe code is 5821.");
    site.write("staff/documents/firm.md", "# Osprey Holdings\n\nIt dates from 1907.");
    let history = [
        json!({"role": "user", "content": "Where is the bicycle shed?"}),
        json!({"role": "assistant", "content": "Outside."}),
    ];
    let questions = [
        json!({"_id": "a", "history": history, "text": "how do I get in?", "must": ["CODE  is 5821"], "answer_patterns": ["58\\d+"]}),
        json!({"_id": "b", "messages": [{"role": "user", "content": "firm age"}], "must": ["Founded"], "stale": ["1907"], "parts": [["1907"], {"answers": ["old"]}]}),
        json!({"_id": "c", "kind": "unanswerable", "text": "Which volcano erupted?"}),
    ];
    site.write("staff/questions.jsonl", questions.map(|question| format!("{question}\n")).concat());
}

#[test]
fn eval_evidence_reads_the_prompt_and_its_defaults_are_the_shipped_ones() {
    let site = site_with_set();
    site.configure("search.follow_mentions = false\nprofiles.m.top_k = 1");
    let scores = site.json(&["eval", "evidence", "set", "--modes", "plain-rag,defaults,profile"]);
    assert_eq!([0, 1, 2].map(|row| &scores["modes"][row]["all_gold"]), [0.5, 1.0, 0.5]);

    write_folder_set(&site);
    let row = &site.json(&["eval", "evidence", "staff"])["modes"][1];
    assert_eq!(
        json!([row["all_phrases"], row["stale"], row["missed"], row["any_gold"]]),
        json!([0.5, 1.0, ["b"], null])
    );
    assert_mentions(&site.run(&["eval", "evidence", "staff"]), &["3 questions", "50.0"]);
}

#[test]
fn eval_answers_scores_patterns_parts_and_unanswerable_questions() {
    let (site, upstream) = site_with_reader();
    write_folder_set(&site);
    upstream.script(["Use 5821.", "From 1907.", "The documents do not cover it."].map(says));
    let row = &site.json(&["eval", "answers", "staff", "--modes", "plain-rag"])["modes"][0];
    assert_eq!([&row["right"]["mean"], &row["parts"], &row["declined"]], [0.5, 0.5, 1.0]);
    assert_mentions(&upstream.requests()[0].prompt(), &["Outside."]);
}

#[test]
fn eval_answers_resumes_from_its_journal_unless_a_setting_changed() {
    let (site, upstream) = site_with_reader();
    let command = ["eval", "answers", "set", "--modes", "one-shot"];
    upstream.script([says("5821"), refusal(500, "down")]);
    assert_mentions(&site.fail(&command), &["down", "resume"]);
    for (more, asked) in [(&[][..], 1), (&[], 0), (&["--max-tokens", "9"], 2)] {
        upstream.script([]);
        assert_eq!(site.json(&[&command[..], more].concat())["modes"][0]["em"]["mean"], 0.5);
        assert_eq!(upstream.requests().len(), asked);
    }
}

#[test]
fn eval_answers_leaves_out_the_tool_mode_for_a_model_that_refuses_tools() {
    let (site, upstream) = site_with_reader();
    upstream.script([refusal(400, "this model does not support tools")]);
    assert_eq!(column(&site.json(&["eval", "answers", "set", "--modes", "tool,plain"])["modes"], "mode"), ["plain"]);
}

#[test]
fn eval_answers_scores_the_refined_answer_and_counts_every_call() {
    let (site, upstream) = site_with_reader();
    let verdict = "Score: 1\nProblem: The year is missing.\nSearch: Osprey Holdings";
    let verdicts =
        [verdict, "Score: 5"].map(|text| Reply::completion(&[json!({"role": "assistant", "content": text})]));
    let [fails, passes] = verdicts;
    upstream.script([says("Pass"), says("Pass"), fails, says("1907"), passes]);
    let scores = site.json(&["eval", "answers", "set", "--skip", "1", "--modes", "one-shot,refine"]);
    let [once, refined] = [0, 1].map(|row| &scores["modes"][row]);
    assert_eq!([&once["em"]["mean"], &refined["em"]["mean"], &refined["legs"]], [0.0, 1.0, 2.0]);
    assert!(refined["tokens"].as_f64() > once["tokens"].as_f64().map(|tokens| 2.0 * tokens), "{scores}");
}

#[test]
fn eval_conversations_asks_with_a_pronoun_in_place_of_each_title() {
    let site = site_with_set();
    site.write("set/queries.jsonl", "{\"_id\": \"q1\", \"text\": \"Where is the Bicycle Shed?\"}\n");
    site.write("set/qrels/test.tsv", "q1\tshed\t1\n");
    let rows = site.json(&["eval", "conversations", "set"]);
    assert_eq!(column(&rows, "conversation"), ["named two turns ago", "named by the model", "change of subject"]);
    let recalls = |way: &str| [0, 1, 2].map(|row| rows[row][way].as_f64().unwrap());
    assert_eq!(["spelt_out", "without_memory", "with_memory"].map(recalls), [[1.0; 3], [0.0, 0.0, 1.0], [1.0; 3]]);
}

#[test]
fn eval_routing_compares_the_chosen_parts_with_all_of_them() {
    let site = site_with_set();
    let outcome = site.json(&["eval", "routing", "set", "--parts", "3", "--limit", "1"]);
    assert_eq!(outcome, json!({"searching_all": 1.0, "routed": 1.0, "searched": 1.0}));
    assert_mentions(&site.fail(&["eval", "routing", "set"]), &["3 titles", "--parts 8"]);
}

#[test]
fn a_broken_set_is_named_with_its_file_and_line() {
    let broken = [
        ("queries.jsonl", "{\"_id\": \"q1\", \"text\": \"a\"}\noops", "queries.jsonl:2"),
        ("qrels/test.tsv", "q1\tshed\t1\nq2 mill 1", "test.tsv:2"),
    ];
    for (file, content, place) in broken {
        let site = site_with_set();
        site.write(&format!("set/{file}"), content);
        assert_mentions(&site.fail(&["eval", "retrieval", "set"]), &[place]);
    }
}
