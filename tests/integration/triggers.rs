//! The triggers that doubt a sentence: it is withheld, searched for and written again.

use serde_json::{Value, json};

use crate::harness::{Answer, Reply, Rig, column, says};

pub const INVENTED: &str = "Parental leave lasts 30 weeks.";
pub const CORRECTED: &str = "Parental leave lasts 17 weeks [1].";

/// A request in which only this trigger can bring in the documents.
pub fn relying_on(trigger: &str) -> Value {
    json!({"ragsplice": {"upfront": "never", "triggers": [trigger]}})
}

/// Goes on with [`INVENTED`], unsure of the number only.
pub fn guessing(reply: Reply) -> Reply {
    reply.scored("Parental leave lasts", 0.99).scored(" 30", 0.1).scored(" weeks.", 0.99).end()
}

#[track_caller]
pub fn assert_corrected(answer: &Answer, trigger: &str) {
    assert!(answer.text.ends_with(CORRECTED) && !answer.text.contains("30"), "{:?}, {}", answer.text, answer.report);
    assert_eq!(answer.triggers(), [trigger]);
    assert_eq!(answer.documents(), ["leave.md"]);
}

#[test]
fn each_trigger_replaces_its_kind_of_sentence_before_the_client_sees_it() {
    let rig = Rig::new("");
    let first_legs = [
        ("confidence", guessing(Reply::stream())),
        ("ungrounded", says(INVENTED)),
        ("keyword", says("I do not know that.")),
    ];
    for (trigger, first_leg) in first_legs {
        let answer = rig.turn(relying_on(trigger), [first_leg, Reply::stream().scored(CORRECTED, 0.99).end()]);
        assert_corrected(&answer, trigger);
        assert_eq!((answer.text.as_str(), answer.degraded()), (CORRECTED, vec![]));
        assert!(!column(&answer.report["retrievals"], "query")[0].contains("30"), "a guess would mislead the search");
        assert!(!rig.upstream.requests()[1].prompt().contains("30"), "the model would stand by its guess");
    }
}

#[test]
fn with_prefill_only_the_words_from_the_first_doubt_are_written_again() {
    let rig = Rig::new("upstreams.main.continuation = 'prefill'");
    let answer = rig.turn(relying_on("confidence"), [guessing(Reply::stream()), says(" 17 weeks [1].")]);
    assert_eq!(answer.text, CORRECTED);
    assert_eq!(rig.upstream.requests()[1].last_message()["content"], "Parental leave lasts");
}

#[test]
fn a_false_alarm_costs_a_search_and_no_second_leg() {
    let rig = Rig::new("");
    let unsure = Reply::stream().scored("Parental leave lasts", 0.99).scored(" 17", 0.1);
    let answer = rig.turn(json!({"ragsplice": {"grounding": "off"}}), [unsure.scored(" weeks. Enjoy it.", 0.99).end()]);
    assert_eq!(answer.text, "Parental leave lasts 17 weeks. Enjoy it.");
    assert_eq!(answer.triggers(), ["upfront", "confidence"]);
    assert_eq!((&answer.report["retrievals"][1]["spliced"], rig.upstream.requests().len()), (&json!(false), 1));
}

#[test]
fn an_invented_number_in_chinese_is_replaced() {
    let mut fields = relying_on("ungrounded");
    fields["messages"] = json!([{"role": "user", "content": "员工每年的带薪年假？"}]);
    let answer = Rig::new("").turn(fields, [says("好的。每年有20天带薪年假。"), says("每年有十五天带薪年假[1]。")]);
    assert_eq!(answer.text, "好的。每年有十五天带薪年假[1]。");
    assert_eq!(answer.documents(), ["annual.md"]);
}

#[test]
fn held_text_is_released_when_the_upstream_breaks_off() {
    let rig = Rig::new("");
    rig.upstream.script([Reply::stream().scored("Parental leave lasts 30", 0.1).abort()]);
    assert_eq!(rig.proxy.open(relying_on("confidence")).failure().0, "Parental leave lasts 30");
}

#[test]
fn a_confident_sentence_starts_no_search() {
    let answer = Rig::new("").turn(relying_on("confidence"), [Reply::stream().scored(INVENTED, 0.99).end()]);
    assert_eq!((answer.text.as_str(), &answer.report["retrievals"]), (INVENTED, &json!([])));
}
