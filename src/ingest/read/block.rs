//! The unit of a document that the readers write and the splitter packs into passages.

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    /// Lower levels enclose higher ones. Without text, it only ends the open headings of its level.
    Heading(u8),
    #[default]
    Paragraph,
    Item,
    Code,
    Row,
    /// The start of a page or slide. Has no text.
    Page(u32),
    /// The place of a picture that a vision model is to describe, by its index. Has no text.
    Figure(usize),
}

#[derive(Debug, Default)]
pub(super) struct Block {
    pub kind: Kind,
    pub text: String,
    /// Names of linked documents, each with its byte offset in `text`.
    pub links: Vec<(usize, String)>,
}
