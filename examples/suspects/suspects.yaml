# Only overrides are written here. Delete this file and the pipeline gives the same output.
pipeline:
  segments:
    - steps_config:
        sums:
          starts_segment: true
          parallelism: 4
