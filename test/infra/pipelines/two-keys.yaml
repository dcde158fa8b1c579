pipeline:
  parallelism: 2
  # Time moves only with the records, as in a run over a file.
  runner_idle_time: -1
  segments:
    - steps_config:
        till: { http: true }
        report: { type: s3 }
