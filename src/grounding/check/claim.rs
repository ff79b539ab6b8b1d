//! Tells a sentence that states a fact from one that only asks, greets, introduces, or admits to not knowing.

use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

use super::{
    lexicon::Role,
    statement::{Statement, is_negative},
};
use crate::text::{clip, fold, is_listed, is_unspaced, tag, words};

/// Only this much of a sentence is checked.
const MAX_CLAIM_BYTES: usize = 2048;

/// Matches an admission of not knowing. It must be about the speaker or the documents: "The plan does not cover it" is
/// a fact.
const ADMISSION: &str = r"(?x)
    \b(I|I['’]m|we)\b (\s\w+){0,2}? \s? (not|n['’]t|cannot|unable|no) \b (\s\w+){0,2}?
        \s (know|find|see|have|answer|say|tell|determine|provide|confirm|locate|sure|certain|aware|information|idea)\b
  | \b(documents?|documentation|passages?|context|sources?|texts?|information|results|search)\b (\s\w+){0,3}?
        \s? (not|n['’]t|cannot|no|nothing)\b (\s\w+)?
        \s (cover|mention|specif|say|state|provide|contain|include|give|address|have|has|list|discuss|offer|explain|detail|
            describe|indicate|answer|available|about|on\b|information|enough|sufficient|found)
  | \b(not|n['’]t|never) (\s\w+)? \s (mentioned|specified|stated|documented|known|clear)\b
  | \b(no|not\senough|insufficient) (\s\w+){0,2}? \s (information|mention|details?|indication|reference)\b
  | \b(not|n['’]t|nothing)\b .{0,40} \b(in|from|by|on) \s (the|these|those|any) (\s\w+){0,2}? \s (documents?|passages?|context|sources|text)\b
  | \b(unable|impossible|not\spossible|cannot|can['’]t) (\s(to|be))? \s (answer|determine)
  | \banswer\s(cannot|can['’]t)\sbe\b | \bnot\spossible\sto\s(provide|give|say|tell)\b
  | \bnone\sof\sthe (\s\w+)? \s (documents|passages|sources)\b
  | \b(is|remains)\s(unclear|unknown)\b
  | (文档|资料|材料|上下文|文中|信息|内容) .{0,6} (没有|未|不包含|不足)
  | (没有|未) .{0,2} (提及|提到|涉及|说明|找到|相关) | 不知道 | 不清楚 | 不确定 | 无法(确定|回答|找到|得知) | 找不到
  | 記載(が|は|されてい)(ありません|ない|ません)";

const COURTESY: &str = r"(?x)
    ^\W*(sure|certainly|of\scourse|absolutely|okay|ok|hello|hi|good\s(morning|afternoon|evening|question|luck)|great\squestion|
        thanks|thank\syou|you['’]re\swelcome|you\sare\swelcome|no\sproblem|sorry|noted|understood|got\sit|enjoy)\b [^,:;]{0,40} $
  | \b(hope|hopefully)\b .{0,30} \bhelp | \blet\s(me|us)\sknow\b | \bfeel\sfree\b | \b(happy|glad|here)\sto\s(help|assist|answer)
  | \bif\syou\s(have|need)\s(any|more|further|other)\b.{0,20}\b(questions?|help|assistance)
  | ^\W*(I\sapologi[sz]e|I['’]m\ssorry|I\sam\ssorry|let\sme|I['’]ll|I\swill)\b [^,:;]* $
  | ^\W*(好的|当然|你好|您好|谢谢|不客气|抱歉)\W*$ | 希望.{0,12}帮 | 如(果)?(您|你)?(还)?有(任何|其他|其它)";

const CONCLUSION: &str = r"^\W*((overall|therefore|thus|so|in (summary|conclusion|short)|to (sum up|summari[sz]e)),|总之|总的来说|综上|因此)";

/// Where a sentence turns from what is not known to what is.
const TURN: &str = r"(?:[,;]\s*(?:but|however|although|though|so|therefore)\b|;|，但是?|，不过|，所以)";

static PATTERNS: LazyLock<[Option<Regex>; 4]> = LazyLock::new(|| {
    [ADMISSION, COURTESY, CONCLUSION, TURN]
        .map(|pattern| RegexBuilder::new(pattern).case_insensitive(true).build().ok())
});

/// What a sentence of an answer does.
#[derive(Debug)]
pub(super) enum Utterance {
    Claim(Claim),
    /// It says that the answer is not known.
    Admission,
    Other,
}

/// The part of a sentence that can be right or wrong.
#[derive(Debug)]
pub(super) struct Claim {
    pub(super) text: String,
    pub(super) statement: Statement,
    /// Whether it sums up what was said before.
    pub(super) is_conclusion: bool,
}

impl Utterance {
    /// Unless it `may_admit`, words such as "no information" are part of the claim.
    pub(super) fn of(sentence: &str, may_admit: bool) -> Self {
        let [admission, courtesy, conclusion, turn] = &*PATTERNS;
        let is = |pattern: &Option<Regex>, text: &str| pattern.as_ref().is_some_and(|pattern| pattern.is_match(text));
        let sentence = tag::without_markers(clip(sentence.trim(), MAX_CLAIM_BYTES));
        let text = without_bullet(&sentence);
        let admits = may_admit && is(admission, text);
        let concedes =
            words(text).next().is_some_and(|first| is_listed("although though while since as", &fold(first.text)));
        let text = match turn.as_ref().filter(|_| admits) {
            Some(turn) => {
                let parts = text.splitn(if concedes { 2 } else { 1 }, ',').flat_map(|part| turn.split(part));
                parts.filter(|part| !is(admission, part)).collect::<Vec<_>>().join(",")
            }
            None => text.into(),
        };
        let statement = Statement::of(&text);
        let bare = text.trim_end_matches(['*', '_', '"', '”', ')', ' ']);
        let is_bold = text
            .strip_prefix("**")
            .and_then(|rest| rest.strip_suffix("**"))
            .is_some_and(|rest| !rest.contains(['*', '.']));
        let has_figure = statement.firm_quantities().next().is_some();
        // A heading or an introduction may count what follows it, but an amount in it is a fact.
        let has_amount = statement.firm_quantities().any(|quantity| quantity.unit.is_some());
        let introduces = !has_amount && (sentence.starts_with('#') || bare.ends_with([':', '：']));
        let is_aside = !has_figure && (is_bold || is(courtesy, &text));
        let is_empty =
            statement.content().next().is_none() && !has_figure && (admits || !is_negative(&statement.tokens));
        if is_empty || introduces || is_aside || bare.ends_with(['?', '？']) {
            return if admits { Self::Admission } else { Self::Other };
        }
        Self::Claim(Claim { is_conclusion: is(conclusion, &text), text, statement })
    }
}

/// Whether `text` has the words of an admission.
pub(super) fn sounds_unsure(text: &str) -> bool {
    PATTERNS[0].as_ref().is_some_and(|admission| admission.is_match(text))
}

impl Claim {
    /// Without Markdown, and without an opening such as "According to the documents,".
    pub(super) fn plain_text(&self) -> String {
        let mut tokens = self.statement.tokens.iter();
        let first_said = tokens.position(|token| token.role != Role::Filler).unwrap_or(0);
        let first_said =
            self.statement.firm_quantities().fold(first_said, |first, quantity| first.min(quantity.words.start));
        let opening = &self.text[..self.statement.tokens.get(first_said).map_or(0, |token| token.bytes.start)];
        self.text[opening.rfind(", ").map_or(0, |comma| comma + 2)..].replace(['*', '`'], "")
    }
}

/// What an admission says is not known: its words without those that any admission has.
pub(crate) fn subject_of(admission: &str) -> String {
    let text = clip(admission, MAX_CLAIM_BYTES);
    let statement = Statement::of(text);
    let said = statement.content().map(|token| &text[token.bytes.clone()]);
    said.flat_map(|word| [if word.starts_with(is_unspaced) { "" } else { " " }, word]).collect::<String>().trim().into()
}

/// Without a list's bullet or number, which is no quantity.
pub(super) fn without_bullet(line: &str) -> &str {
    let line = line.trim_start();
    let rest = line.trim_start_matches(['#', '>', ' ']);
    let digits = rest.trim_start_matches(['*', '(']).trim_start_matches(|c: char| c.is_ascii_digit());
    let after_number = [". ", ") ", "、", "）", ".**"].iter().find_map(|mark| digits.strip_prefix(mark));
    let after_bullet = ["- ", "* ", "+ ", "• "].iter().find_map(|mark| rest.strip_prefix(mark));
    after_bullet
        .or(after_number.filter(|_| (1..=4).contains(&(rest.len() - digits.len()))))
        .unwrap_or(rest)
        .trim_start()
}
