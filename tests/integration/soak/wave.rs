//! One wave: every stream is spliced once and held, then let go into a second search while things break.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Mutex,
    thread,
};

use serde_json::json;

use crate::{
    harness::{FIRST_LEG, Gate, Mock, Proxy, Reply, SECOND_LEG, SPLICED, Stream, redis::Redis, says},
    replicas::stand_in::StandIn,
};

pub const STREAMS: usize = 500;
/// The streams are let go in this many groups, each under another fault.
const GROUPS: usize = 5;
const CLIENT_THREADS: usize = 10;

#[derive(Clone)]
pub struct Wave {
    seed: u64,
    fates: Vec<Fate>,
    gates: [Gate; GROUPS],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Whole,
    /// The last leg's first connection is cut before any text, so it is asked for again.
    WholeAfterRetry,
    CutWhileHeld,
    CutInLastLeg,
    HangsUpWhileHeld,
    HangsUpInSearch,
}

/// Plays each stream's part, which it finds by the request's `user`.
pub fn upstream(waves: &[Wave]) -> Mock {
    let (waves, cut) = (waves.to_vec(), Mutex::new(HashSet::new()));
    Mock::answering(move |request| {
        let (seed, stream): (u64, usize) = serde_json::from_str(request.body["user"].as_str().unwrap()).unwrap();
        let (wave, prompt) = (waves.iter().find(|wave| wave.seed == seed).unwrap(), request.prompt());
        let held = || Reply::stream().text(SECOND_LEG).wait(&wave.gates[stream % GROUPS]);
        match (prompt.contains("code is 5821"), prompt.contains("on Fridays"), wave.fates[stream]) {
            (false, ..) => says(FIRST_LEG),
            (_, false, Fate::CutWhileHeld) => held().abort(),
            (_, false, _) => held().delta(json!({"content": format!(" [RETRIEVE: {}]", wave.query(stream))})).end(),
            (.., Fate::WholeAfterRetry) if cut.lock().unwrap().insert((seed, stream)) => Reply::stream().abort(),
            (.., Fate::CutInLastLeg) => Reply::stream().text(&last_leg(stream)).abort(),
            _ => says(&last_leg(stream)),
        }
    })
}

/// Differs for each stream, so that text in the wrong one shows.
fn last_leg(stream: usize) -> String {
    format!("Is table {stream} free? The canteen serves soup [3].")
}

impl Wave {
    pub fn new(seed: u64) -> Self {
        use Fate::*;
        let odds =
            [[Whole; 5], [WholeAfterRetry, CutWhileHeld, CutInLastLeg, HangsUpWhileHeld, HangsUpInSearch]].concat();
        let mut random = fastrand::Rng::with_seed(seed);
        let fates = (0..STREAMS).map(|_| *random.choice(&odds).unwrap()).collect();
        Self { seed, fates, gates: Default::default() }
    }

    /// Returns once every stream has been spliced and waits at its gate.
    pub fn open(&self, proxy: &Proxy) -> Vec<(usize, Stream)> {
        let open = |stream| {
            let mut reader = proxy.open(json!({"user": json!([self.seed, stream]).to_string()}));
            reader.await_text("5821");
            (stream, reader)
        };
        thread::scope(|scope| {
            let client =
                |first| scope.spawn(move || Vec::from_iter((first..STREAMS).step_by(CLIENT_THREADS).map(open)));
            let clients: Vec<_> = (0..CLIENT_THREADS).map(client).collect();
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        })
    }

    /// Checks how each stream ends, and counts the fates. Redis and Qdrant are left running and empty.
    pub fn finish(
        &self,
        mut streams: Vec<(usize, Stream)>,
        redis: &mut Redis,
        qdrant: &mut StandIn,
    ) -> BTreeMap<Fate, usize> {
        let mut degraded = HashSet::new();
        for (group, gate) in self.gates.iter().enumerate() {
            let mut going: Vec<_> = streams.extract_if(.., |(stream, _)| *stream % GROUPS == group).collect();
            going.retain(|(stream, _)| self.fates[*stream] != Fate::HangsUpWhileHeld);
            gate.open();
            // The fault strikes when one stream is through, and so while the others are in their searches.
            let (stream, first) =
                going.remove(going.iter().position(|(stream, _)| self.fates[*stream] == Fate::Whole).unwrap());
            degraded.extend(self.check(stream, first));
            going.retain(|(stream, _)| self.fates[*stream] != Fate::HangsUpInSearch);
            match group {
                0 => redis.restart(),
                1 => qdrant.restart(),
                2 => {
                    redis.stop();
                    qdrant.stop();
                }
                3 => {
                    redis.restart();
                    qdrant.restart_empty();
                }
                _ => {}
            }
            degraded.extend(going.into_iter().flat_map(|(stream, reader)| self.check(stream, reader)));
        }
        assert_eq!(degraded, ["cache", "vector"].map(String::from).into(), "the faults must be felt, and no others");
        let mut counts = BTreeMap::new();
        self.fates.iter().for_each(|&fate| *counts.entry(fate).or_default() += 1);
        counts
    }

    /// Reads a stream to its end, and gives its `degraded`.
    fn check(&self, stream: usize, reader: Stream) -> Vec<String> {
        let (fate, whole) = (self.fates[stream], format!("{SPLICED} {}", last_leg(stream)));
        if let Fate::CutWhileHeld | Fate::CutInLastLeg = fate {
            let sent = if fate == Fate::CutWhileHeld { SPLICED } else { &whole };
            assert_eq!(reader.failure().0, sent, "stream {stream}, {fate:?}");
            return Vec::new();
        }
        let answer = reader.finish();
        assert_eq!(answer.text, whole, "stream {stream}, {fate:?}");
        assert_eq!(answer.documents(), ["leave.md", "shed.md", "canteen.md"], "stream {stream}, {fate:?}");
        answer.degraded().into_iter().map(String::from).collect()
    }

    /// The same words for all, with capitals of each stream's own, so that no cache answers.
    fn query(&self, stream: usize) -> String {
        let bits = self.seed as usize * STREAMS + stream;
        let spell = |(at, c): (usize, char)| if bits >> at & 1 == 1 { c.to_ascii_uppercase() } else { c };
        let letters: String = "canteenlentilsoup".chars().enumerate().map(spell).collect();
        format!("{} {} {}", &letters[..7], &letters[7..13], &letters[13..])
    }
}
