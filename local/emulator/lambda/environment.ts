import { devNull } from 'node:os';
import { EMULATOR_CREDENTIALS, EMULATOR_REGION } from '../../../functions/aws/endpoints.js';

/**
 * A container's environment: the shell's, then the function's own. Whatever either says of AWS is dropped, so that
 * any SDK client in the thread, the user's too, finds only the emulator at `endpoint`.
 */
export function containerEnvironment(variables: Record<string, string>, endpoint: string): Record<string, string> {
  const inherited = Object.entries({ ...process.env, ...variables }).filter(
    (entry): entry is [string, string] => !/^AWS_|^NODE_OPTIONS$/i.test(entry[0]),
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
