//! `ask`: streams an answer in the terminal, showing each search and what the check finds.

use std::io::Write;

use console::style;
use serde_json::{Value, json};
use url::Url;

use super::{
    settings::secret,
    terminal::{printable, say},
};
use crate::{
    client::{Answer, Client, Update},
    config::Grounding,
    http::http_client,
    report::{CheckedSentence, Progress, Verdict},
    text::single_line,
    wire::message,
};

#[derive(clap::Args)]
pub(super) struct Args {
    question: String,
    /// The proxy's base URL
    #[arg(long, env = "RAGSPLICE_URL", default_value = "http://127.0.0.1:8787/v1")]
    url: Url,
    /// The profile or model to ask [default: the first that the proxy lists]
    #[arg(long, env = "RAGSPLICE_MODEL")]
    model: Option<String>,
    /// The proxy's key
    #[arg(long, env = "RAGSPLICE_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// Search only this knowledge base; may be repeated
    #[arg(long, value_name = "NAME")]
    knowledge: Option<Vec<String>>,
    /// When to search before the model starts
    #[arg(long, value_parser = ["always", "keyword", "never"])]
    upfront: Option<String>,
    /// The mid-stream triggers to use, separated by commas
    #[arg(long, value_delimiter = ',', value_parser = ["tag", "confidence", "ungrounded", "keyword"])]
    triggers: Option<Vec<String>>,
    /// What follows from the check of each sentence
    #[arg(long)]
    grounding: Option<Grounding>,
    /// The sampling temperature
    #[arg(long)]
    temperature: Option<f32>,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let client = Client { http: http_client().build()?, url: args.url, key: secret("--api-key", &args.api_key)? };
    let model = match args.model {
        Some(model) => model,
        None => client.first_model().await?,
    };
    let mut request = json!({
        "model": model,
        "messages": [message::new("user", &args.question)],
        "ragsplice": {
            "knowledge": args.knowledge, "upfront": args.upfront, "triggers": args.triggers, "grounding": args.grounding,
        },
    });
    if let Some(temperature) = args.temperature {
        request["temperature"] = temperature.into();
    }
    show_answer(&client, request).await.map(drop)
}

/// Prints the answer as it streams, each search where it happens, and then the verdicts and the sources.
pub(super) async fn show_answer(client: &Client, request: Value) -> anyhow::Result<Answer> {
    let mut at_line_start = true;
    let answer = client.ask(request, |update| {
        let text = match update {
            Update::Text(text) => printable(if at_line_start { text.trim_start_matches(' ') } else { text }),
            Update::Progress(progress) => match describe(progress) {
                Some(lines) => format!("{}{lines}", if at_line_start { "" } else { "\n" }),
                None => return,
            },
        };
        at_line_start = text.chars().next_back().map_or(at_line_start, |last| last == '\n');
        let mut out = std::io::stdout();
        let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    });
    let answer = answer.await;
    say("")?;
    let answer = answer?;
    for sentence in answer.report.sentences.iter().filter(|sentence| sentence.verdict != Verdict::Unchecked) {
        say(describe_verdict(sentence, &answer.text))?;
    }
    for (index, citation) in answer.report.citations.iter().filter(|citation| citation.used).enumerate() {
        let gap = if index == 0 { "\n" } else { "" };
        say(format_args!("{gap}[{}] {} ({})", citation.n, citation.source.title, citation.source.uri))?;
    }
    if !answer.report.degraded.is_empty() {
        say(format_args!("degraded: {}", json!(answer.report.degraded)))?;
    }
    Ok(answer)
}

/// A supported sentence is shown by its quote, and a flagged one by its own words.
fn describe_verdict(sentence: &CheckedSentence, answer: &str) -> String {
    let verdict = sentence.verdict.name();
    if sentence.verdict.is_flagged() {
        let text: String = answer.chars().take(sentence.end).skip(sentence.start).collect();
        return style(printable(&format!("  {verdict}: {text}"))).yellow().to_string();
    }
    let basis = sentence.citation.map_or_else(|| "the conversation".into(), |n| format!("[{n}]"));
    let quote = single_line(sentence.quote.as_deref().unwrap_or_default());
    style(printable(&format!("  {verdict} by {basis}: {quote}"))).green().to_string()
}

fn describe(progress: Progress) -> Option<String> {
    if let Progress::Withheld { text, verdict, quote } = &progress {
        let quote =
            quote.as_ref().map(|quote| format!("\n  the source says: {}", single_line(quote))).unwrap_or_default();
        return Some(format!(
            "{}\n",
            style(printable(&format!("  withheld as {}: {text}{quote}", verdict.name()))).red()
        ));
    }
    let Progress::Searched { retrieval, withheld, passages, .. } = progress else { return None };
    let found: Vec<_> = passages.iter().map(|(n, title)| format!("[{n}] {title}")).collect();
    let found = if found.is_empty() { "nothing new".into() } else { found.join(", ") };
    let search = format!("  search ({}, {} ms): {} → {found}", retrieval.trigger.name(), retrieval.ms, retrieval.query);
    let withheld =
        (!withheld.is_empty()).then(|| format!("{}\n", style(printable(&format!("  withheld: {withheld}"))).red()));
    Some(format!("{}{}\n", withheld.unwrap_or_default(), style(printable(&search)).cyan()))
}
