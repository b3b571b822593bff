//! Kubernetes' own kinds, as far as this build knows them, and the defaults that placement depends on.

use std::any::TypeId;

use eskadra_api::{ApiKind, GroupKind};
use eskadra_interpreter::fields;
use k8s_openapi::api::admissionregistration::v1 as admission;
use k8s_openapi::api::apps::v1 as apps;
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1 as core;
use k8s_openapi::api::networking::v1 as networking;
use k8s_openapi::api::rbac::v1 as rbac;
use k8s_openapi::api::{autoscaling, node, policy, scheduling, storage};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::{NamespaceResourceScope, Resource};
use schemars::JsonSchema;
use serde_json::Value;

/// Schemas are made on first use.
pub(crate) type BuiltIn = (ApiKind, fn() -> Value);

fn described<T: Resource<Scope: 'static> + JsonSchema>() -> BuiltIn {
    let mut kind = ApiKind::global(T::GROUP, T::VERSION, T::KIND, T::URL_PATH_SEGMENT);
    kind.namespaced = TypeId::of::<T::Scope>() == TypeId::of::<NamespaceResourceScope>();
    (kind, || schemars::schema_for!(T).to_value())
}

/// Of two versions of a kind, the preferred one comes first.
pub(crate) fn all() -> Vec<BuiltIn> {
    vec![
        described::<apps::DaemonSet>(),
        described::<apps::Deployment>(),
        described::<apps::ReplicaSet>(),
        described::<apps::StatefulSet>(),
        described::<autoscaling::v2::HorizontalPodAutoscaler>(),
        described::<autoscaling::v1::HorizontalPodAutoscaler>(),
        described::<batch::CronJob>(),
        described::<batch::Job>(),
        described::<core::ConfigMap>(),
        described::<core::Endpoints>(),
        described::<core::LimitRange>(),
        described::<core::Namespace>(),
        described::<core::PersistentVolume>(),
        described::<core::PersistentVolumeClaim>(),
        described::<core::Pod>(),
        described::<core::PodTemplate>(),
        described::<core::ReplicationController>(),
        described::<core::ResourceQuota>(),
        described::<core::Secret>(),
        described::<core::Service>(),
        described::<core::ServiceAccount>(),
        described::<networking::Ingress>(),
        described::<networking::IngressClass>(),
        described::<networking::NetworkPolicy>(),
        described::<node::v1::RuntimeClass>(),
        described::<policy::v1::PodDisruptionBudget>(),
        described::<rbac::ClusterRole>(),
        described::<rbac::ClusterRoleBinding>(),
        described::<rbac::Role>(),
        described::<rbac::RoleBinding>(),
        described::<scheduling::v1::PriorityClass>(),
        described::<storage::v1::CSIDriver>(),
        described::<storage::v1::StorageClass>(),
        described::<admission::MutatingWebhookConfiguration>(),
        described::<admission::ValidatingAdmissionPolicy>(),
        described::<admission::ValidatingAdmissionPolicyBinding>(),
        described::<admission::ValidatingWebhookConfiguration>(),
        described::<k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService>(),
        described::<CustomResourceDefinition>(),
    ]
}

/// Without these, a workload that names no count would seem to have no replicas.
pub(crate) fn default_replicas(object: &mut Value) {
    let is_unset = |field: &str| object["spec"][field].is_null();
    let unset: &[&str] = match GroupKind::of(object).as_pair() {
        ("apps", "Deployment" | "ReplicaSet" | "StatefulSet") if is_unset("replicas") => &["replicas"],
        ("batch", "Job") if is_unset("parallelism") && is_unset("completions") => &["parallelism", "completions"],
        ("batch", "Job") if is_unset("parallelism") => &["parallelism"],
        _ => &[],
    };
    unset.iter().for_each(|field| fields::set(object, &["spec", field], 1));
}
