export const METRIC_NAMESPACE = 'Shardline';

export const METRIC_UNITS = {
  RecordsIn: 'Count',
  RecordsOut: 'Count',
  DeadLetters: 'Count',
  Epochs: 'Count',
  StateBytes: 'Bytes',
  HeldFrames: 'Count',
  /** Invocations that failed on purpose, to be retried: back-pressure, an upgrade, a lost race. */
  Waits: 'Count',
  /** Invocations that threw for any other reason. */
  Failures: 'Count',
  EpochsInFlight: 'Count',
  StalledSeconds: 'Seconds',
} as const;

export type MetricName = keyof typeof METRIC_UNITS;
