# LocalStack for `shardline emulate --endpoint http://127.0.0.1:4566`. See docs/emulator.md.
services:
  localstack:
    # The last version that starts without an account's token.
    image: localstack/localstack:4.14.0
    ports:
      - "127.0.0.1:4566:4566"
    environment:
      SERVICES: kinesis,dynamodb,s3,sts
      KINESIS_LATENCY: "10"
      KINESIS_SHARD_LIMIT: "1000"
      DISABLE_EVENTS: "1"
      SKIP_SSL_CERT_DOWNLOAD: "1"
