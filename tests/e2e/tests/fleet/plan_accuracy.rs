//! A seeded series of random changes, each planned and then applied: the members must change exactly as planned.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use eskadra_e2e::{Case, MEMBERS, Scratch};
use eskadra_testbed::{eventually, output_of};
use serde_json::{Value, json};

use crate::plan::plan_of;

const SEED: u64 = 9;
const STEPS: usize = 40;
const WORKLOADS: [&str; 3] = ["api", "web", "worker"];
const KINDS: [(&str, &str); 4] = [
    ("Deployment", "/apis/apps/v1/namespaces/NS/deployments"),
    ("Service", "/api/v1/namespaces/NS/services"),
    ("ConfigMap", "/api/v1/namespaces/NS/configmaps"),
    ("Secret", "/api/v1/namespaces/NS/secrets"),
];

struct Dice(fastrand::Rng);

impl Dice {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())].clone()
    }

    fn deployment(&mut self, name: &str) -> Value {
        let mut container = json!({"name": "app", "image": format!("shop/app:{}", self.0.u8(1..3))});
        // Optional, as the pods must start under a policy that takes no dependencies along too.
        let settings = json!({"configMapRef": {"name": "settings", "optional": true}});
        let key = json!({"secretRef": {"name": "key"}});
        container["envFrom"] = self.pick(&[json!([settings]), json!([key]), json!([settings, key]), json!([])]);
        if self.0.u8(..4) == 0 {
            container["env"] = json!([{"name": self.pick(&["A", "B"]), "value": "on"}]);
        }
        let labels = json!({"app": name});
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let spec = json!({"replicas": self.0.u8(..6), "selector": {"matchLabels": labels}, "template": template});
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
    }

    fn policy(&mut self, name: &str) -> Value {
        let left_out = self.pick(&MEMBERS);
        let affinity = self.pick(&[
            json!({}),
            json!({"exclude": [left_out]}),
            json!({"clusterNames": [left_out]}),
            json!({"labelSelector": {"matchLabels": {"planned": "yes"}}}),
        ]);
        let mut placement = json!({"clusterAffinity": affinity});
        if self.0.u8(..3) > 0 {
            let weights =
                MEMBERS.map(|member| json!({"targetCluster": {"clusterNames": [member]}, "weight": self.0.u8(1..4)}));
            placement["replicaScheduling"] = json!({"weightPreference": {"staticWeightList": weights}});
        }
        let spec = json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}], "placement": placement, "propagateDeps": self.0.u8(..4) > 0});
        let metadata = json!({"name": name, "annotations": {"eskadra.dev/keep-together": self.0.bool().to_string()}});
        json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "metadata": metadata, "spec": spec})
    }

    fn overrides(&mut self) -> Value {
        let overriders = self.pick(&[
            json!({"imageOverrider": [{"component": "Registry", "operator": "replace", "value": "mirror.example"}]}),
            json!({"plaintext": [{"path": "/spec/replicas", "operator": "replace", "value": 1}]}),
            json!({"plaintext": [{"path": "/spec/revisionHistoryLimit", "operator": "replace", "value": 3}]}),
            json!({"labelsOverrider": [{"operator": "add", "value": {"tier": "edge"}}]}),
        ]);
        let rule = json!({"targetCluster": {"clusterNames": [self.pick(&MEMBERS)]}, "overriders": overriders});
        let spec =
            json!({"resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}], "overrideRules": [rule]});
        json!({"apiVersion": "policy.karmada.io/v1alpha1", "kind": "OverridePolicy", "metadata": {"name": "local"}, "spec": spec})
    }

    fn other(&mut self, kind: &str) -> Value {
        let word = self.pick(&["red", "green", "blue"]);
        match kind {
            "ConfigMap" => {
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "settings"}, "data": {self.pick(&["a", "b"]): word}})
            }
            "Secret" => {
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "key"}, "stringData": {"word": word}})
            }
            _ => {
                json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "web"}, "spec": {"selector": {"app": "web"}, "ports": [{"name": word, "port": 80}]}})
            }
        }
    }

    fn cluster(&mut self) -> Value {
        let metadata = json!({"name": self.pick(&MEMBERS[..2]), "labels": {"planned": self.pick(&["yes", "no"])}});
        let taints = self.pick(&[
            json!([]),
            json!([]),
            json!([{"key": "planned", "effect": "NoSchedule"}]),
            json!([{"key": "planned", "effect": "NoExecute"}]),
        ]);
        json!({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": {"syncMode": "Push", "taints": taints}})
    }

    /// One object, and whether it is deleted. The first steps make each of them, and spread them widely.
    fn change(&mut self, step: usize) -> (Value, bool) {
        let name = self.pick(&WORKLOADS);
        let (other, roll) = (self.pick(&["ConfigMap", "Secret", "Service"]), self.0.u8(..20));
        match (step, roll) {
            (0..3, _) => {
                let mut policy = self.policy(WORKLOADS[step]);
                policy["metadata"]["annotations"]["eskadra.dev/keep-together"] = json!("true");
                policy["spec"]["propagateDeps"] = json!(true);
                policy["spec"]["placement"]["clusterAffinity"] = json!({});
                (policy, false)
            }
            (3..6, _) => (self.other(KINDS[step - 2].0), false),
            (6..9, _) => (self.deployment(WORKLOADS[step - 6]), false),
            (_, 0..6) => (self.deployment(name), roll == 0),
            (_, 6..12) => (self.policy(name), roll == 6),
            (_, 12..15) => (self.overrides(), roll == 12),
            (_, 15..18) => (self.other(other), false),
            _ => (self.cluster(), false),
        }
    }
}

/// By member, kind and name: all that a user can see of a copy, bookkeeping and status aside.
type Copies = BTreeMap<[String; 3], Value>;

async fn copies(case: &Case<'_>) -> Result<Copies> {
    let mut copies = Copies::new();
    for (member, (kind, path)) in MEMBERS.into_iter().flat_map(|member| KINDS.map(|kind| (member, kind))) {
        for object in case.kube(member).list(&path.replace("NS", &case.namespace)).await? {
            let (metadata, status) = (&object["metadata"], &object["status"]);
            let is_rolled_out = status["observedGeneration"] == metadata["generation"]
                && ["replicas", "updatedReplicas", "availableReplicas"]
                    .iter()
                    .all(|field| status[field].as_i64().unwrap_or(0) == object["spec"]["replicas"]);
            ensure!(
                metadata["deletionTimestamp"].is_null() && (kind != "Deployment" || is_rolled_out),
                "{kind} {} is busy in {member}",
                metadata["name"]
            );
            let seen = json!({"uid": metadata["uid"], "tier": metadata["labels"]["tier"], "spec": object["spec"], "data": object["data"]});
            copies.insert([member, kind, metadata["name"].as_str().unwrap_or_default()].map(str::to_owned), seen);
        }
    }
    copies.retain(|[_, _, name], _| name != "kube-root-ca.crt");
    Ok(copies)
}

/// Each change as `action replicas`.
fn observed(before: &Copies, after: &Copies) -> BTreeMap<[String; 3], String> {
    let change = |key: &[String; 3]| {
        let action = match (before.get(key), after.get(key)) {
            (None, _) => "create",
            (_, None) => "delete",
            (old, new) if old == new => return None,
            (Some(old), Some(new)) if old["uid"] != new["uid"] => "replace",
            _ => "update",
        };
        Some((
            key.clone(),
            format!("{action} {}", after.get(key).map_or(&Value::Null, |copy| &copy["spec"]["replicas"])),
        ))
    };
    before.keys().chain(after.keys()).filter_map(change).collect()
}

fn texts(value: &Value) -> BTreeSet<&str> {
    let inner =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|map| map.values()));
    value.as_str().into_iter().chain(inner.flat_map(texts)).collect()
}

async fn ensure_at_rest(case: &Case<'_>) -> Result<()> {
    for binding in case.bindings().await? {
        let conditions = binding["status"]["conditions"].as_array().context("no status yet")?;
        let is_busy = |condition: &Value| {
            condition["observedGeneration"] != binding["metadata"]["generation"] && condition["type"] == "FullyApplied"
                || ["Pending", "Moving", "Removing", "Replacing", "Purging"]
                    .iter()
                    .any(|reason| condition["reason"] == *reason)
        };
        ensure!(!conditions.iter().any(is_busy), "{} is busy", binding["metadata"]["name"]);
    }
    Ok(())
}

pub async fn the_members_change_exactly_as_planned(case: &mut Case<'_>) -> Result<()> {
    let seed = std::env::var("PLAN_SEED").map_or(Ok(SEED), |seed| seed.parse())?;
    let (mut dice, scratch, mut actions) = (Dice(fastrand::Rng::with_seed(seed)), Scratch::new()?, BTreeSet::new());
    let mut before = eventually(30, async || copies(case).await).await?;
    for step in 0..STEPS {
        let (object, is_deleted) = dice.change(step);
        let file = scratch.write(&object.to_string())?;
        let plan = plan_of(case, &format!("-f {file}{}", if is_deleted { " --delete" } else { "" })).await?;
        let verb = if is_deleted { &["delete", "--ignore-not-found"][..] } else { &["apply"] };
        output_of(case.fleet.kubectl("hub").args(verb).args(["-n", &case.namespace, "-f", &file])).await?;

        let ours =
            plan["changes"].as_array().into_iter().flatten().filter(|change| change["namespace"] == case.namespace);
        let key = |change: &Value| {
            ["cluster", "kind", "name"].map(|field| change[field].as_str().unwrap_or_default().to_owned())
        };
        let planned = BTreeMap::from_iter(ours.map(|change| (key(change), change)));
        let word = |change: &Value| format!("{} {}", change["action"].as_str().unwrap_or_default(), change["replicas"]);
        let expected = BTreeMap::from_iter(planned.iter().map(|(key, change)| (key.clone(), word(change))));
        // The plan has said that it cannot know which members get the odd replicas.
        let is_tied = plan["warnings"].to_string().contains("broken by the UID");
        let as_planned = async || {
            ensure_at_rest(case).await?;
            let after = copies(case).await?;
            let seen = observed(&before, &after);
            ensure!(seen == expected || (is_tied && !seen.is_empty()), "planned {expected:#?}\nbut saw {seen:#?}");
            Ok(after)
        };
        let settled = eventually(40, async || {
            let first = as_planned().await?;
            tokio::time::sleep(Duration::from_millis(700)).await;
            ensure!(as_planned().await? == first, "the members are still changing");
            Ok(first)
        });
        let after = settled
            .await
            .with_context(|| format!("seed {seed}, step {step}: {verb:?} {object}, with {}", plan["warnings"]))?;

        for (key, change) in planned.iter().filter(|(key, change)| key[1] != "Secret" && change["action"] == "update") {
            let [old, new] = [&before, &after].map(|copies| texts(&copies[key]));
            let diff = change["diff"].as_str().unwrap_or_default();
            let shows =
                |sign: char, text: &&str| diff.lines().any(|line| line.starts_with(sign) && line.contains(text));
            let is_whole =
                new.difference(&old).all(|text| shows('+', text)) && old.difference(&new).all(|text| shows('-', text));
            ensure!(
                is_whole,
                "seed {seed}, step {step}: {key:?} went from {old:?} to {new:?}, but the diff is\n{diff}"
            );
        }
        actions.extend(planned.iter().map(|(key, change)| format!("{} {}", change["action"], key[1])));
        before = after;
    }
    ensure!(seed != SEED || actions.len() >= 8, "the series is too dull: {actions:?}");
    Ok(())
}
