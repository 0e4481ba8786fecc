# Where field teams copy imagery, such as s3://bucket/inbox/. Required for the watcher.
inbox: ""
# Where inbox/NAME is counted to, as results/NAME/. Required for the watcher.
results: ""

# The one image of the head, the workers and the watcher, built from the project's Dockerfile.
image:
  # Where you pushed it. Required.
  repository: ""
  # Its tag. Default: the chart's appVersion, and "-cuda".
  tag: ""
  # When a node pulls it.
  pullPolicy: IfNotPresent
  # The names of Secrets that hold the registry's credentials.
  pullSecrets: []

# How pods reach the bucket. With no Secret, they use the service account's cloud identity.
s3:
  # The name of a Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  existingSecret: ""
  # The bucket's region.
  region: us-east-1
  # The URL of an S3 server other than AWS's, such as http://minio.storage:9000.
  endpoint: ""

# The identity of every pod.
serviceAccount:
  # Whether the chart creates it.
  create: true
  # Its name. Default: the release's.
  name: ""
  # Its annotations, such as eks.amazonaws.com/role-arn.
  annotations: {}

# The process that starts a job for each drop.
watcher:
  # Without it, the cluster runs only what is submitted to it, and has only Ray's own metrics.
  enabled: true
  # One works, and the others stand by.
  replicas: 1
  # The URL of an SQS queue that gets the bucket's events. Without one, the inbox is listed.
  queue: ""
  # A folder without READY is counted once it has not changed for this long.
  quietSeconds: 600
  # How many drops are counted at once. Each job's driver takes memory on the head.
  maxJobs: 4
  # A site's model, as s3://bucket/models/NAME.safetensors. It must exist. Default: the bundled one.
  model: ""
  # More options of `birdsurvey watch`, such as --workers=2.
  extraArgs: []
  # Its requests and limits.
  resources: { requests: { cpu: 100m, memory: 512Mi }, limits: { cpu: "1", memory: 1Gi } }
  # The labels of the nodes that it may run on.
  nodeSelector: {}
  # The taints that it tolerates.
  tolerations: []

# The Ray cluster.
ray:
  # The version of Ray in the image.
  version: 2.61.0
  # The name of a Secret whose key auth_token is Ray's token. Default: one is made, and kept.
  existingTokenSecret: ""
  # A worker that has been idle for this long is removed.
  idleSeconds: 120
  # The head runs the jobs' drivers, which plan and join. It counts nothing itself.
  head:
    # Its requests and limits.
    resources: { requests: { cpu: "2", memory: 8Gi }, limits: { cpu: "2", memory: 8Gi } }
    # The labels of the nodes that it may run on. Avoid spot nodes.
    nodeSelector: {}
    # The taints that it tolerates.
    tolerations: []
  # The workers, which start when there is work.
  workers:
    # How many stay up with no work.
    min: 0
    # How many there may be.
    max: 4
    # The NVIDIA GPUs of each. With 0, they count on their CPUs.
    gpus: 1
    # Requests and limits, apart from GPUs. The CPUs decode: 15 feed one fast GPU, on a node of 16.
    resources: { requests: { cpu: "15", memory: 32Gi }, limits: { cpu: "15", memory: 32Gi } }
    # The labels of the nodes that they may run on. Spot nodes are fine.
    nodeSelector: {}
    # The taints that they tolerate, besides nvidia.com/gpu.
    tolerations: []
    # The RuntimeClass that gives a pod its GPU, where that is not the default, as on k3s.
    runtimeClassName: ""

# A RayJob that runs `birdsurvey train` on the cluster, once for each set of the values below.
training:
  # Whether to run it.
  enabled: false
  # The folders of labelled images, on S3.
  data: []
  # Where the model is written, on S3.
  out: ""
  # The model to start from: "bundled", one on S3, or "" to start afresh.
  from: bundled
  # More options of `birdsurvey train`, such as "--classes=adult,chick", in quotes.
  extraArgs: []

# Objects for the Prometheus operator and Grafana.
monitoring:
  # Whether to create PodMonitors, a PrometheusRule and the dashboard. Needs the operator's CRDs.
  enabled: false
  # The labels by which your Prometheus selects them, such as release: kube-prometheus-stack.
  labels: {}
  # How often the pods are scraped.
  interval: 30s
  # The labels by which Grafana's sidecar finds the dashboard's ConfigMap.
  dashboardLabels: { grafana_dashboard: "1" }

# More environment variables for every pod, as Kubernetes writes them.
extraEnv: []
# More labels for every pod.
podLabels: {}
# The security context of every pod.
podSecurityContext:
  { runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: { type: RuntimeDefault } }
# The security context of every container.
securityContext:
  { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
