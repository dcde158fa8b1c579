/** Where one savepoint is kept: a folder, or a prefix in a bucket. Names have no slashes. */
export interface SavepointStorage {
  /** As messages call it. */
  readonly location: string;
  /** Undefined if there is nothing of that name. */
  read(name: string): Promise<Uint8Array | undefined>;
  /** Durable once it has resolved. A reader sees the old bytes or the new ones, and never a part. */
  write(name: string, bytes: Uint8Array): Promise<void>;
  list(): Promise<string[]>;
  /** It is no error if there is nothing of that name. */
  remove(name: string): Promise<void>;
}
