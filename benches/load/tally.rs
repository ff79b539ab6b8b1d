//! Sets what the clients received against what the mock sent. Times are in milliseconds.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    client::Received,
    scenario::{Run, Sent},
};

/// Chunks, delays and gaps count if their text arrived within `window`.
pub fn of(run: &Run, streams: &[Received], window: &Range<Instant>) -> Value {
    let (mut delays, mut gaps, mut first_tokens, mut splices, mut faults) = (vec![], vec![], vec![], vec![], vec![]);
    for received in streams {
        let sent = run.sent[received.stream].borrow();
        // The defaults change a replayed answer, so its text cannot be matched.
        let is_replayed = run.replayed(received.stream).is_some();
        let fault = if is_replayed { received.error.clone() } else { fault(&sent, received) };
        if fault.is_some() || is_replayed {
            faults.extend(fault);
            continue;
        }
        let arrivals = &received.text.pieces;
        for token in &sent.text.pieces {
            let arrived = arrivals[received.text.reaching(token.end)].at;
            delays.extend(window.contains(&arrived).then(|| arrived - token.at));
        }
        let pairs = arrivals.windows(2).filter(|pair| window.contains(&pair[1].at));
        gaps.extend(pairs.map(|pair| pair[1].at - pair[0].at));
        first_tokens.extend(arrivals.first().map(|first| millis(first.at - received.asked)));
        splices.extend(splice(&sent, received));
    }
    let listed = |key| streams.iter().filter_map(move |received| received.report[key].as_array()).flatten();
    json!({
        "faults": faults,
        "chunks": delays.len(),
        "written": run.sent.iter().map(|sent| sent.borrow().chunks).sum::<usize>(),
        "legs": run.sent.iter().map(|sent| sent.borrow().legs).sum::<usize>(),
        "delay": percentiles(delays),
        "gap": percentiles(gaps),
        "first_tokens": first_tokens,
        "splices": splices,
        "searches": listed("retrievals").collect::<Vec<_>>(),
        "degraded": listed("degraded").collect::<Vec<_>>(),
    })
}

fn fault(sent: &Sent, received: &Received) -> Option<String> {
    let altered = || (sent.text.bytes != received.text.bytes).then(|| "the text is not what the mock wrote".into());
    received.error.clone().or_else(altered)
}

fn splice(sent: &Sent, received: &Received) -> Option<Value> {
    let (tag_ended, resumed) = sent.tag_ended.zip(sent.resumed)?;
    let last_before = sent.text.pieces.get(resumed.tokens_before.checked_sub(1)?)?;
    let first_after = sent.text.pieces.get(resumed.tokens_before)?;
    // Text that was held may come out during the tag, so the seam can be several silences. The longest counts.
    let until_resumed = received.text.pieces.get(..=received.text.reaching(last_before.end + 1))?;
    let silences = until_resumed.windows(2).filter(|pair| pair[1].at > last_before.at);
    Some(json!({
        "gap": millis(silences.map(|pair| pair[1].at - pair[0].at).max()?),
        "tag": millis(tag_ended - last_before.at),
        "turnaround": millis(resumed.asked - tag_ended),
        "first_token": millis(first_after.at - resumed.asked),
        "held": millis(until_resumed.last()?.at - first_after.at),
    }))
}

fn percentiles(mut times: Vec<Duration>) -> Value {
    times.sort_unstable();
    let at = |percent: usize| times.get(times.len() * percent / 100).copied().map(millis);
    json!({"p50": at(50), "p99": at(99)})
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
