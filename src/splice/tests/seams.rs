use serde_json::json;

use super::{Overlap, World};

fn joined(before: &str, after: &str) -> World {
    World::new(&[&format!("{before}[RETRIEVE: x]"), after])
}

#[test]
fn a_seam_has_one_space_or_none_and_keeps_line_breaks() {
    for (before, after, whole) in [
        ("Built by ", "  Tarn.", "Built by Tarn."),
        ("Built by", "Tarn.", "Built by Tarn."),
        ("Built by Tarn ", ", in 1998.", "Built by Tarn, in 1998."),
        ("Steps:\n\n", "1. Ask", "Steps:\n\n1. Ask"),
        ("It cost $", "40.", "It cost $40."),
        ("渡轮由 ", " 船厂建造。", "渡轮由船厂建造。"),
        ("", "\nTarn.", "Tarn."),
        ("It is water", "-powered.", "It is water-powered."),
        ("It is Tarn", "'s.", "It is Tarn's."),
        ("I think it ", "'s old.", "I think it's old."),
        ("It is called ", "'Tern'.", "It is called 'Tern'."),
    ] {
        assert_eq!(joined(before, after).run().text, whole);
    }
}

#[test]
fn what_an_instructed_model_restates_is_trimmed() {
    for after in ["Tarn.", "built by Tarn.", "... it was built by Tarn.", "It is old. It was Built by Tarn."] {
        assert_eq!(joined("It is old. It was built by ", after).run().text, "It is old. It was built by Tarn.");
    }
    assert_eq!(joined("It was built by ", "byzantine monks.").run().text, "It was built by byzantine monks.");
}

#[test]
fn markup_or_one_han_character_on_both_sides_of_a_seam_is_no_repeat() {
    for (before, after) in [
        ("**Mill**\n\n", "**Owner**"),
        ("| a |\n", "| c |"),
        ("```\na\n```\n", "```\nb\n```"),
        ("位于上海", "海运是主业。"),
    ] {
        assert_eq!(joined(before, after).run().text, format!("{before}{after}"));
    }
}

#[test]
fn a_long_restatement_is_trimmed_whole() {
    let before: String = (0..300).map(|n| format!("w{n} ")).collect();
    assert_eq!(joined(&before, &format!("{before}end")).run().text, format!("{before}end"));
}

#[test]
fn an_echoed_prefill_is_trimmed_and_a_true_repeat_is_not() {
    assert_eq!(
        World { overlap: Overlap::AfterEchoedPrefill, ..joined("Built by ", "Built by Tarn.") }.run().text,
        "Built by Tarn."
    );
    assert_eq!(joined("It was very ", " very old.").prefilling().run().text, "It was very very old.");
}

#[test]
fn a_later_legs_thoughts_are_hidden_once_the_answer_has_begun() {
    assert_eq!(
        joined("<think>a</think>Built by ", "<think>b</think>Tarn.").run().text,
        "<think>a</think>Built by Tarn."
    );
}

#[test]
fn stop_and_max_tokens_apply_to_what_the_client_sees() {
    let stopped = joined("Built by ", "Tarn Yard.").field("stop", json!("by Tarn")).run();
    assert_eq!((stopped.text.as_str(), stopped.endings[0].reason.as_str()), ("Built ", "stop"));
    let capped = joined("Built by ", "unused").field("max_tokens", json!(1)).run();
    assert_eq!((capped.prompts.len(), capped.endings[0].reason.as_str()), (1, "length"));
}

#[test]
fn a_marker_that_points_nowhere_is_removed_and_other_brackets_stay() {
    let outcome = joined("", "Tarn [1] built it [7]. See a[3], [2024], `[9]` and x = [5].").run();
    assert_eq!(outcome.text, "Tarn [1] built it. See a[3], [2024], `[9]` and x = [5].");
    assert_eq!(outcome.endings[0].cited, [(1, 5..8)]);
    assert_eq!(joined("", "**Old [9]** and \"new [9]\".").run().text, "**Old** and \"new\".");
    assert_eq!(World::new(&["No passages [7]."]).run().text, "No passages [7].");
}

#[test]
fn a_passage_is_used_without_a_marker_and_only_used_ones_are_listed() {
    let world = World::new(&["[RETRIEVE: x]", "[RETRIEVE: y]", "It is in Oban."]).option("grounding", json!("cite"));
    let outcome = world.option("citations", json!("list")).run();
    assert_eq!(outcome.text, "It is in Oban.\n\n**Sources**\n\n- [2] [Doc &#42;1&#42;](http://docs/1%20a)");
    assert_eq!(outcome.report.citations.iter().map(|citation| citation.used).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn old_markers_and_source_lists_leave_the_history() {
    let earlier = "Tarn [1] chose [1, 10].\n\n**Sources**\n\n- [1] [Doc](http://docs/0)";
    let messages = json!([{"role": "assistant", "content": earlier}, {"role": "user", "content": "When [1]?"}]);
    let outcome = World::new(&["1998"]).field("messages", messages).run();
    assert_eq!(outcome.prompts[0][0]["content"], "Tarn chose [1, 10].");
    assert!(outcome.last_message(0).contains("\nWhen [1]?\n"));
}
