//! RolloutAction and ClusterRolloutAction: one person's word on one rollout.

use crate::schema::{api_enums, api_structs, rules};
use crate::{Object, TemplateKey, Time};

pub type RolloutAction = Object<ActionSpec, ActionStatus>;

api_enums! {
    pub enum Verb { #[default] Approve, Skip, Force, Pause, Resume, Undo, Diff }
}

api_structs! {
    /// What is asked, of which rollout, and by whom.
    #[schemars(extend("x-kubernetes-validations" = rules(&[
        ("self == oldSelf", "an action cannot be changed; create another"),
        ("has(self.revision) || self.action in ['Pause', 'Resume', 'Undo']", "revision is needed"),
        ("has(self.stage) == (self.action in ['Approve', 'Diff'])", "Approve needs a stage, as does Diff, and no other action takes one"),
        ("has(self.cluster) == (self.action == 'Skip')", "Skip needs a cluster, and no other action takes one"),
        ("!has(self.toRevision) || self.action == 'Undo'", "only Undo takes toRevision"),
        ("has(self.reason) || self.action != 'Force'", "Force needs a reason"),
    ])))]
    pub struct ActionSpec {
        /// What to do. Whoever creates it needs the RBAC verb of that name, in lower case, on this resource. For Diff, approve will do.
        pub action: Verb,
        /// The Release, or a template in it, which is in this object's namespace.
        pub resource: Subject,
        /// The newest revision, as the Release's status.revision has it. Any other is refused.
        #[schemars(length(min = 1, max = 32))]
        pub revision: Option<String>,
        /// The stage to approve, or to show the changes of.
        #[schemars(length(min = 1, max = 63))]
        pub stage: Option<String>,
        /// The cluster not to wait for.
        #[schemars(length(min = 1, max = 63))]
        pub cluster: Option<String>,
        /// The number of the revision to return to; the last good one if unset.
        #[schemars(range(min = 1))]
        pub to_revision: Option<i32>,
        /// Who asks. It must be the user name that `kubectl auth whoami` prints.
        #[schemars(length(min = 1, max = 256))]
        pub by: String,
        /// Why, for the history.
        #[schemars(length(min = 1, max = 256))]
        pub reason: Option<String>,
    }

    /// Names a Release or a template.
    pub struct Subject {
        /// Its group and version.
        #[schemars(length(min = 1, max = 317))]
        pub api_version: String,
        /// Its kind.
        #[schemars(length(min = 1, max = 63))]
        pub kind: String,
        /// Its name.
        #[schemars(length(min = 1, max = 253))]
        pub name: String,
    }

    /// The hub's answer. It is given once.
    pub struct ActionStatus {
        /// Whether it was carried out.
        pub accepted: Option<bool>,
        /// Why it was not.
        pub message: Option<String>,
        /// When it was answered. The object is deleted a day later, or a minute for Diff; the history keeps the record.
        pub answered_at: Option<Time>,
        /// For Diff, what the revision changes in the stage.
        pub changes: Vec<ObjectDiff>,
        /// For Diff, what those do not show.
        pub caveats: Vec<String>,
    }

    /// How one object changes.
    pub struct ObjectDiff {
        /// It, as group/Kind/namespace/name.
        pub object: String,
        /// For a hook, when it runs.
        pub hook: Option<String>,
        /// The clusters in which it changes in this way.
        pub clusters: Vec<String>,
        /// A unified diff. A Secret's values are hidden.
        pub diff: String,
    }
}

impl RolloutAction {
    pub fn subject(&self) -> TemplateKey {
        let Subject { api_version, kind, name } = &self.spec.resource;
        TemplateKey::new(api_version, kind, self.metadata.namespace.as_deref(), name)
    }
}

impl ObjectDiff {
    pub fn title(&self) -> String {
        let object = TemplateKey::decode(&self.object).map_or_else(|| self.object.clone(), |key| key.title());
        self.hook.as_ref().map_or(object.clone(), |when| format!("{object} (a hook that runs {when})"))
    }
}
