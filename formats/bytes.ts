/** Node's Buffer. The package's public types include the formats', and must compile without Node's own types. */
export type Bytes = typeof globalThis extends { Buffer: { isBuffer(it: unknown): it is infer B } } ? B : Uint8Array;
