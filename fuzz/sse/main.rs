//! However bytes are cut, the SSE decoder gives the same events and the same error, and it keeps to its cap.
//!
//! An input is one byte for the cap, one for the cuts, and the stream.
#![no_main]

#[expect(dead_code, reason = "the writing half is not under test")]
#[path = "../../src/wire/sse.rs"]
mod sse;

use bytes::Bytes;
use sse::{Decoder, EventTooLarge};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [cap, seed, stream @ ..] = input else { return };
    let (cap, mut random) = (usize::from(*cap), fastrand::Rng::with_seed((*seed).into()));
    let whole = decode(stream, cap, || usize::MAX);
    assert_eq!(decode(stream, cap, || 1), whole, "byte by byte");
    assert_eq!(decode(stream, cap, || random.usize(..24)), whole, "in random reads");

    let (events, outcome) = whole;
    assert!(events.iter().all(|event| (1..=cap).contains(&event.len())), "an event is empty or over the cap");
    let expected = plainly(stream);
    match outcome {
        Ok(()) => assert_eq!(events, expected),
        Err(_) => assert!(stream.len() > cap && expected.starts_with(&events), "{events:?} before the error"),
    }
});

fn decode(mut stream: &[u8], cap: usize, mut size: impl FnMut() -> usize) -> (Vec<Bytes>, Result<(), EventTooLarge>) {
    let (mut decoder, mut events, mut line) = (Decoder::new(cap), Vec::new(), 0);
    loop {
        let closed = stream.is_empty();
        let read;
        (read, stream) = stream.split_at(size().min(stream.len()));
        if closed {
            decoder.close();
        } else if let Some(event) = decoder.whole_event(read) {
            events.push(Bytes::copy_from_slice(event));
        } else {
            decoder.push(read);
        }
        while let Some(event) = decoder.next_event().transpose() {
            match event {
                Ok(event) => events.push(event),
                Err(error) => return (events, Err(error)),
            }
        }
        if closed {
            return (events, Ok(()));
        }
        line = read.iter().fold(line, |line, byte| if b"\r\n".contains(byte) { 0 } else { line + 1 });
        assert!(line <= cap, "an open line of {line} bytes is held");
    }
}

/// The events of a whole stream, with no cap and no state between reads.
fn plainly(stream: &[u8]) -> Vec<Bytes> {
    let lines = stream.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let lines: Vec<_> = lines.flat_map(|line| line.split(|&byte| byte == b'\r')).collect();
    let data = |event: &[&[u8]]| {
        let fields = event.iter().map(|line| line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line));
        let values = fields.filter_map(|field| Some(field.strip_prefix(b"data:")?.trim_ascii()));
        values.filter(|value| !value.is_empty()).collect::<Vec<_>>().join(&b'\n')
    };
    lines.split(|line| line.is_empty()).map(data).filter(|data| !data.is_empty()).map(Bytes::from).collect()
}
