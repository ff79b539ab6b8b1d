//! Every point at which a turn can wait: the client is kept alive there, and its leaving cancels the wait.

use serde_json::json;

use crate::harness::{FIRST_LEG, Gate, Mock, Reply, Rig, SECOND_LEG, SPLICED, refusal, says, services::reranker};

#[derive(Debug, Clone, Copy)]
enum Pause {
    UpfrontSearch,
    BeforeStatus,
    BeforeFirstChunk,
    MidAnswer,
    InsideTag,
    TagSearch,
    BeforeLaterLeg,
}

const PAUSES: [Pause; 7] = [
    Pause::UpfrontSearch,
    Pause::BeforeStatus,
    Pause::BeforeFirstChunk,
    Pause::MidAnswer,
    Pause::InsideTag,
    Pause::TagSearch,
    Pause::BeforeLaterLeg,
];

/// With no cache, every search reaches the reranker, where it can be stalled.
fn rig_with_stallable_search(keep_alive_ms: u32) -> (Rig, Mock) {
    let (reranker, settings) = reranker();
    (Rig::new(&format!("{settings}search.cache_bytes = 0\nlimits.keep_alive_ms = {keep_alive_ms}")), reranker)
}

/// Scripts the usual spliced turn so that it stalls at `pause`.
fn stall_at(pause: Pause, rig: &Rig, reranker: &Mock) -> Gate {
    let gate = Gate::default();
    // In one delta, so that no search starts from a partial tag.
    let whole = |reply: Reply, text: &str| reply.delta(json!({"content": text}));
    let split = |at: usize| whole(whole(Reply::stream(), &FIRST_LEG[..at]).wait(&gate), &FIRST_LEG[at..]).end();
    let (mut first, mut second) = (whole(Reply::stream(), FIRST_LEG).end(), says(SECOND_LEG));
    let ranked = Reply::json(200, &json!({"results": [{"index": 0, "relevance_score": 0.9}]}));
    match pause {
        Pause::UpfrontSearch => reranker.script([ranked.after(&gate)]),
        Pause::BeforeStatus => first = first.after(&gate),
        Pause::BeforeFirstChunk => first = split(0),
        Pause::MidAnswer => first = split("Leave lasts".len()),
        Pause::InsideTag => first = split(FIRST_LEG.find("IEVE").unwrap()),
        Pause::TagSearch => reranker.script([ranked.clone(), ranked.after(&gate)]),
        Pause::BeforeLaterLeg => second = second.after(&gate),
    }
    rig.upstream.script([first, second]);
    gate
}

#[test]
fn keep_alives_cover_every_pause_and_the_answer_then_completes() {
    for pause in PAUSES {
        let (rig, reranker) = rig_with_stallable_search(20);
        let gate = stall_at(pause, &rig, &reranker);
        let mut stream = rig.proxy.open(json!({}));
        gate.await_arrival();
        if matches!(pause, Pause::InsideTag | Pause::TagSearch | Pause::BeforeLaterLeg) {
            stream.await_text("Leave lasts");
        }
        stream.await_keep_alives();
        gate.open();
        assert_eq!(stream.finish().text, SPLICED, "{pause:?}");
    }
}

#[test]
fn a_client_that_leaves_cancels_whatever_the_turn_is_waiting_for() {
    for pause in PAUSES {
        for stream in [true, false] {
            println!("{pause:?}, stream: {stream}");
            // With no keep-alive, the proxy cannot learn of the leaving from a failed write.
            let (rig, reranker) = rig_with_stallable_search(600_000);
            let gate = stall_at(pause, &rig, &reranker);
            let client = rig.proxy.connect(json!({"stream": stream}));
            gate.await_arrival();
            drop(client);
            gate.await_hang_up();
        }
    }
}

#[test]
fn an_upstream_error_after_the_first_keep_alive_is_an_error_frame() {
    let (rig, gate) = (Rig::new("limits.keep_alive_ms = 20"), Gate::default());
    rig.upstream.script([refusal(429, "slow down").after(&gate)]);
    let mut stream = rig.proxy.open(json!({}));
    stream.await_keep_alives();
    gate.open();
    assert_eq!(stream.failure(), (String::new(), "slow down".into()));
}

#[cfg(unix)]
#[test]
fn a_proxy_that_is_told_to_stop_lets_an_open_answer_finish() {
    let (mut rig, gate) = (Rig::new(""), Gate::default());
    rig.upstream.script([says(FIRST_LEG), says(SECOND_LEG).after(&gate)]);
    let stream = rig.proxy.open(json!({}));
    let terminate = format!("kill -TERM {}", rig.proxy.process.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &terminate]).status().unwrap().success());
    crate::harness::eventually("the signal has arrived", || rig.proxy.process.stderr().contains("stopping"));
    gate.open();
    assert_eq!(stream.finish().text, SPLICED);
    assert!(rig.proxy.process.wait().success());
}
