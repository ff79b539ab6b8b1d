//! However a leg's text is cut, the scanner finds the same things in it, loses nothing and holds little.
//!
//! An input is one byte for the rules, one for the cuts, and the text.
#![no_main]

mod splice;
#[expect(dead_code, unused_imports, reason = "the scanner needs only a part of it")]
#[path = "../../src/text/mod.rs"]
mod text;

mod wire {
    /// Stands in for a token. The count of `_alive` tells how many of them the scanner has.
    #[derive(Debug, Clone)]
    pub(crate) struct Token {
        pub range: std::ops::Range<usize>,
        pub _alive: std::rc::Rc<()>,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [rules, seed, text @ ..] = input {
        splice::check(*rules, *seed, &String::from_utf8_lossy(text));
    }
});
