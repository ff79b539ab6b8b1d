//! A zip archive of XML parts that point to each other, as Office, OpenDocument and EPUB files are.

use std::collections::HashMap;
use std::io::{self, Cursor, Read};

use zip::ZipArchive;

use super::builder::{DocumentBuilder, resolve};
use super::xml::Element;
use super::{ReadError, limits::MIB};

const MAX_UNPACKED_BYTES: u64 = 512 * MIB;

pub(super) struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    format: &'static str,
}

/// Where a part's references lead, by id.
#[derive(Default)]
pub(super) struct Relations(HashMap<String, Relation>);

struct Relation {
    /// The last segment of the relation's type, such as `styles`.
    kind: String,
    /// A part's name, or the address of a link.
    target: String,
}

impl<'a> Package<'a> {
    pub(super) fn open(bytes: &'a [u8], format: &'static str) -> Result<Self, ReadError> {
        Self::open_within(bytes, format, MAX_UNPACKED_BYTES)
    }

    fn open_within(bytes: &'a [u8], format: &'static str, limit: u64) -> Result<Self, ReadError> {
        // Office uses its older container both for the formats before 2007 and for files with a password.
        if bytes.starts_with(b"\xd0\xcf\x11\xe0") {
            let marker: Vec<u8> = "EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).collect();
            return Err(match memchr::memmem::find(bytes, &marker) {
                Some(_) => ReadError::Encrypted,
                None => ReadError::broken(format, format!("it is in an older Office format; save it as {format}")),
            });
        }
        let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|error| ReadError::broken(format, error))?;
        // The sizes that an archive states can be false, so they are measured. Damage shows when a part is needed.
        let mut budget = limit + 1;
        for index in 0..archive.len() {
            let Ok(part) = archive.by_index(index) else { continue };
            let mut part = part.take(budget);
            io::copy(&mut part, &mut io::sink()).ok();
            budget = part.limit();
            if budget == 0 {
                return Err(ReadError::UnpacksTooLarge { limit });
            }
        }
        Ok(Self { archive, format })
    }

    /// The name and content of the main part, whose root must be `root`.
    pub(super) fn main(&mut self, root: &str) -> Result<(String, Element), ReadError> {
        let name = self.relations("").of_kind("officeDocument").map(str::to_owned);
        let name = name.ok_or_else(|| ReadError::broken(self.format, "it is a zip archive with no Office document"))?;
        let element = self.part(&name)?;
        if element.name != root {
            return Err(ReadError::broken(self.format, "it holds another Office format; check its extension"));
        }
        Ok((name, element))
    }

    pub(super) fn bytes(&mut self, name: &str) -> Result<Vec<u8>, ReadError> {
        let format = self.format;
        let broken = |cause: &dyn std::fmt::Display| ReadError::broken(format, format!("{name}: {cause}"));
        let mut bytes = Vec::new();
        let mut part = self.archive.by_name(name).map_err(|error| broken(&error))?;
        part.read_to_end(&mut bytes).map_err(|error| broken(&error))?;
        Ok(bytes)
    }

    pub(super) fn part(&mut self, name: &str) -> Result<Element, ReadError> {
        // These formats allow UTF-8, and UTF-16 with its mark.
        let bytes = self.bytes(name)?;
        Element::parse(&encoding_rs::UTF_8.decode(&bytes).0)
            .map_err(|error| ReadError::broken(self.format, format!("{name}: {error}")))
    }

    /// A part that the document can be read without.
    pub(super) fn optional_part(&mut self, name: Option<&str>) -> Element {
        name.and_then(|name| self.part(name).ok()).unwrap_or_default()
    }

    pub(super) fn relations(&mut self, part: &str) -> Relations {
        let (folder, file) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let list = self.optional_part(Some(&format!("{folder}_rels/{file}.rels")));
        let relations = list.children.iter().filter_map(|relation| {
            let target = relation.attribute("Target")?;
            let is_external = relation.attribute("TargetMode") == Some("External");
            let target = if is_external { target.to_owned() } else { resolve(part, target)? };
            let kind = relation.attribute("Type")?.rsplit('/').next()?.to_owned();
            Some((relation.attribute("Id")?.to_owned(), Relation { kind, target }))
        });
        Relations(relations.collect())
    }

    pub(super) fn read_title(&mut self, builder: &mut DocumentBuilder) {
        let relations = self.relations("");
        if let Some(title) = self.optional_part(relations.of_kind("core-properties")).child("title") {
            builder.stated_title(&title.text);
        }
    }
}

impl Relations {
    pub(super) fn of_kind(&self, kind: &str) -> Option<&str> {
        self.all_of_kind(kind).first().copied()
    }

    pub(super) fn all_of_kind(&self, kind: &str) -> Vec<&str> {
        let relations = self.0.values().filter(|relation| relation.kind == kind);
        let mut targets: Vec<_> = relations.map(|relation| relation.target.as_str()).collect();
        targets.sort_unstable();
        targets
    }

    /// Where `element` points, if that is something of `kind`.
    pub(super) fn target(&self, element: &Element, attribute: &str, kind: &str) -> Option<&str> {
        let relation = self.0.get(element.prefixed_attribute(attribute)?)?;
        (relation.kind == kind).then_some(relation.target.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unpacked_size_is_capped() {
        let bytes = super::super::tests::archive(&[("a.xml", &"a".repeat(600)), ("b.xml", &"b".repeat(600))]);
        assert!(Package::open_within(&bytes, "DOCX", 1200).is_ok());
        assert!(matches!(Package::open_within(&bytes, "DOCX", 1199), Err(ReadError::UnpacksTooLarge { limit: 1199 })));
    }
}
