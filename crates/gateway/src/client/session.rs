//! Joins this process's terminal to a process in a container.

use std::io::{IsTerminal, Read};

use anyhow::{Context, bail};
use eskadra_api::ObjectKey;
use eskadra_runtime::{ApiError, Server};
use futures::{Sink, SinkExt, Stream, StreamExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::AttachParams;
use rustix::termios::{self, OptionalActions, Termios};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::{self, Message};

use super::{BUFFER_BYTES, PING_PERIOD};

/// The first byte of each message.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const RESIZE: u8 = 4;
const CLOSE: u8 = 255;

pub struct Session<'a> {
    pub container: &'a str,
    /// `None` attaches to the process that runs there.
    pub command: Option<&'a [String]>,
    pub stdin: bool,
    pub tty: bool,
}

impl Session<'_> {
    /// Returns the process's exit code.
    pub async fn run(&self, member: &Server, pod: &ObjectKey) -> anyhow::Result<u8> {
        let parameters =
            AttachParams::default().container(self.container).stdin(self.stdin).tty(self.tty).stderr(!self.tty);
        let pods = kube::core::Request::new(format!("/api/v1/namespaces/{}/pods", pod.namespace().unwrap_or_default()));
        let request = match self.command {
            Some(command) => pods.exec(&pod.name, command, &parameters),
            None => pods.attach(&pod.name, &parameters),
        };
        let connection = member.client().connect(request?).await.map_err(ApiError::from)?;
        let _raw = (self.tty && self.stdin).then(RawMode::enter).transpose()?;
        let can_close = connection.supports_stream_close();
        // kube's own client reads nothing while it waits to send, and a process that echoes its input would hang.
        let (to_pod, from_pod) = connection.into_stream().split();
        let sending = async {
            self.send(to_pod, can_close).await;
            std::future::pending().await
        };
        tokio::select! {
            status = receive(from_pod) => exit_code(&status?),
            never = sending => never,
        }
    }

    /// Ends when the pod takes no more.
    async fn send(&self, mut to_pod: impl Sink<Message> + Unpin, can_close: bool) -> Option<()> {
        let (mut input, mut resizes) = (self.stdin.then(read_input), signal(SignalKind::window_change()).ok()?);
        let (mut pings, mut next) = (tokio::time::interval(PING_PERIOD), self.size());
        loop {
            if let Some(message) = next {
                to_pod.send(message).await.ok()?;
            }
            next = tokio::select! {
                Some(chunk) = async { Some(input.as_mut()?.recv().await) } => {
                    input = input.take().filter(|_| chunk.is_some());
                    chunk.or(can_close.then(|| vec![CLOSE, STDIN])).map(Message::binary)
                }
                _ = resizes.recv() => self.size(),
                _ = pings.tick() => Some(Message::Ping(Default::default())),
            };
        }
    }

    fn size(&self) -> Option<Message> {
        let size = termios::tcgetwinsize(std::io::stdin()).ok().filter(|_| self.tty)?;
        Some(Message::binary(
            [&[RESIZE], json!({"Width": size.ws_col, "Height": size.ws_row}).to_string().as_bytes()].concat(),
        ))
    }
}

async fn receive(mut from_pod: impl Stream<Item = tungstenite::Result<Message>> + Unpin) -> anyhow::Result<Status> {
    let (mut stdout, mut stderr) = (tokio::io::stdout(), tokio::io::stderr());
    loop {
        let message = from_pod.next().await.and_then(Result::ok);
        let Message::Binary(bytes) =
            message.context("the connection has broken, so it is not known how the process ended")?
        else {
            continue;
        };
        match bytes.split_first() {
            Some((&STDOUT, text)) => stdout.write_all(text).await.and(stdout.flush().await)?,
            Some((&STDERR, text)) => stderr.write_all(text).await.and(stderr.flush().await)?,
            Some((&STATUS, status)) if !status.is_empty() => return Ok(serde_json::from_slice(status)?),
            _ => {}
        }
    }
}

fn exit_code(status: &Status) -> anyhow::Result<u8> {
    let mut causes = status.details.iter().flat_map(|details| details.causes.iter().flatten());
    match causes
        .find(|cause| cause.reason.as_deref() == Some("ExitCode"))
        .and_then(|cause| cause.message.as_ref()?.parse().ok())
    {
        Some(code) => Ok(code),
        None if status.status.as_deref() == Some("Success") => Ok(0),
        None => bail!("{}", status.message.as_deref().unwrap_or("the process did not start")),
    }
}

/// A thread of its own reads, as the runtime would wait for a key before it lets the program end.
fn read_input() -> mpsc::Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = std::io::stdin().read(&mut buffer)
            && sender.blocking_send([&[STDIN], &buffer[..length]].concat()).is_ok()
        {}
    });
    chunks
}

/// Keys go to the container as they are pressed, until this is dropped.
struct RawMode(Option<Termios>);

impl RawMode {
    fn enter() -> std::io::Result<Self> {
        let stdin = std::io::stdin();
        let before = stdin.is_terminal().then(|| termios::tcgetattr(&stdin)).transpose()?;
        if let Some(mut raw) = before.clone() {
            raw.make_raw();
            termios::tcsetattr(&stdin, OptionalActions::Now, &raw)?;
        }
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = termios::tcsetattr(std::io::stdin(), OptionalActions::Now, before);
        }
    }
}
