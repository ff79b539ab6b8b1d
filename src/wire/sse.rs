//! Server-sent events: a lenient, bounded reader and the one strict form that the proxy writes.

use bytes::{Buf, Bytes, BytesMut};
use serde::Serialize;

/// A comment in a frame of its own: Dify drops a data frame that shares one with a comment.
pub(crate) const KEEP_ALIVE: &[u8] = b": keep-alive\n\n";
pub(crate) const DONE: &[u8] = b"data: [DONE]\n\n";

/// Appends one `data:` frame.
pub(crate) fn write_event(out: &mut Vec<u8>, data: &impl Serialize) {
    out.extend_from_slice(b"data: ");
    // Writing to memory cannot fail, and all our maps have string keys.
    let _ = serde_json::to_writer(&mut *out, data);
    out.extend_from_slice(b"\n\n");
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("an event is larger than {0} bytes (limits.event_bytes)")]
pub(crate) struct EventTooLarge(usize);

/// Turns bytes, cut anywhere, into the data of each event.
#[derive(Debug)]
pub(crate) struct Decoder {
    unread: BytesMut,
    /// How much of `unread` is known to hold no line end.
    searched: usize,
    after_carriage_return: bool,
    data: BytesMut,
    limit: usize,
}

impl Decoder {
    pub(crate) fn new(limit: usize) -> Self {
        Self { unread: BytesMut::new(), searched: 0, after_carriage_return: false, data: BytesMut::new(), limit }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The data of `bytes`, if they are one whole one-line event and nothing is waiting before them. That is the
    /// usual read, and it needs no copy. Any other must be pushed.
    pub(crate) fn whole_event<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let data = bytes.strip_prefix(b"data:")?.strip_suffix(b"\n\n")?;
        let is_alone = self.unread.is_empty() && self.data.is_empty() && !self.after_carriage_return;
        let is_line = bytes.len() <= self.limit && memchr::memchr2(b'\n', b'\r', data).is_none();
        Some(data.trim_ascii()).filter(|data| is_alone && is_line && !data.is_empty())
    }

    /// Marks the end of input, so that a last event without its blank line still counts.
    pub(crate) fn close(&mut self) {
        self.push(b"\n\n\n");
    }

    pub(crate) fn next_event(&mut self) -> Result<Option<Bytes>, EventTooLarge> {
        loop {
            if !self.unread.is_empty() && std::mem::take(&mut self.after_carriage_return) && self.unread[0] == b'\n' {
                self.unread.advance(1);
            }
            let end = memchr::memchr2(b'\n', b'\r', &self.unread[self.searched..]).map(|at| self.searched + at);
            if self.data.len() + end.unwrap_or(self.unread.len()) > self.limit {
                return Err(EventTooLarge(self.limit));
            }
            let Some(end) = end else {
                self.searched = self.unread.len();
                return Ok(None);
            };
            let line = self.unread.split_to(end);
            self.after_carriage_return = self.unread.get_u8() == b'\r';
            self.searched = 0;

            if line.is_empty() && !self.data.is_empty() {
                return Ok(Some(self.data.split().freeze()));
            }
            let line = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line);
            if let Some(value) = line.strip_prefix(b"data:").map(<[u8]>::trim_ascii).filter(|value| !value.is_empty()) {
                if !self.data.is_empty() {
                    self.data.extend_from_slice(b"\n");
                }
                self.data.extend_from_slice(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode<'a>(reads: impl IntoIterator<Item = &'a [u8]>, limit: usize) -> Result<Vec<String>, EventTooLarge> {
        let mut decoder = Decoder::new(limit);
        let mut events = Vec::new();
        for read in reads.into_iter().map(Some).chain([None]) {
            match read {
                Some(read) => decoder.push(read),
                None => decoder.close(),
            }
            while let Some(event) = decoder.next_event()? {
                events.push(String::from_utf8(event.to_vec()).unwrap());
            }
        }
        Ok(events)
    }

    #[test]
    fn every_framing_reads_the_same_however_it_is_cut() {
        let input =
            "\u{feff}data: 好\r\n\r\n: note\n\nevent: x\nid: 1\ndata:a\r\ndata: b\r\rdata:\n\ndata: last".as_bytes();
        for size in 1..=input.len() {
            assert_eq!(decode(input.chunks(size), 64).unwrap(), ["好", "a\nb", "last"], "reads of {size}");
        }
    }

    #[test]
    fn the_cap_counts_one_event_not_one_read() {
        assert_eq!(decode(["data: 1\n\n".repeat(100).as_bytes()], 16).unwrap().len(), 100);
        assert_eq!(decode([b"data: 0123456789abcdef".as_slice()], 16), Err(EventTooLarge(16)));
        assert_eq!(decode(["data: 0123\n".repeat(9).as_bytes()], 16), Err(EventTooLarge(16)));
    }
}
