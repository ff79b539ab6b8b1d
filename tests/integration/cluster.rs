//! Equal instances on one PostgreSQL database.

use std::{
    collections::BTreeSet,
    sync::{
        Mutex, RwLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::{
        Gate, Mock, Proxy, Reply, Rig, Site, assert_mentions, block_on, column, conversation, eventually,
        postgres::Server,
        says,
        services::{PARAPHRASE, embedder},
        within,
    },
    replicas::stand_in::StandIn,
};

/// How soon a write shows on every instance.
const LAG: Duration = Duration::from_secs(5);
const FILES: &str = "/v1/vector_stores/default/files";

/// An instance that watches no folder.
fn instance(settings: &str) -> Rig {
    Rig::at(Site::empty(), &format!("{settings}knowledge.default.paths = []\n"))
}

fn url_in(settings: &str) -> &str {
    settings.split('\'').nth(1).unwrap()
}

fn texts(embedder: &Mock) -> Vec<String> {
    let inputs = embedder.requests().into_iter().flat_map(|request| request.body["input"].as_array().unwrap().clone());
    inputs.map(|text| text.as_str().unwrap().into()).filter(|text: &String| text.contains("Rule")).collect()
}

fn rules(count: usize) -> String {
    (0..count).map(|n| format!("# Part {n}\n\nRule {n} of parental leave.\n\n")).collect()
}

#[test]
fn any_instance_takes_any_write_and_every_other_follows() {
    let server = Server::start();
    let settings = server.settings() + "api_key = 'owner'\nkeys.app.key = 'app'\n";
    let mut rigs = [(); 2].map(|()| instance(&settings));
    rigs.iter_mut().for_each(|rig| rig.proxy.key = Some("owner"));
    let [one, other] = &mut rigs;
    let file = one.proxy.attach("ferry.md", "The ferry departs from pier 9.");
    other.proxy.key = Some("app");
    within(LAG, "the other finds it", || other.proxy.find("ferry") == ["ferry.md"]);
    let link = other.look_up("ferry").report["citations"][0]["uri"].as_str().unwrap().replace(&other.proxy.origin, "");
    one.proxy.key = None;
    assert_mentions(&one.proxy.get(&link).text, &["pier 9"]);

    one.proxy.key = Some("owner");
    one.proxy.post(&file, json!({"attributes": {"ragsplice_readers": "ann"}})).ok();
    assert!(other.proxy.find("ferry").is_empty(), "new readers count at once, everywhere");
    other.site.run(&["remove", "ferry.md"]);
    within(LAG, "it is gone", || one.proxy.find("ferry").is_empty());
    assert!(!one.site.path("data/record.sqlite").exists());
}

#[test]
fn one_instance_watches_a_folder_and_another_takes_it_over() {
    let (server, site) = (Server::start(), Site::with_documents());
    let settings = format!("{}knowledge.default.paths = ['{}']\n", server.settings(), site.path("docs").display());
    let [first, second] = [(); 2].map(|()| Rig::at(Site::empty(), &settings));
    assert_eq!(second.proxy.find("canteen"), ["canteen.md"]);
    site.write("docs/ferry.md", "The ferry departs from pier 9.");
    eventually("both find it", || [&first, &second].iter().all(|rig| rig.proxy.find("ferry") == ["ferry.md"]));
    assert!(!second.proxy.process.stderr().contains("documents changed"));
    drop(first);
    std::fs::remove_file(site.path("docs/canteen.md")).unwrap();
    eventually("the second removes it", || second.proxy.find("canteen").is_empty());
}

#[test]
fn embedding_is_divided_and_a_dead_instances_batches_are_taken_over() {
    let (server, qdrant, gate) = (Server::start(), StandIn::start(), Gate::default());
    let shared = format!("{}qdrant.url = '{}'\n", server.settings(), qdrant.url());
    let (embedder, embedding) = embedder("plain", 0);
    let first = instance(&format!("{shared}{embedding}"));
    first.proxy.settled(&first.proxy.attach("leave.md", "Parental leave lasts 17 weeks."));
    eventually("the model is loaded", || first.proxy.find(PARAPHRASE) == ["leave.md"]);
    embedder.script(std::iter::repeat_n(Reply::json(200, &json!({})).after(&gate), 4));
    first.proxy.attach("rules.md", rules(1000));
    eventually("four batches are under way at once", || embedder.requests().len() == 4);

    embedder.script([]);
    let second = instance(&format!("{shared}{embedding}"));
    eventually("the second works ahead", || texts(&embedder).len() > 700);
    assert!(texts(&embedder).len() < 1000);
    drop(first);
    eventually("all have their vectors", || second.proxy.get("/ragsplice/status").ok()["passages_to_embed"] == 0);
    let embedded = texts(&embedder);
    assert_eq!([embedded.len(), BTreeSet::from_iter(&embedded).len()], [1000; 2]);
}

#[test]
fn without_the_database_answers_are_plain_writes_are_refused_and_no_permission_is_assumed() {
    let mut server = Server::start();
    let mut rig = Rig::new(&(server.settings() + "knowledge.other.paths = []\n"));
    assert_eq!(rig.turn(json!({}), [says("Noted.")]).documents(), ["leave.md"]);
    server.stop();
    eventually("it is noticed", || rig.proxy.get("/readyz").text.contains("database_down"));
    assert_eq!(
        ["/readyz", "/readyz?allow=database_down", "/metrics"].map(|path| rig.proxy.get(path).status),
        [503, 200, 200]
    );
    assert_ne!(rig.proxy.health("database"), "up");
    let answer = rig.turn(json!({"ragsplice": {"knowledge": ["default", "other"]}}), [says("I do not know.")]);
    assert_eq!((answer.documents().len(), answer.degraded()), (0, vec!["retrieval"]));
    for refused in [rig.proxy.upload("a.md", "text"), rig.proxy.get("/documents/default/leave.md")] {
        assert!(refused.error(503).contains("database") && refused.headers.contains_key("retry-after"));
    }

    let waiting = rig.site.spawn(&["serve", "--listen", "127.0.0.1:0", "--data-dir", "second"]);
    eventually("a new instance waits", || waiting.stderr().contains("waiting"));
    server.restart(&[]);
    eventually("the first is back", || rig.proxy.get("/readyz").status == 200);
    assert_eq!(rig.proxy.find("canteen"), ["canteen.md"]);
    rig.proxy = Proxy::of(waiting);
    eventually("so is the new one", || rig.proxy.find("canteen") == ["canteen.md"]);
}

#[test]
fn after_a_failover_that_lost_writes_no_id_keeps_its_old_meaning() {
    let mut server = Server::start();
    let mut rig = instance(&(server.settings() + "api_key = 'owner'\nkeys.app.key = 'app'\n"));
    let mut restart_after = |rig: &Rig, command: &str| {
        server.stop();
        server.run("sh", &["-c", command]);
        server.restart(&[]);
        eventually("it is back", || rig.proxy.get("/v1/files").status == 200);
    };
    rig.proxy.key = Some("owner");
    restart_after(&rig, "cp -a data standby");
    let add = |rig: &mut Rig, text: &str| {
        rig.proxy.key = Some("owner");
        rig.proxy.settled(&rig.proxy.attach("note.md", text));
        rig.proxy.key = Some("app");
    };
    add(&mut rig, "The ferry departs from pier 9.");
    within(LAG, "it is found", || rig.proxy.find("ferry") == ["note.md"]);
    restart_after(&rig, "rm -r data && mv standby data");
    add(&mut rig, "---\nragsplice_readers: ann\n---\nThe safe opens with 7741.");
    assert!(rig.proxy.find("ferry safe").is_empty());
    rig.proxy.key = Some("owner");
    within(LAG, "the index is rebuilt", || rig.proxy.find("safe") == ["note.md"] && rig.proxy.find("ferry").is_empty());
}

#[test]
fn an_instance_that_cannot_follow_the_log_is_not_ready() {
    let server = Server::start();
    let settings = server.settings();
    let [stuck, other] = [(); 2].map(|()| instance(&format!("{settings}database.max_lag_ms = 2000\n")));
    let index = std::fs::File::open(stuck.site.path("data/keyword-4.lock")).unwrap();
    index.lock().unwrap();
    other.proxy.attach("ferry.md", "The ferry departs from pier 9.");
    eventually("it lags", || stuck.proxy.get("/readyz").text.contains("lagging"));
    assert!(stuck.proxy.metric("lag_seconds") >= 2.0);
    drop(index);
    eventually("it has caught up", || {
        stuck.proxy.get("/readyz").status == 200 && stuck.proxy.find("ferry") == ["ferry.md"]
    });
}

#[test]
fn one_command_moves_a_store_without_embedding_it_again() {
    let (server, (embedder, embedding)) = (Server::start(), embedder("plain", 0));
    let mut rig = Rig::holding(&[("rules.md", &rules(40))], &embedding);
    let file = rig.proxy.attach("ferry.md", "Rule 1: the ferry departs from pier 9.");
    eventually("all is embedded", || texts(&embedder).len() == 41 && rig.proxy.settled(&file)["status"] == "completed");
    eventually("and stored", || rig.proxy.get("/ragsplice/status").ok()["passages_to_embed"] == 0);
    let url = server.new_database();
    assert_mentions(&rig.site.run(&["migrate", "--database-url", &url]), &["copied 6 documents"]);
    assert_mentions(&rig.site.fail(&["migrate", "--database-url", &url]), &["holds documents already"]);

    rig.proxy.process.child.kill().unwrap();
    rig.proxy = rig.site.serve(&["--database-url", &url]);
    eventually("the vectors are found", || rig.proxy.find(PARAPHRASE).contains(&"leave.md".into()));
    assert_eq!(texts(&embedder).len(), 41);
    let id = rig.proxy.get(&file).ok()["id"].as_str().unwrap().to_owned();
    assert_mentions(&rig.proxy.get(&format!("/v1/files/{id}/content")).text, &["pier 9"]);
    rig.site.run(&["backup", "copy.sqlite", "--database-url", &url]);
    assert_mentions(&rig.site.run(&["restore", "copy.sqlite", "--data-dir", "back"]), &["restored 6 documents"]);
}

#[test]
fn tls_is_used_where_it_is_offered_and_verified_where_that_is_asked_for() {
    let (mut server, site) = (Server::start(), Site::empty());
    let url = server.new_database();
    let fail = |options: &str| site.fail(&["list", "--database-url", &format!("{url}?{options}")]);
    assert_mentions(&fail("sslmode=require"), &["TLS"]);
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    server.write("server.crt", &own.cert.pem());
    server.write("server.key", &own.signing_key.serialize_pem());
    server.write("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust");
    server.restart(&["ssl=on"]);
    site.write("own.pem", own.cert.pem());
    site.write("other.pem", other.cert.pem());
    for options in ["", "sslmode=require", "sslmode=verify-full&sslrootcert=own.pem"] {
        site.run(&["list", "--database-url", &format!("{url}?{options}")]);
    }
    for options in ["sslmode=verify-full", "sslmode=verify-full&sslrootcert=other.pem"] {
        assert_mentions(&fail(options), &["certificate"]);
    }
    assert_mentions(&fail("sslmode=disable"), &["no encryption"]);
    assert!(!site.fail(&["list", "--database-url", "postgres://u:hunter2@127.0.0.1:x/db"]).contains("hunter2"));
}

/// Uploads a note and attaches it. False unless the instance has acknowledged both.
fn try_to_add(proxy: &Proxy, note: usize) -> bool {
    let part = "--cut\r\ncontent-disposition: form-data; name=";
    let form = format!(
        "{part}\"purpose\"\r\n\r\nassistants\r\n{part}\"file\"; filename=\"{note}.md\"\r\n\r\nThe zq{note}x crane is blue.\r\n--cut--\r\n"
    );
    let upload = proxy.request(Method::POST, "/v1/files").header("content-type", "multipart/form-data; boundary=cut");
    let add = async {
        let file: Value = upload.body(form).send().await?.error_for_status()?.json().await?;
        proxy.request(Method::POST, FILES).json(&json!({"file_id": file["id"]})).send().await?.error_for_status()
    };
    block_on(add).is_ok()
}

/// `None` if the instance was killed under the request.
fn try_to_ask(proxy: &Proxy, note: usize) -> Option<String> {
    let request = proxy.chat(conversation(&[&format!("What colour is the zq{note}x crane?")]));
    block_on(async { request.send().await?.text().await }).ok()
}

#[test]
fn nothing_that_was_acknowledged_is_lost_while_each_instance_and_the_database_are_killed() {
    let (mut server, upstream) = (Server::start(), Mock::answering(|_| says("The crane is blue [1].")));
    let database = server.settings();
    let sites = [(); 3].map(|()| Site::empty());
    let settings = format!("{database}upstreams.main.url = '{}'\nknowledge.default.paths = []", upstream.url());
    sites.iter().for_each(|site| site.configure(&settings));
    let proxies = thread::scope(|scope| {
        sites.each_ref().map(|site| scope.spawn(|| site.serve(&[]))).map(|it| RwLock::new(it.join().unwrap()))
    });
    let (acknowledged, streams, is_over) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()), AtomicBool::new(false));
    let cites = |proxy: &RwLock<Proxy>, note: usize| {
        let answer = try_to_ask(&proxy.read().unwrap(), note).unwrap_or_default();
        answer.split_once("url_citation").is_some_and(|(_, links)| links.contains(&format!("/default/{note}.md")))
    };
    let assert_latest_are_cited = |survivors: &[&RwLock<Proxy>]| {
        let latest: Vec<_> = acknowledged.lock().unwrap().iter().rev().take(3).copied().collect();
        within(LAG, "every survivor cites them", || {
            survivors.iter().all(|proxy| latest.iter().all(|&note| cites(proxy, note)))
        });
    };
    let await_more = || {
        let before = acknowledged.lock().unwrap().len();
        eventually("more are acknowledged", || acknowledged.lock().unwrap().len() >= before + 4);
    };
    let load = || {
        for note in (0..).take_while(|_| !is_over.load(SeqCst)) {
            let proxy = proxies[note % 3].read().unwrap();
            let is_added = try_to_add(&proxy, note);
            acknowledged.lock().unwrap().extend(is_added.then_some(note));
            streams.lock().unwrap().extend(try_to_ask(&proxy, note));
            drop(proxy);
            thread::sleep(Duration::from_millis(60));
        }
    };
    thread::scope(|scope| {
        let _stop_the_load = Stop(&is_over);
        scope.spawn(load);
        for (victim, site) in sites.iter().enumerate() {
            await_more();
            proxies[victim].read().unwrap().process.signal("KILL");
            await_more();
            assert_latest_are_cited(&[&proxies[(victim + 1) % 3], &proxies[(victim + 2) % 3]]);
            let restarted = site.serve(&[]);
            *proxies[victim].write().unwrap() = restarted;
            server.restart(&[]);
            assert_latest_are_cited(&proxies.each_ref());
        }
    });

    let acknowledged = acknowledged.into_inner().unwrap();
    for proxy in &proxies {
        eventually("every note is cited", || acknowledged.iter().all(|&note| cites(proxy, note)));
    }
    let names = column(&sites[0].json(&["list", "--knowledge", "default"]), "document");
    assert!(names.iter().all(|name| !name.contains('(')), "a note is stored twice: {names:?}");
    assert_eq!(server.sql(url_in(&database), "SELECT count(*) FROM ragsplice.passages"), names.len().to_string());
    for stream in streams.into_inner().unwrap() {
        assert!(
            stream.ends_with("data: [DONE]\n\n")
                || stream.trim_end().lines().last().unwrap().starts_with("data: {\"error\""),
            "{stream}"
        );
    }
}

/// Sets a flag when it is dropped, so that a failed assertion ends the threads too.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}
