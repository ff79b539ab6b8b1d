//! Packs blocks into passages. Nothing overlaps, and only white space is lost between passages.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::block::{Block, Kind};
use crate::index::Passage;
use crate::text::{clip, encoder_tokens, is_shortened};

/// About 200 English words or 400 Han. An embedder that reads fewer tokens gets shorter passages.
pub(super) const MAX_PASSAGE_BYTES: usize = 1200;
/// An encoder's tokens for the start and the end.
const SPECIAL_TOKENS: f32 = 2.0;
const MAX_LINKS: usize = 64;
/// Whether a full stop ends a sentence depends on the next word.
const LOOK_AHEAD_BYTES: usize = 32;

type Split = (Vec<Passage>, Vec<(usize, Passage)>);

/// Gives the passages, and for each figure an empty one with its page and headings. `None` past `max_bytes`.
pub(super) fn split(blocks: Vec<Block>, title: &str, tokens: Option<usize>, max_bytes: u64) -> Option<Split> {
    let mut splitter = Splitter { title, window: tokens.map(|tokens| tokens as f32), ..Splitter::default() };
    let (mut places, mut counted, mut bytes) = (Vec::new(), 0, 0);
    for block in blocks {
        let whole = splitter.passages.len().saturating_sub(1);
        (bytes, counted) = (bytes + size_of(&splitter.passages[counted..whole]), whole);
        if bytes > max_bytes {
            return None;
        }
        match block.kind {
            Kind::Heading(level) => splitter.heading(level, block),
            Kind::Page(page) => {
                splitter.page = Some(page);
                splitter.in_section = false;
            }
            Kind::Figure(index) => places.push((index, splitter.place(splitter.page))),
            _ => splitter.body(&block),
        }
    }
    splitter.close_headings(0);
    Some((splitter.passages, places))
}

/// About as many bytes as their JSON has.
pub(super) fn size_of(passages: &[Passage]) -> u64 {
    let texts =
        passages.iter().flat_map(|passage| passage.headings.iter().chain(&passage.links).chain([&passage.text]));
    (60 * passages.len() + texts.map(String::len).sum::<usize>()) as u64
}

#[derive(Default)]
struct Splitter<'a> {
    title: &'a str,
    /// How many tokens the embedder reads, the title and headings among them.
    window: Option<f32>,
    passages: Vec<Passage>,
    /// Those of the last passage's text.
    tokens: f32,
    headings: Vec<(u8, Block)>,
    /// Set, to its page, while the innermost heading has nothing under it.
    bare_heading: Option<Option<u32>>,
    page: Option<u32>,
    /// Whether the last passage belongs to the current section.
    in_section: bool,
    last_kind: Kind,
}

impl Splitter<'_> {
    fn heading(&mut self, level: u8, block: Block) {
        self.close_headings(level);
        if !block.text.is_empty() {
            self.headings.push((level, block));
            self.bare_heading = Some(self.page);
        }
        self.in_section = false;
    }

    fn close_headings(&mut self, level: u8) {
        while let Some((_, heading)) = self.headings.pop_if(|(open, _)| *open >= level) {
            // No passage carries a heading that has nothing under it, so it becomes one. The title is carried anyway.
            let is_carried = heading.text == self.title && (level > 0 || !self.passages.is_empty());
            if let Some(page) = self.bare_heading.filter(|_| !is_carried) {
                self.start_passage(page);
                self.append(&heading, 0..heading.text.len());
            }
            self.bare_heading = None;
        }
    }

    fn body(&mut self, block: &Block) {
        let is_tight = block.kind == self.last_kind && matches!(block.kind, Kind::Item | Kind::Row);
        let separator = if is_tight { "\n" } else { "\n\n" };
        let room = self.room();
        for (index, (piece, tokens)) in pieces(&block.text, block.kind, room).into_iter().enumerate() {
            let may_join = self.in_section && index == 0 && self.tokens + tokens <= room;
            match self.passages.last_mut() {
                Some(last) if may_join && last.text.len() + separator.len() + piece.len() <= MAX_PASSAGE_BYTES => {
                    last.text.push_str(separator);
                }
                _ => self.start_passage(self.page),
            }
            self.tokens += tokens;
            self.append(block, piece);
        }
        self.last_kind = block.kind;
    }

    /// The tokens that are left for the text. Long headings may take half of the window.
    fn room(&self) -> f32 {
        let Some(window) = self.window else { return f32::INFINITY };
        let label: f32 = self.path().chain([self.title]).map(encoder_tokens).sum();
        (window - SPECIAL_TOKENS - label).max(window / 2.0)
    }

    fn path(&self) -> impl Iterator<Item = &str> {
        self.headings.iter().map(|(_, heading)| heading.text.as_str()).filter(|&text| text != self.title)
    }

    fn place(&self, page: Option<u32>) -> Passage {
        Passage { headings: self.path().map(str::to_owned).collect(), page, ..Passage::default() }
    }

    fn start_passage(&mut self, page: Option<u32>) {
        let section = self.passages.last().map_or(0, |last| last.section + u32::from(!self.in_section));
        let mut passage = Passage { section, ..self.place(page) };
        if self.bare_heading.take().is_some() {
            add_links(&mut passage, self.headings.iter().flat_map(|(_, heading)| &heading.links).take(MAX_LINKS));
        }
        self.passages.push(passage);
        (self.in_section, self.tokens) = (true, 0.0);
    }

    fn append(&mut self, block: &Block, piece: Range<usize>) {
        let Some(passage) = self.passages.last_mut() else { return };
        let first = block.links.partition_point(|(offset, _)| *offset < piece.start);
        let is_last = piece.end == block.text.len();
        add_links(passage, block.links[first..].iter().take_while(|(offset, _)| is_last || *offset <= piece.end));
        passage.text.push_str(&block.text[piece]);
    }
}

fn add_links<'a>(passage: &mut Passage, links: impl Iterator<Item = &'a (usize, String)>) {
    for (_, link) in links {
        if passage.links.len() < MAX_LINKS && !passage.links.contains(link) {
            passage.links.push(link.clone());
        }
    }
}

/// Cuts `text` into pieces of similar size, none longer than a passage and none blank. Gives each one's tokens too.
fn pieces(text: &str, kind: Kind, room: f32) -> Vec<(Range<usize>, f32)> {
    let count = |text: &str| if room.is_finite() { encoder_tokens(text) } else { 0.0 };
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let rest = &text[start..];
        let mut most = rest.floor_char_boundary(MAX_PASSAGE_BYTES);
        let mut tokens = count(&rest[..most]);
        while tokens > room {
            most = rest.floor_char_boundary((most as f32 * room / tokens) as usize - 1);
            tokens = count(&rest[..most]);
        }
        let end = if rest.len() == most { most } else { best_cut(rest, kind, most) };
        let length = rest[..end].trim_end().len();
        if length > 0 {
            pieces.push((start..start + length, if end == most { tokens } else { count(&rest[..end]) }));
        }
        // Code keeps the indentation of its first line.
        let next = rest[end..].trim_start_matches(|c: char| c == '\n' || (kind != Kind::Code && c.is_whitespace()));
        start = text.len() - next.len();
    }
    pieces
}

/// The most natural place to end the first piece, and of those the nearest to an even share.
fn best_cut(text: &str, kind: Kind, most: usize) -> usize {
    let share = text.len().div_ceil(text.len().div_ceil(most));
    let latest = most.min(text.len() - share / 3);
    let ends = if kind == Kind::Code { Vec::new() } else { sentence_ends(clip(text, latest + LOOK_AHEAD_BYTES)) };
    let boundary_at =
        |at| if ends.contains(&at) { Boundary::Sentence } else { boundary(&text[..at], &text[at..], kind) };
    (share / 3..=latest)
        .filter(|&at| text.is_char_boundary(at))
        .min_by_key(|&at| (boundary_at(at), at.abs_diff(share)))
        .unwrap_or(most)
}

/// Places to cut, best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Boundary {
    Sentence,
    Line,
    Clause,
    Word,
    Character,
}

fn boundary(before: &str, after: &str, kind: Kind) -> Boundary {
    let at_space = after.starts_with(char::is_whitespace);
    let at_clause = || before.ends_with(['；', '，', '、']) || (at_space && before.ends_with([';', ',']));
    if after.starts_with('\n') {
        Boundary::Line
    } else if kind != Kind::Code && at_clause() {
        Boundary::Clause
    } else if at_space {
        Boundary::Word
    } else {
        Boundary::Character
    }
}

/// Where sentences end by Unicode's rules, which know every script's punctuation but no abbreviation.
fn sentence_ends(text: &str) -> Vec<usize> {
    // Unicode ends a sentence at every line break, also where a line is only wrapped.
    let text = text.replace('\n', " ");
    let starts = text.split_sentence_bound_indices().skip(1).map(|(start, _)| text.split_at(start));
    starts
        .map(|(before, after)| (before.trim_end(), after.chars().next().unwrap_or(' ')))
        .filter(|&(before, next)| !before.strip_suffix('.').is_some_and(|before| is_shortened(before, next)))
        .map(|(before, _)| before.len())
        .collect()
}
