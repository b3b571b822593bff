//! What pods and nodes use, by a member's metrics API.

use eskadra_api::quantity::{ResourceList, Resources};
use eskadra_api::{ApiKind, MetaExt, ObjectKey, ObjectMeta};
use eskadra_runtime::Server;
use serde::Deserialize;

static POD_METRICS: ApiKind = ApiKind::namespaced("metrics.k8s.io", "v1beta1", "PodMetrics", "pods");
static NODE_METRICS: ApiKind = ApiKind::global("metrics.k8s.io", "v1beta1", "NodeMetrics", "nodes");

pub struct Usage {
    pub key: ObjectKey,
    pub container: Option<String>,
    pub millicores: i128,
    pub mebibytes: i128,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Of<'a> {
    Nodes,
    /// In one namespace or all.
    Pods(Option<&'a str>),
    Containers(Option<&'a str>),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metrics {
    metadata: ObjectMeta,
    /// Of a container.
    name: String,
    usage: ResourceList,
    containers: Vec<Metrics>,
}

pub async fn read(member: &Server, of: Of<'_>, selector: &str) -> anyhow::Result<Vec<Usage>> {
    let (kind, namespace) = match of {
        Of::Nodes => (&NODE_METRICS, None),
        Of::Pods(namespace) | Of::Containers(namespace) => (&POD_METRICS, namespace),
    };
    let listed: Vec<Metrics> = match member.api(kind).list_slim(namespace, &[("labelSelector", selector)]).await {
        Err(error) if error.is_not_found() => {
            anyhow::bail!("there is no metrics API; metrics-server provides one in a member")
        }
        listed => listed?,
    };
    let mut found = Vec::new();
    for metrics in &listed {
        let usage = |container: Option<&Metrics>, parts: &[&Metrics]| {
            let mut sum = Resources::default();
            parts.iter().for_each(|part| sum.add(&Resources::from_list(&part.usage)));
            let [millicores, millibytes] = ["cpu", "memory"].map(|name| sum.get(name).thousandths());
            Usage {
                key: metrics.metadata.key(),
                container: container.map(|it| it.name.clone()),
                millicores,
                mebibytes: (millibytes / 1000) >> 20,
            }
        };
        match of {
            Of::Containers(_) => {
                found.extend(metrics.containers.iter().map(|container| usage(Some(container), &[container])))
            }
            _ => found.push(usage(None, &Vec::from_iter(metrics.containers.iter().chain([metrics])))),
        }
    }
    Ok(found)
}
