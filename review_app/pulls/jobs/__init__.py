"""The handlers of the jobs in `kinds`, which only a worker loads."""
