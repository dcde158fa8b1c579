import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { CustomResource, Duration } from 'aws-cdk-lib';
import { Code } from 'aws-cdk-lib/aws-lambda';
import { Bucket } from 'aws-cdk-lib/aws-s3';
import { UsageError } from '../../base/errors.js';
import type { Deployment } from '../../connectors/aws/deployment.js';
import { MANIFEST } from '../../engine/savepoint/manifest.js';
import { s3Location } from '../../functions/savepoints/storage.js';
import { BUNDLED_SAVEPOINT, type StartFromProperties } from '../../functions/start-from.js';
import { type Access, listBucket, useObjects } from './access.js';
import type { Functions } from './functions.js';

/** A function's code may take 250 MB. */
const MAX_BUNDLED_BYTES = 200_000_000;

/** The resource that gives a new deployment its first state. Whatever starts epochs must depend on it. */
export function addSavepoint(
  functions: Functions,
  location: string,
  { assetDir, deployment, access }: { assetDir: string; deployment: Deployment; access: Access[] },
) {
  const { scope, props } = functions.resources;
  const s3 = s3Location(location);
  const bucket = s3 && Bucket.fromBucketName(scope, 'SavepointBucket', s3.bucket);
  const lambda = functions.withUserCode('Restore', {
    deployment,
    functionRole: { kind: 'restore' },
    access: [...access, ...(bucket ? [...useObjects(bucket, s3.prefix, 'GetObject'), ...listBucket(bucket)] : [])],
    // It holds one lane's state at a time.
    memorySize: Math.max(props.memorySize ?? 1024, ...Object.values(props.stepMemorySizes ?? {})),
    timeout: Duration.minutes(15),
    ...(!s3 && { code: Code.fromAsset(withSavepoint(assetDir, location)) }),
  });
  const properties: StartFromProperties = s3
    ? { Url: location }
    : {
        Checksum: createHash('sha256')
          .update(readFileSync(join(location, MANIFEST)))
          .digest('hex'),
      };
  const resource = new CustomResource(scope, 'Savepoint', {
    resourceType: 'Custom::ShardlineSavepoint',
    serviceToken: lambda.functionArn,
    serviceTimeout: Duration.minutes(16),
    properties,
  });
  return { lambda, resource };
}

/** A copy of the functions' code that also holds the savepoint. */
function withSavepoint(assetDir: string, directory: string): string {
  if (!existsSync(join(directory, MANIFEST))) {
    throw new UsageError(`savepoint: ${directory} holds no savepoint. Once the pipeline is deployed, the prop can go.`);
  }
  const bytes = readdirSync(directory).reduce((sum, name) => sum + statSync(join(directory, name)).size, 0);
  if (bytes > MAX_BUNDLED_BYTES) {
    throw new UsageError(`savepoint: ${directory} is over 200 MB. Copy it to S3, and give its s3:// URL.`);
  }
  const copy = `${assetDir}-restore`;
  rmSync(copy, { recursive: true, force: true });
  cpSync(assetDir, copy, { recursive: true });
  cpSync(directory, join(copy, BUNDLED_SAVEPOINT), { recursive: true, dereference: true });
  return copy;
}
