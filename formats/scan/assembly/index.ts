// AssemblyScript, which build.js compiles to the module in ../binary.ts. It has no heap: see ../layout.ts.
export { scanJson } from './json';
export { countLineFeeds, findLines } from './lines';
export { othersEnd } from './slots';
