//! Does what a faulty Eskadra would, to show that each check can fail.

use std::time::Duration;

use serde_json::json;

use super::intent::{APPROVED, CHECKED, CONFIG_MAPS, DEPLOYMENTS, THEIRS};
use super::widgets::{GROUP, OBSERVED_VERSION};
use super::{Chaos, Check, NAMESPACE};
use crate::{AGENT_PROCESS, PULL_MEMBER, Signal};

impl Chaos {
    pub async fn plant(&mut self, checks: &[Check]) -> anyhow::Result<()> {
        let production = self.fleet.kube("member2").await?;
        let setting = |version: &str| json!({"data": {"version": version}});
        for check in checks {
            match check {
                Check::Deletion => drop(production.delete(&format!("{DEPLOYMENTS}/{CHECKED}")).await?),
                Check::Foreign => {
                    drop(production.merge(&format!("{CONFIG_MAPS}/{THEIRS}"), &setting("planted")).await?)
                }
                Check::Dependency => {
                    production.delete(&format!("{CONFIG_MAPS}/{APPROVED}")).await?;
                    // Only a later version of the Deployment shows that it was there.
                    production
                        .merge(
                            &format!("{DEPLOYMENTS}/{APPROVED}"),
                            &json!({"metadata": {"labels": {"planted": "true"}}}),
                        )
                        .await?;
                    crate::eventually(super::PATIENCE, async || {
                        production.get(&format!("{CONFIG_MAPS}/{APPROVED}")).await
                    })
                    .await?;
                }
                Check::Share => {
                    let widget = format!("/apis/{GROUP}/{OBSERVED_VERSION}/namespaces/{NAMESPACE}/widgets/widget");
                    production.merge(&widget, &json!({"spec": {"replicas": 6}})).await?;
                }
                Check::Gate => {
                    for (name, version) in [(APPROVED, "v:1000000"), (CHECKED, "v:1-broken")] {
                        production.merge(&format!("{CONFIG_MAPS}/{name}"), &setting(version)).await?;
                    }
                }
                Check::Convergence => {
                    self.fleet.processes.stop(AGENT_PROCESS, Signal::KILL)?;
                    let scale = json!({"spec": {"replicas": 9}});
                    self.fleet.kube(PULL_MEMBER).await?.merge(&format!("{DEPLOYMENTS}/{CHECKED}"), &scale).await?;
                }
                Check::Writes => {
                    let member = production.clone();
                    self.planted.spawn(async move {
                        loop {
                            member.merge(&format!("{DEPLOYMENTS}/{APPROVED}"), &json!({})).await?;
                            tokio::time::sleep(Duration::from_secs(5)).await;
                        }
                    });
                }
            }
        }
        Ok(())
    }
}
