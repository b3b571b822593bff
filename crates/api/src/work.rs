//! Work: what one cluster should hold for one template, and what it reports back.

use serde_json::{Value, json};

use crate::cause::Cause;
use crate::keys::finalizer;
use crate::reason::WorkReason;
use crate::schema::{self, api_enums, api_structs};
use crate::selector::ResourceSelector;
use crate::{Condition, Conditions, MetaExt, Object, ObjectKey, StringMap, TemplateKey, annotation, kinds, names};

pub type Work = Object<WorkSpec, WorkStatus>;

pub const APPLIED: &str = "Applied";
pub const DISPATCHING: &str = "Dispatching";
/// Present, and false, while a script fails to judge a copy's health or to reflect its status.
pub const INTERPRETED: &str = "Interpreted";
/// Present, and false, while a member's edits are left in place. A binding has it too.
pub const IN_SYNC: &str = "InSync";
/// Set by the agent on a Work that is being deleted. Once it is true, the hub lifts the finalizer.
pub const REMOVED: &str = "Removed";

/// An API server takes no larger request.
pub const MAX_MANIFEST_BYTES: usize = 3 << 20;

api_enums! {
    pub enum Health { Healthy, Unhealthy, #[default] Unknown }
}

api_structs! {
    /// The objects that one member cluster should hold.
    pub struct WorkSpec {
        /// The objects.
        pub workload: Option<Workload>,
        /// While true, nothing is created, updated or repaired. Deletion still happens.
        pub suspend_dispatching: Option<bool>,
        /// Leaves the objects running, unmanaged, when the Work is deleted.
        pub preserve_resources_on_deletion: Option<bool>,
    }

    /// The objects of a Work.
    pub struct Workload {
        /// Each object whole, as it is applied.
        #[serde(deserialize_with = "crate::gzipped::manifests")]
        #[schemars(schema_with = "schema::any_objects")]
        pub manifests: Vec<Value>,
    }

    /// What the cluster's agent reports.
    pub struct WorkStatus {
        /// Applied and Dispatching; Interpreted while a script fails; InSync while drift is left; Removed during deletion.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
        pub conditions: Vec<Condition>,
        /// One entry for each manifest that has a copy.
        pub manifest_statuses: Vec<ManifestStatus>,
        /// The value of the annotation eskadra.dev/sync that has been acted on.
        pub synced: Option<String>,
    }

    /// The state of one copy.
    pub struct ManifestStatus {
        /// The copy.
        pub identifier: ManifestIdentifier,
        /// Its health.
        pub health: Option<Health>,
        /// The part of its status that the hub needs.
        #[schemars(schema_with = "schema::any_object")]
        pub status: Option<Value>,
        /// True for a custom resource with a finalizer, which must go while its operator runs.
        pub has_finalizer: Option<bool>,
        /// The generation of a custom resource's copy, which the observedGeneration in its status refers to.
        pub generation: Option<i64>,
        /// A hash of the manifest and of what the member made of it. It lets a restarted agent see drift without writing.
        pub applied_digest: Option<String>,
        /// Why its pods do not run, the commonest first.
        #[schemars(length(max = crate::cause::MAX_CAUSES))]
        pub causes: Vec<Cause>,
        /// The member's edits that are left in place.
        pub drift: Vec<Drift>,
    }

    /// A field of a copy that differs from its manifest.
    pub struct Drift {
        /// The field, such as .spec.containers[name=app].image.
        pub path: String,
        /// The manifest's value, as JSON. A Secret's is not shown.
        pub wanted: String,
        /// The member's value; none if the field was removed.
        pub found: Option<String>,
        /// The field manager that set it, such as kubectl-edit.
        pub manager: Option<String>,
    }

    /// Names a copy in a member.
    pub struct ManifestIdentifier {
        /// The manifest's position in the Work, from 0.
        pub ordinal: i64,
        /// Its API group.
        pub group: Option<String>,
        /// Its API version.
        pub version: String,
        /// Its kind.
        pub kind: String,
        /// The kind's plural name in URLs.
        pub resource: String,
        /// Its namespace.
        pub namespace: Option<String>,
        /// Its name.
        pub name: String,
    }
}

/// How an agent removes a copy.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Removal {
    #[serde(rename = "true")]
    Plain,
    /// The same, but it is not gone until all that it owns is, as its template's deletion or another copy waits for that.
    WithPods,
    /// It has lost its place. This and the next two spare a copy that a workload in the member needs.
    IfUnused,
    /// It is not gone until its pods are, because something waits for that.
    AfterPods,
    /// A claim that has only lost its place. It stays if it has been bound since the hub last heard of it.
    IfUnbound,
}

/// Why a Work stays though its binding is gone.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Outlives {
    /// Old pods in its member may still use its copy, or a rollout may.
    #[serde(rename = "true")]
    ForOldPods,
    /// Its template lives on, and its next binding takes the Work over.
    #[serde(rename = "Binding")]
    ForTemplate,
}

impl std::fmt::Display for Drift {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.found {
            Some(found) => write!(f, "{} is {found}, not {}", self.path, self.wanted)?,
            None => write!(f, "{} was removed", self.path)?,
        }
        self.manager.as_ref().map_or(Ok(()), |manager| write!(f, " (by {manager})"))
    }
}

impl Work {
    /// One that only names a copy, so that it can be removed. It is suspended, as it holds nothing that could be applied.
    pub fn naming(key: ObjectKey, api_version: &str, copy: &TemplateKey) -> Self {
        let metadata = json!({"namespace": copy.object.namespace, "name": copy.object.name});
        let manifests = vec![json!({"apiVersion": api_version, "kind": copy.kind.kind, "metadata": metadata})];
        let spec =
            WorkSpec { workload: Some(Workload { manifests }), suspend_dispatching: Some(true), ..WorkSpec::default() };
        let mut work = Self::new(&kinds::WORK, key, spec);
        work.metadata.add_finalizer(finalizer::WORK);
        work
    }

    /// Whether it was made by [`naming`](Self::naming). Every render notes its template's UID.
    pub fn only_names_its_copy(&self) -> bool {
        self.manifests().iter().any(|manifest| annotation::TEMPLATE_UID.of(manifest).is_none())
    }

    /// Why its copy's pods do not run, if that is known of the present manifest.
    pub fn causes(&self) -> &[Cause] {
        let status = self.status.manifest_statuses.first().filter(|_| self.current(APPLIED).is_some());
        status.map_or(&[], |status| &status.causes)
    }

    pub fn drift(&self) -> impl Iterator<Item = &Drift> {
        self.status.manifest_statuses.iter().flat_map(|status| &status.drift)
    }

    /// Whether `eskadra sync` has asked for something that the agent has not done yet.
    pub fn awaits_sync(&self) -> bool {
        self.metadata.annotation(annotation::SYNC).is_some_and(|asked| self.status.synced.as_deref() != Some(asked))
    }

    pub fn outlives(&self) -> Option<Outlives> {
        self.metadata.read(annotation::OUTLIVES).unwrap_or(Some(Outlives::ForOldPods))
    }

    pub fn removal(&self) -> Removal {
        self.metadata.get(annotation::REMOVE).unwrap_or(Removal::Plain)
    }

    /// Takes off the marks that its deletion would go by.
    pub fn withdraw_removal(&mut self) {
        for key in [annotation::REMOVE.key, annotation::LEAVES_LAST.key, annotation::SENT_BY.key] {
            self.metadata.set_annotation(key, None);
        }
    }

    /// Whether its agent is to keep the copy if a workload in the member needs it.
    pub fn spares_needed_copy(&self) -> bool {
        !matches!(self.removal(), Removal::Plain | Removal::WithPods) && !self.metadata.has(annotation::NOT_NEEDED)
    }

    /// Whether it is being deleted, and its agent keeps the copy for a workload.
    pub fn is_still_needed(&self) -> bool {
        self.metadata.is_deleting()
            && self.spares_needed_copy()
            && self.current(REMOVED).is_some_and(|condition| condition.reason == WorkReason::StillNeeded)
    }

    /// The `apiVersion` of its first manifest.
    pub fn api_version_sent(&self) -> Option<&str> {
        self.manifests().first()?["apiVersion"].as_str()
    }

    /// Whether its copy cannot go without an operator, which may be among the workloads that it was sent with.
    pub fn needs_operator_to_go(&self) -> bool {
        self.status.manifest_statuses.iter().any(|status| status.has_finalizer == Some(true))
    }

    /// The sets of labels that its pods may have, if its companions go along with it.
    pub fn pods(&self) -> Option<Vec<StringMap>> {
        self.metadata.get(annotation::PODS)
    }

    /// The digest of the snapshot that it was rendered from, if a rollout has a say in it.
    pub fn snapshot(&self) -> Option<&str> {
        self.metadata.annotation(annotation::SNAPSHOT)
    }

    pub fn manifests(&self) -> &[Value] {
        self.spec.workload.as_ref().map_or(&[], |workload| &workload.manifests)
    }

    /// The reflected status of its first copy. A Work that the hub makes has no other.
    pub fn copy_status(&self) -> Option<&Value> {
        self.status.manifest_statuses.first()?.status.as_ref()
    }

    /// The cluster whose execution namespace holds this Work.
    pub fn cluster(&self) -> Option<&str> {
        names::cluster_of(self.metadata.namespace.as_deref()?)
    }

    /// The template that the hub rendered this from. A hand-written Work has none.
    pub fn template(&self) -> Option<TemplateKey> {
        self.metadata.get(annotation::TEMPLATE)
    }

    /// The objects that must stay beside it in the member.
    pub fn dependencies(&self) -> Vec<ResourceSelector> {
        self.metadata.get(annotation::NEEDS).unwrap_or_default()
    }

    /// The templates whose copies should be in the member before this one.
    pub fn prerequisites(&self) -> Vec<TemplateKey> {
        let keys: Vec<String> = self.metadata.get(annotation::AFTER).unwrap_or_default();
        keys.iter().filter_map(|key| TemplateKey::decode(key)).collect()
    }

    pub fn set_prerequisites(&mut self, templates: impl Iterator<Item = TemplateKey>) {
        let keys: Vec<String> = templates.map(|key| key.encode()).collect();
        self.metadata.set(annotation::AFTER, (!keys.is_empty()).then_some(&keys));
    }

    /// A condition, if it describes the Work as it is now.
    pub fn current(&self, type_: &str) -> Option<&Condition> {
        self.status.conditions.of_type(type_).filter(|found| found.observed_generation == self.metadata.generation)
    }

    /// Whether it is applied as it is now, and its copy healthy.
    pub fn is_healthy(&self) -> bool {
        self.current(APPLIED).is_some_and(Condition::is_true)
            && self.status.manifest_statuses.first().is_some_and(|status| status.health == Some(Health::Healthy))
    }

    /// Whether deleting this Work takes its copies too. A rendered Work can also vanish with its namespace, its
    /// cluster or a slip of the hand, so it needs the hub's mark.
    pub fn removal_is_meant(&self) -> bool {
        !self.metadata.has(annotation::TEMPLATE) || self.metadata.get(annotation::REMOVE).is_some()
    }
}
