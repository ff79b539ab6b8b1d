//! Models that reason, in fields of their own or between tags.

use serde_json::{Value, json};

use crate::harness::{FIRST_LEG, QUESTION, Reply, Rig, SECOND_LEG, SPLICED, call, conversation, says, tools};

const THOUGHT: &str = "It lasts 12 weeks? I could write [RETRIEVE: a query] but need not.\n</think>\n\n";

fn signed(text: &str, signature: &str) -> Value {
    json!({"index": 0, "type": "reasoning.text", "text": text, "signature": signature})
}

fn thinking(text: &str, signature: &str) -> Reply {
    Reply::stream().delta(json!({"reasoning_content": text, "reasoning_details": [signed(text, signature)]}))
}

#[test]
fn a_continuation_that_is_all_labelled_as_reasoning_is_asked_for_again_by_instruction() {
    let rig = Rig::new("upstreams.main.dialect = 'sglang'");
    let mislabelled = Reply::stream().delta(json!({"reasoning_content": SECOND_LEG})).end();
    let answer = rig.turn(json!({}), [says(FIRST_LEG), mislabelled, thinking("Go on.", "S").text(SECOND_LEG).end()]);
    assert_eq!((answer.text.as_str(), &answer.report["legs"]), (SPLICED, &json!(3)));
    assert_eq!(rig.upstream.received().map(|leg| leg.last_message()["role"].clone()), ["user", "assistant", "user"]);
}

#[test]
fn a_thought_that_the_template_opens_is_reasoning_in_every_leg() {
    let rig = Rig::new("upstreams.main.opens_thought = true");
    let legs = [FIRST_LEG, SECOND_LEG].map(|text| says(&format!("{THOUGHT}{text}")));
    let answer = rig.turn(json!({}), legs);
    assert_eq!(
        answer.text.split_whitespace().collect::<Vec<_>>(),
        format!("{THOUGHT}{SPLICED}").split_whitespace().collect::<Vec<_>>()
    );
    assert_eq!(rig.upstream.requests()[1].messages()[1]["content"], FIRST_LEG);

    let unthinking = rig.turn(json!({}), [says(&format!("{THOUGHT}{FIRST_LEG}")), says(SECOND_LEG)]);
    assert!(unthinking.text.ends_with(SPLICED), "{}", unthinking.text);
}

#[test]
fn without_the_setting_it_is_known_from_the_last_answer_or_from_what_has_arrived() {
    let rig = Rig::new("");
    let written = format!("{THOUGHT}Leave lasts 17 weeks [1].");
    assert_eq!(rig.turn(conversation(&["Hello", "Hm.\n</think>\n\nHello.", QUESTION]), [says(&written)]).text, written);
    let unthinking =
        rig.turn(conversation(&["Hello", "Hm.\n</think>\n\nHello.", QUESTION]), [says(FIRST_LEG), says(SECOND_LEG)]);
    assert_eq!(unthinking.text, SPLICED);
    let written = written.replace("It lasts 12 weeks? ", "");
    let at_once = Reply::completion(&[json!({"role": "assistant", "content": written})]);
    assert_eq!(rig.turn(json!({}), [at_once]).text, written);
}

#[test]
fn a_call_after_a_splice_goes_out_with_its_own_signed_reasoning_in_a_block_of_its_own() {
    let rig = Rig::new("");
    for first_leg in ["[RETRIEVE: bicycle shed code]", FIRST_LEG] {
        let legs =
            [thinking("one", "S1").text(first_leg).end(), thinking("two", "S2").calling(&[call("c", "f", ("a", "b"))])];
        let answer = rig.turn(json!({"stream": false, "tools": tools("f")}), legs);
        let mut second = signed("two", "S2");
        second["index"] = 1.into();
        assert_eq!(answer.message()["reasoning_details"], json!([signed("one", "S1"), second]), "{first_leg}");
        assert_eq!(rig.upstream.requests()[1].messages()[1]["reasoning_content"], "one");
    }
}

#[test]
fn blocks_of_two_types_under_one_index_stay_apart() {
    let encrypted = json!({"index": 0, "type": "reasoning.encrypted", "data": "E"});
    let leg = thinking("one", "S").delta(json!({"reasoning_details": [encrypted]})).text("Yes.").end();
    let answer = Rig::new("").turn(json!({"stream": false}), [leg]);
    assert_eq!(answer.message()["reasoning_details"], json!([signed("one", "S"), encrypted]));
}

#[test]
fn a_tool_loop_through_the_responses_api_returns_reasoning_and_signatures_to_the_model() {
    let rig = Rig::new("");
    let mut unlock = call("c1", "unlock", ("door", "shed"));
    unlock["extra_content"] = json!({"google": {"thought_signature": "SIG"}});
    rig.upstream.script([thinking("Unlock it.", "S").text("One moment.").calling(&[unlock.clone()]), says("Done.")]);
    let mut input = vec![json!({"role": "user", "content": "Hello"})];
    let respond = |input: &[Value]| {
        let request = json!({"model": "m", "input": input, "tools": [{"type": "function", "name": "unlock"}]});
        rig.proxy.post("/v1/responses", request).ok()
    };
    input.extend(respond(&input)["output"].as_array().unwrap().clone());
    input.push(json!({"type": "function_call_output", "call_id": "c1", "output": "Unlocked."}));
    respond(&input);
    let expected = json!({
        "role": "assistant", "content": "One moment.", "tool_calls": [unlock],
        "reasoning_content": "Unlock it.", "reasoning_details": [signed("Unlock it.", "S")],
    });
    assert_eq!(rig.upstream.requests()[1].messages()[1], expected);
}
