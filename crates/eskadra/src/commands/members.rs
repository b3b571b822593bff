//! Calls members directly for a command, with nothing that its caller does not have already.

use std::time::Duration;

use anyhow::{Context, ensure};
use eskadra_api::cluster::{Cluster, SyncMode};
use eskadra_api::kinds;
use eskadra_manifests::suggestion;
use eskadra_plan::Source;
use eskadra_runtime::{Server, kubeconfig};
use eskadra_state::credentials::Credentials;

use super::target::Connection;
use crate::kubeconfig::HubOptions;
use crate::terminal::remark;

/// On each call to a member. All are called at once, so a dead one holds a command up for this long.
pub const DEADLINE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Contexts {
    /// Reach a member through this context of your kubeconfig. It can be repeated.
    #[arg(long = "member-context", value_name = "MEMBER=CONTEXT", value_parser = assignment)]
    contexts: Vec<(String, String)>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    super::parse::label(text).map_err(|_| "write it as MEMBER=CONTEXT")
}

pub enum Access {
    Direct(Server),
    /// Why it cannot be called, and how to change that.
    Closed(String),
}

impl Contexts {
    /// The members of these names, or all if there are none.
    pub async fn members(&self, connection: &Connection, names: &[String]) -> anyhow::Result<Vec<Cluster>> {
        let source = Source::new(connection.hub.clone(), [connection.namespace.clone()]);
        self.pick(source.list_as(&kinds::CLUSTER).await.context("cannot list the hub's Clusters")?, names)
    }

    pub fn pick(&self, mut clusters: Vec<Cluster>, names: &[String]) -> anyhow::Result<Vec<Cluster>> {
        for name in names.iter().chain(self.contexts.iter().map(|(member, _)| member)) {
            let known = || clusters.iter().map(Cluster::name);
            ensure!(
                known().any(|member| member == name),
                "the fleet has no member {name}{}",
                suggestion(name, known())
            );
        }
        clusters.retain(|cluster| names.is_empty() || names.iter().any(|name| name == cluster.name()));
        Ok(clusters)
    }

    pub fn has_one_for(&self, member: &str) -> bool {
        self.contexts.iter().any(|(name, _)| name == member)
    }

    /// By the context that was named for it, or else by its Secret on the hub, if the caller may read that.
    pub async fn reach(&self, (hub, options): (&Server, &HubOptions), cluster: &Cluster) -> anyhow::Result<Access> {
        let name = cluster.name();
        if let Some((_, context)) = self.contexts.iter().rfind(|(member, _)| member == name) {
            let loaded = kubeconfig::load(options.kubeconfig.as_deref(), Some(context)).await?;
            let member = loaded.connect(Server::member)?.with_deadline(DEADLINE);
            match member.cluster_id().await {
                Err(error) if error.is_forbidden() => {}
                found => ensure!(
                    cluster.id().is_none() || cluster.id() == Some(&found?),
                    "the context {context} leads to another cluster"
                ),
            }
            remark(&format!("{name}: through the context {context}"));
            return Ok(Access::Direct(member));
        }
        let closed =
            |why: &str| Ok(Access::Closed(format!("{why}; --member-context {name}=CONTEXT asks the member itself")));
        if cluster.spec.sync_mode == SyncMode::Pull {
            return closed("it is a pull member");
        }
        // A team's view of a member has neither its address nor its Secret.
        if cluster.spec.api_endpoint.is_none() && cluster.spec.secret_ref.is_none() {
            return closed("only the hub calls it");
        }
        match Credentials::read(hub, &cluster.spec).await {
            Err(error) if error.is_forbidden() => closed("you may not read its credentials on the hub"),
            credentials => Ok(Access::Direct(credentials??.connect()?.with_deadline(DEADLINE))),
        }
    }
}
