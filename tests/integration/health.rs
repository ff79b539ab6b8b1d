//! What the proxy says of its dependencies is true, also when nobody calls them.

use serde_json::json;

use crate::harness::{Gate, Reply, Response, Rig, eventually, refusal, says, services::rig_with_embedder};

const MAIN: &str = "upstream main";

#[test]
fn an_upstream_that_refuses_our_key_is_failing_and_one_that_refuses_a_clients_is_not() {
    for (settings, state) in [("upstreams.main.api_key = 'k'", "failing"), ("", "up")] {
        let rig = Rig::new(settings);
        rig.upstream.script([refusal(401, "who?")]);
        assert_eq!(Response::to(rig.proxy.chat(json!({}))).status, 401);
        assert_eq!(rig.proxy.health(MAIN), state);
    }
}

#[test]
fn an_upstream_that_breaks_off_every_answer_is_down_until_one_is_whole() {
    let rig = Rig::new("");
    for state in ["failing", "failing", "down"] {
        rig.upstream.script([Reply::stream().text("It is").abort()]);
        Response::to(rig.proxy.chat(json!({})));
        assert_eq!(rig.proxy.health(MAIN), state);
    }
    rig.turn(json!({}), [says("Yes.")]);
    assert_eq!(rig.proxy.health(MAIN), "up");
}

#[test]
fn an_idle_upstream_is_asked_for_its_models() {
    let rig = Rig::new("limits.probe_ms = 20");
    for (reply, state) in [(refusal(503, "loading"), "down"), (refusal(404, "no such route"), "up")] {
        rig.upstream.fail_with(reply);
        eventually(state, || rig.proxy.health(MAIN) == state);
    }
    assert!(rig.upstream.requests().iter().all(|request| request.path == "/v1/models"));
}

#[test]
fn an_embedder_that_hangs_shows_as_a_stalled_backlog() {
    let ((rig, embedder), gate) = (rig_with_embedder("limits.probe_ms = 100"), Gate::default());
    embedder.script([Reply::stream().after(&gate).abort()]);
    rig.site.write("docs/new.md", "Visitor parking is free.");
    gate.await_arrival();
    eventually("the stall shows", || rig.proxy.health("embedding backlog") != "up");
    gate.open();
    eventually("it has caught up", || rig.proxy.health("embedding backlog") == "up");
}
