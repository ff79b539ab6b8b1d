//! Word, PowerPoint and Excel.

use super::*;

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
    assert_eq!(outline(&one("a.docx", &docx(body, &[]))), ["[] Open at eight"]);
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
fn clauses_have_the_numbers_that_word_shows() {
    let level = |depth, format, text| {
        format!(
            r#"<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{text}"/></w:lvl>"#
        )
    };
    let levels =
        level(0, "upperRoman", "Article %1") + &level(1, "decimal", "%1.%2") + &level(2, "lowerLetter", "(%3)");
    let numbering = format!(
        r#"<w:numbering><w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>
           <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
           <w:num w:numId="2"><w:abstractNumId w:val="0"/>
           <w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>"#
    );
    let clause = |(list, depth)| {
        format!(
            r#"<w:p><w:pPr><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list}"/></w:numPr></w:pPr><w:r><w:t>x</w:t></w:r></w:p>"#
        )
    };
    let body = [(1, 0), (1, 1), (1, 2), (1, 2), (1, 1), (1, 0), (1, 2), (1, 1), (2, 0)].map(clause).concat();
    assert_eq!(
        text_of("a.docx", docx(&body, &[("numbering", &numbering)])),
        "Article I x\nI.1 x\n(a) x\n(b) x\nI.2 x\nArticle II x\n(a) x\nII.2 x\nArticle IX x"
    );
}

#[test]
fn a_footnote_stays_with_its_sentence_and_a_text_box_follows_its_paragraph() {
    let run = |text| format!("<w:r><w:t>{text}</w:t></w:r>");
    let boxed = format!("<w:txbxContent><w:p>{}</w:p></w:txbxContent>", run("Mind the gap."));
    let body = format!(
        r#"<w:p>{}<w:r><w:footnoteReference w:id="2"/></w:r><w:r><mc:Choice>{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback></w:r>{}</w:p>"#,
        run("It costs 12"),
        run(" a day.")
    );
    let notes =
        format!(r#"<w:footnotes><w:footnote w:id="2"><w:p>{}</w:p></w:footnote></w:footnotes>"#, run("Before tax"));
    assert_eq!(
        text_of("a.docx", docx(&body, &[("footnotes", &notes)])),
        "It costs 12 (Before tax) a day.\n\nMind the gap."
    );
}

#[test]
fn a_chart_gives_its_data_and_a_picture_its_alt_text() {
    let points = |name, values: [&str; 2]| {
        format!(
            r#"<c:{name}><c:pt idx="0"><c:v>{}</c:v></c:pt><c:pt idx="1"><c:v>{}</c:v></c:pt></c:{name}>"#,
            values[0], values[1]
        )
    };
    let chart = format!(
        "<c:chartSpace><c:chart><c:title><a:p><a:t>Crossings</a:t></a:p></c:title>\
         <c:ser><c:tx><c:v>Cars</c:v></c:tx>{}{}</c:ser></c:chart></c:chartSpace>",
        points("cat", ["May", "June"]),
        points("val", ["410", "655"])
    );
    let shapes = r#"<p:cNvPr descr="The new pier"/><c:chart r:id="chart"/>"#;
    let expected = "The new pier\n\nChart: Crossings\nMay; Cars: 410\nJune; Cars: 655";
    assert_eq!(text_of("a.pptx", pptx(shapes, &[("chart", &chart)])), expected);
    let drawing = r#"<w:p><w:r><wp:docPr descr="The new pier"/><c:chart r:id="chart"/></w:r></w:p>"#;
    assert_eq!(text_of("a.docx", docx(drawing, &[("chart", &chart)])), expected);
}
