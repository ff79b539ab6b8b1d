//! A quick reader for the usual chunk: one choice that adds some text, in the same envelope as the chunk before.
//!
//! It builds no JSON tree. Whatever it does not expect goes to [`Chunk::parse`], which gives the same result.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{ApiError, Chunk, Delta, Object, Token};

/// Reads the chunks of one leg.
#[derive(Debug, Default)]
pub(crate) struct ChunkReader {
    /// Whether the client wants the logprobs' entries, which only the full parser keeps.
    pub keeps_logprobs: bool,
    /// The last envelope's JSON, and the current one's.
    envelopes: [String; 2],
    /// The last chunk's bytes before and after its text, if they say nothing that could not be said again.
    frame: Option<Frame>,
}

#[derive(Debug)]
struct Frame {
    before: Vec<u8>,
    after: Vec<u8>,
    choice: usize,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(default)]
    index: usize,
    #[serde(borrow)]
    delta: Addition<'a>,
    #[serde(borrow)]
    logprobs: Option<Logprobs<'a>>,
    #[serde(rename = "finish_reason", default)]
    _unfinished: (),
    #[serde(flatten)]
    _others: Nulls,
}

#[derive(Deserialize)]
struct Addition<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    #[serde(rename = "role")]
    _role: Option<IgnoredAny>,
    #[serde(flatten)]
    _others: Nulls,
}

/// Fields that must all be null.
type Nulls = BTreeMap<String, ()>;

#[derive(Deserialize)]
struct Logprobs<'a> {
    #[serde(borrow)]
    content: Vec<Entry<'a>>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    token: Cow<'a, str>,
    logprob: f64,
    bytes: Option<Vec<IgnoredAny>>,
    top_logprobs: Option<Vec<Alternative>>,
}

#[derive(Deserialize)]
struct Alternative {
    logprob: f64,
}

impl ChunkReader {
    pub(crate) fn read(&mut self, data: &[u8]) -> Result<Chunk, ApiError> {
        if let Some(chunk) = self.read_in_same_frame(data).or_else(|| self.read_plain(data)) {
            return Ok(chunk);
        }
        self.envelopes[0].clear();
        Chunk::parse(data)
    }

    /// With no logprobs, most chunks differ from the one before only in a text that needs no escapes.
    fn read_in_same_frame(&self, data: &[u8]) -> Option<Chunk> {
        let Frame { before, after, choice } = self.frame.as_ref()?;
        let text = data.strip_prefix(&before[..])?.strip_suffix(&after[..])?;
        let text =
            str::from_utf8(text).ok().filter(|text| text.bytes().all(|b| b >= b' ' && b != b'"' && b != b'\\'))?;
        Some(Chunk {
            deltas: vec![Delta { choice: *choice, text: text.into(), ..Delta::default() }],
            ..Chunk::default()
        })
    }

    fn read_plain(&mut self, data: &[u8]) -> Option<Chunk> {
        self.frame = None;
        let [last, current] = &mut self.envelopes;
        let mut json = serde_json::Deserializer::from_str(str::from_utf8(data).ok()?);
        let (choice, usage) = json.deserialize_map(TopLevel { envelope: current }).ok()?;
        json.end().ok()?;
        let Choice { index, delta, logprobs, .. } = choice;
        if logprobs.is_some() && self.keeps_logprobs {
            return None;
        }
        let text = serde_json::from_str(delta.content.get()).ok()?;
        let envelope = if current == last { None } else { Some(serde_json::from_str(current).ok()?) };
        std::mem::swap(last, current);
        if envelope.is_none() && logprobs.is_none() && usage.is_none() {
            let start = delta.content.get().as_ptr().addr() - data.as_ptr().addr();
            let (before, after) = (&data[..=start], &data[start + delta.content.get().len() - 1..]);
            self.frame = Some(Frame { before: before.into(), after: after.into(), choice: index });
        }
        let tokens = logprobs.into_iter().flat_map(|logprobs| logprobs.content).map(Entry::into_token).collect();
        let deltas = vec![Delta { choice: index, text, tokens, ..Delta::default() }];
        Some(Chunk { envelope, deltas, usage: usage.filter(|usage| !usage.is_empty()) })
    }
}

impl Entry<'_> {
    fn into_token(self) -> Token {
        let alternatives = self.top_logprobs.into_iter().flatten().map(|alternative| alternative.logprob);
        Token::new(self.bytes.map_or(self.token.len(), |bytes| bytes.len()), self.logprob, alternatives)
    }
}

/// Takes out the choice and the usage, and copies the other fields to `envelope`.
struct TopLevel<'a> {
    envelope: &'a mut String,
}

impl<'de> Visitor<'de> for TopLevel<'_> {
    type Value = (Choice<'de>, Option<Object>);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a chunk")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let (mut choice, mut usage) = (None, None);
        self.envelope.clear();
        self.envelope.push('{');
        while let Some(name) = fields.next_key::<&str>()? {
            match name {
                "choices" => choice = Some(fields.next_value::<(Choice,)>()?.0),
                "usage" => usage = fields.next_value()?,
                _ => {
                    let value = fields.next_value::<&RawValue>()?.get();
                    if matches!(name, "error" | "x_groq") || (name == "object" && value != "\"chat.completion.chunk\"")
                    {
                        return Err(A::Error::custom("it may report a failure"));
                    }
                    self.envelope.extend([if self.envelope.len() > 1 { ",\"" } else { "\"" }, name, "\":", value]);
                }
            }
        }
        self.envelope.push('}');
        Ok((choice.ok_or_else(|| A::Error::missing_field("choices"))?, usage))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_text_that_breaks_out_of_the_last_frame_is_parsed_properly() {
        let mut reader = ChunkReader::default();
        let mut read =
            |text: &str| reader.read(format!(r#"{{"choices":[{{"delta":{{"content":"{text}"}}}}]}}"#).as_bytes());
        for (written, meant) in [("a", "a"), ("b", "b"), ("é", "é"), ("", ""), (r"\n", "\n"), ("c", "c")] {
            assert_eq!(read(written).unwrap().deltas[0].text, meant);
        }
        assert!(read(r#"d","reasoning":"e"#).unwrap().deltas[0].extras.has_payload());
        assert!(read("f").is_ok() && read("g").is_ok() && read("\t").is_err());
    }

    #[test]
    fn it_agrees_with_the_full_parser_and_leaves_it_whatever_is_unusual() {
        let entry = json!({"token": "\"é", "logprob": -0.5, "bytes": [1, 2], "top_logprobs": [{"logprob": -2}, {"logprob": -1}]});
        let chunk =
            |choice: Value| json!({"id": "a", "choices": [choice], "usage": {"completion_tokens": 1}, "x": [1]});
        let cases = [
            (true, chunk(json!({"index": 0, "delta": {"content": "a\n\"é"}, "finish_reason": null}))),
            (
                true,
                chunk(
                    json!({"index": 2, "delta": {"role": "assistant", "content": "", "refusal": null}, "stop_reason": null}),
                ),
            ),
            (true, chunk(json!({"delta": {"content": "é"}, "logprobs": {"content": [entry], "refusal": null}}))),
            (false, chunk(json!({"delta": {"content": "a", "reasoning": "b"}}))),
            (false, chunk(json!({"delta": {"content": "a"}, "finish_reason": "stop"}))),
            (false, chunk(json!({"delta": {"content": "a"}, "content_filter_results": {}}))),
            (false, json!({"choices": [{"delta": {"content": "a"}}], "error": {"message": "full"}})),
            (false, json!({"choices": [{"delta": {"content": "a"}}, {"delta": {"content": "b"}}]})),
        ];
        for (is_plain, data) in cases {
            let (data, mut reader) = (data.to_string(), ChunkReader::default());
            let quick = reader.read_plain(data.as_bytes());
            assert_eq!(quick.is_some(), is_plain, "{data}");
            if let Some(quick) = quick {
                let mut full = Chunk::parse(data.as_bytes()).unwrap();
                full.deltas[0].tokens.iter_mut().for_each(|token| token.entry = Value::Null);
                assert_eq!(format!("{quick:?}"), format!("{full:?}"));
                assert_eq!(reader.read(data.as_bytes()).unwrap().envelope, None, "an unchanged envelope is left out");
            }
        }
    }
}
