//! Enrols a pull member with a join token, and runs its agent as a process.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::Value;

use crate::{Fleet, HUB, output_of, pki};

/// The process that runs the agent of [`crate::PULL_MEMBER`].
pub const AGENT_PROCESS: &str = "eskadra-agent-member3";

impl Fleet {
    /// Runs `eskadra token create`, and returns the token.
    pub async fn join_token(&self, member: &str) -> anyhow::Result<String> {
        let values = output_of(self.eskadra("token create").args([member, "--output=json"])).await?;
        Ok(serde_json::from_str::<Value>(&values)?["joinToken"].as_str().context("no token was printed")?.to_owned())
    }

    pub fn join_token_file(&self, process: &str) -> PathBuf {
        self.state().join(format!("{process}.token"))
    }

    /// The flags with which an agent finds and checks the hub.
    pub fn hub_flags(&self) -> anyhow::Result<[String; 2]> {
        let port = self.processes.argument("hub-apiserver", "--secure-port")?;
        let ca = self.state().join(HUB).join("ca.crt");
        Ok([format!("--hub-url=https://127.0.0.1:{port}"), format!("--hub-ca-file={}", ca.display())])
    }

    /// Starts, as `process`, an agent in `cluster` that asks to be the member `name`.
    pub fn start_agent(
        &self,
        process: &str,
        (cluster, name): (&str, &str),
        token: &str,
        hub_flags: &[String],
    ) -> anyhow::Result<()> {
        pki::write_private(&self.join_token_file(process), token)?;
        let flags = [
            format!("--cluster-name={name}"),
            format!("--cluster-kubeconfig={}", self.kubeconfig(cluster).display()),
            format!("--join-token-file={}", self.join_token_file(process).display()),
        ];
        // An agent of 0.1.0 has no such flag.
        let consent = std::env::var_os("ESKADRA_AGENT").is_none().then(|| crate::fleet::ALLOW.to_owned());
        self.start_daemon(process, "agent", &[&flags, hub_flags, consent.as_slice()].concat())
    }
}
