{{- if .Values.training.enabled }}
{{- $name := include "birdsurvey.name" . }}
{{- $training := .Values.training }}
{{- if not $training.data }}{{ fail "Set training.data to the folders of labelled images." }}{{ end }}
{{- $out := required "Set training.out, such as s3://bucket/models/site.safetensors." $training.out }}
{{- $arguments := concat (list "train") $training.data (list (printf "--out=%s" $out)) }}
{{- with $training.from }}{{ $arguments = append $arguments (printf "--from=%s" .) }}{{ end }}
{{- $payload := concat $arguments $training.extraArgs | toJson | b64enc -}}
apiVersion: ray.io/v1
kind: RayJob
metadata:
  # A RayJob runs once, so other values need another name.
  name: {{ $name }}-train-{{ $payload | sha256sum | trunc 8 }}
  labels: {{- include "birdsurvey.labels" . | nindent 4 }}
spec:
  clusterSelector:
    ray.io/cluster: {{ $name }}
  # The operator submits it, so there is no submitter pod to secure.
  submissionMode: HTTPMode
  # The arguments are in base64, since Ray gives this line to a shell.
  entrypoint: python -m birdsurvey.cli.entry {{ $payload }}
{{- end }}
