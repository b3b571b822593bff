{{- /* Autoscalers take the right to scale, and RBAC cannot keep that from the host's own workloads. */}}
{{- if eq .Values.hub.mode "host" }}
{{- $name := printf "%s-hub" (include "eskadra.name" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-scale
  labels:
    {{- include "eskadra.labels" (list . "hub") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions:
      - {key: eskadra.dev/federated, operator: NotIn, values: ["true"]}
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: [UPDATE], resources: ["*/scale"]}
  validations:
  - expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
    reason: Forbidden
    message: Eskadra may scale only the templates of federated namespaces
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}-scale
  labels:
    {{- include "eskadra.labels" (list . "hub") | nindent 4 }}
spec:
  policyName: {{ $name }}-scale
  validationActions: [Deny]
{{- end }}
