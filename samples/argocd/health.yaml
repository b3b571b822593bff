# A patch for Argo CD's ConfigMap. Its own rules have no Degraded for a StatefulSet, a Service or a ConfigMap, so this
# makes the policy Degraded while a member refuses anything that it sends.
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file samples/argocd/health.yaml
data:
  resource.customizations.health.policy.karmada.io_PropagationPolicy: &rule |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for Eskadra"}
    end
    for _, warning in ipairs(status.warnings or {}) do
      if warning.reason == "DeliveryFailed" then
        return {status = "Degraded", message = warning.message}
      end
    end
    return {status = "Healthy"}
  resource.customizations.health.policy.karmada.io_ClusterPropagationPolicy: *rule
