//! A paced mock upstream and its clients, on one thread, so that they share a clock and take one core.
//!
//! It prints the mock's port, then reads one JSON [`Scenario`] a line from stdin and prints one JSON tally for each.
//! A steady scenario first prints a line when its window opens and another when it closes. `benches/run` drives it.

mod client;
mod http;
mod mock;
mod scenario;
mod tally;
mod text;

use std::{io::Write, net::Ipv4Addr, rc::Rc, time::Instant};

use client::{Client, Received};
use scenario::{Current, Run, Scenario, Shape};
use serde_json::{Value, json};
use tokio::{
    net::TcpSocket,
    sync::mpsc,
    task::{JoinHandle, LocalSet, spawn_local},
    time::{sleep, sleep_until},
};

const BACKLOG: u32 = 4096;

fn main() -> anyhow::Result<()> {
    // `cargo bench` runs this program too, and would leave it waiting for a scenario.
    if !std::env::args().any(|argument| argument == "--serve") {
        eprintln!("this is one part of the benchmark; run benches/run");
        return Ok(());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, serve())
}

async fn serve() -> anyhow::Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let listener = socket.listen(BACKLOG)?;
    say(&json!({"port": listener.local_addr()?.port()}))?;
    let current = Current::default();
    spawn_local(mock::serve(listener, Rc::clone(&current)));

    let (sender, mut lines) = mpsc::channel(1);
    std::thread::spawn(move || std::io::stdin().lines().try_for_each(|line| sender.blocking_send(line)));
    while let Some(line) = lines.recv().await {
        let run = Rc::new(Run::new(serde_json::from_str::<Scenario>(&line?)?));
        current.replace(Some(Rc::clone(&run)));
        say(&play(&run).await?)?;
    }
    Ok(())
}

async fn play(run: &Rc<Run>) -> anyhow::Result<Value> {
    match run.scenario.shape {
        Shape::Series { clients, requests, .. } => {
            let ask_in_turn = |first: usize| {
                let mut client = Client::new(Rc::clone(run));
                spawn_local(async move {
                    let mut received = Vec::new();
                    for stream in first..first + requests {
                        received.push(client.ask(stream, || ()).await);
                    }
                    received
                })
            };
            let received = gather((0..clients).map(|client| ask_in_turn(client * requests)).collect()).await?;
            Ok(tally::of(run, &received, &(run.epoch..Instant::now())))
        }
        Shape::Steady { streams, ramp, window } => {
            // The channel closes once every stream has been accepted or has failed.
            let (opening, mut all_open) = mpsc::channel::<()>(1);
            let open = |stream: usize| {
                let start = run.epoch + ramp.0.mul_f64(stream as f64 / streams as f64);
                let (mut client, opening) = (Client::new(Rc::clone(run)), opening.clone());
                spawn_local(async move {
                    sleep_until(start.into()).await;
                    vec![client.ask(stream, || drop(opening)).await]
                })
            };
            let tasks = (0..streams).map(open).collect();
            drop(opening);
            all_open.recv().await;
            sleep(window.0 / 10).await;

            let opened = Instant::now();
            say(&json!({"window": "open"}))?;
            sleep(window.0).await;
            let closed = Instant::now();
            say(&json!({"window": "closed"}))?;
            // The driver reads its counters meanwhile, which the work of ending the streams must stay out of.
            sleep(window.0 / 20).await;
            run.stopping.set(true);
            Ok(tally::of(run, &gather(tasks).await?, &(opened..closed)))
        }
    }
}

async fn gather(tasks: Vec<JoinHandle<Vec<Received>>>) -> anyhow::Result<Vec<Received>> {
    let mut received = Vec::new();
    for task in tasks {
        received.extend(task.await?);
    }
    Ok(received)
}

fn say(line: &Value) -> std::io::Result<()> {
    writeln!(std::io::stdout(), "{line}")
}
