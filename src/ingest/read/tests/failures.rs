//! Files that cannot be read.

use proptest::prelude::*;

use super::*;

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    assert_eq!(texts("a.html", &format!("{}deep", "<span>".repeat(20_000))), ["deep"]);
    assert_eq!(texts("a.md", &format!("{}deep", "> ".repeat(20_000))), ["deep"]);
    assert!(matches!(load_bytes("a.json", "[".repeat(20_000).as_bytes()), Err(ReadError::Broken { .. })));
    let deep = docx(&"<w:sdt>".repeat(20_000), &[]);
    assert!(load_bytes("a.docx", &deep).unwrap_err().to_string().contains("nested"));
}

#[test]
fn a_bad_file_is_named_with_its_cause() {
    let container = |stream: &str| {
        b"\xd0\xcf\x11\xe0".iter().copied().chain(stream.encode_utf16().flat_map(u16::to_le_bytes)).collect()
    };
    let cases: [(&str, Vec<u8>, &str); 19] = [
        ("a.exe", b"x".to_vec(), "unsupported"),
        ("a.pdf", Vec::new(), "empty"),
        ("a.md", b" \r\n".to_vec(), "empty"),
        ("a.jsonl", Vec::new(), "empty"),
        ("a.txt", (0..=255).cycle().take(2000).collect(), "binary"),
        ("a.md", fixture("cafe.pdf"), "binary"),
        ("a.txt", "Hello there".encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16 with no byte-order mark"),
        ("a.txt", ["Привет, мир\nи ".as_bytes(), b"\xff"].concat(), "line 2 is not UTF-8"),
        ("a.rtf", br"{\rtf1 cut".to_vec(), "ends early"),
        ("a.eml", b"Just words".to_vec(), "no sender"),
        ("a.png", b"/etc/hosts".to_vec(), "not in PNG"),
        ("a.odt", archive(&[("META-INF/manifest.xml", "<m><encryption-data/></m>")]), "encrypted"),
        ("a.json", b"{\n\"a\": }".to_vec(), "line 2"),
        ("a.pdf", fixture("encrypted.pdf"), "encrypted"),
        ("a.pdf", fixture("regulations.pdf"), "scanned"),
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
    assert!(matches!(
        reader(Options::default()).read(file.path(), "a.txt", &mut drop),
        Err(ReadError::TooLarge { limit: MAX_FILE_BYTES })
    ));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_text_crashes_a_reader(text in "(<t[dr] rowspan=2>|<table>|<li>|---\n|\\[\\[|[-#|*`:;,\"{}\\[\\]()a1年 \n]){0,120}") {
        for name in ["a.md", "a.txt", "a.html", "a.csv", "a.json", "a.jsonl"] {
            prop_assert!(!matches!(load_bytes(name, text.as_bytes()), Err(ReadError::Crashed(_))));
        }
    }

    #[test]
    fn no_rich_text_crashes_its_reader(text in r"(\\(trowd|cell|row|cellx9|clvmrg|clmgf|par|super|u-1|uc3|bin2|'e9|pict|footnote|intbl) |[{}a\\]){0,60}") {
        let file = format!("{{\\rtf1 {text}}}");
        prop_assert!(!matches!(load_bytes("a.rtf", file.as_bytes()), Err(ReadError::Crashed(_))));
    }
}
