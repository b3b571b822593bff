//! Publishes a ClusterProfile for each member, by which Kueue, Argo CD and others find the fleet.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::cluster::Cluster;
use eskadra_api::digest::digest;
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{ConditionStatus, MetaExt, ObjectKey, annotation, kinds, names};
use eskadra_interpreter::fields;
use eskadra_runtime::{Api, ApiError};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::address::Address;
use crate::route;
use crate::server::{Gateway, Settings};

const MANAGER_LABEL: &str = "x-k8s.io/cluster-manager";
const MEMBER_ID_LABEL: &str = "multicluster.x-k8s.io/inventory-member-id";
/// Of all that was last written to a profile.
const DIGEST: &str = "eskadra.dev/profile-digest";
const PERIOD: Duration = Duration::from_secs(2);
/// How often the profiles are read though no member has changed.
const RESYNC: Duration = Duration::from_secs(60);

/// Every replica works out the same, and writes only what differs.
pub(crate) async fn run(gateway: &Gateway, settings: &Settings, address: watch::Receiver<Option<Address>>) {
    let api = settings.service.as_ref().map_or(&gateway.hub, |service| &service.host).api(&kinds::CLUSTER_PROFILE);
    let (mut last, mut last_failure) = (None::<(BTreeMap<String, Value>, Instant)>, None);
    while !settings.profile_namespaces.is_empty() {
        sleep(PERIOD).await;
        let (Some(address), Ok(hub_id)) = (address.borrow().clone(), gateway.hub_id()) else { continue };
        let members = gateway.members.store.list(None);
        let wanted =
            BTreeMap::from_iter(members.iter().map(|it| (it.key.name.clone(), profile(&it.0, &address, &hub_id))));
        if last.as_ref().is_some_and(|(written, at)| *written == wanted && at.elapsed() < RESYNC) {
            continue;
        }
        let mut failure = None;
        for namespace in &settings.profile_namespaces {
            // One that cannot be parsed has not left.
            let is_member =
                |name: &str| gateway.members.store.why_unreadable(&ObjectKey::cluster_scoped(name)).is_some();
            let result = publish(&api, namespace, &wanted, &hub_id, is_member).await;
            failure = failure.or(result.err().map(|error| {
                format!("cannot publish ClusterProfiles in {namespace}; is their CRD installed? {error}")
            }));
        }
        failure.iter().filter(|_| failure != last_failure).for_each(|failure| tracing::warn!("{failure}"));
        (last, last_failure) = (failure.is_none().then(|| (wanted, Instant::now())), failure);
    }
}

async fn publish(
    api: &Api,
    namespace: &str,
    wanted: &BTreeMap<String, Value>,
    hub_id: &str,
    is_unreadable: impl Fn(&str) -> bool,
) -> Result<(), ApiError> {
    let present = api.list_as::<Value>(Some(namespace)).await?.into_iter();
    let present =
        BTreeMap::from_iter(present.map(|it| (it["metadata"]["name"].as_str().unwrap_or_default().to_owned(), it)));
    let is_ours = |profile: &Value| annotation::HUB_ID.of(profile).as_deref() == Some(hub_id);
    // One that is refused keeps no other back.
    let mut result = Ok(());
    for (name, profile) in wanted {
        let (key, old) = (ObjectKey::namespaced(namespace, name), present.get(name));
        if old.is_some_and(|old| !is_ours(old)) {
            tracing::warn!(%key, "another manager has a ClusterProfile of this member's name, which stays");
        } else {
            result = result.and(write(api, &key, profile, old).await);
        }
    }
    let has_left = |name: &str| !wanted.contains_key(name) && !is_unreadable(name);
    for (name, old) in present.iter().filter(|(name, old)| is_ours(old) && has_left(name)) {
        let uid = old["metadata"]["uid"].as_str().unwrap_or_default();
        result = result.and(api.delete(&ObjectKey::namespaced(namespace, name), uid, None).await.map(drop));
    }
    result
}

async fn write(api: &Api, key: &ObjectKey, profile: &Value, old: Option<&Value>) -> Result<(), ApiError> {
    let (mut object, mut with_status) = (profile.clone(), profile.clone());
    fields::remove(&mut object, "", &["status"]);
    fields::set_annotation(&mut object, DIGEST, &digest(&[&profile.to_string()]));
    let is_new = old.is_none_or(|old| !fields::is_within(&object, old));
    if is_new {
        api.apply(key, &object, true).await?;
    }
    if is_new || old.is_some_and(|old| !has_entries(&old["status"], &profile["status"])) {
        with_status["metadata"] = json!({"name": key.name});
        fields::remove(&mut with_status, "", &["spec"]);
        api.apply_status(key, &with_status).await?;
    }
    Ok(())
}

/// Others may have entries of their own in these lists.
fn has_entries(status: &Value, wanted: &Value) -> bool {
    ["conditions", "accessProviders", "properties"].iter().all(|list| {
        let present = fields::along(status, list);
        fields::along(wanted, list).iter().all(|entry| present.contains(entry))
    })
}

fn profile(cluster: &Cluster, address: &Address, hub_id: &str) -> Value {
    let (name, ready, created) = (cluster.name(), cluster.status.ready(), cluster.metadata.creation_timestamp.as_ref());
    let mut labels = cluster.metadata.labels().clone();
    labels.insert(MANAGER_LABEL.to_owned(), FIELD_MANAGER.to_owned());
    labels.extend(
        cluster.id().filter(|id| names::is_label_value(id)).map(|id| (MEMBER_ID_LABEL.to_owned(), id.to_owned())),
    );
    // Not the Cluster's own message, which may have the member's address.
    let condition = |type_: &str, status: ConditionStatus, reason: &str, since| json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": since});
    let (health, reason) =
        ready.map_or((ConditionStatus::Unknown, "NeverSeen"), |ready| (ready.status, ready.reason.as_str()));
    let has_joined = cluster.id().is_some();
    let conditions = [
        condition(
            "ControlPlaneHealthy",
            health,
            reason,
            ready.and_then(|it| it.last_transition_time.as_ref()).or(created),
        ),
        condition("Joined", has_joined.into(), if has_joined { "Joined" } else { "AgentAwaited" }, created),
    ];
    let properties = [
        ("cluster.clusterset.k8s.io", cluster.id()),
        ("topology.kubernetes.io/region", cluster.spec.region.as_deref()),
    ];
    let properties = properties
        .iter()
        .filter_map(|(name, value)| Some(json!({"name": name, "value": value.filter(|it| !it.is_empty())?})));
    let access = json!({
        "server": address.url.clone() + &route::proxy(name),
        "certificate-authority-data": BASE64_STANDARD.encode(&address.ca_bundle),
        "tls-server-name": address.server_name,
        "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"clusterName": name}}],
    });
    let mut status = json!({"conditions": conditions, "properties": Vec::from_iter(properties), "accessProviders": [{"name": FIELD_MANAGER, "cluster": access}]});
    cluster.status.kubernetes_version.iter().for_each(|version| status["version"] = json!({"kubernetes": version}));
    json!({
        "apiVersion": kinds::CLUSTER_PROFILE.api_version(),
        "kind": kinds::CLUSTER_PROFILE.kind,
        "metadata": {"name": name, "labels": labels, "annotations": {annotation::HUB_ID.key: hub_id}},
        "spec": {"displayName": name, "clusterManager": {"name": FIELD_MANAGER}},
        "status": status,
    })
}
