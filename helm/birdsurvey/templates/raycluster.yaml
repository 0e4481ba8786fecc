{{- $name := include "birdsurvey.name" . }}
{{- $workers := .Values.ray.workers }}
{{- if gt (int $workers.min) (int $workers.max) }}
{{- fail "ray.workers.min is above ray.workers.max." }}
{{- end }}
{{- /* The autoscaler owns `replicas`. Resetting it would end the workers that are counting. */}}
{{- $replicas := 0 }}
{{- if .Release.IsUpgrade }}
{{- range dig "spec" "workerGroupSpecs" list (lookup "ray.io/v1" "RayCluster" .Release.Namespace $name) }}
{{- $replicas = .replicas }}
{{- end }}
{{- end }}
{{- $resources := deepCopy $workers.resources }}
{{- if $workers.gpus }}
{{- $_ := set $resources.limits "nvidia.com/gpu" $workers.gpus }}
{{- end -}}
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: {{ $name }}
  labels: {{- include "birdsurvey.labels" . | nindent 4 }}
spec:
  rayVersion: {{ .Values.ray.version | quote }}
  authOptions:
    mode: token
    secretName: {{ include "birdsurvey.tokenSecret" . | quote }}
  # Otherwise the head would keep its old image, and the watcher would get the new one.
  upgradeStrategy:
    type: Recreate
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: {{ int .Values.ray.idleSeconds }}
    securityContext: {{ toJson .Values.securityContext }}
    resources:
      requests: { cpu: 200m, memory: 512Mi }
      limits: { cpu: 500m, memory: 512Mi }
    volumeMounts:
      - name: tmp
        mountPath: /tmp
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0"
      num-gpus: "0"
      dashboard-host: 0.0.0.0
      # Pixels never pass through the object store, which would reserve 30% of the memory.
      object-store-memory: "536870912"
    template:
      metadata:
        labels: {{ toJson .Values.podLabels }}
        annotations:
          cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      spec:
        {{- include "birdsurvey.pod" (list . .Values.ray.head) | nindent 8 }}
        restartPolicy: Never
        containers:
          - name: ray-head
            {{- include "birdsurvey.container" . | nindent 12 }}
            resources: {{ toJson .Values.ray.head.resources }}
            ports:
              - { name: gcs, containerPort: 6379 }
              - { name: dashboard, containerPort: 8265 }
              - { name: metrics, containerPort: 8080 }
            {{- include "birdsurvey.rayProbes" . | nindent 12 }}
  workerGroupSpecs:
    - groupName: {{ ternary "gpu" "cpu" (gt (int $workers.gpus) 0) }}
      replicas: {{ max $workers.min (min $replicas $workers.max) }}
      minReplicas: {{ int $workers.min }}
      maxReplicas: {{ int $workers.max }}
      rayStartParams:
        num-gpus: {{ int $workers.gpus | quote }}
        object-store-memory: "536870912"
      template:
        metadata:
          labels: {{ toJson .Values.podLabels }}
        spec:
          {{- include "birdsurvey.pod" (list . $workers) | nindent 10 }}
          restartPolicy: Never
          # Only the head's autoscaler talks to Kubernetes.
          automountServiceAccountToken: false
          {{- with $workers.runtimeClassName }}
          runtimeClassName: {{ quote . }}
          {{- end }}
          containers:
            - name: ray-worker
              {{- include "birdsurvey.container" . | nindent 14 }}
              resources: {{ toJson $resources }}
              ports:
                - { name: metrics, containerPort: 8080 }
              {{- include "birdsurvey.rayProbes" . | nindent 14 }}
