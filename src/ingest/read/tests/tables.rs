//! Tables. All readers share one model, so most shapes are tried in the format that states them most briefly.

use proptest::{collection::vec, prelude::*};

use super::*;

#[test]
fn a_form_is_not_read_as_a_table_with_a_header() {
    let table = |first: &str| texts("a.html", &format!("<table><tr>{first}<tr><td>Floor<td>Ground</table>"));
    assert_eq!(table("<th>Team<td>Sales"), ["Team: Sales\nFloor: Ground"]);
    assert_eq!(table("<td>Phone<td>555 0100"), ["Phone: 555 0100\nFloor: Ground"]);
    assert_eq!(table("<td>Key<td>Value"), ["Key: Floor; Value: Ground"]);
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
fn merged_cells_label_all_that_they_cover_in_every_format() {
    let expected = "Port: Oban; Fare Adult: 9; Fare Child: 4\nPort: Oban; Fare Adult: 7; Fare Child: 7";
    let html = "<table><tr><td rowspan=2>Port<td colspan=2>Fare<tr><td>Adult<td>Child\
                <tr><td rowspan=2>Oban<td>9<td>4<tr><td colspan=2>7</table>";
    assert_eq!(text_of("a.html", html), expected);

    // Each cell is its text and how it is merged: `>` across, `v` down, and `^` or `<` where it is covered.
    let table = |rows: [&[&str]; 4], row: &str, cell: &dyn Fn(&str, &str) -> String| {
        let cells = |cells: &[&str]| cells.iter().map(|own| cell(&own[1..], &own[..1])).collect::<String>();
        rows.map(|own| format!("<{row}>{}</{row}>", cells(own))).concat()
    };
    let rows: [&[&str]; 4] =
        [&["vPort", ">Fare", "<"], &["^", " Adult", " Child"], &["vOban", " 9", " 4"], &["^", ">7", "<"]];
    let word = table(rows, "w:tr", &|text, merge| {
        let settings = match merge {
            "<" => return String::new(),
            ">" => r#"<w:gridSpan w:val="2"/>"#,
            "v" => r#"<w:vMerge w:val="restart"/>"#,
            "^" => "<w:vMerge/>",
            _ => "",
        };
        format!("<w:tc><w:tcPr>{settings}</w:tcPr><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>")
    });
    assert_eq!(text_of("a.docx", docx(&format!("<w:tbl>{word}</w:tbl>"), &[])), expected);
    let slide = table(rows, "a:tr", &|text, merge| {
        let settings = ["", "hMerge='1'", "gridSpan='2'", "rowSpan='2'", "vMerge='1'"][" <>v^".find(merge).unwrap()];
        format!("<a:tc {settings}><a:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></a:txBody></a:tc>")
    });
    assert_eq!(text_of("a.pptx", pptx(&format!("<a:tbl>{slide}</a:tbl>"), &[])), expected);
    let open = table(rows, "t:table-row", &|text, merge| match merge {
        "<" | "^" => "<t:covered-table-cell/>".into(),
        _ => {
            let settings =
                ["", "t:number-columns-spanned='2'", "t:number-rows-spanned='2'"][" >v".find(merge).unwrap()];
            format!("<t:table-cell {settings}><x:p>{text}</x:p></t:table-cell>")
        }
    });
    for (name, kind) in [("a.odt", "text"), ("a.ods", "spreadsheet")] {
        assert_eq!(
            text_of(name, open_document("", &format!("<o:{kind}><t:table>{open}</t:table></o:{kind}>"))),
            expected
        );
    }
    for name in ["fares.xlsx", "fares.xls"] {
        assert_eq!(load_bytes(name, &fixture(name)).unwrap().0[0].passages[0].text, expected);
    }
}

#[test]
fn a_header_may_have_groups_units_or_an_empty_corner() {
    for (file, expected) in [
        (
            ",2025,,2026,\nPort,In,Out,In,Out\nOban,1,2,3,4",
            "Port: Oban; 2025 In: 1; 2025 Out: 2; 2026 In: 3; 2026 Out: 4",
        ),
        ("Boat,Length,Load\n,m,t\nIsla,31,120", "Boat: Isla; Length (m): 31; Load (t): 120"),
        (",Mon,Tue\nOban,1,2\nIona,,4", "Oban; Mon: 1; Tue: 2\nIona; Tue: 4"),
    ] {
        assert_eq!(text_of("a.csv", file), expected);
    }
}

#[test]
fn tables_side_by_side_do_not_mix() {
    let sheet = "Port,Fare,,Boat,Seats\nOban,9,,Isla,80\nIona,7,,Jura,60\n,,,Skye,45";
    assert_eq!(
        texts("a.csv", sheet),
        [
            "Port: Oban; Fare: 9\nPort: Iona; Fare: 7",
            "Boat: Isla; Seats: 80\nBoat: Jura; Seats: 60\nBoat: Skye; Seats: 45"
        ]
    );
}

#[test]
fn a_row_across_the_table_names_the_rows_under_it() {
    let html = "<table><tr><th>Port<th>Fare<tr><td colspan=2>Summer<tr><td>Oban<td>9<tr><td colspan=2>Winter<tr><td>Oban<td>7</table>";
    assert_eq!(text_of("a.html", html), "Summer; Port: Oban; Fare: 9\nWinter; Port: Oban; Fare: 7");
}

#[test]
fn a_box_of_facts_pairs_each_label_with_its_value() {
    let html = "<table><tr><th colspan=2>Puffin<tr><td>Class:<td>Aves<tr><td>Family:<td>Alcidae</table>";
    assert_eq!(text_of("a.html", html), "Puffin\nClass: Aves\nFamily: Alcidae");
}

#[test]
fn a_table_with_no_header_keeps_its_gaps() {
    assert_eq!(text_of("a.csv", "1,,3\n4,5,6"), "| 1 |  | 3 |\n| 4 | 5 | 6 |");
}

#[test]
fn a_sheet_shows_currencies_units_and_padding() {
    for name in ["fares.xlsx", "fares.xls"] {
        let text = read_all(name, fixture(name)).0;
        assert!(
            text.ends_with("Item: Rope; Price: £1,250.00; Weight: 12 kg; Code: 0042; Due: 2026-03-01"),
            "{name}: {text}"
        );
    }
    let warnings = read_all("a.xlsx", fixture("fares.xlsx")).1;
    assert_eq!(warnings, ["sheet Stores: formulas with no saved result were left out; open the file and save it"]);
}

#[test]
fn the_label_of_a_group_in_a_row_of_its_own_is_no_header() {
    let html =
        "<table><tr><th>Year<th>Month<th>Cars<tr><th rowspan=3>2025<tr><td>May<td>410<tr><td>June<td>655</table>";
    assert_eq!(text_of("a.html", html), "Year: 2025; Month: May; Cars: 410\nYear: 2025; Month: June; Cars: 655");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn whatever_its_shape_no_cell_of_a_table_is_lost(rows in vec(vec((0..4_usize, 0..8_usize, 0..8_usize, any::<bool>()), 0..5), 1..7)) {
        let (mut html, mut sheet, mut texts) = (String::new(), String::new(), Vec::new());
        for row in rows {
            html += "<tr>";
            for (kind, down, across, is_label) in row {
                let number = 100 + texts.len();
                let text = [format!("w{number}"), format!("{number}"), format!("({number}x)"), String::new()][kind].clone();
                let (tag, [down, across]) = (if is_label { "th" } else { "td" }, [down, across].map(|span| span.max(5) - 4));
                html += &format!("<{tag} rowspan={down} colspan={across}>{text}");
                sheet += &format!("{text},");
                texts.push(text);
            }
            sheet += "\n";
        }
        for (name, file) in [("a.html", format!("x<table>{html}</table>")), ("a.csv", format!("x\n\n{sheet}"))] {
            let all = outline(&one(name, file.as_bytes())).concat();
            prop_assert!(texts.iter().all(|text| all.contains(text)), "{file}\n{all}");
        }
    }
}
