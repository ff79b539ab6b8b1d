//! Tells the language of a text, and stems words in it.

use std::sync::LazyLock;

use frostem::Algorithm;
use tantivy::tokenizer::{self, RawTokenizer, StopWordFilter, TextAnalyzer};
use whatlang::{Detector, Lang, Script};

use crate::text::{clip, fold, is_stop_word, words};

/// The start of a text is enough to tell its language.
const SAMPLE_BYTES: usize = 600;
/// Below this confidence the detector is guessing, as it does on tables, code and keywords.
const MIN_CONFIDENCE: f64 = 0.2;
/// English prose has function words for about four words in ten. Other languages reach one in ten by accident.
const WORDS_PER_ENGLISH_STOP_WORD: usize = 4;

/// The languages with a Snowball stemmer, and tantivy's name for each.
const STEMMED: [(Lang, Algorithm, tokenizer::Language); 18] = {
    use {Algorithm as A, tokenizer::Language as T};
    [
        (Lang::Eng, A::English, T::English),
        (Lang::Ara, A::Arabic, T::Arabic),
        (Lang::Dan, A::Danish, T::Danish),
        (Lang::Deu, A::German, T::German),
        (Lang::Ell, A::Greek, T::Greek),
        (Lang::Fin, A::Finnish, T::Finnish),
        (Lang::Fra, A::French, T::French),
        (Lang::Hun, A::Hungarian, T::Hungarian),
        (Lang::Ita, A::Italian, T::Italian),
        (Lang::Nld, A::Dutch, T::Dutch),
        (Lang::Nob, A::Norwegian, T::Norwegian),
        (Lang::Por, A::Portuguese, T::Portuguese),
        (Lang::Ron, A::Romanian, T::Romanian),
        (Lang::Rus, A::Russian, T::Russian),
        (Lang::Spa, A::Spanish, T::Spanish),
        (Lang::Swe, A::Swedish, T::Swedish),
        (Lang::Tam, A::Tamil, T::Tamil),
        (Lang::Tur, A::Turkish, T::Turkish),
    ]
};

/// Widely written languages with no stemmer. Left out, they would be taken for a neighbour that has one.
const UNSTEMMED: [Lang; 12] = {
    use Lang::*;
    [Ces, Cmn, Heb, Hin, Ind, Jpn, Kor, Pes, Pol, Tha, Ukr, Vie]
};

static DETECTOR: LazyLock<Detector> =
    LazyLock::new(|| Detector::with_allowlist(STEMMED.iter().map(|row| row.0).chain(UNSTEMMED).collect()));

static STOP_LISTS: LazyLock<Vec<Option<StopWordFilter>>> =
    LazyLock::new(|| STEMMED.iter().map(|row| StopWordFilter::new(row.2)).collect());

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Language(Lang);

impl Language {
    pub(crate) const ENGLISH: Self = Self(Lang::Eng);

    /// `None` if the text does not show it.
    pub(crate) fn of(text: &str) -> Option<Self> {
        let sample = clip(text, SAMPLE_BYTES);
        // Counting function words is many times faster than the detector, and surer on a short question.
        let is_english = |word: &str| word.len() > 1 && word.is_ascii() && is_stop_word(&word.to_ascii_lowercase());
        let (english, all) =
            words(sample).fold((0, 0), |(english, all), word| (english + usize::from(is_english(word.text)), all + 1));
        if english > 0 && english * WORDS_PER_ENGLISH_STOP_WORD >= all {
            return Some(Self::ENGLISH);
        }
        DETECTOR.detect(sample).filter(|info| info.confidence() >= MIN_CONFIDENCE).map(|info| Self(info.lang()))
    }

    pub(super) fn from_code(code: &str) -> Option<Self> {
        Lang::from_code(code).map(Self)
    }

    /// ISO 639-3.
    pub(super) fn code(self) -> &'static str {
        self.0.code()
    }

    /// Its name in English.
    pub(crate) fn name(self) -> &'static str {
        if self.0 == Lang::Cmn { "Chinese" } else { self.0.eng_name() }
    }

    /// The language whose stemmer takes words in Latin letters from a text in this one.
    pub(crate) fn for_latin_words(self) -> Self {
        let stems_latin = Script::Latin.langs().contains(&self.0) && STEMMED.iter().any(|row| row.0 == self.0);
        if stems_latin { self } else { Self::ENGLISH }
    }

    /// The one stemmed language that is written in the script of `word`, unless that is Latin.
    pub(super) fn by_script(word: &str) -> Option<Self> {
        match whatlang::detect_script(word).filter(|_| !word.is_ascii())? {
            Script::Arabic => Some(Self(Lang::Ara)),
            Script::Cyrillic => Some(Self(Lang::Rus)),
            Script::Greek => Some(Self(Lang::Ell)),
            Script::Tamil => Some(Self(Lang::Tam)),
            _ => None,
        }
    }

    /// The term for a lower-case word, or `None` for a function word. English ones are the caller's to drop.
    pub(super) fn stem(self, word: &str) -> Option<String> {
        let row = STEMMED.iter().position(|row| row.0 == self.0).unwrap_or(0);
        let stemmer = frostem::Stemmer::new(STEMMED[row].1);
        if self == Self::ENGLISH {
            return Some(stemmer.stem(&fold(word)).into());
        }
        if let Some(stop_list) = STOP_LISTS[row].clone() {
            TextAnalyzer::builder(RawTokenizer::default()).filter(stop_list).build().token_stream(word).next()?;
        }
        Some(if self.for_latin_words() == self {
            // Accents go first, since people type without them. The code keeps two languages' stems apart.
            format!("{}:{}", stemmer.stem(&fold(word)), self.code())
        } else {
            fold(&stemmer.stem(word))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_shows_its_language_and_keywords_show_none() {
        let name = |text| Language::of(text).map(Language::name);
        assert_eq!(name("How long is the crossing?"), Some("English"));
        assert_eq!(name("Wie lange dauert die Überfahrt zur Insel?"), Some("German"));
        assert_eq!(name("Le remboursement d'un voyage se fait par virement sous trente jours."), Some("French"));
        assert_eq!(name("渡轮几点出发？"), Some("Chinese"));
        assert_eq!(name("vpn setup"), None);
    }
}
