//! How blocks become passages.

use proptest::prelude::*;
use serde_json::json;

use super::super::split::MAX_PASSAGE_BYTES;
use super::*;
use crate::text::encoder_tokens;

#[test]
fn a_long_record_is_cut_into_even_parts_like_any_other_text() {
    let lengths = |sentences| {
        let record = json!({"_id": 1, "text": "This has twenty-five too. ".repeat(sentences)}).to_string();
        texts("c.jsonl", &record).iter().map(String::len).collect::<Vec<_>>()
    };
    assert_eq!(lengths(46), [1195]);
    assert_eq!(lengths(50), [649, 649]);
}

#[test]
fn long_text_is_cut_at_sentence_ends() {
    for (sentence, end) in [
        ("Ask Dr. Who, e.g. By phone, about 3.5 days. ", "days."),
        ("他说：“每年有十五天年假。”", "。”"),
        ("سالانہ چھٹی پندرہ دن ہے، تنخواہ کے ساتھ۔ ", "۔"),
    ] {
        let passages = texts("a.txt", &sentence.repeat(100));
        assert!(passages.len() > 2 && passages.iter().all(|text| text.ends_with(end)), "{passages:?}");
    }
    let code = "    let x = 1;\n".repeat(200);
    assert_eq!(texts("a.md", &format!("```\n{code}```")).join("\n"), code.trim_end());
}

#[test]
fn a_passage_and_its_headings_fit_what_the_embedder_reads() {
    let (sentence, row) = ("Ferries leave the north pier at 7:45 on weekdays. ", "Tarbert,07:45,£12.50\n");
    let files = [
        ("a.md", format!("# Ferries\n## Winter timetable\n{}", sentence.repeat(40))),
        ("a.csv", format!("Port,Time,Fare\n{}", row.repeat(40))),
    ];
    for (name, text) in files {
        let read = |passage_tokens| {
            load_with(Options { passage_tokens, ..Options::default() }, name, text.as_bytes()).unwrap().0.remove(0)
        };
        let (whole, fitted) = (read(None), read(Some(128)));
        for passage in &fitted.passages {
            assert!(encoder_tokens(&[&*fitted.title, &passage.headings.concat(), &passage.text].join(" ")) <= 126.0);
        }
        let words = |document: &Document| {
            document.passages.iter().map(|passage| passage.text.split_whitespace().count()).sum::<usize>()
        };
        assert!(fitted.passages.len() > whole.passages.len());
        assert_eq!(words(&fitted), words(&whole));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn splitting_caps_passages_and_loses_nothing(words in prop::collection::vec("[a-zA-Z]{1,900}|[年假。é.,\n ]{1,40}", 1..30)) {
        let text = format!("x{}", words.concat());
        let passages = texts("a.txt", &text);
        prop_assert!(passages.iter().all(|text| !text.trim().is_empty() && text.len() <= MAX_PASSAGE_BYTES));
        prop_assert_eq!(passages.concat().replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
    }
}
