//! Earlier turns complete a question's search.

use serde_json::json;

use crate::harness::{Answer, Gate, Mock, Rig, Site, assert_mentions, column, conversation, eventually, refusal, says};

const FOLLOW_UP: [&str; 5] =
    ["Tell me about the Grey Heron.", "It is a ferry.", "How long is it?", "Sixty metres.", "Who designed it?"];
/// Only a summary can say what this is about.
const VAGUE: [&str; 3] = ["Hello!", "Hello.", "Who designed it?"];

fn ferries(settings: &str) -> Rig {
    let site = Site::with_documents();
    site.write("docs/heron.md", "# Grey Heron\n\nAnn Quill designed the Grey Heron in a small yard by the sea.");
    site.write("docs/tern.md", "# Arctic Tern\n\nVell Orrin designed the Arctic Tern.");
    Rig::at(site, settings)
}

fn with_summariser() -> (Rig, Mock) {
    let summariser = Mock::answering(|_| refusal(500, "down"));
    let profile = "profiles.m = {upstream = 'main', summariser = {upstream = 'notes', model = 'small'}}";
    (ferries(&format!("upstreams.notes.url = '{}'\n{profile}", summariser.url())), summariser)
}

fn reply_to(rig: &Rig, said: &[&str]) -> Answer {
    rig.turn(conversation(said), [says("Hello.")])
}

fn queries(answer: &Answer) -> Vec<String> {
    column(&answer.report["retrievals"], "query")
}

#[test]
fn a_follow_up_finds_the_thing_named_two_turns_ago_with_no_model_call() {
    let rig = ferries("");
    let answer = reply_to(&rig, &FOLLOW_UP);
    assert_eq!([queries(&answer), answer.documents()], [["Who designed it? Grey Heron"], ["heron.md"]]);
    assert_mentions(&rig.upstream.received::<1>()[0].prompt(), &FOLLOW_UP);
}

#[test]
fn the_query_of_a_tag_is_completed_too() {
    let mut fields = conversation(&FOLLOW_UP);
    fields["ragsplice"] = json!({"upfront": "never"});
    let answer = ferries("").turn(fields, [says("[RETRIEVE: who designed it]"), says("Ann Quill [1].")]);
    assert_eq!(answer.documents(), ["heron.md"]);
}

#[test]
fn a_change_of_subject_is_searched_as_it_stands_and_comes_first() {
    let question = "What does the canteen serve?";
    let answer = reply_to(&ferries(""), &[&FOLLOW_UP[..4], &[question]].concat());
    assert_eq!(queries(&answer), [question]);
    assert_eq!(answer.documents(), ["canteen.md", "heron.md"], "the last answer's passage stays, behind the new one");
}

#[test]
fn with_memory_off_only_the_last_message_is_searched() {
    assert_eq!(queries(&reply_to(&ferries("profiles.m.memory = false"), &FOLLOW_UP)), ["Who designed it?"]);
}

#[test]
fn no_turn_waits_for_a_summary_and_the_next_one_recalls_it() {
    let ((rig, summariser), gate) = (with_summariser(), Gate::default());
    summariser.script([says("The subject is the Grey Heron.").after(&gate)]);
    assert_eq!(reply_to(&rig, &VAGUE[..1]).usage["total_tokens"], 15);
    gate.await_arrival();
    let [asked] = summariser.received();
    assert!(asked.body["model"] == "small" && asked.prompt().contains("user: Hello!"), "{}", asked.body);
    let early = reply_to(&rig, &VAGUE);
    assert_eq!(queries(&early), ["Who designed it?"]);

    gate.open();
    eventually("the summary is recalled", || queries(&reply_to(&rig, &VAGUE)) == ["Who designed it? Grey Heron"]);
    let mut stranger = conversation(&VAGUE);
    stranger["user"] = "bob".into();
    assert_eq!(queries(&rig.turn(stranger, [says("Hello.")])), ["Who designed it?"]);
}

#[test]
fn strangers_whose_last_exchange_is_the_same_do_not_share_a_summary() {
    let (rig, summariser) = with_summariser();
    summariser.script([says("<think>The user greets me, so"), says("The subject is the Grey Heron.")]);
    let after = |first: &'static str| [&[first, "Yes."], &VAGUE[..]].concat();
    reply_to(&rig, &after("Are you there?")[..3]);
    let recalls = |first| queries(&reply_to(&rig, &after(first)))[0].contains("Heron");
    eventually("the summariser is asked again", || summariser.requests().len() > 1);
    let [_, again] = summariser.received();
    assert_eq!(again.body["max_tokens"], 2560, "a thought that was cut off is no summary");
    eventually("the summary is recalled", || recalls("Are you there?"));
    assert!(!recalls("Are you ready?"));
}

#[test]
fn a_summariser_that_fails_leaves_the_memory_of_the_messages() {
    let (rig, _summariser) = with_summariser();
    reply_to(&rig, &FOLLOW_UP[..3]);
    eventually("it has failed", || rig.proxy.process.stderr().contains("the summariser failed"));
    assert_eq!(reply_to(&rig, &FOLLOW_UP).documents(), ["heron.md"]);
}
