//! `eskadra dashboard`

use std::path::PathBuf;

use anyhow::{Context, ensure};
use eskadra_dashboard::{Authenticator, CertificateFiles, Live, TlsListener, Viewer, WatchScope};
use futures::future::Either;

use super::{DEADLINE, SkipOptions};
use crate::daemon;
use crate::kubeconfig::HubOptions;
use crate::terminal::say;

const EXAMPLES: &str = "Examples:
  # For yourself, with your own rights. It prints a link
  eskadra dashboard

  # For a team, over HTTPS. The chart runs this
  eskadra dashboard --sign-in --listen :8090 --tls-cert-file tls.crt --tls-key-file tls.key";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// Where to serve it. Without --sign-in, that must be on loopback.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8090")]
    listen: String,
    /// Have each viewer bring a Kubernetes token, and go by that token's rights.
    #[arg(long)]
    sign_in: bool,
    /// The certificate to serve HTTPS with. It is read again when renewed [default: beyond loopback, a self-signed one]
    #[arg(long, value_name = "FILE", requires = "tls_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// Its key.
    #[arg(long, value_name = "FILE", requires = "tls_cert_file")]
    tls_key_file: Option<PathBuf>,
    /// Speak plain HTTP beyond loopback too, as a proxy adds TLS.
    #[arg(long, conflicts_with = "tls_cert_file")]
    behind_proxy: bool,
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
    let files =
        options.tls_cert_file.zip(options.tls_key_file).map(|(certificate, key)| CertificateFiles { certificate, key });
    let is_plain = files.is_none() && (address.ip().is_loopback() || options.behind_proxy);
    let (listener, scheme) = if is_plain {
        (Either::Left(listener), "http")
    } else {
        (Either::Right(TlsListener::new(listener, files)?), "https")
    };
    let (hub, renewals) = options.hub.connect_for_good().await?;
    let (authenticator, scope) = if options.sign_in {
        tracing::info!(version = env!("CARGO_PKG_VERSION"), %address, scheme, "serving the dashboard");
        (Authenticator::for_tokens(options.hub.location()), WatchScope::everything())
    } else {
        let (asker, usual) = (hub.with_deadline(DEADLINE), options.hub.load().await?.config.default_namespace);
        let owner = Viewer::of(hub.clone()).await.context("cannot ask the hub who you are")?;
        let scope = WatchScope::of_caller(&asker, options.namespace.clone(), usual).await?;
        let announce = move |token: &str| say(&format!("This link works once: {scheme}://{address}/#token={token}"));
        (Authenticator::for_owner(owner, announce), scope)
    };
    let routes = eskadra_dashboard::routes(authenticator, Live::start(hub, scope), options.skips.get());
    let serving = match listener {
        Either::Left(plain) => tokio::spawn(axum::serve(plain, routes).into_future()),
        Either::Right(tls) => tokio::spawn(axum::serve(tls, routes).into_future()),
    };
    tokio::select! {
        () = stop => {}
        () = renewals => {}
        served = serving => served??,
    }
    Ok(())
}
