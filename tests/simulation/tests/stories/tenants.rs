//! Quotas and unreadable policies in a team's namespace.

use anyhow::{Result, ensure};
use eskadra_api::kinds;
use eskadra_simulation::objects::{DEPLOYMENT, LIMIT_RANGE, deployment, duplicated, object, staged, with};
use eskadra_simulation::simulate;
use serde_json::{Value, json};

fn asking_for(cpu: &str, clusters: &[&str]) -> Value {
    let step = json!({"path": "/spec/template/spec/containers/0/resources", "operator": "add", "value": {"requests": {"cpu": cpu}}});
    json!({"targetCluster": {"clusterNames": clusters}, "overriders": {"plaintext": [step]}})
}

/// `web` is in member1, and its override for member2, where it then fails over, would pass the quota.
fn fails_over_at_its_size(is_staged: bool) -> Result<()> {
    simulate(1, async |fleet| {
        let groups = json!(["member1", "member2"].map(|name| json!({"affinityName": name, "clusterNames": [name]})));
        let placement = json!({"clusterAffinity": null, "clusterAffinities": groups});
        let rules = json!([asking_for("1", &["member1"]), asking_for("9", &["member2"])]);
        fleet.apply(object(&kinds::QUOTA, "team", json!({"overall": {"cpu": "2"}})))?;
        fleet.apply(object(&kinds::OVERRIDE_POLICY.namespaced, "sizes", json!({"overrideRules": rules})))?;
        fleet.apply(with(duplicated("web", &[]), json!({"spec": {"placement": placement}})))?;
        if is_staged {
            fleet.apply(staged("web", json!([{"name": "all"}])))?;
        }
        fleet.apply(deployment("web", 2, "app:1"))?;
        fleet.settle().await?;
        fleet.expect_shares("web", [2, 0, 0])?;
        let taint = json!({"key": "example.com/outage", "effect": "NoExecute"});
        fleet.patch(&kinds::CLUSTER, "member1", json!({"spec": {"taints": [taint]}}))?;
        fleet.pass(900).await;
        fleet.settle().await?;
        fleet.expect_shares("web", [0, 2, 0])?;
        let copy = &fleet.copies(&DEPLOYMENT, "web")["member2"];
        ensure!(copy["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "1", "{copy}");
        Ok(())
    })
}

#[test]
fn a_failover_keeps_its_size_where_an_override_would_pass_the_quota() -> Result<()> {
    fails_over_at_its_size(false)
}

#[test]
fn so_does_a_staged_workloads() -> Result<()> {
    fails_over_at_its_size(true)
}

#[test]
fn an_unreadable_override_without_selectors_holds_only_an_editors_kinds() -> Result<()> {
    simulate(1, async |fleet| {
        let selectors =
            json!([{"apiVersion": "apps/v1", "kind": "Deployment"}, {"apiVersion": "v1", "kind": "LimitRange"}]);
        fleet.apply(object(&kinds::OVERRIDE_POLICY.namespaced, "wide", json!({"overrideRules": 7})))?;
        fleet.apply(with(duplicated("web", &["member1"]), json!({"spec": {"resourceSelectors": selectors}})))?;
        fleet.apply(deployment("web", 2, "app:1"))?;
        fleet.apply(object(&LIMIT_RANGE, "team", json!({"limits": []})))?;
        fleet.settle().await?;
        ensure!(fleet.copies(&LIMIT_RANGE, "team").contains_key("member1"));
        fleet.expect_shares("web", [0, 0, 0])
    })
}
