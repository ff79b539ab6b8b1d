//! Recognises a request that asks in words for JSON, as classifiers and extractors do.

use serde_json::Value;

use crate::{
    text::{fold, is_listed, sentences, words},
    wire::message,
};

const ORDERS: &str = "respond reply answer output return";
/// What may stand before the verb of an order.
const LEADS: &str = "please always only just now then and you must should will to need";
const ANSWER_NOUNS: &str = "response responses reply replies answer answers output";
const CONDITIONS: &str = "if when unless";
const NEGATIONS: &str = "not never no don t";
/// These turn "nothing but JSON" back into an order.
const EXCEPTIONS: &str = "than but except only";
const CHINESE_ORDERS: [&str; 4] = ["格式输出", "格式返回", "格式回答", "格式回复"];

pub(crate) fn asks_for_json(messages: &[Value]) -> bool {
    let question = message::question_at(messages).map(|at| &messages[at]);
    let mut texts = messages.iter().filter(|said| message::is_system(said)).chain(question).flat_map(message::texts);
    let names_json = |line: &&str| line.contains("JSON") || line.contains("json");
    texts.any(|text| text.lines().filter(names_json).flat_map(sentences).filter(names_json).any(is_order))
}

fn is_order(sentence: &str) -> bool {
    let words: Vec<_> =
        words(sentence).map(|word| fold(word.text)).filter(|word| word.parse::<u8>().is_err()).collect();
    let has = |list: &str| words.iter().any(|word| is_listed(list, word));
    let commands = words.iter().find(|word| !is_listed(LEADS, word)).is_some_and(|verb| is_listed(ORDERS, verb));
    let describes = words.windows(2).any(|pair| pair[0] == "your" && is_listed(ANSWER_NOUNS, &pair[1]));
    let is_chinese_order = CHINESE_ORDERS.iter().any(|order| sentence.contains(order));
    let before_json = words.iter().take_while(|word| *word != "json");
    let forbids = before_json.clone().any(|word| is_listed(NEGATIONS, word)) && !has(EXCEPTIONS);
    // "Answer questions about our JSON API" names its subject, and no format.
    let is_subject = before_json.into_iter().any(|word| is_listed("about questions", word));
    let is_conditional = words.first().is_some_and(|first| is_listed(CONDITIONS, first));
    (commands || describes || is_chinese_order)
        && !(forbids || is_subject || is_conditional || sentence.trim_end().ends_with(['?', '？']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_to_answer_in_json_is_told_from_talk_about_json() {
        let orders = [
            "You classify tickets. DO NOT include anything other than the JSON array in your response.",
            "### Steps\n1. Always output a valid JSON object.",
            "Find the berth. You must respond with json, and no other text.",
            "请以 JSON 格式输出结果。",
        ];
        let others = [
            "Which JSON fields does the API return?",
            "Answer questions about our JSON API.",
            "The export returns JSON.",
            "Never put JSON in your answers.",
            "If the user asks for it, your answer may have JSON.",
        ];
        for text in orders.into_iter().chain(others) {
            assert_eq!(asks_for_json(&[message::new("system", text)]), orders.contains(&text), "{text}");
        }
    }
}
