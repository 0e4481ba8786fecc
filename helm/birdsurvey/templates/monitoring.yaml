{{- if .Values.monitoring.enabled }}
{{- $name := include "birdsurvey.name" . }}
{{- $job := include "birdsurvey.job" . }}
{{- $labels := merge (dict) .Values.monitoring.labels (include "birdsurvey.labels" . | fromYaml) | toJson -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-ray
  labels: {{ $labels }}
spec:
  selector:
    matchLabels:
      ray.io/cluster: {{ $name }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.monitoring.interval }}
      authorization:
        type: Bearer
        credentials:
          name: {{ include "birdsurvey.tokenSecret" . | quote }}
          key: auth_token
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ printf "%s/ray" $job | quote }} }
      # Ray's other metrics have labels for every job and actor.
      metricRelabelings:
        - { action: keep, sourceLabels: [__name__], regex: "ray_node_.*" }
{{- if .Values.watcher.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-watcher
  labels: {{ $labels }}
spec:
  selector:
    matchLabels: {{- include "birdsurvey.watcherSelector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ .Values.monitoring.interval }}
      relabelings:
        - { action: replace, targetLabel: job, replacement: {{ quote $job }} }
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ $labels }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | replace "job=\"birdsurvey" (printf "job=\"%s" $job) | fromYaml | toYaml | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{ merge (dict) .Values.monitoring.dashboardLabels (include "birdsurvey.labels" . | fromYaml) | toJson }}
data:
  birdsurvey.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
