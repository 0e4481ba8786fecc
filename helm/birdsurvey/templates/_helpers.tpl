{{/* A DNS-1035 name, as KubeRay demands, and short enough for the names derived from it. */}}
{{- define "birdsurvey.name" -}}
{{- $name := ternary .Release.Name (printf "%s-birdsurvey" .Release.Name) (contains "birdsurvey" .Release.Name) | replace "." "-" -}}
{{- $name = ternary $name (printf "r-%s" $name) (regexMatch "^[a-z]" $name) -}}
{{- if gt (len $name) 32 -}}
{{ $name | trunc 25 | trimSuffix "-" }}-{{ .Release.Name | sha256sum | trunc 6 }}
{{- else -}}
{{ $name }}
{{- end -}}
{{- end }}

{{- define "birdsurvey.labels" -}}
app.kubernetes.io/name: birdsurvey
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "birdsurvey.watcherSelector" -}}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: watcher
{{- end }}

{{- define "birdsurvey.tokenSecret" -}}
{{ .Values.ray.existingTokenSecret | default (printf "%s-ray-token" (include "birdsurvey.name" .)) }}
{{- end }}

{{- define "birdsurvey.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "birdsurvey.name" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* The `job` label of the watcher's metrics. Ray's has "/ray" after it. */}}
{{- define "birdsurvey.job" -}}
{{ .Release.Namespace }}/{{ include "birdsurvey.name" . }}
{{- end }}

{{/* What every pod's spec has. Takes the root, and the values of that kind of pod. */}}
{{- define "birdsurvey.pod" -}}
{{- $root := index . 0 }}{{ $own := index . 1 -}}
serviceAccountName: {{ include "birdsurvey.serviceAccount" $root | quote }}
enableServiceLinks: false
securityContext: {{ toJson $root.Values.podSecurityContext }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $own.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- $gpu := dict "key" "nvidia.com/gpu" "operator" "Exists" "effect" "NoSchedule" }}
{{- with concat $own.tolerations (ternary (list $gpu) list (gt (int $own.gpus) 0)) }}
tolerations: {{ toJson . }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: {}
{{- end }}

{{/* What every container has. */}}
{{- define "birdsurvey.container" -}}
{{- $tag := .Values.image.tag | default (printf "%s-cuda" .Chart.AppVersion) -}}
image: {{ printf "%s:%s" (required "Set image.repository to where you pushed the image." .Values.image.repository) $tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext: {{ toJson .Values.securityContext }}
volumeMounts:
  - name: tmp
    mountPath: /tmp
{{- with .Values.s3.existingSecret }}
envFrom:
  - secretRef:
      name: {{ quote . }}
{{- end }}
env:
  - name: RAY_AUTH_MODE
    value: token
  - name: RAY_AUTH_TOKEN
    valueFrom:
      secretKeyRef:
        name: {{ include "birdsurvey.tokenSecret" . | quote }}
        key: auth_token
  - name: AWS_DEFAULT_REGION
    value: {{ .Values.s3.region | quote }}
  {{- with .Values.s3.endpoint }}
  - name: AWS_ENDPOINT_URL_S3
    value: {{ quote . }}
  {{- end }}
  {{- range .Values.extraEnv }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The node's agent answers for the raylet, and on the head for the GCS too. It needs no token. */}}
{{- define "birdsurvey.rayProbes" -}}
startupProbe:
  httpGet: { path: /api/healthz, port: 52365 }
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 60
readinessProbe:
  httpGet: { path: /api/healthz, port: 52365 }
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 10
livenessProbe:
  httpGet: { path: /api/healthz, port: 52365 }
  periodSeconds: 10
  timeoutSeconds: 10
  failureThreshold: 30
{{- end }}
