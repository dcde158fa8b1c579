env: { STAGE: test }
pipeline:
  max_runners: 6
  segments:
    - steps_config:
        orders: { http: { max_concurrent_requests: 7 } }
        totals:
          parallelism:
            multi_process: { processes: 4, batch_size: 500, batch_time: 2 }
        archive: { type: s3, prefix: "day*1/" }
        latest: { type: dynamodb, key: customer }
        notify: { type: lambda, function: notifier }
