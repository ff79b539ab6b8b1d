//! Recognises the requests that chat clients make for themselves: a title, tags, or suggested follow-up questions.

use serde_json::Value;

use super::parts::asks;
use crate::{
    text::{FoldedText, clip, is_listed, sentences},
    wire::message,
};

/// A client states its task at one end of its message. Further in, the same words may be a user's.
const END_SENTENCES: usize = 3;
const END_BYTES: usize = 800;
const SPEAKER_BYTES: usize = 64;

const VERBS: &str = "generate generating create write suggest provide give predict summarize summarise";
const CHINESE_VERBS: [&str; 3] = ["生成", "总结", "返回"];
const TITLE: [&str; 2] = ["title", "标题"];
const PRODUCTS: [&str; 9] =
    ["title", "name", "tags", "follow up", "likely questions", "next questions", "search queries", "标题", "主题"];
const CONVERSATION: [&str; 11] = [
    "this chat",
    "chat history",
    "this conversation",
    "the conversation",
    "our conversation",
    "following conversation",
    "above conversation",
    "human would ask",
    "上述对话",
    "的会话",
    "这句话",
];
/// Orders that say it all. The last two are how Dify asks for a title.
const WHOLE_TASKS: [&str; 4] =
    ["name this chat", "name this conversation", "decompose the user s input", "decomposing the user s input"];
const SPEAKERS: &str = "user human assistant ai 用户 助手";
const MODEL_SPEAKERS: &str = "assistant ai 助手";

pub(crate) fn is_housekeeping(messages: &[Value]) -> bool {
    let question = message::question_at(messages).map(|at| &messages[at]);
    let system = messages.first().filter(|first| message::is_system(first));
    // A chatbot's own system message may well ask for follow-up questions after each answer.
    question.is_some_and(|said| states_task(said, &PRODUCTS)) || system.is_some_and(|said| states_task(said, &TITLE))
}

/// Whether a message gives an order to make one of `products` for the conversation itself.
fn states_task(said: &Value, products: &[&str]) -> bool {
    let text = message::texts(said).next().unwrap_or_default();
    let is_quoted = |line: &str| spoken(line, SPEAKERS).is_some();
    let first =
        |text| sentences(text).take(END_SENTENCES).take_while(|sentence| !is_quoted(sentence)).collect::<String>();
    let opening = first(clip(text, END_BYTES));
    // After a transcript, the task comes last.
    let closing = text[text.ceil_char_boundary(text.len().saturating_sub(END_BYTES))..].lines();
    // A transcript that ends in an answer leaves nothing to answer, so an order before it needs no set wording.
    let last_line = text.lines().rfind(|line| !line.trim().is_empty() && !line.starts_with("</"));
    let is_closed = last_line.and_then(|line| spoken(line, MODEL_SPEAKERS)).is_some_and(|said| !said.trim().is_empty());
    let introduces_transcript = is_closed && !opening.is_empty();
    let task = if opening.is_empty() {
        closing.filter(|line| !is_quoted(line)).collect::<Vec<_>>().join("\n")
    } else {
        opening
    };

    let order = FoldedText::of(&task);
    let has_any = |phrases: &[&str]| phrases.iter().any(|phrase| order.contains(phrase));
    let has_verb = || VERBS.split_whitespace().any(|verb| order.contains(verb)) || has_any(&CHINESE_VERBS);
    (has_any(&WHOLE_TASKS) || (has_any(products) && (introduces_transcript || (has_any(&CONVERSATION) && has_verb()))))
        && !sentences(&task).any(asks)
        && !has_any(&["answer", "respond to", "reply to", "the title of", "the name of", "always"])
}

/// What a line of a transcript says, if one of `speakers` says it.
fn spoken<'a>(line: &'a str, speakers: &str) -> Option<&'a str> {
    let (speaker, _) = clip(line, SPEAKER_BYTES).split_once([':', '：'])?;
    let said = line[speaker.len()..].strip_prefix([':', '：'])?;
    is_listed(speakers, &speaker.trim().to_lowercase()).then_some(said)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_task(role: &str, text: &str) -> bool {
        is_housekeeping(&[message::new(role, text)])
    }

    #[test]
    fn a_task_about_the_conversation_is_housekeeping() {
        assert!(is_task("user", "### Task:\nSuggest three follow-up questions for the chat history.\nUSER: Fares?"));
        assert!(is_task("user", "Give this conversation a short name."));
        assert!(is_task("user", "Human: Fares?\nAssistant: £9.\nPredict the likely questions that human would ask."));
        assert!(is_task("user", "Pick two tags.\n<log>\nUSER: Fares?\nASSISTANT: £9.\n</log>"));
        assert!(is_task("user", "起一个短标题。\n用户：票价？\n助手：九镑。"));
        assert!(is_task("system", "You label chats. Write a title for the conversation."));
    }

    #[test]
    fn a_question_or_a_persona_with_the_same_words_is_not() {
        assert!(!is_task("user", "How do I give this chat a title?"));
        assert!(!is_task("user", "give me the name of the conversation variable"));
        assert!(!is_task("user", "Write a title for the fares page."));
        assert!(!is_task("user", "Answer the question. Then suggest follow-up questions for this chat.\nFares?"));
        assert!(!is_task("user", "You know every job title.\nUser: Hi\nAI: Hello.\nUser: designer levels\nAI:"));
        assert!(!is_task("system", "You are a guide. Suggest follow-up questions for the conversation."));
    }
}
