//! A tag in the stream becomes a search and one seamless answer.

use async_openai::{
    Client,
    config::OpenAIConfig,
    types::chat::{CreateChatCompletionRequest, FinishReason},
};
use futures::TryStreamExt;
use serde_json::{Value, json};

use crate::harness::{
    FIRST_LEG, Gate, QUESTION, Reply, Rig, SECOND_LEG, SPLICED, assert_mentions, block_on, chat_request, column,
    http_client, says,
};

#[test]
fn an_instructed_leg_appends_to_the_prompt_and_the_client_gets_one_answer() {
    let rig = Rig::new("");
    for stream in [true, false] {
        let answer = rig.turn(json!({"stream": stream}), [says(FIRST_LEG), says(SECOND_LEG)]);
        assert_eq!((answer.text.as_str(), answer.finish.as_str()), (SPLICED, "stop"));
        assert_eq!(answer.triggers(), ["upfront", "tag"]);
        assert_eq!(column(&answer.report["retrievals"], "query"), [QUESTION, "bicycle shed code"]);
        assert_eq!(answer.report["degraded"], json!([]));

        let [first, second] = rig.upstream.received();
        assert_eq!(column(&second.body["messages"], "role"), ["user", "assistant", "user"]);
        assert_eq!(&second.messages()[..1], first.messages(), "the upstream's cache needs the same prefix");
        assert_mentions(&first.prompt(), &[QUESTION, "lasts 17 weeks", "[RETRIEVE:"]);
        assert_eq!(second.messages()[1]["content"], FIRST_LEG);
        assert_mentions(second.messages()[2]["content"].as_str().unwrap(), &["id=\"2\"", "code is 5821"]);
    }
}

#[test]
fn a_prefill_leg_ends_in_the_sent_text_without_the_tag() {
    let rig = Rig::new("upstreams.main.continuation = 'prefill'");
    for stream in [true, false] {
        let legs = [says("The code is [RETRIEVE: bicycle shed code]"), says(" 5821 [2].")];
        assert_eq!(rig.turn(json!({"stream": stream}), legs).text, "The code is 5821 [2].");
        let [first, second] = rig.upstream.received();
        assert_eq!(column(&second.body["messages"], "role"), ["user", "assistant"]);
        assert!(second.prompt().starts_with(&first.prompt()));
        assert_mentions(second.messages()[0]["content"].as_str().unwrap(), &["code is 5821"]);
        assert_eq!(second.last_message()["content"], "The code is");
    }
}

#[test]
fn a_seam_repeats_and_loses_no_word() {
    let rig = Rig::new("");
    let seams = [
        ("The code is [RETRIEVE: shed code]", "5821.", "The code is 5821."),
        ("The code is [RETRIEVE: shed code]", "The code is 5821.", "The code is 5821."),
        ("Of course. The code is[RETRIEVE: shed code]", "  code is 5821.", "Of course. The code is 5821."),
        ("Two facts:\n\n[RETRIEVE: shed code]", "It is 5821.", "Two facts:\n\nIt is 5821."),
        ("[RETRIEVE: shed code]", "It is 5821.", "It is 5821."),
        ("It is [ retrieve : shed [code] ]", "5821.", "It is 5821."),
        ("年假有【RETRIEVE：带薪年假】", "年假有十五天。", "年假有十五天。"),
    ];
    for (first, second, whole) in seams {
        let answer = rig.turn(json!({}), [says(first), says(second)]);
        assert_eq!(answer.text, whole);
        assert_eq!(answer.report["retrievals"][1]["spliced"], true, "{first}");
    }
}

#[test]
fn a_model_that_only_repeats_its_tag_does_not_use_up_every_splice() {
    let again = || says(" [RETRIEVE: bicycle shed code]");
    let answer = Rig::new("").turn(json!({}), [says(FIRST_LEG), again(), again()]);
    assert_eq!((answer.text.trim(), &answer.report["legs"]), ("Leave lasts 17 weeks [1].", &json!(3)));
}

#[test]
fn a_tag_is_found_when_it_comes_one_character_at_a_time() {
    let letters = FIRST_LEG.chars().fold(Reply::stream(), |reply, letter| reply.delta(json!({"content": letter})));
    assert_eq!(Rig::new("").turn(json!({}), [letters.end(), says(SECOND_LEG)]).text, SPLICED);
}

#[test]
fn text_that_only_looks_like_a_tag_arrives_unchanged() {
    let rig = Rig::new("");
    for text in [
        "Write `[RETRIEVE: shed]` to search.",
        "```\n[RETRIEVE: shed]\n```",
        "See [Retrieve: the guide](https://example.com) and [RETRIEVED].",
        "In [2024], a[3] was {\"ids\": [7]} or [RETR",
    ] {
        assert_eq!(rig.turn(json!({}), [says(text)]).text, text);
    }
}

#[test]
fn a_tag_cancels_the_model_that_writes_on_behind_it() {
    let (rig, gate) = (Rig::new(""), Gate::default());
    let rambling = Reply::stream().delta(json!({"content": format!("{FIRST_LEG} It is 0000.")})).wait(&gate);
    let answer = rig.turn(json!({}), [rambling, says(SECOND_LEG)]);
    assert_eq!(answer.text, SPLICED);
    gate.await_hang_up();
    assert_eq!(answer.report["usage_estimated"], true);
    assert!(answer.usage["total_tokens"].as_u64().unwrap() > 15, "the cancelled leg costs tokens too");
}

#[test]
fn usage_is_one_total_over_all_legs() {
    let rig = Rig::new("");
    // With the finish beside the tag, the leg is certain to be read to its end.
    let first = Reply::stream().choice(json!({"delta": {"content": FIRST_LEG}, "finish_reason": "stop"}));
    let legs = [first.usage(100, 20).done(), says(SECOND_LEG)];
    let total = json!({"prompt_tokens": 110, "completion_tokens": 25, "total_tokens": 135});
    for fields in [json!({}), json!({"stream": false}), json!({"stream_options": {"include_usage": true}})] {
        assert_eq!(rig.turn(fields, legs.clone()).usage, total);
    }
}

#[test]
fn a_tag_that_finds_nothing_still_gets_a_next_leg() {
    let rig = Rig::new("");
    let answer = rig.turn(json!({}), [says("Let me see. [RETRIEVE: volcano insurance]"), says("I cannot say.")]);
    assert_eq!(answer.text, "Let me see. I cannot say.");
    assert_eq!(answer.report["retrievals"][1]["spliced"], false);
    assert_eq!(answer.documents(), ["leave.md"]);
}

#[test]
fn past_max_splices_a_tag_is_dropped_and_the_leg_goes_on() {
    let legs = [says(FIRST_LEG), says("The code is 5821 [2]. [RETRIEVE: canteen soup] That is all.")];
    let answer = Rig::new("").turn(json!({"ragsplice": {"max_splices": 1}}), legs);
    assert_eq!(answer.text, format!("{SPLICED} That is all."));
    assert_eq!(answer.documents(), ["leave.md", "shed.md"]);
}

#[test]
fn a_model_that_only_ever_asks_comes_to_an_end() {
    let rig = Rig::new("profiles.m.max_splices = 3");
    rig.upstream.fail_with(says("[RETRIEVE: bicycle shed code]"));
    let answer = rig.proxy.ask(json!({}));
    assert_eq!((answer.text.as_str(), rig.upstream.requests().len()), ("", 4));
}

#[test]
fn a_later_leg_gets_what_is_left_of_max_tokens() {
    let rig = Rig::new("");
    for name in ["max_tokens", "max_completion_tokens"] {
        let cut_short = Reply::stream().text("The code").finish("length").done();
        let answer = rig.turn(json!({name: 20}), [says(FIRST_LEG), cut_short]);
        assert_eq!((answer.text.as_str(), answer.finish.as_str()), ("Leave lasts 17 weeks [1]. The code", "length"));
        let [first, second] = rig.upstream.received().map(|request| request.body[name].as_u64().unwrap());
        assert_eq!(first, 20);
        // Five tokens were shown. The tag's four were not, and must not count.
        assert!((14..=16).contains(&second), "{second}");
    }
}

#[test]
fn a_tag_that_max_tokens_cuts_short_is_never_shown() {
    let rig = Rig::new("");
    let cut_short = Reply::stream().text("The code is [RETRIEVE: bicycle shed").finish("length").done();
    assert_eq!(rig.turn(json!({"max_tokens": 6}), [cut_short, says("5821.")]).text, "The code is 5821.");
}

#[test]
fn stop_strings_apply_to_the_text_that_the_client_sees() {
    let rig = Rig::new("");
    let first = "It is 17 weeks. [RETRIEVE: bicycle shed code]";
    let stops = [
        (" is 5821", "It is 17 weeks. The code"),
        ("weeks. The", "It is 17 "),
        ("bicycle", "It is 17 weeks. The code is 5821."),
    ];
    for (stop, text) in stops {
        let answer = rig.turn(json!({"stop": stop}), [says(first), says("The code is 5821.")]);
        assert_eq!((answer.text.as_str(), answer.finish.as_str()), (text, "stop"));
    }
}

#[test]
fn a_stop_string_that_would_cut_a_tag_is_not_sent_upstream() {
    let rig = Rig::new("");
    assert_eq!(rig.turn(json!({"stop": ["]", "END"]}), [says("A list [a] follows.")]).text, "A list [a");
    assert_eq!(rig.upstream.requests()[0].body["stop"], json!(["END"]));
}

#[test]
fn the_upfront_option_decides_whether_the_first_prompt_has_passages() {
    let rig = Rig::new("");
    let cued = "Explain parental leave at Brindle Mill";
    for (upfront, question, searched) in
        [("always", QUESTION, true), ("never", cued, false), ("keyword", QUESTION, false), ("keyword", cued, true)]
    {
        let fields = json!({"messages": [{"role": "user", "content": question}], "ragsplice": {"upfront": upfront}});
        rig.turn(fields, [says("Noted.")]);
        assert_eq!(rig.upstream.requests()[0].prompt().contains("17 weeks"), searched, "{upfront}: {question}");
    }
}

#[test]
fn an_unrelated_question_goes_upstream_without_passages() {
    let rig = Rig::new("");
    assert_eq!(rig.look_up("Which volcano erupted?").report["citations"], json!([]));
    assert!(!rig.upstream.requests()[0].prompt().contains("<document"));
}

#[test]
fn several_choices_and_json_output_get_the_upfront_search_only() {
    let rig = Rig::new("profiles.m.citations = 'list'");
    let tagged = r#"{"weeks": 17, "note": "[RETRIEVE: shed code] [9]"}"#;
    let json_mode = json!({"response_format": {"type": "json_object"}});
    assert_eq!(rig.turn(json_mode, [says(tagged)]).text, tagged);
    let [in_json_mode] = rig.upstream.received();

    let messages = [tagged, "Second."].map(|text| json!({"role": "assistant", "content": text}));
    let fields = json!({"n": 2, "stream": false, "ragsplice": {"citations": "none"}});
    let answer = rig.turn(fields, [Reply::completion(&messages)]);
    assert_eq!((answer.text.as_str(), answer.triggers()), (tagged, vec!["upfront".into()]));
    assert_eq!(answer.chunks[0]["choices"][1]["message"]["content"], "Second.");
    let [with_two_choices] = rig.upstream.received();

    for prompt in [in_json_mode.prompt(), with_two_choices.prompt()] {
        assert!(prompt.contains("17 weeks") && !prompt.contains("RETRIEVE"), "{prompt}");
    }
}

#[test]
fn a_profiles_own_instruction_joins_the_clients_system_message() {
    let rig = Rig::new("profiles.m.instruction = 'Ask with a tag.'");
    let messages = json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]);
    rig.turn(json!({"messages": messages}), [says("Hello.")]);
    assert_eq!(
        column(&rig.upstream.requests()[0].body["messages"], "content"),
        ["Be brief.\n\nAsk with a tag.", "Hello"]
    );
}

#[test]
fn async_openai_reads_a_spliced_answer_whole() {
    let rig = Rig::new("");
    let client = Client::build(http_client(), OpenAIConfig::new().with_api_base(rig.proxy.url()).with_api_key("any"));
    let request = |fields: Value| {
        rig.upstream.script([says(FIRST_LEG), says(SECOND_LEG)]);
        serde_json::from_value::<CreateChatCompletionRequest>(chat_request(fields)).unwrap()
    };

    let streamed = request(json!({"stream_options": {"include_usage": true}}));
    let chunks: Vec<_> = block_on(async { client.chat().create_stream(streamed).await?.try_collect().await }).unwrap();
    let choices = || chunks.iter().flat_map(|chunk| &chunk.choices);
    assert_eq!(choices().filter_map(|choice| choice.delta.content.as_deref()).collect::<String>(), SPLICED);
    assert_eq!(choices().filter_map(|choice| choice.finish_reason).collect::<Vec<_>>(), [FinishReason::Stop]);
    assert!(chunks.last().unwrap().usage.is_some());

    let completion = block_on(client.chat().create(request(json!({"stream": false})))).unwrap();
    let message = &completion.choices[0].message;
    assert_eq!(message.content.as_deref(), Some(SPLICED));
    assert_eq!(message.annotations.as_ref().map(Vec::len), Some(2));
}
