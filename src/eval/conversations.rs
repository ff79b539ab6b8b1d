//! `eval conversations`: what the working memory gains on follow-ups, and what it costs on a change of subject.
//!
//! The conversations are built mechanically. A question that names its gold document's title is asked with "it" in
//! that place, after turns that give the title.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::{
    Dataset, Question,
    metrics::{mean, recall},
    retrieval::{documents, run},
};
use crate::{
    progress_bar::ProgressBar,
    query::{self, Lookup},
    retrieval::{Query, Retriever},
    text::{fold, title_key, words},
    wire::message,
};

const DEPTH: usize = 5;

/// Recall@5 of one kind of conversation.
#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub conversation: &'static str,
    pub questions: usize,
    /// Of the fully spelt question, asked with no history.
    pub spelt_out: f64,
    pub without_memory: f64,
    pub with_memory: f64,
}

struct Case<'a> {
    original: &'a Question,
    history: Vec<Value>,
    asked: String,
}

pub(crate) async fn rows(retriever: &Arc<Retriever>, dataset: &Dataset) -> anyhow::Result<Vec<Row>> {
    let (mut by_user, mut by_model, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    let questions = &dataset.questions;
    for (index, original) in questions.iter().enumerate() {
        // Sets keep the questions on one article together, so these two are about other things.
        let [first, second] =
            [1, 2].map(|third| exchange(&questions[(index + third * questions.len() / 3) % questions.len()]));
        changes.push(Case { original, history: turns(&[&first, &second]), asked: original.text.clone() });
        let mut titles = Vec::new();
        for name in original.gold.keys() {
            titles
                .extend(retriever.store.record.documents.get(&dataset.knowledge, name)?.map(|document| document.title));
        }
        if let Some((subject, asked)) = titles.iter().find_map(|title| with_pronoun(&original.text, title)) {
            let asking = [format!("What do you know about {subject}?"), "Quite a lot. Ask away.".into()];
            let aside = ["Please keep your answers short.".into(), "I will.".into()];
            by_user.push(Case { original, history: turns(&[&first, &asking, &aside]), asked: asked.clone() });
            let offering = ["Suggest something to read about.".into(), format!("You might enjoy {subject}.")];
            by_model.push(Case { original, history: turns(&[&first, &offering]), asked });
        }
    }
    let kinds = [("named two turns ago", by_user), ("named by the model", by_model), ("change of subject", changes)];
    let mut rows = Vec::new();
    for (conversation, cases) in kinds.into_iter().filter(|(_, cases)| !cases.is_empty()) {
        let (bar, mut recalls) = (ProgressBar::new(conversation, "questions"), Vec::new());
        for case in &cases {
            recalls.push(recalls_of(case, retriever, dataset).await?);
            bar.set(recalls.len() as u64, cases.len() as u64);
        }
        let [spelt_out, without_memory, with_memory] = [0, 1, 2].map(|way| mean(recalls.iter().map(|all| all[way])));
        rows.push(Row { conversation, questions: cases.len(), spelt_out, without_memory, with_memory });
    }
    Ok(rows)
}

async fn recalls_of(case: &Case<'_>, retriever: &Arc<Retriever>, dataset: &Dataset) -> anyhow::Result<Vec<f64>> {
    let messages = [&case.history[..], &[message::new("user", &case.asked)]].concat();
    let question = query::Question::of(&messages, true, None);
    let ((_, text, subqueries), context) = (question.queries(&messages), question.context(question.text(), false));
    let alone = |text: &str| Query::ungated(text, vec![dataset.knowledge.clone()], 2 * DEPTH);
    let remembering =
        Query { lookup: Lookup { text, subqueries, context, limit: 2 * DEPTH, ..Lookup::default() }, ..alone("") };
    let mut recalls = Vec::new();
    for query in [alone(&case.original.text), alone(&case.asked), remembering] {
        recalls.push(recall(&documents(&run(retriever, query).await?), &case.original.gold, DEPTH));
    }
    Ok(recalls)
}

fn exchange(question: &Question) -> [String; 2] {
    let answer = question.answers.first().map_or("I do not know.".into(), |answer| format!("It is {answer}."));
    [question.text.clone(), answer]
}

fn turns(exchanges: &[&[String; 2]]) -> Vec<Value> {
    exchanges.iter().flat_map(|[asked, said]| [message::new("user", asked), message::new("assistant", said)]).collect()
}

/// The title as `question` spells it, and the question with "it" or "its" in its place.
fn with_pronoun<'a>(question: &'a str, title: &str) -> Option<(&'a str, String)> {
    let (key, all) = (title_key(title), words(question).collect::<Vec<_>>());
    let wanted: Vec<_> = key.split_whitespace().collect();
    let mut runs = all.windows(wanted.len().max(1));
    let found = runs.find(|run| run.iter().map(|word| fold(word.text)).eq(wanted.iter().copied()))?;
    let (start, end) = (found.first()?.start, found.last()?.end());
    let (before, after) = (&question[..start], &question[end..]);
    let before =
        ["the film ", "the ", "The ", "film "].iter().find_map(|lead| before.strip_suffix(lead)).unwrap_or(before);
    // The title's own aside, such as "(1931 film)", goes with it.
    let end = after.strip_prefix(" (").and_then(|rest| rest.find(')')).map_or(end, |close| end + close + 3);
    let asked = match question[end..].strip_prefix("'s") {
        Some(rest) => format!("{before}its{rest}"),
        None => format!("{before}it{}", &question[end..]),
    };
    Some((&question[start..end], asked))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_becomes_a_pronoun() {
        let asked =
            |question, title| with_pronoun(question, title).map(|(subject, asked)| format!("{subject}: {asked}"));
        assert_eq!(
            asked("Who made the film Tarn (1931 Film)?", "Tarn (1931 film)").unwrap(),
            "Tarn (1931 Film): Who made it?"
        );
        assert_eq!(asked("What is the Grey Heron's age?", "Grey Heron").unwrap(), "Grey Heron: What is its age?");
        assert_eq!(asked("Who is Tarnished?", "Tarn"), None);
    }
}
