//! Tool loops, ReAct rounds, and requests for JSON.

use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, QUESTION, Reply, Rig, SECOND_LEG, assert_lacks, assert_mentions, call, redis::Redis, says, tools,
};

/// The request of an agent's second round. Its first has found `shed.md` in mid-stream, as passage 2.
fn second_round(rig: &Rig) -> Value {
    let mut fields = json!({"stream": false, "user": "u1", "tools": tools("unlock")});
    let calling = Reply::stream().calling(&[call("c1", "unlock", ("code", "5821"))]);
    let first = rig.turn(fields.clone(), [says(FIRST_LEG), calling]);
    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "Unlocked."});
    fields["messages"] = json!([{"role": "user", "content": QUESTION}, first.message(), result]);
    fields
}

#[test]
fn a_passage_keeps_its_number_in_the_next_round_for_the_same_user_only() {
    let rig = Rig::new("");
    let mut fields = second_round(&rig);
    // As in the last round of Dify's agents.
    fields["tools"] = Value::Null;
    let answer = rig.turn(fields.clone(), [says(SECOND_LEG)]);
    assert_eq!((answer.text.as_str(), answer.documents()), (SECOND_LEG, vec!["leave.md".into(), "shed.md".into()]));
    assert_eq!(rig.upstream.requests()[0].prompt().matches("<document ").count(), 2);

    fields["user"] = "u2".into();
    assert_eq!(rig.turn(fields, [says("Done.")]).documents(), ["leave.md"]);
}

#[test]
fn another_instance_has_it_through_redis() {
    let redis = Redis::start();
    let [one, other] = [(); 2].map(|()| Rig::new(&redis.settings()));
    assert_eq!(other.turn(second_round(&one), [says(SECOND_LEG)]).text, SECOND_LEG);
}

/// The last round of a ReAct agent in Dify.
fn react_round() -> Value {
    let scratchpad = "Thought: I need the time.\n\nAction: {\"action\": \"current_time\"}\n\nObservation: 09:00\n\n";
    json!({"stop": ["Observation"], "messages": [
        {"role": "system", "content": "Always respond with a valid json blob of a single action."},
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": scratchpad},
        {"role": "user", "content": "continue"},
    ]})
}

#[test]
fn a_react_round_searches_for_the_question_and_its_final_answer_is_checked_inside_the_json() {
    let rig = Rig::new("profiles.m.citations = 'list'");
    let blob = |answer: &str| {
        let action = format!("{{\n  \"action\": \"Final Answer\",\n  \"action_input\": {}\n}}", json!(answer));
        format!("Thought: I know what to respond [7]\nAction:\n```\n{action}\n```")
    };
    let labelled = |answer: &str| format!("Thought: I know it now.\nFinal Answer: {answer}");
    let written = "Parental leave lasts 17 weeks [1].\nThe \"shed\" has 40 racks [1]. Ask [RETRIEVE: who] at the desk.";
    let sent = "Parental leave lasts 17 weeks [1].\nThe \"shed\" has 40 racks. Ask at the desk.";
    let unlabelled = |answer: &str| blob(answer).replace("Thought: I know what to respond [7]", "**Thought:** Done.");
    for (written, sent) in
        [&blob as &dyn Fn(&str) -> String, &labelled, &unlabelled].map(|form| (form(written), form(sent)))
    {
        let answer = rig.turn(react_round(), [says(&written)]);
        assert_eq!(answer.text, sent);
        assert_eq!(
            (&answer.report["retrievals"][0]["query"], &answer.report["citations"][0]["used"]),
            (&json!(QUESTION), &json!(true))
        );
        let [leg] = rig.upstream.received();
        assert_mentions(&leg.prompt(), &["17 weeks"]);
        assert_lacks(&leg.prompt(), &["RETRIEVE"]);
        assert_eq!((&leg.last_message()["content"], &leg.body["stop"]), (&json!("continue"), &json!(["Observation"])));
    }
}

#[test]
fn a_request_for_json_in_words_gets_the_passages_and_its_json_untouched() {
    let rig = Rig::new("profiles.m.citations = 'list'");
    let system = json!({"role": "system", "content": "Extract the fields. Output nothing but a JSON object."});
    let extracted = "Here: {\"topic\": \"berth [7]\", \"leave\": \"Parental leave lasts 12 weeks [1].\"}";
    let fields = json!({"messages": [system, {"role": "user", "content": QUESTION}]});
    assert_eq!(rig.turn(fields, [says(extracted)]).text, extracted);
    let [leg] = rig.upstream.received();
    assert_mentions(&leg.prompt(), &["17 weeks"]);
    assert_lacks(&leg.prompt(), &["RETRIEVE", "square brackets"]);
}

#[test]
fn a_json_value_cites_the_passage_that_has_it_and_no_other_value_does() {
    let rig = Rig::new("profiles.m.citations = 'list'");
    for (json, expected) in [
        (r#"{"é": 17, "leave": "lasts 17 weeks", "pay": "lasts 12 weeks"}"#, json!([[19, 35]])),
        (r#"{"Parental leave": 17, "code": 9999}"#, json!([])),
    ] {
        let answer = rig.turn(json!({"response_format": {"type": "json_object"}}), [says(json)]);
        let cited = answer.all("/choices/0/delta/annotations/0/url_citation");
        let spans = Vec::from_iter(cited.iter().map(|it| [&it["start_index"], &it["end_index"]]));
        assert_eq!((answer.text.as_str(), json!(spans)), (json, expected));
        assert_eq!(answer.report["citations"][0]["used"], !spans.is_empty());
    }
}

#[test]
fn outside_a_scratchpad_an_observation_is_a_question_like_any_other() {
    let prompt = Rig::new("").prompt_for(&[QUESTION, "17 weeks.", "Observation: the bicycle shed is locked. Code?"]);
    assert_mentions(&prompt, &["5821"]);
}
