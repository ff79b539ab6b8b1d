//! The proxy offers the model functions and answers their calls, and the client sees none of it.

use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, Reply, Request, Rig, SECOND_LEG, SPLICED, assert_lacks, assert_mentions, call, column, refusal, says,
    tools,
};

const TOOL: &str = "profiles.m.triggers = ['tool']\n";

fn search(id: &str, query: &str) -> Value {
    call(id, "search_documents", ("query", query))
}

fn searching(query: &str) -> Reply {
    Reply::stream().calling(&[search("s1", query)])
}

fn offered(leg: &Request) -> Vec<&str> {
    leg.body["tools"].as_array().into_iter().flatten().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

fn roles(leg: &Request) -> Vec<String> {
    column(&leg.body["messages"], "role")
}

#[test]
fn a_call_is_answered_and_leaves_no_trace_in_the_answer() {
    let rig = Rig::new(TOOL);
    for (stream, opening) in [(true, "Let me look that up.\n\n"), (false, "\n\n")] {
        let announced = Reply::stream().text(opening).calling(&[search("s1", "bicycle shed code")]);
        let answer = rig.turn(json!({"stream": stream}), [announced, says(SECOND_LEG)]);
        assert_eq!((answer.text.as_str(), answer.finish.as_str()), (SECOND_LEG, "stop"));
        assert_eq!(
            (answer.triggers(), &answer.usage["total_tokens"]),
            (vec!["upfront".into(), "tool".into()], &json!(30))
        );
        assert_eq!(answer.report["citations"][1]["used"], true);
        assert_lacks(&json!(answer.chunks).to_string(), &["tool_calls", "search_documents"]);

        let [first, second] = rig.upstream.received();
        assert_eq!(offered(&first), ["search_documents", "read_document"]);
        assert_lacks(&first.prompt(), &["RETRIEVE"]);
        assert_eq!((&second.messages()[0], &second.body["tools"]), (&first.messages()[0], &first.body["tools"]));
        assert_eq!(second.messages()[1]["tool_calls"], json!([search("s1", "bicycle shed code")]));
        assert_eq!(second.last_message()["tool_call_id"], "s1");
        assert_mentions(second.last_message()["content"].as_str().unwrap(), &["id=\"2\"", "5821"]);
    }
}

#[test]
fn text_before_a_call_is_continued_once_and_a_later_prefill_starts_after_the_call() {
    let rig = Rig::new("profiles.m.triggers = ['tool', 'tag']\nupstreams.main.dialect = 'vllm'");
    let before = "Here it is. Leave lasts 17 weeks [1].";
    let first = Reply::stream().text(before).calling(&[search("s1", "bicycle shed code")]);
    let second = says("Leave lasts 17 weeks [1]. The code is 5821 [2]. [RETRIEVE: canteen soup]");
    let answer = rig.turn(json!({}), [first, second, says(" The canteen serves lentil soup [3].")]);
    assert_eq!(answer.text, format!("{before} {SECOND_LEG} The canteen serves lentil soup [3]."));
    let [_, second, third] = rig.upstream.received();
    assert_eq!((&second.messages()[1]["content"], second.body.get("continue_final_message")), (&json!(before), None));
    assert_eq!(roles(&third), ["user", "assistant", "tool", "assistant"]);
    assert_eq!(third.last_message()["content"], SECOND_LEG);
}

#[test]
fn each_of_several_calls_gets_its_own_result_even_a_malformed_one() {
    let rig = Rig::new(TOOL);
    let broken = json!({"function": {"name": "search_documents", "arguments": "{\"query\": "}});
    let calls = [search("a", "bicycle shed code"), broken, search("c", "canteen soup"), search("d", "Canteen soup?")];
    let answer = rig.turn(json!({}), [Reply::stream().calling(&calls), says(SECOND_LEG)]);
    assert_eq!(answer.documents(), ["leave.md", "shed.md", "canteen.md"]);
    let [_, leg] = rig.upstream.received();
    let (sent, results) = (&leg.messages()[1]["tool_calls"], json!(leg.messages()[2..]));
    assert_eq!(
        (column(sent, "id"), &sent[1]["function"]["arguments"]),
        (column(&results, "tool_call_id"), &json!("{}"))
    );
    for (result, expected) in
        column(&results, "content").iter().zip(["5821", "not carried out", "lentil", "nothing new"])
    {
        assert_mentions(result, &[expected]);
    }
}

#[test]
fn a_document_is_read_whole_by_its_name() {
    let manual = "# Kiln manual\n\n## Loading\n\nLeave a gap of 3 cm.\n\n## Cooling\n\nWait nine hours.\n";
    let rig = Rig::holding(&[("kiln-manual.md", manual)], TOOL);
    let reading = Reply::stream().calling(&[call("r", "read_document", ("name", "kiln-manual.md"))]);
    assert_eq!(rig.turn(json!({}), [reading, says("Wait nine hours [2].")]).text, "Wait nine hours [2].");
    let [_, leg] = rig.upstream.received();
    assert_mentions(leg.last_message()["content"].as_str().unwrap(), &["3 cm", "nine hours", "the whole"]);
}

#[test]
fn of_mixed_calls_the_client_gets_its_own_with_the_signature_and_the_next_round_has_the_passages() {
    let rig = Rig::new(TOOL);
    let (mut hidden, own) = (search("s1", "bicycle shed code"), call("c1", "unlock", ("door", "shed")));
    hidden["extra_content"] = json!({"google": {"thought_signature": "SIG"}});
    let mut fields = crate::harness::chat_request(json!({"stream": false, "tools": tools("unlock")}));
    let answer = rig.turn(fields.clone(), [Reply::stream().calling(&[hidden.clone(), own])]);
    let calls = &answer.message()["tool_calls"];
    assert_eq!((column(calls, "id"), answer.finish.as_str()), (vec!["c1".into()], "tool_calls"));
    assert_eq!(calls[0]["extra_content"], hidden["extra_content"]);
    assert_eq!(offered(&rig.upstream.requests()[0]), ["unlock", "search_documents", "read_document"]);

    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "Unlocked."});
    fields["messages"].as_array_mut().unwrap().extend([answer.message().clone(), result]);
    assert_eq!(rig.turn(fields, [says(SECOND_LEG)]).text, SECOND_LEG);
}

#[test]
fn a_clients_function_of_the_same_name_stays_the_clients() {
    let rig = Rig::new(TOOL);
    let answer = rig.turn(json!({"stream": false, "tools": tools("search_documents")}), [searching("shed")]);
    assert_eq!(answer.message()["tool_calls"], json!([search("s1", "shed")]));
    assert_eq!(offered(&rig.upstream.requests()[0])[1], "ragsplice_search_documents");
}

#[test]
fn reasoning_and_signatures_go_back_with_the_call() {
    let rig = Rig::new(TOOL);
    let block = |field: &str, text: &str| json!([{"index": 0, "type": "reasoning.text", field: text}]);
    let mut signed = search("s1", "bicycle shed code");
    signed["extra_content"] = json!({"google": {"thought_signature": "SIG"}});
    let thinking = Reply::stream()
        .delta(json!({"reasoning_content": "I need", "reasoning_details": block("text", "I need")}))
        .delta(json!({"reasoning_content": " it.", "reasoning_details": block("signature", "S")}));
    rig.turn(json!({}), [thinking.calling(&[signed.clone()]), says(SECOND_LEG)]);
    let details = json!([{"index": 0, "type": "reasoning.text", "text": "I need", "signature": "S"}]);
    let expected = json!({
        "role": "assistant", "content": null, "tool_calls": [signed],
        "reasoning_content": "I need it.", "reasoning_details": details,
    });
    assert_eq!(rig.upstream.requests()[1].messages()[1], expected);
}

#[test]
fn the_last_leg_is_offered_no_function_and_a_call_in_it_is_dropped() {
    let rig = Rig::new(&format!("{TOOL}profiles.m.max_splices = 1"));
    let insisting = Reply::stream().text(SECOND_LEG).calling(&[search("s2", "canteen")]);
    let answer = rig.turn(json!({}), [searching("bicycle shed code"), insisting]);
    assert_eq!((answer.text.as_str(), answer.finish.as_str()), (SECOND_LEG, "stop"));
    let [_, last] = rig.upstream.received();
    assert_eq!((offered(&last).len(), roles(&last)), (0, vec!["user".into()]));
    assert_mentions(&last.prompt(), &["5821"]);
}

#[test]
fn the_tag_takes_over_where_tools_are_refused_or_forbidden() {
    let rig = Rig::new(TOOL);
    let forbidden =
        rig.turn(json!({"tools": tools("own"), "tool_choice": "none"}), [says(FIRST_LEG), says(SECOND_LEG)]);
    assert_eq!((forbidden.text.as_str(), offered(&rig.upstream.requests()[0])), (SPLICED, vec!["own"]));
    for refusal in [Some(refusal(400, "gemma does not support tools")), None] {
        let answer = rig.turn(json!({}), refusal.into_iter().chain([says(FIRST_LEG), says(SECOND_LEG)]));
        assert_eq!((answer.text.as_str(), answer.degraded()), (SPLICED, vec!["tools"]));
        let requests = rig.upstream.requests();
        assert!(offered(&requests[requests.len() - 2]).is_empty());
        assert_mentions(&requests[requests.len() - 2].prompt(), &["[RETRIEVE:"]);
    }
}

#[test]
fn a_call_written_as_text_is_followed_like_a_tag() {
    let rig = Rig::new(TOOL);
    let json = r#"{"name": "search_documents", "arguments": {"query": "bicycle shed code"}}"#;
    for written in
        [json, &format!("<tool_call>\n{json}\n</tool_call>"), r#"[search_documents query="bicycle shed code"]"#]
    {
        let answer = rig.turn(json!({}), [says(written), says(SECOND_LEG)]);
        assert_eq!(
            (answer.text.as_str(), &answer.report["retrievals"][1]["query"]),
            (SECOND_LEG, &json!("bicycle shed code"))
        );
    }
    for other in [r#"{"name": "search_docs", "n": [1]}"#, &format!("Like this: `{json}`"), "Use <name> or {name}."] {
        assert_eq!(rig.turn(json!({}), [says(other)]).text, other);
    }
}

#[test]
fn a_label_copied_from_the_prompt_becomes_a_marker() {
    let rig = Rig::new(TOOL);
    let answer = rig.turn(json!({}), [says(r#"Leave lasts 17 weeks [document id="1" title="Leave 2024"]."#)]);
    assert_eq!(
        (answer.text.as_str(), &answer.report["citations"][0]["used"]),
        ("Leave lasts 17 weeks [1].", &json!(true))
    );
    let other = r#"The log has [document id="40"] in it."#;
    assert_eq!(rig.turn(json!({}), [says(other)]).text, other);
}
