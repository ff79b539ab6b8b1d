//! Requests that are wrong, and the caps in `[limits]`.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Gate, Reply, Response, Rig, assert_mentions, says};

#[test]
fn a_body_that_is_not_a_json_request_is_refused_with_the_cause() {
    let rig = Rig::new("");
    let bodies = [
        (Vec::new(), "not JSON"),
        (b"{\"model\": ".to_vec(), "not JSON"),
        (b"{\"model\": \"\xff\"}".to_vec(), "not JSON"),
        (vec![b'['; 100_000], "not JSON"),
        (b"[]".to_vec(), "object"),
        (b"{}".to_vec(), "`model`"),
        (b"{\"model\": \"m\"}".to_vec(), "`messages`"),
    ];
    for (body, cause) in bodies {
        let response = Response::to(rig.proxy.request(Method::POST, "/v1/chat/completions").body(body));
        assert_mentions(&response.error(400), &[cause]);
    }
    assert!(rig.upstream.requests().is_empty());
}

#[test]
fn a_wrong_value_is_refused_with_the_name_of_its_field() {
    let rig = Rig::new("");
    let mistakes = [
        (json!({"model": 7}), "model"),
        (json!({"messages": "hello"}), "messages"),
        (json!({"messages": []}), "messages"),
        (json!({"messages": [7]}), "messages[0].role"),
        (
            json!({"messages": [{"role": "user", "content": "a"}, {"role": "user", "content": 7}]}),
            "messages[1].content",
        ),
        (json!({"stream": "yes"}), "stream"),
        (json!({"stream_options": {"include_usage": 1}}), "stream_options.include_usage"),
        (json!({"n": 0}), "n"),
        (json!({"n": 1_000_000}), "n"),
        (json!({"max_tokens": "many"}), "max_tokens"),
        (json!({"temperature": "hot"}), "temperature"),
        (json!({"stop": [7]}), "stop[0]"),
        (json!({"stop": "x".repeat(5000)}), "stop"),
        (json!({"tools": {}}), "tools"),
        (json!({"ragsplice": true}), "ragsplice"),
        (json!({"ragsplice": {"upfront": "often"}}), "ragsplice.upfront"),
        (json!({"ragsplice": {"trigers": []}}), "ragsplice.trigers"),
        (json!({"ragsplice": {"triggers": ["upfront"]}}), "ragsplice.triggers"),
        (json!({"ragsplice": {"max_splices": -1}}), "ragsplice.max_splices"),
        (json!({"ragsplice": {"max_splices": 1000}}), "ragsplice.max_splices"),
        (json!({"ragsplice": {"knowledge": ["payroll"]}}), "ragsplice.knowledge"),
    ];
    for (fields, param) in mistakes {
        let response = Response::to(rig.proxy.chat(fields));
        response.error(400);
        assert_mentions(&response.text, &[&format!("\"param\":\"{param}\"")]);
    }
    assert!(rig.upstream.requests().is_empty());
}

#[test]
fn null_options_count_as_absent() {
    let fields =
        json!({"n": null, "stop": null, "max_tokens": null, "tools": null, "stream_options": null, "ragsplice": null});
    assert_eq!(Rig::new("").turn(fields, [says("Hello.")]).documents(), ["leave.md"]);
}

#[test]
fn a_wrong_route_or_method_gets_an_openai_error() {
    let rig = Rig::new("");
    assert_mentions(&rig.proxy.get("/chat/completions").error(404), &["/v1"]);
    assert_mentions(&rig.proxy.get("/v1/files/%FF").error(400), &["UTF-8"]);
    assert_mentions(&rig.proxy.get("/v1/chat/completions").error(405), &["GET"]);
}

#[test]
fn a_body_over_request_bytes_is_refused_and_the_proxy_goes_on() {
    let rig = Rig::new("limits.request_bytes = 2000");
    let refused = Response::to(rig.proxy.chat(json!({"padding": "x".repeat(4 << 20)})));
    assert_mentions(&refused.error(413), &["2000", "limits.request_bytes"]);
    assert_eq!(rig.turn(json!({"padding": "x".repeat(1800)}), [says("Hello.")]).text, "Hello.");
}

#[test]
fn an_upstream_over_event_bytes_or_answer_bytes_is_cut_off_with_the_limits_name() {
    let rig = Rig::new("limits.event_bytes = 1000\nlimits.answer_bytes = 2000");
    let begun = || Reply::stream().text("It lasts");
    let endless_line = begun().raw(format!("data: {}", "x".repeat(1100)));
    let endless_answer = (0..5).fold(begun(), |reply, _| reply.delta(json!({"content": " on".repeat(150)})));
    for (reply, limit) in [(endless_line, "limits.event_bytes"), (endless_answer, "limits.answer_bytes")] {
        let never = Gate::default();
        rig.upstream.script([reply.wait(&never)]);
        let (text, message) = rig.proxy.open(json!({})).failure();
        assert!(text.starts_with("It lasts") && text.len() <= 2000, "{text}");
        assert_mentions(&message, &[limit]);
        never.await_hang_up();
    }
}

#[test]
fn a_hold_is_released_at_its_cap_and_that_text_is_not_spliced() {
    let cases = [
        ("limits.tag_bytes = 32", "[RETRIEVE: the bicycle shed code and so on and on", "] Done."),
        ("limits.hold_ms = 50", "See [RETR", "IEVE: bicycle shed code] Done."),
        ("limits.hold_ms = 50", "Parental leave lasts 30", " weeks."),
        ("limits.hold_bytes = 20", "Parental leave lasts 30", " weeks."),
    ];
    for (limit, held, rest) in cases {
        let (rig, gate) = (Rig::new(limit), Gate::default());
        rig.upstream.script([Reply::stream().delta(json!({"content": held})).wait(&gate).text(rest).end()]);
        let triggers = if held.contains('[') { "tag" } else { "ungrounded" };
        let mut stream = rig.proxy.open(json!({"ragsplice": {"upfront": "never", "triggers": [triggers]}}));
        stream.await_text(held);
        gate.open();
        let answer = stream.finish();
        assert_eq!((answer.text, &answer.report["retrievals"]), (format!("{held}{rest}"), &json!([])), "{limit}");
    }
}
