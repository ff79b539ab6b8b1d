//! What the proxy does not own reaches the other side unharmed.

use serde_json::{Value, json};

use crate::{
    harness::{FIRST_LEG, QUESTION, Reply, Rig, SECOND_LEG, SPLICED, assert_mentions, chat_request, says},
    triggers::relying_on,
};

#[test]
fn unknown_request_fields_reach_every_leg_and_the_ragsplice_key_reaches_none() {
    let rig = Rig::new("");
    let fields = json!({
        "seed": 9_007_199_254_740_993_u64, "temperature": 0.7, "vendor": {"nested": [1, null]},
        "messages": [{"role": "user", "content": QUESTION, "name": "visitor"}], "ragsplice": {"max_splices": 2},
    });
    rig.turn(fields.clone(), [says(FIRST_LEG), says(SECOND_LEG)]);
    for leg in rig.upstream.received::<2>() {
        ["seed", "temperature", "vendor"].iter().for_each(|name| assert_eq!(leg.body[name], fields[name]));
        assert_eq!(leg.messages()[0]["name"], "visitor");
        assert_eq!((leg.path.as_str(), leg.body.get("ragsplice")), ("/v1/chat/completions", None));
    }
}

#[test]
fn a_disabled_turn_and_difys_credential_check_go_upstream_as_they_came() {
    let rig = Rig::new("");
    let ping = json!({"stream": false, "max_tokens": 5, "messages": [{"role": "user", "content": "ping"}]});
    for fields in [json!({"stream": false, "ragsplice": {"enabled": false}}), ping] {
        let reply = Reply::completion(&[json!({"role": "assistant", "content": FIRST_LEG})]);
        assert_eq!(rig.turn(fields.clone(), [reply]).text, FIRST_LEG);
        let mut sent = chat_request(fields);
        sent.as_object_mut().unwrap().remove("ragsplice");
        assert_eq!(rig.upstream.requests()[0].body, sent);
    }
}

#[test]
fn image_parts_stay_in_place_and_the_text_part_is_searched() {
    let rig = Rig::new("");
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}});
    let parts = [image, json!({"type": "text", "text": QUESTION})];
    rig.turn(json!({"messages": [{"role": "user", "content": parts}]}), [says(FIRST_LEG), says(SECOND_LEG)]);
    for leg in rig.upstream.received::<2>() {
        let sent = leg.messages()[0]["content"].as_array().unwrap();
        assert_eq!(sent[..2], parts);
        assert_mentions(sent[2]["text"].as_str().unwrap(), &["17 weeks"]);
    }
}

#[test]
fn a_tool_call_arrives_whole_and_never_triggers() {
    let rig = Rig::new("");
    let tools = json!([{"type": "function", "function": {"name": "note", "parameters": {"type": "object"}}}]);
    let call =
        |arguments: &str| json!({"id": "a", "type": "function", "function": {"name": "note", "arguments": arguments}});
    let mut opening = call("{\"text\": \"[RETRIEVE: ");
    opening["index"] = 0.into();
    let pieces = [json!([opening]), json!([{"index": 0, "function": {"arguments": "shed code]\"}"}}])];
    let reply = pieces.iter().fold(Reply::stream(), |reply, piece| reply.delta(json!({"tool_calls": piece})));
    let reply = reply.finish("tool_calls").done();

    let streamed = rig.turn(json!({"tools": tools}), [reply.clone()]);
    assert_eq!(streamed.all("/choices/0/delta/tool_calls"), pieces);
    let blocking = rig.turn(json!({"tools": tools, "stream": false}), [reply]);
    assert_eq!(blocking.all("/choices/0/message/tool_calls"), [json!([call("{\"text\": \"[RETRIEVE: shed code]\"}")])]);
    assert_eq!([streamed.finish, blocking.finish], ["tool_calls"; 2]);
    assert_eq!(rig.upstream.requests()[0].body["tools"], tools);
}

#[test]
fn a_tool_call_releases_held_text_and_ends_all_doubt() {
    let call = json!([{"index": 0, "id": "a", "function": {"name": "note", "arguments": "{}"}}]);
    let reply = Reply::stream().scored("Parental leave lasts 30", 0.1).delta(json!({"tool_calls": call}));
    let answer = Rig::new("").turn(relying_on("confidence"), [reply.finish("tool_calls").done()]);
    assert_eq!((answer.text.as_str(), answer.finish.as_str()), ("Parental leave lasts 30", "tool_calls"));
    assert_eq!(answer.all("/choices/0/delta/tool_calls"), [call]);
}

#[test]
fn a_history_of_tool_calls_goes_upstream_unchanged() {
    let rig = Rig::new("");
    let call = json!({"id": "a", "type": "function", "function": {"name": "clock", "arguments": "{}"}});
    let exchange = [
        json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": "a", "content": "noon [1]"}),
    ];
    let messages = json!([{"role": "user", "content": QUESTION}, exchange[0], exchange[1]]);
    rig.turn(json!({"messages": messages}), [says("Noon.")]);
    assert_eq!(rig.upstream.requests()[0].messages()[1..], exchange);
}

#[test]
fn reasoning_passes_without_triggering_and_is_hidden_once_the_answer_has_begun() {
    let rig = Rig::new("");
    let thought = "Maybe [RETRIEVE: canteen soup]?";
    let thinking =
        |text: &str| Reply::stream().delta(json!({"reasoning_content": thought})).delta(json!({})).text(text).end();
    let answer = rig.turn(json!({}), [thinking(FIRST_LEG), thinking(SECOND_LEG)]);
    assert_eq!(answer.all("/choices/0/delta/reasoning_content"), [thought]);
    assert_eq!(answer.text, SPLICED);

    let inline = |text: &str| format!("<think>{thought}</think>{text}");
    let answer = rig.turn(json!({}), [says(&inline(FIRST_LEG)), says(&inline(SECOND_LEG))]);
    assert_eq!(answer.text, inline(SPLICED));
    assert_eq!(answer.documents(), ["leave.md", "shed.md"]);
}

#[test]
fn logprobs_reach_only_a_client_that_asked_and_none_is_lost_in_a_hold() {
    let rig = Rig::new("");
    let text = "Leave lasts 17 weeks. It is paid.";
    let reply = Reply::stream().scored(text, 0.99).end();
    for stream in [true, false] {
        let unasked = rig.turn(json!({"stream": stream}), [reply.clone()]);
        assert_eq!(rig.upstream.requests()[0].body["logprobs"], true);
        assert!(unasked.all("/choices/0/logprobs").iter().all(Value::is_null), "{:?}", unasked.chunks);

        let lists =
            rig.turn(json!({"stream": stream, "logprobs": true}), [reply.clone()]).all("/choices/0/logprobs/content");
        let entries = || lists.iter().flat_map(|list| list.as_array().unwrap());
        assert_eq!(entries().map(|entry| entry["token"].as_str().unwrap()).collect::<String>(), text);
        assert!(entries().all(|entry| entry["top_logprobs"] == json!([])), "alternatives that were not asked for");
    }
}

#[test]
fn two_streamed_choices_each_get_their_own_role_text_and_finish() {
    let piece =
        |reply: Reply, (index, text): (u64, &str)| reply.choice(json!({"index": index, "delta": {"content": text}}));
    let reply = [(0, "Yes"), (1, "No"), (1, "pe."), (0, ".")].into_iter().fold(Reply::stream(), piece);
    let reply = reply.choice(json!({"index": 1, "delta": {}, "finish_reason": "length"})).end();
    let answer = Rig::new("").turn(json!({"n": 2}), [reply]);
    let second: Vec<_> = answer.all("/choices/0").into_iter().filter(|choice| choice["index"] == 1).collect();
    assert_eq!((answer.text.as_str(), answer.finish.as_str()), ("Yes.", "stop"));
    assert_eq!(second.iter().filter_map(|choice| choice["delta"]["content"].as_str()).collect::<String>(), "Nope.");
    assert_eq!(second.last().unwrap()["finish_reason"], "length");
}

#[test]
fn the_upstreams_annotations_share_one_delta_with_ours() {
    let theirs = json!({"type": "url_citation", "url_citation": {"url": "https://example.com"}});
    let reply = Reply::stream().delta(json!({"content": "It is", "annotations": [theirs]})).text(" 17 weeks [1].");
    let annotations = Rig::new("").turn(json!({}), [reply.end()]).annotations;
    assert_eq!(annotations[0], theirs);
    assert_eq!(annotations[1]["url_citation"]["title"], "Parental leave");
}

#[test]
fn rate_limit_headers_pass_and_cookies_do_not() {
    let rig = Rig::new("");
    rig.upstream.script([says("Hello.").header("x-ratelimit-remaining-tokens", "42").header("set-cookie", "a=b")]);
    let stream = rig.proxy.open(json!({}));
    assert_eq!(stream.response.headers()["x-ratelimit-remaining-tokens"], "42");
    assert!(!stream.response.headers().contains_key("set-cookie"));
}
