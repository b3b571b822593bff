//! What a binding takes from its policy and its template, and what may keep anything from being sent.

use eskadra_api::binding::Binding;
use eskadra_api::policy::PropagationPolicy;
use eskadra_api::{ObjectKey, kinds};
use eskadra_binding::Standstill;
use eskadra_propagation::{self as propagation, Activation};
use eskadra_runtime::ApiError;

use super::reconcile::Pass;
use super::unreadable;

impl Pass<'_> {
    /// Brings the binding in line with the policy and the template. Returns why nothing may be sent, if that is so.
    pub(super) fn take_terms(
        &self,
        binding: &mut Binding,
        policy: &PropagationPolicy,
        activation: &Activation,
    ) -> Result<Option<Standstill>, ApiError> {
        let mut unmet = None;
        if !activation.waits {
            let priority = self.priority_of(policy)?;
            let known = binding.spec.schedule_priority.as_ref().map(|own| own.priority);
            propagation::take_policy(binding, &self.template, policy, priority.clone().unwrap_or(known));
            unmet = priority.err().or_else(|| self.missing_override(policy));
        }
        if unmet.is_some() {
            propagation::prolong_activation(binding);
        }
        Ok(self.unreadable().or_else(|| self.interpret(binding).err()).or(unmet))
    }

    fn interpret(&self, binding: &mut Binding) -> Result<(), Standstill> {
        let (interpreter, object) = (&self.interpreter, &self.template.object);
        let follows = binding.spec.propagate_deps == Some(true);
        let found = interpreter
            .size(object)
            .and_then(|size| Ok((size, if follows { interpreter.dependencies(object)? } else { Vec::new() })));
        let (size, dependencies) = found.map_err(|error| ("InterpreterFailed", error.to_string()))?;
        propagation::take_interpretation(binding, size, &dependencies);
        Ok(())
    }

    pub(super) fn unreadable(&self) -> Option<Standstill> {
        let own = self.stored.unreadable.as_ref().map(|cause| format!("the template cannot be read: {cause}"));
        own.or_else(|| unreadable::among_inputs(self.hub, &self.template.key)).as_deref().map(unreadable::standstill)
    }

    fn missing_override(&self, policy: &PropagationPolicy) -> Option<Standstill> {
        let namespace = policy.metadata.namespace.as_deref();
        let is_missing =
            |name: &&String| self.hub.overrides.of(namespace).get(&ObjectKey::new(namespace, name)).is_none();
        let name = policy.spec.dependent_overrides.iter().find(is_missing)?;
        Some(("WaitingForOverride", format!("nothing is sent until the override policy {name} exists")))
    }

    /// The value of the PriorityClass that the policy names, or else why the template must wait.
    fn priority_of(&self, policy: &PropagationPolicy) -> Result<Result<Option<i32>, Standstill>, ApiError> {
        let asked = policy.spec.schedule_priority.as_ref().filter(|_| self.template.key.object.namespace.is_some());
        let Some(name) = asked.map(|own| &own.priority_class_name) else { return Ok(Ok(None)) };
        let kind = kinds::PRIORITY_CLASS.group_kind();
        if self.hub.is_loading(&kind) {
            return Err(ApiError::Outdated);
        }
        let shelf = self.hub.templates.shelf(&kind);
        let class = shelf.and_then(|shelf| shelf.open(&*shelf.store.get(&ObjectKey::cluster_scoped(name))?).ok());
        let value = class.map(|class| class.object["value"].as_i64().and_then(|value| value.try_into().ok()));
        Ok(value.ok_or_else(|| {
            (
                "WaitingForPriorityClass",
                format!("nothing is sent until Eskadra can read the PriorityClass {name} on the hub"),
            )
        }))
    }
}
