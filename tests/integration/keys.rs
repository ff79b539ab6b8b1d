//! Nothing crosses a key's scope, each right guards its routes, and secrets stay out of the log.

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    dify::{cited, marked, retrieval},
    harness::{
        FIRST_LEG, Mock, Proxy, Reply, Response, Rig, SECOND_LEG, Site, assert_mentions, column, conversation,
        eventually, refusal, says,
    },
};

const KEYS: &str = "api_key = 'owner'\nrecord_turns = true\nknowledge.private.paths = ['private']
    profiles.m.knowledge = ['default', 'private']
    profiles.board.knowledge = ['default', 'private']
    keys.board = {key = 'board', knowledge = ['private'], write = true}
    keys.reader.key = 'reader'
    [keys.staff]
    key = 'staff'\nprofiles = ['m']\nknowledge = ['default']\nwrite = true\nmonitor = true\ninspect = true";

fn site() -> Site {
    let site = Site::with_documents();
    site.write("private/directors.md", "# Directors\n\nParental leave at Brindle Mill is 40 weeks for directors.");
    site
}

fn rig_for(key: &'static str) -> Rig {
    let mut rig = Rig::at(site(), KEYS);
    rig.proxy.key = Some(key);
    rig
}

fn upload(proxy: &Proxy) -> String {
    proxy.upload("bonus.md", "It is 9000.").ok()["id"].as_str().unwrap().into()
}

fn delete(proxy: &Proxy, path: &str) -> Response {
    Response::to(proxy.request(Method::DELETE, path))
}

#[test]
fn a_knowledge_base_out_of_scope_looks_absent_on_every_route() {
    let mut rig = rig_for("staff");
    let statuses = |proxy: &Proxy| {
        let store = "/v1/vector_stores/private";
        let read = ["/documents/private/directors.md", "/documents/%70rivate/directors.md", store];
        let listed = ["/ragsplice/knowledge/private", "/v1/vector_stores/private/files"];
        let posted = [
            proxy.post(&format!("{store}/search"), json!({"query": "leave"})),
            proxy.post(store, json!({"metadata": {"seen": true}})),
            proxy.post("/dify/retrieval", retrieval("default,private", "leave")),
        ];
        let got = read.into_iter().chain(listed).map(|path| proxy.get(path));
        got.chain(posted).map(|response| response.status).collect::<Vec<_>>()
    };
    assert_eq!(statuses(&rig.proxy), [404; 8]);
    assert_eq!(column(&rig.proxy.get("/v1/vector_stores").ok()["data"], "id"), ["default"]);
    delete(&rig.proxy, "/v1/vector_stores/private").error(404);
    rig.proxy.post("/v1/vector_stores", json!({"name": "private"})).error(403);
    rig.proxy.key = Some("owner");
    assert_eq!(statuses(&rig.proxy), [200; 8]);
}

#[test]
fn a_profile_out_of_scope_is_neither_listed_nor_served() {
    let rig = rig_for("staff");
    assert_eq!(column(&rig.proxy.get("/v1/models").ok()["data"], "id"), ["m"]);
    let refusals = [
        rig.proxy.get("/v1/models/board"),
        Response::to(rig.proxy.chat(json!({"model": "board"}))),
        rig.proxy.post("/v1/responses", json!({"model": "board", "input": "Hello"})),
        rig.proxy.post("/v1/embeddings", json!({"model": "board", "input": "Hello"})),
    ];
    refusals.iter().for_each(|refused| assert!(refused.error(404).ends_with("use one of: m"), "{}", refused.text));
    assert!(rig.upstream.requests().is_empty());
}

#[test]
fn a_search_stays_in_scope_though_a_wider_one_is_cached() {
    let mut rig = rig_for("owner");
    let scopes = [("owner", &["directors.md", "leave.md"][..]), ("staff", &["leave.md"]), ("board", &["directors.md"])];
    for (key, expected) in scopes {
        rig.proxy.key = Some(key);
        let mut documents = rig.turn(json!({}), [says("Noted.")]).documents();
        documents.sort();
        assert_eq!(documents, expected, "{key}");
    }
    rig.proxy.key = Some("staff");
    let tool = json!([{"type": "file_search", "vector_store_ids": ["private"]}]);
    rig.proxy.post("/v1/responses", json!({"model": "m", "input": "leave", "tools": tool})).error(400);
    Response::to(rig.proxy.chat(json!({"ragsplice": {"knowledge": ["private"]}}))).error(400);
}

#[test]
fn a_mention_is_followed_only_within_scope() {
    let site = site();
    site.write("docs/gate.md", "# Gate\n\nThe gate opens at dawn, says Vell Orrin, who met Ann Quill.");
    site.write("docs/orrin.md", "# Vell Orrin\n\nA porter.");
    site.write("private/quill.md", "# Ann Quill\n\nEarns 90000.");
    let mut rig = Rig::at(site, KEYS);
    rig.proxy.key = Some("staff");
    assert_eq!(rig.look_up("gate opens dawn").documents(), ["gate.md", "orrin.md"]);
}

#[test]
fn optional_knowledge_is_searched_only_on_request_and_within_scope() {
    for optional in ["private", "*"] {
        let settings = format!(
            "knowledge.private.paths = ['private']\nprofiles.m.optional_knowledge = ['{optional}']\napi_key = 'owner'
            keys.staff = {{key = 'staff', knowledge = ['default']}}
            keys.board = {{key = 'board', knowledge = ['default', 'private']}}"
        );
        let (mut rig, wider) = (Rig::at(site(), &settings), json!({"ragsplice": {"knowledge": ["private"]}}));
        for key in ["owner", "board"] {
            rig.proxy.key = Some(key);
            assert_eq!(rig.turn(json!({}), [says("Noted.")]).documents(), ["leave.md"]);
            assert_eq!(rig.turn(wider.clone(), [says("Noted.")]).documents(), ["directors.md"]);
            Response::to(rig.proxy.chat(json!({"ragsplice": {"knowledge": ["misspelt"]}}))).error(400);
        }
        rig.proxy.key = Some("staff");
        assert_mentions(&Response::to(rig.proxy.chat(wider)).error(400), &["private"]);
    }
}

#[test]
fn an_upload_is_its_keys_own_until_it_is_attached_where_another_may_read() {
    let mut rig = rig_for("board");
    let id = upload(&rig.proxy);
    let (file, attachment) = (format!("/v1/files/{id}"), json!({"file_id": id}));
    rig.proxy.post("/v1/vector_stores/private/files", attachment.clone()).ok();

    rig.proxy.key = Some("staff");
    assert_eq!(rig.proxy.get("/v1/files").ok()["data"], json!([]));
    let refusals = [
        rig.proxy.get(&file),
        rig.proxy.get(&format!("{file}/content")),
        rig.proxy.get(&format!("/v1/vector_stores/default/files/{id}/content")),
        delete(&rig.proxy, &file),
        rig.proxy.post("/v1/vector_stores/default/files", attachment.clone()),
        rig.proxy.post("/v1/vector_stores/default/file_batches", json!({"file_ids": [id]})),
        rig.proxy.post("/v1/vector_stores", json!({"name": "default", "file_ids": [id]})),
    ];
    refusals.iter().for_each(|refused| assert_mentions(&refused.error(404), &[&id]));

    rig.proxy.key = Some("owner");
    rig.proxy.post("/v1/vector_stores/default/files", attachment).ok();
    rig.proxy.key = Some("staff");
    assert_eq!(rig.proxy.get(&format!("{file}/content")).text, "It is 9000.");
    assert_mentions(&delete(&rig.proxy, &file).error(403), &["detach"]);
}

#[test]
fn stored_citations_are_only_for_the_key_that_made_them() {
    let mut rig = rig_for("board");
    rig.turn(marked("ann", "run-1"), [says("It is 40 weeks [1].")]);
    for (key, titles) in [("staff", &[][..]), ("owner", &[]), ("board", &["Directors"])] {
        rig.proxy.key = Some(key);
        assert_eq!(column(&cited(&rig.proxy, "ann", "run-1"), "title"), titles, "{key}");
    }
}

#[test]
fn recorded_turns_and_hit_rates_show_only_what_lies_wholly_in_scope() {
    let mut rig = rig_for("owner");
    let narrow = |model| json!({"model": model, "ragsplice": {"knowledge": ["default"]}});
    let [wide, other_profile, within] = [json!({}), narrow("board"), narrow("m")]
        .map(|fields| rig.turn(fields, [says("Noted.")]).report["turn_id"].as_str().unwrap().to_owned());
    eventually("all are recorded", || column(&rig.proxy.get("/ragsplice/turns").ok()["data"], "id").len() == 3);
    assert_eq!(column(&rig.proxy.get("/ragsplice/status").ok()["hit_rates"], "profile").len(), 3);

    rig.proxy.key = Some("staff");
    assert_eq!(column(&rig.proxy.get("/ragsplice/turns").ok()["data"], "id"), [within]);
    for id in [wide, other_profile] {
        rig.proxy.get(&format!("/ragsplice/turns/{id}")).error(404);
    }
    let rates = &rig.proxy.get("/ragsplice/status").ok()["hit_rates"];
    assert_eq!([column(rates, "profile"), column(rates, "knowledge")], [["m"], ["default"]]);
    let scrape = rig.proxy.get("/metrics").text;
    let rates: Vec<_> = scrape.lines().filter(|line| line.starts_with("ragsplice_hit_rate{")).collect();
    assert!(matches!(rates[..], [only] if only.contains("\"m\"") && only.contains("default")), "{rates:?}");
}

#[test]
fn a_key_has_no_right_that_it_was_not_given() {
    let rig = rig_for("reader");
    let refusals = [
        (rig.proxy.post("/v1/files", json!({})), "keys.reader.write"),
        (rig.proxy.post("/v1/vector_stores", json!({"name": "new"})), "keys.reader.write"),
        (delete(&rig.proxy, "/v1/vector_stores/default"), "keys.reader.write"),
        (rig.proxy.get("/metrics"), "keys.reader.monitor"),
        (rig.proxy.get("/ragsplice/turns"), "keys.reader.inspect"),
        (rig.proxy.get("/ragsplice/turns/any"), "keys.reader.inspect"),
    ];
    refusals.iter().for_each(|(refused, setting)| assert_mentions(&refused.error(403), &[setting]));
    rig.proxy.post("/v1/vector_stores/default/search", json!({"query": "leave"})).ok();
    let status = rig.proxy.get("/ragsplice/status").ok();
    assert_eq!(status["rights"], json!({"write": false, "monitor": false, "inspect": false}));
    assert_eq!(json!([status["key"], status["dependencies"], status["hit_rates"]]), json!(["reader", null, null]));
}

#[test]
fn a_scoped_key_goes_to_no_upstream() {
    let mut rig = Rig::new("keys.app.key = 'app'\nprofiles.m = {fallback.model = 'spare', max_refinements = 1}");
    rig.proxy.get("/v1/models").error(401);
    rig.proxy.key = Some("app");
    let replies = [refusal(503, "down"), says("Hello."), says("Score: 5"), Reply::json(200, &json!({"data": []}))];
    rig.turn(json!({}), replies);
    rig.proxy.post("/v1/embeddings", json!({"model": "m", "input": "Hello"})).ok();
    assert!(rig.upstream.received::<4>().iter().all(|request| !request.headers.contains_key("authorization")));
}

#[test]
fn the_log_has_each_turns_id_and_neither_secrets_nor_prompts() {
    let (mut site, source) = (Site::with_documents(), Mock::answering(|_| refusal(500, "cannot find zebra")));
    site.env.extend([("RAGSPLICE_LOG", "ragsplice=debug".into()), ("RAGSPLICE_LOG_FORMAT", "json".into())]);
    let settings = format!(
        "keys.app.key = 'sesame-client'\nupstreams.main.api_key = 'sesame-provider'
        sources.wiki = {{kind = 'external', url = '{}?token=sesame-url', id = 'w', api_key = 'sesame-source'}}
        profiles.m.knowledge = ['default', 'wiki']",
        source.url()
    );
    let mut rig = Rig::at(site, &settings);
    rig.proxy.key = Some("sesame-wrong");
    rig.proxy.get("/v1/models").error(401);
    rig.proxy.key = Some("sesame-client");
    let question = conversation(&["Is parental leave at Brindle Mill for a zebra?"]);
    let answer = rig.turn(question.clone(), [says(FIRST_LEG), says(SECOND_LEG)]);
    rig.upstream.script([refusal(500, "cannot read zebra")]);
    assert_eq!(Response::to(rig.proxy.chat(question)).status, 500);

    let log = rig.proxy.process.stderr();
    for secret in ["sesame", "zebra", "bicycle", "17 weeks"] {
        assert!(!log.contains(secret), "{secret} is in:\n{log}");
    }
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |message: &str| lines.iter().find(|line| line["message"] == message).expect(message);
    let (answered, id) = (line("answered"), &answer.report["turn_id"]);
    assert_eq!(json!([answered["turn"], answered["key"], answered["legs"]]), json!([id, "app", 2]));
    assert_eq!(&line("going on without it")["span"]["turn"], id);
    assert!(line("the turn failed upstream")["turn"].is_string());
}
