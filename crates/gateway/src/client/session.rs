//! Joins this process's terminal to a process in a container.

use std::io::{IsTerminal, Read};

use anyhow::{Context, bail};
use eskadra_api::ObjectKey;
use eskadra_runtime::{ApiError, Server};
use futures::SinkExt;
use futures::future::OptionFuture;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::{AttachParams, TerminalSize};
use rustix::termios::{self, OptionalActions, Termios};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

const BUFFER_BYTES: usize = 64 << 10;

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
        let size = Some(BUFFER_BYTES);
        let parameters = AttachParams {
            max_stdin_buf_size: size,
            max_stdout_buf_size: size,
            max_stderr_buf_size: size,
            ..AttachParams::default()
        };
        let parameters = parameters.container(self.container).stdin(self.stdin).tty(self.tty).stderr(!self.tty);
        let pods = kube::Api::<Pod>::namespaced(member.client(), pod.namespace().unwrap_or_default());
        let opened = match self.command {
            Some(command) => pods.exec(&pod.name, command, &parameters).await,
            None => pods.attach(&pod.name, &parameters).await,
        };
        let mut process = opened.map_err(ApiError::from)?;
        let _raw = (self.tty && self.stdin).then(RawMode::enter).transpose()?;
        let (stdin, sizes) = (process.stdin(), process.terminal_size());
        let inputs = async {
            tokio::join!(OptionFuture::from(stdin.map(feed)), OptionFuture::from(sizes.map(follow_size)));
            std::future::pending().await
        };
        let (stdout, stderr) =
            (drain(process.stdout(), tokio::io::stdout()), drain(process.stderr(), tokio::io::stderr()));
        let status = OptionFuture::from(process.take_status());
        let outputs = async { tokio::try_join!(stdout, stderr, async { Ok(status.await.flatten()) }) };
        let (.., status) = tokio::select! {
            ended = outputs => ended?,
            never = inputs => never,
        };
        exit_code(&status.context("the connection has broken, so it is not known how the process ended")?)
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

async fn drain(from: Option<impl AsyncRead + Unpin>, mut to: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    match from {
        Some(mut from) => tokio::io::copy(&mut from, &mut to).await.map(drop),
        None => Ok(()),
    }
}

/// A thread of its own reads, as the runtime would wait for a key before it lets the program end.
async fn feed(mut process: impl AsyncWrite + Unpin) -> std::io::Result<()> {
    let (sender, mut chunks) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        while let Ok(length @ 1..) = std::io::stdin().read(&mut buffer)
            && sender.blocking_send(buffer[..length].to_vec()).is_ok()
        {}
    });
    while let Some(chunk) = chunks.recv().await {
        process.write_all(&chunk).await?;
    }
    process.shutdown().await
}

async fn follow_size(mut sizes: futures::channel::mpsc::Sender<TerminalSize>) -> Option<()> {
    let mut changes = signal(SignalKind::window_change()).ok()?;
    loop {
        let size = termios::tcgetwinsize(std::io::stdin()).ok()?;
        sizes.send(TerminalSize { width: size.ws_col, height: size.ws_row }).await.ok()?;
        changes.recv().await?;
    }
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
