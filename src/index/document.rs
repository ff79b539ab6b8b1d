//! What a reader produces and the record stores.

use serde::{Deserialize, Serialize};

/// Flat key-value metadata that searches can filter on.
pub(crate) type Attributes = serde_json::Map<String, serde_json::Value>;

/// A document, already split into passages.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    /// Unique within a knowledge base: a relative path such as `hr/leave.md`, or a BEIR `_id`.
    pub name: String,
    pub title: String,
    /// The document's own `http` or `https` address, if it states one.
    pub uri: Option<String>,
    pub attributes: Attributes,
    pub passages: Vec<Passage>,
}

/// The unit of search.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Passage {
    pub text: String,
    /// The headings above the passage, outermost first, without the document's title.
    pub headings: Vec<String>,
    /// The page or slide, counted from 1.
    pub page: Option<u32>,
    /// Neighbours with the same number form one section, to which a short match is widened.
    pub section: u32,
    /// Names of the documents that the passage links to.
    pub links: Vec<String>,
}
