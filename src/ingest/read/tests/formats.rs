//! Books, mail, rich text and OpenDocument.

use super::*;

#[test]
fn a_book_is_read_in_the_order_of_its_spine() {
    let book = "<package><metadata><dc:title>Tides</dc:title></metadata>\
                <manifest><item id='a' href='a.xhtml'/><item id='b' href='b%20c.xhtml'/></manifest>\
                <spine><itemref idref='b'/><itemref idref='a'/></spine></package>";
    let file = archive(&[
        ("META-INF/container.xml", "<container><rootfile full-path='text/book.opf'/></container>"),
        ("text/book.opf", book),
        ("text/a.xhtml", "<html><head><title/></head><body><h1>Ebb</h1><p>It falls.</p></body></html>"),
        ("text/b c.xhtml", "<h1>Flood</h1><p>It rises.</p>"),
    ]);
    let document = one("a.epub", &file);
    assert_eq!(
        (document.title.as_str(), outline(&document)),
        ("Tides", vec!["[Flood] It rises.".into(), "[Ebb] It falls.".into()])
    );
}

#[test]
fn a_message_gives_its_header_its_text_and_its_attachments() {
    let part = |header: &str, body: &[u8]| [b"--b\r\n", header.as_bytes(), b"\r\n\r\n", body, b"\r\n"].concat();
    let attached =
        |name: &str, kind: &str| format!("Content-Type: {kind}\r\nContent-Disposition: attachment; filename={name}");
    let file = [
        b"From: Office <office@example.com>\r\nSubject: =?utf-8?q?Caf=C3=A9?=\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n".to_vec(),
        part("Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable", b"Th=E9 is dearer."),
        part(&attached("a.csv", "text/csv; charset=iso-8859-1"), b"Name,Price\r\nTh\xe9,3"),
        // Mail programs attach a file as it is, and state no encoding for it.
        part(&attached("b.csv", "text/csv"), b"Name,Price\r\nCr\xe8me br\xfbl\xe9e,5"),
        part(&attached("c.zip", "application/zip"), b"PK"),
        b"--b--\r\n".to_vec(),
    ];
    let (documents, warnings) = load_bytes("a.eml", &file.concat()).unwrap();
    assert_eq!(
        outline(&documents[0])[..3],
        [
            "[] From: Office <office@example.com>\nSubject: Café\n\nThé is dearer.",
            "[Attachment a.csv] Name: Thé; Price: 3",
            "[Attachment b.csv] Name: Crème brûlée; Price: 5"
        ]
    );
    assert!(warnings.len() == 1 && warnings[0].starts_with("attachment c.zip: unsupported"), "{warnings:?}");
}

#[test]
fn rich_text_is_decoded_by_its_fonts_and_keeps_its_tables() {
    let file = r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset204 Arial;}}{\*\generator x}
        \pard Caf\'e9 {\f1\'c4\'e0} \u8364?5\par
        \trowd\cellx1\cellx2\intbl Port\cell Fare\cell\row
        \trowd\cellx1\cellx2\intbl Oban\cell 9\cell\row\pard}";
    assert_eq!(text_of("a.rtf", file), "Café Да €5\n\nPort: Oban; Fare: 9");
}

#[test]
fn open_document_gives_headings_notes_and_slides() {
    let text = "<o:text><x:h x:outline-level='1'>Harbour</x:h><x:h x:outline-level='2'>Dues</x:h>\
                <x:p>They are 12<x:note><x:note-citation>1</x:note-citation><x:p>Before tax</x:p></x:note> a day.</x:p></o:text>";
    assert_eq!(outline(&one("a.odt", &open_document("", text))), ["[Dues] They are 12 (Before tax) a day."]);
    let slide = |title, text| {
        let frame =
            |class, text| format!("<d:frame p:class='{class}'><d:text-box><x:p>{text}</x:p></d:text-box></d:frame>");
        format!("<d:page>{}{}</d:page>", frame("outline", text), frame("title", title))
    };
    let slides =
        format!("<o:presentation>{}{}</o:presentation>", slide("Harbour", "Welcome"), slide("Dues", "12 a day"));
    let document = one("a.odp", &open_document("", &slides));
    assert_eq!(
        (pages(&document), outline(&document)),
        (vec![1, 2], vec!["[] Welcome".into(), "[Dues] 12 a day".into()])
    );
}
