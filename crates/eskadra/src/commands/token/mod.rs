//! `eskadra token`: the tokens with which pull members join.

mod create;

use anstyle::Style;
use anyhow::ensure;
use eskadra_api::cluster::Cluster;
use eskadra_api::keys::CLUSTER_NAMESPACE;
use eskadra_api::{MetaExt, annotation, kinds, names};
use eskadra_plan::explain::age;
use eskadra_runtime::Server;
use k8s_openapi::jiff::Timestamp;

use super::{DEADLINE, parse};
use crate::kubeconfig::HubOptions;
use crate::terminal::{HEADING, Page, remark, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Register a pull member, and print the helm command that installs its agent. An earlier token is revoked.
    Create(Box<create::Options>),
    /// List the join tokens that have not been used. The tokens themselves are not stored.
    List {
        #[command(flatten)]
        hub: HubOptions,
    },
    /// Revoke a member's join token. An agent that has joined keeps its own credential, until `eskadra unjoin`.
    Delete {
        /// The member that the token is for.
        #[arg(value_parser = parse::cluster_name)]
        name: String,
        #[command(flatten)]
        hub: HubOptions,
    },
}

pub async fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Create(options) => create::run(*options).await,
        Command::List { hub } => list(&hub.connect().await?.with_deadline(DEADLINE)).await,
        Command::Delete { name, hub } => delete(&hub.connect().await?.with_deadline(DEADLINE), &name).await,
    }
}

async fn list(hub: &Server) -> anyhow::Result<()> {
    let clusters: Vec<Cluster> = hub.api(&kinds::CLUSTER).list_as(None).await?;
    let accounts = hub.api(&kinds::SERVICE_ACCOUNT).list(Some(CLUSTER_NAMESPACE), &[]).await?;
    let mut rows = vec![(HEADING, ["MEMBER", "AGE", "EXPIRES"].map(str::to_owned).into())];
    for cluster in &clusters {
        let key = names::join_account(cluster.name());
        let Some(account) = accounts.iter().find(|account| account.identity.key() == key) else { continue };
        let metadata = account.metadata()?;
        let expires = match metadata.annotation(annotation::EXPIRES).and_then(|text| text.parse::<Timestamp>().ok()) {
            Some(at) if at < Timestamp::now() => "expired".to_owned(),
            at => at.map_or("unknown".to_owned(), |at| at.to_string()),
        };
        let age = metadata.creation_timestamp.as_ref().map(age).unwrap_or_default();
        rows.push((Style::new(), vec![cluster.name().to_owned(), age, expires]));
    }
    if rows.len() == 1 {
        remark("There is no unused join token.");
        return Ok(());
    }
    let mut page = Page::default();
    page.table("", &rows);
    page.print()
}

async fn delete(hub: &Server, member: &str) -> anyhow::Result<()> {
    let (accounts, key) = (hub.api(&kinds::SERVICE_ACCOUNT), names::join_account(member));
    ensure!(
        accounts.get(&key).await?.is_some(),
        "{member} has no unused join token; `eskadra token list` shows those that do"
    );
    accounts.delete_named(&key).await?;
    say(&format!("The join token of {member} is revoked. Its Cluster stays until `eskadra unjoin {member}`."));
    Ok(())
}
