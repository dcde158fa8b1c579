// AssemblyScript, which build.js compiles to the module in ../binary.ts. It has no heap: see ../layout.ts.
export { scanCsv } from './csv';
export { countPlainRows } from './csv-rows';
export { scanJson } from './json';
export { countLineFeeds, findLines } from './lines';
export { othersEnd } from './slots';
