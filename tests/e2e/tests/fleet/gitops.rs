//! Helm against the hub, and the kinds of Flux and External Secrets.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::output_of;
use serde_json::json;

use crate::refused;

pub async fn helm_waits_for_the_whole_fleet(case: &mut Case<'_>) -> Result<()> {
    let select = "[deployment/N, statefulset/N, daemonset/N, job/N, service/N, pdb/N], spec.propagateDeps: true";
    for (release, placement, total) in
        [("divided", "weights: {member1: 1, member3: 1}", 2), ("whole", "clusters: [member1, member3]", 4)]
    {
        case.play(&format!("- apply: {{policy/{release}: {{select: {}, {placement}}}}}", select.replace('N', release)))
            .await?;
        let helm = async |verb: &str, flags: &[&str]| {
            let mut helm = case.fleet.helm("hub");
            helm.args([verb, release, "tests/e2e/charts/web", "--wait", "--namespace", &case.namespace]);
            output_of(helm.args(flags)).await
        };
        helm("install", &["--timeout=180s"]).await?;
        let mut ready = 0;
        for member in ["member1", "member3"] {
            let path = format!("/apis/apps/v1/namespaces/{}/deployments/{release}", case.namespace);
            ready += case.kube(member).get(&path).await?["status"]["readyReplicas"].as_i64().unwrap_or(0);
        }
        ensure!(ready == total, "helm returned with {ready} of {total} replicas ready");
        refused(helm("upgrade", &["--timeout=8s", "--set=image=shop/broken:2"]).await, &["not ready", "Deployment"])?;
    }
    Ok(())
}

/// Defines a kind on the hub and in member3, with no operator behind it.
async fn define(case: &mut Case<'_>, group: &str, kind: &str, plural: &str) -> Result<()> {
    let spec = json!({"spec.group": group, "spec.names": {"kind": kind, "plural": plural}});
    let served = json!({"status.apiEnablements": {"$has": [{"resources": {"$has": [{"kind": kind}]}}]}});
    let steps = json!([
        {"apply": {format!("crd/{plural}.{group}"): spec}, "in": ["hub", "member3"]},
        {"expect": {"cluster/member3": served}, "within": 90},
    ]);
    case.play(&steps.to_string()).await
}

pub async fn a_flux_kustomization_brings_its_source_and_reports_for_the_fleet(case: &mut Case<'_>) -> Result<()> {
    define(case, "kustomize.toolkit.fluxcd.io", "Kustomization", "kustomizations").await?;
    define(case, "source.toolkit.fluxcd.io", "GitRepository", "gitrepositories").await?;
    case.play(
        "
        - apply:
            secret/git:
            gitrepository/shop: {spec.secretRef.name: git}
            policy/main: {select: kustomization, clusters: [member3], spec.propagateDeps: true}
            kustomization/shop: {spec.sourceRef: {kind: GitRepository, name: shop}}
        - {expect: {kustomization/shop: {}, gitrepository/shop: {}, secret/git: {}}, in: member3, within: 60}
        - expect: {kustomization/shop: {conditions: {Ready: {status: Unknown}}}, binding/shop-kustomization: {status.aggregatedStatus: [{health: Unhealthy}]}}
        - patch: {kustomization/shop: {status: {observedGeneration: 1, lastAppliedRevision: main@1, conditions: [{type: Ready, status: 'True', reason: Done}]}}}
          sub: status
          in: member3
        - expect: {kustomization/shop: {status: {observedGeneration: 1, lastAppliedRevision: main@1}, conditions: {Ready: true}}}
        - {patch: {kustomization/shop: {status.conditions: [{type: Ready, status: Unknown, reason: Progressing}]}}, sub: status, in: member3}
        - expect: {kustomization/shop: {conditions: {Ready: {status: Unknown}}}, binding/shop-kustomization: {status.aggregatedStatus: [{health: Healthy}]}}
        - patch: {kustomization/shop: {spec.path: ./next}}
        - expect: {binding/shop-kustomization: {status.aggregatedStatus: [{health: Unhealthy}]}}
        - expect: {kustomization/shop: {status.observedGeneration: 1, conditions: {Ready: {status: Unknown}}}}
        - delete: kustomization/shop
        - {expect: {gitrepository/shop: absent, secret/git: absent}, in: member3}",
    )
    .await
}

pub async fn a_workload_gets_the_external_secret_and_not_its_output(case: &mut Case<'_>) -> Result<()> {
    define(case, "external-secrets.io", "ExternalSecret", "externalsecrets").await?;
    define(case, "external-secrets.io", "SecretStore", "secretstores").await?;
    case.play(
        "
        - apply:
            secretstore/vault:
            externalsecret/database: {spec: {secretStoreRef: {name: vault}, target: {name: password}}}
            policy/main: {select: deployment, clusters: [member3], spec.propagateDeps: true}
            deployment/web: {container.envFrom: [{secretRef: {name: password}}]}
        - {expect: {externalsecret/database: {}, secretstore/vault: {}}, in: member3, within: 60}
        - apply: secret/password
        - {patch: {externalsecret/database: {status.conditions: [{type: Ready, status: 'True', reason: SecretSynced}]}}, sub: status, in: member3}
        - expect: {externalsecret/database: {conditions: {Ready: {status: 'True', reason: SecretSynced}}}}
        - {expect: {externalsecret/database: {}, secret/password: absent}, in: member3, holds: 2}
        - delete: externalsecret/database
        - {expect: {secret/password: {}, externalsecret/database: absent, secretstore/vault: absent}, in: member3}
        - apply: {externalsecret/again: {spec.target.name: password}}
        - {expect: {externalsecret/again: {}, secret/password: {labels: {karmada.io/managed: 'true'}}}, in: member3, holds: 2}
        - {patch: {externalsecret/again: {status.conditions: [{type: Ready, status: 'True'}]}}, sub: status, in: member3}
        - {expect: {secret/password: {labels: null}}, in: member3}
        - patch: {policy/main: {spec.suspension.dispatching: true}}
        - expect: {policy/main: {status.warnings: {$has: [{reason: LeftAlone, message: {$match: ExternalSecret}}]}}}
        - patch: {externalsecret/again: {spec.refreshInterval: 1h}}
        - {expect: {externalsecret/again: {spec.refreshInterval: 1h}}, in: member3}",
    )
    .await
}
