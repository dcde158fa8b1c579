import { CustomResource, Duration, Stack } from 'aws-cdk-lib';
import type { Deployment } from '../../connectors/aws/deployment.js';
import type { GuardProperties, Identity } from '../../functions/deploy-guard.js';
import type { Layout } from '../../functions/protocol/layout.js';
import type { Access } from './access.js';
import type { Functions } from './functions.js';

/**
 * The resource that fails a deploy of a plan that `shardline upgrade` has not prepared. Whatever depends on it is
 * left untouched by such a deploy, and so the old functions and streams carry on.
 */
export function addGuard(
  functions: Functions,
  layout: Layout,
  identity: Identity,
  state: Deployment,
  access: Access[],
) {
  const { scope } = functions.resources;
  const handler = functions.plain('Guard', {
    deployment: state,
    functionRole: { kind: 'guard' },
    access,
    memorySize: 256,
    timeout: Duration.minutes(2),
  });
  const properties: GuardProperties = {
    // The `env` may hold secrets, or references to them, which a custom resource cannot take.
    Layout: JSON.stringify({ ...layout, plan: { ...layout.plan, env: {} } }),
    Identity: Stack.of(scope).toJsonString(identity),
  };
  return new CustomResource(scope, `Plan-${layout.plan.id.slice(0, 8)}`, {
    resourceType: 'Custom::ShardlinePlan',
    serviceToken: handler.functionArn,
    serviceTimeout: Duration.minutes(5),
    properties,
  });
}
