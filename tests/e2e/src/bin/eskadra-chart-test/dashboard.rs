//! The chart's dashboard, reached and signed in to as its docs say.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use eskadra_testbed::install::{HOST, HUB_NAMESPACE};
use eskadra_testbed::{HUB, Site, eventually, free_port, progress, status_code};
use futures::StreamExt;

use crate::{NAMESPACE, Test};

impl Test<'_> {
    pub(crate) async fn the_dashboard_shows_a_viewer_the_sample(&self) -> Result<()> {
        progress("Signing in to the chart's dashboard");
        for command in [
            "create serviceaccount ada",
            "create clusterrolebinding ada --clusterrole=eskadra-viewer --serviceaccount=default:ada",
        ] {
            self.kubectl(HUB, command).await?;
        }
        let bearer = format!("Bearer {}", self.kubectl(HUB, "create token ada").await?.trim());
        let (port, mut forward) = (free_port()?, self.0.access.kubectl(HOST));
        forward.args([
            "port-forward",
            "--namespace",
            HUB_NAMESPACE,
            "service/eskadra-dashboard",
            &format!("{port}:8090"),
        ]);
        let (_forward, site) = (forward.stdout(Stdio::null()).kill_on_drop(true).spawn()?, Site::over_tls(port, None)?);
        let page = eventually(60, async || site.call("/", &[], None).await).await?;
        ensure!(page.contains("<html"), "{page}");
        let live = format!("/api/live?view=workloads&namespace={NAMESPACE}");
        let stranger = site.call(&live, &[], None).await.err().context("it answers without a token")?;
        ensure!(status_code(&stranger) == Some(401), "{stranger}");
        eventually(60, async || {
            let mut views = std::pin::pin!(site.events(&live, &[("Authorization", &bearer)]).await?);
            let view = views.next().await.context("no view")??.to_string();
            ensure!(["nginx", "member3"].iter().all(|word| view.contains(word)), "{view}");
            Ok(())
        })
        .await
    }
}
