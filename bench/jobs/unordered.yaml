pipeline:
  ordering: none
