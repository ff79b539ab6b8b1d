//! Tells small talk, and requests for fiction, a summary, a list or the catalogue, from ordinary questions.
//!
//! A miss costs little: the message is then searched like any other.

use super::parts::asks;
use crate::text::{FoldedText, Word, fold, is_listed, is_stop_word, is_unspaced, single_line, words};

/// A longer message that says "summarise" is taken to include the text to summarise.
const MAX_REQUEST_BYTES: usize = 240;

const GREETINGS: &str = "hi hello hey hiya thanks thank thx cheers bye goodbye appreciate appreciated hallo guten danke \
    dank tschuss bonjour salut merci revoir hola gracias adios ciao grazie obrigado obrigada привет спасибо";
const UNSPACED_GREETINGS: [&str; 12] = [
    "你好",
    "您好",
    "早上好",
    "谢谢",
    "多谢",
    "感谢",
    "再见",
    "こんにちは",
    "ありがとうございます",
    "ありがとう",
    "안녕하세요",
    "감사합니다",
];
/// These close an exchange, unless they accept an offer: "Shall I list them?" "Great."
const APPROVALS: &str = "good great nice lovely perfect awesome cool brilliant excellent wonderful ok okay alright";
/// Words that may accompany small talk or an approval.
const PLEASANTRIES: &str = "got lot really help helps helped helpful morning afternoon evening night day week weekend \
    see soon later tomorrow everyone going hope well makes sense morgen tag vielen schon beaucoup au muchas mille";

const SUMMARY_CUES: [&str; 24] = [
    "summarise",
    "summarize",
    "summarised",
    "summarized",
    "summary",
    "sum up",
    "overview",
    "tl dr",
    "tldr",
    "recap",
    "key points",
    "main points",
    "gist",
    "zusammenfassung",
    "zusammenfassen",
    "fasse",
    "resumen",
    "resumez",
    "总结",
    "概括",
    "概述",
    "摘要",
    "归纳",
    "要約",
];
const LIST_CUES: [&str; 17] = [
    "list all",
    "list every",
    "list the",
    "list our",
    "list of",
    "name all",
    "name every",
    "show all",
    "show me all",
    "give me all",
    "what are all",
    "enumerate",
    "liste alle",
    "列出",
    "列举",
    "有哪些",
    "一覧",
];
/// How people ask, which says nothing of what they ask about.
const REQUEST_WORDS: &str = "give write provide show tell want need like get short brief briefly quick quickly \
    document documents file files page zusammen";
const UNSPACED_REQUESTS: [&str; 7] = ["一下", "请", "帮我", "给我", "所有", "全部", "把"];
const DOCUMENT_NOUNS: [&str; 12] = [
    "documents",
    "docs",
    "files",
    "knowledge base",
    "dokumente",
    "dateien",
    "documentos",
    "文档",
    "文件",
    "资料",
    "知识库",
    "文書",
];
const CATALOGUE_WORDS: &str = "list show give tell know see read search use access available got loaded uploaded \
    indexed stored kind kinds sort currently contain contains welche hast du gibt es que tienes quels as tu \
    列 出 所 里 中 可 以 能 用 目 前";

const MAKING_VERBS: &str = "write compose create invent make tell give draft imagine";
const GENRES: [&str; 18] = [
    "poem",
    "poems",
    "haiku",
    "limerick",
    "sonnet",
    "song",
    "lyrics",
    "joke",
    "jokes",
    "riddle",
    "a story",
    "short story",
    "bedtime story",
    "fairy tale",
    "首诗",
    "个故事",
    "个笑话",
    "首歌",
];
/// The genre is named at once: "Write me a short, funny poem".
const MAX_WORDS_BEFORE_GENRE: usize = 12;

/// What the up-front evidence is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Intent {
    /// The best matches will do.
    Answer,
    /// A document or section is read whole.
    Summary,
    /// A document or section is read whole, or else a table's matching rows.
    List,
    /// The documents themselves are listed.
    Catalogue,
}

/// The intent of a question, and what it is about. For an ordinary one, that is all of it.
pub(super) fn of(question: &str) -> (Intent, String) {
    if question.len() > MAX_REQUEST_BYTES {
        return (Intent::Answer, question.into());
    }
    // "How do I list all users?" and "Where are my files?" ask for neither.
    let is_circumstantial =
        words(question).next().is_some_and(|word| is_listed("how when where who why", &fold(word.text)));
    let is_bare = |(before, after): (&str, &str)| {
        let rest = format!("{before} {after}");
        words(&rest).next().is_some() && only_has(&rest, &[CATALOGUE_WORDS])
    };
    // In a question, only the asking may come before the cue. Chinese puts the subject first.
    let is_request = |(before, _): &(&str, &str)| {
        !asks(question) || before.contains(is_unspaced) || only_has(before, &[REQUEST_WORDS])
    };
    let request = |(intent, cues)| {
        around_cue(question, cues).filter(is_request).map(|(before, after)| (intent, subject(before, after)))
    };
    match () {
        () if is_circumstantial => None,
        () if around_cue(question, &DOCUMENT_NOUNS).is_some_and(is_bare) => Some((Intent::Catalogue, question.into())),
        () => [(Intent::Summary, &SUMMARY_CUES[..]), (Intent::List, &LIST_CUES)].into_iter().find_map(request),
    }
    .unwrap_or_else(|| (Intent::Answer, question.into()))
}

/// Whether a message asks for something to be made up.
pub(super) fn is_creative(message: &str) -> bool {
    around_cue(message, &GENRES).is_some_and(|(before, _)| {
        let asked: Vec<_> = words(before).map(|word| fold(word.text)).collect();
        // "Who wrote the song?" and "Tell me about the poem" ask about one that exists.
        let is_known = asked.iter().any(|word| is_listed("the this that about who when", word));
        let orders = asked.iter().any(|word| is_listed(MAKING_VERBS, word) || is_listed("写 作 讲 编", word));
        orders && !is_known && asked.len() <= MAX_WORDS_BEFORE_GENRE
    })
}

/// Whether a message only greets, thanks or takes leave. `was_offered` says that the last answer ended in a question.
pub(super) fn is_small_talk(message: &str, was_offered: bool) -> bool {
    let message = message.replace("好的", " ok ");
    let message = UNSPACED_GREETINGS.iter().fold(message, |text, greeting| text.replace(greeting, " hello "));
    let (said, has) = (FoldedText::of(&message), |list| words(&message).any(|word| is_listed(list, &fold(word.text))));
    let is_polite = has(GREETINGS) || (!was_offered && (has(APPROVALS) || words(&message).next().is_none()));
    // "Thanks, and why is that?" goes on from the last answer.
    let goes_on = message.contains(['?', '？']) || has("how why when where which who what can yes more");
    ((is_polite && !goes_on) || ["how are you", "how s it going"].iter().any(|phrase| said.contains(phrase)))
        && only_has(&message, &[GREETINGS, APPROVALS, PLEASANTRIES])
}

/// Whether every word of `text` is a function word or in one of the lists.
fn only_has(text: &str, lists: &[&str]) -> bool {
    words(text)
        .map(|word| fold(word.text))
        .all(|word| is_stop_word(&word) || lists.iter().any(|list| is_listed(list, &word)))
}

/// The text before and after the first of `cues` that it has.
fn around_cue<'a>(text: &'a str, cues: &[&str]) -> Option<(&'a str, &'a str)> {
    let all: Vec<_> = words(text).collect();
    let folded: Vec<_> = all.iter().map(|word| fold(word.text)).collect();
    cues.iter().find_map(|cue| {
        let cue: Vec<_> = words(cue).map(|word| word.text).collect();
        let at = folded.windows(cue.len()).position(|window| window == cue)?;
        Some((&text[..all[at].start], &text[all[at + cue.len() - 1].end()..]))
    })
}

/// What stands around the cue, without the request's own words at its two ends.
fn subject(before: &str, after: &str) -> String {
    let rest = UNSPACED_REQUESTS.iter().fold(format!("{before} {after}"), |rest, request| rest.replace(request, " "));
    // "IT" and "on-call" are no function words.
    let is_subject = |word: &Word| {
        let is_acronym = word.text.len() > 1 && word.text.chars().all(char::is_uppercase);
        is_acronym || rest[word.end()..].starts_with('-') || !only_has(word.text, &[REQUEST_WORDS])
    };
    let subject: Vec<_> = words(&rest).filter(is_subject).collect();
    subject
        .first()
        .zip(subject.last())
        .map(|(first, last)| single_line(&rest[first.start..last.end()]))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_for_a_whole_gives_its_subject() {
        for (question, intent, subject) in [
            ("Could you give me a short summary of the fare rules?", Intent::Summary, "fare rules"),
            ("summarise lease-2024.md please", Intent::Summary, "lease-2024.md"),
            ("Summarise the IT on-call rota", Intent::Summary, "IT on-call rota"),
            ("What are the key points of the on-call rota?", Intent::Summary, "on-call rota"),
            ("Sum up this document", Intent::Summary, ""),
            ("list all ferries that carry cars", Intent::List, "ferries that carry cars"),
            ("请总结一下票价规则", Intent::Summary, "票价规则"),
        ] {
            assert_eq!(of(question), (intent, subject.into()), "{question}");
        }
    }

    #[test]
    fn the_catalogue_is_told_from_a_question_about_documents() {
        for question in ["Which files can you see?", "what's in your knowledge base", "你有哪些文档？"] {
            assert_eq!(of(question).0, Intent::Catalogue, "{question}");
        }
        for question in [
            "What documents do I need for a visa?",
            "How do I list all users?",
            "What files do I need?",
            "docs",
            "Where are my files stored?",
            "When is the incident summary due?",
            "Is tea on the list of drinks?",
        ] {
            assert_eq!(of(question), (Intent::Answer, question.into()));
        }
    }

    #[test]
    fn small_talk_is_told_from_a_polite_question() {
        for message in
            ["Hello!", "Thanks a lot, see you soon", "how are you?", "ok great", "好的，谢谢你", "Merci beaucoup"]
        {
            assert!(is_small_talk(message, false), "{message}");
        }
        for message in
            ["Hi, where do I park?", "Thanks, and why is that?", "go on", "day off", "hi, can I have a day off"]
        {
            assert!(!is_small_talk(message, false), "{message}");
        }
        assert!(!is_small_talk("ok great", true));
    }
}
