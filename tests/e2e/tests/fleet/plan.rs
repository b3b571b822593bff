//! `eskadra plan` against a hub.

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::output_of;
use serde_json::{Value, json};

use crate::credentials::tenant;
use crate::{refused, says};

pub async fn plan_of(case: &Case<'_>, flags: &str) -> Result<Value> {
    Ok(serde_json::from_str(&case.eskadra(&format!("plan -o json {flags}")).await?)?)
}

/// Those in the case's namespace.
fn changes(case: &Case<'_>, plan: &Value) -> Vec<String> {
    let ours = plan["changes"].as_array().into_iter().flatten().filter(|change| change["namespace"] == case.namespace);
    let line = |change: &Value| {
        ["action", "name", "cluster", "replicas"].map(|field| change[field].to_string()).join(" ").replace('"', "")
    };
    ours.map(line).collect()
}

pub async fn a_new_application_is_shown_and_nothing_is_written(case: &mut Case<'_>) -> Result<()> {
    let (scratch, fresh) = (Scratch::new()?, format!("{}-new", case.namespace));
    let file = scratch.write(&format!(
        "
        {{apiVersion: v1, kind: Namespace, metadata: {{name: {fresh}}}}}
        ---
        {{apiVersion: v1, kind: Secret, metadata: {{name: key}}, stringData: {{word: hunter2}}}}
        ---
        apiVersion: apps/v1
        kind: Deployment
        metadata: {{name: web}}
        spec:
          selector: {{matchLabels: {{app: web}}}}
          template:
            metadata: {{labels: {{app: web}}}}
            spec: {{containers: [{{name: app, image: app, envFrom: [{{secretRef: {{name: key}}}}]}}]}}
        ---
        apiVersion: policy.karmada.io/v1alpha1
        kind: PropagationPolicy
        metadata: {{name: web}}
        spec:
          resourceSelectors: [{{apiVersion: apps/v1, kind: Deployment}}]
          propagateDeps: yes
          placement: {{clusterAffinity: {{clusterNames: [member3, nowhere]}}}}"
    ))?;
    let output = case.fleet.eskadra(&format!("plan -f {file} -n {fresh} --exit-code")).output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(
        output.status.code() == Some(1)
            && !said.contains("hunter2")
            && !said.contains("aHVudGVyMg")
            && !said.contains('\u{1b}'),
        "{said}"
    );
    says(
        &said,
        &[
            "+ member3   create   replicas 0 -> 1",
            "imagePullPolicy: Always",
            "word: (hidden)",
            "not in the fleet: nowhere",
            "5 to create",
        ],
    )?;
    ensure!(case.kube("hub").find(&format!("/api/v1/namespaces/{fresh}")).await?.is_none(), "the plan has written");
    Ok(())
}

pub async fn the_hubs_refusals_name_the_file_and_the_line(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "- apply: {service/web: , secret/kept: {labels: {resourcetemplate.karmada.io/deletion-protected: Always}}}",
    )
    .await?;
    let scratch = Scratch::new()?;
    let service = |name: &str, port: &str| {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: {name}}}\nspec:\n  ports:\n  - name: http\n    {port}"
        )
    };
    for (text, flags, words) in [
        (
            service("new", "prot: 80"),
            "",
            "app.yaml:7: Service new: spec.ports[0].prot: unknown field; did you mean port?",
        ),
        (
            service("web", "prot: 80"),
            "",
            "app.yaml:7: Service web: spec.ports[0].prot: unknown field; did you mean port?",
        ),
        (service("new", "port: 99999"), "", "app.yaml:7: Service new: spec.ports[0].port: Invalid value: 99999"),
        (
            service("new", "port: 80").replace("Service", "Servcie"),
            "",
            "app.yaml:2: Servcie new: kind: the hub has no Servcie in v1; did you mean Service?",
        ),
        ("{apiVersion: v1, kind: Secret, metadata: {name: kept}}".to_owned(), " --delete", "Secret kept"),
        (
            "{apiVersion: v1, kind: Secret, metadata: {name: new}, data: {word: hunter2!}}".to_owned(),
            "",
            "data.word: expected base64",
        ),
        (
            "---\n{apiVersion: v1, kind: Namespace, metadata: {name: coming}}\n---\n".to_owned()
                + &service("new, namespace: coming", "port: 99999"),
            "",
            "Service new: spec.ports[0].port: Invalid value: 99999",
        ),
    ] {
        let result = case.eskadra(&format!("plan -f {}{flags}", scratch.write(&text)?)).await;
        ensure!(!format!("{result:?}").contains("hunter2"), "{result:?}");
        refused(result, &[words])?;
    }
    Ok(())
}

pub async fn moves_deletions_and_a_lost_member_are_foreseen(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply:
            policy/web: {select: deployment/web, weights: {member1: 1, member2: 1}, spec.failover.cluster: {}}
            policy/pinned: {select: deployment/pinned, clusters: [member2], spec.failover.cluster: {}}
            policy/db: {select: deployment/db, clusters: [member2], spec.propagateDeps: true}
            pvc/data:
            deployment/web: {replicas: 4}
            deployment/pinned: {replicas: 1}
            deployment/db: {replicas: 1, pod.volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}
        - expect: {deployment/web: {status.readyReplicas: 4}, deployment/pinned: &one {status.readyReplicas: 1}, deployment/db: *one}
          within: 60
        - {patch: {pvc/data: {status.phase: Bound}}, sub: status, in: member2}
        - expect: {pvc/data: {status.phase: Bound}}",
    )
    .await?;
    let (scratch, namespace) = (Scratch::new()?, case.namespace.clone());
    let about = |plan: &Value, name: &str| {
        let warnings = plan["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Vec::from_iter(warnings.filter(|warning| warning.contains(&format!("{namespace}/{name}")))).join("\n")
    };

    let lost = plan_of(case, "--without-cluster member2").await?;
    ensure!(changes(case, &lost) == ["update web member1 4", "delete web member2 null"], "{lost:#}");
    says(&about(&lost, "pinned"), &["member2: it is down, but the workload stays: no cluster fits"])?;
    says(&about(&lost, "db"), &["nothing moves, as the policy does not have `spec.failover.cluster: {}`"])?;
    refused(case.eskadra("plan --without-cluster membre2").await, &["did you mean member2?"])?;

    // The fixtures are applied server-side, so this also drops what it does not name.
    let mut policy =
        json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": {"name": "db"}});
    policy["spec"] = json!({
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "db"}],
        "propagateDeps": true,
        "placement": {"clusterAffinity": {"clusterNames": ["member1"]}},
    });
    let held = plan_of(case, &format!("-f {}", scratch.write(&policy.to_string())?)).await?;
    ensure!(changes(case, &held).is_empty(), "{held:#}");
    says(&about(&held, "db"), &["data in member2", "eskadra.dev/move-without-data: \"true\""])?;
    policy["metadata"]["annotations"] = json!({"eskadra.dev/move-without-data": "true"});
    let file = scratch.write(&policy.to_string())?;
    let moved = plan_of(case, &format!("-f {file}")).await?;
    let expected = ["create data member1 null", "create db member1 1", "delete db member2 null"];
    ensure!(changes(case, &moved) == expected, "{moved:#}");
    says(&about(&moved, "data"), &["DATA LEFT BEHIND in member2"])?;
    says(
        &case.eskadra(&format!("plan -f {file}")).await?,
        &["db moves from member2 to member1", "/db from member2\n"],
    )?;

    // A team that may not read Works gets the same answer.
    let as_team =
        output_of(&mut case.fleet.eskadra_on(&tenant(case).await?, &format!("plan -o json -n {namespace} -f {file}")))
            .await?;
    ensure!(changes(case, &serde_json::from_str(&as_team)?) == expected && !as_team.contains("may not"), "{as_team}");

    let released = plan_of(case, &format!("--delete -f {file}")).await?;
    says(&about(&released, "db"), &["no policy selects the template any more"])?;
    let file = scratch
        .write(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}).to_string())?;
    let emptied = plan_of(case, &format!("--delete -f {file}")).await?;
    ensure!(changes(case, &emptied).iter().filter(|change| change.starts_with("delete")).count() == 5, "{emptied:#}");
    says(&about(&emptied, "data"), &["DATA DELETED in member2"])
}

pub async fn a_held_change_and_a_race_between_policies_are_warned_of(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - apply: {policy/all: {select: configmap, clusters: [member1]}, configmap/old: }
        - {expect: {configmap/old: }, in: member1}
        - patch: {policy/all: {spec.suspension.dispatching: true}}",
    )
    .await?;
    let scratch = Scratch::new()?;
    let file = scratch.write(
        "
        {apiVersion: v1, kind: ConfigMap, metadata: {name: old}, data: {colour: blue}}
        ---
        {apiVersion: v1, kind: ConfigMap, metadata: {name: new}}
        ---
        apiVersion: policy.karmada.io/v1alpha1
        kind: PropagationPolicy
        metadata: {name: narrow}
        spec: {resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: new}], placement: {clusterAffinity: {clusterNames: [member2]}}}",
    )?;
    let plan = plan_of(case, &format!("-f {file}")).await?;
    ensure!(changes(case, &plan) == ["create new member2 null"], "{plan:#}");
    says(
        &plan["warnings"].to_string(),
        &["old: a change is held back from member1", "new: apply the policy narrow first, or all selects it"],
    )
}
