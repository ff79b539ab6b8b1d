//! EPUB books: their chapters, in reading order.

use regex::Regex;

use super::builder::{DocumentBuilder, resolve};
use super::decode::decode_page;
use super::package::Package;
use super::{ReadError, html, pictures};

pub(super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "EPUB")?;
    let container = package.part("META-INF/container.xml")?;
    let root = container.find("rootfile").into_iter().find_map(|root| root.attribute("full-path")).unwrap_or_default();
    let book = package.part(root)?;
    book.at(&["metadata", "title"]).into_iter().for_each(|title| builder.title(&title.text));
    let (items, locks) = (book.by_id("item", "id"), package.optional_part(Some("META-INF/encryption.xml")));
    let locked: Vec<_> =
        locks.find("CipherReference").iter().filter_map(|lock| resolve("", lock.attribute("URI")?)).collect();
    // To an HTML parser, `<title/>` only opens a title.
    let empty_element = Regex::new(r"<(a|div|iframe|p|script|span|style|sub|sup|title)\b([^<>]*)/>");
    let empty_element = empty_element.map_err(|error| ReadError::broken("EPUB", error))?;
    for entry in book.find("itemref") {
        let name = entry.attribute("idref").and_then(|id| resolve(root, items.get(id)?.attribute("href")?));
        let name = name.ok_or_else(|| ReadError::broken("EPUB", "a chapter is missing"))?;
        if locked.contains(&name) {
            return Err(ReadError::Encrypted);
        }
        let text = decode_page(&package.bytes(&name)?)?;
        for address in html::read_chapter(&empty_element.replace_all(&text, "<$1$2></$1>"), builder) {
            if let Some(Ok(picture)) = resolve(&name, &address).map(|picture| package.bytes(&picture)) {
                pictures::read_figure(&picture, builder);
            }
        }
    }
    Ok(())
}
