//! Has a vision model describe figures.

use serde_json::json;
use tokio::runtime::Handle;

use super::cache::Cache;
use super::inline::one_line;
use super::outcome::Figure;
use super::split::MAX_PASSAGE_BYTES;
use crate::index::{Document, Passage};
use crate::text::clip;
use crate::upstream::Target;
use crate::wire::Usage;

const PROMPT: &str = "Describe this picture in a few sentences. Give the names, labels and numbers that it shows, and nothing that it does not.";
const MAX_TOKENS: u64 = 200;
/// Tells the reader of a citation that these are not the document's own words.
const LEAD: &str = "A picture, as a model describes it:";

pub(super) struct Vision {
    target: Target,
    cache: Cache,
    runtime: Handle,
}

impl Vision {
    pub(super) fn new(target: Target, cache: Cache) -> Self {
        Self { target, cache, runtime: Handle::current() }
    }

    /// Adds a passage for each figure, after those of its page. Stops at the first failure, and gives its warning.
    pub(super) fn describe(&self, figures: Vec<Figure>, document: &mut Document) -> Result<(), String> {
        let (total, passages) = (figures.len(), &mut document.passages);
        for (done, Figure { data_url, place }) in figures.into_iter().enumerate() {
            let ask = || {
                let content =
                    json!([{"type": "image_url", "image_url": {"url": data_url}}, {"type": "text", "text": PROMPT}]);
                self.runtime.block_on(self.target.consult_about(content, MAX_TOKENS, &mut Usage::default()))
            };
            let text = self.cache.get_or(&format!("{} {PROMPT}", self.target.model), data_url.as_bytes(), ask);
            let failed = |error: crate::wire::ApiError| {
                format!("{} of {total} pictures were not described: {}", total - done, clip(&error.message, 200))
            };
            let text = one_line(&text.map_err(failed)?);
            if !text.is_empty() {
                let section = passages.iter().map(|passage| passage.section + 1).max().unwrap_or(0);
                let text = clip(&format!("{LEAD} {text}"), MAX_PASSAGE_BYTES).into();
                let at = passages.iter().rposition(|passage| passage.page <= place.page).map_or(0, |last| last + 1);
                passages.insert(at, Passage { text, section, ..place });
            }
        }
        Ok(())
    }
}
