//! A loopback HTTP server that records its requests and answers from a script.

use std::{
    collections::{HashMap, VecDeque},
    io::{self, BufRead, BufReader, ErrorKind, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use serde_json::Value;

use super::{Reply, eventually, refusal, reply::Step};

pub struct Mock {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
}

struct State {
    script: VecDeque<Reply>,
    fault: Option<Reply>,
    usual: Box<dyn Fn(&Request) -> Reply + Send>,
    requests: Vec<Request>,
    /// What Ollama would say of its loaded models.
    loaded: Value,
    stopped: bool,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// The body, if it is not JSON.
    pub bytes: Vec<u8>,
}

/// A point at which a reply stalls.
#[derive(Clone, Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    reached: AtomicBool,
    open: AtomicBool,
    abandoned: AtomicBool,
}

impl Mock {
    /// A server that refuses whatever [`Mock::script`] has not prepared it for.
    pub fn scripted() -> Self {
        Self::answering(|_| refusal(418, "the script has no reply left"))
    }

    pub fn answering(usual: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State {
            script: VecDeque::new(),
            fault: None,
            usual: Box::new(usual),
            requests: Vec::new(),
            loaded: Value::Null,
            stopped: false,
        };
        let mock = Self { address: listener.local_addr().unwrap(), state: Arc::new(Mutex::new(state)) };
        let state = Arc::clone(&mock.state);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().stopped) {
                let state = Arc::clone(&state);
                // The proxy may hang up at any point, so a failed write is no failure of the test.
                thread::spawn(move || answer(socket, &state));
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Sets the next replies, and forgets the requests so far.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        let mut state = self.state.lock().unwrap();
        state.script = replies.into_iter().collect();
        state.requests.clear();
    }

    /// Gives this reply in place of the usual one, until [`Mock::recover`].
    pub fn fail_with(&self, reply: Reply) {
        self.state.lock().unwrap().fault = Some(reply);
    }

    pub fn report_loaded(&self, models: Value) {
        self.state.lock().unwrap().loaded = models;
    }

    pub fn recover(&self) {
        self.state.lock().unwrap().fault = None;
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// The requests, of which there must be exactly `N`.
    #[track_caller]
    pub fn received<const N: usize>(&self) -> [Request; N] {
        self.requests().try_into().expect("another number of requests was expected")
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.stopped = true;
        }
        // Wakes the accepting thread.
        let _ = TcpStream::connect(self.address);
    }
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    pub fn last_message(&self) -> &Value {
        self.messages().last().unwrap()
    }

    /// The content of all messages that have a plain string.
    pub fn prompt(&self) -> String {
        self.messages().iter().filter_map(|message| message["content"].as_str()).collect::<Vec<_>>().join("\n")
    }
}

impl Gate {
    pub fn open(&self) {
        self.0.open.store(true, SeqCst);
    }

    #[track_caller]
    pub fn await_arrival(&self) {
        eventually("a reply reaches its gate", || self.0.reached.load(SeqCst));
    }

    #[track_caller]
    pub fn await_hang_up(&self) {
        eventually("the proxy closes the stalled connection", || self.0.abandoned.load(SeqCst));
    }

    fn hold(&self, socket: &TcpStream) -> io::Result<()> {
        self.0.reached.store(true, SeqCst);
        socket.set_read_timeout(Some(Duration::from_millis(10)))?;
        let is_silence = |kind| matches!(kind, ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted);
        while !self.0.open.load(SeqCst) {
            if !socket.peek(&mut [0]).is_err_and(|error| is_silence(error.kind())) {
                self.0.abandoned.store(true, SeqCst);
                return Err(ErrorKind::ConnectionAborted.into());
            }
        }
        Ok(())
    }
}

fn answer(mut socket: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let request = read_request(&socket)?;
    let reply = if request.path == "/api/ps" {
        Reply::json(200, &serde_json::json!({"models": state.lock().unwrap().loaded}))
    } else {
        let mut state = state.lock().unwrap();
        let reply = state.script.pop_front().or(state.fault.clone()).unwrap_or_else(|| (state.usual)(&request));
        state.requests.push(request);
        reply
    };
    let mut head = format!("HTTP/1.1 {} Scripted\r\nconnection: close\r\ntransfer-encoding: chunked\r\n", reply.status);
    head.extend(reply.headers.iter().flat_map(|(name, value)| [*name, ": ", value, "\r\n"]).chain(["\r\n"]));
    for step in reply.steps {
        match step {
            Step::Head => socket.write_all(head.as_bytes())?,
            Step::Bytes(bytes) => {
                socket.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())?;
            }
            Step::Wait(gate) => gate.hold(&socket)?,
            Step::Abort => return Ok(()),
        }
    }
    socket.write_all(b"0\r\n\r\n")
}

fn read_request(socket: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(socket);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(ErrorKind::UnexpectedEof)?.into();
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, String> = fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let (body, bytes) = serde_json::from_slice(&body).map_or((Value::Null, body), |json| (json, Vec::new()));
    Ok(Request { path, headers, body, bytes })
}
