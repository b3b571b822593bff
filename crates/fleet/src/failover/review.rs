//! What is wrong with a policy's failover or tolerations, that a CRD's rules do not refuse.

use eskadra_api::placement::Toleration;
use eskadra_api::policy::PropagationSpec;

use super::json_path::Expression;

pub fn unreadable_paths(spec: &PropagationSpec) -> impl Iterator<Item = String> {
    let preserved = spec.failover.iter().flat_map(|failover| {
        let of_application = failover.application.iter().flat_map(|application| &application.state_preservation);
        of_application.chain(failover.cluster.iter().flat_map(|cluster| &cluster.state_preservation))
    });
    preserved.flat_map(|preservation| &preservation.rules).filter_map(|rule| {
        let flaw = Expression::parse(&rule.json_path).err()?;
        Some(format!("the jsonPath of {}, {}, {flaw}", rule.alias_label_name, rule.json_path))
    })
}

pub fn unusable_tolerations(spec: &PropagationSpec) -> impl Iterator<Item = String> {
    let tolerations = spec.placement.iter().flat_map(|toleration| &toleration.cluster_tolerations).enumerate();
    tolerations.filter_map(|(index, toleration)| Some(format!("clusterTolerations[{index}] {}", flaw(toleration)?)))
}

fn flaw(toleration: &Toleration) -> Option<&'static str> {
    let Toleration { key, operator, value, effect, toleration_seconds } = toleration;
    let [key, operator, value, effect] =
        [key, operator, value, effect].map(|field| field.as_deref().unwrap_or_default());
    Some(match (effect, toleration_seconds) {
        _ if !["", "NoSchedule", "NoExecute"].contains(&effect) => "has an effect that no taint of a cluster can have",
        _ if operator == "Exists" && !value.is_empty() => "has a value, which Exists ignores",
        _ if operator != "Exists" && key.is_empty() => {
            "has no key and not the operator Exists, so it goes by value alone"
        }
        ("NoSchedule", Some(_)) => "has tolerationSeconds, which count only for NoExecute",
        (_, Some(..0)) => "has negative tolerationSeconds, which count as 0",
        _ => return None,
    })
}
