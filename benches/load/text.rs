//! Made-up sentences in which no trigger finds anything to doubt, for the rows that must decide when a search happens.

use std::sync::LazyLock;

/// Stands before the stream's number in the request, which is how the mock knows a stream through any proxy.
pub const STREAM_MARK: &str = "case-number-";

/// All are in the prompt, so `ungrounded` has to look them up and then lets them pass.
const NAMES: [&str; 4] = ["Larkspur", "Dunlin", "Heron", "Tarn"];
/// Not among the words, so that the next leg never seems to repeat it.
const WORD_BEFORE_TAG: &str = " at";
static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "the the the an of and to in for with from that each their harbour ferry crew passengers morning evening winter \
     summer route ticket cabin deck engine weather island coast river bridge schedule cargo office captain journey \
     carries leaves reaches crosses follows serves checks repairs loads waits returns opens closes brings keeps \
     early late quiet busy narrow northern southern regular longer smaller usually often slowly again together"
        .split(' ')
        .collect()
});

/// An endless run of sentences of 8 to 16 words, one word or full stop at a time.
pub struct Tokens {
    random: fastrand::Rng,
    written: usize,
    length: usize,
    started: bool,
}

impl Tokens {
    pub fn new(seed: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        Self { length: random.usize(8..=16), random, written: 0, started: false }
    }

    /// Goes on after a tag, a few words into a sentence.
    pub fn resuming(seed: usize) -> Self {
        Self { written: 4, started: true, ..Self::new(!seed) }
    }
}

impl Iterator for Tokens {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        if self.written == self.length {
            (self.written, self.length) = (0, self.random.usize(8..=16));
            return Some(".".into());
        }
        // A name in second place would form one unknown name with the sentence's capitalised first word.
        let words = if self.written > 1 && self.random.u8(..20) == 0 { &NAMES[..] } else { &WORDS[..] };
        let mut word = (*self.random.choice(words)?).to_owned();
        if self.written == 0 {
            word[..1].make_ascii_uppercase();
        }
        self.written += 1;
        Some(if std::mem::replace(&mut self.started, true) { format!(" {word}") } else { word })
    }
}

/// What comes before a tag: whole sentences, then the start of another. At least `count` tokens.
pub fn before_tag(seed: usize, count: usize) -> Vec<String> {
    let mut tokens = Vec::new();
    for token in Tokens::new(seed) {
        let is_enough = token == "." && tokens.len() + 5 >= count;
        tokens.push(token);
        if is_enough {
            break;
        }
    }
    tokens.extend([" The", " boat", " docks", WORD_BEFORE_TAG].map(String::from));
    tokens
}

/// The tag, cut as a model's tokenizer would cut it.
pub fn tag(query: &str) -> Vec<String> {
    let words = query.split(' ').map(|word| format!(" {word}"));
    [" [", "RE", "TRIE", "VE", ":"].map(String::from).into_iter().chain(words).chain(["]".into()]).collect()
}

pub fn prompt(bytes: usize) -> String {
    let mut prompt = String::new();
    let mut tokens = Tokens::new(usize::MAX);
    while prompt.len() < bytes {
        prompt.extend(tokens.next());
    }
    format!("{prompt}. Ask about {}.", NAMES.join(" or "))
}
