//! The binding that a template and its policy call for.

use eskadra_api::binding::{Binding, BindingSpec, BindingSuspension, TemplateReference};
use eskadra_api::digest::permanent_id;
use eskadra_api::keys::{annotation, finalizer, label};
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::{MetaExt, ObjectKey, kinds, names};
use eskadra_interpreter::{Template, replicas};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::claim;

/// Brings `existing` up to date, or makes a complete new binding. What schedulers and users wrote in it stays.
pub fn bind(
    template: &Template,
    policy: &PropagationPolicy,
    existing: Option<Binding>,
    is_taken: impl Fn(&ObjectKey) -> bool,
) -> Binding {
    let namespace = template.key.object.namespace();
    let mut binding = existing.unwrap_or_else(|| {
        let name = names::binding_name(&template.key, |name| is_taken(&ObjectKey::new(namespace, name)));
        Binding::new(kinds::BINDING.of(namespace), ObjectKey::new(namespace, &name), BindingSpec::default())
    });

    let metadata = &mut binding.metadata;
    claim::record(metadata, Some(policy));
    let id_label = label::binding_id(namespace.is_some());
    if metadata.label(id_label).is_none() {
        metadata.set_label(id_label, Some(&permanent_id(&[template.metadata.uid()])));
    }
    let move_mode = template.metadata.annotation(annotation::MOVE).or(policy.metadata.annotation(annotation::MOVE));
    metadata.set_annotation(annotation::MOVE, move_mode);
    metadata.add_finalizer(finalizer::binding(namespace.is_some()));
    metadata.owner_references = Some(vec![owner(template)]);

    let (asked, old) = (&policy.spec, binding.spec);
    let scheduling = old.suspension.as_ref().and_then(|suspension| suspension.scheduling);
    let suspension = BindingSuspension { delivery: asked.suspension.clone().unwrap_or_default(), scheduling };
    binding.spec = BindingSpec {
        resource: TemplateReference {
            api_version: template.api_version().to_owned(),
            kind: template.key.kind.kind.clone(),
            namespace: namespace.map(str::to_owned),
            name: template.key.object.name.clone(),
            uid: template.metadata.uid.clone(),
            // Left as it is: every status write moves the template's version, and is no reason to write the binding.
            resource_version: old.resource.resource_version.clone(),
        },
        replicas: replicas::count(template),
        replica_requirements: replicas::requirements(template),
        placement: Some(asked.placement.clone().unwrap_or_default()),
        propagate_deps: asked.propagate_deps,
        scheduler_name: Some(asked.scheduler_name.clone()),
        failover: asked.failover.clone(),
        conflict_resolution: asked.conflict_resolution,
        suspension: (suspension != BindingSuspension::default()).then_some(suspension),
        preserve_resources_on_deletion: asked.preserve_resources_on_deletion,
        ..old
    };
    binding
}

/// The binding of a template that no policy holds any more. Only the claim goes; the copies run on.
pub fn unbind(mut binding: Binding) -> Binding {
    claim::record(&mut binding.metadata, None);
    binding
}

fn owner(template: &Template) -> OwnerReference {
    OwnerReference {
        api_version: template.api_version().to_owned(),
        kind: template.key.kind.kind.clone(),
        name: template.key.object.name.clone(),
        uid: template.metadata.uid().to_owned(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    }
}

#[cfg(test)]
mod tests {
    use eskadra_api::binding::TargetCluster;
    use serde_json::json;

    use super::*;
    use crate::fixtures::{deployment, policy};

    #[test]
    fn binding_again_changes_nothing_and_keeps_what_others_wrote() {
        let (mut template, policy) = (deployment(json!({})), policy(Some("shop"), "main", 0, json!({})));
        let mut binding = bind(&template, &policy, None, |_| false);
        assert_eq!((binding.name(), binding.spec.replicas), ("web-deployment", Some(3)));

        binding.spec.clusters = vec![TargetCluster::new("member1", 3)];
        binding.spec.suspension = Some(BindingSuspension { scheduling: Some(true), ..Default::default() });
        template.metadata.resource_version = Some("2".into());
        assert_eq!(bind(&template, &policy, Some(binding.clone()), |_| true), binding);
    }
}
