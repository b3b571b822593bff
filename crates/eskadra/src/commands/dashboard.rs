//! `eskadra dashboard`

use anyhow::{Context, ensure};
use eskadra_dashboard::{Authenticator, Live, Viewer, WatchScope};

use super::{DEADLINE, SkipOptions};
use crate::daemon;
use crate::kubeconfig::HubOptions;
use crate::terminal::say;

const EXAMPLES: &str = "Examples:
  # For yourself, with your own rights. It prints a link
  eskadra dashboard

  # For a team, behind a proxy that adds TLS. The chart runs this
  eskadra dashboard --sign-in --listen :8090";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Where to serve it. Without --sign-in, that must be on loopback.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: String,
    /// Have each viewer bring a Kubernetes token, and go by that token's rights.
    #[arg(long)]
    sign_in: bool,
    /// Only the objects of this namespace [default: all, or the context's if you may not list all]
    #[arg(short, long, conflicts_with = "sign_in")]
    namespace: Option<String>,
    #[command(flatten)]
    hub: HubOptions,
    #[command(flatten, next_help_heading = "As the hub was started")]
    skips: SkipOptions,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let (stop, listener) = (daemon::stop_signal()?, daemon::listen(&options.listen).await?);
    let address = listener.local_addr()?;
    ensure!(
        options.sign_in || address.ip().is_loopback(),
        "{} is not on loopback, and whoever got in would have your rights. To serve others, add --sign-in",
        options.listen
    );
    let (hub, renewals) = options.hub.connect_for_good().await?;
    let (authenticator, scope) = if options.sign_in {
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, "serving the dashboard");
        (Authenticator::for_tokens(options.hub.location()), WatchScope::everything())
    } else {
        let (asker, usual) = (hub.with_deadline(DEADLINE), options.hub.load().await?.config.default_namespace);
        let owner = Viewer::of(hub.clone()).await.context("cannot ask the hub who you are")?;
        let scope = WatchScope::of_caller(&asker, options.namespace.clone(), usual).await?;
        let announce = move |token: &str| say(&format!("This link works once: http://{address}/#token={token}"));
        (Authenticator::for_owner(owner, announce), scope)
    };
    let routes = eskadra_dashboard::routes(authenticator, Live::start(hub, scope), options.skips.get());
    tokio::select! {
        () = stop => {}
        () = renewals => {}
        served = tokio::spawn(axum::serve(listener, routes).into_future()) => served??,
    }
    Ok(())
}
