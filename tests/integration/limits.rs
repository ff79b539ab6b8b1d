//! Rate and concurrency limits, slow clients, and stopping.

use std::{
    io::{ErrorKind, Read, Write},
    net::{TcpListener, TcpStream},
    time::Duration,
};

use serde_json::json;

use crate::harness::{Gate, Proxy, Reply, Response, Rig, Site, TIME_LIMIT, assert_mentions, eventually, says};

/// Far more than the sockets between an upstream and a client can hold.
const FLOOD_BYTES: usize = 128 << 20;
const WORDS_BYTES: usize = 16 << 10;

fn stalling(gate: &Gate) -> Reply {
    Reply::stream().text("It lasts").wait(gate).text(" 17 weeks.").end()
}

/// The message and the `Retry-After` of a chat that must be turned away.
#[track_caller]
fn turned_away(proxy: &Proxy) -> (String, u32) {
    let response = Response::to(proxy.chat(json!({})));
    (response.error(429), response.headers["retry-after"].to_str().unwrap().parse().unwrap())
}

/// An upstream whose one answer the test writes itself.
struct Flood {
    proxy: Proxy,
    listener: TcpListener,
    _site: Site,
}

impl Flood {
    fn new(settings: &str) -> Self {
        let (site, listener) = (Site::empty(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}", listener.local_addr().unwrap());
        site.configure(&format!(
            "upstreams.main.url = '{url}'\nprofiles.m.enabled = false\nlimits.answer_bytes = {}\n{settings}",
            2 * FLOOD_BYTES
        ));
        Self { proxy: site.serve(&[]), listener, _site: site }
    }

    /// Writes until the proxy takes nothing for `time_limit` or hangs up. Gives the socket, the rest of the last event
    /// and the error.
    fn pour(&self, time_limit: Duration) -> (TcpStream, Vec<u8>, ErrorKind) {
        let mut socket = self.listener.accept().unwrap().0;
        socket.peek(&mut [0]).unwrap();
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n").unwrap();
        socket.set_write_timeout(Some(time_limit)).unwrap();
        let event = Reply::stream().delta(json!({"content": "la ".repeat(WORDS_BYTES / 3)})).body();
        let mut sent = 0;
        while sent < FLOOD_BYTES {
            let rest = &event[sent % event.len()..];
            match socket.write(rest) {
                Ok(bytes) => sent += bytes,
                Err(error) => return (socket, rest.into(), error.kind()),
            }
        }
        panic!("the proxy read {sent} bytes for a client that read none");
    }
}

#[test]
fn a_key_over_its_rate_is_told_when_to_retry_and_holds_up_no_other() {
    let settings = "limits.requests_per_minute = 1\nkeys.a = {key = 'a', monitor = true}\nkeys.b.key = 'b'
        keys.busy = {key = 'busy', requests_per_minute = 600}";
    let mut rig = Rig::new(settings);
    for key in ["busy", "busy", "b", "a"] {
        rig.proxy.key = Some(key);
        rig.turn(json!({}), [says("Hello.")]);
    }
    let (message, seconds) = turned_away(&rig.proxy);
    assert_mentions(&message, &["a minute"]);
    assert!((2..=60).contains(&seconds), "{seconds}");
    assert_eq!(rig.upstream.requests().len(), 1);
    assert_eq!(rig.proxy.metric(r#"refusals_total{reason="rate"}"#), 1.0);
}

#[test]
fn a_stream_keeps_its_permit_until_it_ends() {
    let limits = [("limits.concurrent_requests = 1", "the proxy", 429), ("keys.a.concurrent_requests = 1", "key", 200)];
    for (limit, whose, for_others) in limits {
        let (mut rig, gate) = (Rig::new(&format!("api_key = 'owner'\nkeys.a.key = 'a'\n{limit}")), Gate::default());
        rig.upstream.script([stalling(&gate)]);
        rig.proxy.key = Some("a");
        let stream = rig.proxy.open(json!({}));
        let (message, seconds) = turned_away(&rig.proxy);
        assert!(message.contains(whose) && seconds == 1, "{message}, {seconds}");

        rig.proxy.key = Some("owner");
        assert_eq!(rig.proxy.get("/v1/models/m").status, for_others);
        assert_eq!(rig.proxy.metric("open_turns"), 1.0, "a scraper needs no permit");
        gate.open();
        stream.finish();
        rig.proxy.key = Some("a");
        rig.turn(json!({}), [says("Hello.")]);
    }
}

#[test]
fn a_client_that_leaves_frees_its_permit() {
    let rig = Rig::new("limits.concurrent_requests = 1");
    for stream in [true, false] {
        let gate = Gate::default();
        rig.upstream.script([stalling(&gate)]);
        let client = rig.proxy.connect(json!({"stream": stream}));
        gate.await_arrival();
        turned_away(&rig.proxy);
        drop(client);
        gate.await_hang_up();
        eventually("the permit is free", || rig.proxy.get("/v1/models/m").status == 200);
    }
}

#[test]
fn a_client_that_stops_sending_is_hung_up_on() {
    let rig = Rig::new("limits.client_timeout_ms = 2000");
    let head = "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n";
    let clients = [(String::new(), ""), (head.into(), ""), (format!("{head}\r\n{{"), "HTTP/1.1 408")].map(|case| {
        let mut socket = TcpStream::connect(rig.proxy.origin.trim_start_matches("http://")).unwrap();
        socket.set_read_timeout(Some(TIME_LIMIT)).unwrap();
        socket.write_all(case.0.as_bytes()).unwrap();
        (socket, case.1)
    });
    for (mut socket, expected) in clients {
        let mut reply = String::new();
        socket.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(expected), "{reply}");
    }
}

#[test]
fn a_client_that_stops_reading_is_hung_up_on_and_so_is_its_upstream() {
    let flood = Flood::new("limits.client_timeout_ms = 2000");
    let _client = flood.proxy.connect(json!({}));
    let (.., error) = flood.pour(TIME_LIMIT);
    assert!(matches!(error, ErrorKind::ConnectionReset | ErrorKind::BrokenPipe), "{error}");
    eventually("the log says why", || flood.proxy.process.stderr().contains("the client left"));
}

#[test]
fn a_reader_that_stalls_stops_the_upstream_and_later_gets_the_rest() {
    let flood = Flood::new("limits.client_timeout_ms = 600000");
    std::thread::scope(|scope| {
        let opening = scope.spawn(|| flood.proxy.open(json!({})));
        let (mut upstream, rest, error) = flood.pour(Duration::from_secs(1));
        assert!(matches!(error, ErrorKind::WouldBlock | ErrorKind::TimedOut), "{error}");
        let reading = scope.spawn(|| opening.join().unwrap().finish());
        upstream.set_write_timeout(Some(TIME_LIMIT)).unwrap();
        upstream.write_all(&[rest, says("The end.").body()].concat()).unwrap();
        assert_eq!(reading.join().unwrap().text.trim_start_matches("la "), "The end.");
    });
}

#[cfg(unix)]
#[test]
fn sigterm_refuses_new_clients_and_lets_an_open_answer_splice_and_finish() {
    let (mut rig, gate) = (Rig::new("limits.drain_ms = 600000"), Gate::default());
    rig.upstream.script([Reply::stream().wait(&gate).text("[RETRIEVE: bicycle shed code]").end(), says("5821 [2].")]);
    let stream = rig.proxy.open(json!({}));
    rig.proxy.process.terminate();
    let address = rig.proxy.origin.trim_start_matches("http://");
    eventually("the port is closed", || TcpStream::connect(address).is_err());
    gate.open();
    assert_eq!(stream.finish().documents(), ["leave.md", "shed.md"]);
    assert!(rig.proxy.process.wait().success());
}

#[cfg(unix)]
#[test]
fn an_answer_that_outlasts_drain_ms_does_not_keep_the_proxy_alive() {
    let (mut rig, gate) = (Rig::new("limits.drain_ms = 100"), Gate::default());
    rig.upstream.script([stalling(&gate)]);
    let _stream = rig.proxy.open(json!({}));
    rig.proxy.process.terminate();
    assert!(rig.proxy.process.wait().success());
    assert_mentions(&rig.proxy.process.stderr(), &["answers still open"]);
}
