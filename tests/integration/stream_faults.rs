//! Odd but harmless upstream streams. Reading any stream also checks the output rules in `harness/stream.rs`.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::harness::{FIRST_LEG, Gate, Reply, Response, Rig, SECOND_LEG, SPLICED, says};

const TEXT: &str = "好 naïve 🦀 line\u{2028}end.";

#[test]
fn bytes_cut_anywhere_give_the_same_text() {
    let rig = Rig::new("");
    for size in [1, 2, 3, 7, 64, usize::MAX] {
        let legs = [says(&format!("{TEXT} {FIRST_LEG}")).cut(size), says(SECOND_LEG).cut(size)];
        assert_eq!(rig.turn(json!({}), legs).text, format!("{TEXT} {SPLICED}"), "reads of {size} bytes");
    }
}

#[test]
fn every_legal_framing_is_read_and_leaves_as_plain_data_frames() {
    let rig = Rig::new("");
    let body = String::from_utf8(says(TEXT).body()).unwrap();
    let framings = [
        ("CRLF", body.replace('\n', "\r\n")),
        ("CR", body.replace('\n', "\r")),
        ("no space", body.replace("data: ", "data:")),
        ("comment frames", body.replace("data: ", ": PROCESSING\n\ndata: ")),
        ("comments inside frames", body.replace("data: ", ": ping\ndata: ")),
        ("other fields", body.replace("data: ", "event: chunk\nid: 7\nretry: 10\ndata: ")),
        ("empty data", body.replace("data: ", "data:\n\ndata: ")),
        ("data on two lines", body.replace("{\"choices\"", "{\ndata: \"choices\"")),
        ("byte order mark", format!("\u{feff}{body}")),
        ("no last blank line", body.trim_end().into()),
        ("no [DONE]", body.replace("data: [DONE]\n\n", "")),
    ];
    for (framing, body) in framings {
        for size in [1, usize::MAX] {
            let answer = rig.turn(json!({}), [Reply::stream().raw(body.clone()).cut(size)]);
            assert_eq!((answer.text.as_str(), &answer.usage["total_tokens"]), (TEXT, &json!(15)), "{framing}");
        }
    }
}

#[test]
fn an_event_of_a_mebibyte_arrives_whole() {
    let text = "abc ".repeat(1 << 18) + "end.";
    let answer = Rig::new("").turn(json!({}), [Reply::stream().delta(json!({"content": text})).end()]);
    assert!(answer.text == text, "{} of {} bytes", answer.text.len(), text.len());
}

#[test]
fn odd_chunk_shapes_give_the_same_answer() {
    let rig = Rig::new("");
    let hello = || Reply::stream().text("Hello.");
    let filter = json!({"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []});
    let shapes = [
        ("a filter chunk first", Reply::stream().event(filter).text("Hello.").end()),
        ("null fields", hello().delta(json!({"content": null, "role": null, "refusal": null})).end()),
        ("empty deltas", hello().delta(json!({})).delta(json!({"content": ""})).end()),
        ("null choices", hello().chunk(json!({"choices": null})).event(json!({})).end()),
        ("a null delta on the finish", hello().choice(json!({"delta": null, "finish_reason": "stop"})).done()),
        ("no role", Reply::stream().delta(json!({"content": "Hello."})).end()),
        ("no id or index", Reply::stream().event(json!({"choices": [{"delta": {"content": "Hello."}}]})).end()),
        ("text parts", Reply::stream().delta(json!({"content": [{"type": "text", "text": "Hello."}]})).end()),
        ("an empty reason", Reply::stream().finish("").text("Hello.").end()),
        ("a vendor's reason", hello().finish("eos").done()),
        ("text after the finish", hello().finish("stop").text(" Late.").end()),
        ("no finish", hello().done()),
        ("a cut after the finish", hello().finish("stop").abort()),
        ("a whole completion", Reply::completion(&[json!({"role": "assistant", "content": "Hello."})])),
    ];
    for (shape, reply) in shapes {
        for stream in [true, false] {
            let answer = rig.turn(json!({"stream": stream}), [reply.clone()]);
            assert_eq!((answer.text.as_str(), answer.finish.as_str()), ("Hello.", "stop"), "{shape}");
            assert!(answer.usage["prompt_tokens"].as_u64().unwrap() > 0, "{shape}");
        }
    }
}

#[test]
fn half_a_surrogate_pair_is_replaced() {
    let reply = Reply::stream().raw("data: {\"choices\":[{\"delta\":{\"content\":\"a\\ud83db\"}}]}\n\n").end();
    assert_eq!(Rig::new("").turn(json!({}), [reply]).text, "a\u{fffd}b");
}

#[test]
fn fields_that_the_proxy_does_not_know_survive_at_every_level() {
    let rig = Rig::new("");
    let (items, links) = (json!([{"id": "r"}]), json!(["https://example.com"]));
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "[RETRIEVE: shed]"}]}]);
    let reply = Reply::stream()
        .delta(json!({"content": "", "reasoning_items": items}))
        .delta(json!({"content": parts}))
        .chunk(json!({"citations": links, "choices": [{"index": 0, "delta": {"content": "Hello."}}]}))
        .choice(json!({"delta": {}, "finish_reason": "stop", "stop_reason": 7}))
        .done();
    for (stream, message) in [(true, "delta"), (false, "message")] {
        let answer = rig.turn(json!({"stream": stream}), [reply.clone()]);
        let kept = [
            (format!("/choices/0/{message}/reasoning_items"), &items),
            (format!("/choices/0/{message}/content/0"), &parts[0]),
            ("/citations".into(), &links),
            ("/choices/0/stop_reason".into(), &json!(7)),
        ];
        for (pointer, value) in kept {
            assert_eq!(answer.all(&pointer).first(), Some(value), "{pointer} in {:?}", answer.chunks);
        }
    }
}

#[test]
fn filter_results_beside_held_text_survive() {
    let verdict = json!({"hate": {"filtered": false}});
    let reply = ["See", " [", "notes]."].into_iter().fold(Reply::stream(), |reply, text| {
        reply.choice(json!({"delta": {"content": text}, "content_filter_results": verdict}))
    });
    let answer = Rig::new("").turn(json!({}), [reply.end()]);
    assert_eq!(answer.text, "See [notes].");
    assert_eq!(answer.all("/choices/0/content_filter_results").first(), Some(&verdict));
}

#[test]
fn parallel_tool_calls_get_distinct_stable_indexes() {
    let rig = Rig::new("");
    for given in [json!([0, 0, 1, 1]), json!([0, 0, 0, 0]), Value::Null] {
        let pieces = [Some("a"), None, Some("b"), None].into_iter().enumerate().map(|(at, id)| match id {
            Some(id) => json!({"index": given[at], "id": id, "function": {"name": "note", "arguments": "{"}}),
            None => json!({"index": given[at], "function": {"arguments": "}"}}),
        });
        let reply = pieces.fold(Reply::stream(), |reply, piece| reply.delta(json!({"tool_calls": [piece]})));
        let answer = rig.turn(json!({}), [reply.finish("tool_calls").done()]);
        assert_eq!(answer.all("/choices/0/delta/tool_calls/0/index"), [0, 0, 1, 1], "given {given}");
    }
}

#[test]
fn a_finish_that_carries_declined_usage_keeps_the_finish() {
    let usage = json!({"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2});
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "length"}], "usage": usage});
    let declined = json!({"stream_options": {"include_usage": false}});
    let answer = Rig::new("").turn(declined, [Reply::stream().text("Hello").chunk(last).done()]);
    assert_eq!((answer.finish.as_str(), answer.usage), ("length", Value::Null));
}

#[test]
fn an_upstream_that_stalls_after_its_finish_does_not_hold_the_answer() {
    let never = Gate::default();
    let answer = Rig::new("").turn(json!({}), [Reply::stream().text("Hello.").finish("stop").wait(&never)]);
    assert_eq!((answer.text.as_str(), &answer.report["usage_estimated"]), ("Hello.", &json!(true)));
}

#[test]
fn compression_is_declined_and_understood_if_it_comes_anyway() {
    let rig = Rig::new("");
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&says(TEXT).body()).unwrap();
    let reply = Reply::stream().header("content-encoding", "gzip").raw(gzip.finish().unwrap()).cut(5);
    assert_eq!(rig.turn(json!({}), [reply]).text, TEXT);
    assert_eq!(rig.upstream.requests()[0].headers["accept-encoding"], "identity");
}

#[test]
fn a_repeated_finish_does_not_count_for_another_choice() {
    let twice = Reply::stream().text("One.").finish("stop").finish("stop").done();
    let rig = Rig::new("");
    rig.upstream.script([twice]);
    let answer = Response::to(rig.proxy.chat(json!({"n": 2}))).text;
    assert!(answer.contains("One.") && answer.ends_with("data: [DONE]\n\n"), "{answer}");
}
