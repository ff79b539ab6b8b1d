//! An answer with no tag, marker or repair arrives byte for byte.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::json;

use super::World;

/// Bracketed numbers that cite nothing, some of them the number of the passage in the prompt.
const DATA: &[&str] = &[
    r#"{"topic": "berth [7]", "ids": [1], "grid": [[1, 2], [3]]}"#,
    "{\n  \"note\": \"see [1]. Or \\\"[2]\\\"\",\n  \"backoff\": [1, 2, 5]\n}",
    r"It scales as $\sqrt [3]{8}$, or as $\sqrt[1]{x}$.",
    r"Pick $$k \in [5]$$ first, so that \(x \in [0, 1]\) and $a[1] = b_{[2]}$.",
    "Run:\n\n    print([7])\n    first = rows[1]\n    retry = [3]\n    for x in [1]:\n        return [7]",
    "Let $x \\in [1] \\subset R$.\n\n[1]: https://example.org/a\n[3]: https://example.org/b",
    "```python\nx = [1]\nprint(x[1], [2])  # [RETRIEVE: no]\n```",
    "Use `items[1]` or ``[2]`` here, and a[1] there.",
    "The call returns [42] on success. Press [9] on the keypad.",
    "- [ ] open\n- [x] done, see [7](https://example.org/7) and [the notes][3]",
    "| key | value |\n|---|---|\n| sizes | [8, 16] |",
    "令 $x \\in [0, 1]$，则 a[2] 为空。",
];
/// Real files, of which any run of lines is an answer.
const FILES: [(&str, &str); 4] = [
    ("", include_str!("../../../docs/models.md")),
    ("", include_str!("../../../docs/operations.md")),
    ("```rust\n", include_str!("../restate.rs")),
    ("```json\n", include_str!("../../../tests/ui/package.json")),
];

fn excerpt() -> impl Strategy<Value = String> {
    (select(&FILES[..]), any::<prop::sample::Index>(), 1..12usize).prop_map(|((fence, text), start, count)| {
        let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("```")).collect();
        let run = lines.iter().skip(start.index(lines.len())).take(count).copied().collect::<Vec<_>>().join("\n");
        if fence.is_empty() { run } else { format!("{fence}{run}\n```") }
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn markdown_maths_code_and_json_arrive_as_they_were_written(
        blocks in vec(prop_oneof![select(DATA).prop_map(String::from), excerpt()], 1..4),
        mode in select(&["off", "cite", "repair"][..]),
        triggers in select(vec![vec!["tag"], vec!["tool"], vec![]]),
        delta_sizes in vec(1..40usize, 1..5),
    ) {
        let world = World { legs: vec![blocks.join("\n\n")], passages: vec!["Tarn Yard built it."], delta_sizes, ..World::new(&[]) };
        let world = world.option("grounding", json!(mode)).option("upfront", json!("always")).option("triggers", json!(triggers));
        prop_assert_eq!(&world.run_as_cut().text, &world.legs[0]);
    }
}

#[test]
fn an_answer_that_is_json_is_data_to_its_last_bracket() {
    let written = r#"["berth [7]", "Tarn Yard built it in 1875 [1]."]"#;
    let world = World::new(&[&format!("{written}\n\nIt has nine masts [1].")]);
    let outcome = world.option("grounding", json!("cite")).option("upfront", json!("always")).run();
    assert_eq!(outcome.text, format!("{written}\n\nIt has nine masts."));
}

#[test]
fn queries_that_differ_in_a_sign_are_both_searched() {
    let legs = ["A [RETRIEVE: C++ style]", "B [RETRIEVE: C# style]", "C [RETRIEVE: c# Style?]", "D."];
    assert_eq!(World::new(&legs).run().queries(), ["C++ style", "C# style"]);
}

#[test]
fn indented_text_in_a_list_is_prose_whose_markers_are_checked() {
    let world = World::new(&["1. Masts\n\n    It has nine masts [1]."]).option("grounding", json!("cite"));
    assert_eq!(world.option("upfront", json!("always")).run().text, "1. Masts\n\n    It has nine masts.");
}
