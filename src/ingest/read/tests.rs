use std::io::{Cursor, Write};
use std::path::PathBuf;

use proptest::prelude::*;
use serde_json::json;

use super::split::MAX_PASSAGE_BYTES;
use super::*;

#[test]
fn markdown_keeps_metadata_structure_and_links() {
    let document = one("docs/cafe.md", &fixture("cafe.md"));
    assert_eq!((document.name.as_str(), document.title.as_str()), ("docs/cafe.md", "Café handbook"));
    assert_eq!(document.uri.as_deref(), Some("https://example.com/handbook"));
    assert_eq!(json!(document.attributes), json!({"floor": 2, "public": true, "version": "1.10"}));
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
fn a_form_is_not_read_as_a_table_with_a_header() {
    let table = |first: &str| texts("a.html", &format!("<table><tr>{first}<tr><td>Floor<td>Ground</table>"));
    assert_eq!(table("<th>Team<td>Sales"), ["Team: Sales\nFloor: Ground"]);
    assert_eq!(table("<td>Phone<td>555 0100"), ["Phone: 555 0100\nFloor: Ground"]);
    assert_eq!(table("<td>Key<td>Value"), ["Key: Floor; Value: Ground"]);
}

#[test]
fn invisible_characters_do_not_hide_words() {
    assert_eq!(texts("a.txt", "\u{1b}[32mcafe\u{301}\u{1b}[0m hand\u{ad}book\u{a0}2"), ["café handbook 2"]);
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    assert_eq!(texts("a.html", &format!("{}deep", "<span>".repeat(20_000))), ["deep"]);
    assert_eq!(texts("a.md", &format!("{}deep", "> ".repeat(20_000))), ["deep"]);
    assert!(matches!(load_bytes("a.json", "[".repeat(20_000).as_bytes()), Err(ReadError::Broken { .. })));
    let deep = docx(&"<w:sdt>".repeat(20_000));
    assert!(load_bytes("a.docx", &deep).unwrap_err().to_string().contains("nested"));
}

#[test]
fn tables_read_the_same_however_they_are_laid_out() {
    let expected = ["Name: Tea; Price: 1,5; Note: hot\nName: Cake; Price: 2,5"];
    for text in [
        "Name,Price,Note\nTea,\"1,5\",hot\nCake,\"2,5\",\n",
        "Name;Price;Note\nTea;1,5;hot\nCake;2,5;\n",
        "Name\tPrice\tNote\nTea\t1,5\thot\nCake\t2,5\n",
        "sep=|\nName|Price|Note\nTea|1,5|hot\nCake|2,5|\n",
        "Menu, spring;;\nPrinted;today\n;;\nName;Price;Note\n\nTea;1,5;hot\n;;\nName;Price;Note\nCake;2,5;\n;;\n",
        ";Name ; Price;Note;\n;Tea;1,5;hot;\n;Cake;2,5;;\n",
    ] {
        assert_eq!(texts("a.csv", text), expected, "{text}");
    }
    assert_eq!(texts("a.csv", "Tea,1.5\nCake,2.5"), ["Tea; 1.5\nCake; 2.5"]);
    assert_eq!(texts("a.csv", "Item,2023,2024\nTea,1,2"), ["Item: Tea; 2023: 1; 2024: 2"]);
    let noted = texts("a.csv", "see,the,two,notes,,below\nA,B,C,D,E,F\nTea,1,2,3,4,5");
    assert_eq!(noted, ["A: Tea; B: 1; C: 2; D: 3; E: 4; F: 5"]);
    let stacked = one("a.csv", b"Drinks\nName,Price\nTea,1\n,\nStaff\nRole,Count\nCook,2");
    assert_eq!(outline(&stacked), ["[Drinks] Name: Tea; Price: 1", "[Staff] Role: Cook; Count: 2"]);
    assert!(load_bytes("a.csv", b"a,b\nx,\"y\nz,w\n").unwrap().1[0].starts_with("line 2: a quote"));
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
    for (sentence, end) in
        [("Ask Dr. Who, e.g. By phone, about 3.5 days. ", "days."), ("他说：“每年有十五天年假。”", "。”")]
    {
        let passages = texts("a.txt", &sentence.repeat(100));
        assert!(passages.len() > 2 && passages.iter().all(|text| text.ends_with(end)), "{passages:?}");
    }
    let code = "    let x = 1;\n".repeat(200);
    assert_eq!(texts("a.md", &format!("```\n{code}```")).join("\n"), code.trim_end());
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
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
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
fn pdf_gives_paragraphs_with_their_pages() {
    // The second file is encrypted, but opens without a password.
    for name in ["cafe.pdf", "restricted.pdf"] {
        let document = one(name, &fixture(name));
        assert_eq!(document.title, "Café handbook");
        assert_eq!(pages(&document), [1, 2, 3]);
        assert_eq!(
            outline(&document),
            [
                "[] The café opens at eight and takes orders from every department. Its well-known dessert is crème \
                 brûlée, and the well-known rule is one each.",
                "[Prices] An espresso costs €2.50.",
                "[Prices] Tea costs €3.00.",
            ]
        );
    }
}

#[test]
fn docx_gives_headings_tables_and_lists() {
    let document = one("cafe.docx", &fixture("cafe.docx"));
    assert_eq!(document.title, "Café handbook");
    assert_eq!(
        outline(&document),
        [
            "[] The café opens at eight & closes at six.",
            "[Prices] Name: Espresso; Price: 2.50\nName: Thé vert; Price: 3.00",
            "[Closing > Steps] 1. Empty the grinder.\n2. Lock up.\n- Keys go in the safe.",
        ]
    );
}

#[test]
fn docx_reads_as_if_changes_were_accepted() {
    let body = "<w:p><w:r><w:t>Open at </w:t></w:r><w:del><w:r><w:delText>nine</w:delText></w:r></w:del>\
                <w:ins><w:r><w:t>eight</w:t></w:r></w:ins><w:r><w:rPr><w:vanish/></w:rPr><w:t>ish</w:t></w:r></w:p>";
    assert_eq!(outline(&one("a.docx", &docx(body))), ["[] Open at eight"]);
}

#[test]
fn pptx_gives_a_page_for_each_shown_slide() {
    let (documents, warnings) = load_bytes("cafe.pptx", &fixture("cafe.pptx")).unwrap();
    assert_eq!((documents[0].title.as_str(), pages(&documents[0])), ("Café handbook", vec![1, 2, 4]));
    assert_eq!(warnings, ["slide 3: hidden, skipped"]);
    assert_eq!(
        outline(&documents[0]),
        [
            "[] For new staff",
            "[Prices] Name: Espresso; Price: 2.50\nName: Thé vert; Price: 3.00\n\nPrices rise in May.",
            "[] Lock up at six.",
        ]
    );
}

#[test]
fn xlsx_shows_values_as_the_sheet_does() {
    let (documents, warnings) = load_bytes("cafe.xlsx", &fixture("cafe.xlsx")).unwrap();
    assert_eq!(warnings, ["sheet Margins: hidden, skipped"]);
    assert_eq!(
        outline(&documents[0]),
        ["[Menu > Spring prices] Kind: Hot; Name: Espresso; Price: 2.5; Tax: 7%; Since: 2021-03-14\n\
          Kind: Hot; Name: Thé vert; Price: 0.3; Tax: 19%; Since: 2022-11-30"]
    );
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let container = |stream: &str| {
        b"\xd0\xcf\x11\xe0".iter().copied().chain(stream.encode_utf16().flat_map(u16::to_le_bytes)).collect()
    };
    let cases: [(&str, Vec<u8>, &str); 13] = [
        ("a.exe", b"x".to_vec(), "unsupported"),
        ("a.pdf", Vec::new(), "empty"),
        ("a.md", b" \r\n".to_vec(), "empty"),
        ("a.jsonl", Vec::new(), "empty"),
        ("a.txt", (0..=255).cycle().take(2000).collect(), "binary"),
        ("a.md", fixture("cafe.pdf"), "binary"),
        ("a.json", b"{\n\"a\": }".to_vec(), "line 2"),
        ("a.pdf", fixture("encrypted.pdf"), "encrypted"),
        ("a.pdf", fixture("scanned.pdf"), "scanned"),
        ("a.pdf", fixture("cafe.pdf")[..500].to_vec(), "broken PDF"),
        ("a.docx", fixture("cafe.xlsx"), "another Office format"),
        ("a.xlsx", container("EncryptedPackage"), "encrypted"),
        ("a.docx", container("WordDocument"), "older Office format"),
    ];
    for (name, bytes, cause) in cases {
        let error = load_bytes(name, &bytes).unwrap_err().to_string();
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert!(matches!(read(file.path(), "a.txt", &mut drop), Err(ReadError::TooLarge { limit: MAX_FILE_BYTES })));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn splitting_caps_passages_and_loses_nothing(words in prop::collection::vec("[a-zA-Z]{1,900}|[年假。é.,\n ]{1,40}", 1..30)) {
        let text = format!("x{}", words.concat());
        let passages = texts("a.txt", &text);
        prop_assert!(passages.iter().all(|text| !text.trim().is_empty() && text.len() <= MAX_PASSAGE_BYTES));
        prop_assert_eq!(passages.concat().replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
    }

    #[test]
    fn no_text_crashes_a_reader(text in "(<t[dr] rowspan=2>|<table>|<li>|---\n|\\[\\[|[-#|*`:;,\"{}\\[\\]()a1年 \n]){0,120}") {
        for name in ["a.md", "a.txt", "a.html", "a.csv", "a.json", "a.jsonl"] {
            prop_assert!(!matches!(load_bytes(name, text.as_bytes()), Err(ReadError::Crashed(_))));
        }
    }
}

pub(super) fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn docx(body: &str) -> Vec<u8> {
    let relations = r#"<Relationships><Relationship Id="1" Type="x/officeDocument" Target="d.xml"/></Relationships>"#;
    archive(&[("_rels/.rels", relations), ("d.xml", &format!("<w:document><w:body>{body}</w:body></w:document>"))])
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), "tests/fixtures/formats", name])).unwrap()
}

fn load_bytes(name: &str, bytes: &[u8]) -> Result<(Vec<Document>, Vec<String>), ReadError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let mut documents = Vec::new();
    let warnings = read(file.path(), name, &mut |document| documents.push(document))?;
    Ok((documents, warnings))
}

fn one(name: &str, bytes: &[u8]) -> Document {
    let (mut documents, warnings) = load_bytes(name, bytes).unwrap();
    assert_eq!((documents.len(), warnings), (1, Vec::new()));
    documents.remove(0)
}

fn texts(name: &str, text: &str) -> Vec<String> {
    one(name, text.as_bytes()).passages.into_iter().map(|passage| passage.text).collect()
}

fn outline(document: &Document) -> Vec<String> {
    document.passages.iter().map(|passage| format!("[{}] {}", passage.headings.join(" > "), passage.text)).collect()
}

fn pages(document: &Document) -> Vec<u32> {
    document.passages.iter().filter_map(|passage| passage.page).collect()
}
