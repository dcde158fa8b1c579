// What the WebAssembly module and its callers agree on. AssemblyScript compiles this file too, so it has only integers.

/** The most input that one call scans. It fits a core's cache together with the results. */
export const WINDOW_BYTES = 128 * 1024;
export const MAX_LINES = 4096;
export const MAX_SLOTS = 32 * 1024;
/** A load of 16 bytes may start at the last byte of a region, and a copy may write as far past its end. */
const PADDING = 64;

/** What a format tells its scanner: the fields to take, and where they go. The module's own tables come before. */
export const SETTINGS = 4096;
export const SETTINGS_BYTES = 28 * 1024;
/** A hash table of the short strings that this call has seen. */
export const SEEN = SETTINGS + SETTINGS_BYTES;
export const SEEN_ENTRIES = 1024;
/** A hash table of the name that last came after each name. */
export const GUESSES = SEEN + 16 * SEEN_ENTRIES;
export const GUESS_ENTRIES = 512;
/** For each line, the offset after it as an i32. It is negated if the line was declined. */
export const ENDS = GUESSES + 32 * GUESS_ENTRIES;
/** For each line, its slots of 8 bytes. */
export const SLOTS = ENDS + 4 * MAX_LINES;
/** The values that have no room in a slot, as the inside of a JSON array. Each is preceded by a comma. */
export const OTHERS = SLOTS + 8 * MAX_SLOTS;
export const OTHERS_BYTES = 3 * WINDOW_BYTES;
export const INPUT = OTHERS + OTHERS_BYTES + PADDING;
export const MEMORY_BYTES = INPUT + WINDOW_BYTES + PADDING;

/** A slot holds a number, or a NaN with this upper half. The lower half is then a reference: an index into `others`. */
export const NAN_BITS = 0x7ff80000;
export const REF_UNDEFINED = 0;
export const REF_NULL = 1;
export const REF_TRUE = 2;
export const REF_FALSE = 3;
/** An object whose wanted fields are in slots of their own. */
export const REF_NESTED = 4;
/** The references below this one mean the same everywhere. */
export const FIRST_REF = 5;

// The JSON scanner's settings are a tree of nodes, whose root is the record. These are the offsets in a node.

/** The first 8 bytes of its name, padded with zeros. */
export const NODE_HEAD = 0;
/** A filter of its children's names. For each, bit `(length + first byte) mod 64` is set. */
export const NODE_FILTER = 8;
export const NODE_LENGTH = 16;
export const NODE_NAME = 20;
/** Its next sibling. The last one points back at the first. */
export const NODE_NEXT = 24;
/** Its first child, or 0. */
export const NODE_CHILD = 28;
/** The offset of its slot among a line's slots, in bytes. */
export const NODE_SLOT = 32;
export const NODE_ROLE = 36;
export const NODE_BYTES = 40;

export const ROLE_VALUE = 0;
/** The event time. If it is in ISO 8601, it is also read into the line's last slot. */
export const ROLE_VALUE_AND_TIME = 1;
/** The same, but an ISO time is not kept as text. */
export const ROLE_TIME = 2;

// The CSV scanner's settings are a list of columns. These are the offsets in a column.

/** The offset of its slot among a line's slots, in bytes. It is negative for a cell that is only checked. */
export const COLUMN_SLOT = 0;
export const COLUMN_CELL = 4;
export const COLUMN_ROLE = 5;
export const COLUMN_BYTES = 8;

export const CELL_UNREAD = 0;
export const CELL_NUMBER = 1;
export const CELL_BOOLEAN = 2;
export const CELL_STRING = 3;
/** A string, whose row is declined if it is empty. */
export const CELL_FILLED = 4;
/** Its row is declined unless it is empty. */
export const CELL_EMPTY = 5;
