//! Keys, the guards of a proxy without one, profiles, and the routes that describe the proxy.

use std::fs::File;

use reqwest::Method;
use serde_json::json;

use crate::harness::{Mock, Proxy, Reply, Response, Rig, Site, assert_mentions, column, eventually, says};

const GUARDED: [(Method, &str); 3] =
    [(Method::POST, "/v1/chat/completions"), (Method::GET, "/v1/models"), (Method::GET, "/documents/default/leave.md")];

#[test]
fn with_a_key_every_route_but_the_health_routes_needs_it() {
    let rig = Rig::new("api_key = 'sesame'");
    for (method, path) in GUARDED {
        let request = || rig.proxy.request(method.clone(), path);
        for refused in [request(), request().bearer_auth("sesam"), request().header("authorization", "sesame")] {
            assert_mentions(&Response::to(refused).error(401), &["key"]);
        }
    }
    assert!(rig.upstream.requests().is_empty());
    assert_eq!(rig.proxy.get("/healthz").ok(), json!({"status": "ok"}));
    let document = rig.proxy.request(Method::GET, GUARDED[2].1).bearer_auth("sesame");
    assert_mentions(&Response::to(document).text, &["17 weeks"]);
}

#[test]
fn the_clients_key_goes_upstream_only_when_no_key_is_configured() {
    let cases = [
        ("", Some("Bearer client")),
        ("api_key = 'client'", None),
        ("upstreams.main.api_key = 'provider'", Some("Bearer provider")),
        ("api_key = 'client'\nupstreams.main.api_key = 'provider'", Some("Bearer provider")),
    ];
    for (settings, sent) in cases {
        let rig = Rig::new(settings);
        rig.upstream.script([says("Hello.")]);
        Response::to(rig.proxy.chat(json!({"stream": false})).bearer_auth("client")).ok();
        assert_eq!(rig.upstream.requests()[0].headers.get("authorization").map(String::as_str), sent, "{settings}");
    }
}

#[test]
fn without_a_key_a_foreign_host_or_origin_header_is_refused() {
    let rig = Rig::new("public_url = 'https://rag.example'");
    for (name, value) in [("Host", "other.example"), ("Origin", "https://other.example"), ("Origin", "null")] {
        for (method, path) in GUARDED {
            assert_mentions(&Response::to(rig.proxy.request(method, path).header(name, value)).error(403), &[name]);
        }
    }
    for (name, value) in [("Host", "localhost:1"), ("Host", "rag.example"), ("Origin", "http://[::1]:3000")] {
        let response = Response::to(rig.proxy.request(Method::GET, GUARDED[2].1).header(name, value));
        assert_eq!(response.status, 200, "{name}: {value}");
    }
}

#[test]
fn models_lists_the_profiles_and_the_upstreams_own_where_any_name_passes() {
    let listed = Reply::json(200, &json!({"data": [{"id": "small"}, {"id": "hr"}]}));
    for (settings, names) in [("profiles.hr = {}", &["hr"][..]), ("profiles = {hr = {}, '*' = {}}", &["hr", "small"])] {
        let rig = Rig::new(settings);
        rig.upstream.script([listed.clone()]);
        assert_eq!(column(&rig.proxy.get("/v1/models").ok()["data"], "id"), names);
        assert_eq!(column(&rig.proxy.get("/v1/models").ok()["data"], "id"), ["hr"], "when the upstream refuses");
        assert_eq!(rig.proxy.get("/v1/models/hr").ok()["id"], "hr");
    }
}

#[test]
fn a_profile_chooses_the_upstream_the_model_and_the_knowledge() {
    let (site, other) = (Site::with_documents(), Mock::answering(|_| says("Hello.")));
    site.write("private/leave.md", "Parental leave at Brindle Mill is longer for directors.");
    let settings = format!(
        "upstreams.other.url = '{}'\nknowledge.private.paths = ['private']\nprofiles.m.upstream = 'main'\n\
         profiles.board = {{upstream = 'other', model = 'large', knowledge = ['default', 'private']}}",
        other.url()
    );
    let rig = Rig::at(site, &settings);
    let searched = |fields| {
        let mut names = column(&rig.turn(fields, [says("Hello.")]).report["citations"], "knowledge");
        names.sort();
        names
    };
    // All three ask the same question, so a cache that ignored the knowledge bases would show.
    assert_eq!(searched(json!({"model": "board"})), ["default", "private"]);
    assert_eq!(searched(json!({"model": "board", "ragsplice": {"knowledge": ["private"]}})), ["private"]);
    assert_eq!(searched(json!({})), ["default"]);
    assert!(other.received::<2>().iter().all(|request| request.body["model"] == "large"));

    let widened = rig.proxy.chat(json!({"ragsplice": {"knowledge": ["private"]}}));
    assert_mentions(&Response::to(widened).error(400), &["private"]);
    assert_mentions(&Response::to(rig.proxy.chat(json!({"model": "absent"}))).error(404), &["absent", "board, m"]);
}

#[test]
fn the_proxy_is_healthy_at_once_and_ready_when_its_documents_can_be_found() {
    let (site, upstream) = (Site::with_documents(), Mock::answering(|_| says("Hello.")));
    // As if another process were in the middle of an ingest.
    site.write("data/ingest.lock", "");
    let ingesting = File::open(site.path("data/ingest.lock")).unwrap();
    ingesting.lock().unwrap();
    let proxy = Proxy::of(site.spawn(&["serve", "--listen", "127.0.0.1:0", "--upstream", &upstream.url()]));
    assert_eq!([proxy.get("/healthz").status, proxy.get("/readyz").status], [200, 503]);
    ingesting.unlock().unwrap();
    eventually("the proxy is ready", || proxy.get("/readyz").status == 200);
    assert_eq!(proxy.ask(json!({})).documents(), ["leave.md"]);
}
