{{- if .Values.watcher.enabled }}
{{- $name := include "birdsurvey.name" . }}
{{- $watcher := .Values.watcher }}
{{- $arguments := list
  (required "Set inbox, such as s3://bucket/inbox/." .Values.inbox)
  (printf "--out=%s" (required "Set results, such as s3://bucket/results/." .Values.results))
  (printf "--address=http://%s-head-svc:8265" $name)
  (printf "--quiet-seconds=%d" (int $watcher.quietSeconds))
  (printf "--max-jobs=%d" (int $watcher.maxJobs))
  "--metrics-host=0.0.0.0"
  "--metrics-port=9464" }}
{{- with $watcher.queue }}{{ $arguments = append $arguments (printf "--queue=%s" .) }}{{ end }}
{{- with $watcher.model }}{{ $arguments = append $arguments (printf "--model=%s" .) }}{{ end }}
{{- /* A GPU node that cannot use its GPU then fails, and does not count slowly on its CPUs. */}}
{{- if .Values.ray.workers.gpus }}{{ $arguments = append $arguments "--device=cuda" }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-watcher
  labels: {{- include "birdsurvey.labels" . | nindent 4 }}
spec:
  replicas: {{ int $watcher.replicas }}
  selector:
    matchLabels: {{- include "birdsurvey.watcherSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: birdsurvey
        {{- include "birdsurvey.watcherSelector" . | nindent 8 }}
        {{- with .Values.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "birdsurvey.pod" (list . $watcher) | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: watcher
          {{- include "birdsurvey.container" . | nindent 10 }}
          command: [birdsurvey, watch]
          args:
            {{- range concat $arguments $watcher.extraArgs }}
            - {{ . | replace "$" "$$" | toJson }}
            {{- end }}
          resources: {{ toJson $watcher.resources }}
          ports:
            - { name: metrics, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 10
{{- end }}
