# A small installation with no GPU. Add your own inbox, results and image.repository.
image:
  tag: 0.2.0-cpu
watcher:
  maxJobs: 2
ray:
  head:
    resources: { requests: { cpu: "1", memory: 4Gi }, limits: { cpu: "2", memory: 4Gi } }
  workers:
    gpus: 0
    max: 2
    resources: { requests: { cpu: "4", memory: 8Gi }, limits: { cpu: "4", memory: 8Gi } }
