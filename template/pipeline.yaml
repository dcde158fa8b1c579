# Where and how wide pipeline.ts runs. The parallelism never changes the output.
pipeline:
  parallelism: 2
  on_error: dead_letter
