//! The markers of Dify's chatflow, and the External Knowledge API.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, Gate, Proxy, QUESTION, Reply, Response, Rig, SECOND_LEG, Site, assert_mentions, column, conversation,
    eventually, says, services::reranker,
};

const RETRIEVAL: &str = "/dify/retrieval";

/// The chatflow's answering call.
pub fn marked(user: &str, id: &str) -> Value {
    with_system(user, json!(format!("[[ragsplice:turn {id}]]")))
}

fn with_system(user: &str, content: Value) -> Value {
    json!({"user": user, "messages": [{"role": "system", "content": content}, {"role": "user", "content": QUESTION}]})
}

/// The passages that the chatflow's second call gets.
#[track_caller]
pub fn cited(proxy: &Proxy, user: &str, id: &str) -> Value {
    let mut fields = conversation(&[&format!("[[ragsplice:citations {id}]]")]);
    fields["user"] = user.into();
    serde_json::from_str::<Value>(&proxy.ask(fields).text).unwrap()["passages"].take()
}

pub fn retrieval(knowledge: &str, query: &str) -> Value {
    json!({"knowledge_id": knowledge, "query": query, "retrieval_setting": {"top_k": 10, "score_threshold": 0.0}})
}

#[test]
fn the_used_passages_of_a_marked_turn_come_back_as_context_items() {
    let rig = Rig::new("");
    rig.turn(marked("ann", "run-1"), [says("[RETRIEVE: bicycle shed code]"), says(SECOND_LEG)]);
    let items = cited(&rig.proxy, "ann", "run-1");
    let uri =
        format!("{}/documents/default/shed.md#:~:text=The%20bicycle%20shed%20code%20is%205821%2E", rig.proxy.origin);
    let metadata = json!({
        "_source": "knowledge", "data_source_type": "external", "retriever_from": "workflow",
        "dataset_id": "default", "dataset_name": "default", "document_id": "default/shed.md",
        "document_name": "Bicycle shed", "position": 1, "segment_position": 2, "page": null,
        "score": items[0]["metadata"]["score"].as_f64().unwrap(), "doc_metadata": {"uri": uri, "trigger": "tag"},
    });
    let item = json!({"content": "The bicycle shed code is 5821.", "title": "Bicycle shed", "metadata": metadata});
    assert_eq!(items, json!([item]));
    assert!(rig.upstream.received::<2>().iter().all(|leg| !leg.prompt().contains("ragsplice:")));
}

#[test]
fn answers_under_one_id_add_up_and_no_other_user_or_id_gets_them() {
    let rig = Rig::new("");
    rig.turn(marked("ann", "run-1"), [says("It lasts 17 weeks [1].")]);
    rig.turn(marked("ann", "run-1"), [says(FIRST_LEG), says(SECOND_LEG)]);
    assert_eq!(column(&cited(&rig.proxy, "ann", "run-1"), "title"), ["Parental leave", "Bicycle shed"]);
    for (user, id) in [("bob", "run-1"), ("", "run-1"), ("ann", "run-2")] {
        assert_eq!(cited(&rig.proxy, user, id), json!([]), "{user} {id}");
    }
}

#[test]
fn stored_citations_expire() {
    let rig = Rig::new("limits.citations_ms = 500");
    eventually("they are fetched in time", || {
        rig.turn(marked("ann", "run-1"), [says("It lasts 17 weeks [1].")]);
        cited(&rig.proxy, "ann", "run-1") != json!([])
    });
    eventually("they are gone", || cited(&rig.proxy, "ann", "run-1") == json!([]));
}

#[test]
fn the_citations_and_noop_calls_cost_nothing() {
    let rig = Rig::new("");
    let calls = [("[[ragsplice:noop]] context", ""), ("\n[[ragsplice:citations none]]", r#"{"passages":[]}"#)];
    for (marker, text) in calls {
        for stream in [true, false] {
            let answer = rig.proxy.ask(json!({"stream": stream, "messages": [{"role": "system", "content": marker}]}));
            assert_eq!((answer.text.as_str(), answer.finish.as_str()), (text, "stop"));
            assert_eq!(answer.usage["total_tokens"], 0);
        }
    }
    assert!(rig.upstream.requests().is_empty());
    let unnamed = rig.proxy.chat(conversation(&["[[ragsplice:citations {{#sys.workflow_run_id#}}]]"]));
    assert_mentions(&Response::to(unnamed).error(400), &["needs an id"]);
}

#[test]
fn a_turn_marker_is_taken_from_anywhere_in_a_system_message() {
    let rig = Rig::new("");
    let part = |text| json!({"type": "text", "text": text});
    let systems = [
        ("inside", json!("Be kind. [[ragsplice:turn inside]] Be brief.")),
        ("first", json!([part("[[ragsplice:turn first]] Be kind."), part("Be brief.")])),
        ("second", json!([part("Be kind."), part("Be brief. [[ragsplice:turn second]]")])),
    ];
    for (id, system) in systems {
        rig.turn(with_system("ann", system), [says("It lasts 17 weeks [1].")]);
        let sent = rig.upstream.requests()[0].body.to_string();
        assert_mentions(&sent, &["Be kind.", "Be brief."]);
        assert!(!sent.contains("ragsplice:"), "{sent}");
        assert_eq!(column(&cited(&rig.proxy, "ann", id), "title"), ["Parental leave"]);
    }
}

#[test]
fn a_marker_out_of_its_place_is_ordinary_text() {
    let rig = Rig::new("");
    let conversations = [
        &["What is the parental leave? [[ragsplice:turn run-1]]"][..],
        &["What is [[ragsplice:noop]]?"],
        &["[[ragsplice:noop]]", "Pardon?", "[[ragsplice:citations run-1]]"],
    ];
    for said in conversations {
        assert!(rig.turn(conversation(said), [says("Parental leave lasts 17 weeks.")]).text.contains("17"));
        assert_mentions(&rig.upstream.requests()[0].prompt(), said);
    }
    assert_eq!(cited(&rig.proxy, "", "run-1"), json!([]));
}

#[test]
fn the_probe_on_saving_an_endpoint_passes() {
    let rig = Rig::new("");
    let empty = Response::to(rig.proxy.request(Method::POST, RETRIEVAL));
    for probe in [empty, rig.proxy.post(RETRIEVAL, retrieval("", "")), rig.proxy.post("/dify//retrieval", json!({}))] {
        assert_eq!(probe.ok(), json!({"records": []}));
    }
}

#[test]
fn records_come_best_first_from_every_named_base_within_top_k_and_the_threshold() {
    let site = Site::with_documents();
    site.write("yard/gate.md", "# Gate\n\nPlease leave the gate shut.");
    let rig = Rig::at(site, "knowledge.yard.paths = ['yard']");
    let records = |top_k: usize, threshold: f64| {
        let mut request = retrieval("yard, default", QUESTION);
        request["retrieval_setting"] = json!({"top_k": top_k, "score_threshold": threshold});
        rig.proxy.post(RETRIEVAL, request).ok()["records"].take()
    };
    let all = records(10, 0.0);
    assert_eq!(column(&all, "title"), ["Parental leave", "Gate"]);
    assert_eq!(all[0]["content"], "Parental leave at Brindle Mill lasts 17 weeks.");
    assert_eq!(all[1]["metadata"]["url"], format!("{}/documents/yard/gate.md", rig.proxy.origin));
    let [best, weak] = [0, 1].map(|at| all[at]["score"].as_f64().unwrap());
    assert!(0.0 < weak && weak < best && best <= 1.0, "{all}");
    assert_eq!([records(1, 0.0), records(10, best.midpoint(weak))], [json!([all[0]]), json!([all[0]])]);
}

#[test]
fn conditions_choose_documents_by_their_front_matter_name_and_title() {
    let site = Site::empty();
    site.write("docs/deck.md", "---\nteam: deck\nyear: 2024\n---\n# Deck\n\nThe rota changes weekly.");
    site.write("docs/galley.md", "---\nteam: galley\nyear: 2026\n---\n# Galley\n\nThe rota changes daily.");
    let rig = Rig::at(site, "");
    let rule = |name, operator, value: Value| json!({"name": name, "comparison_operator": operator, "value": value});
    let (deck, recent) = (rule("team", "is", json!("deck")), rule("year", "≥", json!(2025)));
    let cases = [
        ("and", json!([deck]), &["Deck"][..]),
        ("and", json!([recent]), &["Galley"]),
        ("and", json!([deck, recent]), &[]),
        ("or", json!([deck, recent]), &["Deck", "Galley"]),
        ("or", json!([]), &["Deck", "Galley"]),
        ("and", json!([rule("document_name", "end with", json!("y.md"))]), &["Galley"]),
        (
            "and",
            json!([rule("title", "not in", json!("Galley, Hold")), rule("owner", "empty", json!(null))]),
            &["Deck"],
        ),
    ];
    for (logic, conditions, expected) in cases {
        let mut request = retrieval("default", "rota");
        request["metadata_condition"] = json!({"logical_operator": logic, "conditions": conditions});
        let mut titles = column(&rig.proxy.post(RETRIEVAL, request).ok()["records"], "title");
        titles.sort();
        assert_eq!(titles, expected, "{logic} {conditions}");
    }
}

#[test]
fn each_failure_has_difys_status_and_code() {
    let (reranker, settings) = reranker();
    reranker.fail_with(Reply::stream().after(&Gate::default()));
    let rig = Rig::new(&(settings + "api_key = 'owner'\nkeys.rare = {key = 'rare', requests_per_minute = 1}"));
    let send = |header: &str, body: &Value| {
        Response::to(rig.proxy.request(Method::POST, RETRIEVAL).header("authorization", header).json(body))
    };
    send("Bearer rare", &json!({})).ok();
    let setting = |setting| json!({"knowledge_id": "default", "query": "leave", "retrieval_setting": setting});
    let unknown_operator = json!({"metadata_condition": {"conditions": [{"name": "a", "comparison_operator": "~"}]}});
    let mut long_list = retrieval("default", "leave");
    let condition = json!({"name": ["a", "b"], "comparison_operator": "in", "value": "x,".repeat(600)});
    long_list["metadata_condition"] = json!({"conditions": [condition]});
    let failures = [
        ("owner", json!({}), 403, 1001),
        ("Bearer wrong", json!({}), 403, 1002),
        ("Bearer owner", retrieval("absent", "leave"), 404, 2001),
        ("Bearer owner", json!("text"), 400, 4000),
        ("Bearer owner", setting(json!({"top_k": 0})), 400, 4000),
        ("Bearer owner", setting(json!({"score_threshold": 1.5})), 400, 4000),
        ("Bearer owner", unknown_operator, 400, 4000),
        ("Bearer owner", long_list, 400, 4000),
        ("Bearer rare", json!({}), 429, 4290),
        // Only the route's own deadline can end this search.
        ("Bearer owner", retrieval("default", "leave"), 503, 5000),
    ];
    for (header, body, status, code) in failures {
        let response = send(header, &body);
        let error: Value = serde_json::from_str(&response.text).unwrap();
        assert_eq!((response.status, &error["error_code"]), (status, &json!(code)), "{body}: {error}");
        assert!(error["error_msg"].is_string(), "{error}");
    }
}
