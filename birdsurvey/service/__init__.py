"""Counting as a service: jobs on a Ray cluster, and a watcher for a bucket's inbox."""
