//! `demo`: the whole job with a built-in model and sample documents. Nothing that the model says is scripted.

use std::{io::IsTerminal, net::SocketAddr, sync::Arc};

use console::style;
use serde_json::json;

use super::{ask::show_answer, serve::stop_on_signal, terminal::say};
use crate::{
    client::Client,
    config::{Config, DEFAULT_NAME, DialectName, Millis, Profile, Upstream},
    demo::{ChatModel, DEFAULT_CHAT_MODEL},
    engine::Engine,
    eval::serve_locally,
    server,
    wire::message,
};

/// About a company that does not exist, so that no model can know the answers.
const SAMPLES: [(&str, &str); 4] = [
    ("leave.md", include_str!("../../samples/leave.md")),
    ("fleet.md", include_str!("../../samples/fleet.md")),
    ("tarn-quay-yard.md", include_str!("../../samples/tarn-quay-yard.md")),
    ("tickets.md", include_str!("../../samples/tickets.md")),
];
const QUESTIONS: [&str; 3] = [
    "How many weeks of paid parental leave does Larkspur Ferries give?",
    "How many passengers does the Grey Heron carry?",
    "How many cars does the Dunlin carry?",
];
const PROFILE: &str = "demo";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Questions to ask in place of the sample ones
    #[arg(value_name = "QUESTION")]
    questions: Vec<String>,
    /// The address to listen on [default: 127.0.0.1:8787, or a free port if that is taken]
    #[arg(long, env = "RAGSPLICE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The built-in model: a Hugging Face id or a folder
    #[arg(long, default_value = DEFAULT_CHAT_MODEL, value_name = "MODEL|DIR")]
    chat_model: String,
    /// The embedding model: a Hugging Face id, a folder, `multilingual` or `none`
    #[arg(long, env = "RAGSPLICE_EMBEDDING", value_name = "MODEL|DIR|none")]
    embedding: Option<String>,
    /// Ask nothing, and serve only the built-in model itself: as an upstream or a scorer for another proxy
    #[arg(long, conflicts_with = "questions")]
    model_only: bool,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let mut config = Config::default();
    anyhow::ensure!(
        args.listen.is_none_or(|address| address.ip().is_loopback()),
        "the demo has no key, so it listens on loopback only"
    );
    let (listener, address) = match (server::bind(args.listen.unwrap_or(config.listen)), args.listen) {
        (Err(_), None) => server::bind(SocketAddr::new(config.listen.ip(), 0))?,
        (bound, _) => bound?,
    };
    let http = crate::http::http_client().build()?;
    eprintln!("Loading {} (downloaded on first use)", args.chat_model);
    let model = ChatModel::load(&args.chat_model, &http).await?.router().into();
    if args.model_only {
        say(format_args!("listening on http://{address}/v1"))?;
        server::serve(listener, model, config.limits, stop_on_signal()?).await;
        return Ok(());
    }

    let scratch = tempfile::tempdir()?;
    let documents = scratch.path().join("documents");
    std::fs::create_dir(&documents)?;
    SAMPLES.iter().try_for_each(|(name, text)| std::fs::write(documents.join(name), text))?;
    config.data_dir = scratch.path().join("data");
    config.embedding.model = args.embedding;
    config.record_turns = true;
    // The models share the processor, so one sentence may take longer than usual.
    (config.limits.hold_ms, config.verifier.budget_ms) = (Millis(120_000), Some(Millis(60_000)));
    config.knowledge.entry(DEFAULT_NAME.into()).or_default().paths.push(documents.clone());
    let upstream = Upstream { dialect: Some(DialectName::Builtin), ..Upstream::new(serve_locally(model).await?) };
    config.upstreams.insert(DEFAULT_NAME.into(), upstream);
    config.profiles.insert(PROFILE.into(), Profile::default());

    let (engine, config) = (Engine::open(&config).await?, Arc::new(config));
    engine.ingest(DEFAULT_NAME, &documents).await?;
    engine.catch_up().await?;
    if let Some(verifier) = &engine.verifier {
        verifier.load(&http).await?;
    }
    let stop = stop_on_signal()?;
    let serving = tokio::spawn(server::serve(
        listener,
        server::Api::new(Arc::clone(&config), engine.clone())?.routes,
        config.limits,
        stop.clone(),
    ));
    tokio::spawn(engine.maintain(config, stop.clone()));

    let client = Client { http, url: format!("http://{address}/v1").parse()?, key: None };
    say(format_args!(
        "The proxy is at {}, over {} documents about a made-up ferry company.\n\
         Each sentence of the model is checked against them before a client gets it.\n\
         The playground is at http://{address}/ui/",
        client.url,
        SAMPLES.len()
    ))?;
    let questions = if args.questions.is_empty() { QUESTIONS.map(String::from).into() } else { args.questions };
    stop.run_until_cancelled(ask_all(&client, &questions)).await.transpose()?;
    if std::io::stdout().is_terminal() && !stop.is_cancelled() {
        say(format_args!(
            "\nStill serving, as model \"{PROFILE}\"; Ctrl-C stops it. Files that you add to {} are searched too.\n\
             Try: ragsplice ask --url {} \"When did the Tarn Quay Yard open?\"",
            documents.display(),
            client.url
        ))?;
        serving.await?;
    }
    stop.cancel();
    Ok(())
}

async fn ask_all(client: &Client, questions: &[String]) -> anyhow::Result<()> {
    for question in questions {
        println!("\n{}", style(format!("> {}", super::terminal::printable(question))).bold());
        let messages = [message::new("system", "Answer in one sentence."), message::new("user", question)];
        let request = json!({"model": PROFILE, "messages": messages, "temperature": 0, "max_tokens": 80});
        let answer = show_answer(client, request).await?;
        say(format_args!("A client reads: {}", answer.text.trim()))?;
    }
    Ok(())
}
