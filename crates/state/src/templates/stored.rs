//! What a cache keeps of a template.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};

use eskadra_api::annotation::{Bearer, annotation_flaws};
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::{ApiKind, MetaExt, ObjectKey, ObjectMeta, StringMap};
use eskadra_interpreter::companions::{Tie, pod_labels};
use eskadra_interpreter::external_secret::{self, Output};
use eskadra_interpreter::fields;
use eskadra_interpreter::origins::Origins;
use eskadra_runtime::{Compact, Packed, RawObject};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Cached;

pub struct StoredTemplate {
    pub object: Packed<(Value, Origins)>,
    /// Why `object` is only its metadata, if it is. That is enough to select it and say so in its binding.
    pub unreadable: Option<String>,
    /// Changes with everything but the status. Never stored.
    pub intent: u64,
    /// Changes with `spec.template`. Never stored.
    pub pod_template: u64,
    pub is_of_helm: bool,
    /// Someone else has written to its status.
    pub has_anothers_status: bool,
    pub marks: Compact<Marks>,
    /// The Secret that it writes, if it is an ExternalSecret. It is indexed by that.
    pub output: Option<Box<Output>>,
    namespace: Option<String>,
    /// What it is for, if it is of a kind that accompanies workloads.
    pub tie: Option<Box<Tie>>,
    /// Of its pods' labels.
    pub(crate) pod_label_bits: LabelBits,
}

/// A Bloom filter. With it, a search for the pods that a selector matches need not parse every workload's labels.
#[derive(Clone, Copy, Default)]
pub(crate) struct LabelBits(u64);

impl LabelBits {
    pub(crate) fn of(labels: &StringMap) -> Self {
        let bits = |label| {
            let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(label);
            1 << (hash % 64) | 1 << (hash / 64 % 64)
        };
        Self(labels.iter().fold(0, |all, label| all | bits(label)))
    }

    pub(crate) fn may_include(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

/// What policies are matched against, apart from the object so that counting their matches stays cheap.
#[derive(Deserialize, Serialize)]
pub struct Marks(StringMap, Option<(Option<String>, String)>, Option<(String, String)>, Vec<String>, Option<StringMap>);

impl Marks {
    fn of(metadata: ObjectMeta, pod_labels: Option<StringMap>) -> Self {
        let policy = metadata.policy().map(|key| (key.namespace, key.name));
        let helm = |key| metadata.annotations.as_ref()?.get(key).cloned();
        let release = helm("meta.helm.sh/release-namespace").zip(helm("meta.helm.sh/release-name"));
        let flaws = annotation_flaws(&metadata, Bearer::Template);
        Self(metadata.labels.unwrap_or_default(), policy, release, flaws, pod_labels)
    }

    pub fn labels(&self) -> &StringMap {
        &self.0
    }

    /// The policy that has selected it.
    pub fn policy(&self) -> Option<ObjectKey> {
        self.1.as_ref().map(|(namespace, name)| ObjectKey::new(namespace.as_deref(), name))
    }

    /// The Helm release that it is a part of.
    pub fn release(&self) -> Option<ObjectKey> {
        self.2.as_ref().map(|(namespace, name)| ObjectKey::namespaced(namespace, name))
    }

    pub fn annotation_flaws(&self) -> &[String] {
        &self.3
    }

    /// Those of its pods, before overrides, if it is a workload.
    pub fn pod_labels(&self) -> &[StringMap] {
        self.4.as_slice()
    }
}

impl Cached for StoredTemplate {
    type Index = ObjectKey;

    fn read(kind: &ApiKind, raw: &RawObject) -> Result<Self, serde_json::Error> {
        let (mut object, unreadable) = match raw.parse() {
            Ok(object) => (object, None),
            Err(error) => (metadata_only(raw)?, Some(error.to_string())),
        };
        // The items of a list come without these.
        fields::set(&mut object, &["apiVersion"], kind.api_version());
        fields::set(&mut object, &["kind"], kind.kind.as_ref());
        let mut managers = object["metadata"]["managedFields"].as_array().into_iter().flatten();
        let has_anothers_status = managers.any(|it| it["subresource"] == "status" && it["manager"] != FIELD_MANAGER);
        let origins = Origins::take_from(&mut object);
        let output = external_secret::output(&object).map(Box::new);
        let metadata = ObjectMeta::deserialize(&object["metadata"])?;
        let namespace = metadata.namespace.clone().filter(|_| output.is_some());
        let pods = pod_labels(&object);
        let pod_label_bits = pods.as_ref().map(LabelBits::of).unwrap_or_default();
        let pod_template = BuildHasherDefault::<DefaultHasher>::default().hash_one(&object["spec"]["template"]);
        let is_of_helm = metadata.annotations.iter().any(|all| all.contains_key("meta.helm.sh/release-name"));
        let (marks, tie) = (Compact::new(&Marks::of(metadata, pods))?, Tie::of(&object).map(Box::new));
        let mut whole = (object, origins);
        let object = Packed::new(&whole, kind)?;

        fields::remove(&mut whole.0, "", &["status"]);
        fields::remove(&mut whole.0, "/metadata", &["resourceVersion"]);
        let mut hasher = DefaultHasher::new();
        whole.hash(&mut hasher);
        Ok(Self {
            object,
            unreadable,
            intent: hasher.finish(),
            pod_template,
            is_of_helm,
            has_anothers_status,
            marks,
            namespace,
            tie,
            pod_label_bits,
            output,
        })
    }

    fn indexes(&self) -> Vec<ObjectKey> {
        self.output.iter().map(|output| ObjectKey::new(self.namespace.as_deref(), &output.name)).collect()
    }
}

fn metadata_only(raw: &RawObject) -> Result<Value, serde_json::Error> {
    #[derive(Deserialize)]
    struct Envelope {
        metadata: Head,
    }
    #[derive(Deserialize)]
    struct Head {
        labels: Option<StringMap>,
        annotations: Option<StringMap>,
    }
    let Envelope { metadata: Head { labels, annotations } } = raw.parse()?;
    Ok(json!({"metadata": ObjectMeta { labels, annotations, ..raw.identity.clone() }}))
}
