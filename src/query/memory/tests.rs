use super::Memory;
use crate::wire::message;

/// The messages alternate, from the user's.
fn memory(said: &[&str]) -> Memory {
    let roles = ["user", "assistant"].into_iter().cycle();
    Memory::of(&roles.zip(said).map(|(role, text)| message::new(role, text)).collect::<Vec<_>>(), None)
}

const HERON: [&str; 4] = ["Tell me about the Grey Heron.", "It is a ferry.", "How long is it?", "Sixty metres."];

#[test]
fn a_pronoun_gets_the_thing_named_two_turns_ago() {
    assert_eq!(memory(&HERON).complete("Who designed it?"), "Who designed it? Grey Heron");
    assert_eq!(
        memory(&["Who is Vell Orrin?", "A pilot.", "Thanks!", "Sure."]).complete("His age?"),
        "His age? Vell Orrin"
    );
}

#[test]
fn a_pronoun_beside_another_name_still_points_back() {
    for question in ["When did Ann Quill design it?", "Which is older, the Tern or it?"] {
        assert_eq!(memory(&HERON).complete(question), format!("{question} Grey Heron"));
    }
}

#[test]
fn a_subject_need_not_be_a_name_nor_in_english() {
    assert_eq!(memory(&["What is parental leave?", "Time off."]).complete("Is it paid?"), "Is it paid? parental leave");
    assert!(memory(&["灰鹭号是什么？", "渡轮。"]).complete("它是谁设计的？").ends_with(" 灰鹭号"));
}

#[test]
fn the_name_that_an_answer_gave_can_be_meant() {
    let memory = memory(&["Who built the Grey Heron?", "It was built by Ann Quill in Oban."]);
    assert_eq!(memory.complete("Where was she born?"), "Where was she born? Grey Heron Ann Quill");
}

#[test]
fn a_change_of_subject_is_not_dragged_back() {
    for question in [
        "What does the canteen serve?",
        "When did Ann Quill sell her yard?",
        "How long does it take to renew a season ticket?",
        "What are tickets, and how do they work?",
        "Is there a rule that covers bicycles?",
        "其他员工的年假有多少天？",
    ] {
        assert_eq!(
            (memory(&HERON).complete(question), memory(&HERON).context(question)),
            (question.into(), String::new())
        );
    }
    let moved_on = [&HERON[..], &["What is the Tarn Yard?", "A shipyard."]].concat();
    assert_eq!(memory(&moved_on).complete("Who owns it?"), "Who owns it? Tarn Yard");
}

#[test]
fn a_fragment_with_a_new_name_keeps_the_question_and_drops_the_old_name() {
    let memory = memory(&["What is the fare to Oban?", "Nine pounds."]);
    assert_eq!(memory.complete("What about Mull?"), "What about Mull? fare");
}

#[test]
fn a_constraint_scores_results_even_after_a_change_of_subject() {
    let memory = memory(&["I work in the Glasgow office. What is the Grey Heron?", "A ferry."]);
    assert_eq!(memory.context("What does the canteen serve?"), "office Glasgow");
}

#[test]
fn a_source_list_and_a_thought_are_no_topics() {
    let answer = "<think>Perhaps Mull.</think>It is a ferry.\n\n**Sources**\n\n- [1] [Our Fleet Register](http://x/a)";
    assert_eq!(memory(&["What is the Grey Heron?", answer]).complete("Who built it?"), "Who built it? Grey Heron");
}

#[test]
fn a_summary_supplies_a_subject_that_has_left_the_window() {
    let memory = Memory::of(&[], Some("The subject is the Grey Heron. The user travels by bicycle."));
    assert_eq!(memory.complete("Who built it?"), "Who built it? Grey Heron");
    assert!(memory.context("What is the fare?").contains("bicycle"));
}
