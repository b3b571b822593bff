{{- if .Values.monitoring.alerts.enabled }}
{{- $own := printf `namespace="%s", service="%s-metrics"` .Release.Namespace (include "eskadra.name" .) }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "eskadra.metadata" (list . "alerts") | nindent 2 }}
    {{- with .Values.monitoring.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "$OWN" $own | replace "$NAMESPACE" .Release.Namespace | replace "$DOCS" (trimSuffix "/" (.Values.monitoring.alerts.docs | default "docs")) | replace "$NAME" (include "eskadra.name" .) | nindent 2 }}
{{- end }}
