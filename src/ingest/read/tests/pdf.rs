//! PDF, from pages that are drawn here.

use super::*;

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
fn columns_are_read_one_after_the_other_however_they_were_drawn() {
    let left = [
        "The ferry leaves the north pier",
        "at seven on every working day",
        "and calls at both of the islands",
        "before it turns for home again.",
    ];
    let right = [
        "Tickets are sold in the office",
        "beside the slip until ten minutes",
        "before each boat is due to sail",
        "and never once it is under way.",
    ];
    let line = |column: usize, row: usize| text([72, 320][column], 700 - 12 * row as i32, [left, right][column][row]);
    let by_row: String = (0..8).map(|at| line(at % 2, at / 2)).collect();
    let by_column: String = (0..8).map(|at| line(at / 4, at % 4)).collect();
    for page in [by_row, by_column] {
        assert_eq!(text_of("a.pdf", pdf(&[&page])), format!("{}\n\n{}", left.join(" "), right.join(" ")));
    }
}

#[test]
fn a_table_keeps_its_labels_past_empty_cells_and_page_breaks_with_or_without_rules() {
    let table = |rows: &[[&str; 3]], has_rules: bool| {
        let cell = |at: usize| text(72 + 100 * (at % 3) as i32, 700 - 16 * (at / 3) as i32, rows[at / 3][at % 3]);
        let bottom = 712 - 16 * rows.len();
        let across = (bottom..=712).step_by(16).map(|y| format!("68 {y} m 368 {y} l S "));
        let down = (68..=368).step_by(100).map(|x| format!("{x} {bottom} m {x} 712 l S "));
        (0..3 * rows.len()).map(cell).chain(across.chain(down).filter(|_| has_rules)).collect::<String>()
    };
    let first = [["Part", "Ordered", "Counted"], ["Rope", "40", "38"], ["Chain", "", "12"], ["Buoy", "7", ""]];
    let second = [["Flare", "20", "19"], ["Oar", "", "5"], ["Pump", "2", "3"]];
    for has_rules in [true, false] {
        let document = one("a.pdf", &pdf(&[&table(&first, has_rules), &table(&second, has_rules)]));
        assert_eq!(
            outline(&document),
            [
                "[] Part: Rope; Ordered: 40; Counted: 38\nPart: Chain; Counted: 12\nPart: Buoy; Ordered: 7",
                "[] Part: Flare; Ordered: 20; Counted: 19\nPart: Oar; Counted: 5\nPart: Pump; Ordered: 2; Counted: 3"
            ],
            "{has_rules}"
        );
    }
}

#[test]
fn a_hyphen_stays_if_the_word_has_it_elsewhere() {
    let lines = [
        "The form must be signed by your co-",
        "owner, and then sent to the depart-",
        "ment. Each co-owner keeps a copy.",
    ];
    let page: String = (0..3).map(|at| text(72, 700 - 12 * at as i32, lines[at])).collect();
    assert_eq!(
        text_of("a.pdf", pdf(&[&page])),
        "The form must be signed by your co-owner, and then sent to the department. Each co-owner keeps a copy."
    );
}

#[test]
fn right_to_left_text_is_stored_in_the_order_of_reading() {
    // From the left: the last word backwards, a number, and the first word backwards.
    assert_eq!(text_of("a.pdf", pdf(&["BT /Hebrew 10 Tf 72 700 Td (fed 25 cba) Tj ET"])), "אבג 25 דהו");
}

#[test]
fn a_standard_chinese_font_needs_no_embedding() {
    assert_eq!(text_of("a.pdf", pdf(&["BT /Song 10 Tf 72 700 Td <5e745047> Tj ET"])), "年假");
}

#[test]
fn the_values_in_a_form_stand_beside_their_labels() {
    let fields = "/Annots [<< /Subtype /Widget /FT /Tx /V (Isla) /Rect [130 696 230 710] >> \
                  << /Subtype /Widget /FT /Btn /AS /Yes /Rect [58 676 70 690] >>]";
    let page = text(72, 700, "Boat name:") + &text(72, 680, "Insured");
    assert_eq!(text_of("a.pdf", pdf_with(&[&page], fields)), "Boat name: Isla\n\n☒ Insured");
}

pub(super) fn text(x: i32, y: i32, words: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({words}) Tj ET ")
}

pub(super) fn pdf(pages: &[&str]) -> Vec<u8> {
    pdf_with(pages, "")
}

/// Each page has the given content, and `entries` in its dictionary.
fn pdf_with(pages: &[&str], entries: &str) -> Vec<u8> {
    let stream = |content: &str| format!("<< /Length {} >> stream\n{content}\nendstream", content.len());
    let fonts = "/F << /Subtype /Type1 /BaseFont /Helvetica >> \
                 /Hebrew << /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 3 0 R >> \
                 /Song << /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H /DescendantFonts [<< \
                 /Subtype /CIDFontType0 /BaseFont /STSong-Light /FontDescriptor << /FontName /STSong-Light /Flags 6 >> \
                 /CIDSystemInfo << /Registry (Adobe) /Ordering (GB1) /Supplement 2 >> >>] >>";
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 595 842] >>", pages.len()),
        stream(
            "1 begincodespacerange <00> <ff> endcodespacerange 2 beginbfrange <20> <39> <0020> <61> <66> <05d0> endbfrange",
        ),
    ];
    for page in pages {
        let content = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Contents {content} 0 R /Resources << /Font << {fonts} >> >> {entries} >>"
        ));
        objects.push(stream(page));
    }
    let (mut file, mut table) = ("%PDF-1.4\n".to_owned(), "0000000000 65535 f \n".to_owned());
    for (number, object) in (1..).zip(&objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj {object} endobj\n");
    }
    let size = objects.len() + 1;
    format!("{file}xref\n0 {size}\n{table}trailer << /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF", file.len())
        .into()
}

#[test]
fn a_line_that_was_drawn_last_is_read_where_it_stands() {
    let page = [
        (72, 680, "It is due in May."),
        (72, 640, "Note"),
        (72, 600, "Thank you."),
        (200, 640, "Paid"),
        (72, 700, "Invoice 7"),
    ];
    let page: String = page.map(|(x, y, words)| text(x, y, words)).concat();
    let words = text_of("a.pdf", pdf(&[&page])).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(words, "Invoice 7 It is due in May. Note Paid Thank you.");
}
