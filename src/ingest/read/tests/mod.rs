mod failures;
mod formats;
mod meaning;
mod office;
mod pdf;
mod splitting;
mod tables;
mod text;

use std::io::{Cursor, Write};
use std::path::PathBuf;

use proptest::test_runner::{Config as ProptestConfig, RngSeed};

use super::*;

pub(super) fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(PathBuf::from_iter([env!("CARGO_MANIFEST_DIR"), "tests/fixtures/formats", name])).unwrap()
}

fn load_bytes(name: &str, bytes: &[u8]) -> Result<(Vec<Document>, Vec<String>), ReadError> {
    load_with(Options::default(), name, bytes)
}

fn reader(options: Options) -> Reader {
    Reader {
        options: options.into(),
        budget: Budget::new(None),
        vision: None,
        service: None,
        id: String::new(),
        provisional_id: String::new(),
    }
}

fn load_with(options: Options, name: &str, bytes: &[u8]) -> Result<(Vec<Document>, Vec<String>), ReadError> {
    let mut documents = Vec::new();
    Format::of(name).ok_or(ReadError::Unsupported)?;
    let outcome = reader(options).read_whole(on_disk(bytes)?.path(), name, &mut |document| documents.push(document))?;
    Ok((documents, outcome.warnings))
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

/// An Office file whose main part is `main`. It refers to each of `parts`, given as its kind and content, by that kind.
fn package(main: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let list = |kinds: &mut dyn Iterator<Item = &str>| {
        let entry = |kind| format!(r#"<Relationship Id="{kind}" Type="x/{kind}" Target="/{kind}.xml"/>"#);
        format!("<Relationships>{}</Relationships>", kinds.map(entry).collect::<String>())
    };
    let (root, own) = (list(&mut ["officeDocument"].into_iter()), list(&mut parts.iter().map(|part| part.0)));
    let mut files = vec![("_rels/.rels".to_owned(), root.as_str())];
    for (kind, content) in [("officeDocument", main)].iter().chain(parts) {
        files.extend([(format!("{kind}.xml"), *content), (format!("_rels/{kind}.xml.rels"), &own)]);
    }
    archive(&files.iter().map(|(name, content)| (name.as_str(), *content)).collect::<Vec<_>>())
}

fn docx(body: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    package(&format!("<w:document><w:body>{body}</w:body></w:document>"), parts)
}

/// A presentation of one slide.
fn pptx(shapes: &str, parts: &[(&str, &str)]) -> Vec<u8> {
    let slide = format!("<p:sld>{shapes}</p:sld>");
    let main = r#"<p:presentation><p:sldIdLst><p:sldId r:id="slide"/></p:sldIdLst></p:presentation>"#;
    package(main, &[&[("slide", slide.as_str())], parts].concat())
}

fn open_document(styles: &str, body: &str) -> Vec<u8> {
    let content =
        format!("<o:document><o:automatic-styles>{styles}</o:automatic-styles><o:body>{body}</o:body></o:document>");
    archive(&[("content.xml", &content)])
}

/// A file's text, and its warnings.
fn read_all(name: &str, bytes: impl AsRef<[u8]>) -> (String, Vec<String>) {
    let (documents, warnings) = load_bytes(name, bytes.as_ref()).unwrap();
    (documents[0].passages.iter().map(|passage| passage.text.as_str()).collect::<Vec<_>>().join("\n\n"), warnings)
}

/// The text of a file that gives no warning.
#[track_caller]
fn text_of(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let (text, warnings) = read_all(name, bytes);
    assert_eq!(warnings, [""; 0], "{name}");
    text
}

fn seeded() -> ProptestConfig {
    ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}
