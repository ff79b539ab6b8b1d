//! Markdown, HTML, JSON and plain text, and their encodings.

use serde_json::json;

use super::super::outcome::MAX_WARNINGS;
use super::*;

#[test]
fn markdown_keeps_metadata_structure_and_links() {
    let document = one("docs/cafe.md", &fixture("cafe.md"));
    assert_eq!((document.name.as_str(), document.title.as_str()), ("docs/cafe.md", "Café handbook"));
    assert_eq!(document.uri.as_deref(), Some("https://example.com/handbook"));
    assert_eq!(
        json!(document.attributes),
        json!({"floor": 2, "public": true, "version": "1.10", "tags": ["food", "staff"]})
    );
    assert_eq!(document.passages[0].links, ["hr/paid leave.md", "Opening hours"]);
    assert_eq!(document.passages.iter().map(|passage| passage.section).collect::<Vec<_>>(), [0, 1, 2, 3]);
    assert_eq!(
        outline(&document),
        [
            "[] The café opens at eight and serves crème brûlée until it’s gone. See the leave policy, our hours and \
             the city.",
            "[Prices] Name: Espresso; Price: €2.50\nName: Thé vert; Price: €3.00",
            "[Closing] 1. Empty the grinder.\n2. Lock up:\n  - front door\n  - cellar",
            "[Closing > Till] till close \\\n    --print \"*all*\"",
        ]
    );
}

#[test]
fn markdown_loses_no_text_that_looks_like_syntax() {
    assert_eq!(
        texts("a.md", "---\nJust a line\n\n---\nUse Vec<String>, <b>now</b>."),
        ["Just a line\n\nUse Vec<String>, now."]
    );
    assert_eq!(outline(&one("a.md", b"# T\n## GET /users/{id}\n## B\nx")), ["[] GET /users/{id}", "[B] x"]);
    assert_eq!(texts("a.md", "# Only a title"), ["Only a title"]);
    assert_eq!(texts("leave.md", "带薪年假，\n请申请\nonline"), ["带薪年假，请申请 online"]);
    let (documents, warnings) = load_bytes("a.md", b"---\ntitle: a: b\n---\nBody").unwrap();
    assert_eq!((outline(&documents[0]), warnings.len()), (vec!["[] title: a: b\n\nBody".to_owned()], 1));
}

#[test]
fn links_stay_inside_the_knowledge_base_and_with_their_passage() {
    let filler = "Some words that fill the line. ".repeat(60);
    let text = format!("[a](a.md) [b](../../b.md) [c](mailto:c@example.com) [d](#d) {filler}[e](/top/e.md)");
    let links: Vec<_> = one("docs/x.md", text.as_bytes()).passages.into_iter().map(|passage| passage.links).collect();
    assert_eq!(links, [["docs/a.md"], ["top/e.md"]]);
}

#[test]
fn the_title_falls_back_to_the_first_heading_and_then_the_file_name() {
    assert_eq!(one("a/b.md", b"# Leave\nText").title, "Leave");
    assert_eq!(one("a/Leave policy.v2.MD", b"Text").title, "Leave policy.v2");
    let document = one("cafe.txt", &fixture("cafe.txt"));
    assert_eq!(document.title, "Café handbook");
    assert_eq!(document.passages[1].headings, ["Closing"]);
}

#[test]
fn html_leaves_out_boilerplate() {
    let document = one("site/cafe.html", &fixture("cafe.html"));
    assert_eq!(document.uri.as_deref(), Some("https://example.com/handbook"));
    assert_eq!(document.passages[0].links, ["site/leave.html"]);
    assert_eq!(
        outline(&document),
        [
            "[] The café opens at eight and serves crème brûlée until it’s gone. See the leave policy.",
            "[Prices] Kind: Hot; Name: Espresso; Price: €2.50\nKind: Hot; Name: Thé vert; Price: €3.00",
            "[Closing] 1. Empty the grinder.\n2. Lock up.\n\ntill close\n    --print",
        ]
    );
}

#[test]
fn invisible_characters_do_not_hide_words() {
    assert_eq!(texts("a.txt", "\u{1b}[32mcafe\u{301}\u{1b}[0m hand\u{ad}book\u{a0}2"), ["café handbook 2"]);
}

#[test]
fn json_becomes_rows() {
    let document = one("cafe.json", &fixture("cafe.json"));
    assert_eq!(document.title, "Café menu");
    assert_eq!(
        outline(&document),
        [
            "[] title: Café menu\nopen: true",
            "[items] name: Espresso; price: 2.5; tags: hot, small\nname: Crème brûlée; price: 5.25; stock.today: 12",
        ]
    );
    let (documents, warnings) = load_bytes("a.jsonl", b"{\"a\": 1}\n\noops\n{\"a\": 2}").unwrap();
    assert_eq!(outline(&documents[0]), ["[] a: 1\na: 2"]);
    assert_eq!(warnings, ["line 3: not JSON, skipped"]);
}

#[test]
fn a_corpus_gives_a_document_for_each_good_record() {
    let mut bytes = fixture("corpus.jsonl");
    bytes.extend(format!("{{\"_id\": \"d3\", \"text\": \"\"}}\n{}", "oops\n".repeat(30)).bytes());
    let (documents, warnings) = load_bytes("corpus.jsonl", &bytes).unwrap();
    let names: Vec<_> = documents.iter().map(|document| (document.name.as_str(), document.title.as_str())).collect();
    assert_eq!(names, [("d1", "Café"), ("d2", "d2")]);
    assert_eq!(documents[0].uri.as_deref(), Some("https://example.com/1"));
    assert_eq!(json!(documents[0].attributes), json!({"floor": 2}));
    assert_eq!(warnings[..2], ["line 3: no text, skipped", "line 4: not JSON, skipped"]);
    assert_eq!(warnings[MAX_WARNINGS..], ["and 11 more"]);
}

#[test]
fn readers_in_json_are_an_attribute_and_not_text() {
    let record = br#"{"_id": "d1", "text": "Pay rises in May.", "ragsplice_readers": ["group:hr"]}"#;
    for (name, text) in [("corpus.jsonl", "[] Pay rises in May."), ("pay.json", "[] _id: d1\ntext: Pay rises in May.")]
    {
        let document = one(name, record);
        assert_eq!(json!(document.attributes), json!({"ragsplice_readers": ["group:hr"]}));
        assert_eq!(outline(&document), [text]);
    }
}

#[test]
fn readers_on_a_row_hide_the_file_with_one_warning() {
    let row = r#"{"name": "Pay", "ragsplice_readers": ["group:hr"]}"#;
    let files = [
        ("a.json", format!("[{row}, {row}]")),
        ("a.json", format!(r#"{{"rows": [{row}, {row}]}}"#)),
        ("a.jsonl", format!("{row}\n{row}\n")),
    ];
    for (name, text) in files {
        let (documents, warnings) = load_bytes(name, text.as_bytes()).unwrap();
        assert_eq!(json!(documents[0].attributes), json!({"ragsplice_readers": []}), "{text}");
        assert!(warnings.len() == 1 && warnings[0].contains("set on a row"), "{warnings:?}");
    }
}

#[test]
fn a_wrapped_line_of_chinese_gains_no_space_beside_full_width_letters() {
    assert_eq!(texts("a.md", "型号是\nＡ１２\n的机器"), ["型号是Ａ１２的机器"]);
}

#[test]
fn every_text_format_survives_the_ways_people_save_it() {
    let western =
        ["cafe.md", "cafe.txt", "cafe.html", "cafe.csv", "cafe.tsv", "cafe.json", "cafe.jsonl", "corpus.jsonl"];
    let samples = western.map(|name| (name, encoding_rs::WINDOWS_1252));
    for (name, legacy) in samples.into_iter().chain([("leave.zh.md", encoding_rs::GBK)]) {
        let text = String::from_utf8(fixture(name)).unwrap();
        let clean = load_bytes(name, text.as_bytes()).unwrap();
        let marked = format!("\u{feff}{text}");
        let saved = [
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            legacy.encode(&text).0.into_owned(),
            text.replace('\n', "\r\n").into_bytes(),
            text.replace('\n', "\r").into_bytes(),
            format!("\n{text}\n\n").into_bytes(),
        ];
        for (index, bytes) in saved.iter().enumerate() {
            assert_eq!(load_bytes(name, bytes).unwrap(), clean, "{name}, variant {index}");
        }
        assert_eq!(load_bytes(&name.to_uppercase(), text.as_bytes()).unwrap().0[0].passages, clean.0[0].passages);
    }
}

#[test]
fn a_record_keeps_its_other_fields() {
    let document =
        one("a.jsonl", br#"{"_id": "t1", "text": "The pump leaks.", "status": "closed", "fix": {"part": "seal"}}"#);
    assert_eq!(outline(&document), ["[] The pump leaks.\n\nstatus: closed; fix.part: seal"]);
    assert_eq!(json!(document.attributes), json!({"status": "closed"}));
}

#[test]
fn json_may_hold_the_numbers_that_python_writes() {
    assert_eq!(text_of("a.json", r#"[{"a": 1, "b": NaN, "c": "NaN stays"}]"#), "a: 1; c: NaN stays");
}

#[test]
fn a_page_is_decoded_as_it_says() {
    // One word is too little to guess from.
    let page = |text| format!("<meta charset=\"iso-8859-5\"><p>{text}");
    assert_eq!(text_of("a.html", encoding_rs::ISO_8859_5.encode(&page("Да")).0), "Да");
    assert_eq!(text_of("a.html", page("Да")), "Да", "saved again as UTF-8, with its label left");
}

#[test]
fn source_code_keeps_its_lines() {
    let code = "def f(x):\n    return x[1] * 2\n\nport: 8080";
    assert_eq!([text_of("a.py", code), text_of("a.yaml", code)], [code, code]);
}
