# Without the chart, scrape the watcher as job "birdsurvey" and Ray's nodes as "birdsurvey/ray".
groups:
  - name: birdsurvey
    rules:
      - alert: BirdsurveyNoWatcher
        expr: absent(birdsurvey_watcher_active{job="birdsurvey"} == 1)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No watcher is at work, so no drop is being counted.
          description: Read the watcher's log. Drops are safe, and are counted once it is back.

      - alert: BirdsurveyDependencyDown
        expr: max by (job, dependency) (birdsurvey_dependency_up{job="birdsurvey", dependency!="queue"}) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The watcher has no answer from {{ $labels.dependency }}."
          description: Its log gives the error. Check the credentials, or the Ray head and its token.

      - alert: BirdsurveyQueueDown
        expr: min by (job) (birdsurvey_dependency_up{job="birdsurvey", dependency="queue"}) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The watcher cannot read its queue.
          description: It lists the inbox meanwhile, so nothing is lost. Check the queue's URL and policy.

      - alert: BirdsurveyBacklogOld
        expr: max by (job) (birdsurvey_backlog_age_seconds{job="birdsurvey"}) > 2 * 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "A drop has waited {{ $value | humanizeDuration }} for a job."
          description: Raise watcher.maxJobs and ray.workers.max, or look for a job that is stuck.

      - alert: BirdsurveyJobStuck
        expr: max by (job) (birdsurvey_job_age_seconds{job="birdsurvey"}) > 6 * 3600
        labels: { severity: warning }
        annotations:
          summary: "A job has run for {{ $value | humanizeDuration }}."
          description: "`birdsurvey logs JOB` shows its progress. It may be waiting for a worker pod that cannot be scheduled."

      - alert: BirdsurveyDropGivenUp
        expr: sum by (job) (increase(birdsurvey_failures_total{job="birdsurvey", cause="service"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: The service failed on a drop at every try.
          description: The watcher's log gives the cause. Once it is fixed, copy a file of that drop again.

      - alert: BirdsurveyManyBadDrops
        expr: sum by (job) (increase(birdsurvey_failures_total{job="birdsurvey", cause="drop"}[1h])) > 5
        labels: { severity: warning }
        annotations:
          summary: More than five drops in an hour could not be counted.
          description: Read their error.json. A survey.yaml or areas file at the top of the inbox applies to all.

      - alert: BirdsurveyWorkersDying
        expr: sum by (job) (increase(birdsurvey_worker_deaths_total{job="birdsurvey"}[1h])) > 5
        labels: { severity: warning }
        annotations:
          summary: More than five workers died in an hour.
          description: Their work was done again. Check whether their pods run out of memory.

      - alert: BirdsurveyGpuIdle
        expr: max by (job, instance) (ray_node_gpus_utilization{job="birdsurvey/ray"}) == 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "The GPUs of {{ $labels.instance }} have been idle for an hour."
          description: Unless ray.workers.min keeps it up, read the log of the head's autoscaler container.
