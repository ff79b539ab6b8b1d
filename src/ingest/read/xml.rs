//! A small XML tree. In the formats that use it, local names are enough to tell elements apart.

use std::collections::HashMap;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

/// Bounds the recursion of everything that walks the tree.
const MAX_DEPTH: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Element {
    pub name: String,
    /// The text before its first child.
    pub text: String,
    /// The text between its end and its next sibling.
    pub tail: String,
    pub children: Vec<Element>,
    attributes: Vec<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum XmlError {
    #[error(transparent)]
    Syntax(#[from] quick_xml::Error),
    #[error("elements are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("the XML ends early")]
    Truncated,
}

impl Element {
    pub(super) fn parse(xml: &str) -> Result<Self, XmlError> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            match (reader.read_event()?, open.last_mut()) {
                (Event::Start(start), _) => open.push(Self::new(&start)),
                (Event::End(_), _) => match (open.pop(), open.last_mut()) {
                    (Some(element), Some(parent)) => parent.children.push(element),
                    (root, _) => return root.ok_or(XmlError::Truncated),
                },
                (Event::Text(text), Some(element)) => element.end_of_text().push_str(&text),
                (Event::CData(text), Some(element)) => element.end_of_text().push_str(&text),
                (Event::GeneralRef(name), Some(element)) => {
                    element
                        .end_of_text()
                        .push_str(&quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default());
                }
                (Event::Eof, _) => return Err(XmlError::Truncated),
                _ => {}
            }
            if open.len() > MAX_DEPTH {
                return Err(XmlError::TooDeep);
            }
        }
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&str> {
        let plain = self.attributes.iter().find(|(key, _)| key == name);
        plain.map(|(_, value)| value.as_str()).or_else(|| self.prefixed_attribute(name))
    }

    /// Tells `r:id` from `id`.
    pub(super) fn prefixed_attribute(&self, name: &str) -> Option<&str> {
        let is_named = |key: &str| key.split_once(':').is_some_and(|(_, local)| local == name);
        self.attributes.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value.as_str())
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.name == name)
    }

    pub(super) fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |element, name| element.child(name))
    }

    /// The `val` attribute of the element at `path`.
    pub(super) fn value(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.attribute("val")
    }

    /// The outermost descendants called `name`.
    pub(super) fn find(&self, name: &str) -> Vec<&Self> {
        self.children.iter().flat_map(|child| if child.name == name { vec![child] } else { child.find(name) }).collect()
    }

    /// The `val` attribute of the element at `path`, as a number.
    pub(super) fn number<T: std::str::FromStr>(&self, path: &[&str]) -> Option<T> {
        self.value(path)?.parse().ok()
    }

    /// The attribute as a count that is 1 unless it says otherwise.
    pub(super) fn count(&self, name: &str) -> usize {
        self.attribute(name).and_then(|count| count.parse().ok()).unwrap_or(1)
    }

    /// The outermost descendants called `name`, by their attribute `id`.
    pub(super) fn by_id(&self, name: &str, id: &str) -> HashMap<&str, &Self> {
        self.find(name).into_iter().filter_map(|element| Some((element.attribute(id)?, element))).collect()
    }

    fn end_of_text(&mut self) -> &mut String {
        self.children.last_mut().map_or(&mut self.text, |child| &mut child.tail)
    }

    fn new(start: &BytesStart<'_>) -> Self {
        let attributes = start.attributes().flatten().filter_map(|attribute| {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
            Some((attribute.key.as_ref().to_owned(), value.into_owned()))
        });
        Self { name: start.local_name().as_ref().to_owned(), attributes: attributes.collect(), ..Self::default() }
    }
}
