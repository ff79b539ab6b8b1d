//! Reads an evaluation set: a BEIR corpus with its labels, or a folder of documents with questions.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use sha2::{Digest, Sha256};

use super::Question;
use crate::text::hex;

#[derive(Debug)]
pub(crate) struct Dataset {
    /// `corpus.jsonl`, or the folder of documents.
    pub corpus: PathBuf,
    /// Named after the corpus's path, so that sets can share a store.
    pub knowledge: String,
    /// In file order. Of a BEIR set, those that have labels or are marked as unanswerable.
    pub questions: Vec<Question>,
}

impl Dataset {
    pub(crate) fn read(dir: &Path) -> anyhow::Result<Self> {
        let is_folder = !dir.join("corpus.jsonl").exists() && dir.join("documents").is_dir();
        let corpus = dir.join(if is_folder { "documents" } else { "corpus.jsonl" });
        let hint = || format!("{} has neither corpus.jsonl nor a `documents` folder", dir.display());
        let corpus = corpus.canonicalize().with_context(hint)?;
        let questions = if is_folder { read_questions(&dir.join("questions.jsonl"))? } else { read_labelled(dir)? };
        let knowledge = format!("eval-{}", hex(&Sha256::digest(corpus.as_os_str().as_encoded_bytes())[..4]));
        Ok(Self { corpus, knowledge, questions })
    }
}

fn read_labelled(dir: &Path) -> anyhow::Result<Vec<Question>> {
    let labels = ["qrels.tsv", "qrels/test.tsv"].map(|name| dir.join(name)).into_iter().find(|path| path.exists());
    let mut gold =
        read_labels(&labels.with_context(|| format!("{} has no qrels.tsv or qrels/test.tsv", dir.display()))?)?;
    let mut questions = read_questions(&dir.join("queries.jsonl"))?;
    questions.iter_mut().for_each(|question| question.gold = gold.remove(&question.id).unwrap_or_default());
    if !gold.is_empty() {
        tracing::warn!(count = gold.len(), "some labelled queries are not in queries.jsonl");
    }
    ensure!(questions.iter().any(Question::has_gold), "no query in {} has a relevant document", dir.display());
    questions.retain(|question| question.has_gold() || question.is_unanswerable());
    Ok(questions)
}

/// Reads JSON lines with `text` or `messages`, or, from any file not named `.jsonl`, one question a line.
pub(crate) fn read_questions(file: &Path) -> anyhow::Result<Vec<Question>> {
    let is_json = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl"));
    let parse = |(number, line): (usize, String)| match is_json {
        true => Question::parse(&line).with_context(|| format!("{}:{number}", file.display())),
        false => Ok(Question::plain(line)),
    };
    let lines = lines(file)?;
    ensure!(!lines.is_empty(), "{} has no questions", file.display());
    lines.into_iter().map(parse).collect()
}

fn read_labels(file: &Path) -> anyhow::Result<HashMap<String, BTreeMap<String, f64>>> {
    let mut gold: HashMap<_, BTreeMap<_, _>> = HashMap::new();
    for (index, (number, line)) in lines(file)?.into_iter().enumerate() {
        let fields: Vec<_> = line.split('\t').map(|field| field.trim().trim_matches('"')).collect();
        let label = match fields[..] {
            [query, document, grade, ..] => {
                grade.parse::<f64>().ok().filter(|grade| grade.is_finite()).map(|grade| (query, document, grade))
            }
            _ => None,
        };
        ensure!(
            label.is_some() || (index == 0 && !line.contains(|c: char| c.is_ascii_digit())),
            "{}:{number}: expected query-id, corpus-id and score, separated by tabs",
            file.display()
        );
        if let Some((query, document, grade)) = label.filter(|&(.., grade)| grade > 0.0) {
            gold.entry(query.to_owned()).or_default().insert(document.to_owned(), grade);
        }
    }
    Ok(gold)
}

/// The lines that are not blank, with their numbers.
pub(super) fn lines(file: &Path) -> anyhow::Result<Vec<(usize, String)>> {
    let bytes = std::fs::read(file).with_context(|| file.display().to_string())?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{} is not UTF-8; save it as UTF-8", file.display());
    let text = text.replace("\r\n", "\n");
    let numbered = (1..).zip(text.split(['\n', '\r'])).map(|(number, line)| (number, line.trim().to_owned()));
    Ok(numbered.filter(|(_, line)| !line.is_empty()).collect())
}
