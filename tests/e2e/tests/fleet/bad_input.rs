//! Bad input gets a message that names the cause, and costs nothing else.

use anyhow::{Result, ensure};
use eskadra_e2e::{Case, Scratch};
use eskadra_testbed::{HUB_PROCESS, eventually};

use crate::refused;

/// By the hub, and by `plan --offline`.
async fn refused_alike(case: &mut Case<'_>, object: &str, words: &[&str]) -> Result<()> {
    refused(case.apply("hub", object).await, words)?;
    let scratch = Scratch::new()?;
    refused(case.eskadra(&format!("plan --offline -f {}", scratch.write(object)?)).await, words)
}

pub async fn an_invalid_policy_is_refused_by_field(case: &mut Case<'_>) -> Result<()> {
    let select = "resourceSelectors: [{apiVersion: v1, kind: ConfigMap}]";
    let placement = |body: &str| format!("{select}, placement: {{{body}}}");
    let weight = "replicaScheduling: {weightPreference: {staticWeightList: [{targetCluster: {}, weight: 0}]}}";
    let overflow = "clusterAffinities: [{affinityName: a, exclude: [x], overflowAffinities: [{affinityName: b}]}]";
    for (spec, words) in [
        (String::new(), "spec.resourceSelectors: "),
        ("resourceSelectors: [{apiVersion: v1}]".to_owned(), "spec.resourceSelectors[0].kind"),
        (
            "resourceSelectors: [{apiVersion: v1, kind: Secret, namespace: other}]".to_owned(),
            "spec.resourceSelectors[].namespace",
        ),
        (placement(weight), "staticWeightList[0].weight"),
        (placement(overflow), "overflowAffinities need"),
        (placement("replicaScheduling: {replicaSchedulingType: Split}"), "replicaSchedulingType"),
        (placement("clusterAffinity: {labelSelector: {matchLabels: {a b: c}}}"), "labelSelector.matchLabels"),
        (
            placement("clusterAffinity: {labelSelector: {matchExpressions: [{key: a, operator: In}]}}"),
            "In and NotIn need values",
        ),
        (placement("clusterTolerations: [{operator: Gt}]"), "clusterTolerations[0].operator"),
        (placement("spreadConstraints: [{spreadByField: region}]"), "also needs a constraint"),
        (
            format!("{select}, suspension: {{dispatching: true, dispatchingOnClusters: {{clusterNames: [a]}}}}"),
            "spec.suspension",
        ),
        (format!("{select}, failover: {{application: {{decisionConditions: {{}}}}}}"), "needs propagateDeps"),
        (format!("{select}, priority: 99999999999"), "spec.priority"),
        (format!("{select}, placment: {{}}"), "spec.placment"),
    ] {
        let policy = format!(
            "{{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {{name: bad}}, spec: {{{spec}}}}}"
        );
        refused_alike(case, &policy, &[words]).await?;
    }

    let rule = |overriders: &str| {
        let spec = format!("{{overrideRules: [{{overriders: {overriders}}}]}}");
        format!(
            "{{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {{name: bad}}, spec: {spec}}}"
        )
    };
    refused_alike(case, &rule("{plaintext: [{path: spec.replicas, operator: add}]}"), &["plaintext[0].path"]).await?;
    refused_alike(
        case,
        &rule("{imageOverrider: [{component: Name, operator: add}]}"),
        &["imageOverrider[0].component"],
    )
    .await?;

    for edit in ["{subPath: /a, operator: add}", "{subPath: /a, operator: remove, value: 1}"] {
        let overrider = format!("{{fieldOverrider: [{{fieldPath: /data/a, json: [{edit}]}}]}}");
        refused_alike(case, &rule(&overrider), &["fieldOverrider", "need a value"]).await?;
    }

    let thief = "{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {name: thief},
        spec: {resource: {apiVersion: v1, kind: Secret, namespace: karmada-cluster, name: member1}}}";
    refused_alike(case, thief, &["spec.resource.namespace"]).await
}

pub async fn a_malformed_object_stops_no_other(case: &mut Case<'_>) -> Result<()> {
    case.play(
        "
        - {apply: crd/widgets.$NS.example.com, in: [hub, member1]}
        - apply: {policy/main: {select: widget, clusters: [member1]}, widget/sound: {}}
        - {expect: {widget/sound: {}}, in: member1}",
    )
    .await?;
    // Too deep for a Work, and too deep to parse at all. kubectl sends them, as our own client could not.
    for (name, depth) in [("deep", 110), ("abyss", 400)] {
        let (namespace, spec) = (&case.namespace, format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)));
        let widget = format!(
            r#"{{"apiVersion":"{namespace}.example.com/v1","kind":"Widget","metadata":{{"name":"{name}"}},"spec":{spec}}}"#
        );
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, widget)?;
        case.kubectl(&format!("create -f {}", file.path().display())).await?;
    }
    case.apply(
        "hub",
        "{apiVersion: work.karmada.io/v1alpha1, kind: Work, metadata: {namespace: karmada-es-member1, name: $NS-junk},
          spec: {workload: {manifests: [{}, {apiVersion: v1, kind: ConfigMap, metadata: 7}]}}}",
    )
    .await?;
    case.play(
        "
        - expect: {binding/deep-widget: {conditions: {FullyApplied: {status: 'False', message: {$match: nested more than}}}}}
        - expect: {binding/abyss-widget: {conditions: {FullyApplied: {reason: Unreadable}}}}
        - {expect: {work/$NS-junk: {conditions: {Applied: {message: {$match: 'no apiVersion.*no metadata.name'}}}}}, namespace: karmada-es-member1}
        - patch: {widget/sound: {spec.size: 9}}
        - {expect: {widget/sound: {spec.size: 9}, widget/deep: absent}, in: member1}",
    )
    .await
}

pub async fn a_refused_secret_is_never_quoted(case: &mut Case<'_>) -> Result<()> {
    const VALUE: &str = "aHVudGVyMg==";
    case.apply(
        "member1",
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {
          matchConstraints: {
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
            resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
          validations: [{expression: 'false', messageExpression: \"'weak: ' + object.data.word\"}]}}",
    )
    .await?;
    let binding =
        "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
        spec: {policyName: $NS, validationActions: [Deny]}}";
    case.apply("member1", binding).await?;
    let (member, path) = (case.kube("member1"), format!("/api/v1/namespaces/{}/secrets?dryRun=All", case.namespace));
    let probe = serde_json::json!({"metadata": {"name": "probe"}, "data": {"word": VALUE}});
    eventually(30, async || refused(member.post(&path, &probe).await, &[VALUE])).await?;

    case.play(&format!(
        "
        - apply: {{policy/main: {{select: secret/key, clusters: [member1]}}, secret/key: {{data.word: {VALUE}}}}}
        - expect: {{binding/key-secret: {{conditions: {{FullyApplied: {{message: {{$match: 'member1: 422 Invalid'}}}}}}}}}}"
    ))
    .await?;
    let events = eventually(30, async || {
        let events = case.kubectl("get events -o yaml").await?;
        ensure!(events.contains("SyncWorkFailed"), "no event");
        Ok(events)
    });
    let shown = [
        events.await?,
        case.kubectl("get rb -o yaml").await?,
        case.kubectl("get works -A -o jsonpath={..status}").await?,
        std::fs::read_to_string(case.fleet.processes.log(HUB_PROCESS))?,
    ];
    ensure!(shown.iter().all(|text| !text.contains(VALUE)), "the Secret's value was shown");
    Ok(())
}

pub async fn a_member_goes_without_a_default_that_it_does_not_know(case: &mut Case<'_>) -> Result<()> {
    let crd = |spec: &str| {
        format!(
            "{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: widgets.$NS.example.com}},
              spec: {{group: $NS.example.com, scope: Namespaced, names: {{plural: widgets, kind: Widget}}, versions: [{{name: v1,
                served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: {{spec: {{type: object,
                properties: {{size: {{type: integer}}, {spec}}}}}}}}}}}}}]}}}}"
        )
    };
    case.apply("member2", &crd("")).await?;
    case.apply("hub", &crd("shape: {type: string, default: round}")).await?;
    case.play(
        "
        - apply: {policy/main: {select: widget/one, clusters: [member2]}, widget/one: {}}
        - {expect: {widget/one: {spec: {size: 2, shape: null}}}, in: member2}
        - apply: {widget/one: {spec.shape: square}}
        - expect: {binding/one-widget: {conditions: {FullyApplied: {status: 'False', message: {$match: .spec.shape}}}}}",
    )
    .await
}

pub async fn marks_that_the_hub_refuses_are_an_event(case: &mut Case<'_>) -> Result<()> {
    // Annotations may take 256 KiB, and this leaves no space for the one by which a Lazy policy waits.
    case.play(
        "
        - repeat: {FULL: [x, 262130]}
        - apply: {configmap/full: {annotations.a: $FULL}}
        - pause: 2
        - apply: {policy/main: {select: configmap, spec.activationPreference: Lazy}}",
    )
    .await?;
    eventually(30, async || {
        let events = case.kubectl("get events --field-selector involvedObject.name=full").await?;
        ensure!(events.contains("ApplyPolicyFailed") && events.contains("metadata.annotations"), "{events}");
        Ok(())
    })
    .await
}
