//! PowerPoint presentations. A slide is a page, its title a heading, and its speaker notes follow its text.

use super::super::ReadError;
use super::super::block::Kind;
use super::super::builder::DocumentBuilder;
use super::super::package::Package;
use super::super::xml::Element;
use super::drawing::Drawing;

pub(in super::super) fn read(bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    let mut package = Package::open(bytes, "PPTX")?;
    let (name, presentation) = package.main("presentation")?;
    package.read_title(builder);
    let slides = package.relations(&name);
    for (number, entry) in (1..).zip(presentation.child("sldIdLst").into_iter().flat_map(|list| &list.children)) {
        let missing = || ReadError::broken("PPTX", format!("slide {number} is missing"));
        let name = slides.target(entry, "id", "slide").ok_or_else(missing)?;
        let slide = package.part(name)?;
        if matches!(slide.attribute("show"), Some("0" | "false")) {
            builder.warnings.push(format!("slide {number}: hidden, skipped"));
            continue;
        }
        let relations = package.relations(name);
        let notes = package.optional_part(relations.of_kind("notesSlide"));
        builder.page(number);
        builder.close_headings(1);
        if ["comments", "modernComment"].iter().any(|kind| relations.of_kind(kind).is_some()) {
            builder.warnings.push(format!("slide {number}: comments were not read"));
        }
        let mut reader = Drawing { package: &mut package, relations: &relations, builder, skips: is_apart };
        reader.builder.begin(Kind::Heading(1));
        slide.find("sp").into_iter().filter(|shape| is_title(shape)).for_each(|shape| reader.runs(shape));
        reader.builder.end();
        reader.shapes(&slide);
        notes.find("sp").into_iter().filter(|shape| role(shape) == "body").for_each(|shape| reader.shapes(shape));
    }
    Ok(())
}

/// The title, and what every slide repeats.
fn is_apart(shape: &Element) -> bool {
    is_title(shape) || matches!(role(shape), "dt" | "ftr" | "sldNum")
}

/// The kind of placeholder that a shape fills, if any.
fn role(shape: &Element) -> &str {
    shape.at(&["nvSpPr", "nvPr", "ph"]).and_then(|placeholder| placeholder.attribute("type")).unwrap_or_default()
}

fn is_title(shape: &Element) -> bool {
    matches!(role(shape), "title" | "ctrTitle")
}
