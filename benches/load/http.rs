//! Just enough HTTP/1.1 over raw TCP: heads, bodies of a known length, and chunks.

use std::{io::Write, time::Instant};

use anyhow::{Context, ensure};
use memchr::memmem;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const READ_BYTES: usize = 2048;

pub struct Connection {
    socket: TcpStream,
    buffer: Vec<u8>,
    /// When the newest bytes were read.
    pub read_at: Instant,
}

/// The start line and the headers, in lower case.
pub struct Head(pub String);

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
    }

    pub fn content_length(&self) -> anyhow::Result<usize> {
        Ok(self.header("content-length").unwrap_or("0").parse()?)
    }
}

impl Connection {
    pub fn new(socket: TcpStream) -> anyhow::Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket, buffer: Vec::new(), read_at: Instant::now() })
    }

    pub async fn write(&mut self, bytes: &[u8]) -> anyhow::Result<()> {
        Ok(self.socket.write_all(bytes).await?)
    }

    pub async fn head(&mut self) -> anyhow::Result<Head> {
        let end = self.read_through(b"\r\n\r\n").await?;
        let head = Head(str::from_utf8(&self.buffer[..end])?.to_ascii_lowercase());
        self.buffer.drain(..end);
        Ok(head)
    }

    pub async fn body(&mut self, length: usize) -> anyhow::Result<Vec<u8>> {
        self.read_at_least(length).await?;
        let rest = self.buffer.split_off(length);
        Ok(std::mem::replace(&mut self.buffer, rest))
    }

    /// Appends the next chunk of a chunked body to `out`. False at the body's end.
    pub async fn chunk(&mut self, out: &mut Vec<u8>) -> anyhow::Result<bool> {
        let start = self.read_through(b"\r\n").await?;
        let size =
            usize::from_str_radix(str::from_utf8(&self.buffer[..start])?.trim(), 16).context("a chunk's size")?;
        self.read_at_least(start + size + 2).await?;
        out.extend_from_slice(&self.buffer[start..start + size]);
        self.buffer.drain(..start + size + 2);
        Ok(size > 0)
    }

    async fn read_through(&mut self, ending: &[u8]) -> anyhow::Result<usize> {
        loop {
            match memmem::find(&self.buffer, ending) {
                Some(at) => return Ok(at + ending.len()),
                None => self.read_at_least(self.buffer.len() + 1).await?,
            }
        }
    }

    async fn read_at_least(&mut self, length: usize) -> anyhow::Result<()> {
        while self.buffer.len() < length {
            self.buffer.reserve(READ_BYTES.max(length - self.buffer.len()));
            ensure!(self.socket.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
            self.read_at = Instant::now();
        }
        Ok(())
    }
}

/// Appends one server-sent event, as one chunk.
pub fn push_event(out: &mut Vec<u8>, data: &str) -> std::io::Result<()> {
    write!(out, "{:x}\r\ndata: {data}\n\n\r\n", "data: \n\n".len() + data.len())
}
