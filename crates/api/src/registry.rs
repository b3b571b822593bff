//! ResourceRegistry: what a search may find in which members.

use crate::Object;
use crate::cluster::SecretReference;
use crate::placement::ClusterAffinity;
use crate::policy::PolicyStatus;
use crate::schema::api_structs;

pub type Registry = Object<RegistrySpec, PolicyStatus>;

api_structs! {
    /// Which kinds may be searched, and where. Several registries add up.
    pub struct RegistrySpec {
        /// The members.
        pub target_cluster: ClusterAffinity,
        /// The kinds.
        #[serde_with(skip_apply)]
        #[schemars(length(max = 256))]
        pub resource_selectors: Vec<RegisteredKind>,
        /// Karmada's outside index. Eskadra asks the members instead, and writes to none.
        pub backend_store: Option<BackendStore>,
    }

    /// One kind.
    pub struct RegisteredKind {
        /// Its group and version, such as apps/v1.
        pub api_version: String,
        /// The kind, such as Deployment.
        pub kind: String,
        /// Only this namespace; all if empty.
        pub namespace: Option<String>,
    }

    /// An outside index.
    pub struct BackendStore {
        /// An OpenSearch cluster.
        pub open_search: Option<OpenSearch>,
    }

    /// How an OpenSearch cluster is reached.
    pub struct OpenSearch {
        /// Its URLs.
        #[serde_with(skip_apply)]
        pub addresses: Vec<String>,
        /// The Secret with its username and password.
        pub secret_ref: Option<SecretReference>,
    }
}
