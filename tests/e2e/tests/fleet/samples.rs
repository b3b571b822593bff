//! Each folder of `samples/` does what its comments say. The launcher's test covers `nginx`.

use anyhow::{Result, ensure};
use eskadra_e2e::Case;
use eskadra_testbed::{CLUSTERS, eventually};

pub async fn a_registry_and_a_storage_class_differ_by_cluster(case: &mut Case<'_>) -> Result<()> {
    case.kubectl("apply -f samples/registry-and-storage").await?;
    case.play(
        "
        - {expect: {statefulset/cache: {image: 'valkey/valkey:8', spec.volumeClaimTemplates.0.spec.storageClassName: standard}}, in: member1}
        - {expect: {statefulset/cache: {image: 'mirror.example.com/valkey/valkey:8', spec.volumeClaimTemplates.0.spec.storageClassName: local-ssd}}, in: member3}
        - expect: {override/cache: {status.matched: 1}}",
    )
    .await?;
    let table = case.kubectl("get op").await?;
    ensure!(table.split_whitespace().take(8).eq("NAME READY MATCHED WARNINGS AGE cache True 1".split(' ')), "{table}");
    Ok(())
}

pub async fn dependencies_arrive_first_and_outlast_a_deleted_work(case: &mut Case<'_>) -> Result<()> {
    case.kubectl("apply -f samples/dependencies").await?;
    case.play(
        "
        - placed: {deployment/greeter: &both [member2, member3], configmap/greeter: *both, secret/greeter: *both}
        - {expect: {secret/greeter: {uid: {$save: UID}}}, in: member3}
        - expect: {deployment/greeter: {status.readyReplicas: 2}}",
    )
    .await?;
    let works = "/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-member3/works";
    let is_ours = |work: &&serde_json::Value| {
        work["metadata"]["annotations"]["eskadra.dev/template"] == format!("apps/Deployment/{}/greeter", case.namespace)
    };
    let listed = case.kube("hub").list(works).await?;
    let metadata = &listed.iter().find(is_ours).ok_or_else(|| anyhow::anyhow!("no Work"))?["metadata"];
    ensure!(
        metadata["annotations"]["eskadra.dev/after"].as_str().is_some_and(|after| after.contains("/Secret/")),
        "{metadata}"
    );
    case.kube("hub").delete(&format!("{works}/{}", metadata["name"].as_str().unwrap_or_default())).await?;
    case.play("- {expect: {secret/greeter: {uid: $UID}}, in: member3, holds: 4}").await
}

pub async fn a_custom_resource_is_divided_by_lua(case: &mut Case<'_>) -> Result<()> {
    let checks = async {
        case.kubectl("apply -f samples/custom-resource/kind.yaml").await?;
        let served = "&served {status.apiEnablements: {$has: [{groupVersion: example.com/v1}]}}";
        case.play(&format!("- {{expect: {{cluster/member1: {served}, cluster/member2: *served, cluster/member3: *served}}, within: 90}}")).await?;
        case.kubectl("apply -f samples/custom-resource/pool.yaml").await?;
        case.play(
            "
            - {expect: {workerpool/renderers: {spec.workers: 2}}, in: members, within: 120}
            - {patch: {workerpool/renderers: {status.running: 2}}, sub: status, in: members}
            - expect:
                workerpool/renderers: {status.running: 6}
                binding/renderers-workerpool: {status.aggregatedStatus: [&well {health: Healthy}, *well, *well]}",
        )
        .await
    };
    let result = checks.await;
    case.kubectl("delete -f samples/custom-resource/kind.yaml --wait=false").await.and(result)
}

pub async fn kustomize_overlays_go_to_their_own_clusters(case: &mut Case<'_>) -> Result<()> {
    for (stage, members) in [("staging", &["member1"][..]), ("production", &["member2", "member3"])] {
        case.kubectl(&format!("apply -k samples/kustomize/overlays/{stage}")).await?;
        for member in members {
            let path = format!("/api/v1/namespaces/{}/configmaps?labelSelector=karmada.io/managed", case.namespace);
            eventually(60, async || {
                let found = case.kube(member).list(&path).await?;
                ensure!(found.len() == 1 && found[0]["data"]["STAGE"] == stage, "{member} has {found:?}");
                Ok(())
            })
            .await?;
        }
    }
    case.play("- placed: {deployment/staging-site: {member1: 1}, deployment/production-site: {member2: 2, member3: 2}}")
        .await
}

pub async fn on_premises_fills_first_and_the_cloud_empties_first(case: &mut Case<'_>) -> Result<()> {
    case.play("- patch: {cluster/member1: {labels.site: on-premises}, cluster/member3: {labels.site: cloud}}").await?;
    // Each of member1's two nodes has capacity for three of these, once earlier tests' pods have left.
    eventually(120, async || {
        let cluster = case.kube("hub").get(&format!("{CLUSTERS}/member1")).await?;
        let cpu = cluster["status"]["resourceSummary"]["allocated"]["cpu"].as_str().unwrap_or("0m");
        ensure!(cpu.strip_suffix('m').is_some_and(|millicores| millicores.len() <= 3), "{cpu} CPUs are in use");
        Ok(())
    })
    .await?;
    case.kubectl("apply -f samples/overflow").await?;
    case.play(
        "
        - placed: {deployment/renderer: {member1: 6, member3: 2}}
        - patch: {deployment/renderer: {replicas: 5}}
        - placed: {deployment/renderer: {member1: 5}}",
    )
    .await
}

pub async fn two_regions_get_one_cluster_each(case: &mut Case<'_>) -> Result<()> {
    case.play("- patch: {cluster/member1: {spec.region: eu}, cluster/member2: {spec.region: eu}}").await?;
    case.kubectl("apply -f samples/regions").await?;
    case.play(
        "
        - expect: {binding/storefront-deployment: {conditions: {Scheduled: {message: {$match: 'asks for 2 by region.*member3: has no region'}}}}}
        - patch: {cluster/member3: {spec.region: us}}
        - placed: {deployment/storefront: {count: 2, member3: 2}}",
    )
    .await
}
