//! Sums a member's nodes and pods. Of a pod, only its node and its requests are kept.

use std::collections::HashSet;
use std::sync::Arc;

use eskadra_api::cluster::{ClusterStatus, NodeSummary, ResourceSummary};
use eskadra_api::quantity::{Amount, ResourceList, Resources};
use eskadra_api::{ApiKind, kinds};
use eskadra_interpreter::pod::PodSpec;
use eskadra_runtime::{Cached, RawObject, Scope, Server, Store, Task};
use serde::Deserialize;
use serde_json::Value;

pub(super) struct Capacity {
    nodes: Arc<Store<Node>>,
    pods: Arc<Store<Pod>>,
    _watches: [Task; 2],
}

struct Node {
    ready: bool,
    cordoned: bool,
    allocatable: Resources,
}

struct Pod {
    node: Option<String>,
    requests: Resources,
}

impl Cached for Node {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let node: Value = object.parse()?;
        let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
        let allocatable = Option::<ResourceList>::deserialize(&node["status"]["allocatable"])?.unwrap_or_default();
        Ok(Self {
            ready: conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True"),
            cordoned: node["spec"]["unschedulable"] == true,
            allocatable: Resources::from_list(&allocatable),
        })
    }
}

impl Cached for Pod {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Fields {
            spec: PodSpec,
        }
        let Fields { spec } = object.parse()?;
        let mut requests = spec.requests();
        requests.set("pods", Amount::ONE);
        Ok(Self { node: spec.node_name, requests })
    }
}

impl Capacity {
    pub(super) fn follow(member: &Server) -> Self {
        let (nodes, pods) = (Store::new(member, &kinds::NODE), Store::new(member, &kinds::POD));
        let unfinished =
            Scope { fields: Some("status.phase!=Succeeded,status.phase!=Failed".into()), ..Scope::default() };
        Self { _watches: [nodes.follow(Scope::default()), pods.follow(unfinished)], nodes, pods }
    }

    pub(super) async fn settled(&self) {
        tokio::join!(self.nodes.synced_or_failing(), self.pods.synced_or_failing());
    }

    /// Leaves the last figures in place until both lists are whole.
    pub(super) fn record(&self, status: &mut ClusterStatus) {
        if !self.nodes.is_synced() || !self.pods.is_synced() {
            return;
        }
        let nodes = self.nodes.list(None);
        let ready = nodes.iter().filter(|node| node.ready);
        status.node_summary = Some(NodeSummary {
            total_num: nodes.len().try_into().ok(),
            ready_num: ready.clone().count().try_into().ok(),
        });

        let [mut allocatable, mut allocated, mut allocating] = <[Resources; 3]>::default();
        let mut usable = HashSet::new();
        for node in ready.filter(|node| !node.cordoned) {
            allocatable.add(&node.allocatable);
            usable.insert(&node.key.name);
        }
        for pod in self.pods.list(None) {
            match &pod.node {
                Some(node) if usable.contains(node) => allocated.add(&pod.requests),
                Some(_) => {}
                None => allocating.add(&pod.requests),
            }
        }
        status.resource_summary = Some(ResourceSummary {
            allocatable: allocatable.to_list(),
            allocated: allocated.to_list(),
            allocating: allocating.to_list(),
            allocatable_modelings: Vec::new(),
        });
    }
}
