//! RolloutAction and ClusterRolloutAction: one person's word on one rollout.

use crate::schema::{api_enums, api_structs, rules};
use crate::{Object, TemplateKey, Time};

pub type RolloutAction = Object<ActionSpec, ActionStatus>;

api_enums! {
    pub enum Verb { #[default] Approve, Skip, Force, Pause, Resume, Undo }
}

api_structs! {
    /// What is asked, of which rollout, and by whom.
    #[schemars(extend("x-kubernetes-validations" = rules(&[
        ("self == oldSelf", "an action cannot be changed; create another"),
        ("has(self.revision) || self.action in ['Pause', 'Resume', 'Undo']", "revision is needed"),
        ("has(self.stage) == (self.action == 'Approve')", "Approve needs a stage, and no other action takes one"),
        ("has(self.cluster) == (self.action == 'Skip')", "Skip needs a cluster, and no other action takes one"),
        ("!has(self.toRevision) || self.action == 'Undo'", "only Undo takes toRevision"),
        ("has(self.reason) || self.action != 'Force'", "Force needs a reason"),
    ])))]
    pub struct ActionSpec {
        /// What to do. Whoever creates it needs the RBAC verb of that name, in lower case, on this resource.
        pub action: Verb,
        /// The template, which is in this object's namespace.
        pub resource: Subject,
        /// The newest revision, as the binding's status.rollout.revision has it. Any other is refused.
        #[schemars(length(min = 1, max = 32))]
        pub revision: Option<String>,
        /// The stage to approve.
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

    /// Names a template.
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
        /// When it was answered. The object is deleted a day later; the rollout's history keeps the record.
        pub answered_at: Option<Time>,
    }
}

impl RolloutAction {
    pub fn template(&self) -> TemplateKey {
        let Subject { api_version, kind, name } = &self.spec.resource;
        TemplateKey::new(api_version, kind, self.metadata.namespace.as_deref(), name)
    }
}
