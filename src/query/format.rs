//! Recognises a request that asks in words for JSON, as classifiers and extractors do.

use serde_json::Value;

use crate::{
    text::{fold, is_listed, sentences, words},
    wire::message,
};

const VERBS: &str = "respond reply answer output return";
/// One of these, or nothing, stands before the verb of an order.
const LEADS: &str = "please always only just now then and must should";
/// Only these stand between the verb and "JSON".
const FILLERS: &str = "in with as using a an the your only just valid single strictly strict plain raw pure one \
    nothing but it result results answer response must should be";
const NEGATIONS: &str = "not never no t";
const CONDITIONS: &str = "if when unless how";
const CHINESE_ORDERS: [&str; 4] = ["格式输出", "格式返回", "格式回答", "格式回复"];
const CHINESE_DOUBTS: [&str; 6] = ["不要", "别", "不能", "如果", "如何", "怎"];

/// The system messages count, and with `heeds_question` the question too.
pub(crate) fn asks_for_json(messages: &[Value], heeds_question: bool) -> bool {
    let question = message::question_at(messages).filter(|_| heeds_question).map(|at| &messages[at]);
    let texts = messages.iter().filter(|said| message::is_system(said)).chain(question).flat_map(message::texts);
    let names_json = |line: &&str| line.contains("JSON") || line.contains("json");
    let outside_fences = texts.filter(names_json).flat_map(|text| text.split("```").step_by(2));
    outside_fences.flat_map(str::lines).filter(names_json).flat_map(sentences).filter(names_json).any(is_order)
}

fn is_order(sentence: &str) -> bool {
    // In code it is a name: `json.dumps(x)`, `response.json()`.
    let is_name = |end: usize| {
        let after = &sentence[end..];
        after.starts_with(['(', '_', ';'])
            || after.strip_prefix('.').is_some_and(|it| it.starts_with(char::is_alphabetic))
    };
    let Some(json) = words(sentence).find(|word| word.text.eq_ignore_ascii_case("json")) else { return false };
    if is_name(json.end()) || sentence.trim_end().ends_with(['?', '？']) {
        return false;
    }
    if CHINESE_ORDERS.iter().any(|order| sentence.contains(order)) {
        return !CHINESE_DOUBTS.iter().any(|doubt| sentence.contains(doubt));
    }
    let before: Vec<_> = words(&sentence[..json.start]).map(|word| fold(word.text)).collect();
    let is_one_of = |list: &str, at: usize| before.get(at).is_some_and(|word| is_listed(list, word));
    let has = |list: &str| before.iter().any(|word| is_listed(list, word));
    let is_filler = |at: &usize| is_one_of(FILLERS, *at) || is_one_of(VERBS, *at);
    let near = (0..before.len()).rev().take_while(is_filler).last().unwrap_or(before.len());
    let opens_clause = |at: usize| at == 0 || is_one_of(LEADS, at - 1) || before[at - 1].parse::<u8>().is_ok();
    let commands = (near..before.len()).any(|at| is_one_of(VERBS, at) && opens_clause(at));
    let describes = is_one_of("your", near) && before[near..].iter().any(|word| word == "be");
    let excludes_all_else =
        before[..near].ends_with(&["anything", "other", "than"].map(String::from)) && has(NEGATIONS);
    (excludes_all_else || ((commands || describes) && !has(NEGATIONS))) && !has(CONDITIONS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_order_to_answer_in_json_is_told_from_talk_about_json() {
        let orders = [
            "You classify tickets. DO NOT include anything other than the JSON array in your response.",
            "You should always follow the instructions and output a valid JSON object.",
            "### Steps\n1. Return the result as JSON.",
            "Find the berth. You must respond with json, and no other text.",
            "Your answer must be valid JSON.",
            "请以 JSON 格式输出结果。",
        ];
        let others = [
            "Which JSON fields does the API return?",
            "Answer questions about our JSON API.",
            "The export returns JSON.",
            "This fails:\n    return json.dumps(x)\n    return response.json()",
            "Reply in Markdown and put JSON in code fences.",
            "Respond in prose rather than JSON.",
            "Your answers may include JSON examples.",
            "Never reply in JSON.",
            "Show me how to return JSON from a workflow.",
            "If the user asks for it, reply in JSON.",
            "不要以 JSON 格式输出。",
        ];
        for text in orders.into_iter().chain(others) {
            assert_eq!(asks_for_json(&[message::new("user", text)], true), orders.contains(&text), "{text}");
            assert!(!asks_for_json(&[message::new("user", text)], false));
        }
    }
}
