"""Sends each line of stdin to the stream named by the first argument, as any boto3 producer would."""

import sys

import boto3

kinesis = boto3.client("kinesis")
for line in sys.stdin:
    kinesis.put_record(StreamName=sys.argv[1], PartitionKey="python", Data=line.encode())
