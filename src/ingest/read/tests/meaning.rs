//! Styles and numbers that change what a text says, in every format that has them.

use super::pdf::{pdf, text};
use super::*;

#[test]
fn raised_lowered_and_struck_out_text_keeps_its_meaning() {
    // Each run is plain, raised, lowered or struck out.
    let runs = [("10", 0), ("6", 1), (" CO", 0), ("2", 2), (" in ", 0), ("45", 3), ("30 days", 0)];
    let written = |styles: [&str; 4]| runs.map(|(text, style)| styles[style].replace('#', text)).concat();
    let wrapped = |run: &str, styles: [&str; 4]| {
        written(styles.map(|style| run.replace('@', style)).each_ref().map(String::as_str))
    };
    let html = written(["#", "<sup>#</sup>", "<sub>#</sub>", "<del>#</del>"]);
    let word = ["", "<w:vertAlign w:val='superscript'/>", "<w:vertAlign w:val='subscript'/>", "<w:strike/>"];
    let word = wrapped("<w:r><w:rPr>@</w:rPr><w:t>#</w:t></w:r>", word);
    let slide = wrapped(
        "<a:r><a:rPr @/><a:t>#</a:t></a:r>",
        ["", "baseline='30000'", "baseline='-25000'", "strike='sngStrike'"],
    );
    let open = wrapped("<x:span x:style-name='@'>#</x:span>", ["", "up", "down", "out"]);
    let styles = [
        ("up", "text-position='super 58%'"),
        ("down", "text-position='sub 58%'"),
        ("out", "text-line-through-style='solid'"),
    ];
    let styles =
        styles.map(|(name, own)| format!("<s:style s:name='{name}'><s:text-properties s:{own}/></s:style>")).concat();
    let drawn = written(["/F 10 Tf 0 Ts (#) Tj ", "/F 6 Tf 4 Ts (#) Tj ", "/F 6 Tf -2 Ts (#) Tj ", "(#) Tj "]);
    let files = [
        ("a.html", html.clone().into_bytes()),
        ("a.md", html.replace("<del>45</del>", "~~45~~").into_bytes()),
        ("a.docx", docx(&format!("<w:p>{word}</w:p>"), &[])),
        ("a.pptx", pptx(&format!("<p:txBody><a:p>{slide}</a:p></p:txBody>"), &[])),
        ("a.odt", open_document(&styles, &format!("<o:text><x:p>{open}</x:p></o:text>"))),
        ("a.rtf", format!(r"{{\rtf1 {}}}", written(["#", r"{\super #}", r"{\sub #}", r"{\strike #}"])).into_bytes()),
        ("a.xlsx", fixture("styled.xlsx")),
        ("a.pdf", pdf(&[&format!("BT 100 700 Td {drawn} ET 148.9 703 m 160 703 l S {}", text(100, 600, ""))])),
    ];
    for (name, bytes) in files {
        assert_eq!(
            read_all(name, bytes),
            ("10⁶ CO₂ in 30 days".into(), vec!["struck-out text was left out".into()]),
            "{name}"
        );
    }
}

#[test]
fn other_raised_text_does_not_run_into_its_word() {
    assert_eq!(
        text_of("a.html", "2<sup>n+1</sup> on the 1<sup>st</sup> for 40<sup>[2]</sup> or 40<sup>a</sup>"),
        "2^(n+1) on the 1st for 40[2] or 40^a"
    );
}

#[test]
fn equations_read_as_they_would_be_typed() {
    let run = |text| format!("<m:r><m:t>{text}</m:t></m:r>");
    let square = format!("<m:sSup><m:e>{}</m:e><m:sup>{}</m:sup></m:sSup>", run("v"), run("2"));
    let office = format!(
        "<w:p><m:oMath>{}<m:f><m:num>{square}</m:num><m:den>{}</m:den></m:f></m:oMath></w:p>",
        run("h="),
        run("2g")
    );
    let mathml =
        "<math><mi>h=</mi><mfrac><msup><mi>v</mi><mn>2</mn></msup><mrow><mn>2</mn><mi>g</mi></mrow></mfrac></math>";
    assert_eq!([text_of("a.docx", docx(&office, &[])), text_of("a.html", mathml)], ["h= (v²)/(2g)"; 2]);
    let two = ["a=b", "c=d"].map(|text| format!("<m:oMath>{}</m:oMath>", run(text))).concat();
    assert_eq!(text_of("a.docx", docx(&format!("<w:p>{two}</w:p>"), &[])), "a=b; c=d");
}

#[test]
fn lists_keep_their_numbers() {
    let item = |text| {
        format!("<a:p><a:pPr><a:buAutoNum type='alphaLcPeriod' startAt='3'/></a:pPr><a:r><a:t>{text}</a:t></a:r></a:p>")
    };
    let style = "<x:list-style s:name='L'><x:list-level-style-number x:level='1' s:num-format='a' s:num-suffix='.' x:start-value='3'/></x:list-style>";
    let list = "<o:text><x:list x:style-name='L'><x:list-item><x:p>Moor</x:p></x:list-item><x:list-item><x:p>Pay</x:p></x:list-item></x:list></o:text>";
    for (name, bytes) in [
        ("a.html", b"<ol type=a start=3><li>Moor<li>Pay</ol>".to_vec()),
        ("a.pptx", pptx(&format!("<p:txBody>{}{}</p:txBody>", item("Moor"), item("Pay")), &[])),
        ("a.odt", open_document(style, list)),
    ] {
        assert_eq!(text_of(name, bytes), "c. Moor\nd. Pay", "{name}");
    }
    assert_eq!(text_of("a.md", "7. Moor\n8. Pay"), "7. Moor\n8. Pay");
    let cell = "<table><tr><th>Task<th>Steps<tr><td>Dock<td><ol><li>Moor<li>Pay</ol></table>";
    assert_eq!(text_of("a.html", cell), "Task: Dock; Steps: 1. Moor 2. Pay");
}
