//! OpenTelemetry traces, and the turn's id.

use opentelemetry_proto::tonic::{
    collector::trace::v1::ExportTraceServiceRequest, common::v1::any_value::Value as Any, trace::v1::Span,
};
use prost::Message;
use serde_json::json;

use crate::harness::{
    FIRST_LEG, Mock, Reply, Response, Rig, SECOND_LEG, Site, assert_lacks, eventually, refusal, says,
};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn spans(collector: &Mock) -> Vec<Span> {
    let exports = collector.requests().into_iter().filter(|request| request.path == "/v1/traces");
    let resources =
        exports.flat_map(|request| ExportTraceServiceRequest::decode(&request.bytes[..]).unwrap().resource_spans);
    resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
}

fn attribute(span: &Span, key: &str) -> Option<Any> {
    span.attributes.iter().find(|attribute| attribute.key == key)?.value.clone()?.value
}

#[test]
fn a_spliced_turn_is_one_trace_with_a_span_for_each_leg_search_and_check() {
    let (collector, mut site) =
        (Mock::answering(|_| Reply::new(200, "application/x-protobuf")), Site::with_documents());
    site.env.extend([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", collector.address)),
        ("OTEL_BSP_SCHEDULE_DELAY", "50".into()),
    ]);
    let mut rig = Rig::at(site, "");
    rig.proxy.headers.push(("traceparent", PARENT.into()));
    let answer = rig.turn(json!({}), [says(FIRST_LEG), says(SECOND_LEG)]);
    let is_turn = |span: &Span| hex(&span.parent_span_id) == "b7ad6b7169203331";
    eventually("the turn's span has come", || spans(&collector).iter().any(is_turn));

    let (turns, parts): (Vec<_>, Vec<_>) = spans(&collector).into_iter().partition(is_turn);
    let [turn] = &turns[..] else { panic!("{turns:?}") };
    assert!(parts.iter().all(|span| hex(&span.trace_id) == TRACE && span.parent_span_id == turn.span_id));
    let named = |name: &str| parts.iter().filter(|span| span.name == name).collect::<Vec<_>>();
    assert_eq!(["chat m", "retrieval default", "check sentence"].map(|name| named(name).len()), [2, 2, 2]);
    let text = |text: &str| Some(Any::StringValue(text.into()));
    assert_eq!(attribute(turn, "ragsplice.turn_id"), text(answer.report["turn_id"].as_str().unwrap()));
    assert_eq!(attribute(turn, "gen_ai.usage.input_tokens"), answer.usage["prompt_tokens"].as_i64().map(Any::IntValue));
    assert_eq!(attribute(named("check sentence")[0], "gen_ai.evaluation.score.label"), text("supported"));
    for (leg, request) in named("chat m").into_iter().zip(rig.upstream.received::<2>()) {
        assert_eq!(request.headers["traceparent"], format!("00-{TRACE}-{}-01", hex(&leg.span_id)));
        assert_eq!(attribute(leg, "gen_ai.operation.name"), text("chat"));
    }
    assert_lacks(&format!("{turn:?}{parts:?}"), &["parental", "bicycle", "17 weeks"]);
}

#[test]
fn without_a_collector_the_callers_trace_is_passed_on_as_it_came() {
    let mut rig = Rig::new("");
    rig.turn(json!({}), [says("Yes.")]);
    assert!(!rig.upstream.requests()[0].headers.contains_key("traceparent"));
    rig.proxy.headers.extend([("traceparent", PARENT.into()), ("tracestate", "mill=1".into())]);
    rig.turn(json!({}), [says("Yes.")]);
    let headers = &rig.upstream.requests()[0].headers;
    assert_eq!([&headers["traceparent"], &headers["tracestate"]], [PARENT, "mill=1"]);
}

#[test]
fn every_answer_and_failure_has_the_turns_id_and_tokens_and_times_are_counted() {
    let mut rig = Rig::new("keys.app = {key = 'app', monitor = true}");
    rig.proxy.key = Some("app");
    rig.upstream.script([Reply::stream().text("Yes.").finish("stop").usage(30, 2).done(), refusal(400, "no")]);
    let response = Response::to(rig.proxy.chat(json!({"stream": false})));
    assert_eq!(response.headers["x-ragsplice-turn-id"], response.ok()["ragsplice"]["turn_id"].as_str().unwrap());
    assert!(Response::to(rig.proxy.chat(json!({}))).headers.contains_key("x-ragsplice-turn-id"));
    let series = [
        r#"key_tokens_total{key="app",kind="prompt"}"#,
        r#"first_token_seconds_count{profile="*"}"#,
        r#"turn_seconds_count{profile="*"}"#,
    ];
    assert_eq!(series.map(|series| rig.proxy.metric(series)), [30.0, 1.0, 1.0]);
}
