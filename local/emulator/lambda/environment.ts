import { devNull } from 'node:os';
import { EMULATOR_CREDENTIALS, EMULATOR_REGION } from '../../../connectors/aws/endpoints.js';

/** The environment without what it says of AWS, so that any SDK client, the user's too, finds only `endpoint`. */
export function offlineEnvironment(env: NodeJS.ProcessEnv, endpoint: string): Record<string, string> {
  const inherited = Object.entries(env).filter(
    (entry): entry is [string, string] => !/^AWS_(?!ACCOUNT_ID$)/i.test(entry[0]),
  );
  return {
    ...Object.fromEntries(inherited),
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: EMULATOR_REGION,
    AWS_ACCESS_KEY_ID: EMULATOR_CREDENTIALS.accessKeyId,
    AWS_SECRET_ACCESS_KEY: EMULATOR_CREDENTIALS.secretAccessKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
  };
}
